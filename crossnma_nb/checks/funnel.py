"""The comparison-adjusted funnel plot, and a test of its asymmetry."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr

from crossnma_nb.checks.approximation import Arms, median_tau
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.geometry import baseline_arms
from crossnma_nb.checks.refits import RefitResults
from crossnma_nb.checks.tables import SIGNIFICANCE, comparison_names, p_clause
from crossnma_nb.model.families import CLOGLOG, NORMAL, POISSON
from crossnma_nb.model.settings import default_reference

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

FEWEST_TESTED = 10
ITERATIONS = 6


def _contrasts(fit: Fit) -> pd.DataFrame:
    """Each arm against its study's most established one, in the comparisons that several studies make."""
    arms, crude = fit.network.arms, Arms.of(fit)
    base = arms.index.get_indexer(baseline_arms(fit, default_reference(fit.network)))
    table = arms[["study", "treatment"]].assign(
        versus=arms["treatment"].to_numpy()[base],
        effect=crude.level - crude.level[base],
        se=np.sqrt(crude.variance + crude.variance[base]),
        shared=crude.variance[base],
        own=np.arange(len(arms)),
        base=base,
    )
    table = table[table["treatment"] != table["versus"]]
    return table[table.groupby(["treatment", "versus"])["study"].transform("nunique") > 1]


def _centred(table: pd.DataFrame, column: str, weight: pd.Series) -> pd.Series:
    groups = [table["treatment"], table["versus"]]
    totals = (weight * table[column]).groupby(groups).transform("sum")
    return table[column] - totals / weight.groupby(groups).transform("sum")


def _linearised(fit: Fit, table: pd.DataFrame, tau: float) -> pd.DataFrame:
    """Counts' effects and errors as a generalised linear model sees them, about their comparison's pooled effect.

    Crude ones are drawn to no effect where events are few, which the test would take for a small-study effect.
    """
    family, arms, formats = fit.measure.family, fit.network.arms, table["study"].map(fit.network.studies["format"])
    has_counts = ((formats == "arms") | ((formats == "participants") & (family is not CLOGLOG))).to_numpy()
    if family is NORMAL or not has_counts.any():
        return table
    places = table[["own", "base"]].to_numpy()[has_counts].T
    events, size = (arms[name].to_numpy()[places] for name in ("events", "exposure" if family is POISSON else "n"))
    level, precision = family.crude(events, size)
    adjustment, table = table["effect"][has_counts] - (level[0] - level[1]), table.copy()
    for _ in range(ITERATIONS):
        residual = _centred(table, "effect", 1 / (table["se"] ** 2 + tau**2)).to_numpy()[has_counts]
        fitted = level - residual * precision[::-1] / precision.sum(axis=0) * [[1], [-1]]
        mean = np.clip(family.inverse(fitted), 0.01 / size, None if family is POISSON else 1 - 0.01 / size)
        fitted = family.link(mean)
        level = fitted + (events / size - mean) / family.slope(fitted)
        precision = family.precision(mean, size)
        table.loc[has_counts, "effect"] = level[0] - level[1] + adjustment
        table.loc[has_counts, "se"] = np.sqrt((1 / precision).sum(axis=0))
        table.loc[has_counts, "shared"] = 1 / precision[1]
    return table


def _asymmetry(table: pd.DataFrame, tau: float) -> tuple[float, float] | None:
    """Egger's regression with a level for each comparison: the slope on `smallness`, and its p."""
    weight = 1 / (table["se"] ** 2 + tau**2)
    x, y = _centred(table, "smallness", weight), _centred(table, "effect", weight)
    freedom, spread = len(table) - comparison_names(table).nunique() - 1, weight @ x**2
    if table["study"].nunique() < FEWEST_TESTED or spread < 1e-12:
        return None
    slope = weight @ (x * y) / spread
    # A multi-arm study's contrasts share their baseline arm's error.
    pull = weight * x * np.sqrt(table["shared"] + tau**2 / 2)
    covariance = (pull.groupby(table["study"]).sum() ** 2).sum() - pull @ pull
    error = np.sqrt(max(weight @ (y - slope * x) ** 2 / freedom, 1e-12) * (spread + covariance)) / spread
    return float(slope), float(2 * stdtr(freedom, -abs(slope / error)))


def conclude(fit: Fit, _: RefitResults) -> Check:
    table = _contrasts(fit)
    if table.empty:
        raise NotAssessable("no comparison is made by more than one study")
    tau = median_tau(fit)
    tested = _linearised(fit, table, tau)
    # The standard error of a ratio or an SMD grows with the effect itself, which would tilt a sound funnel.
    by_size = np.sqrt((1 / fit.network.arms["n"].to_numpy()[table[["own", "base"]]]).sum(axis=1))
    smallness = tested["se"] if fit.network.measure == "MD" or np.isnan(by_size).any() else by_size
    test = _asymmetry(tested.assign(smallness=smallness), tau)
    table = table.drop(columns=["own", "base", "shared"]).assign(smallness=smallness)
    table = table.assign(centred=_centred(table, "effect", table["se"] ** -2)).reset_index(drop=True)
    if test is None:
        sentence = (
            f"Funnel asymmetry is not assessable by a test, which needs {FEWEST_TESTED} studies of different "
            f"sizes in repeated comparisons; the plot shows the {table['study'].nunique()} that there are."
        )
        return Check(sentence=sentence, table=table)
    slope, p = test
    if p < SIGNIFICANCE:
        is_better = (slope < 0) == (fit.spec.model.better == "lower")
        sentence = (
            f"Smaller studies are {'more' if is_better else 'less'} favourable to the less established treatment "
            f"than larger ones are ({p_clause(p)}). Unreported results are one possible cause among several."
        )
    else:
        sentence = (
            f"Smaller and larger studies do not clearly differ ({p_clause(p)}). That does not rule out reporting bias."
        )
    return Check(
        sentence=sentence,
        table=table,
        concern=p < SIGNIFICANCE,
        details={"test": pd.DataFrame({"slope": [slope], "p": p})},
    )
