"""A group's level and response, against sums of logs."""

import numpy as np
import pytest
from scipy.special import log_expit, logsumexp

from crossnma_nb.model.averaging import averaged
from crossnma_nb.model.families import CLOGLOG, LOG, LOGIT, POISSON


def log_mean(logs):
    return logsumexp(logs, axis=0) - np.log(len(logs))


def cloglog(eta):
    return np.where(eta.max(axis=0) < -15, log_mean(eta), np.log(np.maximum(-log_mean(-np.exp(eta)), 1e-300)))


LEVELS = {
    LOGIT: lambda eta: log_mean(log_expit(eta)) - log_mean(log_expit(-eta)),
    CLOGLOG: cloglog,
    LOG: lambda eta: log_mean(np.minimum(eta, 0)),
    POISSON: log_mean,
}


@pytest.mark.parametrize("family", LEVELS, ids=lambda family: family.name)
@pytest.mark.parametrize("spread", [0.1, 1.5, 8])
def test_single_precision_rounds_no_risk_away(family, spread):
    centres = np.linspace(-150, 0 if family is LOG else 150, 301) + 0.37
    eta = spread * np.random.default_rng(1).normal(size=(32, 1)) + centres
    level, response = averaged(family, eta.astype(np.float32))
    assert level == pytest.approx(LEVELS[family](eta), abs=1e-4)
    assert response == pytest.approx((LEVELS[family](eta + 1e-5) - LEVELS[family](eta - 1e-5)) / 2e-5, abs=1e-3)
