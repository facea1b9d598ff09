"""Under adjust2 with a common effect and a covariate, the data tell only of products with the probability of bias."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from crossnma_nb.engine import jags
from tests.engine.networks import assert_matches_grid, fit

SHARED = {"method": "adjust2", "covariate": "year"}
KNOWN_EFFECT = {"effect": "normal(0, 1e-4)", "bias": "normal(0, 1)", "bias_sd": "uniform(0.1, 1.2)"}


def dated_trials(count, level, slope, bias, bias_sd, se):
    """Of ten years, with a bias in proportion to its probability: their standardised years, results and table."""
    rng, year = np.random.default_rng(3), np.arange(count) % 10
    z = (year - year.mean()) / year.std()
    y = rng.normal(expit(level + slope * z) * rng.normal(bias, bias_sd, count), se)
    rows = [(f"S{j}", f"T{arm}", arm * y[j], se / 2**0.5, year[j]) for j in range(count) for arm in (0, 1)]
    return z, y, pd.DataFrame(rows, columns=["study", "treatment", "mean", "se", "year"])


@pytest.mark.validation
def test_the_sharp_ridge_of_many_studies_is_one_mode_that_ends_at_the_bound_of_its_sd(plans):
    z, y, arms = dated_trials(600, 0, 0.2, 0.4, 0.7, 0.2)
    found = fit(arms, "MD", "common", bias=SHARED, priors=KNOWN_EFFECT, sampling={"min_ess": 4000})
    assert found.converged and plans[-1].units.biased is None

    # The bias and its SD are on grids of their products with the middle year's probability.
    grids = (
        np.linspace(-1.5, 6, 151),
        np.linspace(-0.5, 3, 351),
        np.linspace(0.1, 0.34, 17),
        np.linspace(0.25, 0.45, 41),
    )
    level, slope, mean, spread = np.ix_(*grids)
    bias, sd = mean / expit(level), spread / expit(level)
    log_density = (
        np.where(sd < 1.2, 0, -np.inf) - 2 * np.log(expit(level)) - (bias**2 + (level / 1.5) ** 2 + slope**2) / 2
    )
    for date in np.unique(z):
        share, values = expit(level + slope * date), y[z == date]
        variance = 0.2**2 + (share * sd) ** 2
        log_density -= (
            len(values) * ((values.var() + (values.mean() - share * bias) ** 2) / variance + np.log(variance)) / 2
        )
    assert_matches_grid(found, log_density, bias_log_odds=grids[0], bias_log_odds_slope=grids[1])


@pytest.mark.parametrize("raw", [-10, 10])
def test_a_chain_may_start_far_past_the_bounds_of_that_sd(plans, raw):
    arms = dated_trials(20, 0, 0.2, 0.4, 0.7, 0.2)[-1]
    fit(arms, "MD", "common", bias=SHARED, priors=KNOWN_EFFECT, sampling={"min_ess": 200})
    start = plans[-1].first_states[0] | {"raw_spread": raw / plans[-1].units.spread_steps}
    [sd] = jags.run_chain(plans[-1].program, start, seed=1, warm_up=30, draws=200, thin=1)[0]["spread"]
    assert sd.min() > 0.1 and sd.max() < 1.2


def by_quadrature(z, y, se, most_sd):
    """The chance of a rising probability, and the mean effect. It and the bias are normal, with prior SDs of 2."""
    level, slope, sd = np.ix_(np.linspace(-7, 7, 100), np.linspace(-6, 6, 100), most_sd * np.arange(0.01, 1, 0.02))
    precision, score, log_density = np.eye(2) / 4, 0, -((level / 1.5) ** 2 + slope**2) / 2
    for date in np.unique(z):
        share, values = expit(level + slope * date), y[z == date]
        weight, row = 1 / (se**2 + (share * sd) ** 2), np.stack([np.ones_like(share), share], axis=-1)
        precision = precision + len(values) * weight[..., None, None] * row[..., None] * row[..., None, :]
        score = score + values.sum() * weight[..., None] * row
        log_density = log_density + (len(values) * np.log(weight) - weight * (values @ values)) / 2
    means = np.linalg.solve(precision, score[..., None])[..., 0]
    mass = softmax(log_density + (np.vecdot(means, score) - np.log(np.linalg.det(precision))) / 2)
    return np.sum(mass * (slope > 0)), np.sum(mass * means[..., 0])


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.validation) for seed in (2, 3, 4))])
@pytest.mark.parametrize(
    ("truth", "most_sd"),
    [((80, -1.5, 2, 1, 0.05, 0.1), 1), ((30, 2, 2, 1, 0, 0.05), 0.03)],
    ids=["a mode that is found twice", "modes at the bound of the SD"],
)
def test_unequal_modes_get_their_due(truth, most_sd, seed):
    z, y, arms = dated_trials(*truth)
    priors = {"effect": "normal(0, 2)", "bias": "normal(0, 2)", "bias_sd": f"uniform(0, {most_sd})"}
    found = fit(arms, "MD", "common", bias=SHARED, priors=priors, sampling={"seed": seed, "max_draws": 20_000})
    rising, effect = by_quadrature(z, y, truth[-1], most_sd)
    assert found.converged
    error = np.sqrt(rising * (1 - rising) / found.sampling.min_ess)
    assert np.mean(found.reported_draws()["bias_log_odds_slope"] > 0) == pytest.approx(rising, abs=4 * error)
    found = found.summary().loc["effect[T1]"]
    assert found["mean"] == pytest.approx(effect, abs=4 * found["mcse"])
