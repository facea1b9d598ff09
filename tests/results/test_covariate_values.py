"""Effects at any covariates, from the draws in hand."""

import numpy as np
import pytest

from tests.model.agreement import assert_same
from tests.model.networks import evidence, fit

DATA = evidence("MD", "pppaaaaa")
REGRESSION = {"covariates": ["age", "stage"], "interaction": "independent"}


def split_fit(**options):
    return fit(DATA, model={"effects": "common"}, regression=REGRESSION | options)


def test_a_person_moves_along_within_slopes_and_a_population_along_between_slopes():
    found = split_fit()
    draws = found.parameter_draws

    def change(at, population, other_at, other_population):
        return (found.effect_draws(at, population) - found.effect_draws(other_at, other_population))[..., 2]

    old, young, late, early = {"age": 60}, {"age": 50}, {"stage": "late"}, {"stage": "early"}
    assert np.allclose(change(old, young, young, young), 10 * draws["within[age, C]"])
    assert np.allclose(change(old, old, young, young), 10 * draws["between[age, C]"])
    assert np.allclose(change(late, None, early, None), draws["within[stage=late, C]"])
    assert np.allclose(change(late, late, early, early), draws["between[stage=late, C]"])


def test_the_centre_does_not_change_a_persons_effect():
    at = {"age": 58, "stage": "late"}
    assert_same(split_fit(at=at).reported_draws(), split_fit(at=at, center={"age": 30}).reported_draws())


def test_ranks_among_some_treatments(example_fit):
    cattle = example_fit("cattle")
    ranks = cattle.ranks(among=["B", "D"])
    assert ranks.loc["B", "p_best"] == pytest.approx(cattle.probability_better().loc["B", "D"])


def test_prediction_intervals_add_the_heterogeneity():
    found = fit(evidence("MD"), priors={"heterogeneity": "lognormal(0, 0.001)"}, sampling={"min_ess": 10_000})
    row = found.effects().loc["B"]
    half = 1.96 * np.hypot(row["sd"], 1)
    tolerance = 4.5 * 2.67 * (half / 1.96) / np.sqrt(found.sampling.min_ess)  # the error of a 2.5% quantile
    assert row["predicted_lower"] == pytest.approx(row["mean"] - half, abs=tolerance)
    assert row["predicted_upper"] == pytest.approx(row["mean"] + half, abs=tolerance)
