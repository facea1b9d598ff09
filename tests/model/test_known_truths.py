"""Properties that any sound fit has. Each is a place where R's crossnma 1.3.0 gives another answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import binom, norm

from tests.model.agreement import assert_moments, assert_same, on_grid
from tests.model.networks import evidence, fit

COMMON = {"effects": "common"}


def two_arm_trials(effects, se, **columns):
    """Mean differences of B against A."""
    studies = pd.DataFrame({"study": range(len(effects)), "mean": effects, "se": se / np.sqrt(2), "n": 100, **columns})
    return pd.concat([studies.assign(treatment="A", mean=0.0, favoured=0), studies.assign(treatment="B", favoured=1)])


def test_bias_is_adjusted_alike_in_participants_and_arms():
    as_people, as_arms = (fit(evidence("OR", kind * 8, size=150), bias={"method": "adjust1"}) for kind in "pa")
    assert_same(as_people.reported_draws(), as_arms.reported_draws())
    assert as_people.parameters().loc["bias", "median"] < -0.3  # the truth is -0.6


@pytest.mark.parametrize("bias", [{"method": "adjust1", "form": "both"}, {"method": "adjust2"}])
def test_names_and_order_never_matter(bias):
    data, names = evidence("MD", "ppppaaaa"), {"A": "Zero", "B": "Yew", "C": "Ash"}
    options = {"bias": bias, "regression": {"covariates": ["age"], "interaction": "common"}}
    renamed = {
        kind: table.replace({"treatment": names}).sample(frac=1, random_state=1) for kind, table in data.data.items()
    }
    other = fit(renamed, "MD", model={"reference": "Zero"}, **options).reported_draws()
    other["effect[B]"], other["effect[C]"] = other.pop("effect[Yew]"), other.pop("effect[Ash]")
    assert_same(fit(data, **options).reported_draws(), other)


def test_adjust2_is_a_mixture_with_each_studys_own_rating():
    effects, biased = np.array([0.1, -1.6, -0.2, -0.9]), np.array([1, 10, 1, 5.5])[:, None] / 11
    arms = two_arm_trials(effects, 0.2, rob=["low", "high", "low", "unclear"])
    priors = {"effect": "normal(0, 1)", "heterogeneity": "uniform(0, 1)", "bias": "normal(0, 1)"}
    found = fit(arms, "MD", bias={"method": "adjust2"}, priors=priors | {"bias_sd": "uniform(0, 1)"})

    spreads = np.arange(0.025, 1, 0.05)
    grid = np.meshgrid(np.linspace(-3, 2, 41), np.linspace(-4, 3, 41), spreads, spreads)
    effect, bias, tau, bias_sd = (axis.ravel() for axis in grid)
    components = [
        np.log(1 - biased) + norm.logpdf(effects[:, None], effect, np.hypot(0.2, tau)),
        np.log(biased) + norm.logpdf(effects[:, None], effect + bias, np.sqrt(0.04 + tau**2 + bias_sd**2)),
    ]
    log_density = logsumexp(components, axis=0).sum(axis=0) + norm.logpdf(effect) + norm.logpdf(bias)
    for name, values in {"effect[B]": effect, "bias": bias, "tau": tau, "bias_sd": bias_sd}.items():
        assert_moments(found.reported_draws()[name], *on_grid(values, log_density), name)


def test_less_weight_is_less_influence():
    arms = two_arm_trials([0.2, -0.2, 0.0, -1.5, -0.5, -1.0], 0.1, rob=["low"] * 3 + ["high"] * 3, bias_group=0)
    priors = {"heterogeneity": "lognormal(-1, 0.1)"}
    pulls = [
        fit(arms, "MD", bias={"method": "adjust1", "weight": weight}, priors=priors).effects().loc["B", "mean"]
        for weight in (0.95, 0.5, 0.1)
    ]
    assert pulls[0] + 0.05 < pulls[1] < pulls[2] - 0.05 < 0


@pytest.fixture(scope="module")
def crossing():
    """B against A is -1 at age 30 and +2 at 60; age is also strongly prognostic."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"study": "one", "treatment": ["A", "B"] * 200, "age": rng.uniform(20, 70, 400)})
    treated, age = rows["treatment"] == "B", rows["age"]
    rows["outcome"] = 0.5 * age + treated * (-1 + 0.1 * (age - 30)) + rng.normal(size=400)
    regression = {"covariates": ["age"], "split": False}
    return rows, fit({"participants": rows}, "MD", model=COMMON, regression=regression)


@pytest.mark.parametrize(("age", "truth", "best"), [(30, -1, "B"), (60, 2, "A")])
def test_leagues_and_ranks_follow_the_covariate(crossing, age, truth, best):
    found = crossing[1]
    row = found.comparisons({"age": age}).set_index("treatment").loc["B"]
    assert row["mean"] == pytest.approx(truth, abs=3 * row["sd"])
    assert row["sd"] < 0.2
    assert found.league({"age": age}).index[0] == found.ranks({"age": age}).index[0] == best


def test_residual_variance_is_that_of_least_squares(crossing):
    rows, found = crossing
    treated, age = (rows["treatment"] == "B") * 1.0, rows["age"] - rows["age"].mean()
    x = np.c_[np.ones(400), age, treated, treated * age]
    estimates, squares = np.linalg.lstsq(x, rows["outcome"])[:2]
    sds = np.sqrt(np.linalg.inv(x.T @ x).diagonal() * squares / (400 - 4 - 2))  # of Student's t
    for k, name in ((2, "effect[B]"), (3, "interaction[age]")):
        assert_moments(found.reported_draws()[name], estimates[k], sds[k], name)


def test_flipping_better_reverses_the_ranks():
    lower, higher = (fit(evidence(), model={"better": way}) for way in ("lower", "higher"))
    assert list(lower.ranks().index) == list(higher.ranks().index)[::-1]
    assert lower.ranks().index[-1] == "A"
    pd.testing.assert_series_equal(lower.ranks()["sucra"], 1 - higher.ranks()["sucra"], check_like=True)
    assert np.allclose(lower.effects()["p_better"], 1 - higher.effects()["p_better"])


def transformed(data, change, studies):
    """With the outcome of some studies in other units."""
    people, arms = data.participants.copy(), data.arms.copy()
    people.loc[people["study"].isin(studies), "outcome"] = change(people["outcome"])
    chosen = arms["study"].isin(studies)
    arms.loc[chosen, "mean"], arms.loc[chosen, "sd"] = change(arms["mean"]), change(arms["sd"]) - change(0)
    return {"participants": people, "aggregate": arms}


def test_smd_is_unchanged_by_rescaling_a_study():
    data = evidence("SMD", "ppaaaaaa")
    rescaled = transformed(data, lambda value: 50 + 20 * value, ["s1", "s4"])
    assert_same(fit(data).reported_draws(), fit(rescaled, "SMD").reported_draws())


@pytest.mark.parametrize(("size", "hedges", "truth"), [(10, False, 0.5), (10, True, 0.5 * 68 / 71), (4000, False, 0.5)])
def test_smd_is_in_units_of_the_sd(size, hedges, truth):
    arms = pd.DataFrame({"study": 1, "treatment": ["A", "B"], "mean": [140, 145], "sd": 10, "n": size})
    draws = fit(arms, "SMD", model=COMMON | {"hedges": hedges}, sampling={"min_ess": 20_000}).effect_draws()
    assert_moments(draws[..., 1], truth, np.sqrt(2 / size) * truth / 0.5)


@pytest.mark.parametrize(("origin", "unit"), [(140, 1), (1e6, 1e3), (0, 1e-5)])
def test_the_outcomes_origin_and_unit_do_not_matter(origin, unit):
    data, regression = (evidence("MD", "ppaaaaaa"), {"covariates": ["age", "baseline_risk"], "interaction": "common"})
    moved = transformed(data, lambda value: origin + unit * value, [f"s{k}" for k in range(1, 9)])
    draws = fit(moved, "MD", regression=regression).reported_draws()
    draws = {name: values if "baseline_risk" in name else values / unit for name, values in draws.items()}
    assert_same(draws, fit(data, regression=regression).reported_draws())


@pytest.mark.parametrize("likelihood", ["auto", "exact"])
@pytest.mark.parametrize("events", [(42, 50), (50, 42), (50, 50), (49, 48)])
def test_no_risk_passes_one(events, likelihood):
    arms = pd.DataFrame({"study": 1, "treatment": ["A", "B"], "events": events, "n": 50})
    found = fit(arms, "RR", model=COMMON, sampling={"likelihood": likelihood})
    control, treated = np.meshgrid(*[-np.arange(0.0005, 0.8, 0.001)] * 2)
    log_density = binom.logpmf(events[0], 50, np.exp(control)) + binom.logpmf(events[1], 50, np.exp(treated))
    assert found.converged
    assert_moments(found.effect_draws()[..., 1], *on_grid(treated - control, log_density))


def test_the_bias_covariates_origin_does_not_matter():
    arms, bias = evidence("MD").arms, {"method": "adjust1", "covariate": "year"}
    years, since = (fit(arms.assign(year=arms["year"] - origin), "MD", bias=bias) for origin in (0, 2000))
    assert_same(years.reported_draws(), since.reported_draws())
    assert years.studies["bias_probability"].between(0.02, 0.98).any()


@pytest.mark.parametrize("interaction", ["common", "independent"])
def test_studies_without_the_reference_do_not_pull_the_baseline_risk_slope(interaction):
    """The true slope is 0, and 30 of the 40 studies have no reference arm."""
    rng = np.random.default_rng(1)
    pairs, levels = ["AB", "AC"] * 5 + ["BC"] * 30, rng.normal(0, 1, 40)
    rows = [
        (j, arm, levels[j] - 0.3 * "ABC".index(arm) + rng.normal(0, 0.2), 0.2) for j in range(40) for arm in pairs[j]
    ]
    arms = pd.DataFrame(rows, columns=["study", "treatment", "mean", "se"])
    regression = {"covariates": ["baseline_risk"], "split": False, "interaction": interaction}
    found = fit(arms, "MD", model=COMMON, regression=regression)
    slope = found.parameters().loc["interaction[baseline_risk" + ("]" if interaction == "common" else ", B]")]
    assert found.converged
    assert slope["lower"] < 0 < slope["upper"] and slope["sd"] < 0.2
