"""Bias models with each study's indicator summed out, and with it the size of its own weight or bias ratio."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from crossnma_nb.engine.correction import picked, running_totals
from crossnma_nb.engine.levels import Levels
from crossnma_nb.engine.nodes import Nodes, typical_draw
from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.model.design import MOST_DISCOUNT, BiasStructure, Design, as_matrix
from crossnma_nb.model.families import Array

# With less than these, a posterior may have shelves and second peaks that a pilot does not see.
FEWEST_STUDIES = 250
FEWEST_BIASED = 30  # expected, among the studies that inform a coefficient of bias
MOST_LEVERAGE = 0.3  # of one study on any estimate
LEAST_CONTRAST = 0.05  # the variance of the probabilities, which tell biased studies from their mirror image
WEIGHT_POINTS, RATIO_POINTS = 20, 8  # over a biased study's weight, or its ratio
LATTICE = (1, 7)  # the steps of those two from point to point, which share no factor with the number of points


@dataclass(frozen=True, eq=False)
class Indicators:
    """Each study's log bias ratio is its row of `log_ratio` @ theta. `probability` is empty under a covariate.

    Any `levels` are integrated out as well.
    """

    probability: Array
    log_ratio: sparse.csr_array
    heterogeneity: int | None
    bias: BiasStructure
    points: int  # over what else is unknown of a biased study
    levels: Levels | None

    @classmethod
    def of(cls, design: Design, levels: Levels | None = None) -> Self:
        bias = design.bias
        assert bias is not None
        probability = np.array([beta.a / (beta.a + beta.b) for beta in bias.probabilities])
        log_ratio = as_matrix(bias.log_ratio or [{}] * len(design.studies), design.width)
        points = WEIGHT_POINTS if bias.weight else 1 if bias.log_ratio_spread is None else RATIO_POINTS
        return cls(probability, log_ratio, design.heterogeneity, bias, points, levels)

    def leave_normal(self, rows: NormalRows, nodes: Nodes) -> bool:
        """Whether they are given probabilities, and leave a posterior that is bound to be nearly normal."""
        count = len(self.probability)
        if not self.bias.indicator or count < FEWEST_STUDIES or self.probability.var() < LEAST_CONTRAST:
            return False
        biased = self.probability @ (rows.informed(count, "share") + (self.log_ratio != 0))
        if np.any(biased[biased > 0] < FEWEST_BIASED):
            return False
        rows = self.levels.linearised(rows, typical_draw(nodes)) if self.levels else rows
        firmest = np.sqrt(rows.precisions(nodes).max(axis=1, keepdims=True))
        matrix = sum(matrix.toarray() for term, matrix in rows.matrices.items() if term != "share") * firmest
        return bool(np.max(np.vecdot(matrix, np.linalg.pinv(matrix).T) * (rows.eigenvalue > 0)) <= MOST_LEVERAGE)

    def left_of(self, design: Design) -> Design:
        return replace(design.without_levels(), bias=None)

    def _given(self, nodes: Nodes, share: Array, quantiles: Array) -> Nodes:
        """With each study's share of bias, and its weight and its ratio at these quantiles of their priors."""
        bias, log_ratio = self.bias, self.log_ratio[:, : len(nodes["theta"])] @ nodes["theta"]
        tau, sd = (0.0 if k is None else nodes["spread"][k] for k in (self.heterogeneity, bias.spread))
        if bias.log_ratio_spread is not None:
            log_ratio += nodes["spread"][bias.log_ratio_spread] * ndtri(quantiles[1])
        scale = np.exp(share * log_ratio)
        variance = (scale * tau) ** 2
        if bias.weight:
            variance *= np.exp(share * np.minimum((1 - 1 / bias.weight) * np.log(quantiles[0]), MOST_DISCOUNT))
        return nodes | {"share": share, "scale": scale, "variance": variance + (share * sd) ** 2}

    def integrated(self, rows: NormalRows, nodes: Nodes, rng: np.random.Generator | None) -> tuple[Array, Nodes]:
        """Each study's log likelihood, and the nodes with what is unknown of each study drawn.

        A weight or a ratio is averaged over a randomly shifted and folded lattice, which is right on average.
        """
        count, draws, points = self.log_ratio.shape[0], nodes["theta"].shape[1], self.points
        luck = (rng or np.random.default_rng(0)).random((3, count, draws if rng else 1))
        by_study = rows.by_study(count)

        def given(choice: np.ndarray) -> tuple[Array, Nodes]:
            """0 is a sound study, and the other choices are the points of a biased one."""
            lattice = (np.multiply.outer(LATTICE, choice) / points + luck[:2]) % 1 if points > 1 else luck[:2]
            chosen = self._given(nodes, 1.0 * (choice > 0), np.clip(np.abs(2 * lattice - 1), 1e-12, 1 - 1e-12))
            if self.levels:
                return self.levels.integrated(rows, chosen, rng)
            return by_study @ rows.log_likelihoods(chosen), chosen

        found = np.stack([given(np.full((count, 1), choice))[0] for choice in range(points + 1)], axis=1)
        chance = np.clip(nodes["probability"] if self.bias.log_odds else self.probability[:, None], 1e-300, 1 - 1e-15)
        found += np.log(np.stack([1 - chance, *[chance / points] * points], axis=1))
        total, running = running_totals(found, float)
        return total, given(picked(running, luck[2]))[1]
