"""Integration against a known truth, and population averages against brute force."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import crossnma_nb as cn
from crossnma_nb.model.integration import fit_copula
from crossnma_nb.results.mixes import condensed
from crossnma_nb.results.populations import TARGET
from crossnma_nb.results.targets import target_moments
from tests.populations.simulated import EFFECTS, INVERSE, analysis, covariates, fitted, predictor, trial

OLDER = cn.Target(means={"x": 0.6, "sex": 0.4}, sds={"x": 1.0}, study="Own")
LINK = {"OR": logit, "IRR": np.log, "MD": lambda mean: mean}


@cache
def fit_of(measure):
    return fitted(analysis(measure, target=dict(OLDER)))


def distance(row, truth):
    return abs(row["mean"] - truth) / row["sd"]


@pytest.mark.parametrize("measure", ["OR", "IRR"])
def test_integration_recovers_what_mean_covariates_miss(measure):
    fit = fit_of(measure)
    assert distance(fit.effects(scale="link").loc["C"], EFFECTS["C"]) < 3
    check = fit.run_checks(["mean_covariates"], executor=cn.InProcess(), progress=False)["mean_covariates"]
    at_means = check.details["effects"].set_index(["analysis", "treatment"]).loc["At mean covariates", "C"]
    assert np.log(at_means["lower"]) > EFFECTS["C"] + 0.1
    assert check.concern


@pytest.mark.parametrize("measure", ["OR", "IRR", "MD"])
def test_a_target_has_its_true_outcomes_and_effects(measure):
    found = fit_of(measure).populations()
    people = covariates(200_000, 0.6, np.random.default_rng(1), sd=1.0)
    own = {name: predictor(measure, people, name) for name in EFFECTS}
    average = {name: INVERSE[measure](eta).mean() for name, eta in own.items()}
    for name in "BC":
        assert distance(found.absolute().loc[TARGET, name], average[name]) < 3
        assert distance(found.effects(scale="link").loc[TARGET, name], (own[name] - own["A"]).mean()) < 3
        marginal = LINK[measure](average[name]) - LINK[measure](average["A"])
        assert distance(found.effects(marginal=True, scale="link").loc[TARGET, name], marginal) < 3


def brute_force(fit, people):
    """Each person's risk in each draw, from the named parameters, with the baseline of the study Own."""
    draws = {name: values.ravel()[:, None] for name, values in fit.parameter_draws.items()}
    own = fit.analysis.data.participants
    level = fit.study_draws["Own"]["intercept[0]"].ravel()[:, None]
    level = level + sum(draws[f"prognostic[{c}]"] * (people[c].to_numpy() - own[c].mean()) for c in ("x", "sex"))
    modified = sum(draws[f"interaction[{c}]"] * people[c].to_numpy() for c in ("x", "sex"))
    effects = fit.effect_draws({"x": 0, "sex": 0}).reshape(-1, 3)
    return np.column_stack([expit(level + effects[:, [k]] + modified * (k > 0)).mean(axis=1) for k in range(3)])


@pytest.mark.parametrize(("size", "tolerance"), [(300, 1e-9), (2500, 1e-3)])
def test_skewed_rows_agree_with_brute_force(size, tolerance):
    fit, rng = fit_of("OR"), np.random.default_rng(2)
    rows = covariates(size, 0, rng).assign(x=rng.exponential(1, size) - 1)
    found, risks = fit.populations(rows, baseline="Own"), brute_force(fit, rows)
    assert found.absolute()["mean"].to_numpy() == pytest.approx(risks.mean(axis=0), abs=tolerance)
    for scale, values in {"link": logit(risks), "RD": risks}.items():
        expected = (values[:, 1:] - values[:, :1]).mean(axis=0)
        assert found.effects(marginal=True, scale=scale)["mean"].to_numpy() == pytest.approx(
            expected, abs=4 * tolerance
        )


def test_study_populations_agree_with_their_people_and_their_arms():
    fit = fit_of("OR")
    risks = fit.populations().absolute()["mean"]
    assert risks["Own"].to_numpy() == pytest.approx(
        brute_force(fit, fit.analysis.data.participants).mean(axis=0), abs=2e-3
    )
    for arm in fit.network.arms.query("study != 'Own'").itertuples():
        assert risks[arm.study, arm.treatment] == pytest.approx(arm.events / arm.n, abs=0.015)
    untried = expit(predictor("OR", covariates(200_000, -0.2, np.random.default_rng(3)), "A")).mean()
    assert distance(fit.populations("BC").absolute().loc["BC", "A"], untried) < 3


def test_a_given_baseline_is_the_targets_average():
    found = fit_of("OR").populations(OLDER, baseline=cn.Baseline(risk=0.3))
    assert found.absolute().loc[(TARGET, "A"), ["lower", "upper"]].tolist() == pytest.approx([0.3, 0.3], abs=1e-6)


def test_without_a_baseline_only_what_needs_none_is_given():
    target = OLDER.replace(study=None)
    with pytest.raises(cn.InputError, match=r"target\.study"):
        fit_of("OR").populations(target).effects(marginal=True)
    rates = [fit_of("IRR").populations(each).effects(marginal=True) for each in (target, OLDER)]
    pd.testing.assert_frame_equal(*rates)


def test_ranks_follow_the_population_and_the_direction():
    fit = fit_of("OR")
    oldest = OLDER.replace(means={"x": 3, "sex": 0.4})
    for marginal in (False, True):
        assert fit.populations("Own").ranks(marginal=marginal).index[0] == ("Own", "C")
        assert fit.populations(oldest).ranks(marginal=marginal).index[0] == (TARGET, "A")
    flipped = replace(fit, spec=fit.spec.replace(model=fit.spec.model.replace(better="higher")))
    assert flipped.populations("Own").ranks().index[-1] == ("Own", "C")
    assert "extrapolated" in fit.populations(oldest.replace(means={"x": 4, "sex": 0.4})).notes[-1]


def test_populations_are_free_of_the_modelled_bias():
    fit = fitted(analysis("OR", -1.0).with_options(bias={"method": "adjust2"}))
    people = covariates(200_000, 0.2, np.random.default_rng(1))
    row = fit.populations("AC biased").absolute().loc["AC biased", "C"]
    assert distance(row, expit(predictor("OR", people, "C")).mean()) < 3
    assert distance(row, expit(predictor("OR", people, "C") - 1).mean()) > 6
    assert distance(fit.parameters().loc["bias"], -1.0) < 3


def test_too_few_points_are_found():
    enough, check = (
        fitted(analysis("OR", size=500, regression={"points": points})).check("integration_points")
        for points in (128, 8)
    )
    assert not enough.concern
    assert check.concern
    assert "Raise regression.points" in check.sentence


def test_a_reopened_fit_reports_in_full_without_its_data(tmp_path):
    fit = fit_of("OR")
    fit.check("integration_points")
    reopened = cn.load_fit(fit.save(tmp_path / "fit.crossnma"))
    results = json.loads(reopened.save_results(tmp_path / "results.json").read_text())
    assert results["populations"] == fit.results()["populations"]
    assert set(results["populations"][TARGET]) == {"means", "baseline", "conditional", "marginal", "absolute"}
    stored = reopened.participant_summaries["covariates"]["x"]
    assert len(stored) < 100
    assert not np.isin(stored.round(9), fit.analysis.data.participants["x"].round(9)).any()
    page = reopened.report(tmp_path / "report.html", sections=["summary", "methods", "results"]).read_text()
    assert all(
        words in page
        for words in ("Marginal odds ratio", TARGET, "Gaussian copula", "The marginal odds ratio against A")
    )


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"means": {"x": 1}, "sds": {"x": 1}}, "lacks 'sex'"),
        ({"means": {"x": 1, "sex": 0.5}}, "sds lacks 'x'"),
        ({"means": {"x": 1, "sex": 50}, "sds": {"x": 1}}, "proportion"),
        ({"means": {"x": 1, "sexx": 0.5}, "sds": {"x": 1}}, "Did you mean 'sex'"),
        (dict(OLDER) | {"study": "Onw"}, "Did you mean 'Own'"),
    ],
)
def test_a_bad_target_is_refused_before_sampling(target, message):
    with pytest.raises(cn.InputError, match=message):
        fit_of("OR").analysis.replace(target=target).network()


def test_bad_rows_are_named_but_not_quoted():
    with pytest.raises(cn.InputError, match="rows: 2") as refusal:
        fit_of("OR").populations(pd.DataFrame({"x": [1, "private", 2], "sex": [0, 1, 1]}))
    assert "private" not in str(refusal.value)


@pytest.mark.parametrize("order", ["abc", "bac", "acb", "cba"])
def test_the_names_of_categories_do_not_change_their_correlations(order):
    rng = np.random.default_rng(4)
    people = trial("OR", "Own", "AB", 1500, 0, rng)
    people["stage"] = np.array(list(order))[np.digitize(people["x"] + rng.normal(0, 1, 3000), [-1, 0.8])]
    options = {"covariates": ["x", "stage"], "integrate": True}
    whole = cn.Analysis(data={"participants": people}, model={"measure": "OR", "better": "lower"}, regression=options)
    network = whole.network()
    rows = network.participant_covariates[["x", *network.columns_of("stage")]]
    points = fit_copula(network, ["x", "stage"]).points(rows.mean().to_numpy(), rows.std().to_numpy(), 1024)
    assert points.mean(axis=0) == pytest.approx(rows.mean().to_numpy(), abs=1e-9)
    assert points[:, 1:].sum(axis=1).max() <= 1 + 1e-9
    assert np.corrcoef(points.T) == pytest.approx(rows.corr().to_numpy(), abs=0.06)


def test_a_target_takes_categories_by_name_or_by_any_complete_proportions():
    people = trial("OR", "Own", "AB", 100, 0, rng := np.random.default_rng(5))
    network, settings = cn.Analysis(
        data={"participants": people.assign(stage=rng.choice(["I", "II", "III"], 200))},
        model={"measure": "OR", "better": "lower"},
        regression={"covariates": ["stage"], "integrate": True},
    ).prepare()

    def means(given):
        return target_moments(cn.Target(means=given), network, settings, fit_copula(network, ["stage"]))[0]

    assert means({"stage": "III"}).tolist() == [0, 1]
    assert means({"stage=I": 0.2, "stage=II": 0.5}) == pytest.approx([0.5, 0.3])
    assert means({"stage=II": 0.5, "stage=III": 0.3}) == pytest.approx([0.5, 0.3])
    for given, message in [
        ({"stage": 0.4}, "as proportions"),
        ({"stage=II": 0.5}, "lacks 'stage=III'"),
        ({"stage=II": 0.7, "stage=III": 0.6}, "add up to 1.3"),
    ]:
        with pytest.raises(cn.InputError, match=message):
            means(given)


@pytest.mark.parametrize("size", [3, 25, 2000])
def test_condensed_rows_keep_their_moments(size):
    rng = np.random.default_rng(size)
    rows = np.column_stack([rng.lognormal(size=size), rng.random(size) < 0.3, np.full(size, 2015.0)])
    mix = condensed(rows, 24)
    assert mix.mean == pytest.approx(rows.mean(axis=0))
    assert np.cov(mix.points.T, aweights=mix.weights, ddof=0) == pytest.approx(np.cov(rows.T, ddof=0), abs=1e-9)


def test_no_chain_stays_in_a_negligible_explanation_of_the_bias():
    chosen = analysis("OR", -1.0, 400).with_options(bias={"method": "adjust1"}, sampling={"max_draws": 3000})
    assert chosen.fit(executor=cn.InProcess()).converged
