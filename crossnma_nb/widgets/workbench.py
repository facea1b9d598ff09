"""The whole workbench: the steps, one at a time, under the Run bar."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import ipywidgets as w

from crossnma_nb.analysis import Analysis
from crossnma_nb.fit import Fit
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.code import CodePanel
from crossnma_nb.widgets.data import DataPanel
from crossnma_nb.widgets.model import ModelPanel
from crossnma_nb.widgets.panel import Panel, column, html, row, show, styled
from crossnma_nb.widgets.priors import PriorsPanel
from crossnma_nb.widgets.report import ReportPanel
from crossnma_nb.widgets.results import ResultsPanel
from crossnma_nb.widgets.running import RunPanel
from crossnma_nb.widgets.state import Origin, Run, WorkbenchState

STEPS: dict[str, tuple[str, type[Panel]]] = {
    "data": ("1  Data", DataPanel),
    "model": ("2  Model", ModelPanel),
    "priors": ("3  Priors", PriorsPanel),
    "results": ("4  Results", ResultsPanel),
    "report": ("5  Report", ReportPanel),
    "code": ("Save, open and code", CodePanel),
}


class Workbench(Panel):
    """A whole analysis without writing code. Show it as the last line of a notebook's cell.

    Parameters
    ----------
    analysis
        An `Analysis` or the path of an analysis file to start from.
    aggregate, participants
        Paths or DataFrames to start from.
    folder
        Where typed paths start from, and uploads and exports are kept; by default the current folder.
    executor
        Where fits run; by default on worker processes.
    """

    def __init__(
        self,
        analysis: Analysis | str | Path | None = None,
        *,
        aggregate: Origin | None = None,
        participants: Origin | None = None,
        folder: str | Path = ".",
        executor: Executor | None = None,
    ) -> None:
        state = WorkbenchState(analysis, folder=folder, executor=executor)
        if aggregate is not None:
            state.use("aggregate", aggregate)
        if participants is not None:
            state.use("participants", participants)
        super().__init__(state)
        styled(self, "workbench")
        state.observe(self._follow_run, ["busy", "runs"])

    def build(self) -> Sequence[w.Widget]:
        self.panels: dict[str, Any] = {}
        self.brand, self.pages, self.run_bar = html(), column(), RunPanel(self.state)
        self.steps = w.ToggleButtons(options=[(title, name) for name, (title, _) in STEPS.items()])
        self.on(styled(self.steps, "tabs", "steps"), self.go_to)
        self.go_to("data")
        self._step_at_start = "data"
        self.undo = self.button("Bring back my earlier analysis", self.state.undo, "chip")
        return [row(styled(self.brand, "grow"), self.undo), self.steps, self.run_bar, self._error, self.pages]

    def draw(self) -> None:
        self.brand.value = markup.part("brand", self.state.title)
        show(self.undo, self.state.replaced)

    def _follow_run(self, change: Any) -> None:
        """Show a run's results, unless the user has moved on to another step while waiting."""
        if change.name == "busy":
            self._step_at_start = self.steps.value
        elif self.steps.value == self._step_at_start:
            self.go_to("results")

    def go_to(self, step: str) -> Any:
        """Go to a step, such as "priors", and give its panel, which is made when it is first opened."""
        with self.state.lock, self.quietly():
            self.steps.value = step
            if step not in self.panels:
                self.panels[step] = STEPS[step][1](self.state)
                self.pages.children = list(self.panels.values())
            for name, panel in self.panels.items():
                panel.set_active(name == step)
                show(panel, name == step)
            return self.panels[step]

    @property
    def analysis(self) -> Analysis:
        """The options as they stand."""
        return self.state.analysis

    @property
    def fit(self) -> Fit | None:
        """The current fit; None before any run. Raises `CrossnmaError` if the results are stale."""
        return self.state.fit

    @property
    def runs(self) -> tuple[Run, ...]:
        """Every finished run, oldest first, each with its `fit`."""
        return self.state.runs
