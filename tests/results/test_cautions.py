"""A fit says when its data do not identify a coefficient, and when it has not converged; and only then."""

import pandas as pd
import pytest

import crossnma_nb as cn
from tests.model.networks import evidence, fit

QUICK = {"chains": 2, "min_ess": 100}


def trials(*studies):
    """Each is its arms and its mean age."""
    rows = [
        (f"s{j}", name, 20 + 3 * j + 5 * k, 100, age)
        for j, (arms, age) in enumerate(studies)
        for k, name in enumerate(arms)
    ]
    return pd.DataFrame(rows, columns=["study", "treatment", "events", "n", "age"])


def unidentified(data, measure=None, covariates=("age",), bias=None, **regression):
    tables = {"regression": {"covariates": covariates, **regression}, "bias": bias or {}, "sampling": QUICK}
    found = fit(data, measure, model={"effects": "common"}, **tables)
    note = "".join(note for note in found.notes if "cannot identify" in note)
    return {name for name in found.reported_draws() if f"{name}," in note or f"{name}:" in note}


LONE_C = (("AB", 40), ("AB", 50), ("AB", 55), ("AC", 60))


@pytest.mark.parametrize(
    ("studies", "options", "expected"),
    [
        (LONE_C, {"interaction": "independent"}, {"effect[C]", "between[age, C]"}),
        (LONE_C, {"interaction": "independent", "at": {"age": 60}, "split": False}, {"interaction[age, C]"}),
        (LONE_C, {"interaction": "exchangeable"}, set()),
        (LONE_C, {"interaction": "common"}, set()),
        ((("AB", 40), ("AC", 60)), {"interaction": "common"}, {"effect[B]", "effect[C]", "between[age]"}),
        ((("AB", 40), ("AC", 60), ("BC", 45)), {"interaction": "common"}, set()),
        ((("AB", 50), ("BC", 40), ("BC", 60)), {"interaction": "common"}, {"between[age]"}),
    ],
)
def test_aggregate_regression(studies, options, expected):
    assert unidentified(trials(*studies), **options) == expected


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_covariates_unit_does_not_decide(unit):
    arms = trials(*((names, age * unit) for names, age in LONE_C))
    assert unidentified(arms, interaction="independent") == {"effect[C]", "between[age, C]"}
    assert unidentified(arms, interaction="common") == set()


def test_one_participant_study_has_no_between_study_slope():
    data = evidence("MD", "-p------")
    assert unidentified(data) == {"between[age]"}
    assert unidentified(data, split=False) == set()


def test_a_treatment_without_participants_has_no_within_study_slope():
    assert unidentified(evidence("OR", "apaaaaaa"), interaction="independent") == {"within[age, C]"}


def test_covariates_that_move_together():
    arms = evidence().arms.assign(months=lambda table: 12 * table["age"])
    assert unidentified(arms, covariates=["age", "months"], interaction="common") == {"between[age]", "between[months]"}


@pytest.mark.validation
def test_baseline_risk_needs_two_studies_of_a_treatment():
    found = unidentified(trials(*LONE_C), covariates=["baseline_risk"], interaction="independent")
    assert "between[baseline_risk, C]" in found
    assert "between[baseline_risk, B]" not in found


def test_bias_is_confounded_where_every_study_has_it():
    arms = evidence("MD", "-a----a-").arms
    found = fit(arms, "MD", bias={"method": "adjust1"}, sampling=QUICK)
    assert any("bias" in note and "prior" in note and "risk of bias" in note for note in found.notes)
    mixed = fit(evidence("MD", "aa-a--a-"), bias={"method": "adjust1"}, sampling=QUICK)
    assert not any("cannot identify" in note or "same risk of bias" in note for note in mixed.notes)


def test_a_treatment_with_no_events_is_said_to_be_unbounded():
    arms = trials(("AB", 1), ("AB", 1), ("AC", 1))
    found = fit(arms.assign(events=arms["events"].mask(arms["treatment"] == "C", 0)), sampling=QUICK)
    [note] = [note for note in found.notes if "barely bound" in note]
    assert "the effect of C, as" in note


@pytest.mark.parametrize(("prior", "warned"), [("uniform(0, 0.1)", True), ("uniform(0, 5)", False)])
def test_tau_at_its_bound(prior, warned):
    found = fit(evidence("MD"), priors={"heterogeneity": prior})
    assert any("upper bound" in note for note in found.notes) == warned


def test_a_fit_that_stops_short_says_so_everywhere(tmp_path):
    with pytest.warns(cn.ConvergenceWarning, match="max_draws"):
        stopped = fit(evidence(), sampling={"max_draws": 50})
    for found in (stopped, cn.load_fit(stopped.save(tmp_path / "short.fit"))):
        assert found.results()["converged"] is False
        assert found.notes[0].startswith("NOT CONVERGED")
        assert "NOT CONVERGED" in repr(found) and "NOT CONVERGED" in found._repr_html_()


def test_an_unconverged_first_stage_counts():
    with pytest.warns(cn.ConvergenceWarning, match="non-randomised"):
        found = fit(evidence("MD"), model={"effects": "common"}, bias={"method": "prior"}, sampling={"max_draws": 1000})
    assert found.sampling.converged and not found.converged
