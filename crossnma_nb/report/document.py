"""The one model of a document, which every format is rendered from.

A string is always literal text. Emphasis, references and citations are typed runs beside it.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from matplotlib.figure import Figure as Drawing

from crossnma_nb.errors import InputError, refuse
from crossnma_nb.plots import to_svg
from crossnma_nb.plots.typesetting import picture


@dataclass(frozen=True)
class Strong:
    """Bold text."""

    text: str


@dataclass(frozen=True)
class Emphasis:
    """Italic text."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text in a fixed-width font, such as an option's name."""

    text: str


@dataclass(frozen=True)
class Ref:
    """A link to the section, table or figure with this id. It reads "Table 2" unless `text` is given."""

    target: str
    text: str = ""


@dataclass(frozen=True)
class See:
    """Reads " (Table 2)", or nothing in a report that leaves that part out. `linking.linked` resolves it."""

    target: str


@dataclass(frozen=True)
class Cite:
    """A citation, which reads "[1]". Works are numbered as first cited, and neighbours share brackets."""

    reference: str
    doi: str = field(default="", compare=False)


type Run = str | Strong | Emphasis | Code | Ref | See | Cite
type Text = Run | Sequence[Run]


@dataclass(frozen=True)
class Paragraph:
    """A string, or a sequence of runs."""

    text: Text


@dataclass(frozen=True)
class Bullets:
    """A list of items."""

    items: Sequence[Text]


@dataclass(frozen=True)
class Callout:
    """A box that must not be missed, such as a warning that the fit did not converge."""

    title: str
    text: Text
    level: Literal["note", "warning"] = "note"


@dataclass(frozen=True)
class Listing:
    """Program text, kept line for line."""

    code: str


@dataclass(frozen=True)
class References:
    """Where the list of cited works goes."""


@dataclass(frozen=True)
class Column:
    """Shows one column of a table, or a named level of its index.

    `format` turns a value that is not missing into text: see `crossnma_nb.formatting`. By default the
    value's type decides. A cell may also hold runs, such as a `Ref`.
    """

    name: Hashable
    header: str | None = None
    format: Callable[[Any], str] | None = None
    numeric: bool = False  # aligns text as numbers are


@dataclass(frozen=True)
class Interval:
    """Shows three columns as "0.12 (0.07 to 0.21)", or with `estimate=None` two as "0.07 to 0.21"."""

    header: str
    estimate: str | None = "median"
    lower: str = "lower"
    upper: str = "upper"


@dataclass(frozen=True, eq=False)
class Table:
    """A numbered table. The workbook gets the whole of `frame` as numbers; other formats show `columns`.

    With no `columns`, everything is shown. An index is shown first, unless it is unnamed whole numbers
    or `columns` places it. Only the workbook has the rows after `most_rows`, or a `supplement` at all.
    """

    id: str
    caption: Text
    frame: pd.DataFrame
    columns: Sequence[Column | Interval] = ()
    footnote: Text = ""
    most_rows: int = 300
    supplement: bool = False


@dataclass(frozen=True, eq=False)
class Figure:
    """A numbered figure: one drawing, or several pages under one number. `alt` describes it in words."""

    id: str
    caption: Text
    drawing: Drawing | Sequence[Drawing]
    alt: str

    def __post_init__(self) -> None:
        if not self.pages:
            raise InputError(f"The figure '{self.id}' has no drawing.")

    @property
    def pages(self) -> list[Drawing]:
        """Every drawing, in order."""
        return [self.drawing] if isinstance(self.drawing, Drawing) else list(self.drawing)

    @cached_property
    def svgs(self) -> list[bytes]:
        """The pages as SVG, drawn once for all formats."""
        return [to_svg(page) for page in self.pages]

    @cached_property
    def pngs(self) -> list[bytes]:
        """The pages as PNG, at 300 dots to the inch."""
        return [picture(svg, 300) for svg in self.svgs]


@dataclass(frozen=True)
class Section:
    """A heading and what is under it. Sections nest, and the first two levels are in the contents."""

    id: str
    title: str
    blocks: Sequence[Block] = ()
    numbered: bool = True
    new_page: bool = False


type Block = Section | Paragraph | Bullets | Callout | Table | Figure | Listing | References


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Every block in reading order, those inside sections too."""
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


@dataclass(frozen=True)
class Colours:
    """The colours of headings and links, and of warnings, each as "#rrggbb"."""

    accent: str = "#14507a"
    warning: str = "#b3400c"

    def __post_init__(self) -> None:
        refuse(
            f"The {name} colour {value!r} is not valid. Write it as six hexadecimal digits, like '#14507a'."
            for name, value in vars(self).items()
            if not re.fullmatch(r"#[0-9a-fA-F]{6}", str(value))
        )


@dataclass(frozen=True)
class Document:
    """A whole report.

    `logo` is a PNG or JPEG file. `templates` is a folder whose `report/report.html`, `report/report.css`
    or `report/report.typ` replace the package's own. `contents=False` suits a short report.
    """

    title: str
    blocks: Sequence[Block]
    subtitle: str = ""
    authors: Sequence[str] = ()
    date: str = ""
    logo: Path | str | None = None
    colours: Colours = field(default_factory=Colours)
    templates: Path | str | None = None
    contents: bool = True
