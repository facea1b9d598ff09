"""The page and the styles of the Word document."""

from typing import Any

from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor

from crossnma_nb.plots.theme import INK, MUTED, RULE, STRIPE
from crossnma_nb.report.document import Colours
from crossnma_nb.report.fitting import PADDING


def add(parent: Any, tag: str, **attributes: object) -> Any:
    """Append an element that python-docx has no method for."""
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    parent.append(element)
    return element


def apply_styles(file: Any, colours: Colours) -> None:
    """Set an A4 page with the text width of the PDF, and define every style that the report uses."""
    page = file.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Mm(20)
    page.top_margin = page.bottom_margin = Mm(22)
    for name, colour in (("Note", colours.accent), ("Warning", colours.warning), ("Listing", RULE)):
        properties = _style(file, name).element.get_or_add_pPr()
        add(add(properties, "pBdr"), "left", val="single", sz=18, space=6, color=colour[1:])
        add(properties, "shd", val="clear", fill=STRIPE[1:])
        _style(file, name).paragraph_format.left_indent = Pt(8)
    for name, settings in _type(colours.accent).items():
        _set_type(_style(file, name), *settings)
    for name in ("Table Number", "Table Number Small"):
        _style(file, name).paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    _style(file, "Caption").font.bold = _style(file, "Subtitle").font.italic = False
    _style(file, "Listing").font.name = "Courier New"
    _style(file, "toc 2").paragraph_format.left_indent = Pt(14)
    picture, works = (_style(file, name).paragraph_format for name in ("Picture", "Bibliography"))
    picture.keep_with_next, picture.alignment = True, WD_ALIGN_PARAGRAPH.CENTER
    works.left_indent, works.first_line_indent = Pt(22), Pt(-22)
    _style(file, "Inline Code", WD_STYLE_TYPE.CHARACTER).font.name = "Courier New"
    _style(file, "Link", WD_STYLE_TYPE.CHARACTER).font.color.rgb = RGBColor.from_string(colours.accent[1:])
    _table_style(file, colours.accent)


def _type(accent: str) -> dict[str, tuple[float, str, float, float]]:
    """For each style: its size, its colour, and the space before and after it."""
    cells = {
        f"Table {kind}{suffix}": (size, INK, 2.0, 2.0)
        for kind in ("Text", "Number")
        for suffix, size in (("", 8.5), (" Small", 7.5))
    }
    return cells | {
        "Normal": (10, INK, 0, 7),
        "Title": (24, accent, 12, 10),
        "Subtitle": (13, MUTED, 0, 10),
        "Heading 1": (16, accent, 20, 8),
        "Heading 2": (12, accent, 14, 5),
        "Heading 3": (10.5, INK, 10, 4),
        "TOC Heading": (14, accent, 20, 8),
        "toc 1": (10, INK, 5, 1),
        "toc 2": (10, MUTED, 0, 1),
        "Caption": (9, accent, 8, 6),
        "Table Note": (8, MUTED, 4, 10),
        "Listing": (8, INK, 4, 10),
        "Bibliography": (9, INK, 0, 4),
    }


def _style(file: Any, name: str, kind: WD_STYLE_TYPE = WD_STYLE_TYPE.PARAGRAPH) -> Any:
    if name not in file.styles:
        style = file.styles.add_style(name, kind, builtin=name.startswith(("toc", "Bibliography")))
        style.base_style = file.styles["Normal"] if kind == WD_STYLE_TYPE.PARAGRAPH else None
    return file.styles[name]


def _set_type(style: Any, size: float, colour: str, before: float, after: float) -> None:
    style.element.get_or_add_rPr()._remove_rFonts()  # a theme's font would win over the name
    style.font.name, style.font.size, style.font.color.rgb = ("Arial", Pt(size), RGBColor.from_string(colour[1:]))
    style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)


def _table_style(file: Any, accent: str) -> None:
    element = _style(file, "Report Table", WD_STYLE_TYPE.TABLE).element
    properties = add(element, "tblPr")
    borders, margins = add(properties, "tblBorders"), add(properties, "tblCellMar")
    for side, weight, colour in (("top", 8, accent), ("bottom", 8, accent), ("insideH", 2, RULE)):
        add(borders, side, val="single", sz=weight, color=colour[1:])
    for side in ("left", "right"):
        add(margins, side, w=round(20 * PADDING), type="dxa")
    add(add(add(element, "tblStylePr", type="firstRow"), "tcPr"), "shd", val="clear", fill=STRIPE[1:])
