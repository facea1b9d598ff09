"""The tabs of results. A tab is one entry of `VIEWS`: a function from a fit and the controls to blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from crossnma_nb import plots
from crossnma_nb.fit import Fit
from crossnma_nb.formatting import count, number, percent
from crossnma_nb.model.options import BASELINE_RISK, Baseline
from crossnma_nb.report.check_tables import DEVIANCE_COLUMNS
from crossnma_nb.report.document import Block, Callout, Column, Figure, Interval, Paragraph, Table
from crossnma_nb.report.sections.populations import population_results
from crossnma_nb.report.sections.survival import survival_results
from crossnma_nb.report.sections.wording import decimals, probability
from crossnma_nb.results.estimate import Scale
from crossnma_nb.results.summaries import INTERVAL

MEDIAN = "Median (95% interval)"
TREATMENT = Column("treatment", "Treatment")
TRACES_AT_ONCE = 4
MOST_IN_NUMBERS = 25  # treatments in a league; a hundred would fill sixty pages


@dataclass(frozen=True)
class Choice:
    """What the controls above the results say. None of it needs a refit."""

    versus: str | None = None
    scale: Scale = "natural"
    at: dict[str, float | str] = field(default_factory=dict)
    population: dict[str, float | str] = field(default_factory=dict)
    baseline: Baseline | None = None
    parameter: str | None = None
    covariate: str | None = None

    def of(self, *names: str) -> dict[str, Any]:
        """The covariate values and the named controls, as keywords for a table or plot."""
        return {name: getattr(self, name) for name in ("at", "population", *names)}


@dataclass(frozen=True)
class View:
    """`controls` names the fields of `Choice` that the tab reads."""

    title: str
    blocks: Callable[[Fit, Choice], Iterator[Block]]
    controls: tuple[str, ...]
    applies: Callable[[Fit], object] = lambda _: True


def _where(fit: Fit, choice: Choice, uses_baseline: bool = False) -> str:
    """The values that a table is for, as a clause."""
    values = fit.values_at(choice.at)
    if uses_baseline and (choice.baseline or BASELINE_RISK not in {**fit.spec.regression.at, **choice.at}):
        values.pop(BASELINE_RISK, None)  # it is then the baseline itself, draw by draw
    parts = [f"{name} {number(value)}" for name, value in values.items()]
    means = {**fit.spec.regression.population, **choice.population}
    parts += [f"population {k} {v if isinstance(v, str) else number(v)}" for k, v in means.items()]
    if uses_baseline and choice.baseline and choice.baseline.risk:
        parts.append(f"a risk of {percent(choice.baseline.risk, 1)} under {fit.reference}")
    return f", at {', '.join(parts)}" if parts else ""


def _on_scale(fit: Fit, choice: Choice) -> tuple[str, str]:
    where = _where(fit, choice, choice.scale not in ("natural", "link"))
    return fit.scales(choice.baseline)[choice.scale].capitalize(), where


def effects(fit: Fit, choice: Choice) -> Iterator[Block]:
    keywords, versus = choice.of("versus", "scale", "baseline"), choice.versus or fit.reference
    name, where = _on_scale(fit, choice)
    table = fit.effects(**keywords).sort_values("median", ascending=fit.spec.model.better == "lower")
    caption = f"{name}s against {versus}{where}; {fit.spec.model.better} is better."
    yield Figure("forest", caption, fit.plot.forest(**keywords, pages=True), "A forest plot of the effects")
    columns: list[Column | Interval] = [TREATMENT, Interval(MEDIAN)]
    if "predicted_lower" in table:
        columns.append(Interval("95% prediction interval", None, "predicted_lower", "predicted_upper"))
    table = table.assign(versus=versus, measure=name + where)  # a downloaded table has no caption
    yield Table("effects", caption, table, [*columns, Column("p_better", "Probability better", probability)])
    if fit.parameter_draws:
        caption = "The other parameters, on the link scale."
        yield Table("parameters", caption, fit.parameters(), [Column("parameter", "Parameter"), Interval(MEDIAN)])


def league(fit: Fit, choice: Choice) -> Iterator[Block]:
    name, where = _on_scale(fit, choice)
    table, axis = fit.comparisons(**choice.of("scale", "baseline")), fit.plot.axis(choice.scale, choice.baseline)
    caption = f"{name}s of the row's treatment against the column's{where}; best ranked first."
    draw: Callable[..., Any] = plots.league_pages
    if len(fit.treatments) > MOST_IN_NUMBERS:
        draw = plots.league
        caption += " For the numbers, download the table below, or choose a comparator under Effects."
    order, better = list(fit.ranks(**choice.of()).index), fit.spec.model.better
    drawing = draw(table, order=order, better=better, label=name + where, log=axis["log"], null=axis["null"])
    yield Figure("league", caption, fit.plot.marked(drawing), "A league table, coloured by effect")
    yield Table("league", "Every comparison, as numbers.", table.assign(measure=name + where), supplement=True)


def ranks(fit: Fit, choice: Choice) -> Iterator[Block]:
    where = _where(fit, choice)
    columns: list[Column | Interval] = [
        TREATMENT,
        Column("sucra", "SUCRA", "{:.2f}".format),
        Column("mean_rank", "Mean rank", decimals(1)),
        Column("p_best", "Probability best", probability),
        Column("p_worst", "Probability worst", probability),
        Column("interval", "Median rank (95% interval)"),
    ]
    table = fit.ranks(**choice.of()).assign(measure=f"Rank{where}")
    table["interval"] = [f"{m} ({a} to {b})" for m, a, b in table[INTERVAL].to_numpy()]
    note = "A rank says nothing of how large a difference is. Read it with the effects and their intervals."
    yield Table("ranks", f"Ranks{where}; 1 is best.", table, columns, note)
    yield Figure("rankogram", f"The probability of each rank{where}.", fit.plot.rankogram(**choice.of()), "Rankogram")


def _baseline_note(fit: Fit, choice: Choice) -> str:
    if choice.baseline or fit.baseline is None or BASELINE_RISK in {**fit.spec.regression.at, **choice.at}:
        return "The baseline is the one that you gave."
    whose = "that of a new study" if fit.spec.baseline.predictive else "the studies' mean"
    return f"The baseline is estimated from the arms of {fit.reference}, and is {whose}."


def absolute(fit: Fit, choice: Choice) -> Iterator[Block]:
    if not (fit.has_baseline or choice.baseline):
        yield Callout("Absolute effects need a baseline", "Give one under Model, in Baseline for absolute effects.")
        return
    keywords, kind = choice.of("baseline"), fit.absolute_kind(choice.baseline)
    time = fit.spec.baseline.time
    caption = f"Each treatment's {kind}{f' by time {time:g}' if time else ''}{_where(fit, choice, True)}."
    table = fit.absolute(**keywords).reindex(fit.ranks(**choice.of()).index).assign(measure=caption)
    yield Figure("absolute", caption, fit.plot.absolute(**keywords), f"The density of each {kind}")
    yield Table("absolute", caption, table, [TREATMENT, Interval(MEDIAN)], _baseline_note(fit, choice))
    if kind == "risk":
        names = {"nnt": "Number needed to treat", "best_case": "Best case", "worst_case": "Worst case"}
        needed = fit.nnt(**choice.of("baseline", "versus"))
        yield Table(
            "nnt",
            f"Numbers needed to treat, against {choice.versus or fit.reference}.",
            needed.loc[table.index.intersection(needed.index, sort=False)].assign(
                versus=choice.versus or fit.reference, measure=f"NNT{_where(fit, choice, True)}"
            ),
            [TREATMENT, *(Column(name, header, decimals(1)) for name, header in names.items())],
            "A negative number is for one more person to be harmed. Where the 95% limits differ in sign, the "
            "interval passes through infinity.",
        )


def regression(fit: Fit, choice: Choice) -> Iterator[Block]:
    name = choice.covariate or fit.settings.covariates[0].name
    caption = f"Each treatment's effect across {name}, with the studies that compare it with {fit.reference}."
    yield Figure("regression", caption, fit.plot.regression(name), f"Effects against {name}")


def diagnostics(fit: Fit, choice: Choice) -> Iterator[Block]:
    record, table = fit.sampling, fit.summary()
    yield Paragraph(
        f"{record.chains} chains of {count(record.draws)} draws. The largest R-hat is {record.max_rhat:.3f} "
        f"(the limit is 1.01) and the smallest effective sample size is {count(record.min_ess)}."
    )
    names = [choice.parameter] if choice.parameter else list(table["ess"].nsmallest(TRACES_AT_ONCE).index)
    which = choice.parameter or "the parameters with the smallest effective sample sizes"
    yield Figure("traces", f"Traces and densities of {which}.", fit.plot.traces(names), "Each chain's trace")
    columns: list[Column | Interval] = [
        Column("parameter", "Parameter"),
        Interval(MEDIAN),
        Column("rhat", "R-hat", "{:.3f}".format),
        Column("ess", "ESS", count),
        Column("mcse", "Monte Carlo error"),
    ]
    yield Table("diagnostics", "Convergence of each parameter, on the link scale.", table, columns)
    note = "A model that fits has a residual deviance close to the number of data points."
    if (fit.network.studies["format"] == "participants").any():
        note = "Participants' deviance has no expected value, so use this only to compare models of the same data."
    yield Table("fit", "Model fit.", pd.DataFrame([fit.deviance()]), DEVIANCE_COLUMNS, note)


_COVARIATES = ("at", "population", "baseline")
VIEWS = {
    "effects": View("Effects", effects, ("versus", "scale", *_COVARIATES)),
    "league": View("League", league, ("scale", *_COVARIATES)),
    "ranks": View("Ranks", ranks, _COVARIATES),
    "absolute": View("Absolute effects", absolute, ("versus", *_COVARIATES)),
    "populations": View("Populations", lambda fit, _: population_results(fit), (), lambda fit: fit.copula),
    "survival": View(
        "Survival", lambda fit, choice: survival_results(fit, choice.versus), ("versus",), lambda fit: fit.knots
    ),
    "regression": View("Regression", regression, ("covariate",), lambda fit: fit.settings.covariates),
    "diagnostics": View("Diagnostics", diagnostics, ("parameter",)),
}
