"""The comparison-adjusted funnel plot, and a test of its asymmetry."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr

from crossnma_nb.checks.approximation import Arms, median_tau
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import RefitResults
from crossnma_nb.checks.tables import LEVEL, baseline_arms, comparison_names, p_clause
from crossnma_nb.model.settings import default_reference

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

FEWEST_TESTED = 10


def _contrasts(fit: "Fit") -> pd.DataFrame:
    """Each arm against its study's most established one, in the comparisons that several studies make."""
    arms, crude = fit.network.arms, Arms.of(fit)
    base = arms.index.get_indexer(baseline_arms(fit, default_reference(fit.network)))
    table = arms[["study", "treatment"]].assign(
        versus=arms["treatment"].to_numpy()[base],
        effect=crude.level - crude.level[base],
        se=np.sqrt(crude.variance + crude.variance[base]),
    )
    # The standard error of a ratio or an SMD grows with the effect itself, which would tilt a sound funnel.
    by_size = np.sqrt(1 / arms["n"] + 1 / arms["n"].to_numpy()[base])
    table["smallness"] = table["se"] if fit.network.measure == "MD" or by_size.isna().any() else by_size
    table = table[table["treatment"] != table["versus"]]
    return table[table.groupby(["treatment", "versus"])["study"].transform("nunique") > 1]


def _centred(table: pd.DataFrame, column: str, weight: pd.Series) -> pd.Series:
    groups = [table["treatment"], table["versus"]]
    totals = (weight * table[column]).groupby(groups).transform("sum")
    return table[column] - totals / weight.groupby(groups).transform("sum")


def _asymmetry(table: pd.DataFrame, tau: float) -> tuple[float, float] | None:
    """Egger's regression with a level for each comparison: the slope on `smallness`, and its p."""
    weight = 1 / (table["se"] ** 2 + tau**2)
    x, y = _centred(table, "smallness", weight), _centred(table, "effect", weight)
    freedom, spread = len(table) - comparison_names(table).nunique() - 1, weight @ x**2
    if table["study"].nunique() < FEWEST_TESTED or spread < 1e-12:
        return None
    slope = weight @ (x * y) / spread
    error = np.sqrt(max(weight @ (y - slope * x) ** 2 / freedom, 1e-12) / spread)
    return float(slope), float(2 * stdtr(freedom, -abs(slope / error)))


def conclude(fit: "Fit", _: RefitResults) -> Check:
    table = _contrasts(fit)
    if table.empty:
        raise NotAssessable("no comparison is made by more than one study")
    test = _asymmetry(table, median_tau(fit))
    table = table.assign(centred=_centred(table, "effect", table["se"] ** -2)).reset_index(drop=True)
    if test is None:
        sentence = (
            f"Funnel asymmetry is not assessable by a test, which needs {FEWEST_TESTED} studies of different "
            f"sizes in repeated comparisons; the plot shows the {table['study'].nunique()} that there are."
        )
        return Check(sentence=sentence, table=table)
    slope, p = test
    if p < LEVEL:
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
        sentence=sentence, table=table, concern=p < LEVEL, details={"test": pd.DataFrame({"slope": [slope], "p": p})}
    )
