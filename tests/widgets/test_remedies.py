"""The page's remedies are rewritten from the data layer's messages, so each is provoked here from a real file."""

import pandas as pd
import pytest

from crossnma_nb.widgets.remedies import is_contested
from tests.widgets.support import ARMS

RIVALS = "study,treatment,events,responders,n\nAmes,Placebo,30,31,100\nAmes,Alpha,18,19,100\n"
THOUSANDS = 'study,treatment,mean,sd,n\nAmes,Placebo,"1,200",300,50\nAmes,Alpha,"1,300",300,50\n'


@pytest.mark.parametrize(
    ("content", "remedy", "opens_columns"),
    [
        (ARMS.replace("treatment", "xyz"), "give it that role under Columns.", True),
        (RIVALS, "Say which under Columns.", True),
        (THOUSANDS, "under More options for reading.", False),
    ],
    ids=["no column", "two columns", "an option"],
)
def test_a_remedy_points_to_a_control(empty, content, remedy, opens_columns):
    empty.state.upload("aggregate", "arms.csv", content.encode())
    problems = " ".join(empty.state.problems)
    assert remedy in problems
    assert "[data]" not in problems and "columns = " not in problems
    assert is_contested("events", empty.state.problems) == (content == RIVALS)
    assert empty.panels["data"].sources["aggregate"].mapping.toggle.value or not opens_columns


def test_a_missing_file_points_to_its_path(empty):
    empty.state.use("aggregate", "nowhere.csv")
    assert empty.state.problems[0].endswith("Check the path.")


def test_several_tables_point_to_the_menu_of_sheets(empty, tmp_path):
    empty.state.upload("aggregate", "arms.csv", ARMS.encode())
    table = pd.read_csv(empty.state.get("data", "aggregate"))
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for name in ("Pain", "Sleep"):
            table.to_excel(book, sheet_name=name, index=False)
    empty.state.use("aggregate", "two.xlsx")
    assert empty.state.problems[0].endswith("Choose one under Sheet.")
