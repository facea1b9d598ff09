"""Importance weights that turn draws under the summaries into draws under the exact likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crossnma_nb.engine.integrated import levelled, plain_intercept
from crossnma_nb.engine.nodes import Nodes, in_blocks
from crossnma_nb.engine.proposal import conditional, dimensions, placed, standard_points
from crossnma_nb.engine.stacks import EXACT, UNWEIGHTED, Stack, exact_stacks
from crossnma_nb.model.design import CACHE_SIZE
from crossnma_nb.model.families import Array

ANCHOR_WARM_UP = 16  # steps; a chain that accepts most proposals forgets its start in a few


def _exact_over_summary(stack: Stack, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """At (studies, coefficients, points): that log ratio, and the log likelihood. May replace intercepts."""
    summary = stack.summary
    step = points - summary.centre[..., None].astype(points.dtype)
    pull = (summary.information / 2).astype(points.dtype) @ step
    pull -= summary.slope[..., None].astype(points.dtype)
    against = np.einsum("sck,sck->sk", step, pull)
    if stack.risk_sets:
        intercepts, exact, integral = stack.risk_sets.draw(points[:, stack.risk_sets.intervals :], rng)
        under_prior = intercepts
    elif stack.rows.points > 1:
        assert stack.sites is not None
        intercepts, exact, integral = levelled(stack.rows, stack.sites.linear, points)
        weights, offset = plain_intercept(stack.rows, stack.sites.linear)
        under_prior = (np.vecmat(weights, points) + offset)[:, None]
    else:
        exact = stack.rows.log_likelihood(points)
        return exact + against, exact
    held = np.s_[:, : intercepts.shape[1]]
    mean, precision = stack.free_mean[held][..., None], stack.free_precision[held]
    priors = np.vecmat(precision, (points[held] - mean) ** 2 - (under_prior - mean) ** 2) / 2
    points[held] = intercepts
    return integral + priors + against, exact


def _weigh_points(
    stack: Stack, given: Nodes, standard: Array, log_weight: Array | float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """(studies, points, draws) log weights, with the coefficients and their log likelihood along one last axis."""
    points = placed(stack, given, standard)
    studies, size, count, draws = points.shape
    flat = points.reshape(studies, size, -1)
    if stack.rule == UNWEIGHTED:
        return np.zeros((studies, 1, draws)), flat, stack.rows.log_likelihood(flat)
    ratio, exact = _exact_over_summary(stack, flat, rng)
    log_weight = log_weight + ratio.reshape(studies, count, draws)
    if "prior_shift" in given:  # the summary held these priors without their links
        moved = given["prior_shift"][:, :, None]
        from_mean = points[:, : stack.free] - stack.free_mean[..., None, None]
        log_weight += np.sum(stack.free_precision[..., None, None] * moved * (from_mean - moved / 2), axis=1)
    return log_weight, flat, exact


def running_totals(log_weight: Array, dtype: Any) -> tuple[Array, Array]:
    """Over the points: the log of their total weight, and their running total in some unit."""
    highest = log_weight.max(axis=1)
    running = np.exp(log_weight - highest[:, None], dtype=dtype)
    for point in range(1, running.shape[1]):
        running[:, point] += running[:, point - 1]
    return highest + np.log(running[:, -1]), running


def picked(running: Array, luck: Array) -> np.ndarray:
    """The point at which running totals pass the share `luck` of the whole."""
    return np.sum(running[:, :-1] < (luck * running[:, -1])[:, None], axis=1)


def _keep_one(log_weight: Array, flat: Array, exact: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The points' total weight, and one of them in proportion to its own."""
    total, running = running_totals(log_weight, flat.dtype)
    column = (picked(running, rng.random(total.shape)) * total.shape[1] + np.arange(total.shape[1]))[:, None]
    return total, np.take_along_axis(flat, column, axis=2), np.take_along_axis(exact[:, None], column, axis=2)[:, 0]


def metropolis_states(log_weight: Array, rng: np.random.Generator) -> np.ndarray:
    """For (chains, steps) independent proposals, which one each chain holds at each step. The first is its start."""
    steps = np.arange(log_weight.shape[1])
    beats = log_weight + rng.standard_exponential(log_weight.shape)
    held = np.broadcast_to(steps, log_weight.shape).copy()
    # Each pass puts right at least one more step after every rejection, so a few passes do for all steps at once.
    while True:
        is_accepted = beats[:, 1:] > np.take_along_axis(log_weight, held[:, :-1], axis=1)
        following = np.maximum.accumulate(is_accepted * steps[1:], axis=1)
        if np.array_equal(following, held[:, 1:]):
            return held
        held[:, 1:] = following


def _standard_blocks(
    stack: Stack, blocks: Sequence[Nodes], rng: np.random.Generator
) -> Iterator[tuple[Array, Array | float]]:
    """For each block of draws, standard points and their log weights.

    With an anchor, the points come from each study's exact posterior there, by a Metropolis chain of its own. The
    weight is then only the change from the anchor to the draw, which shrinks as fast as the studies grow in number.
    """
    closed_form, dtype = stack.risk_sets.intervals if stack.risk_sets else 0, stack.rows.matrix.dtype
    shape = len(stack.members), dimensions(stack, blocks[0]) - closed_form
    last: list[Array] = []
    for block in blocks:
        draws = block["centre"].shape[-1]
        warm_up = ANCHOR_WARM_UP if stack.anchor and not last else 0
        standard, log_weight = standard_points(stack.rule, (*shape, warm_up + draws), dtype, rng)
        if stack.anchor:
            total = running_totals(_weigh_points(stack, stack.anchor, standard, log_weight, rng)[0], dtype)[0]
            parts = [standard, (log_weight - total[:, None])[:, None], total[:, None, None]]
            parts = [np.concatenate(pair, axis=3) for pair in zip(last, parts, strict=True)] if last else parts
            held = metropolis_states(parts[2][:, 0, 0], rng)[:, None, None, -draws:]
            parts = [np.take_along_axis(part, held, axis=3) for part in parts]
            standard, log_weight, last = parts[0], parts[1][:, 0], [part[..., -1:] for part in parts]
        yield standard, log_weight


def takes_effort(stack: Stack, nodes: Nodes) -> bool:
    """Whether the stack's points are multiplied by each draw's `effort`."""
    return "effort" in nodes and stack.rows.points > 1 and not stack.anchor


def weigh(stack: Stack, nodes: Nodes, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """For each study and draw: the log weight, the coefficients that were kept, and their log likelihood."""
    if not takes_effort(stack, nodes):
        return _weigh_alike(stack, conditional(stack, nodes), rng)
    given, [effort], parts = conditional(stack, nodes), nodes["effort"], []
    for times in np.unique(effort):
        finer = replace(stack, rule=stack.rule._replace(points=int(times) * stack.rule.points))
        log_weight, *kept = _weigh_alike(finer, {name: given[name][..., effort == times] for name in given}, rng)
        parts.append((log_weight - np.log(times), *kept))
    back = np.argsort(np.argsort(effort, kind="stable"))
    log_weight, coefficients, exact = (np.concatenate(part, axis=-1)[..., back] for part in zip(*parts, strict=True))
    return log_weight, coefficients, exact


def _weigh_alike(stack: Stack, given: Nodes, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    per_draw = len(stack.members) * stack.rule.points * max(stack.size, min(stack.lines, 200))
    blocks = in_blocks(given, max(32, CACHE_SIZE // per_draw))
    parts = [
        _keep_one(*_weigh_points(stack, block, *standard, rng), rng)
        for block, standard in zip(blocks, _standard_blocks(stack, blocks, rng), strict=True)
    ]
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
    return by_study.sum(axis=0) + (nodes["unpool"][0] if "unpool" in nodes else 0)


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
