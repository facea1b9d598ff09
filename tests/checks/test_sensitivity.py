"""What changes when studies, priors or methods do."""

import numpy as np
import pandas as pd
import pytest

import crossnma_nb as cn
from crossnma_nb.checks.changes import verdicts
from tests.checks.networks import checked, contrasts, fitted, trials

RCT, NRS = {"design": "rct", "rob": "low"}, {"design": "nrs", "rob": "high"}


def medians(check, treatment):
    return check.details["effects"].query("treatment == @treatment").set_index("analysis")["median"]


def test_leaving_out_the_study_that_carries_a_conclusion():
    arms = contrasts(("B", "A", -1.0, 0.1), ("B", "A", 0.0, 0.3), ("B", "A", 0.1, 0.3), ("C", "A", -0.5, 0.1))
    check = checked(fitted(arms), "leave_one_out")
    table = check.table.set_index("analysis")
    assert medians(check, "B")["Without S1"] == pytest.approx(0.05, abs=0.04)
    assert table["changes"].to_dict() == dict.fromkeys(table.index, "") | {
        "Without S1": "B vs A now includes no effect; C vs B reverses"
    }
    assert list(table.index[table["best_moves"]]) == ["Without S1"]
    assert table.loc["Without S4", "lost"] == "C"
    assert "disconnects the network: S4 (C)" in check.sentence
    assert "B vs A now includes no effect (without S1)" in check.sentence
    assert check.concern


@pytest.mark.parametrize("seed", range(3))
def test_an_interval_on_the_null_and_tied_ranks_are_not_changes(seed):
    rows = [("B", "A", -0.196, 0.1), ("C", "A", -0.196, 0.1), *[("D", "A", 1.0, 0.1)] * 4]
    fit = fitted(contrasts(*rows), sampling={"seed": seed})
    assert not checked(fit, "leave_one_out").concern


def test_only_a_difference_within_monte_carlo_error_is_borderline():
    main = pd.DataFrame({"lower": -1, "upper": [-0.01, -0.01], "p_positive": 0.023, "ess": 1000})
    other = main.assign(upper=[0.01, 0.3], p_positive=[0.027, 0.2])
    assert list(verdicts(main, other)) == ["borderline", "now includes no effect"]


def test_a_disconnected_part_gets_no_estimate():
    check = checked(fitted(trials(["AB", "AB", "BC", "CD", "CD"]), "random"), "leave_one_out")
    assert check.converged
    assert check.table.set_index("analysis").loc["Without S3", "lost"] == "C, D"
    assert "Without S3" not in medians(check, "D")


def test_losing_the_reference_leaves_the_other_comparisons():
    arms = contrasts(("B", "A", -1.0, 0.1), ("C", "B", 0.5, 0.1), ("C", "B", 0.3, 0.1))
    row = checked(fitted(arms), "leave_one_out").details["effects"].query("analysis == 'Without S1'").iloc[0]
    assert (row["treatment"], row["versus"], row["median"]) == ("C", "B", pytest.approx(0.4, abs=0.02))


def test_a_model_defined_against_a_lost_reference_is_not_refitted():
    arms = trials(["AB", "BC", "BC", "BC"]).assign(age=np.repeat([1, 2, 3, 5], 2))
    check = checked(fitted(arms, regression={"covariates": ["age"], "interaction": "common"}), "leave_one_out")
    assert len(check.table) == 4
    assert "without S1 could not be made. No study left has A" in check.notes[0]


def test_a_limit_keeps_the_most_influential_studies():
    check = checked(fitted(trials(planted={"S6": 2.0}), checks={"most_refits": 1}), "leave_one_out")
    assert list(check.table["analysis"]) == ["Main analysis", "Without S6"]
    assert "1 of 15" in check.notes[0]


def test_a_narrower_prior_narrows_a_sparse_network():
    arms = contrasts(("B", "A", -1.0, 0.1), ("B", "A", -1.1, 0.1))
    check = checked(fitted(arms, "random", priors={"heterogeneity": "uniform(0, 10)"}), "heterogeneity_priors")
    assert check.table["tau_upper"].iloc[1:].is_monotonic_increasing
    assert check.table.loc[1, "changes"] == "B vs A now excludes no effect"


def test_an_adjusted_model_that_loses_its_last_direction_of_bias_is_unadjusted():
    rows = [
        ("B", "A", diff, 0.1, {"rob": rob, "bias_group": group})
        for diff, rob, group in [(-1.0, "high", 1), (0.0, "low", 0), (0.2, "low", 0)]
    ]
    check = checked(fitted(contrasts(*rows), bias={"method": "adjust1"}), "without_high_risk")
    assert medians(check, "B").iloc[1] == pytest.approx(0.1, abs=0.02)
    assert "not adjusted for bias" in check.notes[0]


@pytest.mark.parametrize("method", ["rct_only", "naive", "prior"])
def test_designs_and_weights_agree_with_pooling_by_hand(method):
    arms = contrasts(("B", "A", -0.1, 0.2, RCT), ("B", "A", -0.8, 0.2, NRS), ("C", "A", 0.5, 0.2, NRS))
    designs, weights = checked(fitted(arms, bias={"method": method}), "designs", "nrs_weight").values()
    found = medians(designs, "B").rename(lambda name: name.removesuffix(" (main)"))
    assert len(found) == 5
    assert found["Randomised trials only"] == pytest.approx(-0.1, abs=0.04)
    assert list(found[["Naive pooling", "Non-randomised as a prior"]]) == pytest.approx([-0.45] * 2, abs=0.03)
    curve = weights.table.query("treatment == 'B'")
    assert list(curve["median"]) == pytest.approx(
        list((-0.1 - 0.8 * curve["weight"]) / (1 + curve["weight"])), abs=0.04
    )
    # (0.1 + 0.8 w) / (1 + w) = 1.96 * 0.2 / sqrt(1 + w) at w = 0.466
    assert list(weights.details["tips"].query("treatment == 'B'")["weight"]) == pytest.approx([0.466], abs=0.1)
    assert "no estimate for C" in weights.sentence


def test_compare_sets_fits_side_by_side():
    arms = trials(tau=0.5)
    common, random = fitted(arms), fitted(arms[::-1], "random", reference="B")
    comparison = cn.compare({"Common": common, "Random": random})
    assert list(comparison.dic().index) == ["Random", "Common"]
    assert list(comparison.effects.query("analysis == 'Random'")["median"]) == list(
        random.effects(versus="A")["median"]
    )
    assert "Random has the lowest DIC" in repr(comparison)
    assert comparison.plot().axes


@pytest.mark.parametrize("change", [lambda arms: arms[2:], lambda arms: arms.assign(se=arms["se"] * 2)])
def test_compare_refuses_dics_of_different_data(change):
    comparison = cn.compare([fitted(trials()), fitted(change(trials()))])
    assert "DIC" not in comparison.table
    with pytest.raises(cn.InputError, match="data of Fit 2 are not those of Fit 1"):
        comparison.dic()


def test_compare_knows_that_a_prior_leaves_studies_out_of_the_deviance():
    arms = contrasts(("B", "A", -0.1, 0.2, RCT), ("B", "A", -0.8, 0.2, NRS))
    assert not cn.compare([fitted(arms, bias={"method": method}) for method in ("naive", "prior")]).same_data


def test_compare_refuses_what_is_not_comparable(example_fit):
    with pytest.raises(cn.InputError, match="two or more fits"):
        cn.compare([example_fit("cattle")])
    with pytest.raises(cn.InputError, match="different measures"):
        cn.compare([example_fit("cattle"), fitted(trials())])


def test_a_head_to_head_conclusion_that_changes_is_reported():
    low, high = {"rob": "low"}, {"rob": "high"}
    arms = contrasts(("B", "A", -1, 0.07, low), ("C", "A", -0.95, 0.07, low), ("C", "B", 0.25, 0.07, high))
    found = checked(fitted(arms), "without_high_risk", "leave_one_out")
    assert all(check.concern and "C vs B now includes no effect" in check.sentence for check in found.values())


def test_a_narrowly_clear_effect_that_vanishes_is_a_concern():
    arms = contrasts(("B", "A", -0.02, 0.07, {"rob": "low"}), ("B", "A", -0.27, 0.09, {"rob": "high"}))
    found = checked(fitted(arms, sampling={"min_ess": 20_000}), "without_high_risk")
    assert found.concern and "B vs A now includes no effect" in found.sentence


def test_a_top_rank_that_moves_with_the_weight_is_a_concern():
    trial, cohort = {"design": "rct"}, {"design": "nrs"}
    arms = contrasts(("B", "A", -1, 0.1, trial), ("C", "A", -0.9, 0.1, trial), ("C", "A", -1.1, 0.03, cohort))
    found = checked(fitted(arms, bias={"method": "naive"}), "nrs_weight")
    assert found.concern and "top rank has moved to C" in found.sentence
