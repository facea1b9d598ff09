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
        return cls(by_interval, exposure, others.copy(), np.vecmat(events.sum(axis=1, dtype=float), others))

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

    def mean_hazards(self, coefficients: Array, weights: Array) -> Array:
        """(studies, groups, intervals), averaged over draws."""
        baselines = (np.exp(coefficients[:, : self.intervals]) * weights).swapaxes(1, 2).astype(self.matrix.dtype)
        return np.concatenate(
            [ratio @ baselines for _, ratio in self._ratios(coefficients[:, self.intervals :])], axis=1
        )

    def draw(self, others: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Given (studies, other coefficients, draws): intercepts, the log likelihood there, and its integral."""
        hazard = np.zeros((len(others), self.intervals, others.shape[2]))
        for groups, ratio in self._ratios(others):
            hazard += self.exposure[..., groups] @ ratio
        expected = rng.standard_gamma(self.events[..., None], hazard.shape)
        intercepts, linear = np.log(expected / hazard), np.vecmat(self.score, others)
        at_draw = linear + np.vecmat(self.events, intercepts) - expected.sum(axis=1)
        return intercepts, at_draw, linear - np.vecmat(self.events, np.log(hazard))
