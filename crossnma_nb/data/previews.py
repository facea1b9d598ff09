"""A first look at one file, for the workbench and for `init`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crossnma_nb.data.covariates import is_category
from crossnma_nb.data.files import SheetNeeded
from crossnma_nb.data.findings import Findings
from crossnma_nb.data.labels import merge_spellings, tidy
from crossnma_nb.data.limits import SIZE_LIMITS, check_limit
from crossnma_nb.data.naming import treatment_labels
from crossnma_nb.data.network import Measure, natural_order
from crossnma_nb.data.numerals import is_missing
from crossnma_nb.data.requirements import MEASURES, allows, has_labels
from crossnma_nb.data.roles import meaning
from crossnma_nb.data.settings import Data, Kind, Layout
from crossnma_nb.data.sheet import YES_NO, Sheet, used
from crossnma_nb.data.table import is_numeric
from crossnma_nb.errors import InputError

SHOWN_ROWS = 8


@dataclass(frozen=True, eq=False)
class Preview:
    """How one file would be read.

    Attributes
    ----------
    columns
        The table's column names.
    sheets, sheet
        The tables in a workbook or R file, and the one that was taken.
    layout
        A key of `LAYOUTS`; None for participants, or if the file could not be opened.
    roles
        Role -> column. In the wide and pairs layouts an arm's roles are numbered, as in "events.2".
    covariates
        The names that could be given as covariates.
    measures
        The measures that the columns allow.
    studies, treatments
        Labels, before any exclusion or renaming.
    rows
        The number of rows of data.
    head
        The first rows as text, indexed by row number; always empty for participants.
    problems
        Why the preview is incomplete. The data's own checks are those of `read_network`.
    """

    kind: Kind
    name: str = ""
    columns: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    layout: Layout | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    covariates: tuple[str, ...] = ()
    measures: tuple[Measure, ...] = ()
    studies: tuple[str, ...] = ()
    treatments: tuple[str, ...] = ()
    rows: int = 0
    head: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    problems: tuple[str, ...] = ()


def preview(data: Data, kind: Kind) -> Preview:
    """Look at the "aggregate" or the "participants" file. Whatever is wrong with it, nothing is raised."""
    findings = Findings()
    try:
        sheet = Sheet.open(data, kind, findings)
    except InputError as error:
        sheets = error.sheets if isinstance(error, SheetNeeded) else ()
        return Preview(kind, sheets=sheets, problems=error.problems)
    table, is_aggregate = sheet.table, kind == "aggregate"
    found = Preview(
        kind,
        name=table.name,
        columns=tuple(table.cells),
        sheets=table.sheets,
        sheet=table.sheet,
        layout=sheet.recognition.layout if is_aggregate else None,
        roles=sheet.roles | ({"person": person} if (person := sheet.recognition.person) else {}),
        covariates=_covariates(sheet),
        measures=_measures(sheet),
        rows=len(table.cells),
        head=table.cells.head(SHOWN_ROWS).astype(object).map(tidy) if is_aggregate else pd.DataFrame(),
    )
    try:
        if has_labels(sheet):
            sheet.read_studies()
            check_limit("studies", len(studies := used(sheet.study)), sheet.name, "Check the study column.")
            found = replace(found, studies=_names(studies), treatments=_names(treatment_labels(sheet)))
    except InputError as error:
        findings.problems.extend(error.problems)
    return replace(found, problems=tuple(dict.fromkeys(findings.problems)))


def _names(labels: list[str]) -> tuple[str, ...]:
    return tuple(sorted(set(merge_spellings(labels)[0].values()), key=natural_order))


def _measures(sheet: Sheet) -> tuple[Measure, ...]:
    allowed = [measure for measure in MEASURES if allows(sheet, measure)]
    if sheet.kind == "aggregate" or not allowed:
        return tuple(allowed)
    values = sheet.cells[sheet.roles["outcome"]].drop_duplicates().head(100)
    texts = {tidy(value).casefold() for value in values if not is_missing(value)}
    if texts <= {"0", "1", "event", "censored", *YES_NO}:
        possible = {"OR", "RR", "HR", "IRR"}
    else:
        possible = {"MD", "SMD", "IRR"} if np.all([text.isdecimal() for text in texts]) else {"MD", "SMD"}
    return tuple(measure for measure in allowed if measure in possible)


def _covariates(sheet: Sheet) -> tuple[str, ...]:
    names = []
    for column, cells in sheet.cells.items():
        role = meaning(column, sheet.kind)
        is_label = role is not None and role[0].startswith(("study", "treatment"))
        if column in (*sheet.roles.values(), sheet.recognition.person) or is_label or column.startswith("(column"):
            continue
        if not is_numeric(cells):
            distinct = cells.iloc[:: 1 + len(cells) // 5000].unique()
            free_text = len(distinct) > SIZE_LIMITS["covariates"] and is_category(sheet, column)
            if free_text or all(map(is_missing, distinct)):
                continue
        name = re.sub(r"(?i)^covar\.", "", column).partition("=")[0].strip()
        names.append(re.sub(r"[._ ]?\d$", "", name) if _is_numbered(sheet, name) else name)
    return tuple(dict.fromkeys(name for name in names if not (name.endswith("_sd") and name[:-3] in names)))


def _is_numbered(sheet: Sheet, name: str) -> bool:
    """Whether a column is one arm's among several, as "age.1" is beside "age.2"."""
    siblings = (f"{name[:-1]}{slot}" for slot in sheet.slots[:2])
    return len(sheet.slots) > 1 and name[-1:].isdecimal() and all(sibling in sheet.cells for sibling in siblings)
