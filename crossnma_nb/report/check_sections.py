"""Each check as a section of a report: its finding, how it was made, its figure and its tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from crossnma_nb.checks.check import Check
from crossnma_nb.plots.of_checks import check_plot
from crossnma_nb.report.check_excerpts import excerpt
from crossnma_nb.report.check_tables import TABLES, change_tables
from crossnma_nb.report.check_texts import CAPTIONS, METHODS
from crossnma_nb.report.document import Block, Bullets, Callout, Figure, Paragraph, Section

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


def check_section(fit: Fit, check: Check) -> Section:
    """The section "check-NAME". Its figure is "figure-check-NAME", and its main table "table-check-NAME"."""
    return Section(f"check-{check.name}", check.title, list(_blocks(fit, check)))


def _blocks(fit: Fit, check: Check) -> Iterator[Block]:
    def untitled(text: str) -> str:
        rest = text.removeprefix(f"{check.title}: ")
        return rest if rest == text else rest[0].upper() + rest[1:]

    if not check.converged:
        yield Callout("Not converged", "Some of the fits behind this check did not converge.", "warning")
    sentence = untitled(check.sentence)
    yield Callout("A concern", sentence, "warning") if check.concern else Paragraph(sentence)
    if check.assessable and check.name in METHODS:
        yield Paragraph(METHODS[check.name])
    if notes := [untitled(note) for note in check.notes if note != check.sentence]:
        yield Bullets(notes)
    if check.assessable:
        drawn, shortened = excerpt(check)
        drawing = fit.plot.marked(check_plot(fit, drawn, pages=True))
        caption = CAPTIONS.get(check.name, f"{check.title}.") + shortened
        yield Figure(f"figure-check-{check.name}", caption, drawing, sentence)
        yield from TABLES.get(check.name, change_tables)(fit, check)
