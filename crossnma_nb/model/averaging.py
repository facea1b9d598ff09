"""The link of a group's average outcome, from its members' own levels, without rounding any risk to 0 or 1."""

import numpy as np

from crossnma_nb.model.families import CLOGLOG, LOG, LOGIT, NORMAL, POISSON, Array, Family

FAR = 20  # once every member's level is beyond this, the group's follows them one for one
LEAST_RESPONSE = 1e-6  # stands for 0, where every risk under the log link has reached 1


def _mean(values: Array) -> Array:
    """As a product, which is several times as fast as `mean` along an inner axis."""
    return (np.ones(values.shape[-2], values.dtype) @ values).astype(float) / values.shape[-2]


def _logit(eta: Array) -> tuple[Array, Array]:
    risks = np.exp(eta)
    spared = 1 / (1 + risks)
    risks *= spared
    with_event, without = _mean(risks), _mean(spared)
    return np.log(with_event / without), _mean(risks * spared) / (with_event * without)


def _cloglog(eta: Array) -> tuple[Array, Array]:
    hazards = np.exp(eta)
    lowest = hazards.min(axis=-2, keepdims=True)
    lost = np.expm1(lowest - hazards)  # of the best survival, as a share of it
    mean_lost = _mean(lost)
    hazard = lowest[..., 0, :] - np.log1p(mean_lost)
    return np.log(hazard), _mean(hazards * (1 + lost)) / ((1 + mean_lost) * hazard)


def _log(eta: Array) -> tuple[Array, Array]:
    risks = LOG.inverse(eta)
    risk = _mean(risks)
    return np.log(risk), np.maximum(_mean(risks * (eta < 0)) / risk, LEAST_RESPONSE)


def _poisson(eta: Array) -> tuple[Array, Array]:
    level = np.log(_mean(np.exp(eta)))
    return level, np.ones_like(level)


def _normal(eta: Array) -> tuple[Array, Array]:
    level = _mean(eta)
    return level, np.ones_like(level)


_AVERAGES = {NORMAL: _normal, LOGIT: _logit, CLOGLOG: _cloglog, LOG: _log, POISSON: _poisson}


def averaged(family: Family, eta: Array) -> tuple[Array, Array]:
    """For (..., members, draws) levels: the group's, and its response: how far that moves when all move by 1."""
    if family is NORMAL or (eta.min() > -FAR and eta.max() < FAR):
        return _AVERAGES[family](eta)
    excess = np.maximum(eta.min(axis=-2) - FAR, 0) + np.minimum(eta.max(axis=-2) + FAR, 0)
    level, response = _AVERAGES[family](np.clip(eta - excess[..., None, :], -3 * FAR, 3 * FAR))
    return level + excess, response
