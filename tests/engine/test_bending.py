"""Many integrated studies, whose conditional effects grow with prognostic slopes that they do not show."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, logsumexp
from scipy.stats import norm

import crossnma_nb as cn
from crossnma_nb.engine import pilot, slopes, steering
from crossnma_nb.engine.correction import weigh
from crossnma_nb.engine.jags import run_chain
from crossnma_nb.engine.stacks import DENSE, SPARSE, VERY_DENSE
from crossnma_nb.engine.steering import trend
from tests.engine.networks import assert_matches_grid, assert_same_posterior, trials
from tests.populations.simulated import fitted

SIZE, COPIES = 200, 30
EVENTS = {-1: (120, 40), 1: (110, 65)}  # under A and B, by the trials' mean of x
EFFECT, INTERACTION = np.linspace(-2.3, -1.15, 116), np.linspace(0.25, 0.7, 61)
SLOPE = np.linspace(-0.9, 1.5, 97)


def like_trials():
    arms = [
        {"study": f"{x} {copy}", "treatment": treatment, "events": count, "n": SIZE, "x": x, "x_sd": 1.0}
        for x, counts in EVENTS.items()
        for copy in range(COPIES)
        for treatment, count in zip("AB", counts, strict=True)
    ]
    return cn.Analysis(
        data={"aggregate": pd.DataFrame(arms)},
        model={"measure": "OR", "better": "lower", "reference": "A", "effects": "common"},
        regression={"covariates": ["x"], "integrate": True, "interaction": "common", "prognostic": "common"}
        | {"center": {"x": 0}, "at": {"x": 0}},
        priors={"slope": "normal(0.3, 0.25)"},
        baseline={"model": False},
        sampling={"min_ess": 3000},
    )


def log_likelihood(x):
    """Of one trial, by effect, interaction and slope. Its intercept's prior is flat in its arms' mean level."""
    points, weights = np.polynomial.hermite_e.hermegauss(8)
    effect, interaction, slope = (axis[..., None] for axis in np.ix_(EFFECT, INTERACTION, SLOPE))
    found = []
    for level in logit(EVENTS[x][0] / SIZE) + np.linspace(-0.6, 0.6, 11):
        control = level * np.sqrt(1 + 0.35 * slope**2) + slope * points
        total = np.log(1 + 0.35 * slope[..., 0] ** 2) / 2  # the step of that grid of intercepts
        for eta, events in zip((control, control + effect + interaction * (x + points)), EVENTS[x], strict=True):
            risks = expit(eta)
            risk, rise = (values @ weights / weights.sum() for values in (risks, risks * (1 - risks)))
            response = rise / (risk * (1 - risk))
            total = total + events * np.log(risk) + (SIZE - events) * np.log1p(-risk) + np.log(response) / 2
        found.append(total)
    return logsumexp(found, axis=0)


def test_sheared_draws_reach_along_a_bent_ridge(plans):
    found = fitted(like_trials())
    assert plans[-1].units.pool.shear
    assert not found.sampling.exact_studies
    prior = norm(0.3, 0.25)
    log_density = COPIES * sum(map(log_likelihood, EVENTS)) + prior.logpdf(INTERACTION)[:, None] + prior.logpdf(SLOPE)
    axes = {"effect[B]": EFFECT, "interaction[x]": INTERACTION, "prognostic[x]": SLOPE}
    assert_matches_grid(found, log_density, **axes)


def varied_trials(prognostic):
    """Priors that matter, on all that a shear moves."""
    arms = trials(60, 3, 300, 0.3, tau=0.4)
    means = np.random.default_rng(1).normal(0, 0.5, 60)[arms["study"].factorize()[0]]
    return cn.Analysis(
        data={"aggregate": arms.assign(x=means, x_sd=1.0)},
        model={"measure": "OR", "better": "lower", "reference": "T0"},
        regression={"covariates": ["x"], "integrate": True, "interaction": "common", "prognostic": prognostic}
        | {"points": 16, "center": {"x": 1}, "at": {"x": 0}},
        priors={"slope": "normal(0.3, 0.1)", "slope_sd": "halfnormal(0.15)", "effect": "normal(0, 0.2)"}
        | {"heterogeneity": "lognormal(-1.5, 0.2)"},
        baseline={"model": False},
        sampling={"min_ess": 3000},
    )


@pytest.mark.parametrize("prognostic", ["common", pytest.param("exchangeable", marks=pytest.mark.validation)])
def test_the_weights_undo_a_wrong_shear_and_a_wrong_tilt(plans, monkeypatch, prognostic):
    def wrong(influence, sampled):
        right = steering.find_shear(influence, sampled)
        return replace(right, replies={stack: (-one, -3 * two) for stack, (one, two) in right.replies.items()})

    monkeypatch.setattr(pilot, "MOST_BEND", np.inf)
    with monkeypatch.context() as patch:
        patch.setattr(pilot, "find_shear", wrong)
        patch.setattr(pilot, "WORTH_SHEARING", 0)
        patch.setattr(steering, "trend", lambda theta, _: 0.25 / theta.std(axis=1))
        steered = fitted(varied_trials(prognostic))
    assert plans[-1].units.pool.shear.tau is not None
    monkeypatch.setattr(pilot.Pilot, "steer", lambda _: None)
    monkeypatch.setattr(slopes, "FEWEST_SLOPES", 1000)
    plain = fitted(varied_trials(prognostic))
    assert not (plans[-1].units.pool and plans[-1].units.pool.unknowns)
    assert_same_posterior(steered, plain)


@pytest.mark.validation
def test_studies_go_exact_if_the_shear_that_they_need_is_lost(monkeypatch):
    monkeypatch.setattr(pilot.Pilot, "remedy", lambda self, _: self.make_exact(np.arange(1)))
    given = like_trials().with_options(regression={"points": 16}, sampling={"min_ess": 100})
    assert len(fitted(given).sampling.exact_studies) > COPIES


@pytest.mark.parametrize("rule", [VERY_DENSE, DENSE, SPARSE])
def test_a_weight_has_the_same_mean_at_every_effort(plans, rule):
    fitted(like_trials().with_options(priors={"slope": "normal(0.3, 0.02)"}, sampling={"min_ess": 100}))
    plan = plans[-1]
    draw = run_chain(plan.program, plan.first_states[0], seed=1, warm_up=20, draws=1, thin=1)[0]
    effort = np.tile(slopes.EFFORTS, 100)
    nodes = {name: values.repeat(len(effort), axis=1) for name, values in draw.items()} | {"effort": effort[None]}
    stack = replace(plan.stacks[0], rule=rule, anchor=None)
    log_weight = weigh(stack, nodes, np.random.default_rng(0))[0]
    means = [logsumexp(log_weight[:, effort == times]) for times in slopes.EFFORTS]
    assert np.ptp(means) < 0.02


def test_a_trend_is_found_through_noise_and_none_in_noise_alone():
    rng = np.random.default_rng(0)
    theta, noise = rng.normal(size=(20, 400)), rng.normal(size=400)
    assert trend(theta, 2 * theta[0] + noise) == pytest.approx(2 * np.eye(20)[0], abs=0.2)
    assert np.var(trend(theta, noise) @ theta) < 0.01
