"""Studies of one shape, stacked so that NumPy treats them all at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from crossnma_nb.engine.sites import Sites, crude_sites, updated_sites
from crossnma_nb.engine.summary import Summary, summarise, with_prior
from crossnma_nb.model.design import Design, Rows, Study, Term, as_matrix
from crossnma_nb.model.families import Array

SPARSE_EVENTS = 4  # with fewer in an arm, the likelihood's tail is too heavy for a normal proposal


WIDENING = 2.5  # of the variance: an arm with one event then has under 0.1% of its likelihood out of reach


class Rule(NamedTuple):
    """The draws of a study's own coefficients that its weight is averaged over."""

    points: int
    heavy: bool = False  # a lattice with logistic tails, rather than antithetic normal pairs


UNWEIGHTED = Rule(1)
EXACT = Rule(0)  # JAGS holds the study's own likelihood
FINER = {
    Rule(2): Rule(6),
    Rule(6): Rule(21, True),
    Rule(8, True): Rule(21, True),
    Rule(21, True): Rule(55, True),
    Rule(55, True): Rule(144, True),
}


@dataclass(frozen=True, eq=False)
class Stack:
    """Every array's first axis runs over the studies. `links` has a row for each coefficient of each."""

    members: np.ndarray  # positions in the design's studies
    rows: Rows
    links: dict[Term, sparse.csr_array]
    free_mean: Array
    free_precision: Array
    loadings: Array
    arm_events: Array
    arm_shifts: Array
    sites: Sites | None  # dropped once tuning is over
    summary: Summary
    rule: Rule
    keep_draws: bool

    @property
    def size(self) -> int:
        return self.rows.matrix.shape[2]

    @property
    def free(self) -> int:
        return self.free_mean.shape[1]

    @property
    def effects(self) -> int:
        return self.loadings.shape[2]

    @property
    def has_linked_priors(self) -> bool:
        return any(
            np.diff(link.indptr).reshape(-1, self.size)[:, : self.free].any() for link in self.links.values()
        )

    def split(self, chosen: np.ndarray, rule: Rule) -> list[Self]:
        """The chosen studies under another rule, and the rest as they were."""
        if not chosen.any() or chosen.all():
            return [replace(self, rule=rule) if chosen.any() else self]
        return [replace(self._only(chosen), rule=rule), self._only(~chosen)]

    def _only(self, chosen: np.ndarray) -> Self:
        lines = np.flatnonzero(np.repeat(chosen, self.size))
        return replace(
            _selected(self, chosen), links={term: link[lines] for term, link in self.links.items()}
        )

    def refined(self, mean: Array, covariance: Array) -> Self:
        """Summarised afresh, for where the coefficients have turned out to lie."""
        assert self.sites is not None
        sites = updated_sites(self.rows, self.sites, mean, covariance)
        summary = summarise(*sites.quadratic(), mean, self.free_mean, self.free_precision, self.loadings)
        return replace(self, sites=sites, summary=summary)

    def widened(self, arms: np.ndarray) -> Self:
        """With a wider summary for the levels of some (studies, arms), so that it reaches into their tails."""
        information, slope, centre = self.summary.information, self.summary.slope, self.summary.centre
        for shift, chosen in zip(self.arm_shifts.swapaxes(0, 1), arms.T, strict=True):
            pull = np.matvec(information, shift)
            share = chosen * (1 - 1 / WIDENING) / np.vecdot(pull, shift)
            information = information - share[:, None, None] * pull[:, :, None] * pull[:, None, :]
            slope = slope - (share * np.vecdot(slope, shift))[:, None] * pull
        score = slope + np.matvec(information, centre)
        summary = summarise(information, score, centre, self.free_mean, self.free_precision, self.loadings)
        return replace(self, summary=summary)


def _selected(record: Any, chosen: np.ndarray) -> Any:
    values = {entry.name: getattr(record, entry.name) for entry in fields(record)}
    arrays = {name: value[chosen] for name, value in values.items() if isinstance(value, np.ndarray)}
    nested = {
        name: _selected(value, chosen)
        for name, value in values.items()
        if isinstance(value, (Rows, Sites, Summary))
    }
    return replace(record, **arrays, **nested)


def stack_studies(design: Design) -> list[Stack]:
    groups: dict[tuple, list[int]] = {}
    for position, study in enumerate(design.studies):
        rows = study.rows
        shape = rows.matrix.shape, rows.points, study.loadings.shape, rows.residual is None, study.keep_draws
        groups.setdefault(
            (rows.family.name, shape, study.arm_shifts.shape, study.arm_events.min() < SPARSE_EVENTS), []
        ).append(position)
    return [
        _stack([design.studies[j] for j in members], members, design.width) for members in groups.values()
    ]


def _stack(studies: Sequence[Study], members: list[int], width: int) -> Stack:
    rows, first = Rows.stack([study.rows for study in studies]), studies[0]
    unlinked: list = [{}] * len(first.coefficients)
    links = {
        term: as_matrix([link for study in studies for link in study.links.get(term, unlinked)], width)
        for term in dict.fromkeys(term for study in studies for term in study.links)
    }
    free_mean = np.array([[prior.mean for prior in study.free_priors] for study in studies], dtype=float)
    free_precision = np.array(
        [[prior.sd**-2 for prior in study.free_priors] for study in studies], dtype=float
    )
    loadings = np.stack([study.loadings for study in studies])
    sites, centre = _fitted_alone(rows, free_mean, free_precision)
    stack = Stack(
        members=np.array(members),
        rows=rows,
        links=links,
        free_mean=free_mean,
        free_precision=free_precision,
        loadings=loadings,
        arm_events=np.stack([study.arm_events for study in studies]),
        arm_shifts=np.stack([study.arm_shifts for study in studies]),
        sites=sites,
        summary=summarise(*sites.quadratic(), centre, free_mean, free_precision, loadings),
        rule=Rule(8, heavy=True) if first.arm_events.min() < SPARSE_EVENTS else Rule(2),
        keep_draws=first.keep_draws,
    )
    return replace(stack, rule=UNWEIGHTED) if rows.is_gaussian and not stack.has_linked_priors else stack


def _fitted_alone(rows: Rows, free_mean: Array, free_precision: Array) -> tuple[Sites, Array]:
    """Sites for each study by itself, under a weak ridge that stands in for the rest of the network."""
    sites = crude_sites(rows)
    mean = np.zeros(rows.matrix.shape[::2])
    if rows.family.distribution == "normal":
        information, score = sites.quadratic()
        return sites, np.matvec(np.linalg.pinv(information, hermitian=True), score)
    # An integrated study cannot see its slopes, which wait at 0 until the network has been sampled.
    anchor, ridge = mean, np.full_like(mean, 1e-3)
    for step in range(30):
        information, score = with_prior(
            *with_prior(*sites.quadratic(), anchor, ridge), free_mean, free_precision
        )
        covariance, previous = np.linalg.inv(information), mean
        mean = np.matvec(covariance, score)
        change = np.abs(mean - previous) / np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        if rows.points > 1 or (step > 1 and change.max() < 0.03):
            break
        if step == 0:
            anchor, ridge = mean, np.full_like(mean, 1 / 3**2)
        else:
            sites = updated_sites(rows, sites, mean, covariance)
    return sites, mean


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


def stacked_links(
    parts: Sequence[tuple[int, dict[Term, sparse.csr_array]]], width: int
) -> dict[Term, sparse.csr_array]:
    """Links of several stacks, each given with its height, one below the other."""
    terms = dict.fromkeys(term for _, links in parts for term in links)
    return {
        term: sparse.vstack(
            [links.get(term, sparse.csr_array((height, width))) for height, links in parts], "csr"
        )
        for term in terms
    }


def normal_rows(stacks: Sequence[Stack], width: int, effects_only: bool = False) -> NormalRows:
    """The rows that say something about theta or the variance; or exactly one row for each random effect."""
    y: list[Array] = [np.empty(0)]
    eigenvalue: list[Array] = [np.empty(0)]
    study, parts = [np.empty(0, dtype=int)], []
    for stack in stacks:
        summary, height = stack.summary, stack.effects if effects_only else None
        whiten = block_diagonal(np.pad(summary.whiten[:, :height], ((0, 0), (0, 0), (stack.free, 0))))
        y.append(summary.y[:, :height].ravel())
        eigenvalue.append(summary.eigenvalues[:, :height].ravel())
        study.append(np.repeat(stack.members, len(y[-1]) // len(stack.members)))
        parts.append((len(y[-1]), {term: whiten @ link for term, link in stack.links.items()}))
    matrices, eigenvalues = stacked_links(parts, width), np.concatenate(eigenvalue)
    reach = sum((abs(matrix).sum(axis=1) for matrix in matrices.values()), np.sqrt(eigenvalues))
    kept = np.flatnonzero(effects_only | (reach > 1e-12 * reach.max(initial=0)))
    return NormalRows(
        np.concatenate(y)[kept],
        eigenvalues[kept],
        np.concatenate(study)[kept],
        {term: matrix[kept] for term, matrix in matrices.items()},
    )
