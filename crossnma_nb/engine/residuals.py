"""What many rows say about an SD alone, as a few sums of squares."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.model.families import Array

BAND = 0.4  # the width, in log eigenvalue, of a band of rows whose residuals are summed


class Residuals(NamedTuple):
    """By band, `squares` / (1 + `eigenvalue` times the square of SD number `spread`) is chi-squared on `freedom`."""

    spread: np.ndarray
    eigenvalue: Array
    freedom: Array
    squares: Array

    @classmethod
    def banded(cls, spread: int, variance: float, eigenvalues: Array, standardised: Array, fitted: int) -> Self:
        """From residuals `standardised` at that `variance`, which have lost `fitted` degrees of freedom."""
        bands, band, sizes = np.unique(np.round(np.log(eigenvalues) / BAND), return_inverse=True, return_counts=True)
        eigenvalue = np.exp(bands * BAND)
        # JAGS takes no sum of 0, as of a treatment's only trial. The weights undo the floor.
        squares = np.maximum(np.bincount(band, standardised**2), 1e-6) * (1 + variance * eigenvalue)
        return cls(np.full(len(bands), spread), eigenvalue, sizes * (1 - fitted / len(band)), squares)

    @classmethod
    def joined(cls, parts: Sequence[Self] = ()) -> Self:
        spread, *others = np.hstack([np.empty((4, 0)), *parts])
        return cls(spread.astype(int), *others)

    def log_likelihood(self, nodes: Nodes) -> Array | float:
        if not len(self.spread):
            return 0.0
        widening = 1 + nodes["spread"][self.spread] ** 2 * self.eigenvalue[:, None]
        return -(self.freedom @ np.log(widening) + self.squares @ (1 / widening)) / 2
