"""Whether the files have the columns that an analysis needs."""

from collections.abc import Sequence
from typing import get_args

from crossnma_nb.data.arm_results import SUFFICIENT, needs
from crossnma_nb.data.contrast_scale import effect_columns
from crossnma_nb.data.findings import Findings
from crossnma_nb.data.network import Measure
from crossnma_nb.data.participants import TIME_ROLE
from crossnma_nb.data.recognition import find_column
from crossnma_nb.data.roles import LAYOUTS, ROLES, applies
from crossnma_nb.data.settings import Data
from crossnma_nb.data.sheet import Sheet
from crossnma_nb.errors import suggestion
from crossnma_nb.formatting import listed

MEASURES: tuple[Measure, ...] = get_args(Measure)


def check_stated_columns(sheets: Sequence[Sheet], data: Data, covariates: Sequence[str], findings: Findings) -> None:
    """Every role that the user gave must exist, and its column must be in a file that can use it."""
    options = {"columns": sheets} | {
        "aggregate_columns" if sheet.kind == "aggregate" else "participant_columns": [sheet] for sheet in sheets
    }
    for option, targets in options.items():
        for role, column in getattr(data, option).items():
            is_role = applies(role, "aggregate") or applies(role, "participants")
            name = role.removesuffix("_sd")
            if not (is_role or name in covariates or any(name in sheet.cells for sheet in sheets)):
                findings.problems.append(f"{option}: '{role}' is not a role or a covariate. {suggestion(role, ROLES)}")
                continue
            users = [sheet for sheet in targets if not is_role or applies(role, sheet.kind)]
            if column and users and not any(find_column(sheet.cells, column) for sheet in users):
                names = [name for sheet in users for name in sheet.cells]
                findings.problems.append(
                    f"{option}: there is no column '{column}' for `{role}`. {suggestion(column, names):.300}"
                )


def has_labels(sheet: Sheet) -> bool:
    """Whether the rows' studies and treatments can be told; if not, that is recorded."""
    layout, before = sheet.recognition.layout, len(sheet.findings.problems)
    if sheet.cells.empty:
        sheet.findings.problems.append(f"{sheet.name} has no rows of data. Save or export it again.")
        return False
    if not sheet.has("study") and layout != "wide":
        sheet.lacks("the study", "study")
    if layout == "long" and not sheet.has("treatment"):
        sheet.lacks("the treatment", "treatment")
    elif layout != "long" and len(sheet.slots) < 2:
        sheet.lacks(f"each arm's treatment, which {LAYOUTS[layout]} needs", '"treatment.1"')
    elif layout == "pairs" and len(sheet.slots) > 2:
        sheet.findings.problems.append(f'{sheet.name} has more than two arms in a row. Set layout = "wide".')
    return len(sheet.findings.problems) == before


def allows(sheet: Sheet, measure: Measure) -> bool:
    """Whether the sheet has the columns for a measure."""
    if sheet.kind == "participants":
        return sheet.has("outcome") and sheet.has(TIME_ROLE.get(measure, "outcome"))

    def has(role: str) -> bool:
        return sheet.has(role) or (role == (sheet.data.spread or "sd") and sheet.has("spread"))

    return bool(effect_columns(sheet, measure)) or any(all(map(has, roles)) for roles in SUFFICIENT[measure])


def check_columns(sheet: Sheet, measure: Measure) -> None:
    """Record the columns that the measure needs and the sheet lacks."""
    if not has_labels(sheet):
        return
    if allows(sheet, measure):
        vague = sheet.has("spread") and not (sheet.has("sd") or sheet.has("se") or sheet.data.spread)
        if vague and measure in ("MD", "SMD"):
            sheet.findings.problems.append(
                f"{sheet.name}: '{sheet.column('spread', sheet.slots[0])}' could hold standard deviations or "
                'standard errors. Set spread = "sd" or spread = "se" in [data].'
            )
        return
    if sheet.kind == "participants":
        role = TIME_ROLE[measure] if sheet.has("outcome") else "outcome"
        sheet.lacks(f"each participant's {role}", role)
        return
    role = next(role for role in SUFFICIENT[measure][0] if not sheet.has(role))
    sheet.lacks(
        f"`{role}`: {measure} needs {needs(measure)}, or contrasts", role if sheet.slots == [0] else f'"{role}.1"'
    )
    if others := [other for other in MEASURES if allows(sheet, other)]:
        sheet.findings.problems[-1] += f" As they stand, they allow the measures {listed(others)}."
