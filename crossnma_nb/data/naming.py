"""Settle the names of studies and treatments across both files, and apply `exclude` and `rename`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from crossnma_nb.data.findings import Findings
from crossnma_nb.data.labels import fold, merge_spellings, near_misses, tidy
from crossnma_nb.data.limits import check_limit
from crossnma_nb.data.settings import Data
from crossnma_nb.data.sheet import Sheet, relabelled, used
from crossnma_nb.errors import suggestion

_NOT_TREATMENTS = "Check the treatment column, or merge treatments with `rename`."


@dataclass(frozen=True)
class Treatments:
    """What becomes of each treatment label in the files."""

    spelling: dict[str, str]  # as typed -> its commonest spelling
    final: dict[str, str]  # that spelling -> its name after `rename`
    excluded: frozenset[str]  # spellings


def name_studies(sheets: Sequence[Sheet], data: Data, findings: Findings) -> None:
    """Give every row its study's one name, and drop the rows of excluded studies."""
    typed = []
    for sheet in sheets:
        sheet.read_studies()
        remedy = f"Check that '{sheet.roles.get('study')}' names studies, not people."
        check_limit("studies", len(names := used(sheet.study)), sheet.name, remedy)
        typed += names
    spelling, merges = merge_spellings(typed)
    check_limit("studies", len(set(spelling.values())), "The network", "Analyse it in parts.")
    findings.note_each("Study names that differ only in case or spacing were merged: {}.", merges)
    unwanted = {fold(tidy(name)): name for name in data.exclude}
    known, left_out = set(), []
    for sheet in sheets:
        sheet.study = relabelled(sheet.study, lambda name: spelling.get(name, ""))
        # "Ash (aggregate)" is that study in one file only.
        forms = {form: name for name in used(sheet.study) for form in (name, f"{name} ({sheet.kind})")}
        known |= set(map(fold, forms))
        asked = [form for form in forms if fold(form) in unwanted]
        left_out += asked
        sheet.keep(~sheet.study.isin([forms[form] for form in asked]).to_numpy())
        if "study" in sheet.roles:
            sheet.check_formulas(sheet.study, sheet.roles["study"])
        for slot in sheet.slots:
            sheet.check_formulas(sheet.treatments(slot), str(sheet.column("treatment", slot)))
        if (nameless := (sheet.study == "").to_numpy()).any():
            sheet.flag_cells(nameless, sheet.roles["study"], "so the row has no study. Name it, or delete the row.")
            sheet.keep(~nameless)
    findings.problems.extend(
        f"exclude: there is no study '{name}'. {suggestion(name, spelling.values()):.300}"
        for key, name in unwanted.items()
        if key not in known
    )
    findings.note_each("Studies excluded at the analyst's request: {}.", left_out)


def treatment_labels(sheet: Sheet) -> list[str]:
    """Each treatment's label as typed, once for every study that has it."""
    pairs = set()
    for slot in sheet.slots:
        labels = sheet.treatments(slot)
        # Before `rename` there may be more labels than the limit, but never ten times as many.
        check_limit("treatments", len(used(labels)) // 10, sheet.name, _NOT_TREATMENTS)
        size = len(labels.cat.categories)
        codes = sheet.study.cat.codes.to_numpy(np.int64) * size + labels.cat.codes.to_numpy()
        names = labels.cat.categories.tolist()
        pairs |= {(code // size, names[code % size]) for code in np.flatnonzero(np.bincount(codes)).tolist()}
    return [label for _, label in pairs if label]


def name_treatments(sheets: Sequence[Sheet], data: Data, findings: Findings) -> Treatments:
    """Merge spellings, and work out `rename` and `exclude_treatments`."""
    spelling, merges = merge_spellings(label for sheet in sheets for label in treatment_labels(sheet))
    findings.note_each("Treatment names that differ only in case or spacing were merged: {}.", merges)
    renames = {fold(tidy(old)): tidy(new) for old, new in data.rename.items()}
    findings.problems.extend(f"rename: '{old}' needs a new name." for old, new in data.rename.items() if not tidy(new))
    chosen = {fold(new): new for new in renames.values()}
    final = {name: chosen.get(fold(renames.get(fold(name), name)), name) for name in sorted(set(spelling.values()))}
    findings.note_each(
        "Treatments renamed at the analyst's request: {}.",
        (f"'{old}' as '{new}'" for old, new in final.items() if old != new),
    )
    unwanted = {fold(tidy(name)) for name in data.exclude_treatments}
    excluded = frozenset(old for old, new in final.items() if {fold(old), fold(new)} & unwanted)
    findings.note_each("Treatments excluded at the analyst's request: {}.", excluded)
    _check_known("rename", data.rename, sheets, [], findings)
    _check_known("exclude_treatments", data.exclude_treatments, sheets, final.values(), findings)
    kept = {new for old, new in final.items() if old not in excluded}
    check_limit("treatments", len(kept), "The network", _NOT_TREATMENTS)
    findings.note_each(
        "These treatments have nearly the same name, and were kept apart: {}. If they are one, use `rename`.",
        near_misses(kept),
    )
    return Treatments(spelling, final, excluded)


def _check_known(
    option: str, names: Iterable[str], sheets: Sequence[Sheet], others: Iterable[str], findings: Findings
) -> None:
    """A name need only be in the files, so that excluding a treatment's last study breaks no option."""
    if not names:
        return
    known = set(others)
    for sheet in sheets:
        for slot in sheet.slots:
            column = sheet.roles[f"treatment.{slot}" if f"treatment.{slot}" in sheet.roles else "treatment"]
            labelled = sheet.table.value_labels.get(column, {})
            known |= {tidy(labelled.get(cell, cell)) for cell in sheet.table.cells[column].unique()} - {""}
    keys = set(map(fold, known))
    findings.problems.extend(
        f"{option}: there is no treatment '{name}'. {suggestion(name, sorted(known)):.300}"
        for name in names
        if fold(tidy(name)) not in keys
    )
