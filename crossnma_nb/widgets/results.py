"""The Results step: one tab at a time, drawn from the run on show."""

from collections.abc import Sequence

import ipywidgets as w

from crossnma_nb.widgets import markup
from crossnma_nb.widgets.checks import ChecksPanel
from crossnma_nb.widgets.dials import Dials
from crossnma_nb.widgets.panel import Fold, Panel, column, discard, html, offer, row, show, styled, write
from crossnma_nb.widgets.runs import RunsPanel
from crossnma_nb.widgets.views import VIEWS

PANELS = {"checks": ("Checks", ChecksPanel), "runs": ("Compare runs", RunsPanel)}  # tabs with inputs of their own


class ResultsPanel(Panel):
    """Effects, league, ranks, absolute effects, diagnostics, checks and earlier runs."""

    watches = ("shown", "stale", "review")

    def build(self) -> Sequence[w.Widget]:
        self.dials: Dials | None = None
        self._drawn: object = None
        self.panels: dict[str, Panel] = {}
        self.tabs = styled(self.on(w.ToggleButtons(options=[("", "effects")]), self.redraw), "tabs")
        self.empty = html(markup.message("note", "", ["There are no results yet. Press Run."]))
        self.banner, self.view, self.notes = html(), styled(html(), "view"), html()
        self.back = self.button("Go back to its options", self.state.restore)
        self.png = self.button("Offer the figures as PNG", lambda: self._draw_view(png=True), "next")
        self.alarm = row(styled(self.banner, "grow"), self.back)
        self.holder, self.inner, self.fold = column(), column(), Fold("Notes", self.notes)
        self.fold.toggle.value = True
        self.page = column(self.holder, self.view, self.png, self.fold)
        self.body = column(self.alarm, self.tabs, self.page, self.inner)
        return [self.empty, self.body]

    def set_active(self, active: bool) -> None:
        super().set_active(active)
        for name, panel in self.panels.items():
            panel.set_active(active and name == self.tabs.value)

    def draw(self) -> None:
        run = self.state.shown
        show(self.empty, run is None)
        show(self.body, run)
        if run is None:
            return
        if self.dials is None or self.dials.fit is not run.fit:
            old, self.dials = self.holder.children, Dials(self, run.fit, self.redraw)
            self.holder.children = [self.dials]
            discard(old)
        titles = {name: view.title for name, view in VIEWS.items() if view.applies(run.fit)}
        titles |= {name: title for name, (title, _) in PANELS.items()}
        tab = self.tabs.value if self.tabs.value in titles else "effects"
        offer(self.tabs, [(title, name) for name, title in titles.items()], tab)
        self._draw_warnings()
        if tab in PANELS and tab not in self.panels:
            self.panels[tab] = PANELS[tab][1](self.state)
            self.inner.children = list(self.panels.values())
        for name, panel in self.panels.items():
            show(panel, name == tab)
            panel.set_active(name == tab)
        show(self.page, tab in VIEWS)
        show(self.inner, tab in PANELS)
        if tab in VIEWS:
            self.dials.draw(VIEWS[tab].controls, is_absolute=tab == "absolute")
            self._draw_view()

    def _draw_warnings(self) -> None:
        run, stale = self.state.shown, self.state.stale
        warning = "" if run.fit.converged else markup.message("error", "Not converged", run.fit.notes[:1])
        if stale:
            why = "The data or options now differ from this run's, so it cannot be downloaded or reported."
            warning += markup.message("warning", f"{run.label} is stale", [why])
        write(self.banner, warning)
        show(self.alarm, warning)
        show(self.back, stale)
        show(self.png, not stale)
        (self.view.add_class if stale else self.view.remove_class)("cn-stale")
        show(self.fold, run.fit.notes)
        self.notes.value = markup.part("bullets", run.fit.notes)

    def _draw_view(self, png: bool = False) -> None:
        assert self.dials is not None
        choice, content = self.dials.choice(), ""
        fit = self.state.fit_on_show  # with the target and times as they now stand
        options = (fit.analysis.target, fit.analysis.survival)
        if (wanted := (self.dials, self.tabs.value, choice, options, self.state.stale, png)) == self._drawn:
            return
        try:
            blocks = VIEWS[self.tabs.value].blocks(fit, choice)
            content = markup.blocks(blocks, downloads=not self.state.stale, png=png)
        finally:  # after a failure, earlier numbers must not stand under these controls
            self.view.value, self._drawn = content, content and wanted
