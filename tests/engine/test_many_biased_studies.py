"""Summed and pooled indicators of bias leave the posterior as it was, with all of its modes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import beta, norm

from crossnma_nb.engine import modes
from tests.engine.networks import assert_matches_grid, assert_pool_changes_nothing, fit, pairs


def rated_pairs(count):
    """Those at high risk are mostly biased, and those at unclear risk half the time."""
    y, se, arms = pairs(count)
    rng, risk = np.random.default_rng(2), np.arange(count) % 3
    chance = np.array([1 / 11, 1 / 2, 10 / 11])[risk]
    y[1] += 0.4 * (rng.random(count) < chance)
    columns = {"rob": np.array(["low", "unclear", "high"])[risk], "year": 2000 - 5 * risk + rng.normal(0, 2, count)}
    return y, se, chance, arms.assign(mean=y.T.ravel(), **{name: values.repeat(2) for name, values in columns.items()})


def test_pooled_bias_keeps_the_closed_form_posterior(plans):
    y, se, chance, arms = rated_pairs(260)
    found = fit(arms, "MD", bias={"method": "adjust1", "effect": "common"}, priors={"heterogeneity": "uniform(0, 2)"})
    assert plans[-1].units.pool.unknowns

    grids = np.linspace(0.15, 0.65, 41), np.linspace(0, 0.8, 41), np.linspace(0.12, 0.42, 41)
    effect, bias, tau = (values[..., None] for values in np.ix_(*grids))
    sd = np.sqrt(2 * se[0] ** 2 + tau**2)
    biased = chance * norm.pdf(y[1] - y[0], effect + bias, sd)
    either = biased + (1 - chance) * norm.pdf(y[1] - y[0], effect, sd)
    log_density = np.log(either).sum(axis=3)
    assert_matches_grid(found, log_density, **dict(zip(("effect[T1]", "bias", "tau"), grids, strict=True)))
    expected = np.tensordot(softmax(log_density), biased / either, 3)
    probability = found.studies.loc[arms["study"].unique(), "bias_probability"]
    assert probability.to_numpy() == pytest.approx(expected, abs=4.5 * 0.5 / np.sqrt(2000))


@pytest.mark.validation
@pytest.mark.parametrize(
    ("effects", "bias"),
    [
        ("random", {"method": "adjust2"}),
        ("random", {"method": "adjust1", "form": "multiplicative", "effect": "common"}),
        ("random", {"method": "adjust1", "form": "multiplicative", "effect": "random", "weight": 0.6}),
        ("common", {"method": "adjust1", "effect": "random"}),
    ],
)
def test_pooled_bias_agrees_with_sampled_indicators(plans, monkeypatch, effects, bias):
    arms = rated_pairs(260)[-1]
    summed, sampled = assert_pool_changes_nothing(lambda: fit(arms, "MD", effects, bias=bias), plans, monkeypatch)
    assert summed.studies["bias_probability"].to_numpy() == pytest.approx(sampled.studies["bias_probability"], abs=0.08)


@pytest.mark.validation
def test_pooled_bias_and_levels_agree_with_sampled_ones(plans, monkeypatch):
    arms = rated_pairs(260)[-1]
    tables = {"bias": {"method": "adjust1"}, "regression": {"covariates": ["baseline_risk"]}}
    assert_pool_changes_nothing(lambda: fit(arms, "MD", **tables), plans, monkeypatch)
    assert plans[0].units.pool.unknowns.levels


@pytest.mark.parametrize("likelihood", ["auto", pytest.param("exact", marks=pytest.mark.validation)])
def test_two_unequal_modes_of_many_indicators_get_their_closed_form_masses(plans, likelihood):
    """Either a half of the studies is biased upwards or the other half downwards; the prior decides little."""
    rng = np.random.default_rng(1)
    y = 0.5 * (np.arange(70) % 2) + rng.normal(0, 0.15, 70)
    rows = [(f"S{j}", f"T{arm}", arm * y[j], 0.15 / 2**0.5, "unclear") for j in range(70) for arm in (0, 1)]
    arms = pd.DataFrame(rows, columns=["study", "treatment", "mean", "se", "rob"])
    tables = {"bias": {"method": "adjust1"}, "priors": {"bias": "normal(0.3, 0.5)"}}
    found = fit(arms, "MD", "common", **tables, sampling={"likelihood": likelihood})
    assert found.converged and plans[-1].units.summed

    effect, bias = np.linspace(-0.3, 0.8, 221), np.linspace(-0.9, 0.9, 361)
    sound, biased = norm.pdf(y, effect[:, None, None], 0.15), norm.pdf(y, (effect[:, None] + bias)[..., None], 0.15)
    log_density = np.log(sound + biased).sum(axis=2) + norm.logpdf(bias, 0.3, 0.5)
    assert_matches_grid(found, log_density, **{"effect[T1]": effect, "bias": bias})


@pytest.mark.validation
def test_pooled_weights_keep_the_posterior_that_quadrature_gives(plans):
    y, se, chance, arms = rated_pairs(260)
    found = fit(arms, "MD", bias={"method": "adjust2", "weight": 0.4}, priors={"heterogeneity": "uniform(0, 2)"})
    assert plans[-1].units.pool.unknowns

    grids = np.linspace(0.15, 0.65, 26), np.linspace(0, 0.8, 27), np.linspace(0.08, 0.32, 31)
    effect, bias, tau = (values[..., None] for values in np.ix_(*grids))
    gap, weights = y[1] - y[0] - effect, beta.ppf((np.arange(60) + 0.5) / 60, 0.4 / 0.6, 1)
    variances = 2 * se[0] ** 2 + tau**2 / weights[:, None, None, None, None]
    biased = sum(np.exp(-((gap - bias) ** 2) / (2 * each)) / np.sqrt(2 * np.pi * each) for each in variances) / 60
    either = chance * biased + (1 - chance) * norm.pdf(gap, 0, np.sqrt(2 * se[0] ** 2 + tau**2))
    log_density = np.log(either).sum(axis=3)
    assert_matches_grid(found, log_density, **dict(zip(("effect[T1]", "bias", "tau"), grids, strict=True)))


def dated_pairs(count, size, se):
    """Trials that are the more often biased, by `size`, the later they are."""
    rng = np.random.default_rng(1)
    year = rng.normal(size=count)
    y = rng.normal(size * (rng.random(count) < expit(1.5 * year)), se)
    rows = [(f"S{j}", f"T{arm}", arm * y[j], se / 2**0.5, year[j]) for j in range(count) for arm in (0, 1)]
    arms = pd.DataFrame(rows, columns=["study", "treatment", "mean", "se", "year"])
    return y, (year - year.mean()) / year.std(), arms


def test_a_covariate_of_bias_keeps_the_ridge_that_quadrature_gives(plans):
    """With no bias to be seen, nearly every study may be biased, and the effect is then confounded."""
    y, z, arms = dated_pairs(64, 0, 0.3)
    priors = {"bias": "normal(0.1, 0.3)", "effect": "normal(0, 1)", "bias_log_odds": "normal(0.5, 1.5)"}
    found = fit(arms, "MD", "common", bias={"method": "adjust1", "covariate": "year"}, priors=priors)
    assert found.converged and plans[-1].units.summed

    effect, bias, level = np.linspace(-1.3, 0.9, 111), np.linspace(-1, 1.3, 93), np.linspace(-6, 7, 40)
    sound, biased = norm.pdf(y, effect[:, None, None], 0.3), norm.pdf(y, (effect[:, None] + bias)[..., None], 0.3)
    slopes, masses = np.polynomial.hermite_e.hermegauss(9)
    likelihood = [
        [np.prod(sound + expit(one + slope * z) * (biased - sound), axis=2) for one in level] for slope in slopes
    ]
    prior = norm.logpdf(level, 0.5, 1.5)[:, None, None] + norm.logpdf(effect)[:, None] + norm.logpdf(bias, 0.1, 0.3)
    log_density = np.log(np.tensordot(masses, likelihood, 1) + 1e-300) + prior
    assert_matches_grid(found, log_density, **{"bias_log_odds": level, "effect[T1]": effect, "bias": bias})


def test_few_studies_are_summed_where_their_covariate_gives_mirror_images(plans):
    arms, bias = dated_pairs(40, 0.8, 0.2)[-1], {"method": "adjust1", "covariate": "year"}
    found = fit(arms, "MD", "common", bias=bias, sampling={"min_ess": 800, "max_draws": 4000})
    assert found.converged and plans[-1].units.summed
    assert np.mean(found.reported_draws()["bias"] > 0) == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(800))


@pytest.mark.validation
@pytest.mark.parametrize("seed", [1, 2])
def test_mirror_images_get_half_of_the_draws_each_however_many_the_studies(seed):
    """That the later trials are biased upwards fits exactly as well as that the earlier ones are downwards."""
    arms, bias = dated_pairs(400, 0.6, 0.3)[-1], {"method": "adjust1", "covariate": "year"}
    found = fit(arms, "MD", "common", bias=bias, sampling={"seed": seed, "min_ess": 800})
    assert found.converged
    assert np.mean(found.reported_draws()["bias"] > 0) == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(800))


@pytest.mark.validation
@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ("uniform(0, 1.2)", lambda sd: (sd < 1.2) + 1e-300),
        ("halfnormal(0.3)", lambda sd: norm.pdf(sd, 0, 0.3)),
        ("lognormal(-1.2, 0.3)", lambda sd: norm.pdf(np.log(sd), -1.2, 0.3) / sd),
    ],
)
def test_a_share_of_bias_keeps_its_ridges_under_any_prior_on_its_sd(prior, density):
    """Under adjust2 with a common effect, the data tell only of products with the probability of bias."""
    y, z, arms = dated_pairs(20, 0.5, 0.2)
    priors = {"effect": "normal(0, 1e-4)", "bias": "normal(0.3, 0.4)", "bias_sd": prior}
    found = fit(arms, "MD", "common", bias={"method": "adjust2", "covariate": "year"}, priors=priors)
    assert found.converged and "stretch" in found.sampling.jags_code

    grids = (
        np.linspace(-0.4, 2, 81),
        1.2 * np.arange(0.005, 1.1, 0.01) ** 2,
        np.linspace(-5, 6, 56),
        np.linspace(-3, 5, 49),
    )
    bias, sd, level, slope = np.ix_(*grids)  # a cell's width grows as the root of its SD
    log_density = np.log(density(sd) * np.sqrt(sd)) - (((bias - 0.3) / 0.4) ** 2 + (level / 1.5) ** 2 + slope**2) / 2
    for value, date in zip(y, z, strict=True):
        share = expit(level + slope * date)
        variance = 0.2**2 + (share * sd) ** 2
        log_density = log_density - ((value - share * bias) ** 2 / variance + np.log(variance)) / 2
    names = "bias", "bias_sd", "bias_log_odds", "bias_log_odds_slope"
    assert_matches_grid(found, log_density, **dict(zip(names, grids, strict=True)))


def unclear(rows):
    return pd.DataFrame(rows, columns=["study", "treatment", "mean", "se"]).assign(rob="unclear")


@pytest.mark.validation
@pytest.mark.parametrize("seed", [1, 2])
def test_mirror_images_of_graded_shares_get_half_of_the_draws_each(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(0.4 * (rng.random(120) < 0.5), 0.05)
    arms = unclear((f"S{j}", f"T{arm}", arm * y[j], 0.05 / 2**0.5) for j in range(120) for arm in (0, 1))
    bias, sampling = {"method": "adjust2", "effect": "common"}, {"min_ess": 800, "max_draws": 6000}
    found = fit(arms, "MD", "common", bias=bias, priors={"effect": "normal(0, 30)"}, sampling=sampling)
    assert found.converged
    assert np.mean(found.reported_draws()["bias"] > 0) == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(800))


def test_each_group_of_studies_has_its_own_mirror_image(monkeypatch):
    monkeypatch.setattr(modes, "RANDOM_GUESSES", 0)
    rng = np.random.default_rng(1)
    y = rng.normal(0.8 * (rng.random(80) < 0.5), 0.2)
    arms = unclear((f"S{j}", f"T{j % 2 + arm}", arm * y[j], 0.14) for j in range(80) for arm in (0, 1))
    arms = arms.assign(favoured=[0, 1] * 80, bias_group=[1, 1, 2, 2] * 40)
    draws = fit(arms, "MD", "common", bias={"method": "adjust1"}, sampling={"min_ess": 800}).reported_draws()
    quadrants = np.bincount(np.ravel(2 * (draws["bias"] > 0) + (draws["bias_active"] > 0)), minlength=4)
    assert quadrants / quadrants.sum() == pytest.approx(0.25, abs=4 * np.sqrt(0.25 * 0.75 / 800))


@pytest.mark.filterwarnings("ignore::crossnma_nb.ConvergenceWarning")
def test_precise_trials_with_a_random_ratio_keep_their_main_mode():
    """The other, in which all differences are heterogeneity about an effect of 2.6, has a millionth of its mass."""
    rng = np.random.default_rng(3)
    y = rng.normal(np.exp((rng.random(50) < 0.6) * rng.normal(0.7, 0.4, 50)), 0.05)
    arms = unclear((f"S{j}", f"T{arm}", arm * y[j], 0.05 / 2**0.5) for j in range(50) for arm in (0, 1))
    bias = {"method": "adjust1", "form": "multiplicative", "effect": "random"}
    found = fit(arms, "MD", bias=bias, sampling={"min_ess": 400, "max_draws": 400})
    assert np.median(found.reported_draws()["effect[T1]"]) == pytest.approx(1, abs=0.05)


@pytest.mark.validation
def test_modes_are_sought_again_when_the_pilot_sat_in_a_false_one():
    """Where every trial has the same risk, a steep slope on baseline risk can stand in for the bias."""
    rng = np.random.default_rng(1)
    events = rng.binomial(400, expit(-1 + np.outer(1.5 * (rng.random(70) < 0.5) - 0.2, [0, 1])))
    rows = [(f"S{j}", f"T{arm}", events[j, arm], 400, "unclear") for j in range(70) for arm in (0, 1)]
    arms = pd.DataFrame(rows, columns=["study", "treatment", "events", "n", "rob"])
    tables = {"bias": {"method": "adjust1"}, "regression": {"covariates": ["baseline_risk"]}}
    found = fit(arms, "OR", "common", **tables, sampling={"min_ess": 800})
    assert np.mean(found.reported_draws()["bias"] > 0) == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(800))
