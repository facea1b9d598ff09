"""Reweighting the main fit, against quadrature and against real refits."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

from crossnma_nb.checks import node_split, sensitivity
from crossnma_nb.checks.refitting import fit_one
from crossnma_nb.checks.reweighting import reweighted
from crossnma_nb.checks.study_likelihood import StudyLikelihood
from tests.checks.networks import checked, contrasts, fitted, trials

RISKS = {"OR": expit, "RR": lambda eta: np.exp(np.minimum(eta, 0)), "HR": lambda eta: -np.expm1(-np.exp(eta))}
LINKS = {"OR": logit, "HR": lambda risk: np.log(-np.log1p(-np.minimum(risk, 1 - 1e-12)))}


def dense(measure, studies=36, seed=1):
    """Small trials of 7 treatments, so that no study or comparison carries much of an estimate."""
    rng, rows = np.random.default_rng(seed), []
    for study in range(studies):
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


def integrated(measure, studies, **tables):
    """Arms whose ages differ widely, with slopes that their priors hold far from 0, so that averaging matters."""
    arms = dense(measure, studies)
    arms = arms.assign(age=arms["age"] + np.arange(len(arms)) % 3, age_sd=20.0, time=1.0 + (measure == "HR"))
    regression = {"covariates": ["age"], "integrate": True, "interaction": "common", "points": 32}
    arms = arms if measure == "HR" else arms.drop(columns="time")
    priors = {"slope": "normal(0.025, 0.01)"}
    return arms, fitted(arms, "random", measure=measure, regression=regression, priors=priors, **tables)


@pytest.mark.parametrize("measure", ["OR", "HR"])
def test_an_integrated_study_s_likelihood_is_that_of_plain_quadrature(measure):
    arms, fit = integrated(measure, 12, sampling={"min_ess": 200})
    own, grid, nodes = arms[arms["study"] == "S3"], np.linspace(-7, 3, 200), np.linspace(-6, 6, 41)
    places = [fit.position(name) for name in own["treatment"]]
    ages = np.array([fit.copula.points([age], [20.0], 32)[:, 0] for age in own["age"]]).T
    plain = []
    for draw in range(25):
        within = fit.coefficients.within[0, 0, draw, places]
        slopes = fit.parameter_draws["prognostic[age]"][0, draw] + within
        people = fit.coefficients.at_centre[0, draw, places] + slopes * (ages - fit.coefficients.centre[0])
        levels = grid[:, None] + nodes * fit.parameter_draws["tau"][0, draw] / np.sqrt(2)
        risks, raised = (RISKS[measure](levels[..., None, None] + people + up).mean(axis=2) for up in (0, 1e-4))
        prior = np.clip(np.nan_to_num((LINKS[measure](raised) - LINKS[measure](risks)) / 1e-4), 0, 1) ** (1 / len(own))
        by_arm = stats.norm.pdf(nodes) @ (prior * stats.binom.pmf(own["events"], 60, risks))
        plain.append(np.log(by_arm.prod(axis=1).sum()))
    study = StudyLikelihood.of(fit, "S3")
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
    fit = fitted(dense(measure, 72), effects, measure=measure, regression=regression, sampling={"min_ess": 16_000})
    assert_agrees(fit, 3)


@pytest.mark.validation
@pytest.mark.parametrize("measure", ["OR", "SMD"])
def test_reweighting_an_integrated_fit_agrees_with_long_runs(measure):
    assert_agrees(integrated(measure, 72, sampling={"min_ess": 4000})[1], 1)


def test_an_outlier_a_bridge_and_a_prior_past_the_main_bound_are_sampled():
    arms = trials(["AB"] * 17 + ["BC"], tau=0.3, planted={"S1": 5.0})
    fit = fitted(arms, "random", priors={"heterogeneity": "uniform(0, 1)"})
    quick = {name for name, refit in sensitivity.study_refits(fit).items() if reweighted(fit, refit)}
    assert quick and not quick & {"Without S1", "Without S18"}
    assert not any(reweighted(fit, refit) for refit in sensitivity.prior_refits(fit).values())
    assert f"gave {len(quick)} of the 18 refits" in checked(fit, "leave_one_out").notes[0]


def pairwise(differences, errors, measure="OR", **tables):
    rows = (("B", "A", *row) for row in zip(differences, errors, strict=True))
    return fitted(contrasts(*rows), "random", measure=measure, **tables)


def reweighted_priors(fit):
    return [name for name, refit in sensitivity.prior_refits(fit).items() if reweighted(fit, refit)]


def test_priors_with_mass_where_the_main_fit_has_no_draws_are_sampled():
    scores, errors = stats.norm.ppf(np.linspace(0.02, 0.98, 30)), np.full(30, 0.4)
    assert reweighted_priors(pairwise(0.4 * scores, errors))
    # Every draw is past the bound of uniform(0, 2.5).
    assert not reweighted_priors(pairwise(5 * scores, errors, "SMD"))
    # This prior allows no tau near 0.
    assert not reweighted_priors(pairwise(0.4 * scores, errors, priors={"heterogeneity": "gamma(0.001, 0.001)"}))
    # Tau is near 0 under the main prior, and near 10 under one that allows it.
    outliers = pairwise([0] * 8 + [20, -20], [0.02] * 8 + [3, 3], "MD", priors={"heterogeneity": "uniform(0, 1)"})
    assert outliers.parameter_draws["tau"].max() < 0.9 and not reweighted_priors(outliers)


def test_one_of_two_equal_studies_and_one_side_of_an_even_loop_are_sampled():
    """Their weights have an infinite variance, which the draws show less than half of the time."""
    rows = [("B", "A", 0, 0.2)] * 20
    for name in "CDEFGH":
        rows += [(name, "A", 0, 0.2), (name, "B", 0, 0.2)]
    fit = fitted(contrasts(*rows), sampling={"min_ess": 4000}, checks={"min_ess": 100})
    quick = [bool(reweighted(fit, refit)) for refit in sensitivity.study_refits(fit).values()]
    assert quick == [True] * 20 + [False] * 12
    assert not any(reweighted(fit, refit) for refit in node_split.refits(fit).values())
    assert StudyLikelihood.of(fit, "S21").leverage == pytest.approx(0.5, abs=0.05)


def test_a_study_that_alone_keeps_tau_from_zero_is_sampled():
    errors = np.r_[0.03, 0.03, np.full(16, 0.3)]
    for seed in range(1, 5):
        differences = np.r_[0.3, 0, 0.3 * stats.norm.ppf(np.linspace(0.03, 0.97, 16))]
        fit = pairwise(differences, errors, sampling={"seed": seed}, checks={"min_ess": 100})
        assert not reweighted(fit, sensitivity.study_refits(fit)["Without S1"])
