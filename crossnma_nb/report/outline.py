"""A document as plain data, numbered and cross-referenced once for every renderer and template.

A block is a dictionary with a `kind`. Text is a list of spans, each with `text`, a `style` ("plain",
"strong", "emphasis", "code" or "link") and, for a link, the id of its `target`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from PIL import Image, ImageOps

from crossnma_nb.errors import InputError, refuse
from crossnma_nb.formatting import plain
from crossnma_nb.report import document as model
from crossnma_nb.report.cells import shown_columns
from crossnma_nb.report.fitting import fit
from crossnma_nb.templating import environment

Data = dict[str, Any]
_SAMPLE_ROWS = 30
_STYLES = {model.Strong: "strong", model.Emphasis: "emphasis", model.Code: "code"}


def outline(document: model.Document) -> Data:
    """The title page's fields, and a flat list of blocks.

    Two entries are not plain data: the `source` block of each table and figure, and `words`, a function
    that gives any runs as bare text.
    """
    placed = list(_numbered(document.blocks))
    writer = _Writer(placed)
    blocks = [writer.block(*entry) for entry in placed]
    if writer.works and not any(block["kind"] == "references" for block in blocks):
        heading = model.Section("works-cited", "References", numbered=False)
        blocks += [writer.block(heading, 1, ""), writer.block(model.References(), 1, "")]
    authors = [document.authors] if isinstance(document.authors, str) else document.authors
    return {
        "title": plain(document.title),
        "subtitle": plain(document.subtitle),
        "authors": [plain(author) for author in authors],
        "date": plain(document.date),
        "colours": asdict(document.colours),
        "contents": [b for b in blocks if document.contents and b["kind"] == "heading" and b["level"] <= 2],
        "blocks": blocks,
        "words": lambda text: bare(writer.text(text)),
        "works": [
            {"id": f"cited-{number}", "number": number, "text": plain(work.reference), "doi": plain(work.doi)}
            for work, number in writer.works.items()
        ],
    }


def bare(spans: list[Data]) -> str:
    """The text of spans, without their styles."""
    return "".join(span["text"] for span in spans)


def logo(document: model.Document) -> bytes | None:
    """The logo as a PNG of modest size, which every format can hold."""
    if document.logo is None:
        return None
    try:
        with Image.open(document.logo, formats=["PNG", "JPEG"]) as picture:
            picture.thumbnail((1200, 400))
            ImageOps.exif_transpose(picture).convert("RGBA").save(buffer := BytesIO(), "png")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Could not read the logo {document.logo}: {error}. Give a PNG or JPEG file.") from None
    return buffer.getvalue()


def render_template(document: model.Document, name: str, **values: Any) -> str:
    """Render one of the report's templates, preferring the user's own."""
    folder = None if document.templates is None else Path(document.templates).resolve()
    if folder and not any((folder / "report").glob("report.*")):
        raise InputError(
            f"No template in {folder}. It should hold report/report.html, report/report.css or report/report.typ."
        )
    try:
        return environment(folder).get_template(f"report/{name}").render(**values)
    except TemplateError as error:
        if folder is None:
            raise
        raise InputError(f"The template report/{name} in {folder} has a mistake: {error}") from None


def _numbered(
    blocks: Sequence[model.Block], level: int = 1, prefix: str | None = "", counts: Counter[type] | None = None
) -> Iterator[tuple[model.Block, int, str]]:
    """Each block in reading order, with its depth and its number, if it has one."""
    counts = Counter() if counts is None else counts
    sections = 0
    for block in blocks:
        if isinstance(block, model.Table) and block.supplement:
            continue
        if isinstance(block, model.Section):
            numbered = block.numbered and prefix is not None
            sections += numbered
            number = f"{prefix}{sections}" if numbered else ""
            yield block, level, number
            yield from _numbered(block.blocks, level + 1, f"{number}." if numbered else None, counts)
        else:
            counts[type(block)] += 1
            yield block, level, str(counts[type(block)])


def _span(text: object, style: str = "plain", target: str = "") -> Data:
    return {"text": plain(text).replace("\t", " "), "style": style, "target": target}


class _Writer:
    """Turns blocks into data, and collects the works that they cite."""

    def __init__(self, placed: list[tuple[model.Block, int, str]]) -> None:
        named = [(b, number) for b, _, number in placed if isinstance(b, model.Section | model.Table | model.Figure)]
        ids = Counter(_anchor(block.id) for block, _ in named)
        refuse(f"{uses} parts of the report have the id '{name}'." for name, uses in ids.items() if uses > 1)
        self.labels = {
            block.id: block.title
            if isinstance(block, model.Section) and not number
            else f"{type(block).__name__} {number}"
            for block, number in named
        }
        self.works: dict[model.Cite, int] = {}

    def block(self, block: model.Block, level: int, number: str) -> Data:
        match block:
            case model.Section():
                place = {"level": level, "number": number, "new_page": block.new_page}
                return {"kind": "heading", "id": _anchor(block.id), "title": plain(block.title), **place}
            case model.Paragraph():
                return {"kind": "paragraph", "text": self.text(block.text)}
            case model.Bullets():
                return {"kind": "bullets", "entries": [self.text(item) for item in block.items]}
            case model.Callout():
                return {
                    "kind": "callout",
                    "title": plain(block.title),
                    "text": self.text(block.text),
                    "level": block.level,
                }
            case model.Listing():
                return {"kind": "listing", "code": plain(block.code).expandtabs(4).rstrip("\n")}
            case model.References():
                return {"kind": "references"}
            case model.Table():
                return {"kind": "table", **self._captioned(block), **self._table(block)}
            case model.Figure():
                sizes = [(72 * page.get_size_inches()).round(2).tolist() for page in block.pages]
                pages = [{"width": across, "height": down} for across, down in sizes]
                return {"kind": "figure", **self._captioned(block), "alt": plain(block.alt), "pages": pages}
        raise TypeError(f"{block!r:.60} is not a block of a document.")

    def _captioned(self, block: model.Table | model.Figure) -> Data:
        label = self.labels[block.id]
        return {"id": _anchor(block.id), "label": label, "caption": self.text(block.caption), "source": block}

    def _table(self, table: model.Table) -> Data:
        # Pages of rows that are still a small part of the whole serve nobody.
        most = table.most_rows if len(table.frame) <= 2 * table.most_rows else min(table.most_rows, _SAMPLE_ROWS)
        shown, footnote = shown_columns(replace(table, frame=table.frame.head(most))), self.text(table.footnote)
        if len(table.frame) > most:
            cut = f"The first {most:,} of {len(table.frame):,} rows; the workbook has them all. "
            footnote = [_span(cut, "strong"), *footnote]
        headers, numeric = [plain(column.header) for column in shown], [column.numeric for column in shown]
        rows = [[self.text(cell) for cell in row] for row in zip(*(column.cells for column in shown), strict=True)]
        texts = [[header, *(bare(row[n]) for row in rows)] for n, header in enumerate(headers)]
        parts = [asdict(part) for part in fit(texts, numeric)]
        return {"headers": headers, "numeric": numeric, "rows": rows, "parts": parts, "footnote": footnote}

    def text(self, text: model.Text) -> list[Data]:
        runs = text if isinstance(text, list | tuple) else [text]
        spans: list[Data] = []
        for cited, group in groupby(runs, lambda run: isinstance(run, model.Cite)):
            alike = list(group)
            spans += self._citations(alike) if cited else map(self._run, alike)
        return [span for span in spans if span["text"]]

    def _run(self, run: Any) -> Data:
        if isinstance(run, model.Ref):
            if run.target not in self.labels:
                raise InputError(f"The report refers to '{run.target}', but none of its parts has that id.")
            label = re.sub(r" (?=\d)", "\u00a0", self.labels[run.target])  # a number stays with its word
            return _span(run.text or label, "link", _anchor(run.target))
        return _span(run.text, _STYLES[type(run)]) if type(run) in _STYLES else _span(run)

    def _citations(self, works: list[Any]) -> list[Data]:
        numbers = sorted({self.works.setdefault(work, len(self.works) + 1) for work in works})
        spans = [span for n in numbers for span in (_span(",\u00a0"), _span(n, "link", f"cited-{n}"))]
        return [_span("["), *spans[1:], _span("]")]


def _anchor(name: str) -> str:
    """An id that is safe in every format. Other characters are spelled out, so that ids stay distinct."""
    return "".join(c if c.isascii() and (c.isalnum() or c in "-_") else f".{ord(c):x}." for c in name)
