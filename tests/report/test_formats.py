import re
import shutil
import sys
from dataclasses import replace
from io import BytesIO

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from pypdf import PdfReader

from crossnma_nb.errors import CrossnmaError, InputError
from crossnma_nb.plots.theme import WIDTH
from crossnma_nb.report.document import Colours, Document, Paragraph, Ref, Section, Table
from crossnma_nb.report.formats import FORMATS, render
from crossnma_nb.report.outline import bare, outline
from tests.report.sample import IN_TEXT, IN_WORKBOOK, PLACES, effects, everywhere, sample

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


def page(document):
    return BeautifulSoup(render(document, "html"), "html.parser")


def pdf(document):
    return PdfReader(BytesIO(render(document, "pdf")))


def word(document):
    return docx.Document(BytesIO(render(document, "docx")))


def workbook(document):
    return openpyxl.load_workbook(BytesIO(render(document, "xlsx")))


def cells(book):
    return [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.value is not None]


READERS = {
    "html": (lambda document: page(document).body.get_text(), IN_TEXT),
    "pdf": (lambda document: "".join(sheet.extract_text() for sheet in pdf(document).pages), PLACES),
    "docx": (lambda document: "".join(word(document).element.xpath("//w:t/text()")), IN_TEXT),
    "xlsx": (lambda document: "".join(str(cell.value) for cell in cells(workbook(document))), IN_WORKBOOK),
}


@pytest.fixture(scope="module")
def report():
    return sample(figures=("forest", "league"))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "text", ["<script>x</script> &lt; \"'", '#panic("x") $a^$ *b* _c_ @d \\ ] //', "{{ 7*7 }} {% x %} =1+1 -- ~"]
)
def test_markup_stays_text(format, text):
    read, places = READERS[format]
    found = "".join(read(everywhere(text)).split())
    assert [place for place in places if place + "".join(text.split()) not in found] == []


@pytest.mark.parametrize("format", FORMATS)
def test_control_characters_become_visible_marks(format):
    read, places = READERS[format]
    found = "".join(read(everywhere("A\x00\x1bB\udc80")).split())
    assert [place for place in places if f"{place}A\ufffd\ufffdB\ufffd" not in found] == []


@pytest.mark.parametrize("text", ["=1+1", "{=SUM(A1)}", "https://example.org", "007", "<r><t>x</t></r>"])
def test_a_workbook_has_no_formula_or_link_from_text(text):
    book = workbook(Document("Title", [Table("t", "Caption", pd.DataFrame({text: [text]}))]))
    for cell in book["Table 1"]["A3"], book["Table 1"]["A4"]:
        assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)


def test_a_workbook_keeps_numbers_at_full_precision(report):
    header, *rows = workbook(report)["Table 1"].iter_rows(min_row=3, max_row=63, values_only=True)
    assert header[:3] == ("Treatment", "Studies", "Odds ratio (95% CrI): lower")
    assert np.array([row[1:] for row in rows]) == pytest.approx(effects(60).to_numpy(), rel=1e-14)


def test_awkward_tables_show_what_they_hold():
    frame = pd.DataFrame({"year": [2004, 1999], "n": [1200, None], "ratio": [np.inf, 0.5], "ok": [True, False]})
    grouped = frame.set_index(pd.MultiIndex.from_tuples([("a", "b"), ("a", "c")]))
    tables = [Table(f"t{n}", "", table) for n, table in enumerate([frame, grouped, frame[:0], pd.DataFrame()])]
    document = Document("", tables)
    first, second, *_ = ([[bare(cell) for cell in row] for row in b["rows"]] for b in outline(document)["blocks"])
    assert first == [["2004", "1,200", "∞", "Yes"], ["1999", "–", "0.50", "No"]]
    assert second[1] == ["a", "c", *first[1]]
    for format, (read, _) in READERS.items():
        assert "1999" in read(document), format


def test_numbers_references_and_citations(report):
    html = page(report)
    assert [link.get_text().strip() for link in html.nav("a")] == [
        "1 Summary", "2 Results", "2.1 Tables", "2.2 Figures", "3 Appendix", "References",
    ]  # fmt: skip
    assert [label.text for label in html.select("figcaption b")] == [
        "Table 1.", "Table 2.", "Table 3.", "Figure 1.", "Figure 2.",
    ]  # fmt: skip
    assert "simulated [1,\u00a02]." in html.text
    assert len(html.select(".references li")) == 2
    assert all(html.find(id=link["href"][1:]) for link in html.select("a[href^='#']"))
    assert all(image["alt"] and image["src"].startswith("data:") for image in html("img"))


def test_a_broken_reference_or_repeated_id_is_refused():
    with pytest.raises(InputError, match="'absent'"):
        outline(Document("", [Paragraph(Ref("absent"))]))
    with pytest.raises(InputError, match="2 parts of the report have the id 'a'"):
        outline(Document("", [Section("a", "A"), Section("a", "B")]))


def test_a_wide_table_is_split_into_parts_that_fit(report):
    parts = next(block for block in outline(report)["blocks"] if block.get("id") == "wide")["parts"]
    assert [part["columns"][0] for part in parts] == [0] * len(parts)
    assert [column for part in parts for column in part["columns"][1:]] == list(range(1, 26))
    assert [sum(part["widths"]) for part in parts] == pytest.approx([WIDTH] * len(parts), abs=0.1)


def test_the_pdf_has_bookmarks_page_numbers_repeated_headers_and_vector_figures(report):
    file = pdf(report)
    texts = [sheet.extract_text() for sheet in file.pages]
    assert [entry.title.split()[-1] for entry in file.outline if not isinstance(entry, list)] == [
        "Summary", "Results", "Appendix", "References",
    ]  # fmt: skip
    assert all(f"{number} / {len(texts)}" in text for number, text in enumerate(texts, 1))
    assert sum("SUCRA" in text for text in texts) == 2
    assert not any(sheet.images for sheet in file.pages)
    assert any("Favours the row" in text for text in texts)


def test_a_table_that_runs_on_is_named_on_each_later_page_and_no_other():
    blocks = [Table("long", "Long.", pd.DataFrame({"n": range(120)})), Section("after", "After", new_page=True)]
    pages = [page.extract_text() for page in pdf(Document("Title", blocks, contents=False)).pages]
    assert ["Table 1, continued." in text for text in pages] == [False, True, True, False]


def test_word_uses_real_styles(report):
    file = word(report)
    styled = {paragraph.text: paragraph.style.name for paragraph in file.paragraphs}
    assert (styled["1  Summary"], styled["2.1  Tables"], styled["Table 2, continued."]) == (
        "Heading 1",
        "Heading 2",
        "Caption",
    )
    assert file.element.xpath("//wp:docPr/@descr") == ["A forest plot", "A league plot"]
    assert len(file.element.xpath("//w:tblHeader")) == len(file.tables)
    used = file.element.xpath("//w:pStyle/@w:val | //w:rStyle/@w:val | //w:tblStyle/@w:val")
    assert set(used) <= {style.style_id for style in file.styles}


@pytest.mark.parametrize("format", ["html", "pdf", "xlsx"])
def test_the_same_document_gives_the_same_bytes(format):
    assert render(everywhere("x"), format) == render(everywhere("x"), format)


def test_templates_logo_and_colours_can_be_replaced(tmp_path):
    Image.new("RGB", (30, 10), "red").save(tmp_path / "logo.jpg")
    document = Document("Title", [], logo=tmp_path / "logo.jpg", colours=Colours(accent="#123456"))
    assert "#123456" in page(document).style.text
    assert len(page(document)("img")) == len(pdf(document).pages[0].images) == len(word(document).inline_shapes) == 1
    (tmp_path / "report").mkdir()
    (tmp_path / "report/report.css").write_text("h1 { color: teal }")
    (tmp_path / "report/report.typ").write_text('Our own #json("document.json").title')
    own = replace(document, templates=tmp_path)
    assert "teal" in page(own).style.text
    assert pdf(own).pages[0].extract_text() == "Our own Title"


def test_mistaken_settings_are_named(tmp_path):
    with pytest.raises(InputError, match="accent colour 'red; x'"):
        Colours(accent="red; x")
    with pytest.raises(InputError, match="PNG or JPEG"):
        render(Document("", [], logo=tmp_path / "absent.png"), "html")
    with pytest.raises(InputError, match="No template in"):
        render(Document("", [], templates=tmp_path), "html")
    with pytest.raises(InputError, match="Did you mean 'docx'"):
        render(Document("", []), "doc")


@pytest.mark.parametrize(
    ("format", "library", "module"), [("docx", "docx", "word"), ("xlsx", "xlsxwriter", "workbook")]
)
def test_a_missing_office_library_names_the_extra(monkeypatch, format, library, module):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"crossnma_nb.report.{module}", raising=False)
    with pytest.raises(CrossnmaError, match=re.escape(".[office]")):
        render(Document("", []), format)


@pytest.mark.validation
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_in_a_browser_the_html_makes_no_request_and_fits_a_phone(report, tmp_path):
    from playwright.sync_api import sync_playwright

    (file := tmp_path / "report.html").write_bytes(render(report, "html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        # Without the page's own policy, which would hide an attempt.
        tab = browser.new_page(viewport={"width": 360, "height": 740}, bypass_csp=True, offline=True)
        requested = []
        tab.on("request", lambda request: requested.append(request.url))
        tab.goto(file.as_uri(), wait_until="networkidle")
        assert [url for url in requested if not url.startswith("data:")] == [file.as_uri()]
        assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert tab.evaluate("[document.scripts.length, document.documentElement.scrollWidth]") == [0, 360]
