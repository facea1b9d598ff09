"""The manual's examples run, its links lead somewhere, and it names every option."""

import re
from pathlib import Path

import pytest

import crossnma_nb as cn
from crossnma_nb.analysis import TABLES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.validation
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert all(value.converged for value in names.values() if isinstance(value, cn.Fit))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_analysis_files_in_the_manual_are_valid():
    import tomllib

    required = {"data": {"aggregate": "arms.csv"}, "model": {"measure": "OR", "better": "lower"}}
    for block in (block for page in PAGES for block in blocks(page, "toml")):
        tables = tomllib.loads(block)
        whole = tables | {name: values | tables.get(name, {}) for name, values in required.items()}
        assert cn.Analysis.from_dict(whole).model.measure == whole["model"]["measure"]


def test_every_option_is_in_the_manual():
    manual = " ".join(page.read_text() for page in PAGES)
    options = [name for table in TABLES for name in cn.Analysis.model_fields[table].annotation.model_fields]
    assert [name for name in options if not re.search(rf"[`.\n]{name}\b", manual)] == []
