"""Earlier runs: what set each apart, and their results side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

import ipywidgets as w
import pandas as pd

from crossnma_nb.checks.comparison import compare
from crossnma_nb.errors import InputError
from crossnma_nb.report.document import Block, Bullets, Column, Figure, Interval, Paragraph, Table
from crossnma_nb.report.sections.wording import decimals
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.panel import Panel, html, offer, row, show, styled, write
from crossnma_nb.widgets.state import Run
from crossnma_nb.widgets.ticks import Ticks


def _options(run: Run) -> dict[str, Any]:
    tables = run.fit.analysis.to_dict()
    return {
        f"{table}.{name}": value
        for table, values in tables.items()
        if table not in ("title", "report", "checks")
        for name, value in values.items()
    }


def differences(run: Run, first: Run) -> str:
    """How a run differs from the first, in the words of the analysis file."""
    if run is first:
        return "The first run"
    own, other = _options(run), _options(first)
    changes = [f"{name} = {own.get(name, 'default')}" for name in own | other if own.get(name) != other.get(name)]
    hashes = [[source.sha256 for source in each.fit.network.sources] for each in (run, first)]
    return "; ".join(changes + ["other data"] * (hashes[0] != hashes[1])) or "Nothing"


def side_by_side(runs: Sequence[Run]) -> Iterator[Block]:
    found = compare({run.label: run.fit for run in runs})
    caption = f"{runs[0].fit.measure.name.capitalize()}s against {found.effects['versus'].iloc[0]}, by run."
    yield Figure("runs", caption, found.plot(pages=True), "A forest plot of the runs")
    yield Bullets(found.notes)
    yield Table("runs-effects", "These effects, as numbers.", found.effects, supplement=True)
    columns: list[Column | Interval] = [Column("analysis", "Run"), Column("studies", "Studies")]
    columns += [Interval("Tau (95% interval)", "tau", "tau_lower", "tau_upper"), Column("best", "Ranked first")]
    fit = {"residual_deviance": "Residual deviance", "pD": "pD", "DIC": "DIC"} if found.same_data else {}
    columns += [Column(name, header, decimals(1)) for name, header in fit.items()]
    yield Table("runs", "Heterogeneity and fit.", found.table, columns)
    yield Paragraph(found.sentence)


class RunsPanel(Panel):
    """List every run, put one on show, and compare any side by side."""

    watches = ("runs", "shown")

    def build(self) -> Sequence[w.Widget]:
        self.which = self.on(w.Dropdown(description="Show in the other tabs"), self._show)
        self.ticks = Ticks(self, self.redraw)
        self.list, self.view = html(), styled(html(), "view")
        self.chooser = styled(row(self.which, styled(self.ticks, "grow")), "stacked")
        return [self.list, self.chooser, self.view]

    def _show(self, number: int) -> None:
        self.state.show(self.state.runs[number - 1])

    def draw(self) -> None:
        runs = self.state.runs
        show(self.chooser, len(runs) > 1)
        if len(runs) < 2:
            write(self.list, markup.message("note", "", ["Change an option and run again to compare the two."]))
            return
        offer(self.which, [(run.label, run.number) for run in runs], self.state.shown.number)
        if len(self.ticks.labels) != len(runs):
            self.ticks.offer({run.label: f"Compare {run.label}" for run in runs}, [run.label for run in runs[-2:]])
        rows = [(run.label, run.fit.converged, differences(run, runs[0])) for run in runs]
        table = pd.DataFrame(rows, columns=["Run", "Converged", "What differs from Run 1"])
        write(self.list, markup.blocks([Table("list", "Every run so far.", table)], downloads=False))
        chosen = [run for run in runs if run.label in self.ticks.ticked]
        write(self.view, markup.part("help", "Tick two or more runs to compare them."))
        try:
            if len(chosen) > 1:
                write(self.view, markup.blocks(side_by_side(chosen)))
        except InputError as error:
            write(self.view, markup.message("warning", "These runs cannot be compared", error.problems))
