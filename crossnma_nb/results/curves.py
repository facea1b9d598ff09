"""Survival and its restricted mean under piecewise constant hazards, averaged over a population in every draw.

The work is draws times treatments times points times pieces, for every study. So it is done in single precision,
with the draws on the last axis, and on only as many points as make a difference.
"""

from collections.abc import Callable

import numpy as np

from crossnma_nb.model.design import CACHE_SIZE
from crossnma_nb.model.families import Array
from crossnma_nb.results.mixes import Mix
from crossnma_nb.results.summaries import exponentiated

# From spans (pieces, times), hazards (pieces, draws) and their ratios (points, draws), to (times, points, draws).
type Outcome = Callable[[Array, Array, Array], Array]

FEWEST_TRIAL_DRAWS = 30  # on which the points are chosen
TOLERANCE = 0.002  # of a posterior SD, in any of those draws; Monte Carlo error is about ten times as much


def spans_of(knots: tuple[float, ...], times: Array) -> Array:
    """(pieces, times): how long is spent in each piece by each time."""
    edges = np.r_[0, knots, np.inf][:, None]
    return np.clip(times, edges[:-1], edges[1:]) - edges[:-1]


def surviving(spans: Array, hazards: Array, ratios: Array) -> Array:
    return np.exp((-spans.T @ hazards).astype(np.float32)[:, None] * ratios)


def restricted_mean(spans: Array, hazards: Array, ratios: Array) -> Array:
    """Up to the only time. The area under each piece is exact."""
    alive, area = np.ones_like(ratios), np.zeros_like(ratios)
    for piece in np.flatnonzero(spans):
        span = float(spans[piece, 0])
        half = np.maximum(span / 2 * hazards[piece], 1e-17).astype(np.float32)
        # 1 - exp(-2x) is 2 tanh(x) / (1 + tanh(x)), which NumPy does much faster than `expm1`.
        lost = np.tanh(half * ratios)
        lost *= alive / (1 + lost)
        area += lost * (span / half)
        alive -= 2 * lost
    return (area / ratios)[None]


def averaged(outcome: Outcome, spans: Array, mix: Mix, levels: Array, effects: Array, slopes: Array) -> Array:
    """(treatments, times, draws): the mean of an outcome over the points, at times in rising order.

    `levels` (pieces, draws) are log hazards at the mean of the points, and `effects` (treatments, draws) are added
    to them. `slopes` is (treatments, covariates, draws).
    """
    hazards, centre = exponentiated(levels), mix.mean
    total = np.maximum(spans[:, -1] @ hazards, 1e-150)  # moved into the ratios, so that single precision holds both
    hazards, effects = hazards / total, effects + np.log(total)

    def at(points: Array, treatment: int, draws: slice) -> Array:
        logs = np.dot(points - centre, slopes[treatment, :, draws]) + effects[treatment, draws]
        return outcome(spans, hazards[:, draws], np.exp(np.clip(logs.astype(np.float32), -40, 40)))

    treatments, count = effects.shape
    wanted = max(FEWEST_TRIAL_DRAWS, 3 * len(mix.points) // treatments)
    trial = np.stack([at(mix.points, k, slice(None, None, max(1, count // wanted))) for k in range(treatments)])
    means = (mix.weights @ trial)[:, :, None]
    unit = means.std(axis=-1, keepdims=True) + 1e-3 * means.mean(axis=-1, keepdims=True) + 1e-12
    few = mix.pruned(np.moveaxis(trial / unit, 2, -1).reshape(-1, len(mix.points)), TOLERANCE)
    found, step = np.empty((treatments, spans.shape[1], count), np.float32), max(1, CACHE_SIZE // len(few.points))
    for treatment in range(treatments):
        for draws in (slice(start, start + step) for start in range(0, count, step)):
            found[treatment, :, draws] = few.weights @ at(few.points, treatment, draws)
    return found
