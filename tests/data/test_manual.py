"""The manual's layouts can be read, and it covers every role and option."""

import re
from pathlib import Path

import pytest

from crossnma_nb.data import ROLES, Data

MANUAL = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("table", re.findall(r"```csv\n(.*?)```", MANUAL, re.DOTALL))
def test_each_layout_shows_the_same_first_trial(files, table):
    arms = files.read(table, rename={"1": "Placebo", "2": "Alpha"} if "END" in table else {}).arms[:2]
    assert list(arms.treatment) == ["Alpha", "Placebo"]
    assert list(arms.events) == [20, 30] or arms["diff"][1] == pytest.approx(0.54, abs=0.005)


def test_every_role_and_option_is_described():
    assert [name for name in (*ROLES, *Data.model_fields) if f"`{name}`" not in MANUAL] == []
