"""Bias models with each study's indicator summed out, where being biased or not is all that is unknown of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.model.design import BiasStructure, Design, as_matrix
from crossnma_nb.model.families import Array


@dataclass(frozen=True, eq=False)
class Indicators:
    """Each study's log odds of bias are `prior` + `log_odds` @ theta, and its log bias ratio `log_ratio` @ theta."""

    prior: Array
    log_odds: sparse.csr_array
    log_ratio: sparse.csr_array
    heterogeneity: int | None
    spread: int | None

    @staticmethod
    def suit(bias: BiasStructure) -> bool:
        return bias.indicator and not bias.weight and bias.log_ratio_spread is None

    @classmethod
    def of(cls, design: Design) -> Self:
        bias, count = design.bias, len(design.studies)
        assert bias is not None
        prior, log_odds = np.zeros(count), as_matrix([{}] * count, design.width)
        if bias.log_odds and bias.covariate is not None:
            columns = sparse.csr_array(np.column_stack([np.ones(count), bias.covariate]))
            log_odds = columns @ as_matrix(bias.log_odds, design.width)
        else:
            prior = np.log([beta.a / beta.b for beta in bias.probabilities])
        log_ratio = as_matrix(bias.log_ratio or [{}] * count, design.width)
        return cls(prior, log_odds, log_ratio, design.heterogeneity, bias.spread)

    def _given(self, nodes: Nodes, share: Array) -> Nodes:
        tau, sd = (0.0 if k is None else nodes["spread"][k] for k in (self.heterogeneity, self.spread))
        scale = np.exp(share * (self.log_ratio @ nodes["theta"]))
        return nodes | {"share": share, "scale": scale, "variance": (scale * tau) ** 2 + (share * sd) ** 2}

    def integrated(self, rows: NormalRows, nodes: Nodes, rng: np.random.Generator) -> tuple[Array, Nodes]:
        """The rows' log likelihood, and the nodes with every indicator drawn."""
        log_odds = self.prior[:, None] + self.log_odds @ nodes["theta"]
        by_study = rows.by_study(len(log_odds))
        sound, biased = (
            by_study @ rows.log_likelihoods(self._given(nodes, np.full((len(log_odds), 1), share))) for share in (0, 1)
        )
        posterior = log_odds + biased - sound
        total = np.sum(sound + np.logaddexp(0, posterior) - np.logaddexp(0, log_odds), axis=0)
        return total, self._given(nodes, 1.0 * (rng.random(posterior.shape) < expit(posterior)))
