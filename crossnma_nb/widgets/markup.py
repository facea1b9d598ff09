"""The HTML that panels show. Whatever is passed in stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from html import escape
from typing import Any

import pandas as pd

from crossnma_nb.formatting import plain
from crossnma_nb.plots import to_svg
from crossnma_nb.report import document
from crossnma_nb.report.cells import flat_frame, shown_columns
from crossnma_nb.templating import environment
from crossnma_nb.widgets.files import data_uri

PIXELS_PER_INCH = 122
MOST_LINKED_CELLS = 500_000  # about 10 MB in the page


def part(name: str, *values: Any, **named: Any) -> str:
    """One macro of templates/workbench/parts.html."""
    return str(getattr(environment().get_template("workbench/parts.html").module, name)(*values, **named))


def stylesheet() -> str:
    return part("stylesheet")


def label(text: str) -> str:
    """For a widget's description, which MathJax reads. It sees no delimiter that an element interrupts."""
    return re.sub(r"[$\\]", lambda mark: f"<span>&#{ord(mark[0])};</span>", escape(plain(text)))


def message(level: str, title: str, lines: Iterable[str] = ()) -> str:
    """A box whose level is "note", "good", "warning" or "error"."""
    return part("message", level, title, list(lines))


def words(text: Any) -> str:
    """A document's runs as plain text. Citations belong to the report."""
    if isinstance(text, str):
        return text
    return "".join(map(words, text)) if isinstance(text, Sequence) else getattr(text, "text", "")


def picture(drawing: Any, alt: str) -> str:
    return part("picture", data_uri("a.svg", to_svg(drawing)), alt, _width(drawing))


def _width(drawing: Any) -> int:
    return round(PIXELS_PER_INCH * drawing.get_figwidth())


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 that Excel recognises, in which no label can be taken for a formula."""

    def literal(cell: Any) -> Any:
        is_runs = isinstance(cell, list | tuple) or hasattr(cell, "text")
        cell = words(cell) if is_runs else cell
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(literal))
    return safe.rename(columns=literal).to_csv(index=False).encode("utf-8-sig")


def blocks(items: Iterable[document.Block], *, downloads: bool = True, png: bool = False) -> str:
    """The blocks of a document, each table and figure with its links to download."""
    return "".join(_rendered(items, downloads, png))


def _rendered(items: Iterable[document.Block], downloads: bool, png: bool) -> Iterator[str]:
    for block in items:
        match block:
            case document.Section():
                yield part("heading", block.title)
                yield from _rendered(block.blocks, downloads, png)
            case document.Paragraph():
                yield part("paragraph", words(block.text))
            case document.Bullets() if block.items:
                yield part("bullets", [words(item) for item in block.items])
            case document.Callout():
                yield message(block.level, block.title, [words(block.text)])
            case document.Listing():
                yield part("listing", block.code)
            case document.Table():
                yield _table(block, downloads)
            case document.Figure():
                yield from _figure(block, downloads, png)


def _links(name: str, contents: dict[str, bytes]) -> list[tuple[str, str, str]]:
    return [
        (ending.upper(), f"{name}.{ending}", data_uri(f"a.{ending}", content)) for ending, content in contents.items()
    ]


def _table(table: document.Table, downloads: bool) -> str:
    if table.supplement and table.frame.size > MOST_LINKED_CELLS:
        return part("caption", f"{words(table.caption)} It is too large for a link; the Excel report has it.", [])
    links = _links(table.id, {"csv": csv_bytes(flat_frame(table)[0])} if downloads else {})
    if table.supplement:
        return part("caption", words(table.caption), links) if links else ""
    head = replace(table, frame=table.frame.head(table.most_rows))
    columns = shown_columns(head)
    rows = [list(map(words, row)) for row in zip(*(column.cells for column in columns), strict=True)]
    cut = f"The first {len(rows)} of {len(table.frame):,} rows. " if len(table.frame) > len(rows) else ""
    return part("table", words(table.caption), columns, rows, cut + words(table.footnote), links)


def _figure(figure: document.Figure, downloads: bool, png: bool) -> Iterator[str]:
    for number, (page, svg) in enumerate(zip(figure.pages, figure.svgs, strict=True), 1):
        name = figure.id if len(figure.pages) == 1 else f"{figure.id}-{number}"
        contents = {"svg": svg} | ({"png": figure.pngs[number - 1]} if png else {}) if downloads else {}
        caption = words(figure.caption) if number == 1 else "Continued."
        yield part("figure", caption, data_uri("a.svg", svg), figure.alt, _width(page), _links(name, contents))
