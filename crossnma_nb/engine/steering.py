"""What a pilot shows of the integrated studies' linear stand-ins: how far they bend, and what would follow them."""

from typing import Any

import numpy as np
from scipy import sparse

from crossnma_nb.engine.bending import Shear, missed, with_open_slopes
from crossnma_nb.engine.influence import Influence
from crossnma_nb.engine.nodes import Nodes, study_variance, typical_draw
from crossnma_nb.engine.normal_rows import block_diagonal, plain_rows
from crossnma_nb.engine.stacks import EXACT, Stack
from crossnma_nb.model.design import Shared, as_matrix
from crossnma_nb.model.families import Array

KNOWN_TAU = 0.35  # the SD of its log
WORTH_TILTING = 0.1  # the variance of a trend in the log weights


def _integrated(influence: Influence) -> dict[Stack, Array]:
    """The stacks that have a linear stand-in, each with its whitened rows."""
    return {
        stack: influence.whitened(stack) for stack in influence.stacks if stack.rows.points > 1 and stack.rule != EXACT
    }


def bend(influence: Influence, sampled: Shared) -> Array:
    """Each study's part in how far, in posterior SDs, theta's ridge strays from the one that the draws follow.

    Draws then miss its ends, which no weight can show.
    """
    parts = np.zeros(len(influence.design.studies))
    if not (stacks := _integrated(influence)):
        return parts
    nodes = with_open_slopes(sampled, influence.nodes)
    rows = sparse.vstack([influence.in_theta(*pair) for pair in stacks.items()])
    gaps = np.concatenate([np.concatenate(whitened @ missed(stack, nodes)[0]) for stack, whitened in stacks.items()])
    gaps += rows @ nodes["sheared"] if "sheared" in nodes else 0
    gaps -= gaps.mean(axis=1, keepdims=True)
    squares = np.mean(gaps * (rows @ np.linalg.solve(influence.precision(), rows.T @ gaps)), axis=1)
    np.add.at(parts, np.concatenate([stack.members.repeat(stack.summary.y.shape[1]) for stack in stacks]), squares)
    return parts / np.sqrt(max(parts.sum(), 1e-12))


def find_shear(influence: Influence, sampled: Shared) -> Shear | None:
    """Of the effects, the interactions and tau, whose reply is that of least squares.

    None while JAGS samples integrated studies' own slopes: their stand-ins may then misjudge those slopes' SD.
    """
    labels = [study.label for study in influence.design.studies if study.rows.points > 1]
    own_slopes = {by_label.get(label) for by_label in sampled.by_study.values() for label in labels}
    if not own_slopes.isdisjoint(sampled.pooled):
        return None
    precision, width = influence.precision(), influence.design.width
    held = [position for position in sampled.prognostic if position not in sampled.left_out]
    moved = [position for position in sampled.independent if position not in held]
    covariance = np.linalg.solve(precision, np.eye(width)[:, held])
    ridge = np.linalg.solve(covariance[held], covariance.T).T
    reply = -np.linalg.inv(precision[np.ix_(moved, moved)])
    tau, shares = _tau_if_known(influence), _shares_in_tau(influence)
    replies = {
        stack: (
            reply @ (influence.in_theta(stack, whitened)[:, moved].T @ block_diagonal(whitened)),
            -shares[stack.members],
        )
        for stack, whitened in _integrated(influence).items()
    }
    priors: Any = sampled.priors
    own = [({at: 1 / priors[at].sd}, priors[at].mean / priors[at].sd) for at in moved]
    rows, values = zip(*own, *sampled.prior_rows, strict=True)
    prior_rows = plain_rows(as_matrix(rows, width), np.array(values))
    return Shear(sampled, typical_draw(influence.nodes), held, ridge, moved, tau, replies, prior_rows)


def _tau_if_known(influence: Influence) -> int | None:
    """Its place among the spreads, if the data hold it firmly and far from any bound of its prior."""
    if (at := influence.design.heterogeneity) is None:
        return None
    tau, (lower, upper) = influence.nodes["spread"][at], influence.design.shared.spreads[at].prior.scipy.support()
    return at if np.log(tau).std() < KNOWN_TAU and 2 * lower < tau.min() and 2 * tau.max() < upper else None


def _shares_in_tau(influence: Influence) -> Array:
    """Each study's part of the information on tau."""
    parts = np.zeros(len(influence.design.studies))
    for stack in influence.stacks:
        ratio = study_variance(influence.nodes, stack.members).mean(axis=1, keepdims=True) * stack.summary.eigenvalues
        parts[stack.members] = np.sum((ratio / (1 + ratio)) ** 2, axis=1)
    return parts / max(parts.sum(), 1e-300)


def find_tilt(sampled: Shared, weighed: Nodes) -> Array | None:
    """The gradient of the draws' `log_weight` in theta as JAGS drew it, unless it is slight."""
    drawn, at = weighed["theta"] - weighed.get("sheared", 0), sampled.independent + sampled.pooled
    gradient = np.zeros(len(drawn))
    gradient[at] = trend(drawn[at], weighed["log_weight"])
    return gradient if np.var(gradient @ drawn) > WORTH_TILTING else None


def trend(theta: Array, log_weight: Array) -> Array:
    """The gradient of the log weight in these (elements, draws), by least squares, shrunk by its own noise."""
    theta, log_weight = theta - theta.mean(axis=1, keepdims=True), log_weight - log_weight.mean()
    if (spare := len(log_weight) - 1 - len(theta)) < len(theta):
        return np.zeros(len(theta))
    gradient = np.linalg.lstsq(theta.T, log_weight)[0]
    fitted = gradient @ theta
    by_chance = np.var(log_weight - fitted) * len(theta) / spare
    return gradient * max(0.0, 1 - by_chance / max(fitted.var(), 1e-12))
