"""Rough costs in microseconds. Work is shared out by these fixed rules and never by the clock, so that a seed
gives the same draws on any machine."""

from collections.abc import Sequence

import numpy as np

from crossnma_nb.engine.stacks import EXACT, Stack
from crossnma_nb.engine.units import Units
from crossnma_nb.model.design import Design

CACHED_STUDIES = 500  # with more, JAGS's nodes outgrow the processor's cache
SUMMED_ROW = 6  # with its indicator summed out
MOST_EXACT_LINES = 100_000  # JAGS needs about 5 kB for each


def iteration_cost(design: Design, stacks: Sequence[Stack], units: Units) -> float:
    """One iteration of JAGS."""
    has_factors = design.bias or design.levels
    per_row = (0.3 if design.shared.spreads else 0.15) * (2 + 2 * len(design.shared.spreads) if has_factors else 1)
    per_row *= 2 if len(design.studies) > CACHED_STUDIES else 1
    per_row = SUMMED_ROW if units.summed else per_row
    shared = units.sampled(design).shared
    pooled = len(shared.pooled)
    total = 3 + 0.2 * len(shared.independent) + 2.2 * pooled
    if pool := units.pool:
        entries = np.diff(pool.rows.matrices["plain"].indptr)
        rows = len(entries) + len(pool.residuals.squares)
        return total + 0.3 * rows * (1 + pooled / 2) ** 0.8 + 0.001 * entries @ entries
    for stack in stacks:
        if stack.rule == EXACT:
            total += len(stack.members) * exact_cost(stack)
        else:
            total += per_row * len(stack.members) * (stack.effects + 0.2) * (1 + pooled / 2) ** 0.8
    return total


def restart_cost(design: Design, stacks: Sequence[Stack], units: Units) -> float:
    """Starting a stretch: compiling the model, sending the rows and returning their fitted values."""
    exact = sum(len(stack.members) * exact_cost(stack) for stack in stacks if stack.rule == EXACT)
    lines = sum(len(stack.members) * stack.lines for stack in stacks)
    studies = sum(len(stack.members) for stack in stacks if stack.rule == EXACT)
    return 250 * (iteration_cost(design, stacks, units) - exact) + 25 * exact + 1000 * studies + 0.3 * lines


def exact_cost(stack: Stack) -> float:
    """One exact study's part in an iteration: each coefficient that reaches its rows slices through them all."""
    reaching = sum(link.nnz for link in stack.links.values()) / len(stack.members) + stack.free + 2 * stack.effects
    lines = stack.rows.offset.shape[1] if stack.likelihood[1] == "rows" else 0.25 * stack.rows.matrix.shape[1]
    return (lines + stack.size) * reaching


def point_cost(stack: Stack) -> float:
    """One point of one study's weight."""
    return 0.025 * stack.size + stack.lines * (0.004 if stack.lines >= 64 else 0.015)


def correction_cost(stacks: Sequence[Stack]) -> float:
    """Weighing one draw."""
    return sum(len(stack.members) * (stack.evaluations + 0.5) * point_cost(stack) for stack in stacks)
