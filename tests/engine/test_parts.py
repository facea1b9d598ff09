"""Pieces of the engine against closed forms and against the libraries that they stand in for."""

import numpy as np
import pytest
from scipy.special import digamma, polygamma

import crossnma_nb as cn
from crossnma_nb.engine import jags
from crossnma_nb.engine.correction import resample
from crossnma_nb.engine.diagnostics import array_stats, rhat_and_ess
from crossnma_nb.engine.planning import make_plan
from crossnma_nb.engine.stacks import stack_studies
from crossnma_nb.model.build import build_model
from crossnma_nb.model.design import Rows
from crossnma_nb.model.families import LOGIT
from tests.engine.networks import analysis, trials


def design_of(chosen):
    network, settings = chosen.prepare()
    return build_model(network, chosen.spec, settings).design


def test_an_arm_is_summarised_by_the_mean_and_variance_of_its_logit():
    for stack in stack_studies(design_of(analysis(trials(6, 3, size=40, risk=0.35)))):
        events, others = stack.rows.y, stack.rows.size - stack.rows.y
        assert stack.sites.shift / stack.sites.precision == pytest.approx(digamma(events) - digamma(others), abs=0.01)
        assert 1 / stack.sites.precision == pytest.approx(polygamma(1, events) + polygamma(1, others), rel=0.02)


def test_jags_draws_the_effects_in_one_block():
    chosen = analysis(trials(40, 4, size=100, risk=0.3))
    plan = make_plan(design_of(chosen), chosen.sampling)
    samplers = {name: nodes for name, *nodes in jags.compile_model(plan.program, plan.starts[0], 1).samplers}
    assert {name: len(nodes) for name, nodes in samplers.items()} == {"glm::Generic": 3, "base::RealSlicer": 1}


def test_numbers_that_jags_would_take_for_missing_are_refused():
    program = jags.Program("model { y ~ dnorm(x, 1) }", {"x": np.array([np.nan])}, ("y",), False, None, None)
    with pytest.raises(cn.SamplingError, match="overflowed"):
        jags.compile_model(program, {}, 1)


def test_diagnostics_equal_those_of_arviz():
    rng = np.random.default_rng(1)
    draws = np.exp(rng.normal(size=(4, 1000)).cumsum(axis=1) / 40 + rng.normal(size=(4, 1000)))
    draws = np.array([chain[resample(rng.normal(0, 0.7, 1000), 0.5)] for chain in draws])
    rhat, ess = rhat_and_ess(draws)
    assert rhat == pytest.approx(array_stats().rhat(draws), abs=1e-3)
    assert ess == pytest.approx(array_stats().ess(draws, method="bulk"), rel=0.01)


def test_the_order_of_repeated_draws_changes_no_diagnostic():
    """Negating the draws reverses their ranks, but not the order in which a sort leaves ties."""
    draws = np.random.default_rng(1).normal(size=(4, 100)).repeat(3, axis=1)
    assert rhat_and_ess(draws) == pytest.approx(rhat_and_ess(-draws), rel=1e-9)


def test_resampling_keeps_order_and_proportion():
    log_weight = np.random.default_rng(1).normal(size=500)
    picks = resample(log_weight, 0.3)
    expected = 500 * np.exp(log_weight) / np.exp(log_weight).sum()
    assert (np.diff(picks) >= 0).all()
    assert np.abs(np.bincount(picks, minlength=500) - expected).max() < 1


def test_single_precision_keeps_the_likelihood_of_a_million_rows():
    rng = np.random.default_rng(1)
    count = 1_000_000
    matrix = np.column_stack([np.ones(count), rng.normal(size=(count, 3))])
    y = rng.random(count) < LOGIT.inverse(matrix @ np.full(4, 0.3))
    rows = Rows.stack([Rows(LOGIT, y * 1.0, np.ones(count), matrix, np.zeros(count))])
    coefficients = 0.3 + 0.002 * rng.normal(size=(1, 4, 64))
    error = rows.lightened().log_likelihood(coefficients) - rows.log_likelihood(coefficients)
    assert rows.lightened().matrix.dtype == np.float32
    assert error.std() < 0.01
