"""Small pieces that the checks' tables and sentences share."""

from collections.abc import Iterable, Mapping

import pandas as pd

from crossnma_nb.formatting import p_value
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import exponentiated

PROBABLY_BIASED = 0.6  # clear of a prior of 1/2, which Monte Carlo error alone would put on either side
SIGNIFICANCE = 0.05


def as_measure(fit: Estimate, table: pd.DataFrame) -> pd.DataFrame:
    """Values on the link scale as the measure itself."""
    if not fit.measure.is_ratio:
        return table
    return pd.DataFrame(exponentiated(table.to_numpy(float)), table.index, table.columns)


def prefixed(name: str, limits: Iterable[float]) -> Mapping[str, float]:
    """A median and its limits as the columns `name`, `name_lower` and `name_upper`."""
    return dict(zip(interval_columns(name), limits, strict=True))


def interval_columns(name: str) -> list[str]:
    return [name, f"{name}_lower", f"{name}_upper"]


def comparison_names(table: pd.DataFrame) -> pd.Series:
    return table["treatment"] + " vs " + table["versus"]


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"
