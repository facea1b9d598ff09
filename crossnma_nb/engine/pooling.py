"""Many studies' rows pooled into a few, so that JAGS's work does not grow with their number.

Rows of one variance pool without loss. Theirs differ with tau, but where studies are many, tau is known well enough
for one typical variance to serve, and the importance weights restore the difference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from crossnma_nb.engine.levels import Levels
from crossnma_nb.engine.nodes import Nodes, in_blocks, joined, study_variance, typical_draw
from crossnma_nb.engine.normal_rows import NormalRows, normal_rows, triangle
from crossnma_nb.engine.stacks import EXACT, Stack
from crossnma_nb.model.design import CACHE_SIZE, Design
from crossnma_nb.model.families import Array

FEWEST_SPARE_ROWS = 30  # with fewer, JAGS is fast anyway, and the tails of tau and of slopes are long
ADOPT_ABOVE, KEEP_ABOVE = 0.5, 0.3  # the efficiency of the weights that undo a pool
BAND = 0.4  # the width, in log eigenvalue, of a band of rows whose residuals are summed


@dataclass(frozen=True, eq=False)
class Residuals:
    """What rows say about tau alone: by band, `squares` / (1 + tau² `eigenvalue`) is chi-squared on `freedom`."""

    eigenvalue: Array
    freedom: Array
    squares: Array

    def log_likelihood(self, variance: Array) -> Array:
        widening = 1 + variance * self.eigenvalue[:, None]
        return -(self.freedom @ np.log(widening) + self.squares @ (1 / widening)) / 2


@dataclass(frozen=True, eq=False)
class Pool:
    """JAGS is given `rows` and `residuals` in place of `whole`, and no levels."""

    rows: NormalRows
    residuals: Residuals
    whole: NormalRows
    levels: Levels | None

    @classmethod
    def find(cls, design: Design, stacks: Sequence[Stack], nodes: Nodes) -> Self | None:
        """None unless it saves time, and fits the whole across the pilot's draws `nodes`."""
        if design.bias or any(stack.rule == EXACT for stack in stacks):
            return None
        whole, levels = normal_rows(stacks, design.width), Levels.of(design) if design.levels else None
        varying = len(whole) - design.levels if levels else np.count_nonzero(whole.eigenvalue)
        fewest = max(FEWEST_SPARE_ROWS + 2 * len(design.shared.effects), 1.5 * (design.width - design.levels))
        if varying < fewest or (levels and "level" not in whole.matrices):
            return None
        typical = typical_draw(nodes)
        rows = levels.linearised(whole, typical) if levels else whole
        pool = cls(*_pooled(rows, _variance(typical).item()), whole, levels)
        pool = pool._levelled(nodes) if levels else pool
        return pool if pool._efficiency(nodes) > (KEEP_ABOVE if "unpool" in nodes else ADOPT_ABOVE) else None

    def _efficiency(self, nodes: Nodes) -> float:
        """Of its weights, from draws of the whole model or weighted draws of an earlier pool."""
        [log_weight], earlier = self.restored(nodes)["unpool"], nodes.get("unpool", np.zeros_like(nodes["theta"]))[0]
        share = log_softmax(earlier)
        return float(np.exp(-logsumexp(share + log_weight) - logsumexp(share - log_weight)))

    @property
    def width(self) -> int:
        return self.rows.matrices["plain"].shape[1]

    def restored(self, nodes: Nodes) -> Nodes:
        """The draws with `unpool`, the log weight of the whole over the pool, and with any levels."""
        return joined([self._restored(block) for block in in_blocks(nodes, max(16, CACHE_SIZE // len(self.whole)))])

    def _restored(self, nodes: Nodes) -> Nodes:
        pooled = self.rows.log_likelihood(nodes | {"theta": nodes["theta"][: self.width]})
        pooled += self.residuals.log_likelihood(_variance(nodes))
        whole, nodes = (
            self.levels.integrated(self.whole, nodes) if self.levels else (self.whole.log_likelihood(nodes), nodes)
        )
        return nodes | {"unpool": (whole - pooled)[None]}

    def _levelled(self, nodes: Nodes) -> Self:
        """With the rows moved to take the trend out of the weights: a linear model misses the levels' uncertainty."""
        steps, draws = nodes["theta"][: self.width].std(axis=1) / 10, in_blocks(nodes, 1)
        rises = []
        for draw in draws[:: len(draws) // 12]:
            around = {name: np.repeat(values, self.width + 1, axis=1) for name, values in draw.items()}
            around["theta"][: self.width, 1:] += np.diag(steps)
            [log_weight] = self.restored(around)["unpool"]
            rises.append(log_weight[1:] - log_weight[0])
        scaled = (self.rows.matrices["plain"] * self.rows.precisions(typical_draw(nodes)) * steps).toarray()
        moved = np.linalg.lstsq(scaled.T, np.mean(rises, axis=0))[0]
        return replace(self, rows=replace(self.rows, y=self.rows.y + moved))


def _variance(nodes: Nodes) -> Array:
    return study_variance(nodes, np.zeros(1, dtype=int))


def _pooled(rows: NormalRows, variance: float) -> tuple[NormalRows, Residuals]:
    """The same likelihood of theta at this variance of the random effects, and nearly the same about it."""
    fixed, rows = rows.only(np.flatnonzero(rows.eigenvalue == 0)), rows.only(np.flatnonzero(rows.eigenvalue))
    if not len(rows):
        return fixed.compressed(), Residuals(*np.empty((3, 0)))
    weight = 1 / np.sqrt(1 + variance * rows.eigenvalue)
    matrix, y = sparse.csr_array(rows.matrices["plain"] * weight[:, None]), rows.y * weight
    few, few_y = triangle(matrix, y)
    squares = (y - matrix @ np.linalg.lstsq(few.toarray(), few_y)[0]) ** 2
    typical = np.average(rows.eigenvalue, weights=weight**2)
    root, count = np.sqrt(1 + variance * typical), len(few_y)
    pooled = NormalRows(root * few_y, np.full(count, typical), np.zeros(count, dtype=int), {"plain": root * few})
    bands, band, sizes = np.unique(np.round(np.log(rows.eigenvalue) / BAND), return_inverse=True, return_counts=True)
    eigenvalue = np.exp(bands * BAND)
    freedom = sizes * (1 - count / len(rows))  # the pooled rows hold the rest
    residuals = Residuals(eigenvalue, freedom, np.bincount(band, squares) * (1 + variance * eigenvalue))
    return pooled.above(fixed.compressed()), residuals
