"""The report as a PDF. Typst reads all text from a JSON file, so none of it can act as markup."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
import typst

from crossnma_nb.errors import CrossnmaError
from crossnma_nb.plots.text import families
from crossnma_nb.report.document import Document
from crossnma_nb.report.fitting import GAP, PADDING
from crossnma_nb.report.outline import logo, outline, render_template


def to_pdf(document: Document) -> bytes:
    """Render a document as an A4 PDF, with page numbers, bookmarks and vector figures."""
    data, picture = outline(document), logo(document)
    files = {"report.typ": render_template(document, "report.typ", colours=data["colours"]).encode()}
    for block in data["blocks"]:
        source = block.pop("source", None)
        if block["kind"] == "figure":
            for page, svg in zip(block["pages"], source.svgs, strict=True):
                page["file"] = f"figure-{len(files)}.svg"
                files[page["file"]] = svg
    if picture:
        files["logo.png"] = picture
    del data["words"]
    data |= {"logo": picture and "logo.png", "fonts": families(), "padding": PADDING, "gap": GAP}
    files["document.json"] = json.dumps(data).encode()
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        try:
            return typst.compile(str(Path(folder, "report.typ")), root=folder, font_paths=_fonts())
        except typst.TypstError as error:
            raise CrossnmaError(f"Could not typeset the PDF from the template report/report.typ: {error}") from None


@cache
def _fonts() -> typst.Fonts:
    """The system's fonts and matplotlib's, which the figures were measured with; found once."""
    return typst.Fonts(font_paths=[str(Path(matplotlib.get_data_path(), "fonts", "ttf"))])
