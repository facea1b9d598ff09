"""Absolute effects: their baseline, risks, other scales and numbers needed to treat."""

from collections.abc import Iterator

import pandas as pd

from crossnma_nb import plots
from crossnma_nb.formatting import count, counted, number
from crossnma_nb.report.document import Block, Column, Figure, Interval, Paragraph, Run, Table
from crossnma_nb.report.sections import works
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.wording import capital, sentences
from crossnma_nb.results.summaries import INTERVAL

_FEWEST_FOR_QQ = 4


def _source(outcome: Outcome) -> str:
    fit, options = outcome.fit, outcome.fit.spec.baseline
    if options.risk:
        origin = f"was given as a risk of {options.risk:g}, with no uncertainty."
    elif options.distribution:
        origin = f"was given as {options.distribution} on the link scale."
    else:
        assert fit.baseline is not None
        studies = len(fit.baseline.observed)
        origin = f"came from a separate model of that treatment's results in {counted(studies, 'study', 'studies')}"
        if studies == 1:
            origin += "."
        elif options.predictive:
            origin += ", as the prediction for a new study, so its intervals include the variation between studies."
        else:
            origin += ", as their mean, so its intervals leave out the variation between studies."
    stated = outcome.report.baseline_source.strip()
    unstated = "Its source was not supplied." * (fit.baseline is None)
    return sentences(
        f"The baseline, the outcome under {fit.reference}, {origin}", f"Source: {stated}" if stated else unstated
    )


def baseline_methods(outcome: Outcome) -> Iterator[Run]:
    yield "Absolute effects were computed in every draw, by applying the relative effects to a baseline "
    yield from (works.BASELINE, works.HU, f". {_source(outcome)}")
    if outcome.fit.baseline and len(outcome.fit.baseline.observed) > 1:
        yield f" The studies' baselines were taken to be normally distributed on the {_scale(outcome)} scale."


def _scale(outcome: Outcome) -> str:
    return {"OR": "logit", "RR": "logit", "MD": "outcome's", "IRR": "log"}.get(
        outcome.fit.network.measure, "log hazard"
    )


def absolute_results(outcome: Outcome) -> Iterator[Block]:
    fit, name = outcome.fit, outcome.absolute_name
    if outcome.absolute is None:
        yield Paragraph("No baseline was given or estimated, so there are no absolute effects.")
        return
    shared = (
        "All treatments share the baseline's uncertainty, so their intervals can overlap even where their "
        "difference is clear."
    ) * (not fit.spec.baseline.risk)
    yield Paragraph(sentences(_source(outcome), shared, outcome.conditions))
    yield _table(outcome, outcome.absolute)
    if fit.absolute_kind() == "risk":
        yield _needed_to_treat(outcome)
    if outcome.report.short:
        return
    draws = fit.absolute_draws()
    densities = {treatment: draws[..., fit.position(treatment)].ravel() for treatment in outcome.drawn}
    drawing = fit.plot.marked(plots.densities(densities, axis_label=capital(name)))
    caption = f"The posterior distribution of the {name} under each treatment.{outcome.shortened}"
    yield Figure("densities", caption, drawing, f"A density curve of the {name} for each treatment.")
    if fit.baseline and len(fit.baseline.observed) >= _FEWEST_FOR_QQ:
        caption = f"A normal Q-Q plot of the studies' observed baselines, on the {_scale(outcome)} scale."
        yield Figure("baselines", caption, fit.plot.baselines(), "Study baselines against normal quantiles.")


def _table(outcome: Outcome, absolute: pd.DataFrame) -> Table:
    fit = outcome.fit
    is_risk = fit.absolute_kind() == "risk"
    factor = 100 if is_risk else 1
    frame = factor * absolute[INTERVAL]
    columns: list[Column | Interval] = [
        Column("treatment", "Treatment"),
        Interval(capital(outcome.absolute_name) + ", %" * is_risk),
    ]
    for scale, name in fit.scales().items():
        if scale in ("RD", "RR", "OR"):
            effects = fit.effects(scale=scale)[INTERVAL] * (factor if scale == "RD" else 1)
            frame = frame.join(effects.add_prefix(f"{scale} "))
            header = capital(name) + ", % points" * (is_risk and scale == "RD")
            columns.append(Interval(header, *(f"{scale} {limit}" for limit in INTERVAL)))
    compared = f", and the comparisons with {fit.reference} that follow from them" * (len(columns) > 2)
    return Table("absolute", f"Absolute effects{compared}: medians with 95% CrI.", frame, columns)


def _needed_to_treat(outcome: Outcome) -> Table:
    table = outcome.fit.nnt().loc[outcome.effects.index, ["nnt", "best_case", "worst_case"]]
    table["interval"] = [_between(best, worst) for best, worst in table[["best_case", "worst_case"]].to_numpy()]
    columns = [
        Column("treatment", "Treatment"),
        Column("nnt", "Number needed to treat", _people),
        Column("interval", "95% CrI", numeric=True),
    ]
    note: list[Run] = [
        "The number treated for one more person to benefit (NNTB) or to be harmed (NNTH), from the risk "
        "difference. An interval that allows both passes through infinity ",
        works.ALTMAN,
        ".",
    ]
    return Table("nnt", f"Numbers needed to treat, against {outcome.fit.reference}.", table, columns, note)


def _people(value: float) -> str:
    size = abs(value)
    return f"{'NNTB' if value > 0 else 'NNTH'} {count(size) if 10 <= size < 1e6 else number(size, 1)}"


def _between(best: float, worst: float) -> str:
    if (best > 0) != (worst > 0):
        return f"{_people(best)} to ∞ to {_people(worst)}"
    near, far = sorted((best, worst), key=abs)
    return f"{_people(near)} to {_people(far).split()[1]}"
