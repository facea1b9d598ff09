"""The Run bar: the button, what blocks it, and the progress of any work."""

from collections.abc import Sequence

import ipywidgets as w

from crossnma_nb.widgets import markup
from crossnma_nb.widgets.panel import Panel, html, row, show, styled, write


class RunPanel(Panel):
    """Run the analysis, watch it converge, or cancel it."""

    watches = ("review", "progress", "busy", "notice", "shown", "stale")

    def build(self) -> Sequence[w.Widget]:
        self.run = self.button("Run", self.state.run, "primary", "run")
        self.cancel = w.Button(description="Cancel")
        self.cancel.on_click(lambda _: self.state.cancel())  # without waiting for the state's lock
        self.bar, self.status = w.FloatProgress(max=1.0), html()
        return [styled(row(self.run, self.cancel, self.bar, styled(self.status, "grow")), "runbar")]

    def draw(self) -> None:
        state = self.state
        self.run.disabled = state.busy or bool(state.problems)
        show(self.cancel, state.busy)
        show(self.bar, state.busy)
        self.bar.value = state.progress.fraction if state.progress else 0.0
        write(self.status, markup.part("status", *self._status()))

    def _status(self) -> tuple[str, Sequence[str]]:
        state, now, run = self.state, self.state.progress, self.state.shown
        if now:
            mixing = "" if now.ess is None else f" · R-hat {now.rhat:.3f} · ESS {now.ess:,.0f}"
            return "note", [now.stage + mixing]
        if state.problems:
            return "warning" if state.tables["data"] else "note", state.problems
        ended = f"{state.notice} " if state.notice else ""
        if run is None:
            return "note", [f"{ended}Ready to run."]
        if state.stale:
            return "warning", [f"{ended}The results are stale: the data or options differ from {run.label}."]
        record = run.fit.sampling
        figures = f"{run.seconds:.1f} s · R-hat {record.max_rhat:.3f} · ESS {record.min_ess:,.0f}"
        if not run.fit.converged:
            return "error", [f"{ended}{run.label} did not converge: {figures}. Do not rely on its results."]
        return "good", [f"{ended}{run.label} converged: {figures}"]
