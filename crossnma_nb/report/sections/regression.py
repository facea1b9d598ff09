"""How the effects change with the covariates."""

from collections.abc import Iterator

import pandas as pd

from crossnma_nb.report.document import Block, Column, Figure, Interval, Paragraph, See, Table
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.wording import covariate_label, parameter_label, sentences, with_interval

_INTERACTIONS = ("interaction", "within", "between")
_MOST_PLOTS = 6


def regression_results(outcome: Outcome) -> Iterator[Block]:
    fit, parameters = outcome.fit, outcome.parameters
    kinds = pd.Series([name.partition("[")[0] for name in parameters.index], parameters.index)
    table = parameters[kinds.str.removesuffix("_sd").isin([*_INTERACTIONS, "prognostic"])]
    yield Paragraph(
        [
            f"An interaction is the change in the {fit.measure.link_name} against {fit.reference} for one unit "
            "more of the covariate",
            See("interactions"),
            f". {_finding(outcome, parameters[kinds.isin(_INTERACTIONS)])}",
        ]
    )
    columns: list[Column | Interval] = [Column("parameter", "Parameter", parameter_label), Interval("Median (95% CrI)")]
    yield Table("interactions", "Regression coefficients, per unit of the covariate.", table, columns, most_rows=100)
    names = [covariate.name for covariate in fit.settings.covariates]
    for position, name in enumerate(names[:_MOST_PLOTS], 1):
        label, among = covariate_label(name), [t for t in outcome.drawn if t != fit.reference]
        caption = sentences(
            f"Effects against {fit.reference} across {label}, with 95% CrI.",
            "Bubbles are the unadjusted results of studies that make that comparison, at their means, and their "
            "area follows their precision.",
            "The line is for individuals within one population, so it need not pass through the studies."
            * any(parameter.startswith(f"within[{name}") for parameter in parameters.index),
            "Other covariates are held at their reported values." * (len(names) > 1),
        )
        drawing = fit.plot.regression(name, among=among)
        alt = f"A panel for each treatment, with its {fit.measure.name} as a line across {label}."
        yield Figure(f"regression-{position}", caption + outcome.shortened, drawing, alt)
    if len(names) > _MOST_PLOTS:
        yield Paragraph(f"Only the first {_MOST_PLOTS} of the {len(names)} covariates are drawn.")


def _finding(outcome: Outcome, slopes: pd.DataFrame) -> str:
    clear = slopes[(slopes["lower"] > 0) | (slopes["upper"] < 0)]
    if clear.empty:
        return "Every interaction's 95% CrI includes zero, which does not show that the effects are unmodified."
    if len(clear) > 3:
        return f"Of {len(slopes)} interactions, {len(clear)} have a 95% CrI that excludes zero."
    found = [
        f"{parameter_label(str(name))}: {with_interval(row)}, so treatment compares "
        f"{'more' if (row['median'] < 0) == outcome.lower_is_better else 'less'} favourably at higher values."
        for name, row in clear.iterrows()
    ]
    return sentences(*found, "Every other interaction's 95% CrI includes zero." * (len(clear) < len(slopes)))
