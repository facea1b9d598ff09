"""The checks of the run on show: choose, run and read them."""

from collections.abc import Sequence

import ipywidgets as w

from crossnma_nb.checks.running import applicable_checks
from crossnma_nb.report.check_sections import check_section
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.controls import Form
from crossnma_nb.widgets.panel import Panel, html, offer, row, show, styled, write


class ChecksPanel(Panel):
    """Inconsistency, outliers, sensitivity and the other checks that apply."""

    watches = ("shown", "review", "checked", "busy")

    def build(self) -> Sequence[w.Widget]:
        self.which = styled(self.on(w.Dropdown(description="Check"), self.redraw), "wide")
        self.one = self.button("Run this check", lambda: self.state.run_checks([self.which.value]), "primary")
        self.all = self.button("Run all checks", self.state.run_checks)
        self.png = self.button("Offer the figures as PNG", lambda: self._draw_check(png=True), "next")
        self.form = Form(self, "checks", more="Options of the checks", elsewhere=["run"])
        self.view, self.findings = styled(html(), "view"), html()
        self.bar = styled(row(self.which, self.one, self.all), "stacked")
        self._drawn: object = None
        return [self.bar, self.form, self.view, self.png, self.findings]

    def draw(self) -> None:
        state = self.state
        show(self.bar, state.shown)
        self.form.draw()
        if state.shown is None:
            write(self.view, markup.message("note", "", ["There are no results yet. Press Run."]))
            return
        fit = state.fit_on_show
        checks = dict(fit.checks)  # a copy, since a batch may be adding to it
        titles = applicable_checks(fit) | {name: check.title for name, check in checks.items()}
        name = self.which.value if self.which.value in titles else next(iter(titles))
        offer(self.which, [(title, key) for key, title in titles.items()], name)
        done = {key for key, check in checks.items() if not check.lacks_data}
        self.one.disabled = state.busy or state.stale or name in done
        self.all.disabled = state.busy or state.stale or set(titles) <= done
        show(self.png, name in checks and checks[name].assessable and not state.stale)
        found = [
            markup.message("warning" if check.concern else "note", check.title, [check.sentence])
            for key, check in checks.items()
            if key != name
        ]
        write(styled(self.findings, "view"), markup.part("heading", "Other findings") + "".join(found) if found else "")
        if self._drawn != (now := (state.shown, checks.get(name), state.stale)):
            self._draw_check()
            self._drawn = now

    def _draw_check(self, png: bool = False) -> None:
        fit = self.state.fit_on_show
        write(self.view, markup.part("help", "This check has not been run."))
        if check := fit.checks.get(self.which.value):
            write(self.view, markup.blocks([check_section(fit, check)], downloads=not self.state.stale, png=png))
