"""The studies' summaries as rows in theta, which is what JAGS is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crossnma_nb.engine.nodes import Nodes, predicted, study_variance
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.model.design import Term
from crossnma_nb.model.families import Array

ROW_COST = 8  # a row costs JAGS about as much as this many more entries


def block_diagonal(blocks: Array) -> sparse.csr_array:
    count, height, width = blocks.shape
    columns = np.broadcast_to(np.arange(count * width).reshape(count, 1, width), blocks.shape)
    starts = np.arange(count * height + 1) * width
    return sparse.csr_array((blocks.ravel(), columns.ravel(), starts), shape=(count * height, count * width))


@dataclass(frozen=True, eq=False)
class NormalRows:
    """Summaries in terms of theta: `y ~ normal(sum of factor * matrices[term] @ theta, 1 + variance * eigenvalue)`."""

    y: Array
    eigenvalue: Array
    study: np.ndarray
    matrices: dict[Term, sparse.csr_array]

    def __len__(self) -> int:
        return len(self.y)

    def only(self, rows: np.ndarray) -> NormalRows:
        matrices = {term: matrix[rows] for term, matrix in self.matrices.items()}
        return NormalRows(self.y[rows], self.eigenvalue[rows], self.study[rows], matrices)

    def above(self, other: NormalRows) -> NormalRows:
        width = self.matrices["plain"].shape[1]
        matrices = stacked_links([(len(rows), rows.matrices) for rows in (self, other)], width)
        return NormalRows(
            np.r_[self.y, other.y], np.r_[self.eigenvalue, other.eigenvalue], np.r_[self.study, other.study], matrices
        )

    def means(self, nodes: Nodes) -> Array:
        """(rows, draws)."""
        return predicted(self.matrices, self.study, nodes)

    def precisions(self, nodes: Nodes) -> Array:
        return 1 / (1 + study_variance(nodes, self.study) * self.eigenvalue[:, None])

    def log_likelihoods(self, nodes: Nodes) -> Array:
        precision = self.precisions(nodes)
        return (np.log(precision) - precision * (self.y[:, None] - self.means(nodes)) ** 2) / 2

    def by_study(self, count: int) -> sparse.csr_array:
        """What sums values over each study's rows."""
        return sparse.csr_array((np.ones(len(self)), (self.study, np.arange(len(self)))), (count, len(self)))

    def informed(self, count: int, term: Term) -> sparse.csr_array:
        """(studies, theta): whether a study's rows depend on an element through this term."""
        nothing = sparse.csr_array(next(iter(self.matrices.values())).shape)
        return self.by_study(count) @ abs(self.matrices.get(term, nothing)) > 0

    def recombined(self, combine: Callable[[np.ndarray], Array]) -> NormalRows:
        """Independent combinations of each study's rows.

        Given the places of some (studies, rows), `combine` returns (studies, combinations, rows) whose errors are
        independent, with variance 1. They are then turned until their random effects are independent too.
        """
        order, heights = np.argsort(self.study, kind="stable"), np.bincount(self.study)
        turns, eigenvalues, studies = [], [], []
        for height in np.unique(heights[heights > 0]):
            at = order[heights[self.study[order]] == height].reshape(-1, height)
            combined = combine(at)
            values, vectors = np.linalg.eigh((combined * self.eigenvalue[at][:, None]) @ combined.mT)
            turns.append(block_diagonal(vectors.mT @ combined) @ sparse.eye_array(len(self), format="csr")[at.ravel()])
            eigenvalues.append(np.where(values > 1e-12 * values[:, -1:], values, 0).ravel())
            studies.append(self.study[at[:, : combined.shape[1]]].ravel())
        turn = sparse.vstack(turns, "csr")
        matrices = {term: turn @ matrix for term, matrix in self.matrices.items()}
        return NormalRows(turn @ self.y, np.concatenate(eigenvalues), np.concatenate(studies), matrices)

    def compressed(self) -> NormalRows:
        """The same likelihood, with the rows that have no random effect and no factor pooled into fewer."""
        factors = sum((abs(matrix).sum(axis=1) for term, matrix in self.matrices.items() if term != "plain"), 0)
        is_fixed = self.eigenvalue + factors == 0
        if "plain" not in self.matrices or not is_fixed.any():
            return self
        fixed = self.matrices["plain"][np.flatnonzero(is_fixed)]
        columns = len(np.unique(fixed.nonzero()[1]))
        if columns * (ROW_COST + columns / 2) >= ROW_COST * fixed.shape[0] + fixed.count_nonzero():
            return self
        return self.only(np.flatnonzero(~is_fixed)).above(plain_rows(*triangle(fixed, self.y[is_fixed])))


def plain_rows(matrix: Array | sparse.csr_array, y: Array, eigenvalue: float = 0.0) -> NormalRows:
    """Rows that belong to no one study."""
    return NormalRows(y, np.full(len(y), eigenvalue), np.zeros(len(y), dtype=int), {"plain": sparse.csr_array(matrix)})


def triangle(matrix: sparse.csr_array, y: Array) -> tuple[sparse.csr_array, Array]:
    """Rows of variance 1 as no more rows than they have columns in use, with the same least squares."""
    columns = np.unique(matrix.nonzero()[1])
    upper = np.linalg.qr(np.column_stack([matrix[:, columns].toarray(), y]), mode="r")[: len(columns)]
    return sparse.csr_array(upper[:, :-1]) @ sparse.eye_array(matrix.shape[1], format="csr")[columns], upper[:, -1]


def stacked_links(
    parts: Sequence[tuple[int, dict[Term, sparse.csr_array]]], width: int
) -> dict[Term, sparse.csr_array]:
    """Links of several stacks, each given with its height, one below the other."""
    terms = dict.fromkeys(term for _, links in parts for term in links)
    return {
        term: sparse.vstack([links.get(term, sparse.csr_array((height, width))) for height, links in parts], "csr")
        for term in terms
    }


def normal_rows(stacks: Sequence[Stack], width: int, effects_only: bool = False) -> NormalRows:
    """The rows that say something about theta or the variance; or exactly one row for each random effect."""
    y: list[Array] = [np.empty(0)]
    eigenvalue: list[Array] = [np.empty(0)]
    study, parts = [np.empty(0, dtype=int)], []
    for stack in stacks:
        summary, height = stack.summary, stack.effects if effects_only else None
        whiten = summary.whiten[:, :height]
        # Rounding errors would make JAGS think that rows depend on coefficients which they do not.
        whiten = whiten * (np.abs(whiten) > 1e-11 * np.abs(summary.whiten).max(axis=1, keepdims=True))
        whiten = block_diagonal(np.pad(whiten, ((0, 0), (0, 0), (stack.free, 0))))
        y.append(summary.y[:, :height].ravel())
        eigenvalue.append(summary.eigenvalues[:, :height].ravel())
        study.append(np.repeat(stack.members, len(y[-1]) // len(stack.members)))
        parts.append((len(y[-1]), {term: whiten @ link for term, link in stack.links.items()}))
    matrices, eigenvalues = stacked_links(parts, width), np.concatenate(eigenvalue)
    reach = sum((abs(matrix).sum(axis=1) for matrix in matrices.values()), np.sqrt(eigenvalues))
    kept = np.flatnonzero(effects_only | (reach > 1e-12 * reach.max(initial=0)))
    return NormalRows(np.concatenate(y), eigenvalues, np.concatenate(study), matrices).only(kept)
