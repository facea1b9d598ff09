"""The report's tables as an Excel workbook: a sheet each, at full precision."""

import math
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cache
from io import BytesIO
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from crossnma_nb.formatting import number, plain
from crossnma_nb.report.cells import flat_frame, heading
from crossnma_nb.report.document import Column, Document, Table, walk
from crossnma_nb.report.outline import Data, bare, outline

_HEADER_ROW = 2
_MOST_ROWS = 1_000_000  # Excel's limit is just above


def write(document: Document) -> bytes:
    """A contents sheet, which repeats the report's warnings, then a sheet for each table."""
    data, buffer = outline(document), BytesIO()
    accent = document.colours.accent
    with Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"title": data["title"], "created": datetime(2000, 1, 1)})
        styles = {
            "title": {"bold": True, "font_size": 13, "font_color": accent},
            "header": {"bold": True, "font_color": "#ffffff", "bg_color": accent, "text_wrap": True, "valign": "top"},
            "warning": {"bold": True, "font_color": document.colours.warning},
            "link": {"font_color": accent, "underline": 1},
        }
        styles = {name: book.add_format(style) for name, style in styles.items()}
        tables = {block["label"]: block["source"] for block in data["blocks"] if block["kind"] == "table"}
        supplements = [b for b in walk(document.blocks) if isinstance(b, Table) and b.supplement]
        tables |= {f"Supplement {number}": table for number, table in enumerate(supplements, 1)}
        _contents(book.add_worksheet("Contents"), data, tables, styles)
        for label, table in tables.items():
            _table(book.add_worksheet(label), label, table, data, styles)
    return buffer.getvalue()


def _text(sheet: Worksheet, row: int, column: int, text: str, style: Any = None) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would copy this out as raw XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *([style] if style else []))
    else:
        sheet.write_string(row, column, text, style)


def _contents(sheet: Worksheet, data: Data, tables: dict[str, Table], styles: Data) -> None:
    lines = [(data["title"], styles["title"])]
    lines += [(text, None) for text in (data["subtitle"], ", ".join(data["authors"]), data["date"]) if text]
    lines += [
        (f"{block['title']}: {bare(block['text'])}", styles["warning"])
        for block in data["blocks"]
        if block["kind"] == "callout" and block["level"] == "warning"
    ]
    for row, (text, style) in enumerate(lines):
        _text(sheet, row, 0, text, style)
    for row, (label, table) in enumerate(tables.items(), len(lines) + 1):
        sheet.write_url(row, 0, f"internal:'{label}'!A1", styles["link"], label)
        _text(sheet, row, 1, data["words"](table.caption))
    sheet.set_column(0, 0, 15)
    sheet.set_column(1, 1, 110)


def _headers(table: Table) -> dict[Hashable, str]:
    headers: dict[Hashable, str] = {}
    for column in table.columns:
        if isinstance(column, Column):
            headers[column.name] = heading(column)
        else:
            headers |= {name: f"{column.header}: {name}" for name in (column.estimate, column.lower, column.upper)}
    return headers


def _table(sheet: Worksheet, label: str, table: Table, data: Data, styles: Data) -> None:
    frame, headers = flat_frame(table)[0], _headers(table)
    _text(sheet, 0, 0, f"{label}. {data['words'](table.caption)}", styles["title"])
    if len(frame) > _MOST_ROWS:
        _text(sheet, 1, 0, f"A sheet holds only the first {_MOST_ROWS:,} of {len(frame):,} rows.", styles["warning"])
        frame = frame.head(_MOST_ROWS)
    for column, (name, values) in enumerate(frame.items()):
        header = plain(headers.get(name, name))
        _text(sheet, _HEADER_ROW, column, header, styles["header"])
        longest = max(12, min(len(header), 24), _cells(sheet, column, values, data["words"]))
        sheet.set_column(column, column, min(longest + 2, 60))
    _text(sheet, _HEADER_ROW + len(frame) + 2, 0, data["words"](table.footnote))
    sheet.freeze_panes(_HEADER_ROW + 1, 0)


def _cells(sheet: Worksheet, column: int, values: pd.Series, words: Callable[[Any], str]) -> int:
    """Write a column's values, and return the length of its longest text."""
    present, longest, printable = values.notna().to_numpy(), 0, cache(plain)
    rows = _HEADER_ROW + 1 + np.flatnonzero(present)
    for row, value in zip(rows.tolist(), values[present].tolist(), strict=True):
        if isinstance(value, str):
            text = printable(value)
        elif isinstance(value, bool | np.bool_):
            sheet.write_boolean(row, column, bool(value))
            continue
        elif isinstance(value, float | Real):
            if math.isfinite(value):
                sheet.write_number(row, column, float(value))
                continue
            text = number(float(value))
        else:
            text = words(value)
        _text(sheet, row, column, text)
        longest = max(longest, len(text))
    return longest
