"""A study's data as likelihood rows, whatever its format. Participants are collapsed without loss."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import digamma

from crossnma_nb.errors import InputError
from crossnma_nb.model.design import Rows
from crossnma_nb.model.families import CLOGLOG, LOG, NORMAL, POISSON, Array, Family

Columns = dict[str, np.ndarray]

MOST_PIECES = 12
EVENTS_PER_PIECE = 10


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Rows whose coefficients are: the intercepts, the first arm's slopes, then for each other arm its
    contrast and the contrasts of its slopes."""

    rows: Rows
    intercepts: int
    saturated: float
    data_points: int
    arm_events: Array
    hidden_parameters: float = 0.0
    knots: tuple[float, ...] = ()  # where a piecewise hazard changes


def _matrix(intercepts: Array, arm: np.ndarray, covariates: Array, arms: int) -> Array:
    own = np.column_stack([np.ones(len(arm)), covariates])
    return np.column_stack([intercepts, covariates, *(own * (arm == other)[:, None] for other in range(1, arms))])


def _standard_normal(matrix: Array, values: Array, residual: Array | None = None) -> Rows:
    return Rows(NORMAL, np.zeros(len(values)), np.ones(len(values)), matrix, -values, residual=residual)


def arm_events(family: Family, arms: Columns) -> Array:
    if family is NORMAL:
        return np.full(len(arms["level"]), np.inf)
    events = arms["events"]
    if family is POISSON:
        return events
    # Under the log link, an arm with only events is held by the wall at a risk of 1, and has no flat tail.
    return np.minimum(events, np.maximum(arms["n"] - events, family is LOG))


def from_contrasts(arms: Columns) -> Likelihood:
    """`arms` has each arm's `level` and `variance`; contrasts are against the first, whichever was baseline."""
    covariance = np.diag(arms["variance"][1:]) + arms["variance"][0]
    whiten = solve_triangular(np.linalg.cholesky(covariance), np.eye(len(covariance)), lower=True)
    rows = _standard_normal(whiten, whiten @ (arms["level"][1:] - arms["level"][0]))
    return Likelihood(rows, 0, 0.0, len(covariance), arm_events(NORMAL, arms))


def from_arms(family: Family, arms: Columns, covariates: Array | None = None) -> Likelihood:
    """`covariates`, shaped (arms, points, covariates), are the points that each arm is averaged over."""
    count = len(arms["level"])
    covariates = np.empty((count, 1, 0)) if covariates is None else covariates
    points = covariates.shape[1]
    arm = np.repeat(np.arange(count), points)
    matrix = _matrix(np.ones(len(arm)), arm, covariates.reshape(len(arm), -1), count)
    rows = arm_rows(family, arms, matrix)
    return Likelihood(rows, 1, family.saturated(rows.y, rows.size), count, arm_events(family, arms))


def arm_rows(family: Family, arms: Columns, matrix: Array) -> Rows:
    """`matrix` has the same number of lines for each arm."""
    count = len(arms["level"])
    points = len(matrix) // count
    if family is NORMAL:  # a linear model's average is its value at the mean
        se = np.sqrt(arms["variance"])
        return _standard_normal(matrix.reshape(count, points, -1).mean(axis=1) / se[:, None], arms["level"] / se)
    offset = np.log(np.nan_to_num(arms["time"], nan=1.0)) if family is CLOGLOG else np.zeros(count)
    size = arms["exposure" if family is POISSON else "n"]
    return Rows(family, arms["events"], size, matrix, np.repeat(offset, points), points)


def from_participants(label: str, family: Family, arms: Columns, people: Columns, covariates: Array) -> Likelihood:
    """`people["arm"]` counts from 0 within the study."""
    arm, y, count = people["arm"], people["outcome"], len(arms["level"])
    if family is NORMAL:
        return _from_values(label, _matrix(np.ones(len(y)), arm, covariates, count), y, count)
    if family is CLOGLOG:
        return _from_times(arms, people, covariates)
    size = people["exposure"] if family is POISSON else np.ones(len(y))
    first, group = _groups(arm, covariates)
    matrix = _matrix(np.ones(len(first)), arm[first], covariates[first], count)
    rows = Rows(family, np.bincount(group, y), np.bincount(group, size), matrix, np.zeros(len(first)))
    return Likelihood(rows, 1, family.saturated(y, size), len(y), arm_events(family, arms))


def _groups(arm: np.ndarray, covariates: Array) -> tuple[np.ndarray, np.ndarray]:
    """Participants alike in arm and covariates: one member of each group, and each person's group."""
    order = np.lexsort((*covariates.T, arm))
    is_new = np.r_[True, np.diff(np.column_stack([arm, covariates])[order], axis=0).any(axis=1)]
    group = np.empty(len(arm), dtype=int)
    group[order] = np.cumsum(is_new) - 1
    return order[is_new], group


def _from_values(label: str, matrix: Array, values: Array, arms: int) -> Likelihood:
    """Least squares' sufficient statistics: one row per coefficient, and the residual sum of squares."""
    basis, singular, directions = np.linalg.svd(matrix, full_matrices=False)
    kept = singular > 1e-9 * singular[0]
    projected = basis[:, kept].T @ values
    squares = float(np.sum((values - basis[:, kept] @ projected) ** 2))
    count, freedom = len(values), len(values) - int(kept.sum())
    if freedom < 1 or squares <= 1e-20 * float(values @ values):
        raise InputError(
            f"Study {label}: its arms and covariates fit its {count} participants perfectly, so its residual "
            "variance cannot be estimated. Use fewer covariates, or exclude it."
        )
    rows = _standard_normal(singular[kept, None] * directions[kept], projected, np.array([count, squares]))
    # With these constants the deviance is sum(residual² / sigma²) + n log sigma², averaged over sigma.
    saturated = count / 2 * (1 - np.log(2) - digamma(count / 2))
    hidden = count * (np.log(count / 2) - digamma(count / 2))
    # With few degrees of freedom the likelihood has heavy tails, as it has with few events.
    return Likelihood(rows, 1, saturated, count, np.full(arms, freedom // 8), hidden_parameters=hidden)


def hazard_knots(event_times: Array) -> Array:
    """Cuts with about as many events between them, rounded so that none is a participant's time."""
    pieces = int(np.clip(len(event_times) // EVENTS_PER_PIECE, 1, MOST_PIECES))
    cuts = np.quantile(event_times, np.arange(1, pieces) / pieces)
    knots: list[float] = []
    for cut in (float(f"{cut:.2g}") for cut in cuts):
        since = np.sum((event_times > (knots[-1] if knots else -1)) & (event_times <= cut))
        if cut > 0 and min(since, np.sum(event_times > cut)) >= EVENTS_PER_PIECE / 2:
            knots.append(cut)
    return np.array(knots)


def _from_times(arms: Columns, people: Columns, covariates: Array) -> Likelihood:
    """Piecewise-exponential hazards: a Poisson row for each group of like participants in each interval."""
    time, status = people["time"], people["outcome"]
    time = np.maximum(time, time[time > 0].min() / 2)  # an event at time 0 still took some time
    knots = hazard_knots(time[status == 1])
    edges = np.r_[0, knots, np.inf]
    first, group = _groups(people["arm"], covariates)
    last_piece = np.searchsorted(knots, time)
    pieces = range(len(knots) + 1)
    at_risk = np.array([np.bincount(group, np.clip(time, *edges[k : k + 2]) - edges[k]) for k in pieces])
    events = np.array([np.bincount(group, status * (last_piece == k)) for k in pieces])
    # Small types that lose nothing, since a million people have several million rows.
    piece, member = np.nonzero(at_risk)
    piece, member, events = piece.astype(np.int8), member.astype(np.int32), events.astype(np.float32)
    matrix = _matrix(np.zeros((len(first), len(pieces))), people["arm"][first], covariates[first], len(arms["n"]))
    offset = np.zeros(len(piece), np.float32)
    rows = Rows(POISSON, events[piece, member], at_risk[piece, member], matrix, offset, group=member, interval=piece)
    saturated = POISSON.saturated(status, time)
    return Likelihood(rows, len(pieces), saturated, len(time), arm_events(POISSON, arms), knots=tuple(knots))
