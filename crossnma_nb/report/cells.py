"""What a table shows: its headers and formatted cells."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb import formatting
from crossnma_nb.report.document import Column, Interval, Table, Text


@dataclass(frozen=True)
class ShownColumn:
    """One column as it is read."""

    header: str
    cells: Sequence[Text]
    numeric: bool


def flat_frame(table: Table) -> tuple[pd.DataFrame, list[Hashable]]:
    """The table with a meaningful index moved into its first columns, and those columns' names."""
    frame = table.frame
    if frame.index.name is None and pd.api.types.is_integer_dtype(frame.index):
        return frame, []
    levels = {
        " " * position if name is None else name: frame.index.get_level_values(position)
        for position, name in enumerate(frame.index.names)
        if name not in frame.columns
    }
    return pd.concat([pd.DataFrame(levels), frame.reset_index(drop=True)], axis=1), list(levels)


def heading(column: Column) -> str:
    """The header given, or else the column's name, unchanged because it may be a treatment's."""
    return str(column.name).strip() if column.header is None else column.header


def shown_columns(table: Table) -> list[ShownColumn]:
    """Format every cell."""
    frame, index = flat_frame(table)
    if not table.columns:
        return [_column(Column(name), values) for name, values in frame.items()]
    placed = {column.name for column in table.columns if isinstance(column, Column)}
    columns = [*(Column(name) for name in index if name not in placed), *table.columns]
    return [
        _column(column, frame[column.name]) if isinstance(column, Column) else _interval(column, frame)
        for column in columns
    ]


def _is_missing(value: Any) -> bool:
    """Whether a cell is None, NaN or the like."""
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _column(column: Column, values: pd.Series) -> ShownColumn:
    present = [value for value in values if not _is_missing(value)]
    numeric = bool(present) and all(map(_is_number, present))
    # A missing value turns a column of counts into floats.
    counts = numeric and len(present) < len(values) and all(float(value).is_integer() for value in present)
    write = column.format or (formatting.count if counts else _written)
    cells = [formatting.MISSING if _is_missing(value) else write(value) for value in values]
    return ShownColumn(heading(column), cells, numeric or column.numeric)


def _written(value: Any) -> Text:
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    if isinstance(value, Integral):  # no comma below 10,000, where the number may be a year
        return formatting.count(int(value)).replace(",", "" if abs(int(value)) < 10_000 else ",")
    return formatting.number(float(value)) if isinstance(value, Real) else value


def _interval(column: Interval, frame: pd.DataFrame) -> ShownColumn:
    names = [name for name in (column.estimate, column.lower, column.upper) if name is not None]
    cells = formatting.intervals(frame[names].to_numpy(float, na_value=np.nan))
    return ShownColumn(column.header, cells, numeric=True)
