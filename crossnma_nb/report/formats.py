"""The formats that a document can be rendered in."""

from collections.abc import Callable
from importlib import import_module

from crossnma_nb.errors import CrossnmaError, InputError, needs_extra, suggestion
from crossnma_nb.report.document import Document
from crossnma_nb.report.html import to_html
from crossnma_nb.report.pdf import to_pdf

_CORE = {"html": to_html, "pdf": to_pdf}
# The module whose `write` renders each, the program that it is for, and the package that it needs.
_OFFICE = {"docx": ("word", "Word", "python-docx"), "xlsx": ("workbook", "Excel", "xlsxwriter")}
FORMATS = (*_CORE, *_OFFICE)


def renderer(format: str) -> Callable[[Document], bytes]:
    """The function that renders a format, unless the format is unknown or its package is missing."""
    if format not in FORMATS:
        raise InputError(f"'{format}' is not a report format. {suggestion(format, FORMATS)}")
    if format in _CORE:
        return _CORE[format]
    module, program, package = _OFFICE[format]
    try:
        return import_module(f"crossnma_nb.report.{module}").write
    except ModuleNotFoundError as error:
        raise CrossnmaError(needs_extra(f"Writing for {program}", package, "office")) from error


def render(document: Document, format: str) -> bytes:
    """Render a document as "html", "pdf", "docx" or "xlsx"."""
    return renderer(format)(document)
