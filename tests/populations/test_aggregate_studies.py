"""Aggregate studies say next to nothing about a prognostic slope, however many they are."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import crossnma_nb as cn
from tests.engine.networks import assert_same_posterior
from tests.populations.simulated import fitted

RISKS = {"OR": expit, "RR": lambda eta: np.exp(np.minimum(eta - 1.3, 0)), "HR": lambda eta: -np.expm1(-np.exp(eta))}
TRUTH = {"prognostic[x]": 0.5, "interaction[x]": 0.2, "effect[B]": -0.5, "effect[C]": -0.8}


def trials(measure, name, count, size, rng):
    arms = []
    for study in range(count):
        mean, level = rng.normal([0, -0.3], 0.5)
        for treatment in ("AB", "AC", "BC")[study % 3]:
            x = rng.normal(mean, 1, size)
            eta = level + TRUTH["prognostic[x]"] * x
            if treatment != "A":
                eta += TRUTH[f"effect[{treatment}]"] + TRUTH["interaction[x]"] * x
            columns = {"x": x, "outcome": rng.binomial(1, RISKS[measure](eta))}
            arms.append(pd.DataFrame(columns).assign(study=f"{name}{study}", treatment=treatment))
    return pd.concat(arms, ignore_index=True)


def analysis(measure, aggregate, participants, prognostic="common", **tables):
    rng = np.random.default_rng(2)
    arms = trials(measure, "Published", aggregate, 100, rng).groupby(["study", "treatment"], as_index=False)
    data = {"aggregate": arms.agg(n=("x", "size"), events=("outcome", "sum"), x_sd=("x", "std"), x=("x", "mean"))}
    if participants:
        data["participants"] = trials(measure, "Own", participants, 300, rng)
    regression = {"covariates": ["x"], "integrate": True, "interaction": "common", "points": 32, "center": {"x": 0}}
    return cn.Analysis(
        data=data,
        model={"measure": measure, "better": "lower", "reference": "A", "effects": "common"},
        regression=regression | {"prognostic": prognostic, "at": {"x": 0}},
        baseline={"model": False},
        **tables,
    )


def assert_recovers_the_truth(fit):
    found = fit.summary().loc[list(TRUTH)]
    assert fit.converged
    assert (abs(found["mean"] - pd.Series(TRUTH)) < 3 * found["sd"]).all(), found


@pytest.mark.parametrize("measure", ["OR", pytest.param("RR", marks=pytest.mark.validation)])
def test_hundreds_of_them_leave_the_slope_and_the_effects_true(measure):
    assert_recovers_the_truth(fitted(analysis(measure, 400, 3, sampling={"min_ess": 200})))


@pytest.mark.validation
@pytest.mark.parametrize("measure", ["OR", "RR"])
def test_each_may_have_a_slope_of_its_own(measure):
    assert_recovers_the_truth(fitted(analysis(measure, 40, 3, "exchangeable")))


@pytest.mark.validation
@pytest.mark.parametrize("measure", ["OR", "RR", "HR"])
def test_the_exact_likelihood_has_the_same_prior(measure):
    """The slopes' prior is wide enough for the intercepts' prior to move them."""
    summarised = analysis(measure, 12, 0, priors={"slope": "normal(0.5, 0.4)"}, sampling={"min_ess": 1500})
    exact = fitted(summarised.with_options(sampling={"likelihood": "exact"}))
    assert "_integrated_response" in exact.sampling.jags_code
    assert_same_posterior(fitted(summarised), exact)
