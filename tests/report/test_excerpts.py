"""A large network's checks are drawn in part, and what matters is never the part left out."""

import numpy as np
import pandas as pd
import pytest

from crossnma_nb.checks.changes import CHANGES
from crossnma_nb.checks.check import Check
from crossnma_nb.report.check_excerpts import excerpt

NAMES = [f"T{n}" for n in range(100)]
PAIRS = pd.DataFrame({"treatment": NAMES, "versus": "Placebo"})
FALLING = np.linspace(1, 0.01, 100)


@pytest.mark.parametrize("name", ["node_split", "back_calculation"])
def test_splits_with_the_smallest_p(name):
    table = PAIRS.assign(p=np.r_[np.nan, FALLING[1:]])
    drawn, sentence = excerpt(Check(name=name, sentence="", table=table))
    assert list(drawn.table["treatment"]) == NAMES[:-21:-1]
    assert sentence == " Of 100 comparisons, only the 20 with the smallest p are drawn."
    few = Check(name=name, sentence="", table=table.head(60))
    assert excerpt(few) == (few, "")


def test_a_changed_conclusion_is_drawn_however_little_it_moves():
    other = PAIRS.assign(analysis="Other", shift=-FALLING, change=[""] * 99 + [next(iter(CHANGES))])
    effects = pd.concat([PAIRS.assign(analysis="Main", shift=0.0, change=""), other], ignore_index=True)
    drawn, _ = excerpt(Check(name="leave_one_out", sentence="", details={"effects": effects}))
    assert list(drawn.details["effects"]["treatment"]) == [*NAMES[:19], "T99"] * 2


def test_treatments_that_tip_are_drawn_first():
    check = Check(name="nrs_weight", sentence="", table=PAIRS, details={"tips": PAIRS.tail(1)})
    drawn, _ = excerpt(check)
    assert list(drawn.table["treatment"]) == [*NAMES[:19], "T99"]
    assert len(drawn.details["tips"]) == 1


def test_studies_whose_hazards_are_least_proportional():
    table = pd.DataFrame({"study": NAMES, "p": FALLING})
    drawn, _ = excerpt(Check(name="proportional_hazards", sentence="", table=table, details={"periods": table}))
    assert list(drawn.details["periods"]["study"]) == NAMES[-20:]
