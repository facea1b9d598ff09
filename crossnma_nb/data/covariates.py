"""Find covariates in each file, and turn categories into indicators that both files share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crossnma_nb.data.labels import fold, merge_spellings, tidy
from crossnma_nb.data.limits import check_limit
from crossnma_nb.data.network import natural_order
from crossnma_nb.data.numerals import is_missing, readings
from crossnma_nb.data.recognition import find_column, stated_columns
from crossnma_nb.data.sheet import Sheet, relabelled, used
from crossnma_nb.data.table import coded, is_numeric
from crossnma_nb.errors import suggestion
from crossnma_nb.formatting import listed

_TRUTH = {"true": 1.0, "false": 0.0}
_ROUNDING = 0.02  # of published proportions that should add up to 1


@dataclass
class Block:
    """Some of a sheet's rows, as one slot's arms or as people, and the covariate values read for them."""

    sheet: Sheet
    slot: int
    rows: np.ndarray | slice = field(repr=False)  # positions in the sheet's cells
    means: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    sds: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def find(self, *names: str) -> str | None:
        """The first of these columns that the sheet has, preferring this slot's own."""
        stated = stated_columns(self.sheet.data, self.sheet.kind).get(names[0])
        spellings = [form for name in ([stated] if stated else []) + list(names) for form in (name, f"covar.{name}")]
        if len(self.sheet.slots) > 1:
            spellings = [f"{name}.{self.slot}" for name in spellings] + spellings
        return next(filter(None, (find_column(self.sheet.cells, name) for name in spellings)), None)

    def proportions(self, name: str) -> dict[str, str]:
        """Level -> its column, among columns such as "sex=male"."""
        parts = [(column, *column.partition("=")) for column in self.sheet.cells]
        owners = (fold(name), fold(f"covar.{name}"))
        return {tidy(level): column for column, owner, _, level in parts if level and fold(owner) in owners}

    def require(self, column: str, missing: np.ndarray) -> None:
        """Record the rows that have no value."""
        wanted = np.zeros(len(missing), bool)
        wanted[self.rows] = True
        if (missing := missing & wanted).any():
            codes, values = coded(self.sheet.cells[column][missing])
            missing[missing] = np.array([is_missing(value) for value in values])[codes]
            complaint = "but a covariate needs a value. Fill it in, exclude the study, or drop the covariate."
            self.sheet.flag_cells(missing, column, complaint)

    def numbers(self, column: str, *, required: bool = True) -> np.ndarray:
        values = self._merged(pd.Series(self.sheet.numbers(column, words=_TRUTH), copy=False)).to_numpy()
        if required:
            self.require(column, np.isnan(values))
        return values

    def categories(self, column: str) -> pd.Series:
        labels = relabelled(self.sheet.labels(column), lambda text: "" if is_missing(text) else text)
        if self.sheet.kind == "aggregate":
            labels = self._merged(labels.astype(object).mask(labels == "")).fillna("").astype("category")
        self.sheet.check_formulas(labels, column)
        self.require(column, (labels == "").to_numpy())
        return labels.iloc[self.rows]

    def _merged(self, values: pd.Series) -> pd.Series:
        """A value given once, beside a study's name that is given once, is the whole study's."""
        sheet = self.sheet
        if sheet.kind == "participants" or "study" not in sheet.roles or values.notna().all():
            return values
        named = (sheet.labels(sheet.roles["study"]) != "").to_numpy()
        groups = values.groupby(sheet.study.to_numpy(object))
        once = (groups.transform("count") == 1) & ~named
        return values.fillna(values.where(named).groupby(sheet.study.to_numpy(object)).transform("first").where(once))


def is_category(sheet: Sheet, column: str) -> bool:
    """Whether a column is mostly words, or codes that the file labels."""
    labelled = sheet.table.value_labels.get(column)
    if is_numeric(sheet.cells[column]) and not labelled:
        return False
    codes, values = coded(sheet.cells[column].iloc[:: 1 + len(sheet.cells) // 5000])
    present, counts = np.unique(codes, return_counts=True)
    seen = {values[code]: count for code, count in zip(present, counts, strict=True) if not is_missing(values[code])}
    if labelled and set(seen) <= set(labelled) and not {tidy(value) for value in seen} <= {"0", "1"}:
        return True
    words = sum(count for value, count in seen.items() if not readings(value) and fold(tidy(value)) not in _TRUTH)
    return bool(2 * words > sum(seen.values()))


def read_covariates(blocks: Sequence[Block], names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Fill in each block's means and SDs, and return the levels of the categorical covariates."""
    levels = {}
    for name in names:
        columns = [block.find(name, f"{name}_mean", f"mean_{name}") for block in blocks]
        pairs = list(zip(blocks, columns, strict=True))
        if absent := [block.sheet for block, column in pairs if not column and not block.proportions(name)]:
            absent[0].findings.problems.extend(
                f"{sheet.name} has no column for the covariate '{name}'. {suggestion(name, sheet.cells):.300}"
                for sheet in absent
            )
        elif any(not column or is_category(block.sheet, column) for block, column in pairs):
            levels[name] = _read_category(pairs, name)
        else:
            _read_numbers(pairs, name)
        check_limit("covariates", len(blocks[0].means), "The analysis", "Each level of a category counts as one.")
    return levels


def _read_numbers(pairs: list[tuple[Block, str | None]], name: str) -> None:
    binary = False
    for block, column in sorted(pairs, key=lambda pair: pair[0].sheet.kind == "aggregate"):
        values = block.numbers(str(column))
        block.means[name] = values[block.rows]
        if block.sheet.kind == "participants":
            binary = bool(((values == 0) | (values == 1)).all() and values.any())
            continue
        if binary:
            complaint = "but it is 0 or 1 for participants, so an arm needs a proportion between 0 and 1."
            block.sheet.flag_cells((values < 0) | (values > 1), str(column), complaint)
        if sd_column := block.find(f"{name}_sd", f"sd_{name}"):
            sds = block.numbers(sd_column, required=False)
            block.sheet.flag_cells(sds < 0, sd_column, "but a standard deviation cannot be negative. Correct it.")
            block.sds[name] = sds[block.rows]


def _read_category(pairs: list[tuple[Block, str | None]], name: str) -> tuple[str, ...]:
    findings = pairs[0][0].sheet.findings
    texts, shares = [], []
    for block, column in pairs:
        if sources := block.proportions(name):
            shares.append((block, {level: _proportion(block, source) for level, source in sources.items()}))
        elif is_category(block.sheet, str(column)):
            texts.append((block, block.categories(str(column))))
        else:
            findings.problems.append(
                f"{block.sheet.name}: '{column}' holds numbers, but {name} is a category "
                f"elsewhere. Use the same "
                f"words in both files, or name a column of proportions after its level, as in '{name}=male'."
            )
            return ()
    typed = Counter({level: 0 for _, given in shares for level in given})  # cells' spelling goes first
    for _, labels in texts:
        typed.update(labels.value_counts()[used(labels)].to_dict())
    spelling, merges = merge_spellings(typed)
    findings.note_each(f"Levels of {name} that differ only in case or spacing were merged: {{}}.", merges)
    levels = sorted(set(spelling.values()), key=natural_order)
    check_limit("covariates", len(levels) - 1, f"With its levels, '{name}'", "Group them, or give numbers.")
    if not texts and any((np.sum(list(given.values()), axis=0) < 1 - _ROUNDING).any() for _, given in shares):
        levels.insert(0, "other" if "other" not in map(fold, levels) else "the rest")
    if len(levels) == 1:
        findings.problems.append(f"The covariate '{name}' is always '{levels[0]}'. Drop it from the analysis.")
    for block, labels in texts:
        labels = relabelled(labels, lambda text: spelling.get(text, ""))
        block.means |= {f"{name}={level}": (labels == level).to_numpy(float) for level in levels[1:]}
    for block, given in shares:
        _complete_proportions(block, name, {spelling[level]: share for level, share in given.items()}, levels)
    return tuple(levels)


def _proportion(block: Block, column: str) -> np.ndarray:
    values = block.numbers(column)
    block.sheet.flag_cells((values < 0) | (values > 1), column, "but a proportion lies between 0 and 1. Correct it.")
    return values[block.rows]


def _complete_proportions(block: Block, name: str, given: dict[str, np.ndarray], levels: list[str]) -> None:
    """One level may go without a column: it has the rest."""
    sheet = block.sheet
    absent = [level for level in levels if level not in given]
    if len(absent) > 1:
        sheet.findings.problems.append(
            f"{sheet.name} needs a column of proportions for every level of {name} but one, and lacks "
            f"{listed(f'{name}={level}' for level in absent)}."
        )
        return
    rest = 1 - np.sum(list(given.values()), axis=0)
    bad = (rest < -_ROUNDING) | ((rest > _ROUNDING) & (not absent))
    if len(given) > 1:
        problems = (f"the proportions of {name} add up to {1 - left:.3g}, not 1. Correct them." for left in rest[bad])
        sheet.flag(sheet.cells.index[block.rows][bad], problems)
    block.means |= {f"{name}={level}": given.get(level, rest.clip(min=0)) for level in levels[1:]}
