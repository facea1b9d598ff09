"""The product installed as a user installs it: in a clean environment, away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.widgets.browser import User, chromium, serving

pytestmark = pytest.mark.validation
ROOT = Path(__file__).parent.parent
UV = shutil.which("uv") or str(ROOT / ".bootstrap/bin/uv")


def run(*command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)


def installed(requirement, folder):
    """The bin folder of a new environment that holds only this requirement."""
    for step in (
        ["venv", "--python", sys.executable, "env"],
        ["pip", "install", "--compile-bytecode", "--python", "env", "-c", ROOT / "constraints.txt", requirement],
    ):
        done = run(UV, *step, folder=folder)
        assert done.returncode == 0, done.stderr
    return folder / "env/bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    done = run(UV, "build", ROOT, "--out-dir", folder, folder=folder)  # by way of the source archive
    assert done.returncode == 0, done.stderr
    return next(folder.glob("*.whl"))


def test_the_core_install_does_the_main_job_and_names_missing_extras(wheel, tmp_path):
    program = installed(wheel, tmp_path) / "crossnma-nb"
    done = run(program, "demo", "--out", "demo", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "demo/results.json").read_text())["converged"]
    assert (tmp_path / "demo/report.pdf").read_bytes().startswith(b"%PDF")
    assert "Dovatinib" in (tmp_path / "demo/report.html").read_text()
    for extra, command in (
        ("lab", ["lab"]),
        ("lab", ["app"]),
        ("office", ["report", "demo/fit.crossnma", "--out", "word", "--format", "docx"]),
        ("handoff", ["handoff", "demo/fit.crossnma", "--out", "archive.zip"]),
    ):
        refused = run(program, *command, folder=tmp_path)
        assert refused.returncode and f"'{extra}' extra" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_workbench_opens_and_fits(source, wheel, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    address = wheel.as_uri() if source == "wheel" else f"git+{ROOT.as_uri()}"
    python = installed(f"crossnma-nb[lab] @ {address}", tmp_path) / "python"
    for command in ("lab", "app"):
        folder = tmp_path / command
        folder.mkdir()
        with serving(command, folder, tmp_path / f"{command}-home", python=python) as url, chromium() as page:
            user = User(page, url)
            user.press("Cattle")
            user.run(1)
