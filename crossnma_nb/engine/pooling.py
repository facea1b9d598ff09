"""Many studies' rows pooled into a few, so that JAGS's work does not grow with their number.

Rows of one variance pool without loss. Theirs differ with tau, but where studies are many, tau is known well enough
for one typical variance to serve, and the importance weights restore the difference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from crossnma_nb.engine.indicators import Indicators
from crossnma_nb.engine.levels import Levels
from crossnma_nb.engine.nodes import Nodes, in_blocks, joined, study_variance, typical_draw
from crossnma_nb.engine.normal_rows import NormalRows, normal_rows, triangle
from crossnma_nb.engine.stacks import EXACT, Stack
from crossnma_nb.model.design import CACHE_SIZE, Design
from crossnma_nb.model.families import Array

FEWEST_SPARE_ROWS = 30  # with fewer, JAGS is fast anyway, and the tails of tau and of slopes are long
ADOPT_ABOVE, KEEP_ABOVE = 0.5, 0.3  # the efficiency of the weights that undo a pool
STEP = 0.02  # of a finite difference, in SDs
ALIKE = 0.35  # how far rows of one pool may differ in how much their log variance grows across tau's range
BAND = 0.4  # the width, in log eigenvalue, of a band of rows whose residuals are summed


class Residuals(NamedTuple):
    """What rows say about tau alone: by band, `squares` / (1 + tau² `eigenvalue`) is chi-squared on `freedom`."""

    eigenvalue: Array
    freedom: Array
    squares: Array

    def log_likelihood(self, variance: Array) -> Array:
        widening = 1 + variance * self.eigenvalue[:, None]
        return -(self.freedom @ np.log(widening) + self.squares @ (1 / widening)) / 2


NO_RESIDUALS = Residuals(*np.empty((3, 0)))


@dataclass(frozen=True, eq=False)
class Pool:
    """JAGS is given `rows` and `residuals` in place of `whole`, and none of the studies' own `unknowns`.

    With a `floor`, the rows have a further column for each SD of the model, as log(SD² + floor).
    """

    rows: NormalRows
    residuals: Residuals
    whole: NormalRows
    unknowns: Levels | Indicators | None = None
    floor: float | None = None

    @classmethod
    def find(cls, design: Design, stacks: Sequence[Stack], nodes: Nodes) -> Self | None:
        """None unless the studies are many, and it fits the whole across the pilot's draws `nodes`."""
        if any(stack.rule == EXACT for stack in stacks):
            return None
        whole = normal_rows(stacks, design.width)
        varying = len(design.studies) if design.levels or design.bias else np.count_nonzero(whole.eigenvalue)
        if varying < max(FEWEST_SPARE_ROWS + 2 * len(design.shared.effects), 1.5 * (design.width - design.levels)):
            return None
        if design.bias:
            if not (indicators := Indicators.of(design, whole, nodes)):
                return None
            pool = cls._expanded(whole, indicators, nodes)._levelled(nodes)
        elif design.levels:
            if not (levels := Levels.of(design, whole)):
                return None
            pool = cls(*_pooled(levels.linearised(whole, typical_draw(nodes)), nodes), whole, levels)._levelled(nodes)
        else:
            pool = cls(*_pooled(whole, nodes), whole)
        return pool if pool._efficiency(nodes) > (KEEP_ABOVE if "unpool" in nodes else ADOPT_ABOVE) else None

    @classmethod
    def _expanded(cls, whole: NormalRows, indicators: Indicators, nodes: Nodes) -> Self:
        """Rows with the curvature that the likelihood has at the middle of the draws, by finite differences."""
        # A likelihood is nearly normal in the log of a study's whole variance, even where an SD may be 0.
        floor = float(1 / np.median(whole.eigenvalue[whole.eigenvalue > 0])) if whole.eigenvalue.any() else 1.0
        width = len(nodes["theta"]) + len(nodes.get("spread", ()))
        empty = cls(_plain(np.empty((0, width)), np.empty(0)), NO_RESIDUALS, whole, indicators, floor)
        values = empty._columns(nodes)
        middle, steps = values.mean(axis=1), STEP * values.std(axis=1)
        moves = np.column_stack([np.zeros(width), np.diag(steps)])
        table = np.zeros((width + 1, width + 1))
        for k in range(width + 1):
            table[k, k:] = table[k:, k] = empty._log_weight_at(middle[:, None] + moves[:, [k]] + moves[:, k:], nodes)
        curvature, axes = np.linalg.eigh(-(table - table[0] - table[:, [0]] + table[0, 0])[1:, 1:])
        root = np.linalg.qr(np.sqrt(np.maximum(curvature, 0))[:, None] * axes.T, mode="r") / steps
        return replace(empty, rows=_plain(root, root @ middle))

    @property
    def width(self) -> int:
        return self.rows.matrices["plain"].shape[1]

    def _columns(self, nodes: Nodes) -> Array:
        """The values that the rows' columns take."""
        if self.floor and "spread" in nodes:
            return np.vstack([nodes["theta"], np.log(nodes["spread"] ** 2 + self.floor)])
        return nodes["theta"][: self.width]

    def _log_weight_at(self, columns: Array, like: Nodes) -> Array:
        """At these values of the columns, and otherwise at the first draw of `like`."""
        kept = [name for name in ("spread", "variance") if name in like]
        nodes = {"theta": columns} | {name: like[name][:, :1].repeat(columns.shape[1], axis=1) for name in kept}
        if self.floor and "spread" in like:
            nodes["theta"], widened = np.split(columns, [-len(like["spread"])])
            nodes["spread"] = np.sqrt(np.maximum(np.exp(widened) - self.floor, 0))
        return self.restored(nodes)["unpool"][0]

    def _efficiency(self, nodes: Nodes) -> float:
        """Of its weights, from draws of the whole model or weighted draws of an earlier pool."""
        [log_weight], earlier = self.restored(nodes)["unpool"], nodes.get("unpool", np.zeros_like(nodes["theta"]))[0]
        share = log_softmax(earlier)
        return float(np.exp(-logsumexp(share + log_weight) - logsumexp(share - log_weight)))

    def restored(self, nodes: Nodes, seed: int = 0) -> Nodes:
        """The draws with `unpool`, the log weight of the whole over the pool, and with the studies' unknowns."""
        rng, length = np.random.default_rng(seed), max(16, CACHE_SIZE // len(self.whole))
        return joined([self._restored(block, rng) for block in in_blocks(nodes, length)])

    def _restored(self, nodes: Nodes, rng: np.random.Generator) -> Nodes:
        pooled = self.rows.log_likelihoods(nodes | {"theta": self._columns(nodes)}).sum(axis=0)
        pooled += self.residuals.log_likelihood(_variance(nodes))
        match self.unknowns:
            case Levels():
                whole, nodes = self.unknowns.integrated(self.whole, nodes)
            case Indicators():
                whole, nodes = self.unknowns.integrated(self.whole, nodes, rng)
            case None:
                whole = self.whole.log_likelihoods(nodes).sum(axis=0)
        return nodes | {"unpool": (whole - pooled)[None]}

    def _levelled(self, nodes: Nodes) -> Self:
        """With the rows moved to take the trend out of the weights."""
        steps, draws = STEP * self._columns(nodes).std(axis=1), in_blocks(nodes, 1)
        moves = np.column_stack([np.zeros(self.width), np.diag(steps)])
        found = [self._log_weight_at(self._columns(draw) + moves, draw) for draw in draws[:: len(draws) // 12]]
        here, *beside = np.mean(found, axis=0)
        scaled = (self.rows.matrices["plain"] * self.rows.precisions(typical_draw(nodes)) * steps).toarray()
        moved = np.linalg.lstsq(scaled.T, np.array(beside) - here)[0]
        return replace(self, rows=replace(self.rows, y=self.rows.y + moved))


def _plain(matrix: Array | sparse.csr_array, y: Array, eigenvalue: float = 0.0) -> NormalRows:
    return NormalRows(y, np.full(len(y), eigenvalue), np.zeros(len(y), dtype=int), {"plain": sparse.csr_array(matrix)})


def _variance(nodes: Nodes) -> Array:
    return study_variance(nodes, np.zeros(1, dtype=int))


def _pooled(rows: NormalRows, nodes: Nodes) -> tuple[NormalRows, Residuals]:
    """The same likelihood of theta at the draws' typical tau, and nearly the same at any of them.

    Rows pool only with those whose variance grows alike with tau. Otherwise an effect that rests on very precise
    trials would have tails that the pool never reaches, and the weights would look well and be wrong.
    """
    variance = _variance(nodes)
    low, high = np.quantile(variance, [0.01, 0.99])
    growth = np.log1p(high * rows.eigenvalue) - np.log1p(low * rows.eigenvalue)
    group = np.where(rows.eigenvalue > 0, np.floor((growth.max() - growth) / ALIKE), -1)
    typical = float(variance.mean())
    parts = [_pooled_group(rows.only(np.flatnonzero(group == k)), typical) for k in np.unique(group)]
    residuals = Residuals(*np.hstack([found for _, found in parts]))
    return reduce(NormalRows.above, [few for few, _ in parts]), residuals


def _pooled_group(rows: NormalRows, variance: float) -> tuple[NormalRows, Residuals]:
    columns = len(np.unique(rows.matrices["plain"].nonzero()[1]))
    if not rows.eigenvalue.any() or len(rows) < 2 * columns + 2:
        return rows.compressed(), NO_RESIDUALS
    weight = 1 / np.sqrt(1 + variance * rows.eigenvalue)
    matrix, y = sparse.csr_array(rows.matrices["plain"] * weight[:, None]), rows.y * weight
    few, few_y = triangle(matrix, y)
    usual = float(np.average(rows.eigenvalue, weights=weight**2))
    root = np.sqrt(1 + variance * usual)
    bands, band, sizes = np.unique(np.round(np.log(rows.eigenvalue) / BAND), return_inverse=True, return_counts=True)
    eigenvalue, freedom = np.exp(bands * BAND), sizes * (1 - columns / len(rows))  # the pooled rows hold the rest
    # JAGS takes no sum of 0, as of a treatment's only trial. The weights undo the floor.
    squares = np.maximum(np.bincount(band, (y - matrix @ np.linalg.lstsq(few.toarray(), few_y)[0]) ** 2), 1e-6)
    residuals = Residuals(eigenvalue, freedom, squares * (1 + variance * eigenvalue))
    return _plain(root * few, root * few_y, usual), residuals
