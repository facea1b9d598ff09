"""A table as it was saved, before any meaning is given to its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crossnma_nb.data.labels import tidy
from crossnma_nb.data.roles import roles_named

HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True, eq=False)
class Table:
    """Cells, indexed by the row number that a spreadsheet would show."""

    cells: pd.DataFrame = field(repr=False)
    name: str = "DataFrame"
    sha256: str = ""
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    separator: str = ""
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()


def coded(column: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Codes and the values that they index, so that work is done once per value. -1 indexes a final None."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), [*column.cat.categories.tolist(), None]
    codes, values = pd.factorize(column)
    return codes, [*values.tolist(), None]


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds numbers already, rather than cells still to be read."""
    return column.dtype.kind in "iufb"


def find_header(rows: Sequence[Sequence[object]]) -> int:
    """The position of the row of column names, below any titles."""
    top = rows[:HEADER_SEARCH_ROWS]
    filled = [sum(tidy(cell) != "" for cell in row) for row in top]
    # A header spans the table, which a line such as "Study: relapse" above it does not.
    wide = [position for position, count in enumerate(filled) if 2 * count > max(filled)] or [0]
    named = {position: roles_named(top[position]) for position in wide}
    best = max(wide, key=lambda position: named[position])
    return best if named[best] >= 2 else wide[0]


def headed(cells: pd.DataFrame, header: Sequence[object], first_row: int) -> pd.DataFrame:
    """Name the columns, number the rows, and drop empty rows, repeated headers and unnamed empty columns."""
    columns: dict[str, pd.Series] = {}
    for position, title in enumerate(header):
        column = _compact(cells.iloc[:, position])
        name = tidy(title)
        if not name and _holds(column, "").all():
            continue
        name = name or f"(column {position + 1})"
        columns[f"{name} (column {position + 1})" if name in columns else name] = column
    table = pd.DataFrame({name: column.array for name, column in columns.items()}, copy=False)
    table.index = pd.RangeIndex(first_row, first_row + len(table))
    idle = table.index
    for name in sorted(table, key=lambda name: not is_numeric(table[name]) and table[name].dtype != "category"):
        if not idle.empty:
            idle = idle[_holds(table[name] if len(idle) == len(table) else table[name].loc[idle], "", name)]
    return table.drop(idle) if len(idle) else table


def _compact(column: pd.Series) -> pd.Series:
    """Numbers as NumPy's, and text as categories unless it seldom repeats, like people's identifiers."""
    if is_numeric(column):
        return column if isinstance(column.dtype, np.dtype) else column.astype(float)
    try:
        return column if column.head(4000).nunique() > 2000 else column.astype("category")
    except TypeError:  # cells that hold lists
        return column.map(str).astype("category")


def _holds(column: pd.Series, *texts: str) -> np.ndarray:
    if is_numeric(column):
        return column.isna().to_numpy()
    codes, values = coded(column)
    matches = [value is None or (isinstance(value, str) and value.strip() in texts) for value in values]
    return np.array(matches)[codes]
