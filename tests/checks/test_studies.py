"""Fit, outliers, the funnel plot, contributions and CINeMA."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, linregress, norm

from crossnma_nb.checks.cinema import imprecision
from crossnma_nb.checks.contributions import edge_shares
from tests.checks.networks import checked, contrasts, fitted, least_squares, trials


def test_dic_finds_heterogeneity_that_a_common_effect_ignores():
    check = checked(fitted(trials(tau=0.5)), "model_fit")
    assert check.concern
    assert "favours the random-effects model, which was not the one used" in check.sentence
    assert not checked(fitted(trials()), "model_fit").concern


@pytest.mark.parametrize(("effects", "tau"), [("common", 0.0), ("random", 0.1)])
def test_a_planted_outlier_is_named_and_clean_data_have_none(effects, tau):
    check = checked(fitted(trials(tau=tau, planted={"S2": 2.0}, seed=2), effects), "outliers")
    assert check.concern
    assert list(check.table.query("outlier")["study"]) == ["S2"]
    assert not checked(fitted(trials(tau=tau, seed=2), effects), "outliers").concern


def test_two_studies_that_only_contradict_each_other_are_both_named():
    arms = contrasts(("B", "A", -1.0, 0.1), ("B", "A", 1.0, 0.2), ("C", "A", 0.0, 0.1), ("C", "A", 0.1, 0.1))
    assert sorted(checked(fitted(arms), "outliers").table.query("outlier")["study"]) == ["S1", "S2"]


def test_under_a_common_effect_p_is_the_fall_in_q_without_the_study():
    arms = trials(seed=2)
    found = checked(fitted(arms), "outliers").table.set_index("study")["p"]
    for study, rows in arms.groupby("study"):
        fall = least_squares(arms)[2] - least_squares(arms.drop(rows.index))[2]
        assert found[study] == pytest.approx(chi2.sf(fall, len(rows) - 1))


def test_under_random_effects_p_agrees_with_quadrature():
    y, se = np.array([0.1, -0.2, 0.3, 0.0, 0.25, 1.1]), np.array([0.1, 0.2, 0.15, 0.1, 0.3, 0.2])
    arms = contrasts(*(("B", "A", *row) for row in zip(y, se, strict=True)))
    fit = fitted(arms, "random", priors={"heterogeneity": "halfnormal(0.5)"})
    tau, mean = np.meshgrid(np.linspace(0.001, 3, 600), np.linspace(-3, 3, 900))
    density = norm.pdf(tau, 0, 0.5) * np.prod([norm.pdf(y[i], mean, np.hypot(se[i], tau)) for i in range(5)], axis=0)
    tail = np.average(norm.sf(y[5], mean, np.hypot(se[5], tau)), weights=density)
    assert checked(fit, "outliers").table.set_index("study").loc["S6", "p"] == pytest.approx(2 * tail, rel=0.05)


def test_a_covariate_that_explains_a_study_clears_it():
    arms = trials(["AB"] * 12, se=0.05, seed=2)
    arms["dose"] = np.repeat([*np.linspace(0, 1, 11), 6], 2)
    arms["mean"] += 0.5 * arms["dose"] * (arms["treatment"] == "B")
    assert checked(fitted(arms, "random"), "outliers").concern
    assert not checked(fitted(arms, "random", regression={"covariates": ["dose"]}), "outliers").concern


def test_funnel_asymmetry_is_eggers_test():
    se = np.linspace(0.1, 0.6, 12)
    y = -2 * se + np.random.default_rng(1).normal(0, se / 2)
    check = checked(fitted(contrasts(*(("B", "A", *row) for row in zip(y, se, strict=True)))), "funnel")
    egger = linregress(1 / se, y / se)
    assert check.details["test"].loc[0, "slope"] == pytest.approx(egger.intercept)
    assert "Smaller studies are more favourable" in check.sentence
    assert list(check.table.sort_values("se")["centred"]) == pytest.approx(y - np.average(y, weights=se**-2))


def test_contributions_in_a_triangle():
    # B vs A: weights 100 + 100 direct, and 1 / (0.01 + 0.01) = 50 through C. So 0.8, and 0.2 over two steps.
    arms = contrasts(
        *(
            (a, b, 0.0, 0.1, {"rob": rob})
            for a, b, rob in [("B", "A", "low"), ("B", "A", "high"), ("C", "A", "high"), ("C", "B", "low")]
        )
    )
    check = checked(fitted(arms), "contributions")
    assert list(check.details["studies"].loc["B vs A"]) == pytest.approx([0.4, 0.4, 0.1, 0.1])
    assert list(check.details["comparisons"].loc["B vs A"]) == pytest.approx([0.8, 0.1, 0.1])
    assert check.table.loc[0, "high"] == pytest.approx(0.5)


def test_contributions_agree_with_listing_every_path():
    weights = np.triu(np.random.default_rng(1).uniform(1, 9, (6, 6)), 1)
    weights += weights.T
    potential = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights) @ (np.eye(6)[4] - np.eye(6)[1])
    flow, expected = np.maximum(weights * (potential[:, None] - potential), 0), np.zeros((6, 6))

    def walk(path, probability):
        if path[-1] == 1:
            expected[path[:-1], path[1:]] += probability / (len(path) - 1)
        for following in np.flatnonzero(flow[path[-1]]):
            walk([*path, following], probability * flow[path[-1], following] / flow[path[-1]].sum())

    walk([4], 1.0)
    assert edge_shares(weights, potential, 4, 1) == pytest.approx(expected + expected.T)


def test_contributions_with_multi_arm_trials_sum_to_one_whatever_the_names():
    arms, renamed = trials(), dict(zip("ABCD", "WZYX", strict=True))
    one = checked(fitted(arms), "contributions").details["studies"]
    other = checked(fitted(arms.replace({"treatment": renamed}), reference="W"), "contributions").details["studies"]
    assert list(one.sum(axis=1)) == pytest.approx([1] * 6)
    pd.testing.assert_series_equal(one.loc["C vs B"], other.loc["Z vs Y"], check_names=False)


@pytest.mark.parametrize(
    ("limits", "score"), [((0.1, 2), 0), ((-0.1, 0.1), 0), ((-0.1, 2), 1), ((-2, 0.1), 1), ((-0.3, 0.3), 2)]
)
def test_imprecision_counts_the_important_effects_in_an_interval_that_holds_none(limits, score):
    assert imprecision(np.array(limits), 0.2) == score


def test_cinema_follows_its_rules():
    arms = contrasts(
        ("B", "A", -1.0, 0.1, {"rob": "high", "indirectness": "low"}),
        ("C", "A", 0.0, 0.5, {"rob": "low", "indirectness": "unclear"}),
    )
    fit = fitted(arms, checks={"important_difference": 0.3, "reporting_bias": "low risk"})
    table = checked(fit, "cinema").table
    assert list(table["within_study_bias"]) == ["major concerns", "no concerns", "some concerns"]
    assert list(table["indirectness"][:2]) == ["no concerns", "some concerns"]
    assert list(table["imprecision"][:2]) == ["no concerns", "major concerns"]
    assert {*table["heterogeneity"], *table["incoherence"]} == {"not assessable"}
    assert set(table["reporting_bias"]) == {"low risk"}


def test_cinema_sees_incoherence():
    fit = fitted(trials(planted={"BC": 1.5}), checks={"important_difference": 0.2})
    table = checked(fit, "cinema").table.set_index(["treatment", "versus"])
    assert table.loc[("C", "B"), "incoherence"] == "major concerns"


def test_the_funnel_does_not_depend_on_the_reference():
    errors = np.linspace(0.05, 0.5, 8)
    arms = contrasts(
        *((drug, "Placebo", -2 * se + 0.02 * (-1) ** k, se) for drug in "AB" for k, se in enumerate(errors))
    )
    found = [checked(fitted(arms, reference=name), "funnel") for name in ("Placebo", "A")]
    assert found[0].concern and found[0].sentence == found[1].sentence


@pytest.mark.parametrize("measure", ["OR", "RR", "HR"])
def test_the_funnel_tells_few_events_from_a_small_study_effect(measure):
    def sentence(treated_in_small):
        rows = [(20, 5, treated_in_small[k % 4]) for k in range(60)] + [(400, 100, 18 + k % 5) for k in range(20)]
        arms = pd.DataFrame(
            {"study": f"S{k}", "treatment": name, "n": n, "events": count}
            for k, (n, *events) in enumerate(rows)
            for name, count in zip("AB", events, strict=True)
        )
        return checked(fitted(arms, measure=measure, sampling={"min_ess": 100}), "funnel").sentence

    assert "do not clearly differ" in sentence([0, 1, 1, 2])  # a fifth of the controls' risk, as in the large ones
    assert "more favourable" in sentence([0, 0, 0, 1])
