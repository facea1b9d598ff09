"""Importance weights that turn draws under the summaries into draws under the exact likelihood."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from crossnma_nb.engine.jags import Nodes
from crossnma_nb.engine.stacks import EXACT, UNWEIGHTED, Rule, Stack, exact_stacks
from crossnma_nb.model.design import CACHE_SIZE
from crossnma_nb.model.families import Array


@cache
def _lattice(points: int, dimensions: int) -> Array:
    """The most even rank-1 Korobov lattice, by its worst-case error on smooth periodic functions."""
    powers = np.array([[pow(a, k, points) for k in range(dimensions)] for a in range(1, points)])
    lattices = powers[:, :, None] * np.arange(points) % points / points
    errors = np.prod(1 + 6 * (lattices**2 - lattices + 1 / 6), axis=1).mean(axis=1)
    return lattices[np.argmin(errors.round(12))]


def _standard_points(
    rule: Rule, shape: tuple[int, int, int], dtype: Any, rng: np.random.Generator
) -> tuple[Array, Array | float]:
    """(studies, dimensions, points, draws) stand-ins for standard normals, and their log weights."""
    studies, dimensions, draws = shape
    if not rule.tails:
        normals = rng.standard_normal((studies, dimensions, (rule.points + 1) // 2, draws), dtype)
        return normals if rule.points == 1 else np.concatenate([normals, -normals], axis=2), 0.0
    uniform = (
        rng.random((studies, dimensions, 1, draws), dtype) + _lattice(rule.points, dimensions).astype(dtype)[..., None]
    )
    uniform -= np.floor(uniform)
    np.clip(uniform, np.finfo(dtype).eps, 1 - np.finfo(dtype).eps, out=uniform)
    lower, upper = np.log(uniform), np.log(1 - uniform)
    points = rule.tails * (lower - upper)
    return points, -np.sum(points * points / 2 + lower + upper, axis=1)


def expected_coefficients(stack: Stack, nodes: Nodes) -> Array:
    """(studies, coefficients, draws): what theta and the studies' factors make of the links."""
    theta = nodes["theta"]
    total = np.zeros((len(stack.members), stack.size, theta.shape[1]))
    for term, link in stack.links.items():
        part = (link @ theta).reshape(total.shape)
        total += part if term == "plain" else part * nodes[term][stack.members, None]
    return total


def study_variance(nodes: Nodes, studies: np.ndarray) -> Array:
    """The variance of these studies' random effects: (studies or 1, draws)."""
    variance = nodes.get("variance", np.zeros((1, nodes["theta"].shape[1])))
    return variance if len(variance) == 1 else variance[studies]


def propose(
    stack: Stack, nodes: Nodes, rule: Rule, rng: np.random.Generator, held: int = 0
) -> tuple[Array, Array, Array | float]:
    """Each study's coefficients given each draw, under its summary: (studies, coefficients, points, draws).

    Also gives their prior expectations, and the log weights of the points. The first `held` coefficients are at
    their means, given the others.
    """
    summary, free, effects = stack.summary, stack.free, stack.effects
    expected, dtype = expected_coefficients(stack, nodes), stack.rows.matrix.dtype
    studies, _, draws = expected.shape
    standard, log_weight = _standard_points(rule, (studies, free - held + effects, draws), dtype, rng)
    linked = expected[:, free:]
    if effects:
        variance, eigenvalues = (study_variance(nodes, stack.members)[:, None], summary.eigenvalues[:, :effects, None])
        left = variance / (1 + variance * eigenvalues)
        gap = summary.y[:, :effects, None] - summary.whiten[:, :effects] @ linked
        linked = linked + summary.directions @ (left * np.sqrt(eigenvalues) * gap)
        standard[:, -effects:] *= np.sqrt(left, dtype=dtype)[:, :, None]
    centre = np.concatenate([summary.free_base[..., None] - summary.free_gain @ linked, linked], axis=1)
    root = np.zeros((studies, stack.size, free + effects), dtype)
    root[:, :free, :free], root[:, free:, free:] = summary.free_root, summary.directions
    root[:, :free, free:] = -summary.free_gain @ summary.directions
    points = root[..., held:] @ standard.reshape(studies, standard.shape[1], rule.points * draws)
    points = points.reshape(studies, -1, rule.points, draws)
    points += centre[:, :, None].astype(dtype)
    return points, expected, log_weight


def _exact_over_summary(stack: Stack, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """At (studies, coefficients, points): that log ratio, and the log likelihood. Draws any held intercepts."""
    summary = stack.summary
    step = points - summary.centre[..., None].astype(points.dtype)
    pull = (summary.information / 2).astype(points.dtype) @ step
    pull -= summary.slope[..., None].astype(points.dtype)
    against = np.einsum("sck,sck->sk", step, pull)
    if stack.risk_sets is None:
        exact = stack.rows.log_likelihood(points)
        return exact + against, exact
    held = np.s_[:, : stack.risk_sets.intervals]
    intercepts, exact, integral = stack.risk_sets.draw(points[:, stack.risk_sets.intervals :], rng)
    mean, precision = stack.free_mean[held][..., None], stack.free_precision[held]
    priors = np.vecmat(precision, (points[held] - mean) ** 2 - (intercepts - mean) ** 2) / 2
    points[held] = intercepts
    return integral + priors + against, exact


def _weigh_block(stack: Stack, nodes: Nodes, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    held = stack.risk_sets.intervals if stack.risk_sets else 0
    points, expected, log_weight = propose(stack, nodes, stack.rule, rng, held)
    studies, size, count, draws = points.shape
    flat = points.reshape(studies, size, -1)
    if stack.rule == UNWEIGHTED:
        return np.zeros((studies, draws)), flat, stack.rows.log_likelihood(flat)
    ratio, exact = _exact_over_summary(stack, flat, rng)
    log_weight = log_weight + ratio.reshape(studies, count, draws)
    if expected[:, : stack.free].any():  # the summary held these priors without their links
        moved, from_mean = (expected[:, : stack.free, None], points[:, : stack.free] - stack.free_mean[..., None, None])
        log_weight += np.sum(stack.free_precision[..., None, None] * moved * (from_mean - moved / 2), axis=1)
    # Average over the points, and keep one of them in proportion to its weight.
    highest = log_weight.max(axis=1)
    running = np.exp(log_weight - highest[:, None], dtype=flat.dtype)
    for point in range(1, count):
        running[:, point] += running[:, point - 1]
    kept = np.sum(running[:, :-1] < (rng.random((studies, draws)) * running[:, -1])[:, None], axis=1)
    column = (kept * draws + np.arange(draws))[:, None]
    return (
        highest + np.log(running[:, -1]),
        np.take_along_axis(flat, column, axis=2),
        np.take_along_axis(exact[:, None], column, axis=2)[:, 0],
    )


def in_blocks(nodes: Nodes, length: int) -> list[Nodes]:
    starts = range(0, nodes["theta"].shape[1], length)
    return [{name: values[:, start : start + length] for name, values in nodes.items()} for start in starts]


def weigh(stack: Stack, nodes: Nodes, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """For each study and draw: the log weight, the coefficients that were kept, and their log likelihood."""
    per_draw = len(stack.members) * stack.rule.points * max(stack.size, min(stack.lines, 200))
    parts = [_weigh_block(stack, block, rng) for block in in_blocks(nodes, max(32, CACHE_SIZE // per_draw))]
    log_weight, coefficients, log_likelihood = (
        np.concatenate(part, axis=-1, dtype=float) for part in zip(*parts, strict=True)
    )
    return log_weight, coefficients, log_likelihood


def correct(stacks: Sequence[Stack], nodes: Nodes, rng: np.random.Generator) -> list[tuple[Array, Array, Array]]:
    """`weigh` for every stack. Exact studies have no weight, and take their coefficients from JAGS."""
    found, start = {}, 0
    for stack in exact_stacks(stacks):
        stop = start + len(stack.members) * stack.size
        coefficients = nodes["own"][start:stop].reshape(len(stack.members), stack.size, -1)
        log_likelihood = stack.rows.log_likelihood(coefficients)
        found[stack], start = (np.zeros_like(log_likelihood), coefficients, log_likelihood), stop
    return [found[stack] if stack.rule == EXACT else weigh(stack, nodes, rng) for stack in stacks]


def total_log_weight(by_study: Array, nodes: Nodes) -> Array:
    return by_study.sum(axis=0) + (nodes["untilt"][0] if "untilt" in nodes else 0)


def normalised(log_weight: Array) -> Array:
    """Weights with a mean of 1 along the last axis."""
    weight = np.exp(log_weight - log_weight.max(axis=-1, keepdims=True))
    return weight / weight.mean(axis=-1, keepdims=True)


def efficiency(log_weight: Array) -> float:
    """The share of the draws that the weights leave effective."""
    return float(1 / np.mean(normalised(log_weight) ** 2))


def resample(log_weight: Array, offset: float) -> np.ndarray:
    """Systematic, and in order, so that repeats stay together and the chain's ESS shows the loss."""
    positions = np.searchsorted(np.cumsum(normalised(log_weight)), np.arange(len(log_weight)) + offset)
    return np.minimum(positions, len(log_weight) - 1)
