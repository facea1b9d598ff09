"""One analysis as a file and as objects, and fits on disk."""

import errno
import json
import os
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import crossnma_nb as cn

MODEL = {"measure": "OR", "better": "lower"}


@pytest.mark.parametrize("name", cn.EXAMPLES)
def test_an_analysis_survives_its_file(name, tmp_path):
    analysis = cn.example(name).with_options(priors={"effect": cn.Normal(0, 7)}, checks={"run": []})
    assert cn.Analysis.from_toml(analysis.save(tmp_path / "deep" / "analysis.toml")).to_dict("/") == analysis.to_dict(
        "/"
    )
    assert analysis.to_dict()["priors"]["effect"] == "normal(0, 7)"


def test_every_mistake_in_a_file_is_named_with_its_remedy(tmp_path):
    path = tmp_path / "analysis.toml"
    path.write_text(
        '[data]\naggregate = "a.csv"\n[model]\nmeasure = "or"\nefects = "common"\n'
        '[priors]\nheterogeneity = "normal(0, 1)"\n[sampeling]\nseed = 1\n'
    )
    with pytest.raises(cn.InputError) as refused:
        cn.Analysis.from_toml(path)
    for words in (
        "Did you mean 'OR'",
        "Did you mean 'effects'",
        "'better' is required",
        "halfnormal(sd)",
        "'sampling'",
    ):
        assert words in str(refused.value)


def test_a_dataframe_is_not_written_behind_the_user_s_back(tmp_path):
    analysis = cn.Analysis(data={"participants": pd.DataFrame({"study": [1]})}, model=MODEL)
    with pytest.raises(cn.InputError, match="to_csv"):
        analysis.save(tmp_path / "analysis.toml")
    assert not list(tmp_path.iterdir())


def test_every_public_name_loads():
    assert all(getattr(cn, name) is not None for name in cn.__all__)


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.999])
def test_a_truncated_fit_is_refused(example_fit, tmp_path, kept):
    path = example_fit("cattle").save(tmp_path / "fit.crossnma")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(cn.InputError, match="cut short or damaged"):
        cn.load_fit(path)


def test_a_fit_from_a_later_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "fit.crossnma", "w") as archive:
        archive.writestr("fit.json", '{"format": 99}')
    with pytest.raises(cn.InputError, match="Upgrade"):
        cn.load_fit(tmp_path / "fit.crossnma")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_fit_whole(example_fit, tmp_path, monkeypatch, fault):
    path = example_fit("cattle").save(tmp_path / "fit.crossnma")

    def fail(_):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((cn.CrossnmaError, KeyboardInterrupt), match=r"No space left|^$"):
        example_fit("smoking").save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert cn.load_fit(path).reference == "A"


def assert_holds(found, expected):
    """Later versions may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected, rel=1e-3, abs=1e-9) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("name", ["format_1", "format_1_survival"])
def test_a_fit_saved_in_format_1_opens_whole(name, tmp_path):
    """The files must never be regenerated: they stand for the fits that users have kept."""
    folder = Path(__file__).parent / "saved"
    fit = cn.load_fit(folder / f"{name}.crossnma")
    assert_holds(fit.results(), json.loads((folder / f"{name}.json").read_text()))
    assert fit.treatments[-1] in fit.report(tmp_path / "report.html", checks=list(fit.checks)).read_text()
