"""The formats that a document can be rendered in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from crossnma_nb.errors import CrossnmaError, InputError, needs_extra, suggestion
from crossnma_nb.report.document import Document
from crossnma_nb.report.html import to_html
from crossnma_nb.report.pdf import to_pdf


def to_docx(document: Document) -> bytes:
    """Render a document for Word, with real heading and caption styles. Needs the `office` extra."""
    with _office("Word", "python-docx"):
        from crossnma_nb.report.word import write
    return write(document)


def to_xlsx(document: Document) -> bytes:
    """Render a document's tables as a workbook of numbers. Needs the `office` extra."""
    with _office("Excel", "xlsxwriter"):
        from crossnma_nb.report.workbook import write
    return write(document)


FORMATS: dict[str, Callable[[Document], bytes]] = {"html": to_html, "pdf": to_pdf, "docx": to_docx, "xlsx": to_xlsx}


_OFFICE = {"docx": ("Word", "python-docx", "docx"), "xlsx": ("Excel", "xlsxwriter", "xlsxwriter")}


def renderer(format: str) -> Callable[[Document], bytes]:
    """The function that renders a format, unless the format is unknown or its package is missing."""
    if format not in FORMATS:
        raise InputError(f"'{format}' is not a report format. {suggestion(format, FORMATS)}")
    if format in _OFFICE:
        program, package, module = _OFFICE[format]
        with _office(program, package):
            import_module(module)
    return FORMATS[format]


def render(document: Document, format: str) -> bytes:
    """Render a document as "html", "pdf", "docx" or "xlsx"."""
    return renderer(format)(document)


@contextmanager
def _office(program: str, package: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CrossnmaError(needs_extra(f"Writing for {program}", package, "office")) from error
