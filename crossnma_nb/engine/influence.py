"""What each study and arm says about theta, from the summaries and a pilot run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from crossnma_nb.engine.nodes import Nodes, study_variance
from crossnma_nb.engine.normal_rows import block_diagonal
from crossnma_nb.engine.proposal import conditional
from crossnma_nb.engine.stacks import EXACT, Stack
from crossnma_nb.engine.units import Deviations, Units
from crossnma_nb.model.design import Design, as_matrix
from crossnma_nb.model.families import LOG, Array

FEW_EVENTS = 5
MOST_LEVERAGE = 0.3
HIGH_RISK = 0.9


def sliced_positions(stacks: Sequence[Stack], units: Units) -> np.ndarray:
    """The elements of theta that JAGS updates one at a time, since they reach a likelihood that is not normal."""
    sliced = [stack for stack in stacks if units.summed or stack.rule == EXACT]
    return np.unique(np.concatenate([[], *(link.indices for stack in sliced for link in stack.links.values())]))


@dataclass(frozen=True, eq=False)
class Influence:
    """The normal model at the pilot's typical factors and variances."""

    design: Design
    stacks: Sequence[Stack]
    nodes: Nodes

    def whitened(self, stack: Stack, variance: float | None = None) -> Array:
        """Rows of variance 1 in each study's own coefficients."""
        typical = np.median(study_variance(self.nodes, stack.members), axis=1, keepdims=True)
        weight = 1 / np.sqrt(1 + (typical if variance is None else variance) * stack.summary.eigenvalues)
        return np.pad(weight[..., None] * stack.summary.whiten, ((0, 0), (0, 0), (stack.free, 0)))

    def in_theta(self, stack: Stack, rows: Array) -> sparse.csr_array:
        total = sparse.csr_array((rows.shape[0] * rows.shape[1], self.design.width))
        for term, link in stack.links.items():
            factor = 1.0 if term == "plain" else self.nodes[term][stack.members].mean(axis=1)[:, None, None]
            total = total + block_diagonal(factor * rows) @ link
        return total

    def _information(self, prior_rows: slice, variance: float | None = None) -> Array:
        priors = as_matrix([row for row, _ in self.design.shared.prior_rows[prior_rows]], self.design.width)
        rows = sparse.vstack([priors, *(self.in_theta(s, self.whitened(s, variance)) for s in self.stacks)])
        return (rows.T @ rows).toarray()

    def precision(self, variance: float | None = None) -> Array:
        """Of theta's posterior, at the typical variance of the random effects or at another."""
        spreads = self.design.shared.spreads
        prior_sds = [
            np.median(self.nodes["spread"][prior]) * spreads[prior].unit if isinstance(prior, int) else prior.sd
            for prior in self.design.shared.priors
        ]
        return self._information(slice(None), variance) + np.diag(np.array(prior_sds) ** -2.0)

    def safe_curvature(self) -> list[Array]:
        """By stack, (studies, arms): the share of each arm's curvature that its summary may keep.

        Where an effect largely rests on a sparse arm, the likelihood has a long tail that a fitted normal never
        reaches, so the weights would look well and be wrong. A flatter summary reaches it.
        """
        is_sparse = [stack.arm_events < FEW_EVENTS for stack in self.stacks]
        shares: list[Array] = [np.ones(arms.shape) for arms in is_sparse]
        events = np.concatenate([stack.arm_events[arms] for stack, arms in zip(self.stacks, is_sparse, strict=True)])
        if not len(events):
            return shares
        rows = []
        for stack, arms in zip(self.stacks, is_sparse, strict=True):
            # What theta would lose if the arm's level were set free.
            whitened = self.whitened(stack)
            along = stack.arm_shifts @ whitened.swapaxes(1, 2)
            along /= np.maximum(np.linalg.norm(along, axis=2, keepdims=True), 1e-300)
            rows.append(self.in_theta(stack, along @ whitened)[np.flatnonzero(arms)])
        scaled = np.linalg.solve(np.linalg.cholesky(self.precision()), sparse.vstack(rows).T.toarray())
        leverage = np.sum(scaled**2, axis=0)
        # With r events the tail is exponential; this leaves under 0.1% of it out of reach.
        kept = np.where(leverage > MOST_LEVERAGE, events / (events + 1.5), 1)
        # With none it is flat, and the weights' variance is finite only while all such arms together give any
        # direction less than half of its precision.
        is_empty = events == 0
        _, singular, parts = np.linalg.svd(scaled[:, is_empty], full_matrices=False)
        takes_part = parts**2 * is_empty.sum() > 0.1
        carried = np.clip(np.max(takes_part * singular[:, None] ** 2, axis=0, initial=0), MOST_LEVERAGE, 1 - 1e-6)
        kept[is_empty] = MOST_LEVERAGE / (1 - MOST_LEVERAGE) * (1 - carried) / carried
        for share, arms, part in zip(
            shares, is_sparse, np.split(kept, np.cumsum([a.sum() for a in is_sparse])), strict=False
        ):
            share[arms] = part
        return shares

    def near_wall(self) -> np.ndarray:
        """The studies of risk ratios in which covariates take some participant's risk close to 1."""
        found = [np.empty(0, int)]
        for stack in self.stacks:
            rows = stack.rows
            if rows.family is LOG and rows.points == 1 and rows.y.shape[1] > stack.arm_events.shape[1]:
                centre = conditional(stack, self.nodes)["centre"].mean(axis=2)
                highest = (np.matvec(rows.lines(), centre) + rows.offset).max(axis=1)
                found.append(stack.members[highest > np.log(HIGH_RISK)])
        return np.concatenate(found)

    def uninformed_directions(self) -> Array:
        """A basis, in columns, of the directions in theta that no study informs, whatever the studies' levels.

        Exchangeable deviations count as known, since their own distribution holds them.
        """
        design = self.design
        information = self._information(slice(design.shared.vague_rows, None))
        shared = design.without_levels().shared.independent
        levels = np.arange(design.width - design.levels, design.width)
        ties = information[np.ix_(levels, shared)] / np.sqrt(np.maximum(information[levels, levels], 1e-300))[:, None]
        values, vectors = np.linalg.eigh(information[np.ix_(shared, shared)] - ties.T @ ties)
        is_uninformed = values <= 1e-10 * information.diagonal().max()
        directions = np.zeros((design.width, is_uninformed.sum()))
        directions[shared] = vectors[:, is_uninformed]
        return directions

    def on_deviations(self, units: Units) -> Deviations:
        sampled = units.sampled(self.design)
        shared, precision = sampled.shared, self.precision()
        pooled, theta = shared.pooled, self.nodes["theta"]
        spreads: Any = [shared.priors[position] for position in pooled]
        variance = (self.nodes["spread"][spreads] * [[shared.spreads[spread].unit] for spread in spreads]) ** 2
        typical, ties = np.median(variance, axis=1), precision[shared.independent]
        explained = np.sum(ties[:, pooled] * np.linalg.solve(ties[:, shared.independent], ties[:, pooled]), axis=0)
        information = np.maximum(precision[pooled, pooled] - 1 / typical - explained, 0)
        score = theta[pooled].mean(axis=1) / np.mean(variance / (1 + variance * information[:, None]), axis=1)
        means, of_each = np.unique([shared.means[spread] for spread in spreads], return_inverse=True)
        covariance = np.linalg.solve(precision, np.eye(len(precision))[:, means])
        offset = np.clip(-covariance[pooled, of_each] / covariance[means[of_each], of_each], 0, 1 - 1e-6)
        sliced = [*sliced_positions(self.stacks, units), *(at for study in sampled.studies for at in study.level_slope)]
        is_sliced = np.isin(means, sliced)[of_each]
        resistance = is_sliced * offset / (1 - offset) / typical
        return Deviations(information, score, means[of_each], theta[means].mean(axis=1)[of_each], resistance)

    def growth_with_tau(self) -> Array | None:
        """For each element of theta, g such that its variance grows about as 1 + g tau².

        None unless studies are few for their effects: only then does that growth hold tau back.
        """
        effects = sum(len(stack.members) * stack.effects for stack in self.stacks)
        width = self.design.width - self.design.levels
        if self.design.heterogeneity is None or effects - self.design.levels > min(2 * width + 15, 5 * width):
            return None
        low, high = np.quantile(self.nodes["spread"][self.design.heterogeneity], [0.2, 0.98]) ** 2
        narrow, wide = (np.linalg.inv(self.precision(variance)).diagonal() for variance in (low, high))
        slope = np.maximum(wide - narrow, 0) / max(high - low, 1e-300)
        return slope / np.maximum(narrow - slope * low, narrow / 100)
