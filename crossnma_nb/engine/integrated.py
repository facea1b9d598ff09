"""Aggregate studies whose arms are averaged over covariates: their linear stand-in, and their intercept's prior.

Steep slopes leave an intercept more room to give the same averages, so a prior on it would favour them once for every
study. The prior is therefore on the *plain* intercept, which would give the arms' mean level with everyone at their
arm's mean. Its Jacobian is taken as the geometric mean of the arms' responses, which favours no arm.
"""

from dataclasses import replace

import numpy as np

from crossnma_nb.model.design import Rows
from crossnma_nb.model.families import Array

MOST_NEWTON_STEPS = 12
STRAIGHT = 0.02  # over a shorter move of the intercept, an arm's level leaves its tangent by under 0.0001
NUDGE = 0.02  # of a coefficient, for a gradient that single precision does not spoil


def at_means(rows: Rows) -> Rows:
    """With everyone at their arm's mean, which is exact while the slopes are 0."""
    if rows.points == 1:
        return rows
    matrix, offset = rows.matrix.reshape(*rows.y.shape, rows.points, -1), rows.offset[:, :: rows.points]
    return replace(rows, matrix=matrix.mean(axis=2), offset=offset, points=1)


def linearised(rows: Rows, mean: Array, expected: Array) -> Rows:
    """Each arm's level as a linear function of the coefficients: exact at `mean`, with the gradient at `expected`.

    Slopes shrink a study's effect. A gradient that held its random effect would let them explain that away.
    """
    nudges = NUDGE * np.eye(mean.shape[1])
    tried = [expected[..., None] + nudges, expected[..., None] - nudges, mean[..., None]]
    above, below, there = (rows.levels(coefficients)[0] for coefficients in tried)
    matrix = (above - below) / (2 * NUDGE)
    return replace(rows, matrix=matrix, offset=there[..., 0] - np.matvec(matrix, mean), points=1)


def _mean_level(rows: Rows) -> tuple[Array, Array]:
    """Of a study's lines: the (studies, coefficients) weights and the (studies, 1) offset."""
    return rows.matrix.mean(axis=1), rows.offset.mean(axis=1, keepdims=True)


def plain_intercept(rows: Rows, linear: Rows) -> tuple[Array, Array]:
    """Its weights and offset, as a linear function of the coefficients."""
    (weights, offset), (plain_weights, plain_offset) = _mean_level(linear), _mean_level(rows)
    return weights - plain_weights + np.eye(weights.shape[1])[0], offset - plain_offset


def prior_moved(rows: Rows, linear: Rows, mean: Array, precision: Array) -> tuple[Array, Array]:
    """The information and score that move a (studies, 1) normal prior from the intercept to the plain one."""
    weights, offset = plain_intercept(rows, linear)
    own = np.eye(weights.shape[1])[0]
    information = precision[..., None] * (weights[:, :, None] * weights[:, None] - np.outer(own, own))
    return information, precision * (weights * (mean - offset) - own * mean)


def levelled(rows: Rows, linear: Rows, points: Array) -> tuple[Array, Array, Array]:
    """At (studies, coefficients, points): the intercepts that put the arms' mean level where `linear` has it.

    With them come the log likelihood, and that with the logs of the prior's Jacobian and of this move's.
    """
    (weights, offset), moved = _mean_level(linear), points.astype(float)
    target = np.vecmat(weights, moved) + offset
    for _ in range(MOST_NEWTON_STEPS):
        levels, responses = rows.levels(moved)
        step = np.clip((target - levels.mean(axis=1)) / responses.mean(axis=1), -3, 3)
        moved[:, 0] += step
        if np.abs(step).max() < STRAIGHT:
            break
    exact = rows.log_likelihood_at(iter([(slice(None), levels + responses * step[:, None])]))
    return moved[:, :1], exact, exact + np.log(responses).mean(axis=1) - np.log(responses.mean(axis=1))
