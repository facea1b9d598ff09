"""Each study's own coefficients, drawn from the normal distribution that its summary gives them."""

from functools import cache
from typing import Any

import numpy as np

from crossnma_nb.engine.nodes import Nodes, predicted, study_variance, typical_draw
from crossnma_nb.engine.stacks import Rule, Stack
from crossnma_nb.model.families import Array

MOST_TRIED = 144  # generators of a lattice


@cache
def _lattice(points: int, dimensions: int) -> Array:
    """The most even rank-1 Korobov lattice, by its worst-case error on smooth periodic functions."""
    powers = np.array([[pow(a, k, points) for k in range(dimensions)] for a in range(1, min(points, MOST_TRIED))])
    lattices = powers[:, :, None] * np.arange(points) % points / points
    errors = np.prod(1 + 6 * (lattices**2 - lattices + 1 / 6), axis=1).mean(axis=1)
    return lattices[np.argmin(errors.round(12))]


def standard_points(
    rule: Rule, shape: tuple[int, int, int], dtype: Any, rng: np.random.Generator
) -> tuple[Array, Array | float]:
    """(studies, dimensions, points, draws) stand-ins for standard normals, and their log weights."""
    studies, dimensions, draws = shape
    if not rule.tails:
        normals = rng.standard_normal((studies, dimensions, (rule.points + 1) // 2, draws), dtype)
        return np.concatenate([normals, -normals[:, :, : rule.points // 2]], axis=2), 0.0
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
    return predicted(stack.links, stack.members.repeat(stack.size), nodes).reshape(len(stack.members), stack.size, -1)


def _centre(stack: Stack, expected: Array, left: Array) -> Array:
    """The coefficients' mean under the summary. `left` is the variance that it leaves each random effect."""
    summary, effects, linked = stack.summary, stack.effects, expected[:, stack.free :]
    if effects:
        gap = summary.y[:, :effects, None] - summary.whiten[:, :effects] @ linked
        linked = linked + summary.directions @ (left * np.sqrt(summary.eigenvalues[:, :effects, None]) * gap)
    return np.concatenate([summary.free_base[..., None] - summary.free_gain @ linked, linked], axis=1)


def conditional(stack: Stack, nodes: Nodes) -> Nodes:
    """The part of that distribution that changes from draw to draw; each array is (studies, ..., draws).

    `open_steps` is how the coefficients follow each unknown that the nodes leave open: a level, or slopes.
    `prior_shift` is what links add to the free coefficients' prior means.
    """
    expected, variance = expected_coefficients(stack, nodes), study_variance(nodes, stack.members)[:, None]
    left = variance / (1 + variance * stack.summary.eigenvalues[:, : stack.effects, None])
    found = {"centre": _centre(stack, expected, left), "effect_sd": np.sqrt(left)}
    if "raised_theta" in nodes:
        factors = nodes | {"level": nodes["raised_level"]} if "level" in nodes else nodes
        raised = [expected_coefficients(stack, factors | {"theta": theta}) for theta in nodes["raised_theta"]]
        found["open_steps"] = np.stack([_centre(stack, one, left) - found["centre"] for one in raised], axis=1)
    if stack.has_linked_priors:
        found["prior_shift"] = expected[:, : stack.free]
    return found


def dimensions(stack: Stack, given: Nodes) -> int:
    """Of a standard point: the free coefficients, the random effects, and any open unknowns."""
    return stack.free + stack.effects + (given["open_steps"].shape[1] if "open_steps" in given else 0)


def placed(stack: Stack, given: Nodes, standard: Array) -> Array:
    """Standard points as (studies, coefficients, points, draws) under the `conditional` distribution `given`.

    Free coefficients that the points lack, from the first, are at their means given the others.
    """
    summary, free, effects, dtype = stack.summary, stack.free, stack.effects, standard.dtype
    studies, drawn, count, draws = standard.shape
    held = dimensions(stack, given) - drawn
    scaled = standard[:, : free + effects - held].copy()
    scaled[:, free - held :] *= given["effect_sd"][:, :, None].astype(dtype)
    root = np.zeros((studies, stack.size, free + effects), dtype)
    root[:, :free, :free], root[:, free:, free:] = summary.free_root, summary.directions
    root[:, :free, free:] = -summary.free_gain @ summary.directions
    points = root[..., held:] @ scaled.reshape(studies, scaled.shape[1], count * draws)
    points = points.reshape(studies, -1, count, draws)
    points += given["centre"][:, :, None].astype(dtype)
    for k in range(free + effects - held - drawn, 0):
        points += given["open_steps"][:, k, :, None].astype(dtype) * standard[:, k, None]
    return points


def propose(stack: Stack, nodes: Nodes, rng: np.random.Generator) -> tuple[Array, Array]:
    """(studies, coefficients, draws), twice with the same luck: given each draw, and given the typical one."""
    each, typical = conditional(stack, nodes), conditional(stack, typical_draw(nodes))
    standard = rng.standard_normal((len(stack.members), dimensions(stack, each), 1, nodes["theta"].shape[1]))
    return placed(stack, each, standard)[:, :, 0], placed(stack, typical, standard)[:, :, 0]
