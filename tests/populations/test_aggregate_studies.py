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


def effect(treatment, x):
    return 0 if treatment == "A" else TRUTH[f"effect[{treatment}]"] + TRUTH["interaction[x]"] * x


def trials(measure, name, count, size, rng):
    """Their intercepts are normal(-0.3, 0.5)."""
    arms = []
    for study in range(count):
        mean, level = rng.normal([0, -0.3], 0.5)
        treatments = ("AB", "AC", "BC")[study % 3]
        for treatment in treatments:
            x = rng.normal(mean, 1, size)
            eta = level + TRUTH["prognostic[x]"] * (x - mean) + effect(treatment, x) - effect(treatments[0], mean)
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


def test_hundreds_of_them_leave_the_slope_and_the_effects_true():
    assert_recovers_the_truth(fitted(analysis("OR", 400, 3, sampling={"min_ess": 200})))


@pytest.mark.validation
@pytest.mark.parametrize("measure", ["OR", "RR"])
def test_by_themselves_they_leave_the_slope_to_its_prior(measure):
    fit = fitted(analysis(measure, 400, 0, priors={"slope": "normal(0.5, 0.07)"}, sampling={"min_ess": 200}))
    assert fit.summary().loc["prognostic[x]", "mean"] == pytest.approx(0.5, abs=0.035)


def test_an_informative_prior_on_their_intercepts_does_not_move_the_slope():
    vague, informed = (
        fitted(analysis("OR", 300, 3, priors=priors, sampling={"min_ess": 200})).summary().loc["prognostic[x]"]
        for priors in ({}, {"intercept": "normal(-0.3, 0.5)"})
    )
    assert informed["mean"] == pytest.approx(vague["mean"], abs=0.5 * vague["sd"])


@pytest.mark.parametrize("likelihood", ["auto", pytest.param("exact", marks=pytest.mark.validation)])
@pytest.mark.parametrize(("measure", "events"), [("OR", 30), ("HR", 30), ("HR", 0)])
def test_an_arm_with_all_events_or_none_leaves_its_effect_to_the_prior(measure, events, likelihood):
    given = analysis(measure, 3, 0, priors={"slope": "normal(0.3, 0.1)", "effect": "normal(0, 50)"})
    lone = pd.DataFrame({"study": "Lone", "treatment": ["A", "D"], "n": 30, "events": [15, events], "x": 0, "x_sd": 1})
    data = {"aggregate": pd.concat([given.data.aggregate, lone], ignore_index=True)}
    fit = fitted(given.with_options(data=data, sampling={"likelihood": likelihood, "min_ess": 400}))
    # Half a normal, from about 3 on.
    assert abs(fit.summary().loc["effect[D]", "mean"]) == pytest.approx(42, abs=6)


@pytest.mark.validation
@pytest.mark.parametrize("measure", ["OR", "RR"])
def test_each_may_have_a_slope_of_its_own(measure):
    assert_recovers_the_truth(fitted(analysis(measure, 40, 3, "exchangeable")))


@pytest.mark.validation
@pytest.mark.parametrize(("measure", "intercept"), [("OR", "normal(1, 0.3)"), ("RR", None), ("HR", None)])
def test_the_exact_likelihood_has_the_same_prior(measure, intercept):
    """The slopes' prior is wide enough for the intercepts' prior to move them."""
    summarised = analysis(
        measure, 12, 0, priors={"slope": "normal(0.5, 0.4)", "intercept": intercept}, sampling={"min_ess": 1500}
    )
    exact = fitted(summarised.with_options(sampling={"likelihood": "exact"}))
    assert "jacobian_one" in exact.sampling.jags_code
    assert_same_posterior(fitted(summarised), exact)


def test_no_refit_goes_without_the_last_participants():
    fit = fitted(analysis("OR", 3, 1, sampling={"min_ess": 200}))
    check = fit.run_checks(["leave_one_out"], executor=cn.InProcess(), progress=False)["leave_one_out"]
    assert "1 could not be made" in check.sentence
    assert any("Own0" in note and "No participant data are left" in note for note in check.notes)
