"""Survival curves, survival at chosen times and restricted means, and their methods."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from crossnma_nb.model.rows import EVENTS_PER_PIECE, MOST_PIECES
from crossnma_nb.report.document import Block, Bullets, Column, Figure, Interval, Paragraph, Table
from crossnma_nb.report.sections.wording import sentences
from crossnma_nb.results.participant_summaries import FEWEST_AT_RISK
from crossnma_nb.results.survival import DIFFERENCE

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

MOST_CURVES = 40  # studies: two pages
_SHARES = ["mean", "sd", *DIFFERENCE, *DIFFERENCE.values()]


def survival_methods(fit: Fit) -> str:
    pieces = sorted({len(knots) + 1 for knots in fit.knots.values()})
    counts = f"{pieces[0]} to {pieces[-1]}" if len(pieces) > 1 else str(pieces[0])
    return sentences(
        f"Each study's baseline hazard was constant within {counts} interval{'s' * (pieces[-1] > 1)}, cut at rounded "
        f"quantiles of its event times: one for every {EVENTS_PER_PIECE} events, and at most {MOST_PIECES}.",
        "Censoring was assumed to be uninformative.",
        "Survival under every treatment combines a study's baseline hazard with the network's hazard ratios"
        f"{', free of the modelled bias' * fit.spec.bias.adjusts}.",
        "It was averaged over the study's participants, represented by points with their covariates' means, "
        "covariances and approximate shape." * bool(fit.settings.covariates),
        "Restricted mean survival is the area under that curve.",
        f"A study's follow-up was taken to end at the last round time that {FEWEST_AT_RISK} people reached, and "
        + (
            "its last hazard was carried on after it."
            if fit.analysis.survival.extrapolate
            else "nothing was extrapolated."
        ),
    )


def _table(name: str, caption: str, table: pd.DataFrame, headers: tuple[str, str], has_times: bool) -> Table:
    columns: list[Column | Interval] = [
        Column("study", "Study"),
        *[Column("time", "Time", "{:g}".format)] * has_times,
        Column("treatment", "Treatment"),
        Interval(headers[0]),
        Interval(headers[1], *DIFFERENCE.values()),
        *[Column("extrapolated", "Extrapolated")] * bool(table["extrapolated"].any()),
    ]
    return Table(name, f"{caption}: medians with 95% CrI.", table.reset_index(), columns)


def _curves(fit: Fit) -> Figure:
    sizes = fit.network.arms.groupby("study")["n"].sum()[list(fit.knots)]
    studies = list(sizes.nlargest(MOST_CURVES).index) if len(sizes) > MOST_CURVES else None
    caption = sentences(
        "Kaplan-Meier estimates, with the fitted curves and their 95% CrI. The estimates are shown at round times "
        f"only, while {FEWEST_AT_RISK} people are at risk. The curves have each study's own effects.",
        f"These are the {MOST_CURVES} largest of {len(sizes):,} studies; fit.plot.survival() draws all."
        * bool(studies),
    )
    drawing = fit.plot.survival(studies=studies, pages=True)
    return Figure("survival-curves", caption, drawing, "Survival against time in each study.")


def survival_results(fit: Fit, versus: str | None = None) -> Iterator[Block]:
    """For the report and the workbench."""
    found, versus = fit.survival(), versus or fit.reference
    yield Paragraph(
        "Survival is the share of people who have not had the event, and times are in the data's units. The tables "
        "give it in each study's population for every treatment, whether or not that study had it."
    )
    if found.notes:
        yield Bullets(found.notes)
    yield _curves(fit)
    yield Table("kaplan-meier", "Kaplan-Meier estimates and numbers at risk.", found.kaplan_meier(), supplement=True)
    if found.reaches(found.horizon):
        name = f"Restricted mean survival up to time {found.horizon:g}"
        table = found.restricted_mean(versus=versus, studies=found.largest(found.horizon))
        drawing = fit.plot.mean_differences(table, versus, found.horizon, pages=True)
        yield Figure("mean-survival-forest", f"{name}, as differences from {versus}.", drawing, f"{name}, by study.")
        headers = ("Mean time without the event", f"Difference from {versus}")
        yield _table("mean-survival", name, table, headers, False)
    if found.times and found.reaches(found.times[0]):
        table = found.at_times(versus=versus, studies=found.largest(min(found.times)))
        table[_SHARES] *= 100
        headers = ("Survival, %", f"Difference from {versus}, % points")
        yield _table("survival-times", "Survival at chosen times", table, headers, True)
