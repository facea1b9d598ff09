"""A table with its columns' roles: reads cells as labels and numbers, and says where a problem is."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.data.files import open_table
from crossnma_nb.data.findings import Findings
from crossnma_nb.data.labels import NO_LABEL, fold, tidy
from crossnma_nb.data.network import Source
from crossnma_nb.data.numerals import HUGE, evident_marks, is_missing, readings
from crossnma_nb.data.recognition import Recognition, arm_numbers, find_column, recognise
from crossnma_nb.data.roles import AUTHOR_NAMES, LAYOUTS, column_key
from crossnma_nb.data.settings import Data, Kind
from crossnma_nb.data.table import Table, coded, is_numeric
from crossnma_nb.formatting import counted, listed

YES_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_FORMULA_ERROR = re.compile(r"#(DIV/0!|NAME\?|(NULL|NUM|REF|VALUE|SPILL|CALC)!)")
_FORMULA_COMPLAINT = "which is a formula's error. Correct the formula, or empty the cell."


def relabelled(labels: pd.Series, change: Callable[[Any], str]) -> pd.Series:
    """A categorical column with a function applied once to each of its values."""
    codes, values = coded(labels)
    new_codes, names = pd.factorize(np.array([change(value) for value in values], dtype=object))
    categories = pd.Categorical.from_codes(new_codes.astype(np.int32)[codes], names, validate=False)
    return pd.Series(categories, labels.index)


def used(labels: pd.Series) -> list[str]:
    """The labels that occur in a categorical column, apart from the empty one."""
    occurs = np.zeros(len(labels.cat.categories), bool)
    occurs[labels.cat.codes.to_numpy()] = True
    return [label for label in labels.cat.categories[occurs] if label]


@dataclass
class Sheet:
    """One of the user's tables while it is being read. `cells` and `study` shrink as rows are left out."""

    kind: Kind
    data: Data = field(repr=False)
    table: Table
    recognition: Recognition
    findings: Findings
    cells: pd.DataFrame = field(repr=False)
    study: pd.Series = field(init=False, repr=False)

    @classmethod
    def open(cls, data: Data, kind: Kind, findings: Findings) -> Sheet:
        table = open_table(data, kind)
        findings.notes.extend(table.notes)
        return cls(kind, data, table, recognise(table, data, kind), findings, table.cells)

    @property
    def roles(self) -> dict[str, str]:
        return self.recognition.roles

    @property
    def name(self) -> str:
        if isinstance(self.data.origin(self.kind), pd.DataFrame):
            return f"The {self.kind} DataFrame"
        return self.table.name + (f" (sheet {self.table.sheet})" if len(self.table.sheets) > 1 else "")

    @cached_property
    def slots(self) -> list[int]:
        """The arms' numbers in a row; a long file has the one slot 0."""
        return [0] if self.recognition.layout == "long" else arm_numbers(self.roles)

    def source(self) -> Source:
        layout = LAYOUTS[self.recognition.layout] if self.kind == "aggregate" else "one row per participant"
        if len(self.table.sheets) > 1:
            layout += f", on sheet {self.table.sheet}"
        return Source(self.kind, self.table.name, self.table.sha256, len(self.table.cells), layout, self.roles)

    def has(self, role: str) -> bool:
        """Whether any column plays the role, for the whole row or for one of its arms."""
        return any(given.partition(".")[0] == role for given in self.roles)

    def column(self, role: str, slot: int = 0) -> str | None:
        """The column that plays a role for one slot. If another might as well, that becomes a problem."""
        role = f"{role}.{slot}" if f"{role}.{slot}" in self.roles else role
        if role in self.roles and role in self.recognition.doubts:
            self.findings.problems.append(self.recognition.doubts[role])
        return self.roles.get(role)

    def lacks(self, what: str, role: str) -> None:
        """Record that a column is needed."""
        self.findings.problems.append(
            f"{self.name} has no column for {what}. Its columns are {listed(self.cells, 20)}. "
            f'If one of them is meant, name it in [data], as in columns = {{ {role} = "..." }}.'
        )

    def keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.cells, self.study = self.cells[rows], self.study[rows]

    def flag(self, rows: Collection[int], problems: Iterable[str]) -> None:
        """Record a problem for each of these rows. Only the first few sentences are ever made."""
        if len(rows):
            studies = self.study.loc[rows]
            self.findings.faulty.update(used(studies))
            places = (f"row {row}" + (f", study {study}" if study else "") for row, study in studies.items())
            sentences = (f"{self.name}, {place}: {text}" for place, text in zip(places, problems, strict=False))
            self.findings.add_alike(sentences, len(rows), self.name)

    def flag_cells(self, bad: np.ndarray | pd.Series, column: str, complaint: str) -> None:
        """Record a problem that quotes the cell, for each row where `bad` holds."""
        cells = self.cells[column][np.asarray(bad)]
        shown = (f"'{tidy(cell):.40}'" if tidy(cell) else "empty" for cell in cells)
        self.flag(cells.index, (f"'{column}' is {text}, {complaint}" for text in shown))

    def labels(self, column: str, keep: Collection[str] = ()) -> pd.Series:
        """A column as categorical text; "" where it is empty or says NA, unless `keep` has that word."""
        names = self.table.value_labels.get(column, {})

        def label(cell: object) -> str:
            text = tidy(names.get(cell, cell))
            return "" if fold(text) in NO_LABEL and fold(text) not in keep else text

        return relabelled(self.cells[column], label)

    def check_formulas(self, labels: pd.Series, column: str) -> None:
        """Record the labels that are a spreadsheet's error, which would pass for a name."""
        if errors := list(filter(_FORMULA_ERROR.fullmatch, labels.cat.categories)):
            self.flag_cells(labels.isin(errors), column, _FORMULA_COMPLAINT)

    def treatments(self, slot: int = 0) -> pd.Series:
        return self.labels(str(self.column("treatment", slot)), {fold(name) for name in self.data.rename})

    def numbers(self, column: str, *, whole: bool = False, words: Mapping[str, float] = {}) -> np.ndarray:
        """A column as floats; NaN where it is empty, or is not a number, which is also a problem."""
        cells = self.cells[column]
        if is_numeric(cells):
            values = cells.to_numpy(float)
            self.flag_cells(infinite := np.abs(values) >= HUGE, column, "which is not a finite number. Correct it.")
            return np.where(infinite, np.nan, values)
        codes, distinct = coded(cells)
        read = [self._number(cell, whole, words) for cell in distinct]
        for complaint in sorted({result for result in read if isinstance(result, str)}):
            self.flag_cells(np.array([result == complaint for result in read])[codes], column, complaint)
        return np.array([np.nan if isinstance(result, str) else result for result in read])[codes]

    def _number(self, cell: object, whole: bool, words: Mapping[str, float]) -> float | str:
        found = readings(cell)
        if not found:
            if is_missing(cell):
                return np.nan
            if _FORMULA_ERROR.fullmatch(tidy(cell)):
                return _FORMULA_COMPLAINT
            return words.get(fold(tidy(cell)), "which is not a number. Write the number alone, or leave it empty.")
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        marks = {self.data.decimal} if self.data.decimal else self._evident_marks
        # Where commas part the cells, "1.234" has a decimal point; and "1,234" people cannot be a fraction.
        usual = self.table.separator in ("", ",") if "." in str(cell) else whole and self.table.separator != ";"
        if usual and not marks:
            return found["."]
        if len(marks) == 1:
            return found[next(iter(marks))]
        return 'whose mark could stand for decimals or thousands. Set decimal = "." or "," in [data].'

    @cached_property
    def _evident_marks(self) -> set[str]:
        names = {name for role, name in self.roles.items() if role.startswith(("study", "treatment"))}
        texts = (cells for name, cells in self.table.cells.items() if name not in names and not is_numeric(cells))
        return evident_marks(chain(*(cells.head(5000).unique() for cells in texts)))

    def read_studies(self) -> None:
        """Set `study`, filling merged cells and dropping rows of remarks."""
        column = self.column("study")
        if column is None:  # only a file with a row per study can do without
            self.study = relabelled(pd.Series(range(1, len(self.cells) + 1), self.cells.index), tidy)
            self.findings.notes.append(f"{self.name} does not name its studies, so they were numbered.")
            return
        self.study = self.labels(column)
        if self.kind == "participants":
            return
        self._drop_remarks()
        year = find_column(self.cells, "year")
        if year and column_key(column) in AUTHOR_NAMES:  # one author may have written several studies
            pairs = zip(self.study, self.labels(year), strict=True)
            names = [name if not name or when in name else f"{name} {when}" for name, when in pairs]
            self.study = pd.Series(names, self.cells.index, dtype="category")
        self._fill_merged_cells(column)

    def _drop_remarks(self) -> None:
        """Headings and footnotes fill a single cell, and name no treatment."""
        untreated = np.logical_and.reduce([self.treatments(slot) == "" for slot in self.slots])
        remarks = {}
        for row, *cells in self.cells[untreated].itertuples(name=None):
            texts = [tidy(cell) for cell in cells if not is_missing(cell)]
            if len(texts) <= 1 and (self.study[row] or not any(map(readings, texts))):
                remarks[row] = f"'{''.join(texts):.60}' (row {row})"
        # A study's name on a line of its own heads the rows below it, whose study cells are empty.
        heads = self.study.index.isin(list(remarks)) & (self.study != "") & (self.study.shift(-1) == "")
        self.study = self.study.mask(heads.shift(1, fill_value=False), self.study.shift(1))
        self.findings.note_each(f"Rows of {self.name} that hold no data were skipped: {{}}.", remarks.values())
        self.keep(~self.cells.index.isin(list(remarks)))

    def _fill_merged_cells(self, column: str) -> None:
        names = self.study.astype(object)
        empty = np.array([tidy(cell) == "" for cell in self.cells[column]], dtype=bool) & (names == "")
        # Where other studies repeat their name on every row, an empty cell is an omission, not a merge.
        if not empty.any() or self.recognition.layout == "wide" or names[names != ""].duplicated().any():
            return
        self.study = names.mask(empty).ffill().fillna("").astype("category")
        self.findings.notes.append(
            f"In {self.name}, {counted(empty.sum(), 'row')} with an empty study cell took the study above."
        )
