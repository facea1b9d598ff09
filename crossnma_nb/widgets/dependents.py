"""Options that lose their meaning when another changes, and are dropped with it."""

from collections.abc import Mapping
from typing import Any

from crossnma_nb.model.validation import BIAS_OPTIONS
from crossnma_nb.widgets.review import KINDS, Tables

SHEET_OPTION = {"aggregate": "sheet", "participants": "participant_sheet"}
COLUMNS_OPTION = {"aggregate": "aggregate_columns", "participants": "participant_columns"}
# What was said about one file is not known to be true of the next.
_ABOUT_A_FILE = {
    "aggregate": ("layout", "spread", "scale", "confidence", "multi_arm_correlation", "decimal", "encoding"),
    "participants": (),
}


def with_changes(before: Tables, table: str, changes: Mapping[str, Any]) -> Tables:
    """The tables with the changes made."""
    tables = {name: dict(values) for name, values in before.items()}
    if table == "data":
        _forget_files(tables, {kind: changes[kind] for kind in KINDS if kind in changes.keys() & before["data"]})
    elif table == "bias" and "method" in changes:
        read = BIAS_OPTIONS.get(changes["method"], ())
        tables["bias"] = {name: value for name, value in tables["bias"].items() if name in read}
    elif table == "model" and changes.get("measure", "SMD") != "SMD":
        tables["model"].pop("hedges", None)
    elif table == "regression" and "covariates" in changes:
        _forget_covariates(tables["regression"], changes["covariates"] or ())
    tables[table] |= changes
    return tables


def _forget_files(tables: dict[str, dict[str, Any]], replaced: Mapping[Any, Any]) -> None:
    for kind, origin in replaced.items():
        for name in (SHEET_OPTION[kind], COLUMNS_OPTION[kind], *_ABOUT_A_FILE[kind]):
            tables["data"].pop(name, None)
        # The next file may hold another outcome, and a wrong direction would turn every rank over.
        if origin is not None or not set(KINDS) <= set(tables["data"]):
            tables["model"].pop("better", None)
            tables["model"].pop("measure", None)


def _forget_covariates(regression: dict[str, Any], kept: tuple[str, ...]) -> None:
    if not kept:
        regression.clear()
    for option in ("center", "at", "population"):
        if isinstance(given := regression.get(option), dict):
            regression[option] = {name: value for name, value in given.items() if name.split("=")[0] in kept}
