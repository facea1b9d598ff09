"""Several outcomes side by side."""

from collections.abc import Iterator, Sequence

import pandas as pd

from crossnma_nb import plots
from crossnma_nb.formatting import counted
from crossnma_nb.plots.marks import mark_not_converged
from crossnma_nb.report.document import Block, Column, Figure, Interval, Paragraph, Strong, Table
from crossnma_nb.report.sections.outcome import MOST_DRAWN, Outcome
from crossnma_nb.report.sections.summary import cautions, main_effects
from crossnma_nb.report.sections.wording import sentences
from crossnma_nb.results.summaries import INTERVAL


def write(outcomes: Sequence[Outcome]) -> Iterator[Block]:
    if question := outcomes[0].report.question:
        yield Paragraph([Strong("Question. "), question])
    for outcome in outcomes:
        fit, warned = outcome.fit, len(list(cautions(outcome)))
        text = sentences(
            f"{counted(len(fit.network.studies), 'study', 'studies')}; {fit.measure.name}s, of which "
            f"{fit.spec.model.better} is better.",
            main_effects(outcome),
            outcome.conditions,
            f"Its own summary has {counted(warned, 'caution')}." if warned else "",
        )
        yield Paragraph([Strong(f"{outcome.name}. "), text])
    yield _effects(outcomes)
    sucra = pd.DataFrame({outcome.name: outcome.ranks["sucra"] for outcome in outcomes})
    shown = sucra.loc[sucra.mean(axis=1).sort_values(ascending=False).index].head(MOST_DRAWN)
    drawing = plots.outcomes(shown)
    if not all(outcome.fit.converged for outcome in outcomes):
        mark_not_converged(drawing)
    caption = sentences(
        "SUCRA, the surface under the cumulative ranking curve, on each outcome. It ranks a treatment only "
        "among those with that outcome, and weighs neither the size of effects nor the outcomes' importance.",
        f"Only the {len(shown)} treatments with the highest mean are drawn." * (len(shown) < len(sucra)),
    )
    yield Figure("outcomes-plot", caption, drawing, "Each treatment's SUCRA on each outcome.")


def _effects(outcomes: Sequence[Outcome]) -> Table:
    parts = []
    columns: list[Column | Interval] = [Column("treatment", "Treatment")]
    for number, outcome in enumerate(outcomes, 1):
        fit = outcome.fit
        part = outcome.ranks[["sucra"]].join(outcome.effects[INTERVAL])
        part.loc[fit.reference, "median"] = outcome.null
        parts.append(part.add_suffix(f" {number}"))
        header = f"{outcome.name}: {fit.network.measure} against {fit.reference}"
        columns.append(Interval(header, *(f"{name} {number}" for name in INTERVAL)))
    readings = (
        f"{o.name}: {o.fit.network.measure} is the {o.fit.measure.name}; {o.fit.spec.model.better} is better."
        for o in outcomes
    )
    return Table(
        "outcomes-table",
        "Effects on every outcome: medians with 95% credible intervals.",
        pd.concat(parts, axis=1).rename_axis("treatment"),
        columns,
        sentences(*readings, "The outcomes were analysed separately. A dash means no evidence on that outcome."),
    )
