"""Coefficients that give way as others move, where JAGS updates them one at a time and they are confounded."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from crossnma_nb.engine.nodes import Nodes, typical_draw
from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.engine.program_data import Data, ragged
from crossnma_nb.model.design import Design, as_matrix
from crossnma_nb.model.families import Array

WORTH_IT = 0.6  # others give way to a coefficient if that leaves less than this share of its precision


class Ridge(NamedTuple):
    """Where a study's bias is times its probability, only those products are known.

    So a mean bias is sampled times the size that the data see of the probabilities, as a share of `usual_size`, and
    the SD of bias about times their mean, as a share of `usual_mean`. The data see their variance, and the share
    `unconfounded` of their squared mean; `floor` stands for the prior. The mean biases may change their signs together
    with the probabilities' slope, at `slope_at` in theta.

    The data see less of that slope as the probabilities near 1, by their intercept at `intercept_at`. So it is sampled
    times the root of its precision, of which they add at most `slope_seen` times the prior's, over `usual_firmness`.
    """

    floor: float
    unconfounded: float
    intercept_at: int
    slope_at: int
    slope_seen: float
    usual_size: float = 1.0
    usual_mean: float = 1.0
    usual_firmness: float = 1.0

    def firmness(self, theta: Array) -> Array:
        return np.sqrt(1 + self.slope_seen * expit(-theta[self.intercept_at]) ** 2) / self.usual_firmness

    def origin(self, net: Array, covariate: Array) -> float:
        """What is added to the log of the SD of bias, where theta is sampled as `net`."""
        log_odds = net[self.intercept_at] + net[self.slope_at] / self.firmness(net) * covariate
        return np.log(expit(log_odds).mean() / self.usual_mean)

    def stretch(self, probability: Array) -> Array:
        seen = probability.var(axis=0, ddof=1) + self.unconfounded * probability.mean(axis=0) ** 2
        return np.sqrt(seen + self.floor) / self.usual_size


@dataclass(frozen=True, eq=False)
class Giving:
    """Theta is what JAGS samples less `matrix` @ theta, which may be times the studies' mean probability of bias.

    The matrix is triangular in some order, so that the change of variables has a Jacobian of 1.
    """

    matrix: sparse.csr_array
    by_probability: bool = False
    ridge: Ridge | None = None

    @classmethod
    def to_mean_bias(cls, design: Design, rows: NormalRows, nodes: Nodes) -> Self:
        """The effects fall by what each coefficient of bias adds to the average study."""
        assert design.bias is not None
        typical, effects = typical_draw(nodes), design.shared.effects
        nothing = sparse.csr_array((len(rows), design.width))
        plain, scaled, bias = (rows.matrices.get(term, nothing) for term in ("plain", "scale", "share"))
        if design.bias.log_ratio:
            bias = bias + as_matrix(design.bias.log_ratio, design.width)[rows.study] * (scaled @ typical["theta"])
        weight, columns = np.sqrt(rows.precisions(typical)), np.unique(bias.nonzero()[1])
        priors: Any = design.shared.priors
        effect_sds, bias_sds = (np.array([priors[at].sd for at in places]) for places in (effects, columns))
        given = np.vstack([(plain + scaled)[:, effects].toarray() * weight, np.diag(1 / effect_sds)])
        explained = np.pad(bias[:, columns].toarray() * weight, ((0, len(effects)), (0, 0)))
        matrix, reply = sparse.lil_array((design.width, design.width)), np.linalg.lstsq(given, explained)[0]
        matrix[np.ix_(effects, columns)] = reply
        if design.bias.indicator:
            return cls(sparse.csr_array(matrix), by_probability=True)
        whole, left = (max(np.sum((part * bias_sds) ** 2), 1e-12) for part in (explained, explained - given @ reply))
        assert design.bias.log_odds is not None and design.bias.covariate is not None
        intercept_at, slope_at = map(min, design.bias.log_odds)
        seen = 2 * np.sum(((1 - weight[:, 0] ** 2) * design.bias.covariate[rows.study] * priors[slope_at].sd) ** 2)
        ridge, chance = Ridge(1 / whole, left / whole, intercept_at, slope_at, seen), nodes["probability"]
        ridge = ridge._replace(
            usual_size=float(ridge.stretch(chance).mean()),
            usual_mean=float(chance.mean()),
            usual_firmness=float(ridge.firmness(nodes["theta"]).mean()),
        )
        return cls(sparse.csr_array(matrix), by_probability=True, ridge=ridge)

    @classmethod
    def to_confounded(cls, design: Design, sliced: np.ndarray, precision: Array) -> Self | None:
        """The effects and the earlier slopes give way to each slope or bias at these places in theta."""
        shared = design.without_levels().shared
        order = [*shared.effects, *(at for at in shared.independent if at in sliced and at not in shared.effects)]
        if len(order) == len(shared.effects):
            return None
        covariance = np.linalg.inv(precision[np.ix_(order + shared.pooled, order + shared.pooled)])
        ties = np.linalg.inv(covariance[: len(order), : len(order)])  # the deviations give way by themselves
        moves = np.eye(len(order))
        for k in range(len(shared.effects), len(order)):
            reply = np.linalg.solve(ties[:k, :k], ties[:k, k])
            if ties[k, k] - ties[k, :k] @ reply < WORTH_IT * ties[k, k]:
                moves[:k, k] = -reply
        matrix = sparse.lil_array((design.width, design.width))
        matrix[np.ix_(order, order)] = np.triu(np.linalg.inv(moves), 1)
        return cls(sparse.csr_array(matrix)) if matrix.count_nonzero() else None

    @property
    def carried(self) -> np.ndarray:
        """The places in theta of the coefficients that others give way to."""
        return np.unique(self.matrix.indices)

    @property
    def flipped(self) -> list[int]:
        """The places in theta whose signs may change together."""
        return [*self.carried, self.ridge.slope_at] if self.ridge else []

    def undone(self, nodes: Nodes) -> Array:
        """The draws of theta before any gave way."""
        times = nodes["probability"].mean(axis=0) if self.by_probability else 1
        theta = nodes["theta"] + self.matrix @ nodes["theta"] * times
        if self.ridge:
            theta[self.carried] *= self.ridge.stretch(nodes["probability"])
            theta[self.ridge.slope_at] *= self.ridge.firmness(theta)
        return theta

    def data(self, independent: list[int]) -> Data:
        data = {"n_carried": len(self.carried), "carried_at": self.carried + 1}
        if self.ridge:
            data |= self.ridge._asdict() | {"intercept_at": self.ridge.intercept_at + 1}
            data["stretch_at"] = 1 + np.isin(independent, self.carried) + 2 * np.equal(independent, self.ridge.slope_at)
            data["sign_at"] = 1 + np.isin(independent, self.flipped)
        return data | ragged("giving", self.matrix[independent][:, self.carried])
