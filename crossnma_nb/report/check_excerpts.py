"""The part of a large network's check that a figure has room for: its most notable comparisons or studies."""

from dataclasses import replace

import pandas as pd

from crossnma_nb.checks.changes import CHANGES
from crossnma_nb.checks.check import Check
from crossnma_nb.checks.tables import comparison_names

MOST_WHOLE = 60  # comparisons, treatments or studies
EXCERPT = 20


def excerpt(check: Check) -> tuple[Check, str]:
    """The check with the rows to draw, and a sentence for the caption if that is not all of them."""
    table, details = check.table, check.details
    if check.name in ("node_split", "back_calculation") and len(table) > MOST_WHOLE:
        shown = table.sort_values("p", kind="stable").head(EXCERPT)
        return replace(check, table=shown), _only(len(table), "comparisons", "with the smallest p")
    if check.name == "proportional_hazards" and len(table) > MOST_WHOLE:
        rows = details["periods"]
        studies = table[table["study"].isin(rows["study"])].sort_values("p", kind="stable")["study"]
        shown = rows[rows["study"].isin(studies.head(EXCERPT))]
        return replace(check, details={"periods": shown}), _only(len(studies), "studies", "with the smallest p")
    if check.name == "nrs_weight" and table["treatment"].nunique() > MOST_WHOLE:
        names = pd.concat([details["tips"]["treatment"], table["treatment"]]).drop_duplicates()
        shown, tips = (rows[rows["treatment"].isin(names.head(EXCERPT))] for rows in (table, details["tips"]))
        sentence = f" Of {len(names)} treatments, {EXCERPT} are drawn, those whose conclusion changes first."
        return replace(check, table=shown, details={"tips": tips}), sentence
    return _most_changed(check) if "effects" in details else (check, "")


def _most_changed(check: Check) -> tuple[Check, str]:
    effects = check.details["effects"]
    names = comparison_names(effects)
    moves = pd.DataFrame({"changed": effects["change"].isin(CHANGES), "size": effects["shift"].abs()})
    ranked = moves.groupby(names).max().sort_values(["changed", "size"], ascending=False).index
    if len(ranked) <= MOST_WHOLE:
        return check, ""
    sentence = _only(len(ranked), "comparisons", "that change or move most")
    return replace(check, details={"effects": effects[names.isin(ranked[:EXCERPT])]}), sentence


def _only(total: int, what: str, which: str) -> str:
    return f" Of {total:,} {what}, only the {min(total, EXCERPT)} {which} are drawn."
