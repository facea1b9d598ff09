"""What an archive holds, what it withholds, and whether its JAGS model gives the same answer."""

import json
import shutil
import subprocess
import threading
import zipfile

import numpy as np
import pandas as pd
import psutil
import pytest

import crossnma_nb as cn
from crossnma_nb.engine.diagnostics import bulk_ess
from crossnma_nb.handoff import write_jags
from crossnma_nb.handoff.data_files import stage_data
from tests.report.reading import PLANTED, QUIET, analysis, binary, people, text_of, unpacked

SMALL = QUIET | {"checks": False, "notebook": False, "sections": ["summary"]}
REGRESSION = {"covariates": ["age"], "interaction": "common", "split": False}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One workbook holds the arms, the participants and a column that no analysis uses."""
    book = tmp_path_factory.mktemp("private_folder") / "trials.xlsx"
    with pd.ExcelWriter(book) as writer:
        binary().assign(remark="CONFIDENTIAL").to_excel(writer, sheet_name="arms", index=False)
        people().assign(surname="Quillfeather").to_excel(writer, sheet_name="people", index=False)
    data = {"aggregate": book, "sheet": "arms", "participants": book, "participant_sheet": "people"}
    return analysis(data, regression=REGRESSION).fit(**QUIET)


def leaks(archive):
    secrets = [b"87.65", b"87.7 ", np.float64(PLANTED).tobytes(), b"Quillfeather", b"CONFIDENTIAL", b"private_folder"]
    files = dict(unpacked(archive.read_bytes()))
    files["/report.pdf"] = text_of(files["/report.pdf"], "pdf").encode()
    # Among a drawing's coordinates or thousands of draws, any four digits will occur.
    numbers = [name for name in files if name.endswith((".svg", "draws.csv"))]
    files |= {name: files[name].replace(b"87.65", b"").replace(b"87.7 ", b"") for name in numbers}
    return {name for name, content in files.items() if any(secret in content for secret in secrets)}


@pytest.mark.parametrize("notebook", [False, pytest.param(True, marks=pytest.mark.validation)])
def test_by_default_no_participant_row_unused_column_or_folder_is_handed_on(mixed, tmp_path, notebook):
    path = cn.write_handoff(mixed, tmp_path / "a.zip", **SMALL | {"sections": None, "notebook": notebook})
    assert not leaks(path)
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        assert {"report.pdf", "tables.xlsx", "figures/01-network.svg", "figures/01-network.png"} <= names
        assert "jags/model.jags" in names and "jags/data.R" not in names
        assert "No participant row is in this archive" in archive.read("README.txt").decode()
        draws = pd.read_csv(archive.open("draws.csv"))
        assert draws["effect[B]"].to_numpy() == pytest.approx(mixed.reported_draws()["effect[B]"].ravel(), rel=1e-6)
        if notebook:
            cells = [cell for cell in json.loads(archive.read("reproduce.ipynb"))["cells"] if "outputs" in cell]
            assert all(cell["outputs"] for cell in cells) and "reproduced/report.html" in str(cells[-1]["outputs"])
    partly = cn.verify(path, **QUIET)
    assert partly.ok and not partly.reproduced and "Give trials.xlsx with --participants" in repr(partly)
    assert cn.verify(path, participants=mixed.analysis.data.participants, **QUIET).reproduced
    assert "not the participant file" in repr(cn.verify(path, participants=path, **QUIET))


def test_participants_go_in_when_asked_for_by_name(mixed, tmp_path):
    path = cn.write_handoff(mixed, tmp_path / "a.zip", participants=True, **SMALL)
    assert leaks(path) == {"/data/participants.csv"}
    with zipfile.ZipFile(path) as archive:
        assert b"Quillfeather" not in archive.read("data/participants.csv")
        assert "jags/data.R" in archive.namelist()
    assert cn.verify(path, **QUIET).reproduced


def test_a_whole_file_that_holds_participants_is_refused(mixed, tmp_path):
    with pytest.raises(cn.InputError, match="also holds the participants"):
        cn.write_handoff(mixed, tmp_path / "a.zip", whole_files=True, **SMALL)
    assert not list(tmp_path.iterdir())


def test_data_that_changed_after_the_fit_are_refused(tmp_path):
    binary().to_csv(data := tmp_path / "arms.csv", index=False)
    fitted = analysis({"aggregate": data}).fit(**QUIET)
    binary().assign(n=500).to_csv(data, index=False)
    with pytest.raises(cn.InputError, match="has changed since"):
        cn.write_handoff(fitted, tmp_path / "a.zip", **SMALL)


@pytest.mark.filterwarnings("ignore::crossnma_nb.errors.ConvergenceWarning")
def test_a_dataframes_numbered_categories_stay_categories(tmp_path):
    table = binary().assign(stage=pd.Categorical([1] * 2 + [3] * 4 + [1] * 4 + [3] * 2))
    options = {"regression": {"covariates": ["stage"]}, "sampling": {"max_draws": 50}}
    staged, _ = stage_data(analysis(table, **options).fit(**QUIET), tmp_path, False, False)
    assert staged.analysis.network().levels == {"stage": ("1", "3")}


def test_a_model_too_large_for_plain_jags_is_declared(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr("crossnma_nb.engine.planning.MOST_EXACT_LINES", 10)
    with zipfile.ZipFile(cn.write_handoff(mixed, tmp_path / "a.zip", **SMALL)) as archive:
        assert not [name for name in archive.namelist() if name.startswith("jags/")]
        assert b"There is no plain JAGS model here" in archive.read("README.txt")


def assert_same_answer(fit, means, sizes):
    ours = fit.summary().loc[means.index]
    assert len(ours) == len(fit.summary())
    assert (abs(means - ours["mean"]) < 4.5 * ours["sd"] * np.sqrt(1 / ours["ess"] + 1 / sizes)).all()


@pytest.mark.skipif(not shutil.which("jags"), reason="needs the jags program")
@pytest.mark.parametrize("name", ["parkinsons", pytest.param("mixed", marks=pytest.mark.validation)])
def test_the_plain_model_gives_the_same_answer_in_stock_jags(mixed, example_fit, tmp_path, name):
    fit = mixed if name == "mixed" else example_fit(name)
    write_jags(fit.analysis, tmp_path, executor=cn.InProcess())
    subprocess.run(["jags", "run.jags"], cwd=tmp_path, check=True, capture_output=True, timeout=600)
    index = pd.read_csv(tmp_path / "CODAindex.txt", sep=" ", header=None, index_col=0)
    chains = np.array([np.loadtxt(file)[:, 1] for file in tmp_path.glob("CODAchain*.txt")])
    draws = {
        node if "[" in node else f"{node}[1]": chains[:, first - 1 : last] for node, (first, last) in index.iterrows()
    }
    named = pd.read_csv(tmp_path / "nodes.csv", index_col="parameter")["node"].map(draws.get)
    assert_same_answer(fit, named.map(np.mean), named.map(bulk_ess))


@pytest.mark.validation
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_archived_model_gives_the_same_answer_in_rjags(example_fit, tmp_path):
    if subprocess.run(["Rscript", "-e", "library(rjags)"], capture_output=True).returncode:
        pytest.skip("needs rjags")
    fit = example_fit("smoking")
    with zipfile.ZipFile(cn.write_handoff(fit, tmp_path / "a.zip", **SMALL)) as archive:
        archive.extractall(tmp_path)
    subprocess.run(["Rscript", "run.R"], cwd=tmp_path / "jags", check=True, capture_output=True, timeout=600)
    found = pd.read_csv(tmp_path / "jags" / "summary.csv", index_col="parameter")
    assert_same_answer(fit, found["mean"], found["ess"])


@pytest.mark.validation
@pytest.mark.parametrize("stage", ["Writing the JAGS model", "Executing the notebook"])
def test_cancelling_ends_the_notebooks_kernel_and_writes_nothing(mixed, tmp_path, stage):
    cancel, kernels = threading.Event(), []

    def watch(now):
        if now.stage == stage:
            kernels.extend(child for child in psutil.Process().children() if "ipykernel_launcher" in child.cmdline())
            cancel.set()

    with pytest.raises(cn.Cancelled):
        cn.write_handoff(mixed, tmp_path / "a.zip", **SMALL | {"notebook": True, "progress": watch, "cancel": cancel})
    assert kernels and not any(kernel.is_running() for kernel in kernels)
    assert not list(tmp_path.iterdir())
