"""Pooled rows, open levels, open slopes and anchored weights leave the posterior as it was."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, softmax
from scipy.stats import norm

import crossnma_nb as cn
from crossnma_nb.engine import noise, pilot, pooling, slopes, stacks
from crossnma_nb.engine.correction import metropolis_states
from tests.engine.networks import assert_matches_grid, assert_pool_changes_nothing, fit, pairs, trials

BASELINE_RISK = {"covariates": ["baseline_risk"], "interaction": "common", "center": {"baseline_risk": 0.5}}


@pytest.mark.parametrize("error", [1, 1.2])
def test_pooled_rows_keep_the_closed_form_posterior_even_with_wrong_residuals(plans, monkeypatch, error):
    pooled = pooling._pooled

    def wrong(*arguments):
        rows, residuals = pooled(*arguments)
        return rows, residuals._replace(squares=error * residuals.squares)

    monkeypatch.setattr(pooling, "_pooled", wrong)
    monkeypatch.setattr(pooling, "ADOPT_ABOVE", 0.1)
    monkeypatch.setattr(pooling, "KEEP_ABOVE", 0.1)
    y, se, arms = pairs(60)
    found = fit(arms, "MD", priors={"heterogeneity": "uniform(0, 2)"}, sampling={"min_ess": 6000})
    assert plans[-1].units.pool and (found.sampling.weight_efficiency > 0.9) == (error == 1)

    effect, tau = np.linspace(0, 0.8, 161), np.linspace(0.002, 0.6, 150)
    variance = 2 * se[0] ** 2 + tau[:, None] ** 2
    log_density = -np.sum((y[1] - y[0] - effect[:, None, None]) ** 2 / variance + np.log(variance), axis=2) / 2
    assert_matches_grid(found, log_density, **{"effect[T1]": effect, "tau": tau})


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_an_effect_that_rests_on_one_huge_trial_keeps_its_tails_where_tau_may_be_zero(plans, seed):
    rng = np.random.default_rng(seed)
    se = np.r_[rng.uniform(0.2, 0.3, 80), 0.02]
    y = rng.normal(0.3, se * 2**0.5)
    rows = [(f"S{j}", f"T{arm * (1 + (j == 80))}", arm * y[j], se[j]) for j in range(81) for arm in (0, 1)]
    arms = pd.DataFrame(rows, columns=["study", "treatment", "mean", "se"])
    found = fit(arms, "MD", priors={"heterogeneity": "uniform(0, 2)"}, sampling={"min_ess": 8000})
    assert plans[-1].units.pool and found.sampling.weight_efficiency > 0.95

    tau = np.linspace(0.0005, 0.5, 500)
    weight = 1 / (2 * se[:80] ** 2 + tau[:, None] ** 2)
    squares = weight @ y[:80] ** 2 - (weight @ y[:80]) ** 2 / weight.sum(axis=1)
    of_tau = (np.log(weight).sum(axis=1) - np.log(weight.sum(axis=1)) - squares) / 2
    effect = y[80] + np.linspace(-1, 1, 801)
    log_density = of_tau + norm.logpdf(effect[:, None], y[80], np.sqrt(2 * se[80] ** 2 + tau**2))
    assert_matches_grid(found, log_density, **{"effect[T2]": effect, "tau": tau})


def test_open_levels_keep_the_closed_form_posterior_under_a_prior_that_matters(plans):
    y, se, arms = pairs(80, slope=-0.3)
    priors = {"heterogeneity": "uniform(0, 2)", "intercept": "normal(0.3, 2)"}
    found = fit(arms, "MD", priors=priors, regression=BASELINE_RISK, sampling={"min_ess": 6000})
    assert plans[-1].units.pool.unknowns

    grids = np.linspace(0, 0.6, 61), np.linspace(-0.6, 0, 61), np.linspace(0.05, 0.5, 61)
    effect, slope, tau = (values[..., None] for values in np.ix_(*grids))
    # The control arm by itself, then the other arm given the level that it leaves.
    left = 1 / (1 / 2**2 + 1 / se[0] ** 2)
    level = left * (0.3 / 2**2 + y[0] / se[0] ** 2)
    variance = se[1] ** 2 + tau**2 + (1 + slope) ** 2 * left
    log_density = -np.sum((y[1] - level - effect - slope * (level - 0.5)) ** 2 / variance + np.log(variance), 3) / 2
    names = "effect[T1]", "between[baseline_risk]", "tau"
    assert_matches_grid(found, log_density, **dict(zip(names, grids, strict=True)))


@pytest.mark.validation
@pytest.mark.parametrize(("effects", "interaction"), [("random", "exchangeable"), ("common", "independent")])
def test_open_levels_agree_with_sampled_ones_where_studies_lack_the_reference(plans, monkeypatch, effects, interaction):
    arms = trials(120, 3, 1200, 0.2, tau=0.15 * (effects == "random"))
    regression = {"covariates": ["baseline_risk"], "interaction": interaction}
    pooled, sampled = assert_pool_changes_nothing(
        lambda: fit(arms, "OR", effects, regression=regression), plans, monkeypatch
    )
    assert pooled.deviance()["pD"] == pytest.approx(sampled.deviance()["pD"], abs=2.5)


def sloped_people(count, size, seed=1):
    """Trials of T1 against T0, whose slopes on two related covariates vary. The first lacks any spread in `x2`."""
    rng = np.random.default_rng(seed)
    study, treated = np.repeat(np.arange(count), size), np.tile(np.arange(size) % 2, count)
    x1, x2 = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], count * size).T * rng.uniform(0.5, 2, count)[study]
    x2[study == 0] = 1
    own = rng.normal([0, 0.4, 0.3, -0.2], [0.3, 0.2, 0.2, 0.1], (count, 4))[study]
    eta = np.vecdot(own, np.column_stack([x1**0, treated, x1, x2]))
    labels = {"study": [f"S{j}" for j in study], "treatment": [f"T{arm}" for arm in treated]}
    return pd.DataFrame(labels | {"x1": x1, "x2": x2}), eta, rng


def fit_people(people, measure, covariates, effects="random", **tables):
    model = {"measure": measure, "better": "lower", "reference": "T0", "effects": effects}
    regression = {"covariates": covariates, "prognostic": "exchangeable", "interaction": "common", "split": False}
    analysis = cn.Analysis(data={"participants": people}, model=model, regression=regression, **tables)
    return analysis.with_options(baseline={"model": False}).fit(executor=cn.InProcess())


@pytest.mark.parametrize("glance", [False, True])
def test_open_slopes_keep_the_closed_form_posterior_of_their_mean_their_sd_and_each(plans, monkeypatch, glance):
    monkeypatch.setattr(pilot, "SLOW_ITERATION", 0 if glance else np.inf)
    people, _, rng = sloped_people(40, 400)
    # With the arms alike in x1, each study's slope is apart from all else.
    people["x1"] = people["x1"].to_numpy()[::2].repeat(2)
    people["outcome"] = rng.normal(people["x1"] * np.repeat(rng.normal(0.3, 0.15, 40), 400), 3)
    priors = {"slope_sd": "uniform(0, 1)", "slope": "normal(0, 10)"}
    found = fit_people(people, "MD", ["x1"], priors=priors, sampling={"min_ess": 4000})
    assert isinstance(plans[-1].units.pool.unknowns, slopes.Slopes)

    x, y = (people[name].to_numpy().reshape(40, 200, 2) for name in ("x1", "outcome"))
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    squares = np.sum(x**2, axis=(1, 2))
    estimate = np.sum(x * y, axis=(1, 2)) / squares
    error = np.sum((y - estimate[:, None, None] * x) ** 2, axis=(1, 2)) / 395 / squares
    mean, sd = np.linspace(0.1, 0.55, 91), np.linspace(0.002, 0.4, 100)
    between = sd[:, None] ** 2
    log_density = norm.logpdf(estimate, mean[:, None, None], np.sqrt(between + error)).sum(axis=2)
    # The studies tell of the arms' mean slope, which is that of T0 and half of the interaction.
    draws = {name: values.ravel() for name, values in found.reported_draws().items()}
    half, mass = draws["interaction[x1]"] / 2, softmax(log_density)
    assert_matches_grid(found, logsumexp(log_density, axis=0), **{"prognostic_sd[x1]": sd})
    shrunk = (estimate * between + mean[:, None, None] * error) / (between + error)
    expected = np.tensordot(mass, shrunk, 2)
    spread = np.sqrt(np.tensordot(mass, (shrunk - expected) ** 2 + between * error / (between + error), 2))
    each = np.array([draws[f"prognostic[x1, S{j}]"] + half for j in range(40)])
    assert (each.mean(axis=1) - expected) / spread == pytest.approx(0, abs=4.5 / np.sqrt(4000))
    assert each.std(axis=1) / spread == pytest.approx(1, abs=4.5 / np.sqrt(2 * 4000))
    assert np.std(draws["prognostic[x1]"] + half) == pytest.approx(
        np.sqrt(np.cov(mean, aweights=mass.sum(axis=1), ddof=0)), rel=4.5 / np.sqrt(2 * 4000)
    )


def test_a_mean_slope_that_rests_on_a_few_large_studies_is_not_pooled(plans):
    """Its tails are those of a t distribution with three degrees of freedom, which no pool would reach."""
    people, _, rng = sloped_people(34, 400)
    people["x1"] *= np.where(people.index < 4 * 400, 3, 0.02)
    people["outcome"] = rng.normal(0.3 * people["x1"])
    fit_people(people, "MD", ["x1"], "common", sampling={"min_ess": 400})
    assert not any(plan.units.pool for plan in plans)


@pytest.mark.validation
@pytest.mark.parametrize(("measure", "effects"), [("OR", "random"), ("HR", "common")])
def test_open_slopes_agree_with_sampled_ones(plans, monkeypatch, measure, effects):
    people, eta, rng = sloped_people(50, 80)
    time = rng.exponential(np.exp(-eta))
    events = (
        {"outcome": 1 * (time < 1), "time": time.clip(max=1)}
        if measure == "HR"
        else {"outcome": rng.binomial(1, expit(eta))}
    )
    pooled, sampled = assert_pool_changes_nothing(
        lambda: fit_people(people.assign(**events), measure, ["x1", "x2"], effects), plans, monkeypatch
    )
    assert pooled.deviance()["pD"] == pytest.approx(sampled.deviance()["pD"], abs=2.5)


@pytest.mark.parametrize("displacement", [0, 1])
def test_anchored_weights_of_sparse_trials_match_quadrature_wherever_the_anchor(plans, monkeypatch, displacement):
    conditional = noise.conditional

    def displaced(stack, nodes):
        return conditional(stack, nodes | {"theta": nodes["theta"] + 0.1 * displacement})

    monkeypatch.setattr(noise, "conditional", displaced)
    monkeypatch.setattr(noise, "point_cost", lambda stack: 1e-9)  # so that any noise calls for an anchor
    monkeypatch.setattr(stacks.Rule, "finer", lambda rule: rule)
    arms = sparse_pairs()
    found = fit(arms, priors={"heterogeneity": "uniform(0, 2)", "intercept": "normal(-2, 3)"})
    assert sum(len(stack.members) for stack in plans[-1].stacks if stack.anchor) > 100

    effect, tau = np.linspace(-0.9, 0.3, 49), np.linspace(0.02, 1.5, 50)
    level, contrast = np.linspace(-12, 3, 151)[:, None], np.linspace(-7, 7, 701)
    counts, repeats = np.unique(arms["events"].to_numpy().reshape(-1, 2), axis=0, return_counts=True)
    control, treated = (counts[:, arm, None, None] for arm in (0, 1))
    joint = control * level - 40 * np.logaddexp(0, level) - ((level + 2) / 3) ** 2 / 2
    joint = joint + treated * (level + contrast) - 40 * np.logaddexp(0, level + contrast)
    between = softmax(-(((contrast - effect[:, None, None]) / tau[:, None]) ** 2) / 2, axis=2)
    log_density = np.log(between @ softmax(logsumexp(joint, axis=1), axis=1).T) @ repeats
    assert_matches_grid(found, log_density, **{"effect[T1]": effect, "tau": tau})


def sparse_pairs():
    rng = np.random.default_rng(1)
    level = rng.normal(-2.2, 0.3, 200)
    events = rng.binomial(40, expit([level, level + rng.normal(-0.3, 0.7, 200)])).T
    rows = [(f"S{j}", f"T{arm}", pair[arm], 40) for j, pair in enumerate(events) if pair.any() for arm in (0, 1)]
    return pd.DataFrame(rows, columns=["study", "treatment", "events", "n"])


def test_metropolis_chains_are_those_of_a_plain_loop():
    log_weight = np.random.default_rng(1).normal(0, 2, (20, 200))
    luck = np.random.default_rng(2).standard_exponential(log_weight.shape)
    for chain, found in enumerate(metropolis_states(log_weight, np.random.default_rng(2))):
        held = [0]
        for step in range(1, 200):
            accepts = -luck[chain, step] < log_weight[chain, step] - log_weight[chain, held[-1]]
            held.append(step if accepts else held[-1])
        assert found.tolist() == held
