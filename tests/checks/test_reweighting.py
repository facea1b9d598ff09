"""Reweighting the main fit, against quadrature and against real refits."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from crossnma_nb.checks import node_split, sensitivity
from crossnma_nb.checks.refitting import fit_one
from crossnma_nb.checks.reweighting import reweighted
from crossnma_nb.checks.study_likelihood import StudyLikelihood
from tests.checks.networks import checked, fitted, trials

RISKS = {"OR": expit, "RR": lambda eta: np.exp(np.minimum(eta, 0)), "HR": lambda eta: -np.expm1(-np.exp(eta))}


def dense(measure, seed=1):
    """36 small trials of 7 treatments, so that no study or comparison carries much of an estimate."""
    rng, rows = np.random.default_rng(seed), []
    for study in range(36):
        level, age = rng.normal(-1.5, 0.2), rng.normal(50, 5)
        for k in np.sort(rng.choice(7, 3 if study % 3 == 0 else 2, replace=False)):
            eta = level + 0.05 * k + 0.03 * (age - 50) * (k > 0) + rng.normal(0, 0.2)
            rows.append({"study": f"S{study}", "treatment": "ABCDEFG"[k], "n": 60, "age": age, "eta": eta})
    arms = pd.DataFrame(rows)
    eta = arms.pop("eta")
    if measure == "SMD":
        return arms.assign(mean=rng.normal(eta, 60**-0.5), sd=1.0)
    if measure == "IRR":
        return arms.assign(events=rng.poisson(60 * np.exp(eta)), exposure=60.0)
    return arms.assign(events=rng.binomial(60, RISKS[measure](eta)))


@pytest.mark.parametrize(("measure", "effects"), [("OR", "random"), ("RR", "common"), ("HR", "random")])
def test_a_study_s_likelihood_is_that_of_plain_quadrature(measure, effects):
    arms = dense(measure).head(14)
    arms.loc[:2, "events"] = [5, 16, 7]
    fit = fitted(arms, effects, measure=measure, reference=arms["treatment"][0], sampling={"min_ess": 200})
    own, grid, nodes = arms.head(3), np.linspace(-7, 3, 600), np.linspace(-6, 6, 241)
    draws = fit.effect_draws()[0, :25][:, [fit.position(name) for name in own["treatment"]]]
    taus = fit.parameter_draws["tau"][0, :25] if effects == "random" else np.zeros(25)
    plain = []
    for effect, tau in zip(draws, taus, strict=True):
        risks = RISKS[measure](grid[:, None, None] + nodes[:, None] * tau / np.sqrt(2) + effect)
        by_arm = stats.norm.pdf(nodes) @ stats.binom.pmf(own["events"], 60, risks)
        plain.append(np.log(by_arm.prod(axis=1).sum()))
    study = StudyLikelihood.of(fit, "S0")
    assert np.std(study.exact()[0, :25] - plain) < 0.005 < np.std(study.normal()[0, :25] - plain)


def gaps(fit, refits, table, most):
    """Between the reweighted and the sampled, for the first few: means and SDs, in Monte Carlo errors."""
    found = []
    for refit in refits.values():
        if len(found) < most and (quick := reweighted(fit, refit)):
            one, other = table(quick), table(fit_one(fit.full_network(), fit.settings, refit))
            error = np.sqrt(1 / one["ess"] + 1 / other["ess"])
            means, sds = (one["mean"] - other["mean"]) / other["sd"], np.log(one["sd"] / other["sd"])
            found.append(np.r_[means / error, sds / error])
    assert len(found) == most
    return np.abs(found).max()


def assert_agrees(fit, most):
    def estimates(result):
        return pd.concat([result.effects, result.parameters])

    assert gaps(fit, node_split.refits(fit), lambda result: result.own_table, most) < 4.5
    assert gaps(fit, sensitivity.study_refits(fit), estimates, most) < 4.5
    if "tau" in fit.parameter_draws:
        assert gaps(fit, sensitivity.prior_refits(fit), estimates, min(most, 3)) < 4.5


def test_reweighting_agrees_with_sampling():
    assert_agrees(fitted(dense("OR"), "random", measure="OR"), 2)


@pytest.mark.validation
@pytest.mark.parametrize(
    ("measure", "effects", "covariates"),
    [("OR", "random", ["age"]), ("RR", "common", []), ("IRR", "random", []), ("SMD", "random", [])],
)
def test_reweighting_agrees_with_long_runs(measure, effects, covariates):
    regression = {"covariates": covariates, "interaction": "common"} if covariates else {}
    fit = fitted(dense(measure), effects, measure=measure, regression=regression, sampling={"min_ess": 16_000})
    assert_agrees(fit, 3)


def test_an_outlier_a_bridge_and_a_prior_past_the_main_bound_are_sampled():
    arms = trials(["AB"] * 17 + ["BC"], tau=0.3, planted={"S1": 5.0})
    fit = fitted(arms, "random", priors={"heterogeneity": "uniform(0, 1)"})
    quick = {name for name, refit in sensitivity.study_refits(fit).items() if reweighted(fit, refit)}
    assert quick and not quick & {"Without S1", "Without S18"}
    assert not any(reweighted(fit, refit) for refit in sensitivity.prior_refits(fit).values())
    assert f"gave {len(quick)} of the 18 refits" in checked(fit, "leave_one_out").notes[0]
