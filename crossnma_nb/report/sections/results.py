"""The results: effects, the league, ranks, absolute effects, heterogeneity, regression and bias."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crossnma_nb import plots
from crossnma_nb.formatting import interval, number, percent
from crossnma_nb.report.document import Block, Column, Figure, Interval, Paragraph, Section, See, Table
from crossnma_nb.report.sections.absolute import absolute_results
from crossnma_nb.report.sections.bias import bias_results
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.populations import population_results
from crossnma_nb.report.sections.regression import regression_results
from crossnma_nb.report.sections.summary import heterogeneity, main_effects, ranking
from crossnma_nb.report.sections.survival import survival_results
from crossnma_nb.report.sections.wording import capital, decimals, in_prose, probability, sentences
from crossnma_nb.results.estimate import Scale
from crossnma_nb.results.summaries import INTERVAL

_MOST_PAIRWISE = 15  # treatments in a printed square of probabilities


def write(outcome: Outcome) -> Iterator[Block]:
    fit = outcome.fit
    yield Section("effects", f"Effects against {fit.reference}", list(_effects(outcome)))
    if outcome.is_network:
        yield Section("all-comparisons", "All comparisons", list(_all_comparisons(outcome)))
        yield Section("ranking", "Ranking", list(_ranking(outcome)))
    if fit.has_baseline or not (outcome.report.short or fit.knots or fit.copula):
        yield Section("absolute-effects", "Absolute effects", list(absolute_results(outcome)))
    if outcome.report.short:
        return
    if fit.copula:
        yield Section("populations", "Populations", list(population_results(fit)))
    if fit.knots:
        yield Section("survival", "Survival", list(survival_results(fit)))
    yield Section("heterogeneity", "Heterogeneity", [_heterogeneity(outcome)])
    if fit.settings.covariates:
        yield Section("regression", "Effect modification", list(regression_results(outcome)))
    if "bias_probability" in fit.studies:
        yield Section("bias", "Bias", list(bias_results(outcome)))


def _effects(outcome: Outcome) -> Iterator[Block]:
    fit, effects = outcome.fit, outcome.effects
    what = f"{capital(fit.measure.name)}s against {fit.reference}"
    if not outcome.report.short:
        yield Paragraph(sentences(main_effects(outcome), outcome.conditions))
    caption = sentences(
        f"{what}: medians with 95% CrI{' and 95% prediction intervals' * outcome.is_random}.",
        outcome.direction(),
        outcome.conditions,
    )
    ends = [f"{name}, {interval(*row)}" for name, row in effects[INTERVAL].iterrows()]
    alt = f"A forest plot of {what[0].lower()}{what[1:]}: " + "; ".join(
        ends if len(ends) <= 12 else [ends[0], "…", ends[-1]]
    )
    yield Figure("forest", caption, fit.plot.forest(pages=True), alt)
    columns: list[Column | Interval] = [Column("treatment", "Treatment"), Interval(outcome.heading)]
    columns += [Interval("95% prediction interval", None, "predicted_lower", "predicted_upper")] * outcome.is_random
    columns.append(Column("p_better", f"Probability better than {fit.reference}", probability))
    yield Table("effect-table", f"{what}.", effects.drop(columns="verdict"), columns, supplement=outcome.report.short)


def league(outcome: Outcome, scale: Scale = "natural") -> Iterator[Block]:
    """Every comparison on one scale: as a figure, and as numbers for the workbook."""
    fit, axis = outcome.fit, outcome.fit.plot.axis(scale)
    name, table = fit.scales()[scale], fit.comparisons(scale=scale)
    better, label = fit.spec.model.better, axis.pop("axis_label")
    drawing = plots.league_pages(table, order=outcome.drawn, better=better, label=label, **axis)
    caption = sentences(
        f"League table of {name}s: medians with 95% CrI, of the row's treatment against the column's, in order "
        f"of SUCRA.{outcome.shortened}",
        outcome.conditions,
    )
    if len(drawing) > 2 and scale == "natural":
        whole = plots.league(table, order=outcome.drawn, better=better, label=label, **axis)
        overview = f"The league at a glance, in order of SUCRA. The next figure has its numbers.{outcome.shortened}"
        yield Figure("league-overview", overview, fit.plot.marked(whole), "The league table, as colours.")
    alt = f"A grid of the {name} of each treatment against each other; the workbook has its numbers."
    yield Figure(f"league-{scale}", caption, fit.plot.marked(drawing), alt)
    yield Table(f"pairs-{scale}", f"The {name} of each treatment against each other.", table, supplement=True)


def _all_comparisons(outcome: Outcome) -> Iterator[Block]:
    fit = outcome.fit
    yield Paragraph(
        [
            "The league table",
            See("league-natural"),
            f" is read along a row: each cell compares the row's treatment with the column's. "
            f"{outcome.direction('the row')} Every estimate draws on the whole network, whether or not a study "
            "made that comparison.",
        ]
    )
    yield from league(outcome)
    order = outcome.ranks.index
    square = fit.probability_better().loc[order, order].rename_axis(index=None, columns=None)
    yield Table(
        "pairwise-probabilities",
        "The probability that the row's treatment is better than the column's.",
        square,
        [Column(name, format=probability) for name in order],
        supplement=outcome.report.short or len(order) > _MOST_PAIRWISE,
    )
    if len(order) > _MOST_PAIRWISE:
        yield Paragraph(
            "The workbook has every comparison, and the probability that each treatment is better than each other."
        )


def _with_rank_text(ranks: pd.DataFrame) -> pd.DataFrame:
    return ranks.assign(rank=[f"{row.median} ({row.lower} to {row.upper})" for row in ranks.itertuples()])


def _ranking(outcome: Outcome) -> Iterator[Block]:
    fit, ranks = outcome.fit, outcome.ranks.join(outcome.treatments["studies"])
    columns = [
        Column("treatment", "Treatment"),
        Column("studies", "Studies"),
        Column("sucra", "SUCRA", percent),
        Column("mean_rank", "Mean rank", decimals(1)),
        Column("rank", "Median rank (95% CrI)", numeric=True),
        Column("p_best", "Ranks first", probability),
        Column("p_worst", "Ranks last", probability),
    ]
    note = "SUCRA is 100% for a treatment that is certain to rank first, and 0% for one certain to rank last."
    if not outcome.report.short:
        yield Paragraph(ranking(outcome))
    yield Table(
        "ranks", "Ranks, and the probabilities of ranking first and last.", _with_rank_text(ranks), columns, note
    )
    if among := outcome.report.rank_among:
        chosen = fit.ranks(among=among).join(outcome.treatments["studies"])
        yield Table("ranks-among", f"Ranks among {in_prose(among, 8)} alone.", _with_rank_text(chosen), columns)
    if outcome.report.short:
        return
    shares = fit.rank_probabilities().loc[ranks.index]
    yield Table("rank-probabilities", "The probability of each rank.", shares, supplement=True)
    figures = {
        "rank-intervals": ("Mean ranks with 95% CrI.", plots.rank_intervals(ranks.loc[outcome.drawn])),
        "rankogram": ("Rankograms: the probability of each rank.", plots.rankogram(shares.loc[outcome.drawn])),
        "sucra": ("Cumulative ranking curves, whose area is the SUCRA.", plots.sucra(shares.loc[outcome.drawn])),
    }
    for name, (caption, drawing) in figures.items():
        alt = f"{caption} Treatments run from {outcome.drawn[0]} to {outcome.drawn[-1]}."
        yield Figure(name, caption + outcome.shortened, fit.plot.marked(drawing), alt)


def _heterogeneity(outcome: Outcome) -> Paragraph:
    if not outcome.is_random:
        return Paragraph("Heterogeneity was not estimated: the common-effect model assumes that there is none.")
    fit, reach = outcome.fit, 1.96 * outcome.parameters.loc["tau", "median"]
    span = f"a factor of {number(float(np.exp(reach)))}" if fit.measure.is_ratio else number(reach)
    allowed = [*["the covariates"] * bool(fit.settings.covariates), *["bias"] * fit.spec.bias.adjusts]
    return Paragraph(
        sentences(
            heterogeneity(outcome),
            f"At the median SD, 95% of studies would have a true {fit.measure.name} within {span} of the average.",
            f"This is the variation that remains after allowing for {' and '.join(allowed)}." * bool(allowed),
        )
    )
