"""Baseline-risk regression with the studies' levels integrated out.

The model multiplies a slope by each study's level. Given the slopes, it is linear and normal in the levels.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.model.design import Design, as_matrix
from crossnma_nb.model.distributions import Normal
from crossnma_nb.model.families import Array

FEWEST_EACH = 15  # studies that inform a slope; with fewer, its tails are far longer than a linear model has them


@dataclass(frozen=True, eq=False)
class Levels:
    """A study's factor is (its element of theta - `centre`) / (1 + its row of `slopes` @ theta)."""

    centre: float
    slopes: sparse.csr_array
    prior: Normal

    @classmethod
    def of(cls, design: Design, rows: NormalRows) -> Self | None:
        """None if a slope rests on few studies."""
        informed = rows.informed(design.levels, "level").sum(axis=0)[design.shared.independent]
        if not informed.any() or np.any(informed[informed > 0] < FEWEST_EACH):
            return None
        prior = design.shared.priors[-1]
        assert isinstance(prior, Normal)
        return cls(design.level_centre, as_matrix([study.level_slope for study in design.studies], design.width), prior)

    @property
    def shared(self) -> int:
        """How many elements of theta come before the levels."""
        return self.slopes.shape[1] - self.slopes.shape[0]

    def left_of(self, design: Design) -> Design:
        return design.without_levels()

    def _at(self, nodes: Nodes, centred: Array | float) -> Nodes:
        theta = np.empty((self.slopes.shape[1], nodes["theta"].shape[1]))
        theta[: self.shared], theta[self.shared :] = nodes["theta"][: self.shared], self.centre + centred
        return nodes | {"theta": theta, "level": centred / (1 + self.slopes @ theta)}

    def integrated(self, rows: NormalRows, nodes: Nodes, rng: np.random.Generator | None) -> tuple[Array, Nodes]:
        """Each study's log likelihood, and the nodes with each level at its mean and, as `raised_`, an SD above."""
        middle, precision = rows.means(self._at(nodes, 0.0)), rows.precisions(nodes)
        response, gap = rows.means(self._at(nodes, 1.0)) - middle, rows.y[:, None] - middle
        by_study = rows.by_study(self.slopes.shape[0])
        information = by_study @ (precision * response**2) + self.prior.sd**-2
        score = by_study @ (precision * response * gap) + (self.prior.mean - self.centre) / self.prior.sd**2
        mean = score / information
        twice = by_study @ (np.log(precision) - precision * gap**2) + score * mean - np.log(information)
        raised = self._at(nodes, mean + information**-0.5)
        open_nodes = {"raised_theta": raised["theta"][None], "raised_level": raised["level"]}
        return twice / 2, self._at(nodes, mean) | open_nodes

    def linearised(self, rows: NormalRows, nodes: Nodes) -> NormalRows:
        """Plain rows in the shared coefficients, nearly right about this one draw."""
        nodes = self.integrated(rows, nodes, None)[1]
        theta, level = nodes["theta"][:, 0], nodes["level"]
        of_level = sparse.eye_array(*self.slopes.shape, k=self.shared) - self.slopes * level
        of_level = sparse.csr_array(of_level / (1 + self.slopes @ theta)[:, None])
        times_level = rows.matrices["level"]
        # Part of the levels' scatter is their own error, which says nothing of a slope.
        weight = (nodes["raised_level"] - level) ** -2.0
        middle = np.average(level, weights=weight)
        signal = np.sqrt(max(1 - len(level) / np.sum(weight * (level - middle) ** 2), 0.1))
        matrix = times_level * (middle + signal * (level - middle))[rows.study]
        for term, part in rows.matrices.items():
            if term != "level":
                matrix = matrix + (part if term == "plain" else part * nodes[term][rows.study])
        matrix = sparse.csr_array(matrix + of_level[rows.study] * (times_level @ theta)[:, None])
        y = rows.y - rows.means(nodes)[:, 0] + matrix @ theta
        response = matrix[:, self.shared :].sum(axis=1)
        linear = replace(rows, y=y, matrices={"plain": matrix[:, : self.shared]})
        return linear.recombined(lambda at: np.linalg.svd(response[at][:, None])[2][:, 1:])  # the level cancels
