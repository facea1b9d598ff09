"""The report as a PDF. Typst reads all text from a JSON file, so none of it can act as markup."""

import json

import typst

from crossnma_nb.errors import CrossnmaError
from crossnma_nb.plots.text import families
from crossnma_nb.plots.typesetting import typeset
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
    try:
        return typeset("report.typ", files)
    except typst.TypstError as error:
        raise CrossnmaError(f"Could not typeset the PDF from the template report/report.typ: {error}") from None
