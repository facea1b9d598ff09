"""The commands, run as a user runs them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

import crossnma_nb as cn
from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.cli.app import app

PROGRAM = str(Path(sys.executable).with_name("crossnma-nb"))


def run(*arguments, folder):
    return subprocess.run([PROGRAM, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)


def test_from_a_data_file_to_results(tmp_path):
    shutil.copy(cn.example("smoking").data.aggregate, tmp_path / "trials.csv")
    assert run("init", "trials.csv", folder=tmp_path).returncode == 0
    unanswered = run("check", "analysis.toml", folder=tmp_path)
    assert unanswered.returncode == 2 and "better" in unanswered.stderr and "Traceback" not in unanswered.stderr
    assert "exists already" in run("init", "trials.csv", folder=tmp_path).stderr

    path = tmp_path / "analysis.toml"
    path.write_text(path.read_text().replace("[model]", '[model]\nbetter = "higher"'))
    assert "4 treatments and 24 studies" in run("check", "analysis.toml", folder=tmp_path).stdout
    assert run("fit", "analysis.toml", "--out", "out", folder=tmp_path).returncode == 0
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert (results["format"], results["reference"], results["converged"]) == (1, "No contact", True)
    assert set(results["effects"]["Self-help"]) == {"mean", "sd", "lower", "median", "upper", "rhat", "ess"}
    assert cn.load_fit(tmp_path / "out" / "fit.crossnma").results() == results


def test_a_fit_that_did_not_converge_is_written_with_status_3(tmp_path):
    cn.example("cattle").with_options(sampling={"max_draws": 60}).save(tmp_path / "short.toml")
    done = run("fit", "short.toml", "--out", "out", folder=tmp_path)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert done.returncode == 3 and "did not converge" in done.stderr
    assert not results["converged"] and results["notes"][0].startswith("NOT CONVERGED")


@pytest.mark.parametrize("option", ["logo", "templates"])
def test_check_notices_a_report_file_that_is_missing(tmp_path, option):
    cn.example("smoking").with_options(report={option: tmp_path / "gone"}).save(tmp_path / "analysis.toml")
    refused = CliRunner().invoke(app, ["check", str(tmp_path / "analysis.toml")]).exception
    assert isinstance(refused, cn.InputError) and option in str(refused) and "gone" in str(refused)


@pytest.mark.validation
def test_ctrl_c_during_the_checks_saves_the_fit_to_go_on_from(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    cn.example("smoking").with_options(checks={"run": ["outliers", "funnel"]}).save(tmp_path / "analysis.toml")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(CHECKS, "funnel", replace(CHECKS["funnel"], conclude=interrupt))
    stopped = CliRunner().invoke(app, ["fit", "analysis.toml", "--out", "."])
    assert stopped.exit_code == 130 and "interrupted-1.crossnma" in stopped.output
    assert list(cn.load_fit("interrupted-1.crossnma").checks) == ["outliers"]
    assert run("fit", "interrupted-1.crossnma", "--out", ".", folder=tmp_path).returncode == 0
    assert list(cn.load_fit("fit.crossnma").checks) == ["outliers", "funnel"]


@pytest.mark.parametrize(
    ("module", "heavy"), [("cli", "numpy pandas pydantic"), ("analysis", "pyjags arviz matplotlib scipy.stats")]
)
def test_help_and_check_do_not_import_what_they_do_not_need(module, heavy):
    code = f"import sys, crossnma_nb.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(heavy.split()) & set(loaded.split())


@pytest.mark.validation
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_loses_nothing(tmp_path, stop):
    cn.example("cattle").with_options(sampling={"min_ess": 10**7, "max_draws": 5 * 10**6}).save(tmp_path / "long.toml")
    earlier = tmp_path / "results.json"
    earlier.write_text("earlier")
    command = [PROGRAM, "fit", "long.toml", "--out", "."]
    process = psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while sum(child.cpu_times().user for child in process.children()) < 8:  # until it is sampling
        assert process.poll() is None
        time.sleep(0.2)
    children = process.children(recursive=True)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C reaches the whole group
    message = process.communicate(timeout=60)[1]
    assert not [child for child in psutil.wait_procs(children, timeout=10)[1] if child.status() != psutil.STATUS_ZOMBIE]
    assert earlier.read_text() == "earlier"
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "Interrupted" in message and "Traceback" not in message
