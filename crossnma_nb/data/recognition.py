"""Decide a table's layout and which column plays each role."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from crossnma_nb.data.labels import fold, tidy
from crossnma_nb.data.numerals import is_missing, readings
from crossnma_nb.data.roles import (
    ARM_ROLES,
    CONTRAST_ROLES,
    RESULT_ROLES,
    TRAITS,
    applies,
    column_key,
    is_qualified,
    meaning,
    occasion,
)
from crossnma_nb.data.settings import Data, Kind, Layout
from crossnma_nb.data.table import Table
from crossnma_nb.data.trait_words import evident_trait, names_other_designs
from crossnma_nb.formatting import listed

_LAST_RESORT = 1000  # the rank of a column that is known by its cells
_OUTCOME_WORDS = ("yes", "no", "y", "n", "true", "false", "event", "censored")


@dataclass(frozen=True)
class Recognition:
    """Role -> column. In wide and pairs layouts an arm's roles are numbered: "events.1", "events.2"."""

    layout: Layout
    roles: dict[str, str]
    doubts: dict[str, str]  # role -> the question to ask, if the analysis needs that role
    stated: frozenset[str]  # the roles that the user gave
    person: str | None  # not among the roles, whose columns are listed in reports and copied into archives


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
    settled = {*stated, *(role for role, name in wanted.items() if not name)}
    roles, questions = dict(stated), {}
    for role, ranked in _candidates(table, kind, set(stated.values())).items():
        if role not in settled and wanted.get(role.partition(".")[0]) != "":
            columns = _contenders(cells, role, ranked, kind)
            roles[role] = columns[0]
            questions[columns[0]] = _question(role, columns, kind)
    if "design" not in settled:
        questions |= _settle_design(table, roles)
    questions |= {name: ask for name, ask in _mismatched_spreads(roles, stated) if not questions.get(name)}
    if kind == "participants":
        layout: Layout = "long"
        _settle_id(cells, roles, settled)
    else:
        layout = data.layout or _layout(cells, roles)
        roles = _fitted(cells, roles, layout, set(stated))
    doubts = {role: f"{table.name}: {questions[name]}" for role, name in roles.items() if questions.get(name)}
    person = roles.pop("person", None)
    return Recognition(layout, roles, doubts, frozenset(stated), person)


def _candidates(table: Table, kind: Kind, taken: set[str]) -> dict[str, list[tuple[int, str]]]:
    """Role -> the ranks and names of the columns that could play it, best first."""
    candidates = defaultdict(list)
    for column in (column for column in table.cells if column not in taken):
        found = meaning(column, kind)
        if not (found and found[0] in TRAITS) and (trait := evident_trait(table, column)):
            found = trait, _LAST_RESORT
        if found:
            candidates[found[0]].append((found[1], column))
    return {
        role: sorted(ranked, key=lambda pair: (is_qualified(pair[1], kind), pair[0]))
        for role, ranked in candidates.items()
    }


def _contenders(cells: pd.DataFrame, role: str, ranked: list[tuple[int, str]], kind: Kind) -> list[str]:
    """The best column for a role, then any others that could play it and hold something else."""
    base = role.partition(".")[0]
    if len(ranked) == 1:
        return [ranked[0][1]]
    ranked = [pair for pair in ranked if not _missing(cells[pair[1]].head(2000)).all()] or ranked
    if base in RESULT_ROLES:  # a column of prose, as "Participants" often is, is no rival
        ranked = [ranked[0], *(pair for pair in ranked[1:] if _has_results(cells[pair[1]], kind))]
    elif base in ("study", "treatment", "person") or ranked[0][0] == 0:
        ranked = [pair for pair in ranked if pair[0] == ranked[0][0]]
    else:
        ranked = [pair for pair in ranked if pair[0] != _LAST_RESORT] or ranked
    columns = [column for _, column in ranked]
    if base in ("study", "treatment"):  # names rather than their codes
        columns = [column for column in columns if not _all_numbers(cells[column])] or columns
    first = _texts(cells[columns[0]])
    return [columns[0], *(column for column in columns[1:] if _texts(cells[column]) != first)]


def _question(role: str, columns: list[str], kind: Kind) -> str:
    """What to ask before the first of these columns is used; "" if nothing."""
    qualified = is_qualified(columns[0], kind)
    if len(columns) > 1:
        return _ask(f"the columns {listed(map(repr, columns))}", role, "..." if qualified else columns[0])
    if qualified:
        return _ask(f"the brackets in {columns[0]!r} may change its meaning, so it or another", role, "...")
    return ""


def _ask(subject: str, role: str, example: str) -> str:
    return f'{subject} could each be `{role}`. Say which, as in columns = {{ "{role}" = "{example}" }}.'


def _mismatched_spreads(roles: dict[str, str], stated: dict[str, str]) -> Iterator[tuple[str, str]]:
    """A column and a question for each spread, such as "SD change", that is not of its mean's occasion."""
    for role, name in roles.items():
        base, dot, arm = role.partition(".")
        mean = roles.get(f"mean{dot}{arm}")
        if base in ("sd", "se") and role not in stated and mean and occasion(name) not in ("", occasion(mean)):
            yield name, _ask(f"{name!r} may not be the spread of {mean!r}, so it or another", role, "...")


def _settle_design(table: Table, roles: dict[str, str]) -> dict[str, str]:
    """Drop an empty design column; without one, ask about any other column that names designs."""
    if "design" in roles and all(map(is_missing, table.cells[roles["design"]].unique())):
        del roles["design"]
    unused = () if "design" in roles else (name for name in table.cells if name not in roles.values())
    for name in unused:
        if names_other_designs(table, name):
            roles["design"] = name
            subject = f"{name!r} names non-randomised designs, so it, or no column at all,"
            return {name: _ask(subject, "design", name) + ' For no column, give the name "".'}
    return {}


def _settle_id(cells: pd.DataFrame, roles: dict[str, str], settled: set[str]) -> None:
    """A participant file's `id` labels either its studies or its people."""
    name = next((name for name in cells if column_key(name) == "id"), None)
    if name is None:
        return
    sample = cells.head(20_000)
    if roles.get("study") == name and "study" not in settled and 2 * sample[name].nunique() > len(sample):
        del roles["study"]
    if name not in roles.values() and "person" not in {*roles, *settled} and {"study", "treatment"} <= {*roles}:
        arms = [sample[roles["study"]], sample[roles["treatment"]]]
        if sample[name].groupby(arms, observed=True, sort=False).nunique().gt(1).any():
            roles["person"] = name


def _has_results(column: pd.Series, kind: Kind) -> bool:
    words = _OUTCOME_WORDS if kind == "participants" else ()
    return any(readings(text) or fold(text) in words for text in _texts(column))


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
        roles = {role: name for role, name in roles.items() if "." not in role and role not in ("versus", "arm_count")}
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
