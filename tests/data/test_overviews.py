"""Options, previews, descriptions, starter files and the bundled data."""

import pickle
import tomllib

import numpy as np
import pandas as pd
import pytest

from crossnma_nb.data import (
    ROLES,
    Data,
    comparison_table,
    covariate_table,
    describe,
    design_table,
    preview,
    read_network,
    starter_analysis,
    treatment_table,
)
from crossnma_nb.errors import InputError
from crossnma_nb.examples.simulate import simulate
from tests.data.support import BINARY, EXAMPLES, INPUTS

ARMS, PEOPLE = EXAMPLES / "simulated_arms.csv", EXAMPLES / "simulated_participants.csv"


@pytest.fixture(scope="module")
def network():
    return read_network(Data(aggregate=ARMS, participants=PEOPLE), "OR", ["age"])


def test_bundled_files_equal_the_simulation():
    for name, table in simulate().items():
        assert (EXAMPLES / name).read_text() == table.to_csv(index=False, lineterminator="\n")


@pytest.mark.parametrize(
    ("name", "measure", "size"), [("cattle", "OR", (26, 5)), ("smoking", "OR", (24, 4)), ("parkinsons", "MD", (7, 5))]
)
def test_published_examples_need_no_options(name, measure, size):
    network = read_network(Data(aggregate=EXAMPLES / f"{name}.csv"), measure)
    assert (len(network.studies), len(network.treatments)) == size and not network.notes


def test_options_with_frames_compare_and_hide_rows(network):
    frame = pd.DataFrame({"name": ["Jane Roe"]})
    data = Data(participants=frame, exclude=["S"])
    assert data == Data(participants=frame.copy(), exclude="S") == pickle.loads(pickle.dumps(data))
    assert data != data.replace(participants=frame.assign(name="x")) and data != data.replace(participants="a.csv")
    assert "Jane" not in repr(data) + str(data) and "<DataFrame of 1 rows>" in repr(data)
    assert repr(network) == "<Network of 5 treatments and 14 studies, measure OR, 2,520 participant rows>"
    with pytest.raises(InputError, match=r"not a list\.$"):
        Data(participants=[["Jane Roe"]])


def test_options_survive_toml_and_explain_themselves():
    data = Data(aggregate="a.csv", rename={"1": "A"}, exclude=[3], scale="log")
    assert Data(**data.model_dump(mode="json", exclude_none=True)) == data
    assert all(field.description.endswith(".") for field in Data.model_fields.values())


def test_preview_of_each_kind():
    data = Data(aggregate=ARMS, participants=PEOPLE, exclude=["Aspen 2005"])
    arms, people = preview(data, "aggregate"), preview(data, "participants")
    assert (arms.layout, arms.measures, arms.covariates) == ("long", ("OR", "RR", "HR"), ("age", "sex", "year"))
    assert arms.studies[0] == "Aspen 2005" and arms.head.loc[2, "events"] == "89" and set(arms.roles) <= set(ROLES)
    assert (people.rows, people.measures, len(people.treatments)) == (2520, ("OR", "RR"), 5)
    assert people.head.empty and not people.problems
    wide = preview(Data(aggregate=INPUTS / "hu_arms.tsv"), "aggregate")
    assert (wide.layout, wide.roles["treatment.2"], wide.treatments) == ("wide", "Arm.2", tuple("ABCDE"))


@pytest.mark.parametrize("content", [None, "", "a,b,c\n1,2,3", "study,trt\n", b"PK\x03\x04", pd.DataFrame()])
@pytest.mark.parametrize("kind", ["aggregate", "participants"])
def test_preview_reports_rather_than_raises(files, content, kind):
    assert preview(files.data(**{kind: content}), kind).problems


def test_tables_against_the_files(network):
    arms, people = pd.read_csv(ARMS), pd.read_csv(PEOPLE)
    placebo = treatment_table(network).loc["Placebo"]
    assert placebo.participants == arms.n[arms.treatment == "Placebo"].sum() + (people.treatment == "Placebo").sum()
    assert placebo.studies == 10
    row = comparison_table(network).set_index(["treatment", "versus"]).loc["Placebo", "Cedrafin"]
    assert row.to_dict() == {
        "studies": 3, "participants": 1480, "rct": 2, "nrs": 1, "participant_studies": 2,
        "low": 1, "unclear": 1, "high": 1,
    }  # fmt: skip
    assert design_table(network).to_numpy().tolist() == [
        ["rct", "participants", 4, 2040],
        ["rct", "arms", 7, 3660],
        ["nrs", "participants", 1, 480],
        ["nrs", "arms", 2, 1500],
    ]
    cedar = covariate_table(network).set_index("study").loc["Cedar 2015"]
    assert (cedar["mean"], cedar.n) == pytest.approx((people.age[people.study == "Cedar 2015"].mean(), 600))
    assert describe(network) == (
        "The network has 5 treatments and 14 studies with 7,680 participants. Of the 10 pairs of "
        "treatments, 8 are compared directly, forming 4 independent loops. There are more than two arms in 2 "
        "studies. Of the studies, 11 are randomised and 3 are non-randomised; 5 give participant data and 9 "
        "give arm results."
    )


def test_unknown_sizes_are_not_counted_as_zero():
    network = read_network(Data(aggregate=INPUTS / "netmeta_pairwise.csv"), "OR")
    assert np.isnan(treatment_table(network).participants).all() and "events" not in treatment_table(network)
    assert comparison_table(network).participants.isna().all() and "participants" not in describe(network)
    assert list(covariate_table(network)) == ["study", "covariate", "mean", "n"]


def test_starter_tells_the_files_apart_and_guesses_no_judgement():
    text = starter_analysis([PEOPLE, ARMS], EXAMPLES.parent)
    analysis = tomllib.loads(text)
    assert analysis["data"] == {"aggregate": f"examples/{ARMS.name}", "participants": f"examples/{PEOPLE.name}"}
    assert analysis["model"] == {"measure": "OR", "effects": "random"} and analysis["bias"] == {}
    assert "TO DO: some studies are non-randomised" in text and "age, sex, year" in text


@pytest.mark.parametrize(
    ("path", "kind", "measure"),
    [
        (EXAMPLES / "simulated_survival.csv", "participants", "HR"),
        (EXAMPLES / "parkinsons.csv", "aggregate", "MD"),
        (INPUTS / "hu_contrasts.tsv", "aggregate", "OR"),
        (INPUTS / "netmeta_pairwise.csv", "aggregate", None),
    ],
)
def test_starter_measures(path, kind, measure):
    analysis = tomllib.loads(starter_analysis([path], path.parent))
    assert analysis["data"] == {kind: path.name} and analysis["model"].get("measure") == measure


def test_starter_lists_problems_as_comments(files):
    path = files.write(BINARY + 'S3,"X\n[model]",64,40\nS3,Beta,1,9')
    text = starter_analysis([path], path.parent)
    assert "64 events" in text and tomllib.loads(text)["model"]["measure"] == "OR"
    with pytest.raises(InputError, match="both look like aggregate"):
        starter_analysis([path, ARMS], path.parent)
