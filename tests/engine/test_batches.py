"""Many exact studies, which JAGS takes a few to a vector."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_expit
from scipy.stats import norm

import crossnma_nb as cn
from crossnma_nb.engine import jags, planning
from crossnma_nb.engine.correction import correct
from crossnma_nb.model.build import build_model
from tests.engine.networks import analysis, assert_matches_grid, assert_same_posterior, fit, trials
from tests.model import networks

EXACT = {"likelihood": "exact"}


@pytest.fixture(autouse=True)
def few_studies_are_many(monkeypatch):
    monkeypatch.setattr(planning, "MOST_PLAIN_STUDIES", 0)


def plan_of(given):
    network, settings = given.prepare()
    return planning.make_plan(build_model(network, given.spec, settings).design, given.spec.sampling)


@pytest.mark.parametrize("measure", ["OR", "RR", "MD", "IRR", "HR"])
def test_each_family_has_the_likelihood_of_its_rows(measure):
    plan = plan_of(networks.analysis(networks.evidence(measure, "aacaacaa"), sampling=EXACT))
    program = replace(plan.program, monitors=("theta", "own", "likelihood_loss"))
    nodes = jags.run_chain(program, plan.first_states[0], seed=1, warm_up=5, draws=6, thin=1)[0]
    log_likelihood = sum(part.sum(axis=0) for _, _, part in correct(plan.stacks, nodes, np.random.default_rng(1)))
    assert np.ptp(log_likelihood) > 0.5
    assert np.ptp(nodes["likelihood_loss"].sum(axis=0) + log_likelihood) < 1e-3  # some rows are in single precision


@pytest.mark.parametrize("events", [(12, 0), (48, 60), (0, 60)], ids=str)
def test_an_arm_of_no_events_or_only_events_keeps_its_tail(events):
    arms = pd.DataFrame({"study": "S", "treatment": ["T0", "T1"], "events": events, "n": 60})
    priors = {"effect": "normal(0, 10)", "intercept": "normal(0, 10)"}
    found = fit(arms, "OR", "common", priors=priors, sampling=EXACT)
    assert "batch_zero" in found.sampling.jags_code
    effect, intercept = np.linspace(-55, 55, 1101), np.linspace(-60, 10, 1401)
    log_density = norm.logpdf(effect, 0, 10)[:, None] + norm.logpdf(intercept, 0, 10)
    for eta, count in zip((intercept, intercept + effect[:, None]), events, strict=True):
        log_density += count * log_expit(eta) + (60 - count) * log_expit(-eta)
    assert_matches_grid(found, log_density, **{"effect[T1]": effect})


def test_contrasts_beside_arms_keep_the_posterior():
    data = networks.evidence("OR", "aacaacac")
    batched = networks.fit(data, sampling=EXACT)
    assert batched.sampling.jags_code.count("likelihood_loss[b] <-") == 2
    assert_same_posterior(batched, networks.fit(data))


@pytest.mark.parametrize(
    ("measure", "formats", "effects"), [("OR", "aacaacac", "common"), ("MD", "ppaaaaaa", "random")]
)
def test_studies_with_no_unknown_or_a_variance_of_their_own_stay_single(measure, formats, effects):
    given = networks.analysis(networks.evidence(measure, formats), model={"effects": effects}, sampling=EXACT)
    assert not plan_of(given).units.batched


@pytest.mark.validation
@pytest.mark.parametrize(("measure", "risk"), [("OR", 0.02), ("RR", 0.9)])
def test_rare_events_and_risks_near_1_with_their_baseline(monkeypatch, measure, risk):
    given = analysis(trials(30, 3, 50, risk), measure, sampling=EXACT).with_options(baseline={"model": True})
    batched = given.fit(executor=cn.InProcess())
    assert batched.converged and "batch_zero" in batched.sampling.jags_code
    monkeypatch.setattr(planning, "MOST_PLAIN_STUDIES", 1000)
    single = given.fit(executor=cn.InProcess())
    assert_same_posterior(batched, single)
    medians = (one.absolute()["median"].to_numpy() for one in (batched, single))
    assert next(medians) == pytest.approx(next(medians), rel=0.04)
