"""Every check, under every kind of model, gives a finding or a reason, and can be saved and reported."""

import json

import numpy as np
import pytest
from scipy.special import expit

import crossnma_nb as cn
from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.report.check_sections import check_section
from crossnma_nb.report.document import Document
from crossnma_nb.report.formats import to_html
from tests.checks.networks import checked, fitted, trials

AGE = {"covariates": ["age"], "interaction": "common"}
MODELS = {
    "RR": ("RR", {}),
    "SMD": ("SMD", {}),
    "IRR": ("IRR", {}),
    "event times": ("HR", {}),
    "covariates": ("MD", {"regression": {"covariates": ["age"]}}),
    "integrated": ("OR", {"regression": AGE | {"integrate": True, "points": 16}}),
    "baseline risk": ("OR", {"regression": AGE | {"covariates": ["baseline_risk"]}}),
    "rct_only": ("OR", {"bias": {"method": "rct_only"}}),
    "prior": ("OR", {"bias": {"method": "prior", "weight": 0.3, "shift": 0.1}, "regression": AGE}),
    "marginal prior": ("OR", {"bias": {"method": "prior", "nrs_prior": "marginal"}}),
    "multiplicative": ("OR", {"bias": {"method": "adjust1", "form": "both"}}),
    "adjust2": ("OR", {"bias": {"method": "adjust2", "weight": 0.5, "covariate": "age"}}),
}


def mixed_data(measure, has_nrs):
    """Two studies with participants and five with arms, in a network with loops and a three-arm trial."""
    rng, arms = np.random.default_rng(1), trials(["AB", "ABC", "AC", "BC", "AB", "AC", "CD"], se=0.01)
    number = arms["study"].str[1].astype(int)
    arms = arms.assign(
        design=np.where((number == 5) & has_nrs, "nrs", "rct"), rob=np.where(number % 3 == 2, "high", "low")
    )
    people = arms.loc[arms.index.repeat(120)].reset_index(drop=True)
    level = people.pop("mean") / 2 - 0.5
    people = people.drop(columns=["se", "n"]).assign(age=rng.normal(40 + 3 * number.repeat(120), 5).round())
    times = rng.exponential(np.exp(-level))
    outcomes = {"MD": rng.normal(level), "SMD": rng.normal(level), "IRR": rng.poisson(np.exp(level)), "HR": times < 1}
    people["outcome"] = outcomes.get(measure, rng.binomial(1, expit(level))) * 1
    people = people.assign(**{"IRR": {"exposure": 1.0}, "HR": {"time": times.clip(max=1)}}.get(measure, {}))
    totals = (
        {"mean": ("outcome", "mean"), "sd": ("outcome", "std")} if "MD" in measure else {"events": ("outcome", "sum")}
    )
    totals |= {"IRR": {"exposure": ("exposure", "sum")}, "HR": {"time": ("time", "max")}}.get(measure, {})
    has_rows = people["study"].isin(["S1", "S2"])
    groups = people[~has_rows].groupby(["study", "treatment", "design", "rob"], as_index=False)
    return groups.agg(n=("age", "size"), age=("age", "mean"), age_sd=("age", "std"), **totals), people[has_rows]


def assert_complete(fit, folder):
    found = checked(fit, *CHECKS)
    for check in found.values():
        assert check.assessable == bool(len(check.table))
        assert check.assessable or "not assessable, because" in check.sentence
        assert not any("Error" in note for note in check.notes), check.notes
        assert "nan" not in check.sentence.split()
    reopened = cn.load_fit(fit.save(folder / "saved.fit"))
    assert json.dumps(reopened.results(), allow_nan=False) == json.dumps(fit.results())
    page = to_html(Document("Checks", [check_section(reopened, check) for check in reopened.checks.values()]))
    assert all(f'id="check-{name}"'.encode() in page for name in CHECKS)
    return found


@pytest.mark.parametrize(
    "name", [name if name == "rct_only" else pytest.param(name, marks=pytest.mark.validation) for name in MODELS]
)
def test_every_model(name, tmp_path):
    measure, tables = MODELS[name]
    arms, people = mixed_data(measure, has_nrs="bias" in tables)
    options = {"sampling": {"min_ess": 400, "chains": 2}, "checks": {"important_difference": 1.25}, **tables}
    found = assert_complete(fitted(arms, "random", participants=people, measure=measure, **options), tmp_path)
    expected = set() if "bias" in tables else {"nrs_weight"}
    expected |= {"model_fit"} if name == "adjust2" else set()
    expected |= set() if tables.get("regression", {}).get("integrate") else {"integration_points", "mean_covariates"}
    expected |= set() if measure == "HR" else {"proportional_hazards"}
    assert {name for name, check in found.items() if not check.assessable} - {"back_calculation"} == expected
    assert all(check.converged for check in found.values())
    assert not any(found[name].concern for name in ("node_split", "unrelated_means", "outliers"))


@pytest.mark.parametrize("designs", [["AB"], ["AB", "BC"], ["AB", "AA", "ABB"]])
def test_the_smallest_networks(designs, tmp_path):
    assert_complete(fitted(trials(designs)), tmp_path)
