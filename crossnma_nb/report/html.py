"""The report as one HTML file, which needs no network and no JavaScript."""

from base64 import b64encode

from crossnma_nb.report.document import Document
from crossnma_nb.report.outline import logo, outline, render_template


def to_html(document: Document) -> bytes:
    """Render a document as UTF-8 HTML, with its figures and styles inside it."""
    data = outline(document)
    for block in data["blocks"]:
        if block["kind"] == "figure":
            for page, svg in zip(block["pages"], block["source"].svgs, strict=True):
                page["uri"] = _uri("image/svg+xml", svg)
    picture = logo(document)
    return render_template(document, "report.html", logo=picture and _uri("image/png", picture), **data).encode()


def _uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
