"""A population's covariates as weighted points, and averages over them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossnma_nb.model.design import CACHE_SIZE
from crossnma_nb.model.families import Array

FEWEST_IN_GROUP = 10


@dataclass(frozen=True, eq=False)
class Mix:
    """`points` is (points, covariates), and `weights` add up to 1."""

    points: Array
    weights: Array

    @classmethod
    def of(cls, points: Array, weights: Array | None = None) -> Self:
        weights = np.ones(len(points)) if weights is None else weights
        return cls(points, weights / weights.sum())

    @property
    def mean(self) -> Array:
        return self.weights @ self.points

    def average(self, outcome: Callable[[Array], Array], level: Array, slopes: Array) -> Array:
        """The mean over the points of an outcome of the link scale, in every draw.

        `level` (chains, draws) is at the mean of the points, and `slopes` is (chains, draws, covariates).
        """
        count, step = level.size, max(1, CACHE_SIZE // len(self.points))
        flat, own = level.reshape(count, 1), slopes.reshape(count, slopes.shape[-1])
        offsets = (self.points - self.mean).T
        blocks = (slice(start, start + step) for start in range(0, count, step))
        found = [outcome(flat[rows] + own[rows] @ offsets) @ self.weights for rows in blocks]
        return np.concatenate(found).reshape(level.shape)

    def pruned(self, values: Array, tolerance: float) -> Mix:
        """A few of the points, weighted to give the mean of each row of `values` (rows, points) within `tolerance`.

        Points are added one by one, each the likeliest to mend the error. If half do not suffice, all are kept.
        """
        from scipy.optimize import nnls  # slow to import

        # As the weights add up to 1, the rows' errors are their weighted deviations.
        deviations = values - (values @ self.weights)[:, None]
        system = np.linalg.qr(np.r_[np.ones_like(values[:1]), deviations], "r")
        target = system @ self.weights
        chosen = np.abs(deviations).max(axis=0).argmin(keepdims=True)
        for _ in range(len(self.points) // 2):
            weights = np.zeros_like(self.weights)
            weights[chosen] = nnls(system[:, chosen], target, maxiter=50 * len(chosen))[0]
            chosen = np.flatnonzero(weights)
            if np.abs(deviations @ weights).max() < tolerance * weights.sum():
                return Mix.of(self.points[chosen], weights[chosen])
            chosen = np.union1d(chosen, ((target - system @ weights) @ system).argmax())
        return self


def condensed(rows: Array, most_groups: int) -> Mix:
    """Points with the rows' exact means and covariances and about their shape, none of which is a row.

    They are the means of groups of like rows, each moved both ways to restore the variation within groups.
    """
    if not rows.shape[1]:
        return Mix.of(np.empty((1, 0)))
    unit = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)
    groups = _groups(rows / unit, most_groups)
    centres, sizes = np.array([group.mean(axis=0) for group in groups]), np.array([len(g) for g in groups])
    within = np.concatenate([group - centre for group, centre in zip(groups, centres, strict=True)])
    copies = -(-4 * rows.shape[1] // len(groups))
    centres, weights = centres.repeat(copies, axis=0), sizes.repeat(copies) / (copies * len(rows))
    spreads = np.array([group.std(axis=0) for group in groups]).repeat(copies, axis=0)
    wanted = spreads * np.random.default_rng(0).choice([-1.0, 1.0], spreads.shape)
    moves = _with_covariance(wanted, weights, within.T @ within / len(rows))
    return Mix.of(unit * np.r_[centres + moves, centres - moves], np.r_[weights, weights])


def _with_covariance(moves: Array, weights: Array, covariance: Array) -> Array:
    """The nearest moves whose weighted covariance is exactly that given: a Procrustes rotation."""
    variances, axes = np.linalg.eigh(covariance)
    root, scale = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T, np.sqrt(weights)[:, None]
    left, _, right = np.linalg.svd(scale * moves @ root, full_matrices=False)
    return left @ right @ root / scale


def _groups(rows: Array, most: int) -> list[Array]:
    """Cut the most varied group at the mean of its most varied column, while both parts are large enough."""
    whole: list[Array] = []
    divisible = [(0.0, rows)]
    while divisible and len(whole) + len(divisible) < most:
        divisible.sort(key=lambda entry: entry[0])
        group = divisible.pop()[1]
        above = group > group.mean(axis=0)
        allowed = np.minimum(above.sum(axis=0), (~above).sum(axis=0)) >= FEWEST_IN_GROUP
        if allowed.any():
            side = above[:, np.argmax(np.where(allowed, group.var(axis=0), -1))]
            divisible += [(len(part) * float(part.var(axis=0).sum()), part) for part in (group[side], group[~side])]
        else:
            whole.append(group)
    return [*whole, *(group for _, group in divisible)]
