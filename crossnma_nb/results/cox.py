"""Cox's model of one study, with Breslow's ties: a view of its hazards that assumes no baseline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossnma_nb.model.families import Array

RIDGE = 1e-4  # keeps an arm with no events, or a covariate that repeats another, finite


@dataclass(frozen=True, eq=False)
class Cox:
    """Rows are sorted by time. `first` and `last` are the ends of each row's run of tied times."""

    design: Array
    status: Array
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, time: Array, status: Array, design: Array) -> Self:
        order = np.argsort(time, kind="stable")
        time = time[order]
        ends = np.searchsorted(time, time), np.searchsorted(time, time, "right") - 1
        return cls((design - design.mean(axis=0))[order], status[order], *ends)

    def _at_risk(self, values: Array) -> Array:
        return np.cumsum(values[::-1], axis=0)[::-1][self.first]

    def _risks(self, beta: Array) -> Array:
        return np.exp(np.clip(self.design @ beta, -50, 50))

    def _objective(self, beta: Array) -> float:
        risks = self._risks(beta)
        return float(self.status @ np.log(risks / self._at_risk(risks)) - RIDGE * beta @ beta / 2)

    def _derivatives(self, beta: Array, weight: Array | float = 1.0) -> tuple[Array, Array]:
        """The score and the information, with each event weighted."""
        design, risks, events = self.design, self._risks(beta), self.status * weight
        total = self._at_risk(risks)
        expected = self._at_risk(design * risks[:, None]) / total[:, None]
        exposure = risks * np.cumsum(events / total)[self.last]
        return events @ (design - expected), design.T * exposure @ design - expected.T * events @ expected

    def estimate(self) -> tuple[Array, Array]:
        """The log hazard ratios and their covariance."""
        beta = np.zeros(self.design.shape[1])
        for _ in range(50):
            score, information = self._derivatives(beta)
            covariance = np.linalg.inv(information + RIDGE * np.eye(len(beta)))
            step, before = covariance @ (score - RIDGE * beta), self._objective(beta)
            while np.abs(step).max() > 1e-6 and self._objective(beta + step) < before:
                step /= 2
            beta = beta + step
            if np.abs(step).max() <= 1e-6:
                break
        return beta, covariance

    def drift(self, count: int) -> tuple[float, int]:
        """The score test that the first `count` log hazard ratios change with the rank of the event's time.

        Gives chi-squared and its degrees of freedom (Grambsch and Therneau 1994).
        """
        beta, covariance = self.estimate()
        so_far = np.cumsum(self.status)
        rank = (so_far[self.last] + (so_far - self.status)[self.first]) / (2 * so_far[-1]) - 0.5
        score, cross = self._derivatives(beta, rank)
        variance = self._derivatives(beta, rank**2)[1] - cross @ covariance @ cross
        sizes, axes = np.linalg.eigh(variance[:count, :count])
        informed = sizes > 1e-2
        return float(np.sum((score[:count] @ axes)[informed] ** 2 / sizes[informed])), int(informed.sum())
