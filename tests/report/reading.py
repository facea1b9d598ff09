"""Made-up analyses, and the text of their reports as a reader would find it."""

import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup
from openpyxl import load_workbook
from pypdf import PdfReader

import crossnma_nb as cn
from crossnma_nb.report.document import Section, walk
from crossnma_nb.report.outline import bare, outline
from crossnma_nb.report.writing import build_report

QUIET = {"executor": cn.InProcess(), "progress": False}
QUICK = {"min_ess": 200, "chains": 2}
PLANTED = 87.654321  # one participant's age


def arms(names=("Placebo", "A", "B"), studies=None):
    """Six trials round a loop. The second treatment lowers the outcome a little, and the third a lot."""
    pairs = [(0, 1), (0, 1), (0, 2), (0, 2), (1, 2), (1, 2)]
    rows = [
        (study, names[k], (200, 150, 100)[k] + 3 * j, 400, (10.0, 9.0, 8.0)[k] + j / 10, 3.0, 800.0, 40 + 3 * j)
        for j, (study, pair) in enumerate(zip(studies or [f"S{n}" for n in range(6)], pairs, strict=True))
        for k in pair
    ]
    return pd.DataFrame(rows, columns=["study", "treatment", "events", "n", "mean", "sd", "exposure", "age"])


def binary(**names):
    return arms(**names).drop(columns=["mean", "sd", "exposure"])


def people():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"study": "People", "treatment": ["Placebo", "A"] * 60})
    table = table.assign(outcome=random.integers(0, 2, 120), age=random.integers(30, 60, 120).astype(float))
    table.loc[7, "age"] = PLANTED
    return table


def analysis(data=None, measure="OR", better="lower", **tables):
    data = data if isinstance(data, dict) else {"aggregate": binary() if data is None else data}
    model = {"measure": measure, "better": better} | tables.pop("model", {})
    return cn.Analysis(data=data, model=model, **{"sampling": QUICK} | tables)


def report(fits, **options):
    return build_report(fits, **QUIET | {"checks": False} | options)


def prose(document):
    """Every paragraph, bullet and callout, in order."""
    blocks = outline(document)["blocks"]
    texts = [text for b in blocks for text in b.get("entries", [b["text"]] if "text" in b else [])]
    return "\n".join(map(bare, texts))


def part(document, id):
    return next(block for block in walk(document.blocks) if getattr(block, "id", "") == id)


def titles(document):
    return [block.title for block in document.blocks if isinstance(block, Section)]


def text_of(content, format):
    if format == "html":
        return BeautifulSoup(content, "html.parser").body.get_text()
    if format == "pdf":
        return "\n".join(page.extract_text() for page in PdfReader(BytesIO(content)).pages)
    if format == "docx":
        from docx import Document

        return "\n".join(p.text for p in Document(BytesIO(content)).element.xpath("//w:p"))
    cells = [cell for sheet in load_workbook(BytesIO(content)) for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" for cell in cells)
    return "\n".join(str(cell.value) for cell in cells if cell.value is not None)


def unpacked(content, name=""):
    """Every file within a file, however deeply zipped."""
    yield name, content
    if content[:2] == b"PK":
        with zipfile.ZipFile(BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from unpacked(archive.read(member), f"{name}/{member}")
