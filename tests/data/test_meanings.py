"""Columns and rows that could be misread are understood, asked about or refused."""

import numpy as np
import pandas as pd
import pytest

from crossnma_nb.data import Data, describe, preview
from tests.data.support import BINARY, assert_same, notes

PEOPLE = pd.DataFrame(
    {"study": np.repeat(["P", "Q"], 20), "treatment": ["A", "B"] * 20, "outcome": np.arange(40) * 1.25}
)


def numbers_under(header):
    values = np.arange(1, header.count(",") + 2)
    rows = (f"S,{name},{','.join(map(str, values + shift))}" for name, shift in (("A", 1), ("B", 2)))
    return "\n".join([f"study,treatment,{header}", *rows])


def with_column(name, first, second):
    cells = [name, first, first, second, second]
    return "\n".join(f"{line},{cell}" for line, cell in zip(BINARY.split(), cells, strict=True))


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("Mean (baseline),SD (baseline),Final mean,Final SD,n", ["mean", "sd"]),
        ("Mean (baseline),SD (baseline),Mean change,SD change,n", ["mean", "sd"]),
        ("Mean (baseline),SD (baseline),n", ["mean", "sd"]),
        ("Mean,SD,Mean change,SD change,n", ["mean", "sd"]),
        ("Mean change,SD (baseline),SD change,n", ["sd"]),
        ("Mean change,Final SD,n", ["sd"]),
        ("Mean (kg) (baseline),SD,n", ["mean"]),
        ("mean,sd,N (female)", ["n"]),
        ("mean,sd,N (female),Total", ["n"]),
    ],
)
def test_doubtful_results_are_asked_about(files, header, roles):
    message = files.refusal(numbers_under(header), "MD")
    assert [role for role in ("mean", "sd", "n") if f"each be `{role}`" in message] == roles
    assert '(baseline)" }' not in message and "Say which, as in columns = " in message


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Mean (mmHg),SD (mmHg),N (analysed)", {}),
        ("Mean (kg/m²),SD (µmol/L),Total (n)", {}),
        ("Mean change,SD change,n,Baseline mean,Mean age", {}),
        ("Final mean,Final SD,n,Mean (baseline),SD (baseline)", {"mean": "Final mean", "sd": "Final SD"}),
    ],
)
def test_units_and_answered_questions_read(files, header, columns):
    plain = files.read(numbers_under("mean,sd,n"), "MD")
    assert_same(files.read(numbers_under(header), "MD", columns=columns), plain)


@pytest.mark.parametrize(
    ("header", "z"),
    [
        ("HR,Lower (90% CI),Upper (90% CI)", 1.644854),
        ("HR,lower (90%),upper (90%)", 1.644854),
        ("HR,lower90,upper90", 1.644854),
        ("HR (99% CI),lower,upper", 2.575829),
        ("HR,Lower limit (97.5% CI),Upper limit (97.5% CI)", 2.241403),
        ("HR,Lower 95% CI,Upper 95% CI", 1.959964),
        ("HR,Lower (2.5%),Upper (97.5%)", 1.959964),
    ],
)
def test_the_confidence_level_is_taken_from_the_header(files, header, z):
    text = f"study,treatment,versus,{header}\nS,A,B,0.5,0.25,1"
    assert files.read(text, "HR").arms.se_diff.max() == pytest.approx(np.log(2) / z, rel=1e-6)
    assert "but confidence = 0.8" in files.refusal(text, "HR", confidence=0.8)


def test_limits_of_two_levels_are_refused(files):
    text = "study,treatment,versus,HR,Lower 90% CI,Upper 95% CI\nS,A,B,0.5,0.25,1"
    assert "one confidence level" in files.refusal(text, "HR")
    assert "from 90% confidence" in notes(files.read(text.replace("95", "90"), "HR"))


@pytest.mark.parametrize(
    ("column", "trait", "expected"),
    [
        (("Study type", "cohort", "RCT"), "design", ["nrs", "rct"]),
        (("RCT", "no", "yes"), "design", ["nrs", "rct"]),
        (("Randomised?", 0, 1), "design", ["nrs", "rct"]),
        (("Observational", "TRUE", "FALSE"), "design", ["nrs", "rct"]),
        (("Study type", "parallel", "crossover"), "design", ["rct", "rct"]),
        (("Participants", "adults", "children"), "design", ["rct", "rct"]),
        (("RoB 2", "High", "Some concerns"), "rob", ["high", "unclear"]),
        (("bias", "high", "low"), "rob", ["high", "low"]),
        (("bias", 0.3, 1), "rob", ["", ""]),
    ],
)
def test_traits_are_known_by_name_and_cells(files, column, trait, expected):
    assert list(files.read(with_column(*column)).studies[trait]) == expected


def test_designs_are_never_passed_over(files):
    text = with_column("Source", "cohort", "RCT")
    assert "'Source' names non-randomised designs" in files.refusal(text)
    assert list(files.read(text, columns={"design": "Source"}).studies.design) == ["nrs", "rct"]
    assert "all are taken to be randomised" in describe(files.read(text, columns={"design": ""}))
    assert "Write one of rct, nrs" in files.refusal(with_column("Study type", "matched cohort", "trial"))


def test_the_description_says_when_randomisation_is_assumed(files):
    stated = with_column("design", "rct", "rct")
    assert "all are randomised" in describe(files.read(stated))
    assert "all are taken to be" in describe(files.read(with_column("design", "", "")))
    people = "study,trt,y\nP,Alpha,1\nP,Alpha,0\nP,Beta,1\nP,Beta,0"
    assert "2 are randomised and 1 is taken to be" in describe(files.read(stated, participants=people))


@pytest.mark.parametrize("name", ["patient_id", "USUBJID", "Subject", "id"])
@pytest.mark.parametrize("form", [int, "secret-{}".format])
def test_a_person_is_counted_once(files, name, form):
    people = PEOPLE.assign(**{name: [form(number % 20) for number in range(40)]})
    assert files.read(participants=people, measure="MD").arms.n.sum() == 40
    visits = pd.concat([people, people.tail(3).assign(outcome=0)]).to_csv(index=False)
    message = files.refusal(participants=visits, measure="MD")
    assert f"row 42, study Q: '{name}' is the same as in row 39" in message and "secret" not in message
    assert files.read(participants=visits, measure="MD", columns={"person": ""}).arms.n.sum() == 43


def test_study_codes_and_missing_identifiers_are_no_repeats(files):
    coded = PEOPLE.assign(id=np.repeat([1, 2], 20))
    assert "person" not in preview(Data(participants=coded), "participants").roles
    for people in (coded, coded.drop(columns="study"), PEOPLE.assign(pid=["NA", "", None, "."] * 10)):
        assert files.read(participants=people, measure="MD").arms.n.sum() == 40


def test_a_file_joined_to_itself_is_refused_without_identifiers(files):
    assert "from row 42 on repeat" in files.refusal(
        participants=PEOPLE.to_csv(index=False) + PEOPLE.to_csv(index=False, header=False), measure="MD"
    )


def test_an_arm_of_one_person_is_refused_without_their_values(files):
    message = files.refusal(participants=PEOPLE.to_csv(index=False) + "Q,Bb,73.21", measure="MD")
    assert "row 42, study Q: the arm 'Bb' has only one" in message and "73" not in message


@pytest.mark.parametrize("column", ["study", "treatment", "events"])
def test_formula_errors_are_refused_where_they_are_used(files, tmp_path, column):
    table = pd.read_csv(files.write(BINARY)).astype(object).assign(risk="#DIV/0!")
    table.loc[4, "risk"] = "#DIV/0!"
    table.to_excel(tmp_path / "sound.xlsx", index=False, engine="openpyxl")
    assert_same(files.read(tmp_path / "sound.xlsx"), files.read(BINARY))
    table.loc[1, column] = "#REF!"
    table.to_excel(tmp_path / "broken.xlsx", index=False, engine="openpyxl")
    assert f"'{column}' is '#REF!', which is a formula's error" in files.refusal(tmp_path / "broken.xlsx")
