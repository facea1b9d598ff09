"""Rank-normalised R-hat and bulk ESS (Vehtari et al. 2021), and the tail of the importance weights."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from crossnma_nb.model.families import Array

RHAT_LIMIT = 1.01
PARETO_LIMIT = 0.7
SAFE_EFFICIENCY, LOWEST_EFFICIENCY = 0.8, 0.02


@cache
def array_stats() -> Any:
    from arviz_stats.base import array_stats  # a second to import, which `check` should not pay

    return array_stats


@lru_cache(maxsize=4)
def _blom_scores(count: int) -> Array:
    return ndtri((np.arange(1, count + 1) - 3 / 8) / (count + 1 / 4))


def _normal_scores(draws: Array) -> Array:
    """Several times as fast as ArviZ's ranking. Ties share a score, since processors sort them differently."""
    order, scores = np.argsort(draws, axis=None), np.empty(draws.size)
    ordered = draws.ravel()[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    repeats = np.diff(starts, append=draws.size)
    scores[order] = np.repeat(np.add.reduceat(_blom_scores(draws.size), starts) / repeats, repeats)
    return scores.reshape(draws.shape)


def bulk_ess(draws: Array) -> float:
    """Of one parameter's (chains, draws). A constant is known exactly."""
    return float(array_stats().ess(_normal_scores(draws), method="mean")) if np.ptp(draws) else float(draws.size)


def rhat_and_ess(draws: Array) -> tuple[float, float]:
    if not np.ptp(draws):
        return 1.0, float(draws.size)
    bulk, tails = _normal_scores(draws), _normal_scores(np.abs(draws - np.median(draws)))
    rhat = max(float(array_stats().rhat(scores, method="split")) for scores in (bulk, tails))
    return rhat, float(array_stats().ess(bulk, method="mean"))


def pareto_k(weights: Array) -> float | None:
    """The shape of the weights' upper tail; None where they do not vary."""
    if np.ptp(weights) < 1e-6:
        return None
    shape = float(array_stats().pareto_khat(weights, r_eff=1, tail="right"))
    return shape if np.isfinite(shape) else None


def weights_are_reliable(efficiency: float, tail: float | None) -> bool:
    """Pareto k has no scale, so it counts only where the weights vary enough to matter."""
    return efficiency >= SAFE_EFFICIENCY or (efficiency >= LOWEST_EFFICIENCY and (tail or 0) <= PARETO_LIMIT)
