"""Studies of one shape, stacked so that NumPy treats them all at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from crossnma_nb.engine.integrated import linearised, prior_moved
from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.risk_sets import RiskSets
from crossnma_nb.engine.sites import Sites, crude_sites, updated_sites
from crossnma_nb.engine.summary import Summary, summary_of, with_prior
from crossnma_nb.model.design import Design, Rows, Term, as_matrix
from crossnma_nb.model.families import LOG, LOGIT, POISSON, Array

MOST_LINES = 2000  # in a stack of several studies, so that the work on it stays in the processor's cache
LONG = 24  # lines, from which JAGS is faster with a study as one vector
MANY_EVENTS = 100  # for each free coefficient; with more, one point weighs a study about as well as two
SPARSE_EVENTS = 4  # with fewer in an arm, the likelihood's tail is too heavy for a normal proposal


class Rule(NamedTuple):
    """The draws of a study's own coefficients that its weight is averaged over."""

    points: int
    tails: float = 0.0  # the scale of a lattice of logistic points; 0 for normal ones, in antithetic pairs
    weighs: bool = True

    def finer(self) -> Rule:
        """The next rule to try on a noisy weight, or this one where there is none."""
        if not self.weighs or self.points == 144:
            return self
        if self.points < 6:
            return Rule(2 if self.points == 1 else 6)
        return Rule(min(count for count in (21, 55, 144) if count > self.points), self.tails or SPARSE.tails)


EXACT = Rule(0, weighs=False)  # JAGS holds the study's own likelihood
UNWEIGHTED = Rule(1, weighs=False)
VERY_DENSE = Rule(1)
DENSE = Rule(2)
SPARSE = Rule(8, 0.6)  # a little wider than a standard normal, with tails heavy enough for one event
SPARSE_WITH_SLOPES = Rule(21, 0.9)  # a few events can all but separate on a covariate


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
    risk_sets: RiskSets | None
    sites: Sites | None  # dropped once tuning is over, except for integrated arms
    summary: Summary
    rule: Rule
    keep_draws: bool
    anchor: Nodes | None = None  # where its weights are measured from, if anywhere: see `proposal.conditional`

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
    def lines(self) -> int:
        """How many predictors each study's weight takes."""
        return self.risk_sets.matrix.shape[1] if self.risk_sets else self.rows.offset.shape[1]

    @property
    def evaluations(self) -> int:
        """How often a draw's weight takes the likelihood."""
        return self.rule.points * (2 if self.anchor else 1)

    @property
    def likelihood(self) -> tuple[str, str]:
        """Its name, and the form in which JAGS takes it."""
        rows = self.rows
        is_long = rows.matrix.shape[1] >= LONG and rows.family in (LOGIT, LOG, POISSON)
        form = "integrated" if rows.points > 1 else "people" if is_long else "rows"
        return "student" if rows.residual is not None else rows.family.name, form

    @property
    def has_linked_priors(self) -> bool:
        return any(np.diff(link.indptr).reshape(-1, self.size)[:, : self.free].any() for link in self.links.values())

    def split(self, chosen: np.ndarray, changed: Self) -> list[Self]:
        """The chosen studies as they are in `changed`, and the rest as they were."""
        if not chosen.any() or chosen.all():
            return [changed if chosen.any() else self]
        return [changed._only(chosen), self._only(~chosen)]

    def _only(self, chosen: np.ndarray) -> Self:
        lines = np.flatnonzero(np.repeat(chosen, self.size))
        links = {term: link[lines] for term, link in self.links.items()}
        anchor = self.anchor and {name: values[chosen] for name, values in self.anchor.items()}
        return replace(_selected(self, chosen), links=links, anchor=anchor)

    def refined(self, mean: Array, covariance: Array, expected: Array) -> Self:
        """Summarised afresh, for where the coefficients have turned out to lie. `expected` lacks random effects."""
        assert self.sites is not None
        sites = updated_sites(self.rows, self.sites, mean, covariance)
        if self.rows.points > 1:
            expected = np.hstack([mean[:, : self.free], expected[:, self.free :]])
            sites = replace(sites, linear=linearised(self.rows, mean, expected))
        return self._with_sites(sites, mean)

    def for_sampling(self) -> Self:
        """Without what only the pilot needs, since every stretch of every chain is sent a copy."""
        if self.risk_sets is None or self.rule == EXACT:
            return replace(self, sites=self.sites if self.rows.points > 1 else None, risk_sets=None)
        return replace(self, sites=None, rows=_selected(self.rows, np.s_[:, :0]))

    def afresh(self) -> Self:
        """Under the rule that it started with."""
        first = _first_rule(float(self.arm_events.min()), self.free)
        return replace(self, rule=first, anchor=None) if self.rule.weighs else self

    def flattened(self, mean: Array, kept: Array) -> Self:
        """With only a share, `kept`, of each of the (studies, arms)' curvature, and the same slope at `mean`."""
        assert self.sites is not None
        sites, lines = self.sites, self.sites.linear.lines()
        moves = np.abs(lines @ self.arm_shifts.swapaxes(1, 2))
        in_arm = moves > 1e-6 * moves.max(axis=(1, 2), keepdims=True)
        share = np.where(in_arm, kept[:, None], 1).min(axis=2)
        eta = np.matvec(lines, mean) + sites.linear.offset
        # With almost no curvature left, the Monte Carlo error in the slope would carry the summary far away.
        slope = (sites.shift - sites.precision * eta) * np.minimum(1, 10 * share)
        precision = share * sites.precision
        return self._with_sites(replace(sites, precision=precision, shift=slope + precision * eta), mean)

    def _with_sites(self, sites: Sites, centre: Array) -> Self:
        information, score = sites.quadratic()
        if self.rows.points > 1:
            moved = prior_moved(self.rows, sites.linear, self.free_mean[:, :1], self.free_precision[:, :1])
            information, score = information + moved[0], score + moved[1]
        summary = summary_of(information, score, centre, self.free_mean, self.free_precision, self.loadings)
        return replace(self, sites=sites, summary=summary)


def _selected(record: Any, chosen: Any) -> Any:
    values = {entry.name: getattr(record, entry.name) for entry in fields(record)}
    arrays = {name: value[chosen] for name, value in values.items() if isinstance(value, np.ndarray)}
    nested = {
        name: _selected(value, chosen)
        for name, value in values.items()
        if isinstance(value, (Rows, RiskSets, Sites, Summary))
    }
    return replace(record, **arrays, **nested)


def exact_stacks(stacks: Sequence[Stack]) -> list[Stack]:
    """In the order that their coefficients have in the node `own`."""
    return sorted((stack for stack in stacks if stack.rule == EXACT), key=lambda stack: stack.likelihood)


def stack_studies(design: Design) -> list[Stack]:
    groups: dict[tuple, list[int]] = {}
    for position, study in enumerate(design.studies):
        rows = study.rows
        shape = rows.matrix.shape, rows.points, study.loadings.shape, rows.residual is None, study.keep_draws
        hazards = None if rows.interval is None else (rows.interval.size, rows.interval.max())
        is_sparse = _is_sparse(float(study.arm_events.min()), len(study.free_priors))
        groups.setdefault((rows.family.name, shape, study.arm_shifts.shape, hazards, is_sparse), []).append(position)
    stacks = []
    for alike in groups.values():
        most = MOST_LINES // int(np.clip(design.studies[alike[0]].rows.offset.size, 30, MOST_LINES))
        for members in np.array_split(alike, ceil(len(alike) / most)):
            stacks.append(_stack(design, members))
    return stacks


def _stack(design: Design, members: np.ndarray) -> Stack:
    studies = [design.studies[j] for j in members]
    rows, first = design.rows_of(members).lightened(), studies[0]
    unlinked: list = [{}] * len(first.coefficients)
    links = {
        term: as_matrix([link for study in studies for link in study.links.get(term, unlinked)], design.width)
        for term in dict.fromkeys(term for study in studies for term in study.links)
    }
    free_mean = np.array([[prior.mean for prior in study.free_priors] for study in studies], dtype=float)
    free_precision = np.array([[prior.sd**-2 for prior in study.free_priors] for study in studies], dtype=float)
    loadings = np.stack([study.loadings for study in studies])
    arm_events = np.stack([study.arm_events for study in studies])
    sites, centre = _fitted_alone(rows, free_mean, free_precision)
    stack = Stack(
        members=members,
        rows=rows,
        links=links,
        free_mean=free_mean,
        free_precision=free_precision,
        loadings=loadings,
        arm_events=arm_events,
        arm_shifts=np.stack([study.arm_shifts for study in studies]),
        risk_sets=RiskSets.of(rows, free_precision),
        sites=sites,
        summary=summary_of(*sites.quadratic(), centre, free_mean, free_precision, loadings),
        rule=_first_rule(float(arm_events.min()), free_mean.shape[1]),
        keep_draws=first.keep_draws,
    )
    return replace(stack, rule=UNWEIGHTED) if rows.is_gaussian and not stack.has_linked_priors else stack


def _is_sparse(fewest_events: float, free: int) -> bool:
    """A study's own slopes share its events."""
    return fewest_events < SPARSE_EVENTS * min(max(free, 1), 3)


def _first_rule(fewest_events: float, free: int) -> Rule:
    if _is_sparse(fewest_events, free):
        return SPARSE if free < 2 else SPARSE_WITH_SLOPES
    return DENSE if fewest_events < MANY_EVENTS * max(free, 1) else VERY_DENSE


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
        information, score = with_prior(*with_prior(*sites.quadratic(), anchor, ridge), free_mean, free_precision)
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
