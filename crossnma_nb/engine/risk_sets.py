"""Piecewise-constant hazards, whose intercepts have a closed form given a study's other coefficients.

Each interval's baseline hazard is then gamma. Drawing it so leaves the weights a few dimensions where there were a
dozen, and one term for each participant where there was one for each interval too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossnma_nb.model.design import CACHE_SIZE, Rows
from crossnma_nb.model.families import Array

STRONGEST_PRIOR = 0.05  # an intercept's prior precision, per event; the gamma ignores it, and the weights restore it


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The first axis runs over studies. A group is of participants with the same arm and covariates."""

    events: Array  # (studies, intervals)
    exposure: Array  # (studies, intervals, groups)
    matrix: Array  # (studies, groups, other coefficients)
    score: Array  # (studies, other coefficients): the lines of `matrix`, summed over events
    cells: np.ndarray  # (studies, cells): where in a study's flat `exposure` events fell, padded with other cells
    counts: Array  # of the events there

    @classmethod
    def of(cls, rows: Rows, prior_precision: Array) -> Self | None:
        """None unless these are event times, with weak priors on their intercepts."""
        if rows.interval is None:
            return None
        events, exposure = rows.by_interval(rows.y), rows.by_interval(rows.size)
        intervals = events.shape[1]
        by_interval, others = events.sum(axis=2, dtype=float), rows.matrix[..., intervals:]
        if np.any(prior_precision[:, :intervals] > STRONGEST_PRIOR * by_interval):
            return None
        score, flat = np.vecmat(events.sum(axis=1, dtype=float), others), events.reshape(len(events), -1)
        cells = np.argsort(flat == 0, kind="stable")[:, : np.count_nonzero(flat, axis=1).max()].astype(np.int32)
        return cls(by_interval, exposure, others.copy(), score, cells, np.take_along_axis(flat, cells, axis=1))

    @property
    def intervals(self) -> int:
        return self.events.shape[1]

    def _ratios(self, others: Array) -> Iterator[tuple[slice, Array]]:
        """Blocks of groups, each with its hazard ratios: (studies, groups, draws)."""
        others = others.astype(self.matrix.dtype, copy=False)
        step = max(32, CACHE_SIZE // (len(others) * others.shape[2]))
        for start in range(0, self.matrix.shape[1], step):
            eta = self.matrix[:, start : start + step] @ others
            yield slice(start, start + step), np.exp(np.clip(eta, -60, 60, out=eta), out=eta)

    def mean_fitted(self, coefficients: Array, weights: Array) -> Array:
        """Averaged over draws: each study's expected events, then the hazard in each of `cells`."""
        baselines = (np.exp(coefficients[:, : self.intervals]) * weights).astype(self.matrix.dtype)
        ratios = self._ratios(coefficients[:, self.intervals :])
        hazards = np.concatenate([baselines @ ratio.swapaxes(1, 2) for _, ratio in ratios], axis=2)
        expected = (hazards * self.exposure).sum(axis=(1, 2), dtype=float)
        return np.c_[expected, np.take_along_axis(hazards.reshape(len(hazards), -1), self.cells, axis=1)]

    def log_likelihood_at(self, fitted: Array) -> Array:
        """Each study's, at what `mean_fitted` gives."""
        return np.vecdot(self.counts, np.log(np.maximum(fitted[:, 1:], 1e-300))) - fitted[:, 0]

    def draw(self, others: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Given (studies, other coefficients, draws): intercepts, the log likelihood there, and its integral."""
        hazard = np.zeros((len(others), self.intervals, others.shape[2]))
        for groups, ratio in self._ratios(others):
            hazard += self.exposure[..., groups] @ ratio
        expected = rng.standard_gamma(self.events[..., None], hazard.shape)
        intercepts, linear = np.log(expected / hazard), np.vecmat(self.score, others)
        at_draw = linear + np.vecmat(self.events, intercepts) - expected.sum(axis=1)
        return intercepts, at_draw, linear - np.vecmat(self.events, np.log(hazard))
