"""Shared nodes that JAGS samples by their quantiles."""

import numpy as np
import pytest

import crossnma_nb as cn
from crossnma_nb.engine import planning
from crossnma_nb.engine.workers import Control
from crossnma_nb.results.estimation import export_model
from tests.engine.networks import analysis, assert_same_posterior, fit, trials


@pytest.fixture(autouse=True)
def few_studies_are_many(monkeypatch):
    monkeypatch.setattr(planning, "MOST_PLAIN_STUDIES", 0)


@pytest.mark.parametrize(
    "prior",
    [
        "uniform(0, 0.4)",
        "lognormal(-2, 0.4)",
        pytest.param("halfnormal(0.1)", marks=pytest.mark.validation),
        pytest.param("gamma(5, 0.2)", marks=pytest.mark.validation),
    ],
)
def test_they_keep_the_posterior_under_priors_that_matter(plans, prior):
    arms, priors = trials(40, 6, 100, 0.3), {"heterogeneity": prior, "effect": "normal(0.3, 0.3)"}
    exact = fit(arms, priors=priors, sampling={"likelihood": "exact"})
    assert plans[-1].units.quantiles
    assert_same_posterior(exact, fit(arms, priors=priors))


def test_tethered_shifts_leave_the_effects_as_they_were(plans):
    arms = trials(60, 10, 100, 0.3)
    exact = fit(arms, "OR", "common", sampling={"likelihood": "exact"})
    assert len(plans[-1].units.quantiles.tethers)
    assert_same_posterior(exact, fit(arms, "OR", "common"))


@pytest.mark.validation
@pytest.mark.parametrize(("method", "effects"), [("adjust1", "random"), ("adjust2", "random"), ("adjust2", "common")])
def test_they_keep_the_posterior_of_a_bias_model(plans, monkeypatch, method, effects):
    arms = trials(70, 4, 200, 0.3)
    number = arms["study"].factorize()[0]
    arms = arms.assign(rob=np.array(["low", "high"])[number % 2], year=1980 + number * 7 % 40)
    given = analysis(arms, "OR", effects, bias={"method": method, "covariate": "year"}, priors={"bias": "normal(0, 1)"})
    by_quantile = given.fit(executor=cn.InProcess())
    assert plans[-1].units.quantiles
    monkeypatch.setattr(planning, "MOST_PLAIN_STUDIES", 1000)
    assert_same_posterior(by_quantile, given.fit(executor=cn.InProcess()))


def test_the_program_for_a_reviewer_stays_plain(plans):
    given = analysis(trials(40, 6, 100, 0.3))
    network, settings = given.prepare()
    model = export_model(network, given, settings, Control(executor=cn.InProcess()))
    assert plans[-1].units.quantiles and plans[-1].units.batched
    assert "quantile" not in model.code
    assert {"coefficient", "free"} <= set(model.starts[0])


def test_the_baseline_model_keeps_its_plain_nodes(plans):
    given = analysis(trials(20, 3, 300, 0.3)).with_options(baseline={"model": True})
    assert given.fit(executor=cn.InProcess()).converged
    assert [plan.units.quantiles for plan in plans] == [None, None]
