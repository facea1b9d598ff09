"""A file as people really save it gives the clean file's network."""

import gzip
import io
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from crossnma_nb.data import Data, preview
from tests.data.support import BINARY, assert_same, notes

CLEAN = (
    "study,treatment,mean,sd,n\nMüller 2004,Placébo,-1.25,3.5,1200\nMüller 2004,None,0.5,4,95\n"
    "02,Placébo,2.5,3.75,172\n02,Beta,-2,3,173\n"
)
TABLE = pd.read_csv(io.StringIO(CLEAN), dtype={"study": str}, keep_default_na=False)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "pipes": CLEAN.replace(",", " | "),
    "write.table": TABLE.rename(lambda row: str(row + 1)).to_csv(sep=" ", quoting=2, index_label=False),
    "write.csv": TABLE.to_csv(quoting=2),
    "titles": "Extraction, final\nStudy:,pain\n\n" + CLEAN + ",,,,\n\n",
    "sep line": "sep=;\n" + EUROPEAN,
    "joined files": CLEAN.replace("02,P", "study,treatment,mean,sd,n\n02,P"),
    "typography": CLEAN.replace("-", "−").replace(" ", "\xa0").replace("ébo,2", "e\u0301bo,2"),
    "headers": CLEAN.replace("study,treatment,mean,sd,n", " STUDY ID ,Intervention,Mean (kg),Std. Dev.,N"),
}


@pytest.mark.parametrize("name", SAVED)
def test_text_files(files, name):
    network = files.read(SAVED[name], "MD")
    assert_same(network, files.read(TABLE, "MD"))
    assert list(network.studies.index) == ["02", "Müller 2004"] and "None" in network.treatments


WRITERS = {
    "xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=3, startcol=2),
    "ods": lambda path: TABLE.to_excel(path, index=False),
    "dta": lambda path: pyreadstat.write_dta(TABLE, path),
    "sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "xpt": lambda path: pyreadstat.write_xport(TABLE, path, file_format_version=8),
    "rds": lambda path: rdata.write_rds(path, TABLE.astype({"study": object, "treatment": object})),
    "RData": lambda path: rdata.write_rda(path, {"x": TABLE.astype({"study": object, "treatment": object}), "k": 1}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_binary_formats(files, tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"arms.{suffix}")
    assert_same(files.read(path, "MD"), files.read(CLEAN, "MD"))
    path.write_bytes(path.read_bytes()[:60])
    assert "cannot be read" in files.refusal(path, "MD")


def test_labelled_codes_are_names_and_categories(files, tmp_path):
    people = pd.DataFrame({"study": 1.0, "trt": [1.0, 1, 2, 2], "y": [0.0, 1, 1, 0], "site": [1.0, 2, 3, 1]})
    labels = {"trt": {1: "Placebo", 2: "Alpha"}, "y": {0: "well", 1: "ill"}, "site": {1: "a", 2: "b", 3: "c"}}
    pyreadstat.write_sav(people, path := tmp_path / "people.sav", variable_value_labels=labels)
    network = files.read(participants=path, covariates=["site"])
    assert network.treatments == ("Alpha", "Placebo") and network.levels == {"site": ("a", "b", "c")}


def test_a_missing_reader_names_the_extra(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert ".[formats]" in files.refusal(files.write(b"", ".dta"))


def test_sheets_are_chosen_not_guessed(files, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Two outcomes"]}).to_excel(book, sheet_name="Notes", index=False)
        TABLE.to_excel(book, sheet_name="Pain", index=False)
        TABLE.assign(sd=[1, 1, -1, 1]).to_excel(book, sheet_name="Sleep", index=False, startrow=4)
    assert "Notes, Pain, Sleep" in files.refusal(path, "MD")
    assert preview(Data(aggregate=path), "aggregate").sheets == ("Notes", "Pain", "Sleep")
    assert_same(files.read(path, "MD", sheet="pain"), files.read(CLEAN, "MD"))
    assert "book.xlsx (sheet Sleep), row 8, study 02" in files.refusal(path, "MD", sheet="Sleep")
    assert "Did you mean 'Sleep'" in files.refusal(path, "MD", sheet="Slep")


def test_other_code_pages_are_noted_and_can_be_stated(files):
    raw = BINARY.replace("Placebo", "Плацебо").encode("cp1251")
    assert "`encoding`" in notes(files.read(raw))
    assert "Плацебо" in files.read(raw, encoding="cp1251").treatments
    assert "encoding" in files.refusal(raw, encoding="klingon")
    assert "encoding" in files.refusal(BINARY.encode("utf-16-le"))


@pytest.mark.parametrize("separator", [";", "\t"])
def test_an_unclear_decimal_mark_is_asked_for(files, separator):
    text = "study,treatment,events,exposure\nS,A,3,1.917\nS,B,5,2.005\n".replace(",", separator)
    assert "'1.917', whose mark could stand for decimals or thousands" in files.refusal(text, "IRR")
    assert list(files.read(text, "IRR", decimal=".").arms.exposure) == [1.917, 2.005]
    assert list(files.read(text, "IRR", decimal=",").arms.exposure) == [1917, 2005]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("study,treatment,events,n\n", "no rows"),
        (BINARY.replace("Alpha", "Alpha, 5 mg"), "row 3 has more cells"),
        (BINARY.replace("Beta", '"Beta'), "row 5 opens a quote"),
        ("r[,1] r[,2] n[,1] n[,2] t[,1] t[,2]\n1 2 9 9 1\nEND", "row 2 has 5 values"),
        (bytes(range(256)) * 9, "table1.csv"),
    ],
)
def test_broken_files(files, content, words):
    assert words in files.refusal(content)


def test_missing_files(files, tmp_path):
    assert "There is no file" in files.refusal(tmp_path / "absent.csv")
    assert "cannot be read" in files.refusal(tmp_path)
    assert "There are no data" in files.refusal()


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    studies = random.choice(["01", "1.10", "1.1"], 5000)
    outcome = random.normal(size=5000).round(3)
    return pd.DataFrame({"study": studies, "treatment": random.choice(["A", "B"], 5000), "outcome": outcome})


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"decimal": ","}])
def test_long_files_are_read_as_short_ones_are(files, people, style):
    network = files.read(participants=people.to_csv(index=False, **style), measure="MD")
    assert_same(network, files.read(participants=people, measure="MD"))
    assert list(network.studies.index) == ["01", "1.1", "1.10"]


def test_a_column_of_identifiers_changes_nothing(files, people):
    named = people.assign(id=[f"P{row}" for row in people.index])[["id", *people]].to_csv(index=False) + ",,,\n"
    assert_same(files.read(participants=named, measure="MD"), files.read(participants=people, measure="MD"))
    assert preview(files.data(participants=named), "participants").covariates == ()


def test_trouble_late_in_a_long_file(files, people):
    text = "Title\n" + people.to_csv(index=False)
    assert "row 5003, study 01: 'outcome' is 'lots'" in files.refusal(participants=text + "01,A,lots\n", measure="MD")
    assert "row 5003 has more cells" in files.refusal(participants=text + "01,A,1,5\n", measure="MD")
    assert files.read(participants=text + "\n01,A,−77\n", measure="MD").participants.outcome.min() == -77


def test_a_file_is_parsed_once_until_it_changes(files, monkeypatch):
    calls, read_csv = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *given, **named: calls.append(1) or read_csv(*given, **named))
    path = files.write(BINARY)
    preview(Data(aggregate=path), "aggregate")
    assert len(files.read(path, exclude=["S1"]).studies) == 1
    assert len(files.read(path).studies) == 2 and len(calls) == 1
    path.write_text(BINARY.replace("30", "3"))
    assert 3 in set(files.read(path).arms.events)
