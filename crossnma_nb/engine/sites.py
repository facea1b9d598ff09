"""A Gaussian stand-in for each likelihood row, matched by expectation propagation.

Matching means and variances, not the mode, keeps the error from adding up over studies. The stand-ins only
propose: weights restore the exact likelihood, so a poor one costs only time, as long as it reaches the tails.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from crossnma_nb.engine.integrated import at_means
from crossnma_nb.model.design import Rows
from crossnma_nb.model.families import LOG, RISK_WALL, Array

ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Sites:
    """Row by row, `shift * eta - precision * eta² / 2`, where eta is the predictor of `linear`."""

    precision: Array
    shift: Array
    linear: Rows

    def blocks(self) -> Iterator[tuple[tuple[slice, slice], Array]]:
        """A few rows at a time, with their lines of the design matrix."""
        for start in range(0, self.shift.shape[1], ROWS_AT_ONCE):
            block = np.s_[:, start : start + ROWS_AT_ONCE]
            yield block, self.linear.lines(block[1])

    def quadratic(self) -> tuple[Array, Array]:
        """The same log likelihood in the coefficients: (information, score at zero)."""
        studies, _, size = self.linear.matrix.shape
        information, score = np.zeros((studies, size, size)), np.zeros((studies, size))
        for block, lines in self.blocks():
            transposed, precision = lines.swapaxes(1, 2).astype(float), self.precision[block]
            information += (transposed * precision[:, None]) @ lines
            score += np.matvec(transposed, self.shift[block] - precision * self.linear.offset[block])
        return information, score


def crude_sites(rows: Rows) -> Sites:
    level, precision = rows.family.crude(rows.y.astype(float), rows.size.astype(float))
    if rows.residual is not None:
        participants, squares = rows.residual.T[..., None]
        precision = precision * np.maximum(participants - rows.y.shape[1] - 2, 1) / squares
    return Sites(precision, precision * level, at_means(rows))


@cache
def _quadrature(count: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, np.log(weights)


def updated_sites(rows: Rows, sites: Sites, mean: Array, covariance: Array) -> Sites:
    """One step, given the mean and covariance of each study's coefficients under the present sites."""
    if rows.family.distribution == "normal":
        return sites
    precision, shift = np.empty_like(sites.precision), np.empty_like(sites.shift)
    for block, matrix in sites.blocks():
        centre = np.matvec(matrix, mean) + sites.linear.offset[block]
        variance = np.maximum(np.vecdot(matrix @ covariance, matrix), 1e-10)
        old_precision, old_shift = sites.precision[block], sites.shift[block]
        # A row with little say in its own predictor is nearly quadratic across that predictor's range.
        is_slight = np.max(variance * old_precision) < 0.05 and variance.max() < 0.3
        nodes, log_weights = _quadrature(4 if is_slight else 24)
        steps = np.sqrt(variance) * nodes[:, None, None]
        tilt = _softened(rows, centre + steps, rows.y[block], rows.size[block]) + log_weights[:, None, None]
        tilt -= steps * (old_shift - old_precision * (centre + steps / 2))
        weights = np.exp(tilt - tilt.max(axis=0))
        weights /= weights.sum(axis=0)
        moved = np.sum(weights * steps, axis=0)
        spread = np.maximum(np.sum(weights * (steps - moved) ** 2, axis=0), variance / 16)
        # Every family is log-concave, so a precision below 0 is quadrature error.
        precision[block] = np.maximum(old_precision + 1 / spread - 1 / variance, old_precision / 16)
        gained = precision[block] - old_precision
        shift[block] = old_shift + gained * centre + moved * (1 / variance + gained)
    return Sites(precision, shift, sites.linear)


def _softened(rows: Rows, eta: Array, y: Array, size: Array) -> Array:
    """The log likelihood, with the wall at a risk of 1 made a slope that quadrature can follow."""
    if rows.family is not LOG:
        return rows.family.log_likelihood(eta, y, size)
    edge = np.minimum(eta, -0.1 / rows.size.sum(axis=1, keepdims=True))
    steepness = np.minimum(10 * rows.size.sum(axis=1, keepdims=True), RISK_WALL)
    return rows.family.log_likelihood(edge, y, size) - steepness * (eta - edge)
