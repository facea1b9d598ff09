"""Draws to tables. Intervals are 95% and equal-tailed throughout."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from crossnma_nb.engine.diagnostics import rhat_and_ess
from crossnma_nb.model.families import Array

SUMMARY = ["mean", "sd", "lower", "median", "upper"]
INTERVAL = ["median", "lower", "upper"]  # in the order in which they are written
PROBABILITIES = np.array([0.025, 0.5, 0.975])


def of_sorted(draws: Array) -> Array:
    """(quantities, sorted draws) -> (quantities, SUMMARY). Sorting first is faster than `np.quantile`."""
    position = PROBABILITIES * (draws.shape[1] - 1)
    below, above = draws[:, np.floor(position).astype(int)], draws[:, np.ceil(position).astype(int)]
    return np.column_stack([draws.mean(axis=1), draws.std(axis=1, ddof=1), below + position % 1 * (above - below)])


def exponentiated(draws: Array) -> Array:
    return np.exp(np.clip(draws, -300, 300))  # an effect that only its vague prior holds would overflow


def summarise(
    draws: Mapping[str, Array], index: str, diagnostics: Mapping[str, tuple[float, float]] | bool = False
) -> pd.DataFrame:
    """A row for each named (chains, draws) array; with `rhat` and `ess` if those are given or asked for."""
    rows = [of_sorted(np.sort(values, axis=None)[None])[0] for values in draws.values()]
    table = pd.DataFrame(np.reshape(rows, (-1, len(SUMMARY))), pd.Index(list(draws), name=index), SUMMARY)
    if diagnostics is not False:
        known = {} if diagnostics is True else diagnostics
        pairs = [known.get(name) or rhat_and_ess(values) for name, values in draws.items()]
        table[["rhat", "ess"]] = np.reshape(pairs, (-1, 2))
    return table


def by_treatment(draws: Array, treatments: Sequence[str]) -> dict[str, Array]:
    return dict(zip(treatments, np.moveaxis(draws, -1, 0), strict=True))


def compare_pairs(values: Array, treatments: Sequence[str], as_ratio: bool) -> pd.DataFrame:
    """Every ordered pair's difference in `values`, shaped (..., treatments), or the ratio that it is the log of."""
    flat = np.ascontiguousarray(values.reshape(-1, len(treatments)).T)
    table = np.zeros((len(flat), len(flat), len(SUMMARY)))
    for first in range(len(flat) - 1):
        differences = np.sort(flat[first] - flat[first + 1 :], axis=1)
        forward = exponentiated(differences) if as_ratio else differences
        table[first, first + 1 :] = of_sorted(forward)
        table[first + 1 :, first] = of_sorted((1 / forward if as_ratio else -forward)[:, ::-1])
    rows, columns = np.nonzero(~np.eye(len(flat), dtype=bool))
    names = np.array(treatments, dtype=object)
    pairs = pd.DataFrame({"treatment": names[rows], "versus": names[columns]})
    return pairs.join(pd.DataFrame(table[rows, columns], columns=SUMMARY))


def as_summaries(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """A summary table as results.json holds it."""
    return {str(name): row for name, row in table[[*SUMMARY, "rhat", "ess"]].to_dict("index").items()}
