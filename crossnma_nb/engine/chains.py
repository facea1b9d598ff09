"""One stretch of one chain: the unit of work that a worker process is sent.

A stretch carries its own seed and starting state, so its draws do not depend on who runs it, or when.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy.special import softmax

from crossnma_nb.engine.correction import correct, total_log_weight
from crossnma_nb.engine.jags import Program, run_chain
from crossnma_nb.engine.nodes import Nodes, in_blocks, joined
from crossnma_nb.engine.pooling import Pool
from crossnma_nb.engine.slopes import Slopes
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.model.families import Array

BLOCK_NUMBERS = 4_000_000  # bounds the memory that the studies' own coefficients take


@dataclass(frozen=True, eq=False)
class WeightedMean:
    """A mean over draws that can be merged with another, so that the draws need not be kept."""

    log_total: float
    mean: Array

    @classmethod
    def of(cls, values: Array, log_weight: Array) -> Self:
        return cls(float(np.logaddexp.reduce(log_weight)), values @ softmax(log_weight))

    def __add__(self, other: Self) -> Self:
        log_total = float(np.logaddexp(self.log_total, other.log_total))
        share = float(np.exp(other.log_total - log_total))
        return type(self)(log_total, self.mean + share * (other.mean - self.mean))


Means = dict[str | tuple[str, int], WeightedMean]


def merged(means: Sequence[Means]) -> Means:
    return {name: reduce(WeightedMean.__add__, (part[name] for part in means)) for name in means[0]}


@dataclass(frozen=True, eq=False)
class Stretch:
    """Draws run along the last axis."""

    draws: dict[str | int, Array]  # "log_weight", "theta", "spread", and kept studies by their position
    means: Means  # "share", and by stack its "log_likelihood" and "fitted" values
    state: Nodes


def run_stretch(
    program: Program,
    stacks: Sequence[Stack],
    start: Nodes,
    seed: Sequence[int],
    width: int,
    warm_up: int,
    draws: int,
    thin: int,
) -> Stretch:
    """Sample, then weigh. Only the first `width` elements of theta are kept."""
    rng = np.random.default_rng(seed)
    nodes, state = run_chain(program, start, seed=jags_seed(rng), warm_up=warm_up, draws=draws, thin=thin)
    coefficients = sum(len(stack.members) * stack.size for stack in stacks)
    length = max(32, BLOCK_NUMBERS // coefficients)
    blocks = [_corrected(stacks, block, program.pool, rng) for block in in_blocks(nodes, length)]
    kept = joined([block for block, _ in blocks])
    kept |= {"theta": kept["theta"][:width], "spread": nodes.get("spread", np.empty((0, draws)))}
    return Stretch(kept, merged([means for _, means in blocks]), state)


def jags_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1, 2**31 - 1))


def _corrected(
    stacks: Sequence[Stack], nodes: Nodes, pool: Pool | None, rng: np.random.Generator
) -> tuple[dict[str | int, Array], Means]:
    corrections = correct(stacks, nodes, rng)
    log_weight = total_log_weight(np.vstack([weights for weights, _, _ in corrections]), nodes)
    draws: dict[str | int, Array] = {"log_weight": log_weight, "theta": nodes["theta"]}
    if pool and isinstance(pool.unknowns, Slopes):
        draws["theta"] = pool.unknowns.drawn(nodes, stacks, [kept for _, kept, _ in corrections])
    means: Means = {"share": WeightedMean.of(nodes["share"], log_weight)} if "share" in nodes else {}
    for position, (stack, (_, coefficients, log_likelihood)) in enumerate(zip(stacks, corrections, strict=True)):
        means["log_likelihood", position] = WeightedMean.of(log_likelihood, log_weight)
        means["fitted", position] = _mean_fitted(stack, coefficients, log_weight)
        if stack.keep_draws:
            draws |= dict(zip(stack.members.tolist(), coefficients, strict=True))
    return draws, means


def _mean_fitted(stack: Stack, coefficients: Array, log_weight: Array) -> WeightedMean:
    """Fitted values serve pD alone, so many rows make do with a part of the draws."""
    rows, risk_sets = stack.rows, stack.risk_sets
    stride = 1 if stack.lines < 64 else max(8, len(log_weight) // 256)
    coefficients, log_weight = coefficients[..., ::stride], log_weight[::stride]
    weights = softmax(log_weight)
    if risk_sets:
        mean = risk_sets.mean_fitted(coefficients, weights)
    else:
        parts = [rows.family.inverse(eta) @ weights.astype(eta.dtype) for _, eta in rows.predictors(coefficients)]
        mean = np.concatenate(parts, axis=1)
    return WeightedMean(float(np.logaddexp.reduce(log_weight) + np.log(stride)), mean)
