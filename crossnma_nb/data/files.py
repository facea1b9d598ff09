"""Open a file or DataFrame of any supported format as a `Table`."""

import bz2
import csv
import gzip
import hashlib
import importlib
import lzma
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, CellError

from crossnma_nb.data.labels import fold, tidy
from crossnma_nb.data.limits import check_limit
from crossnma_nb.data.roles import roles_named
from crossnma_nb.data.settings import Data, Kind
from crossnma_nb.data.table import HEADER_SEARCH_ROWS, Table, find_header, headed
from crossnma_nb.data.text_files import read_text
from crossnma_nb.errors import InputError, needs_extra, suggestion
from crossnma_nb.formatting import listed

_STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_R_SUFFIXES = (".rds", ".rda", ".rdata")
_PACKED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_WORKBOOK_SIGNATURES = (b"PK\x03", b"\xd0\xcf\x11")
_TRIM = "Keep only the rows and columns that the analysis needs."


class SheetNeeded(InputError):
    """A file has several tables, and none of them was chosen."""

    sheets: tuple[str, ...] = ()


def open_table(data: Data, kind: Kind) -> Table:
    """The table of one kind. Files are cached until they change, so cells must not be altered."""
    origin = data.origin(kind)
    if origin is None:
        raise InputError(f"No `{kind}` file was given.")
    if isinstance(origin, pd.DataFrame):
        _check_rows(len(origin), kind, "The DataFrame")
        table = _from_frame(origin)
        content = pd.util.hash_pandas_object(table.cells).to_numpy().tobytes() if table.cells.size else b""
        return replace(table, sha256=hashlib.sha256(repr(list(table.cells)).encode() + content).hexdigest())
    sheet = data.sheet if kind == "aggregate" else data.participant_sheet
    try:
        status = origin.stat()
        version = (origin.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _open_file(origin, version, kind, sheet, data.encoding, data.decimal)
    except FileNotFoundError:
        raise InputError(f"There is no file {origin}. Check `{kind}` in [data].") from None
    except InputError, MemoryError:
        raise
    except (UnicodeError, LookupError, csv.Error) as error:
        raise InputError(
            f"{origin.name} cannot be read ({error!s:.120}). Save it as 'CSV UTF-8', or set `encoding`."
        ) from None
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise InputError(
            f"{origin.name} cannot be read ({error!s:.120}). Save it again as .xlsx or .csv, with no password."
        ) from None


@lru_cache(maxsize=4)
def _open_file(
    path: Path, version: object, kind: Kind, sheet: str | None, encoding: str | None, decimal: str | None
) -> Table:
    check_limit("unpacked bytes", path.stat().st_size, path.name, _TRIM)
    with path.open("rb") as file, ThreadPoolExecutor(1) as beside:
        digest = beside.submit(hashlib.file_digest, file, "sha256")
        table = _read_file(path, kind, sheet, encoding, decimal)
    _check_rows(len(table.cells), kind, path.name)
    return replace(table, name=path.name, sha256=digest.result().hexdigest())


def _read_file(path: Path, kind: Kind, sheet: str | None, encoding: str | None, decimal: str | None) -> Table:
    with path.open("rb") as file:
        signature = file.read(3)
    suffix = path.suffix.lower()
    if suffix in _STATISTICAL:
        return _read_statistical(path, kind)
    if signature in _WORKBOOK_SIGNATURES:
        return _read_workbook(path, kind, sheet)
    if suffix in _R_SUFFIXES:
        return _read_r(path, _unpacked(path, signature, None), kind, sheet)
    return read_text(_unpacked(path, signature, kind), path.name, encoding, decimal)


def _check_rows(count: int, kind: Kind, holder: str) -> None:
    if kind == "participants":
        check_limit("participants", count, holder, "Give the largest studies as arm totals instead.")
    else:
        check_limit("aggregate rows", count, holder, "If each row is a person, give it as `participants`.")


def _unpacked(path: Path, signature: bytes, lines_of: Kind | None) -> bytes:
    """The file's content, once a pass that holds none of it has found it within the limits."""
    opener = _PACKED.get(signature, open)
    size = lines = 0
    with opener(path, "rb") as file:
        while block := file.read(2**20):
            size += len(block)
            check_limit("unpacked bytes", size, path.name, _TRIM)
            if lines_of:
                lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) or block.count(b"\r")
                # Spreadsheets can export a million empty rows, so the exact count comes after parsing.
                check_limit("participants", lines - HEADER_SEARCH_ROWS, path.name, _TRIM)
        file.seek(0)
        return file.read()


def _optional(module: str, path: Path) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(needs_extra(f"Reading {path.name}", module, "formats")) from None


def _from_frame(frame: pd.DataFrame, value_labels: Mapping[str, Any] | None = None) -> Table:
    if names := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(names)
    labels = {tidy(name): mapping for name, mapping in (value_labels or {}).items()}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):  # a factor is a category even if coded 1, 2, 3
            labels[tidy(name)] = {level: tidy(level) for level in column.cat.categories}
    return Table(headed(frame, [str(name) for name in frame.columns], 1), value_labels=labels)


def _read_statistical(path: Path, kind: Kind) -> Table:
    read = getattr(_optional("pyreadstat", path), f"read_{_STATISTICAL[path.suffix.lower()]}")
    _, about = read(str(path), metadataonly=True)
    _check_rows(about.number_rows or 0, kind, path.name)
    check_limit("unpacked bytes", 8 * (about.number_rows or 0) * about.number_columns, path.name, _TRIM)
    frame, about = read(str(path))
    return _from_frame(frame, about.variable_value_labels)


def _read_r(path: Path, raw: bytes, kind: Kind, sheet: str | None) -> Table:
    rdata = _optional("rdata", path)
    with warnings.catch_warnings(action="ignore"):  # of R classes, such as tibble, that it reads as their base
        content = rdata.conversion.convert(rdata.parser.parse_data(raw, extension=path.suffix.lower()))
    frames = dict(_frames_in(content, ""))
    if not frames:
        raise InputError(f"{path.name} holds no data frame. Save one with saveRDS(as.data.frame(x), file).")
    chosen = _choose(path, {name: list(frame.columns) for name, frame in frames.items()}, kind, sheet)
    return replace(_from_frame(frames[chosen]), sheet=chosen or None, sheets=tuple(filter(None, frames)))


def _frames_in(content: object, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(content, pd.DataFrame):
        yield name, content
    elif isinstance(content, Mapping):
        for key, part in content.items():
            yield from _frames_in(part, f"{name}${key}" if name else str(key))


def _read_workbook(path: Path, kind: Kind, sheet: str | None) -> Table:
    if zipfile.is_zipfile(path):
        _check_archive(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about merged ranges, unused
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    tops = {name: found.to_python(nrows=HEADER_SEARCH_ROWS) for name, found in sheets.items() if found.height}
    headers = {name: rows[find_header(rows)] for name, rows in tops.items() if rows}
    if not headers:
        raise InputError(f"{path.name} is empty. Save or export it again.")
    chosen = _choose(path, headers, kind, sheet)
    rows = [_errors_as_text(row) for row in sheets[chosen].to_python(preserve_errors=True)]
    position, skipped = find_header(rows), (sheets[chosen].start or (0, 0))[0]
    body = pd.DataFrame(rows[position + 1 :], columns=range(len(rows[position])), dtype=object)
    return Table(headed(body, rows[position], skipped + position + 2), sheet=chosen, sheets=tuple(headers))


def _errors_as_text(row: list[Any]) -> list[Any]:
    """Formula errors as a spreadsheet shows them, so that they are refused where they would be used."""
    if CellError not in map(type, row):
        return row
    # Formulas filled down past the table leave rows with nothing else; #REF! means that data were lost.
    if all(cell.value != "#REF!" if isinstance(cell, CellError) else cell == "" for cell in row):
        return [""] * len(row)
    return [cell.value if isinstance(cell, CellError) else cell for cell in row]


def _check_archive(path: Path) -> None:
    """Refuse a workbook too large to unpack, or with a stray far cell: sheets are read as full rectangles."""
    with zipfile.ZipFile(path) as archive:
        check_limit("unpacked bytes", sum(part.file_size for part in archive.infolist()), path.name, _TRIM)
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            height = width = 0
            with archive.open(name) as part:
                while block := part.read(2**22):
                    if cells := re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', block):
                        letters = max({cell[0] for cell in cells}, key=lambda text: (len(text), text))
                        column = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
                        height, width = max(height, int(cells[-1][1])), max(width, column)
            remedy = "Delete any stray cells far from the table, or save the table as CSV."
            check_limit("spreadsheet cells", height * width, path.name, remedy)


def _choose(path: Path, headers: Mapping[str, list[Any]], kind: Kind, sheet: str | None) -> str:
    """The sheet that was asked for, or the only one that looks like data."""
    option = "sheet" if kind == "aggregate" else "participant_sheet"
    if sheet is not None:
        fitting = [name for name in headers if fold(name) == fold(tidy(sheet))]
        problem = f"{path.name} has no sheet '{sheet}'. {suggestion(sheet, headers)}"
    else:
        fitting = [name for name, header in headers.items() if len(headers) == 1 or roles_named(header) >= 2]
        problem = f"{path.name} has several tables: {listed(headers)}. Choose one with `{option}` in [data]."
    if len(fitting) == 1:
        return fitting[0]
    error = SheetNeeded(problem)
    error.sheets = tuple(headers)
    raise error
