"""Exchangeable prognostic slopes with each study's deviations integrated out. Its rows are linear in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from scipy import sparse

from crossnma_nb.engine.nodes import Nodes, typical_draw
from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.engine.proposal import expected_coefficients
from crossnma_nb.engine.residuals import Residuals
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.model.design import Design
from crossnma_nb.model.families import Array

EFFORTS = np.array([1, 3, 9, 27])  # times as many points, for a draw whose slopes vary that much more than usual
FEWEST_SLOPES = 25  # studies of equal weight; with fewer, the tails of their mean are longer than the pool's


@dataclass(frozen=True, eq=False)
class Slopes:
    """A covariate's deviations have the SD of its entry in `spreads`, times its entry in `units`.

    `placing` has a matrix for each, (theta, studies), that says where their deviations are.
    `loadings` is (rows, covariates): how a row depends on those of its study.
    Unless many studies inform a covariate's slopes, so that its SD `is_known`, only integrated studies' are open.
    Their weights are then noisy where the SDs' sum of squares is far above its median, `usual`.
    """

    spreads: list[int]
    units: Array
    placing: list[sparse.csr_array]
    loadings: Array
    is_known: np.ndarray
    usual: float

    @classmethod
    def of(cls, design: Design, rows: NormalRows, nodes: Nodes) -> Self | None:
        """None unless a covariate has slopes that many studies inform, or that belong to many integrated ones."""
        spreads, placing, loadings, known = [], [], [], []
        is_direct = np.array([study.rows.points == 1 for study in design.studies])  # no integrated arm shows a slope
        for spread, by_label in design.shared.by_study.items():
            pairs = [(by_label[study.label], j) for j, study in enumerate(design.studies) if study.label in by_label]
            places = sparse.csr_array((np.ones(len(pairs)), np.transpose(pairs)), (design.width, len(design.studies)))
            loading = rows.matrices["plain"] @ places.sum(axis=1)
            information = np.bincount(rows.study, loading**2, len(is_direct)) * is_direct
            sd = np.median(nodes["spread"][spread]) * design.shared.spreads[spread].unit
            weight = information / (1 + information * sd**2)
            is_known = weight.sum() ** 2 > FEWEST_SLOPES * weight @ weight
            is_open = is_known | ~is_direct
            if (places @ is_open).sum() > FEWEST_SLOPES:
                known.append(is_known)
                spreads.append(spread)
                placing.append(sparse.csr_array(places * is_open))
                loadings.append(loading * is_open[rows.study])
        if not spreads:
            return None
        units = np.array([design.shared.spreads[spread].unit for spread in spreads])
        usual = float(np.median(units**2 @ nodes["spread"][spreads] ** 2))
        return cls(spreads, units, placing, np.transpose(loadings), np.array(known), usual)

    @property
    def is_open(self) -> np.ndarray:
        """For each element of theta."""
        return np.any([places.sum(axis=1) for places in self.placing], axis=0)

    def left_of(self, design: Design) -> Design:
        return replace(design, shared=replace(design.shared, left_out=frozenset(np.flatnonzero(self.is_open).tolist())))

    def _posterior(self, rows: NormalRows, nodes: Nodes) -> tuple[Array, Array, Array]:
        """Each study's log likelihood, and its (studies, draws, covariates) deviations as mean + root @ normals."""
        nodes = nodes | {"theta": nodes["theta"] * ~self.is_open[:, None]}
        precision, by_study = rows.precisions(nodes), rows.by_study(self.placing[0].shape[1])
        gap, sds = rows.y[:, None] - rows.means(nodes), nodes["spread"][self.spreads].T * self.units
        weighted = [by_study * loading for loading in self.loadings.T]
        score = np.stack([summing @ (precision * gap) for summing in weighted], axis=-1) * sds
        information = [[summing * loading @ precision for loading in self.loadings.T] for summing in weighted]
        scaled = np.transpose(information, (2, 3, 0, 1)) * sds[:, None] * sds[..., None] + np.eye(len(weighted))
        root = np.linalg.inv(np.linalg.cholesky(scaled, upper=True))
        pull = np.vecmat(score, root)
        gained = np.sum(pull**2 / 2 + np.log(np.diagonal(root, axis1=2, axis2=3)), axis=2)
        root *= sds[..., None]
        return by_study @ rows.log_likelihoods(nodes) + gained, np.matvec(root, pull), root

    def _placed(self, theta: Array, deviations: Array) -> Array:
        placed = sum(places @ deviations[..., k] for k, places in enumerate(self.placing))
        return theta * ~self.is_open[:, None] + placed

    def integrated(self, rows: NormalRows, nodes: Nodes, rng: np.random.Generator | None) -> tuple[Array, Nodes]:
        """Each study's log likelihood, and the nodes with deviations at their means and, as `raised_`, an SD off."""
        total, mean, root = self._posterior(rows, nodes)
        raised = [self._placed(nodes["theta"], mean + step) for step in np.moveaxis(root, 3, 0)]
        nodes = nodes | {"theta": self._placed(nodes["theta"], mean), "raised_theta": np.array(raised)}
        if not self.is_known.all():
            times = self.units**2 @ nodes["spread"][self.spreads] ** 2 / self.usual
            nodes["effort"] = EFFORTS[np.digitize(times, EFFORTS[1:])][None]
        return total, nodes

    def drawn(self, nodes: Nodes, stacks: Sequence[Stack], coefficients: Sequence[Array]) -> Array:
        """Theta with the deviations that go with these coefficients. Each is part of one, with a weight of 1."""
        moves = (
            stack.links["plain"].T @ np.concatenate(kept - expected_coefficients(stack, nodes))
            for stack, kept in zip(stacks, coefficients, strict=True)
        )
        return nodes["theta"] + self.is_open[:, None] * sum(moves)

    def marginal(self, rows: NormalRows, nodes: Nodes) -> NormalRows:
        """Plain rows in the rest of theta. They take the SDs on the high side, so as to reach the tails."""
        loadings = self.loadings * self.units * np.quantile(nodes["spread"][self.spreads], 0.85, axis=1)
        others = sparse.csr_array(rows.matrices["plain"] * ~self.is_open)
        return replace(rows, matrices={"plain": others}).recombined(
            lambda at: np.linalg.inv(np.linalg.cholesky(np.eye(at.shape[1]) + loadings[at] @ loadings[at].mT))
        )

    def residuals(self, rows: NormalRows, nodes: Nodes) -> list[Residuals]:
        """What the studies say about each known SD, with all else at the middle of the draws."""
        typical, found = typical_draw(nodes), []
        mean, root = (values[:, 0] for values in self._posterior(rows, typical)[1:])
        covariates = zip(self.spreads, self.units, mean.T, np.sum(root**2, 2).T, strict=True)
        for spread, unit, deviation, left in compress(covariates, self.is_known):
            variance = float(typical["spread"][spread, 0] ** 2)
            explained = variance * unit**2 - left  # the variance of a deviation's estimate
            kept = explained > 1e-6 * explained.max()
            eigenvalues, standardised = explained / (left * variance), deviation[kept] / np.sqrt(explained[kept])
            found.append(Residuals.banded(spread, variance, eigenvalues[kept], standardised, fitted=1))
        return found
