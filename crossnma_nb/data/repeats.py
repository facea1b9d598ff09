"""Refuse participant rows that would count a person twice."""

import numpy as np
import pandas as pd

from crossnma_nb.data.numerals import NO_NUMBER
from crossnma_nb.data.sheet import Sheet
from crossnma_nb.data.table import is_numeric
from crossnma_nb.formatting import counted

_NO_IDENTIFIER = [".", *(form for word in NO_NUMBER for form in (word, word.upper(), word.title()))]
_TELLING_VALUES = 20  # with fewer in every column, two halves of a file may be alike by design


def check_repeated_people(sheet: Sheet) -> None:
    """Record each study in which an identifier repeats, or that the file holds all its rows twice."""
    if column := sheet.recognition.person:
        _check_identifiers(sheet, column)
    elif _is_doubled(sheet.cells):
        sheet.findings.problems.append(
            f"{sheet.name}: the rows from row {sheet.cells.index[len(sheet.cells) // 2]} on repeat those "
            "above, which would count everyone twice. Delete them."
        )


def _check_identifiers(sheet: Sheet, column: str) -> None:
    codes, values = pd.factorize(sheet.cells[column])
    if len(values) == len(codes):
        return
    # Floats cannot tell very long numbers apart.
    unknown = np.abs(values) >= 2**53 if is_numeric(sheet.cells[column]) else values.isin(_NO_IDENTIFIER)
    known = ~np.append(unknown, True)[codes]
    keys = (sheet.study.cat.codes.to_numpy(np.int64) * len(values) + codes)[known]
    if np.diff(np.sort(keys)).all():
        return
    people = pd.DataFrame({"row": sheet.cells.index[known], "key": keys, "study": keys // len(values)})
    repeats = people[people.duplicated("key")].groupby("study")
    found = repeats.first().assign(count=repeats.size()).sort_values("row")
    # The identifier itself is not quoted, since messages get passed on.
    problems = (
        f"'{column}' is the same as in row {people['row'].iloc[np.argmax(keys == key)]}, which would count "
        f"one person twice ({counted(count, 'such row')} in the study). Keep one row for each person, or, if "
        'they are different people, ignore the column with columns = { person = "" }.'
        for key, count in zip(found["key"], found["count"], strict=True)
    )
    sheet.flag(found["row"], problems)


def _is_doubled(cells: pd.DataFrame) -> bool:
    half = len(cells) // 2
    alike = all(column.array[:half].equals(column.array[half:]) for _, column in cells.items())
    return alike and any(column.nunique() >= _TELLING_VALUES for _, column in cells.items())
