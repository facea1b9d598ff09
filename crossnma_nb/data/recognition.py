"""Decide a table's layout and which column plays each role."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from crossnma_nb.data.findings import listed
from crossnma_nb.data.labels import fold, tidy
from crossnma_nb.data.numerals import is_missing, readings
from crossnma_nb.data.roles import ARM_ROLES, CONTRAST_ROLES, TRAITS, applies, column_key, meaning
from crossnma_nb.data.settings import Data, Kind, Layout
from crossnma_nb.data.table import Table


@dataclass(frozen=True)
class Recognition:
    """Role -> column. In wide and pairs layouts an arm's roles are numbered: "events.1", "events.2"."""

    layout: Layout
    roles: dict[str, str]
    doubts: dict[str, str]  # role -> the question to ask, if the analysis needs that role
    stated: frozenset[str]  # the roles that the user gave


def find_column(cells: pd.DataFrame, name: str) -> str | None:
    """The column of this name, or the only one that differs from it just in case and punctuation."""
    if name in cells:
        return name
    alike = [column for column in cells if column_key(column) == column_key(name)]
    return alike[0] if len(alike) == 1 else None


def stated_columns(data: Data, kind: Kind) -> dict[str, str]:
    """The user's mapping for one file."""
    return data.columns | (data.aggregate_columns if kind == "aggregate" else data.participant_columns)


def recognise(table: Table, data: Data, kind: Kind) -> Recognition:
    """Take the user's word for the roles that they gave, and find the rest by name."""
    cells = table.cells
    wanted = {role: name for role, name in stated_columns(data, kind).items() if applies(role, kind)}
    stated = {role: found for role, name in wanted.items() if name and (found := find_column(cells, name))}
    candidates = defaultdict(list)
    for column in cells:
        if column not in stated.values() and (found_role := meaning(column, kind)):
            role, rank = found_role
            if role not in stated and "" not in (wanted.get(role), wanted.get(role.partition(".")[0])):
                candidates[role].append((rank, column))
    roles, doubts = dict(stated), {}
    for role, ranked in candidates.items():
        roles[role], *rivals = _contenders(cells, role, sorted(ranked, key=lambda pair: pair[0]))
        if rivals:
            doubts[role] = (
                f"{table.name}: the columns {listed(map(repr, [roles[role], *rivals]))} could "
                f"each be `{role}`. "
                f'Say which, as in columns = {{ "{role}" = "{roles[role]}" }}.'
            )
    if kind == "participants":
        if "study" not in stated and column_key(roles.get("study", "")) == "id":
            sample = cells[roles["study"]].head(20_000)
            if 2 * sample.nunique() > len(sample):  # the people's own numbers
                del roles["study"]
        return Recognition("long", roles, doubts, frozenset(stated))
    layout = data.layout or _layout(cells, roles)
    return Recognition(layout, _fitted(cells, roles, layout, set(stated)), doubts, frozenset(stated))


def _contenders(cells: pd.DataFrame, role: str, ranked: list[tuple[int, str]]) -> list[str]:
    """The best column for a role, then any others that are as likely and hold something else."""
    is_label = role.partition(".")[0] in ("study", "treatment")
    if len(ranked) == 1:
        return [ranked[0][1]]
    ranked = [pair for pair in ranked if not _missing(cells[pair[1]].head(2000)).all()] or ranked
    if is_label or ranked[0][0] == 0:
        ranked = [pair for pair in ranked if pair[0] == ranked[0][0]]
    columns = [column for _, column in ranked]
    if is_label:  # names rather than their codes
        columns = [column for column in columns if not _all_numbers(cells[column])] or columns
    first = _texts(cells[columns[0]])
    return [columns[0], *(column for column in columns[1:] if _texts(cells[column]) != first)]


def _texts(column: pd.Series) -> list[str]:
    return [tidy(cell) for cell in column.head(2000)]


def _missing(column: pd.Series) -> pd.Series:
    return pd.Series([is_missing(cell) for cell in column], column.index, dtype=bool)


def _all_numbers(column: pd.Series) -> bool:
    return all(readings(cell) or is_missing(cell) for cell in _texts(column))


def arm_numbers(roles: dict[str, str]) -> list[int]:
    """The numbers of the arms that have a treatment column."""
    return sorted(int(role.partition(".")[2]) for role in roles if role.startswith("treatment."))


def _layout(cells: pd.DataFrame, roles: dict[str, str]) -> Layout:
    arms = arm_numbers(roles)
    effects = [roles[role] for role in ("diff", "ratio") if role in roles]
    results_by_arm = any("." in role and not role.startswith("treatment.") for role in roles)
    if len(arms) < 2 or ("treatment" in roles and not results_by_arm and not effects):
        # Long contrasts leave a row of each study without an effect, which a row per pair does not.
        filled = any(_missing(cells[column]).mean() < 0.25 for column in effects if "versus" in roles)
        return "pairs" if filled else "long"
    if len(arms) > 2:
        return "wide"
    studies = [fold(tidy(cell)) for cell in cells[roles["study"]]] if "study" in roles else []
    return "pairs" if effects or "" in studies or len(set(studies)) < len(studies) else "wide"


def _fitted(cells: pd.DataFrame, roles: dict[str, str], layout: Layout, stated: set[str]) -> dict[str, str]:
    """Only the roles that the layout can use, with a `y` that is a contrast called `diff`."""
    if layout == "long":
        roles = {
            role: name
            for role, name in roles.items()
            if "." not in role and role not in ("versus", "arm_count")
        }
        if "mean" not in stated and _is_contrast_y(cells, roles):
            roles["diff"] = roles.pop("mean")
        return roles
    if layout == "pairs" and len(arm_numbers(roles)) < 2 and "versus" in roles:
        renamed = {"treatment": "treatment.1", "versus": "treatment.2"}
        roles = {renamed.get(role, role): name for role, name in roles.items()}
    arms = arm_numbers(roles)
    if arms and f"mean.{arms[0]}" not in roles and not any(role.startswith("diff.") for role in roles):
        roles = {role.replace("mean.", "diff."): name for role, name in roles.items()}
    # An unnumbered n or mean here is the whole study's, which no arm may take for its own.
    shared = {"study", "time", "baseline", "baseline_variance", *TRAITS}
    shared |= {"arm_count"} if layout == "wide" else {*CONTRAST_ROLES, "se"}
    numbered = (*ARM_ROLES, "time", "favoured", *(CONTRAST_ROLES if layout == "wide" else ()))
    usable = shared | {f"{role}.{arm}" for role in numbered for arm in arms}
    return {role: name for role, name in roles.items() if role in usable}


def _is_contrast_y(cells: pd.DataFrame, roles: dict[str, str]) -> bool:
    """multinma calls both means and contrasts `y`; contrasts are empty on exactly one row of each study."""
    if "diff" in roles or "study" not in roles or column_key(roles.get("mean", "")) != "y":
        return False
    studies = pd.Series([fold(tidy(cell)) or None for cell in cells[roles["study"]]], cells.index).ffill()
    return bool(_missing(cells[roles["mean"]]).groupby(studies).sum().eq(1).all())
