"""Many studies' rows pooled into a few, so that JAGS's work does not grow with their number.

Rows of one variance pool without loss. Theirs differ with tau, but where studies are many, tau is known well enough
for one typical variance to serve, and the importance weights restore the difference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from crossnma_nb.engine.bending import Shear
from crossnma_nb.engine.indicators import Indicators
from crossnma_nb.engine.levels import Levels
from crossnma_nb.engine.nodes import Nodes, in_blocks, joined, typical_draw
from crossnma_nb.engine.normal_rows import NormalRows, normal_rows, plain_rows, triangle
from crossnma_nb.engine.residuals import Residuals
from crossnma_nb.engine.slopes import Slopes
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.model.design import CACHE_SIZE, Design
from crossnma_nb.model.families import Array

FEWEST_SPARE_ROWS = 30  # with fewer, JAGS is fast anyway, and the tails of tau and of slopes are long
ADOPT_ABOVE, KEEP_ABOVE = 0.5, 0.3  # the efficiency of the weights that undo a pool
STEP = 0.02  # of a finite difference, in SDs
FAR, MOST_RISE = 3.5, 1.5  # this many SDs out, the log weight may rise by that much
LEAST_KEPT = 0.7  # of the curvature
TILT_GAP = 20.0  # SDs between the datum and the mean of a row that tilts
ALIKE = 0.35  # how far rows of one pool may differ in how much their log variance grows across tau's range


@dataclass(frozen=True, eq=False)
class Pool:
    """JAGS is given `rows` and `residuals` in place of `whole`, and none of the studies' own `unknowns`.

    With a `floor`, the rows have a further column for each SD of the model, as log(SD² + floor).
    """

    rows: NormalRows
    residuals: Residuals
    whole: NormalRows
    unknowns: Levels | Indicators | Slopes | None = None
    floor: float | None = None
    shear: Shear | None = None

    @classmethod
    def find(cls, design: Design, stacks: Sequence[Stack], nodes: Nodes) -> Self | None:
        """None unless the studies are many, and it fits the whole across the pilot's draws `nodes`."""
        whole = normal_rows(stacks, design.width)
        pool = cls._proposed(design, whole, nodes)
        return pool if pool and pool._efficiency(nodes) > (KEEP_ABOVE if "unpool" in nodes else ADOPT_ABOVE) else None

    @classmethod
    def of_whole(cls, design: Design, stacks: Sequence[Stack]) -> Self:
        """One that loses nothing, to be tilted and sheared."""
        whole = normal_rows(stacks, design.width)
        return cls(whole.compressed(), Residuals.joined(), whole)

    @classmethod
    def _proposed(cls, design: Design, whole: NormalRows, nodes: Nodes) -> Self | None:
        if design.bias or design.levels:
            levels = Levels.of(design, whole) if design.levels else None
            if not _are_many(len(design.studies), design) or (design.levels and not levels):
                return None
            if levels and not design.bias:
                linear = levels.linearised(whole, typical_draw(nodes))
                return cls(*_pooled(linear, design, nodes), whole, levels)._levelled(nodes)
            if not (indicators := Indicators.of(design, levels)).leave_normal(whole, nodes):
                return None
            return cls._expanded(design, whole, indicators, nodes)._levelled(nodes)._reaching_tails(nodes)
        contrasts = int(np.count_nonzero(whole.eigenvalue))
        if slopes := Slopes.of(design, whole, nodes):
            rows, residuals = slopes.marginal(whole, nodes), Residuals.joined()
            if _are_many(contrasts, slopes.left_of(design)):
                rows, residuals = _pooled(rows, design, nodes)
            return cls(rows.compressed(), Residuals.joined([residuals, *slopes.residuals(whole, nodes)]), whole, slopes)
        return cls(*_pooled(whole, design, nodes), whole) if _are_many(contrasts, design) else None

    @classmethod
    def _expanded(cls, design: Design, whole: NormalRows, indicators: Indicators, nodes: Nodes) -> Self:
        """Rows with the curvature that the likelihood has at the middle of the draws, by finite differences."""
        # A likelihood is nearly normal in the log of a study's whole variance, even where an SD may be 0.
        floor = float(1 / np.median(whole.eigenvalue[whole.eigenvalue > 0])) if whole.eigenvalue.any() else 1.0
        width = design.width - design.levels + len(design.shared.spreads)
        empty = cls(plain_rows(np.empty((0, width)), np.empty(0)), Residuals.joined(), whole, indicators, floor)
        values = empty._columns(nodes)
        middle, steps = values.mean(axis=1), STEP * values.std(axis=1)
        moves = np.column_stack([np.zeros(width), np.diag(steps)])
        table = np.zeros((width + 1, width + 1))
        for k in range(width + 1):
            table[k, k:] = table[k:, k] = empty._log_weight_at(middle[:, None] + moves[:, [k]] + moves[:, k:], nodes)
        curvature, axes = np.linalg.eigh(-(table - table[0] - table[:, [0]] + table[0, 0])[1:, 1:])
        root = np.linalg.qr(np.sqrt(np.maximum(curvature, 0))[:, None] * axes.T, mode="r") / steps
        return replace(empty, rows=plain_rows(root, root @ middle))

    @property
    def width(self) -> int:
        return self.rows.matrices["plain"].shape[1]

    def left_of(self, design: Design) -> Design:
        """The part of the design that is left to JAGS."""
        return self.unknowns.left_of(design) if self.unknowns else design

    def _columns(self, nodes: Nodes) -> Array:
        """The values that the rows' columns take."""
        if self.floor and "spread" in nodes:
            widened = np.log(nodes["spread"] ** 2 + self.floor)
            return np.vstack([nodes["theta"][: self.width - len(widened)], widened])
        return nodes["theta"][: self.width]

    def _log_weight_at(self, columns: Array, like: Nodes) -> Array:
        """At these values of the columns, and otherwise at the first draw of `like`."""
        kept = [name for name in ("spread", "variance") if name in like]
        nodes = {"theta": columns} | {name: like[name][:, :1].repeat(columns.shape[1], axis=1) for name in kept}
        if self.floor and "spread" in like:
            nodes["theta"], widened = np.split(columns, [-len(like["spread"])])
            nodes["spread"] = np.sqrt(np.maximum(np.exp(widened) - self.floor, 0))
        return self.restored(nodes, None)["unpool"][0]

    def _efficiency(self, nodes: Nodes) -> float:
        """Of its weights, from draws of the whole model or weighted draws of an earlier pool."""
        [log_weight], earlier = self.restored(nodes)["unpool"], nodes.get("unpool", np.zeros_like(nodes["theta"]))[0]
        share = log_softmax(earlier)
        return float(np.exp(-logsumexp(share + log_weight) - logsumexp(share - log_weight)))

    def _reaching_tails(self, nodes: Nodes) -> Self | None:
        """Flattened until the weight is modest far out along each column, where no draws would show that it is not.

        None if that would take too much.
        """
        values = self._columns(nodes)
        moves = FAR * np.cov(values) / values.std(axis=1)
        probes = values.mean(axis=1, keepdims=True) + np.column_stack([np.zeros(self.width), moves, -moves])
        middle, *far = self._log_weight_at(probes, nodes)
        kept = 1 - max(max(far) - middle - MOST_RISE, 0) / (FAR**2 / 2)
        if not kept > LEAST_KEPT:
            return None
        return replace(self, rows=plain_rows(kept**0.5 * self.rows.matrices["plain"], kept**0.5 * self.rows.y))

    def restored(self, nodes: Nodes, seed: int | None = 0) -> Nodes:
        """The draws with `unpool`, the log weight of the whole over the pool, and with the studies' unknowns.

        With no seed every draw has the same luck, so that the weight is a smooth function.
        """
        rng, length = None if seed is None else np.random.default_rng(seed), max(16, CACHE_SIZE // len(self.whole))
        return joined([self._restored(block, rng) for block in in_blocks(nodes, length)])

    def _restored(self, nodes: Nodes, rng: np.random.Generator | None) -> Nodes:
        pooled = self.rows.log_likelihoods(nodes | {"theta": self._columns(nodes)}).sum(axis=0)
        pooled += self.residuals.log_likelihood(nodes)
        if self.shear:
            nodes, gained = self.shear.applied(nodes)
            pooled -= gained
        if self.unknowns:
            whole, nodes = self.unknowns.integrated(self.whole, nodes, rng)
        else:
            whole = self.whole.log_likelihoods(nodes)
        return nodes | {"unpool": (whole.sum(axis=0) - pooled)[None]}

    def tilted(self, gradient: Array, at: Array) -> Self:
        """With one more row, which adds this gradient to the log likelihood `at` a theta, and hardly any curvature."""
        row = gradient[None] / TILT_GAP
        return replace(self, rows=self.rows.above(plain_rows(row, TILT_GAP + row @ at)))

    def _levelled(self, nodes: Nodes) -> Self:
        """With the rows moved to take the trend out of the weights."""
        steps, draws = STEP * self._columns(nodes).std(axis=1), in_blocks(nodes, 1)
        moves = np.column_stack([np.zeros(self.width), np.diag(steps)])
        found = [self._log_weight_at(self._columns(draw) + moves, draw) for draw in draws[:: len(draws) // 12]]
        here, *beside = np.mean(found, axis=0)
        scaled = (self.rows.matrices["plain"] * self.rows.precisions(typical_draw(nodes)) * steps).toarray()
        moved = np.linalg.lstsq(scaled.T, np.array(beside) - here)[0]
        return replace(self, rows=replace(self.rows, y=self.rows.y + moved))


def _are_many(count: int, design: Design) -> bool:
    width = design.width - design.levels - len(design.shared.left_out)
    return count >= max(FEWEST_SPARE_ROWS + 2 * len(design.shared.effects), 1.5 * width)


def _pooled(rows: NormalRows, design: Design, nodes: Nodes) -> tuple[NormalRows, Residuals]:
    """The same likelihood of theta at the draws' typical tau, and nearly the same at any of them.

    Rows pool only with those whose variance grows alike with tau. Otherwise an effect that rests on very precise
    trials would have tails that the pool never reaches, and the weights would look well and be wrong.
    """
    if design.heterogeneity is None:
        return rows.compressed(), Residuals.joined()
    low, high = np.quantile(nodes["variance"], [0.01, 0.99])
    growth = np.log1p(high * rows.eigenvalue) - np.log1p(low * rows.eigenvalue)
    group = np.where(rows.eigenvalue > 0, np.floor((growth.max() - growth) / ALIKE), -1)
    typical = float(nodes["variance"].mean())
    groups = [rows.only(np.flatnonzero(group == k)) for k in np.unique(group)]
    few, residuals = zip(*(_pooled_group(alike, design.heterogeneity, typical) for alike in groups), strict=True)
    return reduce(NormalRows.above, few), Residuals.joined(residuals)


def _pooled_group(rows: NormalRows, spread: int, variance: float) -> tuple[NormalRows, Residuals]:
    columns = len(np.unique(rows.matrices["plain"].nonzero()[1]))
    if not rows.eigenvalue.any() or len(rows) < 2 * columns + 2:
        return rows.compressed(), Residuals.joined()
    weight = 1 / np.sqrt(1 + variance * rows.eigenvalue)
    matrix, y = sparse.csr_array(rows.matrices["plain"] * weight[:, None]), rows.y * weight
    few, few_y = triangle(matrix, y)
    usual = float(np.average(rows.eigenvalue, weights=weight**2))
    root = np.sqrt(1 + variance * usual)
    used = np.unique(few.nonzero()[1])
    left = y - matrix[:, used] @ np.linalg.lstsq(few[:, used].toarray(), few_y)[0]
    residuals = Residuals.banded(spread, variance, rows.eigenvalue, left, columns)
    return plain_rows(root * few, root * few_y, usual), residuals
