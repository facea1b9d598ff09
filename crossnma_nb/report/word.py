"""The report as a Word document, built from styles so that co-authors can edit it."""

from copy import deepcopy
from io import BytesIO
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Mm, Pt
from docx.text.paragraph import Paragraph

from crossnma_nb.plots.theme import MAX_HEIGHT, WIDTH
from crossnma_nb.report.document import Document
from crossnma_nb.report.outline import Data, logo, outline
from crossnma_nb.report.word_styles import add, apply_styles

_RUN_STYLES = {"strong": "Strong", "emphasis": "Emphasis", "code": "InlineCode", "link": "Link"}


def write(document: Document) -> bytes:
    """The title, the contents and every block."""
    writer = _Writer(outline(document))
    apply_styles(writer.file, document.colours)
    writer.front(logo(document))
    for block in writer.data["blocks"]:
        getattr(writer, block["kind"])(block)
    writer.file.save(buffer := BytesIO())
    return buffer.getvalue()


def _field(paragraph: Paragraph, instruction: str, shown: str) -> None:
    """A value that Word keeps up to date, such as a page or caption number."""
    add(paragraph._p, "fldSimple", instr=instruction).append(paragraph.add_run(shown)._r)


def _blank_row(table: Any, numeric: list[bool], size: float) -> Any:
    """A styled row to make copies of, which is much faster than adding each."""
    row = table.add_row()._tr
    add(row.get_or_add_trPr(), "cantSplit")
    for cell, is_number in zip(row.tc_lst, numeric, strict=True):
        cell[-1].style = ("TableNumber" if is_number else "TableText") + ("Small" if size < 8 else "")
    table._tbl.remove(row)
    return row


class _Writer:
    """Has a method for each kind of block."""

    def __init__(self, data: Data) -> None:
        self.data, self.file = data, docx.Document()
        targets = [entry["id"] for entry in (*data["blocks"], *data["works"]) if "id" in entry]
        self.bookmarks = {target: number for number, target in enumerate(targets, 1)}

    def _spans(self, paragraph: Paragraph, spans: list[Data]) -> Paragraph:
        for span in spans:
            parent = paragraph._p
            if span["target"]:
                parent = add(parent, "hyperlink", anchor=f"_Ref{self.bookmarks[span['target']]}")
            run = add(parent, "r")  # `add_run` takes ten times as long, which a long table feels
            if style := _RUN_STYLES.get(span["style"]):
                run.style = style
            for position, line in enumerate(span["text"].split("\n")):
                if position:
                    add(run, "br")
                run.add_t(line)
        return paragraph

    def _bookmark(self, paragraph: Paragraph, target: str) -> None:
        number = self.bookmarks[target]
        add(paragraph._p, "bookmarkStart", id=number, name=f"_Ref{number}")
        add(paragraph._p, "bookmarkEnd", id=number)

    def _caption(self, block: Data, continued: bool = False) -> Paragraph:
        paragraph = self.file.add_paragraph(style="Caption")
        if continued:
            paragraph.add_run(f"{block['label']}, continued.")
            return paragraph
        kind, number = block["label"].split()
        self._bookmark(paragraph, block["id"])
        paragraph.add_run(f"{kind} ")
        _field(paragraph, f"SEQ {kind} \\* ARABIC", number)
        paragraph.add_run(". ")
        return self._spans(paragraph, block["caption"])

    def front(self, emblem: bytes | None) -> None:
        data, authors = self.data, ", ".join(self.data["authors"])
        properties = self.file.core_properties
        properties.title, properties.author, properties.comments = data["title"][:255], authors[:255], ""
        if emblem:
            shape = self.file.add_picture(BytesIO(emblem))
            scale = min(Mm(16) / shape.height, Mm(70) / shape.width)
            shape.width, shape.height = int(scale * shape.width), int(scale * shape.height)
        for text, style in (
            (data["title"], "Title"),
            (data["subtitle"], "Subtitle"),
            (authors, None),
            (data["date"], None),
        ):
            if text:
                self.file.add_paragraph(text, style)
        footer = self.file.sections[0].footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        _field(footer, "PAGE", "1")
        if data["contents"]:
            self._contents()

    def _contents(self) -> None:
        """Links inside a contents field, to which Word adds page numbers when it is updated."""
        self.file.add_paragraph("Contents", "TOC Heading")
        for position, entry in enumerate(self.data["contents"]):
            paragraph = self.file.add_paragraph(style=f"toc {entry['level']}")
            if position == 0:
                add(paragraph.add_run()._r, "fldChar", fldCharType="begin")
                add(paragraph.add_run()._r, "instrText").text = 'TOC \\o "1-2" \\h'
                add(paragraph.add_run()._r, "fldChar", fldCharType="separate")
            title = f"{entry['number']}  {entry['title']}".strip()
            self._spans(paragraph, [{"text": title, "style": "plain", "target": entry["id"]}])
        add(paragraph.add_run()._r, "fldChar", fldCharType="end")
        self.file.add_page_break()

    def heading(self, block: Data) -> None:
        paragraph = self.file.add_heading(f"{block['number']}  {block['title']}".strip(), min(block["level"], 9))
        paragraph.paragraph_format.page_break_before = block["new_page"] or None
        self._bookmark(paragraph, block["id"])

    def paragraph(self, block: Data) -> None:
        self._spans(self.file.add_paragraph(), block["text"])

    def bullets(self, block: Data) -> None:
        for entry in block["entries"]:
            self._spans(self.file.add_paragraph(style="List Bullet"), entry)

    def callout(self, block: Data) -> None:
        paragraph = self.file.add_paragraph(style=block["level"].capitalize())
        paragraph.add_run(block["title"] + "\n", "Strong")
        self._spans(paragraph, block["text"])

    def listing(self, block: Data) -> None:
        self.file.add_paragraph(block["code"], "Listing")

    def references(self, _block: Data) -> None:
        for work in self.data["works"]:
            doi = f" doi:{work['doi']}" if work["doi"] else ""
            self._bookmark(
                self.file.add_paragraph(f"{work['number']}.\t{work['text']}{doi}", "Bibliography"), work["id"]
            )

    def figure(self, block: Data) -> None:
        for position, (page, png) in enumerate(zip(block["pages"], block["source"].pngs, strict=True)):
            paragraph = self.file.add_paragraph(style="Picture")
            across = page["width"] * min(1, WIDTH / page["width"], MAX_HEIGHT / page["height"])
            shape = paragraph.add_run().add_picture(BytesIO(png), width=Pt(across))
            shape._inline.docPr.set("descr", block["alt"])
            shape._inline.attrib.update({"distL": "0", "distR": "0"})  # LibreOffice would add a margin
            self._caption(block, continued=position > 0)

    def table(self, block: Data) -> None:
        headers = [[{"text": header, "style": "strong", "target": ""}] for header in block["headers"]]
        for position, part in enumerate(block["parts"]):
            self._caption(block, continued=position > 0).paragraph_format.keep_with_next = True
            table = self.file.add_table(0, len(part["columns"]), "Report Table")
            table.autofit = False
            for column, across in zip(table.columns, part["widths"], strict=True):
                column.width = Pt(across)
            blank = _blank_row(table, [block["numeric"][n] for n in part["columns"]], part["size"])
            for row in (headers, *block["rows"]):
                table._tbl.append(element := deepcopy(blank))
                for cell, column in zip(element.tc_lst, part["columns"], strict=True):
                    self._spans(Paragraph(cell[-1], table), row[column])
            if len(block["rows"]) <= 10:  # a short table stays on one page
                for paragraph in table._tbl.xpath("w:tr[position() < last()]//w:p"):
                    paragraph.get_or_add_pPr().keepNext_val = True
            add(table.rows[0]._tr.get_or_add_trPr(), "tblHeader")
        self._spans(self.file.add_paragraph(style="Table Note"), block["footnote"])
