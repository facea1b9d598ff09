"""The one form that every model takes.

Each study has a few coefficients of its own, and rows that depend on those alone. Its first coefficients are
*free*, with independent priors. The rest are *linked*: sums of the shared coefficients, theta, plus random effects.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from crossnma_nb.model.averaging import averaged
from crossnma_nb.model.distributions import Beta, Distribution, Normal, Turner
from crossnma_nb.model.families import LOG, LOGIT, POISSON, Array, Family

Combination = dict[int, float]  # position in theta -> weight

# What multiplies a link, study by study: 1; the multiplicative bias; the share of additive bias that the study
# has; its centred baseline level.
Term = Literal["plain", "scale", "share", "level"]

CACHE_SIZE = 60_000  # numbers per block, so that each pass over rows stays in the processor's cache
MOST_DISCOUNT = 30  # minus the log of the least weight that a biased study can have


def combine(*weighted: tuple[float, Combination]) -> Combination:
    total: Combination = {}
    for factor, combination in weighted:
        for position, weight in combination.items():
            total[position] = total.get(position, 0.0) + factor * weight
    return {position: weight for position, weight in total.items() if weight}


def as_matrix(combinations: Sequence[Combination], width: int) -> sparse.csr_array:
    starts = np.cumsum([0, *map(len, combinations)])
    positions = np.array([position for row in combinations for position in row], dtype=int)
    weights = np.array([weight for row in combinations for weight in row.values()], dtype=float)
    return sparse.csr_array((weights, positions, starts), shape=(len(combinations), width))


@dataclass(frozen=True, eq=False)
class Rows:
    """The likelihood of one study or, with a leading axis on every array, of a stack of like studies.

    A row that is integrated over covariates has `points` consecutive lines in `matrix` and `offset`.
    `residual` is (participants, residual sum of squares) where normal rows estimate their variance.
    A row of event times is for an `interval`, which picks its intercept, and a `group` of like participants;
    `matrix` then has a line for each group alone.
    """

    family: Family
    y: Array
    size: Array
    matrix: Array
    offset: Array
    points: int = 1
    residual: Array | None = None
    group: np.ndarray | None = None
    interval: np.ndarray | None = None

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        first = parts[0]
        arrays = [entry.name for entry in fields(cls) if isinstance(getattr(first, entry.name), np.ndarray)]
        if len(parts) == 1:
            return replace(first, **{name: getattr(first, name)[None] for name in arrays})
        stacked: dict[str, Any] = {name: np.stack([getattr(part, name) for part in parts]) for name in arrays}
        return replace(first, **stacked)

    @property
    def is_gaussian(self) -> bool:
        return self.family.distribution == "normal" and self.residual is None

    def lightened(self) -> Self:
        """Rows of modest counts in single precision: four times as fast, and right to 0.01 in a million rows."""
        is_modest = self.size.max() <= 5000 and self.y.max() <= 1000
        if not (is_modest and self.points == 1 and self.family in (LOGIT, LOG, POISSON)):
            return self
        arrays = ("y", "size", "matrix", "offset")
        return replace(self, **{name: getattr(self, name).astype(np.float32) for name in arrays})

    def lines(self, chosen: slice = slice(None)) -> Array:
        """A stack's design matrix, or these lines of it."""
        if self.group is None or self.interval is None:
            return self.matrix[:, chosen]
        lines = self.matrix[np.arange(len(self.matrix))[:, None], self.group[:, chosen]]
        np.put_along_axis(lines, self.interval[:, chosen, None], 1, axis=2)
        return lines

    def by_interval(self, values: Array) -> Array:
        """A stack's values for each row, as (studies, intervals, lines of `matrix`)."""
        if self.group is None or self.interval is None:
            return values[:, None]
        table = np.zeros((len(values), self.interval.max() + 1, self.matrix.shape[1]), values.dtype)
        table[np.arange(len(values))[:, None], self.interval, self.group] = values
        return table

    def predictors(self, coefficients: Array) -> Iterator[tuple[slice, Array]]:
        """Blocks of a stack's rows, each with its link-scale values: (studies, rows, draws)."""
        for block, eta in self._at_points(coefficients):
            yield block, eta[:, :, 0] if self.points == 1 else averaged(self.family, eta)[0]

    def _at_points(self, coefficients: Array) -> Iterator[tuple[slice, Array]]:
        """The same before any averaging: (studies, rows, points, draws)."""
        studies, _, draws = coefficients.shape
        # An average of many points is as good in single precision, whatever the counts.
        dtype = np.float32 if self.points > 1 else self.matrix.dtype
        coefficients = coefficients.astype(dtype, copy=False)
        step = max(4 if self.points == 1 else 1, CACHE_SIZE // (studies * draws * self.points))
        has_offset = self.offset.any()
        for start in range(0, self.y.shape[-1], step):
            lines = slice(start * self.points, (start + step) * self.points)
            eta = self.lines(lines).astype(dtype, copy=False) @ coefficients
            if has_offset:
                eta += self.offset[:, lines, None]
            yield slice(start, start + step), eta.reshape(studies, -1, self.points, draws)

    def log_likelihood(self, coefficients: Array) -> Array:
        """(studies, coefficients, draws) -> (studies, draws)."""
        return self.log_likelihood_at(self.predictors(coefficients))

    def levels(self, coefficients: Array) -> tuple[Array, Array]:
        """Integrated rows' link-scale values and responses, both (studies, rows, draws)."""
        blocks = [averaged(self.family, eta) for _, eta in self._at_points(coefficients)]
        levels, responses = np.concatenate(blocks, axis=2)
        return levels, responses

    def log_likelihood_at(self, predictors: Iterator[tuple[slice, Array]]) -> Array:
        total = np.zeros(1)
        for block, eta in predictors:
            event_term, size_term = self.family.terms(eta)
            total = total + (self.y[:, None, block] @ event_term - self.size[:, None, block] @ size_term)[:, 0]
        if self.residual is None:
            return total
        participants, squares = self.residual.T[..., None]
        return -participants / 2 * np.log(squares - 2 * total)  # the variance integrated out under a 1/sigma prior


@dataclass(frozen=True, eq=False)
class Study:
    """One study's place in the model."""

    label: str
    rows: Rows
    coefficients: tuple[str, ...]  # their names; the free ones first
    free_priors: tuple[Normal, ...]
    links: dict[Term, list[Combination]]  # a combination for each coefficient; for a free one, it shifts the prior
    loadings: Array  # (linked coefficients, random effects): times the SD and standard normals, the random effects
    saturated: float  # the log likelihood at which the residual deviance is 0
    data_points: int
    arm_events: Array  # or non-events, if fewer: how far from normal each arm's likelihood is
    arm_shifts: Array  # (arms, coefficients): what raises one arm's level alone
    hidden_parameters: float = 0.0  # those integrated out of the likelihood, which pD must count
    level: int | None = None  # the position in theta of its baseline level, under baseline-risk regression
    level_slope: Combination = field(default_factory=dict)  # theta holds its level times 1 + this slope
    keep_draws: bool = False


@dataclass(frozen=True)
class Spread:
    """A standard deviation to be estimated. `unit` turns it into the units of theta."""

    name: str
    prior: Distribution
    typical: float  # where chains start
    unit: float = 1.0

    @property
    def sampled_prior(self) -> Any:
        return self.prior.lognormal if isinstance(self.prior, Turner) else self.prior


@dataclass
class Shared:
    """Theta, the coefficients that studies share, with their priors and the SDs of the model."""

    priors: list[Normal | int] = field(default_factory=list)  # an integer: normal around 0 with that spread
    spreads: list[Spread] = field(default_factory=list)
    prior_rows: list[tuple[Combination, float]] = field(default_factory=list)  # each normal(value, 1)
    vague_rows: int = 0  # how many of those, from the first, are priors of effects and not evidence
    effects: list[int] = field(default_factory=list)  # the positions of the treatments' effects
    prognostic: list[int] = field(default_factory=list)  # those of the prognostic slopes, and of their deviations
    means: dict[int, int] = field(default_factory=dict)  # by spread, the position that its deviations are added to
    by_study: dict[int, dict[str, int]] = field(default_factory=dict)  # by spread, where each study's own deviation is
    left_out: frozenset[int] = frozenset()  # deviations that are not sampled with the rest

    @property
    def independent(self) -> list[int]:
        """Where in theta the coefficients are that are not exchangeable deviations."""
        return [position for position, prior in enumerate(self.priors) if not isinstance(prior, int)]

    @property
    def pooled(self) -> list[int]:
        """Where those deviations are, unless they are left out."""
        return [at for at, prior in enumerate(self.priors) if isinstance(prior, int) and at not in self.left_out]

    def add(self, prior: Normal | int, unit: float = 1.0) -> Combination:
        """A new coefficient. Theta holds it times `unit`, so that theta's scale is that of the outcome."""
        self.priors.append(Normal(prior.mean * unit, prior.sd * unit) if isinstance(prior, Normal) else prior)
        return {len(self.priors) - 1: 1 / unit}

    def add_spread(self, spread: Spread) -> int:
        self.spreads.append(spread)
        return len(self.spreads) - 1


@dataclass(frozen=True, eq=False)
class BiasStructure:
    """How bias sets each study's terms and variance. Lists run over studies; integers are spreads."""

    groups: np.ndarray  # studies of one group share their mean bias, and group 0 has none
    probabilities: list[Beta]
    covariate: Array | None  # standardised; it replaces `probabilities`
    log_odds: tuple[Combination, Combination] | None  # intercept and slope on that covariate
    indicator: bool  # a study is biased or not; otherwise it has the share of bias that is its probability
    log_ratio: list[Combination] | None
    log_ratio_spread: int | None
    spread: int | None
    weight: float | None


@dataclass(frozen=True, eq=False)
class Design:
    """A whole model, ready to sample."""

    studies: list[Study]
    shared: Shared
    heterogeneity: int | None  # tau's place among the spreads
    bias: BiasStructure | None = None
    level_centre: float = 0.0

    @property
    def width(self) -> int:
        return len(self.shared.priors)

    @property
    def levels(self) -> int:
        """How many of theta's last elements are studies' baseline levels: one for each study, or none."""
        return 0 if self.studies[0].level is None else len(self.studies)

    @property
    def lines(self) -> np.ndarray:
        """How many predictors each study has: one for each row, or for each point of an integrated row."""
        return np.array([study.rows.offset.size for study in self.studies])

    def without_levels(self) -> Self:
        """With theta cut short before them. The studies' links are not cut."""
        shared = replace(self.shared, priors=self.shared.priors[: self.width - self.levels])
        return replace(
            self, shared=shared, studies=[replace(study, level=None, level_slope={}) for study in self.studies]
        )

    def rows_of(self, positions: np.ndarray) -> Rows:
        """These like studies' rows as a stack, in full precision."""
        return Rows.stack([self.studies[position].rows for position in positions])


@cache
def arm_shifts(coefficients: tuple[str, ...]) -> Array:
    """`Study.arm_shifts`, from the names of its coefficients."""
    kinds = np.array([name.partition("[")[0] for name in coefficients])
    others = np.eye(len(kinds))[kinds == "contrast"]
    return np.vstack([(kinds == "intercept") - others.sum(axis=0), others])


@cache
def effect_loadings(random: tuple[bool, ...], from_empty_arm: bool) -> Array:
    """Random effects with variance 1 and correlation 1/2, in the coefficients that have them."""
    count = sum(random)
    root = np.linalg.cholesky((np.eye(count) + 1) / 2)
    if from_empty_arm:  # the first is against the reference, and the others against the first
        root[1:] -= root[:1]
    loadings = np.zeros((len(random), count))
    loadings[list(random)] = root
    return loadings
