"""Redundant coefficients that each move a group of treatments together.

JAGS updates an effect that reaches an exact study by itself, with the others held. Where treatments are tied more
closely to each other than to the rest, it then crawls. A shift added to every effect of such a group cancels from
the studies within it, so it moves freely, and at the cost of only the studies that leave the group.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from crossnma_nb.engine.stacks import Stack
from crossnma_nb.model.design import Combination, Design, as_matrix
from crossnma_nb.model.distributions import Normal
from crossnma_nb.model.families import Array

LOOSE = 0.4  # a group gets a shift if it is held this loosely, as a share of how its parts are held


@dataclass(frozen=True, eq=False)
class Shifts:
    """Theta is `basis` @ (its own coefficients, then the shifts)."""

    basis: sparse.csr_array

    @classmethod
    def find(cls, design: Design, sliced: np.ndarray, precision: Array, stride: float) -> Self | None:
        """`sliced` are the places in theta that JAGS updates singly, and `precision` is that of theta's posterior.

        A shift of 1 is `stride` SDs."""
        effects = np.array(design.shared.effects, dtype=int)
        is_sliced = np.isin(effects, sliced)
        if not is_sliced.any():
            return None
        groups = _loose_groups(precision[np.ix_(effects, effects)])
        shifts = [dict.fromkeys(effects[group], stride * sd) for group, sd in groups if is_sliced[group].any()]
        columns = [sparse.eye_array(design.width), as_matrix(shifts, design.width).T]
        return cls(sparse.hstack(columns, "csr")) if shifts else None

    @property
    def count(self) -> int:
        return self.basis.shape[1] - self.basis.shape[0]

    @property
    def moved(self) -> np.ndarray:
        """The positions in theta that any shift reaches."""
        return np.flatnonzero(np.diff(self.basis.indptr) > 1)

    def combinations(self, combinations: Sequence[Combination]) -> list[Combination]:
        rows = sparse.lil_array(as_matrix(combinations, self.basis.shape[0]) @ self.basis)
        return [dict(zip(*row, strict=True)) for row in zip(rows.rows, rows.data, strict=True)]

    def applied(self, design: Design, stacks: Sequence[Stack]) -> tuple[Design, list[Stack]]:
        """The same posterior in the longer theta. A moved effect's prior becomes one on its sum with its shifts."""
        priors, rows = list(design.shared.priors), list(design.shared.prior_rows)
        for position in self.moved:
            prior = priors[position]
            assert isinstance(prior, Normal)
            rows.append(({position: 1 / prior.sd}, prior.mean / prior.sd))
            priors[position] = Normal(prior.mean, 1e8 * max(prior.sd, self.basis.max()))
        combinations, values = zip(*rows, strict=True)
        shared = replace(
            design.shared,
            priors=priors,
            prior_rows=list(zip(self.combinations(combinations), values, strict=True)),
        )
        stacks = [replace(s, links={term: link @ self.basis for term, link in s.links.items()}) for s in stacks]
        return replace(design, shared=shared), stacks


def _loose_groups(precision: Array) -> list[tuple[np.ndarray, float]]:
    """Branches of the network's strongest spanning tree, each with the SD that it has if moved as one."""
    count = len(precision)
    strength = np.zeros((count + 1, count + 1))  # the last node is the reference
    strength[:count, :count] = np.maximum(-precision, 0)
    strength[:count, count] = np.maximum(precision.sum(axis=1), 1e-12 * precision.diagonal())
    tree = minimum_spanning_tree(sparse.csr_array(np.divide(1, strength, out=strength, where=strength > 0)))
    order, parents = breadth_first_order(tree, count, directed=False)
    members = np.eye(count + 1, count, dtype=bool)
    parts = np.append(precision.diagonal(), 0.0)  # how firmly each branch is held, if moved part by part
    groups = []
    for node in order[::-1]:
        group = np.flatnonzero(members[node])
        whole = precision[np.ix_(group, group)].sum()
        if whole < LOOSE * parts[node]:
            groups.append((group, float(whole**-0.5)))
            parts[node] = whole
        if node < count:
            members[parents[node]] |= members[node]
            parts[parents[node]] += parts[node]
    return groups
