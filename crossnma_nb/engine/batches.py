"""Many small exact studies, a few to a vector. With nodes of its own for each, JAGS outgrows the processor's cache.

A study has an unknown for each free coefficient and each random effect, sampled by its quantile about where the
summary puts it. All else is linear in a batch's unknowns and in what is `known`: its coefficients' expected values.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from crossnma_nb.engine.program_data import Data, padded
from crossnma_nb.engine.quantiles import FARTHEST, HALF_RANGE, WIDENING, quantile_of
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.model.families import LOGIT, Array, Family

UNKNOWNS = 8  # in a batch, all of whose rows JAGS works out again whenever one changes


class Linear(NamedTuple):
    """A vector, as matrices in the unknowns and in the known values, and a constant."""

    on_unknowns: Array
    on_known: Array
    constant: Array

    def mapped(self, matrix: Array, offset: Array | float = 0.0) -> Linear:
        return Linear(matrix @ self.on_unknowns, matrix @ self.on_known, np.matvec(matrix, self.constant) + offset)


class Member(NamedTuple):
    """One study of a batch."""

    family: Family
    reached: list[int]  # places in theta
    vectors: dict[str, Linear]
    lists: dict[str, Array]


def can_batch(stacks: Sequence[Stack]) -> bool:
    """Participants' likelihoods are vectors already, or have a variance of their own."""
    return all(stack.likelihood == (stack.rows.family.name, "rows") and stack.free + stack.effects for stack in stacks)


def _coefficients(stack: Stack) -> Linear:
    """The linked ones are their expected values plus random effects, and the free ones lean on those."""
    summary, count, free = stack.summary, len(stack.members), stack.free
    carried = np.concatenate([-summary.free_gain, np.tile(np.eye(stack.size - free), (count, 1, 1))], axis=1)
    on_unknowns, on_known = (
        np.pad(part, ((0, 0), (0, 0), (free, 0))) for part in (carried @ summary.directions, carried)
    )
    on_unknowns[:, :free, :free] = summary.free_root
    return Linear(on_unknowns, on_known, np.pad(summary.free_base, ((0, 0), (0, stack.size - free))))


def _distances(stack: Stack, own: Linear) -> Linear:
    """Of the free coefficients from their priors' means, in SDs. JAGS takes no empty vector, so there may be a 0."""
    roots = np.sqrt(stack.free_precision) if stack.free else np.zeros((len(stack.members), 1))
    weights = roots[..., None] * np.eye(roots.shape[1], stack.size)
    departures = own._replace(on_known=own.on_known - np.eye(stack.size))
    return departures.mapped(weights, -roots * stack.free_mean if stack.free else 0)


def _gaps(stack: Stack) -> Linear:
    """For each unknown that is a random effect: the slope in it of minus the summary's log likelihood, at 0."""
    summary, effects, free = stack.summary, stack.effects, stack.free
    roots = np.sqrt(summary.eigenvalues[:, :effects])
    on_known = np.pad(roots[..., None] * summary.whiten[:, :effects], ((0, 0), (free, 0), (free, 0)))
    return Linear(on_known[..., :0], on_known, np.pad(-roots * summary.y[:, :effects], ((0, 0), (free, 0))))


def _members(stack: Stack, before: int, has_own_variances: bool) -> list[Member]:
    """`before` counts the coefficients of earlier stacks."""
    rows, size, own = stack.rows, stack.size, _coefficients(stack)
    # An arm with mostly events counts its non-events, so that odds overflow only where there is no likelihood.
    sign = np.where((rows.family is LOGIT) & (2 * rows.y > rows.size), -1, 1)
    eta = own.mapped(sign[..., None] * rows.lines(), sign * rows.offset)
    vectors = {"own": own, "eta": eta, "distance": _distances(stack, own), "gap": _gaps(stack)}
    known = np.arange(0 if stack.has_linked_priors else min(stack.free, size - 1), size)
    is_effect = np.arange(stack.free + stack.effects) >= stack.free
    first = before + size * np.arange(len(stack.members))[:, None] + 1
    lists = {
        "is_effect": np.tile(is_effect, (len(first), 1)),
        "eigenvalue": np.pad(stack.summary.eigenvalues[:, : stack.effects], ((0, 0), (stack.free, 0))),
        "sd_at": 1 + is_effect * (1 + has_own_variances * stack.members[:, None]),
        "y": np.where(sign > 0, rows.y, rows.size - rows.y),
        "size": rows.size,
        "own_at": first + np.arange(size),
        "known_at": first + known,
    }
    reach = sparse.csr_array(sum(map(abs, stack.links.values())))
    return [
        Member(
            rows.family,
            sorted(set(reached)),
            {name: Linear(one[j], two[j][:, known], three[j]) for name, (one, two, three) in vectors.items()},
            {name: values[j] for name, values in lists.items()},
        )
        for j, reached in enumerate(np.split(reach.indices, reach.indptr[size:-1:size]))
    ]


def _batched(members: list[Member]) -> list[list[Member]]:
    """Studies of one likelihood that depend on much the same elements of theta."""
    members = sorted(members, key=lambda member: (member.family.name, member.reached))
    numbers = (np.cumsum([len(member.lists["is_effect"]) for member in members]) - 1) // UNKNOWNS
    batches = groupby(zip(members, numbers, strict=True), key=lambda pair: (pair[0].family, pair[1]))
    return [[member for member, _ in pairs] for _, pairs in batches]


def _matrix(parts: Sequence[Linear]) -> Array:
    on_unknowns, on_known, constants = zip(*parts, strict=True)
    return np.column_stack([block_diag(*on_unknowns), block_diag(*on_known), np.concatenate(constants)])


def _least_loss(batch: list[Member]) -> float:
    """At the best fit and the largest Jacobian."""
    fit = sum(member.family.saturated(member.lists["y"], member.lists["size"]) for member in batch)
    return -fit - 3 * np.log(2 * FARTHEST / HALF_RANGE) * sum(len(member.lists["is_effect"]) for member in batch)


def batch_data(stacks: Sequence[Stack], has_own_variances: bool) -> Data:
    """The studies' coefficients and their likelihood, in place of `exact_data`."""
    counts = np.cumsum([0, *(len(stack.members) * stack.size for stack in stacks)])
    batches = _batched(
        [one for pair in zip(stacks, counts, strict=False) for one in _members(*pair, has_own_variances)]
    )
    members, names = [member for batch in batches for member in batch], [batch[0].family.name for batch in batches]
    data: Data = {name: np.concatenate([member.lists[name] for member in members]) for name in members[0].lists}
    data |= {
        "place": np.argsort(data["own_at"]) + 1,
        "least_loss": list(map(_least_loss, batches)),
        "zero": np.zeros(len(batches)),
        "families": {name: (names.index(name) + 1, names.index(name) + names.count(name)) for name in set(names)},
        "limit": quantile_of(np.array(FARTHEST)),
    }
    heights = {"known": [sum(len(member.lists["known_at"]) for member in batch) for batch in batches]}
    shared: Data = {"n_batches": len(batches), "half_range": HALF_RANGE, "widening": WIDENING}
    for name in members[0].vectors:
        matrices = [_matrix([member.vectors[name] for member in batch]) for batch in batches]
        heights[name], widths = np.transpose([matrix.shape for matrix in matrices])
        shared |= {f"{name}_x": padded(matrices), f"{name}_width": widths}
    for name, counted in heights.items():
        shared |= {f"{name}_from": np.cumsum(counted) - counted + 1, f"{name}_to": np.cumsum(counted)}
    return shared | {f"batch_{name}": values for name, values in data.items()}
