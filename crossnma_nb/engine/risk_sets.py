"""Piecewise-constant hazards, whose intercepts have a closed form given a study's other coefficients.

Each interval's baseline hazard is then gamma. Drawing it so leaves the weights a few dimensions where there were a
dozen, and one term for each participant where there was one for each interval too.
"""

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
    def of(cls, rows: Rows, intervals: int, prior_precision: Array) -> Self | None:
        """None unless these are event times, with weak priors on their intercepts."""
        if rows.group is None:
            return None
        in_interval, others = rows.matrix[..., :intervals], rows.matrix[..., intervals:]
        events = np.vecmat(rows.y, in_interval).astype(float)
        if np.any(prior_precision[:, :intervals] > STRONGEST_PRIOR * events):
            return None
        groups = rows.group.max() + 1
        exposure = np.zeros((len(events), intervals, groups), rows.size.dtype)
        exposure[np.arange(len(events))[:, None], in_interval.argmax(axis=2), rows.group] = rows.size
        # Every group is at risk in the first interval, whose rows come first.
        return cls(events, exposure, others[:, :groups].copy(), np.vecmat(rows.y.astype(float), others))

    @property
    def intervals(self) -> int:
        return self.events.shape[1]

    def draw(self, others: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Given (studies, other coefficients, draws): intercepts, the log likelihood there, and its integral."""
        studies, _, draws = others.shape
        step, hazard = max(32, CACHE_SIZE // (studies * draws)), np.zeros((studies, self.intervals, draws))
        for start in range(0, self.matrix.shape[1], step):
            eta = self.matrix[:, start : start + step] @ others
            hazard += self.exposure[..., start : start + step] @ np.exp(np.clip(eta, -60, 60, out=eta), out=eta)
        expected = rng.standard_gamma(self.events[..., None], hazard.shape)
        intercepts, linear = np.log(expected / hazard), np.vecmat(self.score, others)
        at_draw = linear + np.vecmat(self.events, intercepts) - expected.sum(axis=1)
        return intercepts, at_draw, linear - np.vecmat(self.events, np.log(hazard))
