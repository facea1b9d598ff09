"""Bias models with each study's indicator summed out, where being biased or not is all that is unknown of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.model.design import Design, as_matrix
from crossnma_nb.model.families import Array

# With less than these, a posterior may have shelves and second peaks that a pilot does not see.
FEWEST_STUDIES = 250
FEWEST_BIASED = 30  # expected, among the studies that inform a coefficient of bias
MOST_LEVERAGE = 0.3  # of one study on any estimate
LEAST_CONTRAST = 0.05  # the variance of the probabilities, which tell biased studies from their mirror image


@dataclass(frozen=True, eq=False)
class Indicators:
    """Each study's log bias ratio is its row of `log_ratio` @ theta. Integers are spreads."""

    probability: Array
    log_ratio: sparse.csr_array
    heterogeneity: int | None
    spread: int | None

    @classmethod
    def of(cls, design: Design, rows: NormalRows, nodes: Nodes) -> Self | None:
        """None unless that is so, and the posterior is bound to be nearly normal."""
        bias, count = design.bias, len(design.studies)
        assert bias is not None
        if not bias.indicator or bias.log_odds or bias.weight or bias.log_ratio_spread is not None or design.levels:
            return None
        probability = np.array([beta.a / (beta.a + beta.b) for beta in bias.probabilities])
        log_ratio = as_matrix(bias.log_ratio or [{}] * count, design.width)
        biased = probability @ (rows.informed(count, "share") + (log_ratio != 0))
        if count < FEWEST_STUDIES or np.any(biased[biased > 0] < FEWEST_BIASED) or probability.var() < LEAST_CONTRAST:
            return None
        firmest = np.sqrt(rows.precisions(nodes).max(axis=1, keepdims=True))
        matrix = sum(matrix.toarray() for term, matrix in rows.matrices.items() if term != "share") * firmest
        if np.max(np.vecdot(matrix, np.linalg.pinv(matrix).T) * (rows.eigenvalue > 0)) > MOST_LEVERAGE:
            return None
        return cls(probability, log_ratio, design.heterogeneity, bias.spread)

    def _given(self, nodes: Nodes, share: Array) -> Nodes:
        tau, sd = (0.0 if k is None else nodes["spread"][k] for k in (self.heterogeneity, self.spread))
        scale = np.exp(share * (self.log_ratio @ nodes["theta"]))
        return nodes | {"share": share, "scale": scale, "variance": (scale * tau) ** 2 + (share * sd) ** 2}

    def integrated(self, rows: NormalRows, nodes: Nodes, rng: np.random.Generator) -> tuple[Array, Nodes]:
        """The rows' log likelihood up to a constant, and the nodes with every indicator drawn."""
        log_odds = logit(self.probability)[:, None]
        by_study = rows.by_study(len(log_odds))
        sound, biased = (
            by_study @ rows.log_likelihoods(self._given(nodes, np.full((len(log_odds), 1), share))) for share in (0, 1)
        )
        posterior = log_odds + biased - sound
        total = np.sum(sound + np.logaddexp(0, posterior), axis=0)
        return total, self._given(nodes, 1.0 * (rng.random(posterior.shape) < expit(posterior)))
