"""The Data step: the files, their problems, the studies and the network."""

from collections.abc import Sequence

import ipywidgets as w

from crossnma_nb import plots
from crossnma_nb.data import comparison_table, describe, treatment_table
from crossnma_nb.data.labels import fold, tidy
from crossnma_nb.examples import EXAMPLES, example
from crossnma_nb.report.document import Figure
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.controls import Form
from crossnma_nb.widgets.dependents import COLUMNS_OPTION, SHEET_OPTION
from crossnma_nb.widgets.panel import Fold, Panel, card, column, html, row, show, styled, write
from crossnma_nb.widgets.review import KINDS, Reading
from crossnma_nb.widgets.sources import Source
from crossnma_nb.widgets.ticks import Ticks

AGGREGATE_ONLY = ("layout", "spread", "scale", "confidence", "multi_arm_correlation")


class DataPanel(Panel):
    """Choose the data, map its columns, and tick studies in or out."""

    def build(self) -> Sequence[w.Widget]:
        self.sources = {kind: Source(self, kind) for kind in KINDS}
        self.examples = {name: self._example_button(name) for name in EXAMPLES}
        self.credit, self.problems, self.graph, self.notes = html(), html(), html(), html()
        self.studies = Ticks(self, lambda kept: self._leave_out("exclude", self.studies, kept))
        self.treatments = Ticks(self, lambda kept: self._leave_out("exclude_treatments", self.treatments, kept))
        own = (*KINDS, "exclude", "exclude_treatments", *SHEET_OPTION.values(), *COLUMNS_OPTION.values())
        self.form = Form(self, "data", more="More options for reading", listed=["component"], elsewhere=own)
        self.network = card("Network", self.graph, self.notes)
        self.treatment_fold = Fold("Treatments", styled(self.treatments, "treatments"))
        self.included = card("Studies to include", styled(self.studies, "studies"), self.treatment_fold)
        self._drawn: Reading | None = None
        return [
            row(html(markup.part("help", "No data to hand? Open an example:")), *self.examples.values()),
            self.credit,
            column(*self.sources.values(), kind="pair"),
            self.problems,
            column(self.network, self.included, kind="uneven"),
            self.form,
        ]

    def _example_button(self, name: str) -> w.Button:
        button = self.button(name.capitalize(), lambda: self.state.load(example(name)), "chip")
        button.tooltip = EXAMPLES[name]
        return button

    def _leave_out(self, option: str, ticks: Ticks, kept: Sequence[str]) -> None:
        left_out = ticks.labels.keys() - kept
        self.state.set("data", **{option: tuple(name for name in ticks.labels if name in left_out)})

    def _offer(self, option: str, ticks: Ticks, names: list[str]) -> None:
        """A name that is left out but not in the data gets a box too, so that it can be cleared."""
        left_out = {fold(tidy(name)): name for name in self.state.get("data", option)}
        known = {fold(name): name for name in names}
        ticks.offer(
            {name: name for name in (*known.values(), *(n for key, n in left_out.items() if key not in known))},
            [name for key, name in known.items() if key not in left_out],
        )

    def draw(self) -> None:
        reading = self.state.review.reading
        for source in self.sources.values():
            source.draw()
        self._offer("exclude", self.studies, reading.labels("studies"))
        self._offer("exclude_treatments", self.treatments, reading.labels("treatments"))
        left_out = len(self.state.get("data", "exclude_treatments"))
        self.treatment_fold.toggle.description = "Treatments" + (f" ({left_out} left out)" if left_out else "")
        hidden = () if "aggregate" in reading.previews else AGGREGATE_ONLY
        unset = {"layout": "Recognise it", "component": "The network must be connected"}
        self.form.draw(hidden, {"component": reading.labels("treatments")}, unset)
        show(self.form, reading.previews or self.state.tables["data"])
        show(self.included, self.studies.labels)
        show(self.network, self.studies.labels)
        about = next((EXAMPLES[n] for n in EXAMPLES if self.state.is_example and self._is_open(n)), "")
        write(self.credit, about and markup.part("help", about))
        if reading is not self._drawn:
            self._draw_reading(reading)
            self._drawn = reading

    def _is_open(self, name: str) -> bool:
        data = example(name).data
        return all(data.origin(kind) == self.state.get("data", kind) for kind in KINDS)

    def _draw_reading(self, reading: Reading) -> None:
        problems, network = reading.problems, reading.network
        write(self.problems, markup.message("error", "Problems in the data", problems) if problems else "")
        if network is None:
            write(self.graph, markup.part("help", "The network is drawn once the problems above are solved."))
            write(self.notes, "")
            return
        drawing = plots.network(treatment_table(network), comparison_table(network))
        write(self.graph, markup.blocks([Figure("network", describe(network), drawing, "The network graph")]))
        write(self.notes, markup.message("note", "Notes", network.notes) if network.notes else "")
