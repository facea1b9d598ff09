"""Posteriors whose tails no normal summary reaches."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import crossnma_nb as cn
from crossnma_nb.engine import pilot
from tests.populations.simulated import fitted

SLOPE_SD = 0.5


def trials_of_averages(slope_sd, **sampling):
    """Twelve like trials. The steeper the slope, the larger the conditional effect that gives their averages."""
    arms = pd.DataFrame(
        {"study": np.arange(12).repeat(2), "treatment": ["A", "B"] * 12, "events": [100, 50] * 12, "n": 200}
    )
    return cn.Analysis(
        data={"aggregate": arms.assign(x=0.0, x_sd=1.0)},
        model={"measure": "OR", "better": "lower", "reference": "A", "effects": "common"},
        regression={"covariates": ["x"], "integrate": True, "interaction": "common", "points": 16}
        | {"prognostic": "common", "center": {"x": 0}, "at": {"x": 0}},
        priors={"slope": f"normal(0, {slope_sd})"},
        baseline={"model": False},
        sampling=sampling,
    )


def width(fit):
    table = fit.summary()
    return table["upper"] - table["lower"]


def test_integrated_studies_stay_summarised_while_the_slopes_are_well_known():
    assert not fitted(trials_of_averages(0.05, min_ess=200)).sampling.exact_studies


def test_a_fit_has_not_converged_if_jags_cannot_hold_the_studies_that_bend_it(monkeypatch):
    monkeypatch.setattr(pilot, "MOST_EXACT_LINES", 10)
    with pytest.warns(cn.ConvergenceWarning, match="unreliable"):
        assert not fitted(trials_of_averages(SLOPE_SD, min_ess=200)).converged


@pytest.mark.validation
def test_intervals_reach_along_a_curved_ridge():
    found, exact = (fitted(trials_of_averages(SLOPE_SD, min_ess=4000, likelihood=one)) for one in ("auto", "exact"))
    assert found.sampling.exact_studies
    assert width(found).to_numpy() == pytest.approx(width(exact).to_numpy(), rel=0.07)


def test_a_slope_keeps_its_tails_where_risks_near_1():
    rng = np.random.default_rng(16)
    x, treated = rng.integers(-2, 3, 160), np.arange(160) % 2
    outcome = rng.binomial(1, np.exp(np.minimum(-0.1 + 0.05 * x - 0.15 * treated, 0)))
    people = pd.DataFrame({"study": "S", "treatment": np.array(["A", "B"])[treated], "x": x, "outcome": outcome})
    fit = fitted(
        cn.Analysis(
            data={"participants": people},
            model={"measure": "RR", "better": "lower", "reference": "A", "effects": "common"},
            regression={"covariates": ["x"], "interaction": "common", "split": False, "prognostic": "common"},
            priors={"slope": "normal(0, 10)", "intercept": "normal(0, 10)", "effect": "normal(0, 10)"},
            baseline={"model": False},
            sampling={"min_ess": 4000},
        )
    )
    # The control arm has its own intercept and slope, and alone informs them.
    slope, level = np.meshgrid(np.linspace(-0.3, 0.4, 701), np.linspace(-0.7, 0.1, 401), indexing="ij")
    log_density = np.zeros_like(slope)
    for value, events in people[treated == 0].groupby("x")["outcome"]:
        risk = np.exp(np.minimum(level + slope * value, -1e-12))
        log_density += events.sum() * np.log(risk) + (1 - events).sum() * np.log1p(-risk)
        log_density[level + slope * value > 0] = -np.inf
    lower, upper = np.interp([0.025, 0.975], softmax(log_density).sum(axis=1).cumsum(), slope[:, 0])
    assert fit.sampling.exact_studies == ("S",)
    assert width(fit)["prognostic[x]"] == pytest.approx(upper - lower, rel=0.06)
