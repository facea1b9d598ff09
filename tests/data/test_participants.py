"""Participant rows, covariates, and the two files together."""

import numpy as np
import pandas as pd
import pytest

from tests.data.support import BINARY, EXAMPLES, assert_same, notes

PEOPLE = "study,treatment,outcome,sex\nP,Placebo,1,male\nP,Placebo,0,female\nP,Alpha,0,Male\nP,Alpha,0,male\n"
ARMS = "study,treatment,events,n,{}\nS,Placebo,3,9,{}\nS,Alpha,4,9,{}\n"


@pytest.fixture(scope="module")
def people():
    return pd.read_csv(EXAMPLES / "simulated_participants.csv")


def test_totals_and_rows_match_the_file(files, people):
    network = files.read(EXAMPLES / "simulated_arms.csv", participants=people, covariates=["age", "sex"])
    own = network.arms[network.arms.study.isin(people.study)]
    groups = people.groupby(["study", "treatment"])
    np.testing.assert_array_equal(own[["n", "events"]], groups.outcome.agg(["size", "sum"]))
    np.testing.assert_array_equal(own.favoured, groups.favoured.first())
    np.testing.assert_allclose(network.covariate_means.loc[own.index], groups[["age", "sex"]].mean())
    np.testing.assert_allclose(network.covariate_sds.loc[own.index], groups[["age", "sex"]].std())
    rows = network.participants.join(network.participant_covariates).join(own[["study", "treatment"]], on="arm")
    names = ["study", "treatment", "outcome", "age", "sex"]
    assert sorted(rows[names].to_numpy().tolist()) == sorted(people[names].to_numpy().tolist())
    assert network.participants.arm.is_monotonic_increasing
    aspen = network.arms.index[network.arms.study == "Aspen 2005"]
    assert list(network.covariate_sds.age[aspen]) == [9.7, 9.2] and network.covariate_sds.sex[aspen].isna().all()


@pytest.mark.parametrize("seed", range(3))
def test_row_order_never_changes_the_network(files, people, seed):
    people = people.assign(outcome=np.random.default_rng(seed).normal(size=len(people)).round(1))
    tables = (people, people.sample(frac=1, random_state=seed))
    assert_same(*(files.read(participants=table, measure="MD", covariates=["age"]) for table in tables))


def test_survival_and_rates(files):
    table = pd.read_csv(EXAMPLES / "simulated_survival.csv")
    network = files.read(participants=table, measure="HR")
    totals = table.groupby(["study", "treatment"])[["status", "time"]].sum()
    np.testing.assert_allclose(network.arms[["events", "exposure"]], totals)
    assert network.arms.time.isna().all() and list(network.participants) == ["arm", "outcome", "time"]
    rates = files.read(participants="study,trt,count,exposure\nS,A,3,1.5\nS,A,2,1\nS,B,0,2\nS,B,0,1", measure="IRR")
    assert rates.arms[["events", "exposure", "n"]].to_numpy().tolist() == [[5, 2.5, 2], [0, 3, 2]]


def test_continuous_arms_always_have_a_standard_error(files):
    arms = files.read(participants="study,trt,y\nS,A,1\nS,A,3\nS,A,5\nS,B,7\nS,B,7", measure="SMD").arms
    np.testing.assert_allclose(arms[["mean", "sd", "se"]], [[3, 2, 2 / np.sqrt(3)], [7, 0, np.sqrt(8 / 3 / 2)]])


def test_missing_outcomes_are_left_out_not_read_as_zero(files):
    network = files.read(participants=PEOPLE + "P,Alpha,NA,\nP,Beta,,\nP,Alpha,yes,male", covariates=["sex"])
    assert network.arms[["events", "n"]].to_numpy().tolist() == [[1, 3], [1, 2]]
    assert "P, Alpha: 1; P, Beta: 1" in notes(network)


@pytest.mark.parametrize(
    ("text", "measure", "words"),
    [
        (PEOPLE + "P,Alpha,2,male", "OR", "row 6, study P: 'outcome' is '2'"),
        (PEOPLE + "P,,1,male", "OR", "row 6, study P: 'treatment' is empty"),
        (PEOPLE, "HR", "no column for each participant's time"),
        ("study,trt,y\nS,A,0.1\nS,A,0.1\nS,A,0.1\nS,B,2\nS,B,2", "MD", "does not vary"),
        ("study,trt,status,time\nS,A,1,-1\nS,B,0,2", "HR", "cannot be negative"),
        ("study,trt,status,time\nS,A,1,0\nS,B,0,2", "HR", "needs some time at risk"),
        ("study,trt,y,exposure\nS,A,1.5,1\nS,B,0,2", "IRR", "needs a count"),
        ("id,trt,y\n1,A,1\n2,B,0\n3,B,1", "OR", "no column for the study"),
        ("study,trt,y,design\nS,A,1,rct\nS,A,0,nrs\nS,B,0,rct", "OR", "row 3, study S: 'design' differs"),
        ("study,trt,y,favoured\nS,A,1,1\nS,A,0,0\nS,B,0,0", "OR", "both favoured and not"),
    ],
)
def test_refusals(files, text, measure, words):
    assert words in files.refusal(participants=text, measure=measure)


def test_one_trial_in_both_files_is_refused(files):
    arms = "study,treatment,events,n\n{0},Placebo,1,2\n{0},Alpha,0,2\n"
    assert 'exclude = ["P (aggregate)"]' in files.refusal(arms.format("p"), participants=PEOPLE)
    assert "same arms and results as study P" in files.refusal(arms.format("Q"), participants=PEOPLE)
    network = files.read(arms.format("P"), participants=PEOPLE, exclude=["P (aggregate)"])
    assert list(network.studies.format) == ["participants"] and len(network.sources) == 2


def test_one_name_for_two_trials_and_one_mapping_for_two_files(files):
    network = files.read(
        "id,n,relapse,treat,unfavored\n1,25,19,A,0\n1,25,11,C,1\n",
        participants="id,relapse,treat,unfavored\n1,0,A,0\n1,1,A,0\n1,1,D,1\n1,0,D,1\n",
        columns={"study": "id", "events": "relapse", "outcome": "relapse"},
    )
    assert network.studies.format.to_dict() == {"1": "participants", "1 (aggregate)": "arms"}
    assert list(network.arms.favoured) == [0, 1, 0, 1] and "two studies" in notes(network)


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        (ARMS.format("sex=male", 0.25, 0.5), [0.5, 0.25]),
        (ARMS.format("Sex = Female", 0.75, 0.5), [0.5, 0.25]),
        (ARMS.format("sex", "male", "female"), [0, 1]),
    ],
)
def test_categories_are_shared_by_both_files(files, arms, expected):
    network = files.read(arms, participants=PEOPLE, covariates=["sex"])
    assert network.levels == {"sex": ("female", "male")} and network.columns_of("sex") == ["sex=male"]
    assert list(network.covariate_means["sex=male"]) == [1, 0.5, *expected]


def test_proportions_alone_have_a_level_for_the_rest(files):
    network = files.read(ARMS.format("sex=male", 0.25, 0.5), covariates=["sex"])
    assert network.levels == {"sex": ("other", "male")}


@pytest.mark.parametrize(
    ("arms", "people", "name", "words"),
    [
        (ARMS.format("age", 50, ""), None, "age", "row 3, study S: 'age' is empty"),
        (ARMS.format("age", 50, 51), None, "agee", "Did you mean 'age'"),
        (ARMS.format("age,age_sd", "50,-1", "51,2"), None, "age", "cannot be negative"),
        (ARMS.format("sex", 0.5, 0.4), PEOPLE, "sex", "'sex=male'"),
        (ARMS.format("sex=male", 55, 0.4), PEOPLE, "sex", "between 0 and 1"),
        (ARMS.format("sex", 55, 40), "study,trt,y,sex\nP,Alpha,1,0\nP,Beta,0,1", "sex", "needs a proportion"),
        (ARMS.format("x=a,x=b", "0.7,0.7", "0.5,0.5"), None, "x", "add up to 1.4"),
        (ARMS.format("site", "EU", "EU"), None, "site", "always 'EU'"),
        (None, PEOPLE + "P,Alpha,1,NA", "sex", "row 6, study P: 'sex' is 'NA'"),
        (BINARY, PEOPLE, "sex", "no column for the covariate 'sex'"),
    ],
)
def test_covariate_refusals(files, arms, people, name, words):
    assert words in files.refusal(arms, participants=people, covariates=[name])


def test_covariates_of_merged_cells_of_wide_arms_and_under_other_names(files):
    merged = "study,trt,r,n,age\nS,A,1,9,50\n,B,2,9,\nT,A,1,9,40\n,B,3,9,42\nU,A,1,9,\n"
    assert list(files.read(merged, covariates=["age"]).covariate_means.age) == [50, 50, 40, 42]
    wide = "study,t1,r1,n1,age1,t2,r2,n2,age2\nS,B,1,9,50,A,2,9,52"
    assert list(files.read(wide, covariates=["age"]).covariate_means.age) == [52, 50]
    network = files.read(ARMS.format("years", 1, 2), covariates=["age"], columns={"age": "years"})
    assert list(network.covariate_means.age) == [2, 1]


def test_frames_are_not_altered_and_any_dtype_serves(files, people):
    typed = people.convert_dtypes().astype({"outcome": bool, "treatment": "category"}).set_index("study")
    before = typed.copy()
    assert_same(*(files.read(participants=table, covariates=["age"]) for table in (typed, people)))
    pd.testing.assert_frame_equal(typed, before)
