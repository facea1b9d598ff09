"""Node splits, unrelated means and back-calculation, against least squares and planted truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from crossnma_nb.checks.back_calculation import back_calculated
from crossnma_nb.checks.node_split import splittable, two_sided_p
from tests.checks.networks import checked, contrasts, fitted, least_squares, trials

ALL = ("node_split", "unrelated_means", "back_calculation")


def assert_normal(summary, mean, sd):
    assert summary["mean"] == pytest.approx(mean, abs=4 * sd / np.sqrt(summary["ess"]))
    assert summary["sd"] == pytest.approx(sd, rel=0.1)


def splits(fit):
    return {(s["treatment"], s["versus"]): s for s in checked(fit, "node_split").results["node_splits"]}


@pytest.fixture(scope="module")
def triangle():
    return fitted(contrasts(("B", "A", -0.5, 0.1), ("C", "A", -1.0, 0.2), ("C", "B", 0.1, 0.15)))


def test_a_triangle_splits_into_its_side_and_the_sum_of_the_others(triangle):
    split = splits(triangle)["C", "B"]
    assert_normal(split["direct"], 0.1, 0.15)
    assert_normal(split["indirect"], -0.5, np.hypot(0.1, 0.2))
    assert split["p"] == pytest.approx(chi2.sf(0.6**2 / 0.0725, 1), abs=0.02)


def test_back_calculation_recovers_the_indirect_estimate(triangle):
    row = checked(triangle, "back_calculation").table.set_index(["treatment", "versus"]).loc["C", "A"]
    assert row["indirect"] == pytest.approx(-0.4, abs=0.07)
    assert row["indirect_upper"] - row["indirect_lower"] == pytest.approx(3.92 * np.hypot(0.1, 0.15), rel=0.15)


def test_back_calculation_needs_a_network_estimate_more_precise_than_the_direct_one():
    network, direct = (pd.DataFrame({"mean": [1.5, 1.0], "sd": sd}) for sd in ([0.5**0.5, 1.1], [1.0, 1.0]))
    found = back_calculated(network, direct.assign(mean=1.0))
    assert list(found.loc[0, ["mean", "sd"]]) == pytest.approx([2.0, 1.0])
    assert found.loc[1].isna().all()


@pytest.mark.parametrize("names", ["ABCD", "DCBA"])
def test_a_multi_arm_split_is_the_symmetric_model_under_any_names(names):
    arms = trials(["ABC", "BCD", "AB", "AC", "AD", "CD"], planted={"ABC": 0.5})
    half = arms["treatment"].map({"C": 0.5, "B": -0.5}).fillna(0) * arms["study"].isin(["S1", "S2"])
    estimates, covariance, _ = least_squares(arms, extra=half.rename("gap"))
    renamed = dict(zip("ABCD", names, strict=True))
    found = splits(fitted(arms.replace({"treatment": renamed})[::-1], reference=renamed["A"]))
    sign = 1 if renamed["C"] == "C" else -1
    assert_normal(found["C", "B"]["difference"], sign * estimates["gap"], covariance.loc["gap", "gap"] ** 0.5)


def test_unrelated_means_match_least_squares():
    arms = trials(planted={"BC": 0.3})
    check = checked(fitted(arms), "unrelated_means")
    design = arms.groupby("study")["treatment"].transform("sum")
    loops = pd.DataFrame({name: (design == name) & (arms["treatment"] == name[1]) for name in ("BC", "CD")})
    squares = least_squares(arms, extra=loops.astype(float))[2]
    fit, parameters = check.results["unrelated_means"]["fit"], arms["study"].nunique() + 5
    assert fit["pD"] == pytest.approx(parameters, abs=0.8)
    assert fit["residual_deviance"] == pytest.approx(squares + parameters, abs=0.8)
    within = least_squares(arms.assign(treatment=design + arms["treatment"]))[2]
    test = check.details["test"].iloc[0]
    assert (test["q"], test["freedom"]) == pytest.approx((least_squares(arms)[2] - within, 4))


@pytest.mark.parametrize("effects", ["common", "random"])
def test_a_planted_inconsistency_is_found_and_clean_data_raise_none(effects):
    tau = 0.05 * (effects == "random")
    planted = checked(fitted(trials(tau=tau, planted={"BC": 1.2}), effects), *ALL)
    assert planted["node_split"].concern
    assert planted["unrelated_means"].concern
    assert planted["node_split"].table.set_index(["treatment", "versus"]).loc[("C", "B"), "p"] < 0.05
    assert not any(check.concern for check in checked(fitted(trials(tau=tau), effects), *ALL).values())


@pytest.mark.parametrize("designs", [["AB", "AC", "AB"], ["ABC", "CD"], ["AB"]])
def test_a_network_without_loops_is_not_assessable(designs):
    fit = fitted(trials(designs))
    assert not any(check.assessable for check in checked(fit, *ALL).values())
    assert fit.results()["node_splits"] == []
    assert sum("not assessable" in note for note in fit.results()["notes"]) == 3


def test_indirect_evidence_must_come_from_other_studies():
    assert list(splittable(fitted(trials(["ABC", "AD", "CD"])))) == [("C", "A"), ("D", "A"), ("D", "C")]


def test_a_limit_keeps_the_splits_with_most_conflict_and_says_so():
    arms = trials(["AB", "AC", "BC", "AD", "BD", "CD"], planted={"CD": 1.5})
    check = checked(fitted(arms, checks={"most_refits": 1}), "node_split")
    assert check.table[["treatment", "versus"]].to_numpy().tolist() == [["D", "C"]]
    assert "1 of 6 comparisons" in check.notes[0]


def test_p_is_never_zero_nor_larger_than_the_draws_allow():
    draws = np.random.default_rng(1).normal(size=2000)
    assert 0 < two_sided_p(draws + 6) < 1e-6
    assert two_sided_p(np.abs(draws)) <= 1 / 2000


def test_an_informative_prior_on_effects_neither_invents_a_conflict_nor_hides_one():
    agreeing = contrasts(("B", "A", 0, 0.2), ("C", "A", 0, 0.2), ("C", "B", 0, 0.2))
    found = checked(fitted(agreeing, priors={"effect": "normal(-0.5, 0.2)"}), "node_split").table
    assert found.set_index(["treatment", "versus"]).loc[("C", "B"), "p"] > 0.7
    conflicting = contrasts(("B", "A", 0, 0.2), ("C", "A", 0, 0.2), ("C", "B", 1, 0.2))
    found = checked(fitted(conflicting, priors={"effect": "normal(0, 0.2)"}), "node_split")
    assert found.concern and found.table["direct"].max() == pytest.approx(1, abs=0.03)


def test_designs_that_disagree_are_reported_without_a_loop():
    arms = trials(["AB"] * 4 + ["ABC"] * 4, planted={"AB": -1})
    found = checked(fitted(arms, "random"), "unrelated_means")
    assert found.concern and not found.assessable and "points to inconsistency" in found.sentence
    assert not checked(fitted(trials(["AB"] * 4 + ["ABC"] * 4), "random"), "unrelated_means").concern


def test_a_conflict_cannot_hide_in_heterogeneity_that_nothing_measures():
    fit = fitted(contrasts(("B", "A", 0, 0.06), ("C", "A", 0, 0.06), ("C", "B", 2, 0.06)), "random")
    found = checked(fit, "unrelated_means", "cinema")
    assert found["unrelated_means"].concern and "cannot be told" in found["unrelated_means"].sentence
    assert set(found["cinema"].table["incoherence"]) == {"major concerns"}
