"""Pooled rows, open levels, summed indicators and anchored weights leave the posterior as it was."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, softmax
from scipy.stats import norm

from crossnma_nb.engine import indicators, noise, planning, pooling, stacks
from crossnma_nb.engine.correction import metropolis_states
from tests.engine.networks import assert_same_posterior, fit, trials

BASELINE_RISK = {"covariates": ["baseline_risk"], "interaction": "common", "center": {"baseline_risk": 0.5}}


def pairs(count, slope=0.0, seed=1):
    """Trials of T1 against T0, of very unequal precision: (arms, studies) means and standard errors, and the table."""
    rng = np.random.default_rng(seed)
    level, se = rng.normal(0, 1, count), np.tile(np.exp(rng.uniform(-3, -0.7, count)), (2, 1))
    y = rng.normal([level, level + rng.normal(0.4 + slope * level, 0.25)], se)
    rows = [(f"S{j}", f"T{arm}", y[arm, j], se[arm, j]) for j in range(count) for arm in (0, 1)]
    return y, se, pd.DataFrame(rows, columns=["study", "treatment", "mean", "se"])


def assert_matches_grid(found, log_density, **axes):
    """`axes` gives each dimension's parameter and its grid. The tails count too."""
    mass, summary = softmax(log_density), found.summary()
    for axis, (name, grid) in enumerate(axes.items()):
        marginal = mass.sum(axis=tuple(other for other in range(mass.ndim) if other != axis))
        assert marginal[-1] < 1e-4
        assert summary.loc[name, "mean"] == pytest.approx(marginal @ grid, abs=4 * summary.loc[name, "mcse"])
        for share in (0.025, 0.975):
            below = np.mean(found.reported_draws()[name] < np.interp(share, marginal.cumsum() - marginal / 2, grid))
            assert below == pytest.approx(share, abs=4 * np.sqrt(0.025 * 0.975 / summary.loc[name, "ess"]))


@pytest.fixture
def plans(monkeypatch):
    made, plan = [], planning._plan
    monkeypatch.setattr(planning, "_plan", lambda *arguments: made.append(plan(*arguments)) or made[-1])
    return made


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
    pooled = fit(arms, "OR", effects, regression=regression)
    assert plans[-1].units.pool.unknowns
    monkeypatch.setattr(pooling, "FEWEST_SPARE_ROWS", 10**6)
    sampled = fit(arms, "OR", effects, regression=regression)
    assert plans[-1].units.pool is None
    assert_same_posterior(pooled, sampled)
    assert pooled.deviance()["pD"] == pytest.approx(sampled.deviance()["pD"], abs=2.5)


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
        ("common", {"method": "adjust1", "effect": "random"}),
    ],
)
def test_pooled_bias_agrees_with_sampled_indicators(plans, monkeypatch, effects, bias):
    arms = rated_pairs(260)[-1]
    summed = fit(arms, "MD", effects, bias=bias)
    assert plans[-1].units.pool.unknowns
    monkeypatch.setattr(indicators, "FEWEST_STUDIES", 10**6)
    sampled = fit(arms, "MD", effects, bias=bias)
    assert plans[-1].units.pool is None
    assert_same_posterior(summed, sampled)
    assert summed.studies["bias_probability"].to_numpy() == pytest.approx(sampled.studies["bias_probability"], abs=0.08)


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
