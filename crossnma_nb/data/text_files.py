"""Delimited text, and the rectangular data files of WinBUGS."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterable
from itertools import chain, islice

import charset_normalizer
import pandas as pd

from crossnma_nb.data.numerals import evident_marks
from crossnma_nb.data.roles import column_key, meaning, roles_named
from crossnma_nb.data.table import HEADER_SEARCH_ROWS, Table, find_header, headed
from crossnma_nb.errors import InputError

SEPARATORS = (",", ";", "\t", "|", " ")
# In order of preference. A table has too few words for its language to tell one code page from another.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "mac_roman"]
SAMPLE_ROWS = 2_000
_BUGS_HEADER = re.compile(r"\s*(?:[\w.]+\[,?\d*\]\s*){2,}(?:#.*)?\s*")
_MISPLACED_SEPARATOR = "Put quotes around any value that holds the separator, or save the file as .xlsx."


class _Preceded(io.TextIOBase):
    """A stream with a row of words put before it, which stops pandas from turning categories into numbers."""

    def __init__(self, row: str, rest: io.TextIOBase) -> None:
        self.row, self.rest = row, rest

    def read(self, size: int | None = -1) -> str:
        row, self.row = self.row, ""
        return row + self.rest.read(size)


def read_text(raw: bytes, name: str, encoding: str | None, decimal: str | None) -> Table:
    """Parse a text file of any usual encoding and separator."""
    used = encoding or _encoding(raw)
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding=used)
    lines = [line.lstrip("\ufeff") for line in islice(stream, SAMPLE_ROWS)]
    stream.seek(0)
    notes: tuple[str, ...] = ()
    if not encoding and not used.startswith("utf"):
        notes = (f"{name} is not in Unicode, and was read as {used}. If letters look wrong, set `encoding`.",)
    if not any(line.strip() for line in lines):
        raise InputError(f"{name} is empty. Save or export it again.")
    if 4 * lines[0].count("\0") > len(lines[0]):
        raise InputError(f"{name} is not text in a known encoding. Save it as 'CSV UTF-8', or set `encoding`.")
    if any(_BUGS_HEADER.fullmatch(line) for line in lines[:HEADER_SEARCH_ROWS]):
        return Table(_read_bugs(stream, name), notes=notes)
    separator = max(SEPARATORS, key=lambda mark: _fit(_split(lines[:HEADER_SEARCH_ROWS], mark), mark))
    return Table(_read_delimited(stream, lines, separator, name, decimal), separator=separator, notes=notes)


def _encoding(raw: bytes) -> str:
    matches = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=math.inf)
    return min((name for match in matches for name in match.could_be_from_charset), key=ENCODINGS.index)


def _split(lines: Iterable[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _fit(rows: list[list[str]], separator: str) -> tuple[bool, int, int]:
    """How well a separator splits the top of the file into a header and rows as wide."""
    position = find_header(rows)
    header, body = rows[position], [row for row in rows[position + 1 :] if row]
    splits = len(header) > 2 and 2 * sum(len(row) > 2 for row in body) >= len(body)
    return splits and separator != " ", roles_named(header), len(header)


def _read_delimited(
    stream: io.TextIOWrapper, lines: list[str], separator: str, name: str, decimal: str | None
) -> pd.DataFrame:
    rows = _split(lines, separator)
    position = find_header(rows)
    header, sample = rows[position], rows[position + 1 :]
    if _has_row_names(header, sample):
        header = ["", *header]
    next(islice(csv.reader(iter(stream.readline, ""), delimiter=separator), position, None))
    width = max(map(len, [header, *sample]))
    measured, mark = _measurements(header, sample, decimal) if len(lines) == SAMPLE_ROWS else ([], ".")
    words = separator.join("NA" if column in measured else "n/a" for column in range(width))
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                _Preceded(f"{words}\n", stream),
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                dtype={column: "category" for column in range(width) if column not in measured},
                decimal=mark,
                keep_default_na=False,
                na_values={column: ["", "NA"] for column in measured},
                skip_blank_lines=False,
                skipinitialspace=True,
            ).iloc[1:]
    except pd.errors.ParserError as error:
        raise InputError(_parser_problem(str(error), name, position)) from None
    surplus = headed(cells.iloc[:, len(header) :], [""] * (width - len(header)), position + 2)
    if len(surplus):
        raise InputError(f"{name}, row {surplus.index[0]} has more cells than the header. {_MISPLACED_SEPARATOR}")
    return headed(cells, header, position + 2)


def _has_row_names(header: list[str], sample: list[list[str]]) -> bool:
    """R's write.table puts a row's number first, and leaves that column out of the header."""
    rows = [row for row in sample if row]
    numbered = all(len(row) == len(header) + 1 and row[0].isdecimal() for row in rows)
    return numbered and len(rows) == len({row[0] for row in rows}) > 1 and any(row[-1] for row in rows)


def _measurements(header: list[str], sample: list[list[str]], decimal: str | None) -> tuple[list[int], str]:
    """The many-valued columns of a long file, which pandas may turn into numbers, and their decimal mark.

    Every other column is kept as typed, so that a study called "01" keeps its name.
    """
    columns = {}
    for position, title in enumerate(header):
        values = {row[position] for row in sample if position < len(row)}
        role = meaning(title, "participants")
        numbers_people = column_key(title) == "id" and 2 * len(values) > len(sample)
        if len(values) > 200 and (numbers_people or not role or role[0] not in ("study", "treatment")):
            columns[position] = values
    marks = {decimal} if decimal else evident_marks(chain(*(islice(seen, 200) for seen in columns.values())))
    if not marks:  # whole numbers are safe, but "1.234" must be judged with the rest of the file
        return [position for position, seen in columns.items() if "." not in "".join(seen)], "."
    return (list(columns), marks.pop()) if len(marks) == 1 else ([], ".")


def _parser_problem(message: str, name: str, title_rows: int) -> str:
    if line := re.search(r"fields in line (\d+)", message):
        return f"{name}, row {title_rows + int(line[1])} has more cells than the header. {_MISPLACED_SEPARATOR}"
    if line := re.search(r"inside string starting at row (\d+)", message):
        return f"{name}, row {title_rows + int(line[1]) + 1} opens a quote that is never closed. Close it."
    return f"{name} cannot be read as a table: {message.strip()}"


def _read_bugs(lines: Iterable[str], name: str) -> pd.DataFrame:
    """Blocks of rows between a header and END, with the studies' names in comments."""
    header: list[str] = []
    rows = {}
    for number, line in enumerate(lines, 1):
        text, _, comment = line.lstrip("\ufeff").partition("#")
        values = text.split()
        if _BUGS_HEADER.fullmatch(text):
            # Without a first arm's y, the block holds contrasts against that arm.
            header = values if "y[,1]" in values else [re.sub(r"^y\[", "diff[", title) for title in values]
        elif [value.upper() for value in values] == ["END"]:
            header = []
        elif header and values:
            if len(values) != len(header):
                raise InputError(
                    f"{name}, row {number} has {len(values)} values under {len(header)} column names. "
                    "Write NA for each value that is missing."
                )
            rows[number] = {"#": comment.strip("# \t\n"), **dict(zip(header, values, strict=True))}
    cells = pd.DataFrame.from_dict(rows, orient="index", columns=None if rows else ["#"])
    names = cells.pop("#")
    if not any(meaning(title, "aggregate") == ("study", 0) for title in cells):
        doubtful = names.eq("") | names.duplicated(keep=False)
        numbered = [f"{label} {place}".strip() for place, label in enumerate(names, 1)]
        cells.insert(0, "study", names.mask(doubtful, pd.Series(numbered, names.index)))
    return cells.astype("category")
