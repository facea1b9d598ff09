"""Each device that speeds sampling leaves the posterior as it was."""

import numpy as np
import pandas as pd
import pytest

from crossnma_nb.engine import risk_sets
from crossnma_nb.model.design import Rows
from crossnma_nb.model.families import LOG, LOGIT, POISSON
from tests.engine.networks import assert_same_posterior, fit
from tests.model import networks

# Two tight clusters that one vague study joins, and a pair that hangs from the second.
EDGES = [
    (0, 1, 0.1),
    (0, 2, 0.1),
    (1, 2, 0.1),
    (2, 3, 2.0),
    (3, 4, 0.1),
    (4, 5, 0.1),
    (3, 5, 0.1),
    (5, 6, 1),
    (6, 7, 0.1),
]


def test_shifts_keep_the_closed_form_posterior_under_an_informative_prior():
    rng = np.random.default_rng(1)
    first, second, se = map(np.array, zip(*EDGES, strict=True))
    y = 0.3 * (second - first) + rng.normal(0, np.hypot(se, 0.2))
    rows = [
        (f"S{j}", f"T{arm}", mean, se[j] / 2**0.5)
        for j in range(len(y))
        for arm, mean in ((first[j], 0), (second[j], y[j]))
    ]
    found = fit(
        pd.DataFrame(rows, columns=["study", "treatment", "mean", "se"]),
        "MD",
        priors={"effect": "normal(0.5, 1.5)", "heterogeneity": "uniform(0, 1)"},
        sampling={"likelihood": "exact"},
    )
    assert "shift_growth" in found.sampling.jags_code

    x, taus = (np.eye(8)[second] - np.eye(8)[first])[:, 1:], np.linspace(0.0005, 0.9995, 1000)
    covariance = 1.5**2 * x @ x.T + np.eye(len(y)) * (se**2 + taus[:, None] ** 2)[:, None]
    gap, inverse = y - 0.5 * x.sum(axis=1), np.linalg.inv(covariance)
    weight = np.exp(-(np.linalg.slogdet(covariance)[1] + inverse @ gap @ gap) / 2)
    weight /= weight.sum()
    means = 0.5 + 1.5**2 * (inverse @ gap) @ x
    variances = 1.5**2 - 1.5**4 * np.diagonal(x.T @ inverse @ x, axis1=1, axis2=2)
    summary = found.summary()
    effects = summary.loc[[f"effect[T{k}]" for k in range(1, 8)]]
    assert (abs(effects["mean"] - weight @ means) < 4 * effects["mcse"]).all()
    expected_sd = np.sqrt(weight @ (variances + means**2) - (weight @ means) ** 2)
    assert effects["sd"].to_numpy() == pytest.approx(expected_sd, rel=0.08)
    assert summary.loc["tau", "mean"] == pytest.approx(weight @ taus, abs=4 * summary.loc["tau", "mcse"])


def test_baseline_hazards_in_closed_form_agree_with_weighted_ones(monkeypatch):
    tables = {"regression": {"covariates": ["age"], "interaction": "common"}, "priors": {"intercept": "normal(1, 3)"}}
    data = networks.evidence("HR", "pppppppp", size=60)
    closed = networks.fit(data, **tables)
    monkeypatch.setattr(risk_sets, "STRONGEST_PRIOR", 0)
    weighted = networks.fit(data, **tables)
    assert closed.sampling.weight_efficiency != weighted.sampling.weight_efficiency
    assert_same_posterior(closed, weighted)
    assert closed.deviance()["pD"] == pytest.approx(weighted.deviance()["pD"], abs=1.5)
    for study, coefficients in closed.study_draws.items():
        for name, draws in coefficients.items():
            other = weighted.study_draws[study][name]
            assert draws.mean() == pytest.approx(other.mean(), abs=0.15 * other.std())
            assert draws.std() == pytest.approx(other.std(), rel=0.12)


@pytest.mark.parametrize("family", [LOGIT, LOG, POISSON])
@pytest.mark.parametrize("risk", [0.0005, 0.2, 0.995])
@pytest.mark.parametrize("points", [1, 64])
def test_single_precision_keeps_the_likelihood_of_the_largest_arms_that_use_it(family, risk, points):
    size, rng = min(5000, 1000 // risk), np.random.default_rng(1)
    level = family.link(np.array(risk))
    rows = Rows(family, np.round([risk * size]), np.array([size]), np.ones((points, 1)), np.zeros(points), points)
    rows = Rows.stack([rows])
    eta = level + family.crude(rows.y, rows.size)[1] ** -0.5 * np.clip(rng.normal(size=(1, 1, 200)), -2, 2)
    exact = family.log_likelihood(eta[0].copy(), rows.y, rows.size)
    assert points > 1 or rows.lightened().matrix.dtype == np.float32
    assert np.std(rows.lightened().log_likelihood(eta) - exact) < 0.002
