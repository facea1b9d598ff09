"""Read an aggregate table of any layout into one row per arm.

A *mention* is one arm as one row gives it. A long file mentions each arm once; a file with a row per pair
mentions a multi-arm study's arms several times.
"""

from collections.abc import Iterator
from math import comb

import networkx as nx
import numpy as np
import pandas as pd

from crossnma_nb.data.arm_results import ARM_RESULTS, check_results, complete, outcome_role
from crossnma_nb.data.contrast_scale import read_contrasts
from crossnma_nb.data.contrasts import solve_contrasts
from crossnma_nb.data.naming import Treatments
from crossnma_nb.data.network import Measure
from crossnma_nb.data.roles import CONTRAST_ROLES, column_key
from crossnma_nb.data.sheet import Sheet
from crossnma_nb.data.traits import read_traits
from crossnma_nb.formatting import listed

RESULTS = ["events", "n", "mean", "sd", "se", "exposure", "time"]
_OCCASIONS = ("outcome", "endpoint", "timepoint", "time", "visit", "week", "weeks", "month", "months", "year")


def read_aggregate(sheet: Sheet, measure: Measure, names: Treatments) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The checked arms, and the mentions with the `arm` that each belongs to."""
    mentions = _mentions(sheet, measure, names)
    mentions = read_contrasts(sheet, mentions, measure)
    mentions["format"] = _formats(sheet, mentions, measure)
    is_contrast = mentions["format"] == "contrasts"
    mentions.loc[is_contrast, [role for role in RESULTS if role != "n"]] = np.nan
    mentions.loc[~is_contrast, ["diff", "se_diff", "baseline", "baseline_variance"]] = np.nan
    mentions["arm"] = _identify_arms(sheet, mentions)
    arms = mentions.groupby("arm").first()
    arms["excluded"] = arms["label"].isin(names.excluded)
    solved = solve_contrasts(sheet, mentions[is_contrast], set(arms.index[arms["excluded"]]))
    arms = arms.join(solved)[~arms["excluded"]]
    _check_repeats(sheet, arms)
    arms = check_results(sheet, arms, measure)
    return arms, mentions[["row", "slot", "study", "label", "arm"]]


def _mentions(sheet: Sheet, measure: Measure, names: Treatments) -> pd.DataFrame:
    wanted = [*ARM_RESULTS[measure], *CONTRAST_ROLES, "se", "baseline", "baseline_variance", "arm_count"]
    if not (sheet.has("diff") or sheet.has("ratio")):
        wanted = [*ARM_RESULTS[measure], "arm_count"]
    parts = []
    for place, slot in enumerate(sheet.slots, 1):
        part = pd.DataFrame({"row": sheet.cells.index, "slot": slot, "place": place})
        part["study"] = sheet.study.to_numpy(object)
        part["label"] = [names.spelling.get(label, "") for label in sheet.treatments(slot)]
        for role in [*RESULTS, *CONTRAST_ROLES, "baseline", "baseline_variance", "arm_count"]:
            column = _column(sheet, role, slot) if role in wanted else None
            part[role] = sheet.numbers(column, whole=role in ("events", "n")) if column else np.nan
        parts.append(part)
    mentions = pd.concat(parts).sort_values(["row", "slot"], ignore_index=True)
    return _in_use(sheet, mentions)


def _column(sheet: Sheet, role: str, slot: int) -> str | None:
    of_the_pair = role in CONTRAST_ROLES or (role == "se" and f"se.{slot}" not in sheet.roles)
    if sheet.recognition.layout == "pairs" and of_the_pair and slot != sheet.slots[0]:
        return None  # a pair's contrast is its first treatment against its second
    if role in ("sd", "se") and role == sheet.data.spread and not sheet.has(role):
        return sheet.column("spread", slot)
    return sheet.column(role, slot)


def _in_use(sheet: Sheet, mentions: pd.DataFrame) -> pd.DataFrame:
    """Drop the spare arms of a wide file, and refuse results that have no treatment."""
    has_result = mentions[["events", "mean", "diff", "ratio"]].notna().any(axis=1)
    named = mentions["label"] != ""
    spare = pd.Series(False, mentions.index)
    if sheet.recognition.layout == "wide":
        spare = (mentions["place"] > mentions["arm_count"]) | (~named & ~has_result)
        found = (~spare | (named & has_result)).groupby(mentions["row"]).transform("sum")
        wrong = mentions.assign(found=found)[mentions["arm_count"].notna() & (found != mentions["arm_count"])]
        wrong = wrong.drop_duplicates("row")
        sheet.flag(
            wrong["row"],
            (
                f"it is said to have {row.arm_count:g} arms, but has {row.found}. Correct either."
                for row in wrong.itertuples()
            ),
        )
        repeated = sheet.study[sheet.study.duplicated()]
        remedy = "Delete a repeated row, or give different studies different names."
        sheet.flag(repeated.index, (f"the study has a row already. {remedy}" for _ in repeated))
    nameless = mentions[~named & ~spare]
    remedy = 'Name it, or delete the row. If it is really called NA, set rename = { NA = "its full name" }.'
    sheet.flag(nameless["row"], (f"an arm has no treatment. {remedy}" for _ in nameless.index))
    return mentions[named & ~spare].copy()


def _formats(sheet: Sheet, mentions: pd.DataFrame, measure: Measure) -> np.ndarray:
    """Whether each mention's study is analysed from its arms or from its contrasts."""
    study = mentions["study"]
    has_contrasts = mentions["diff"].notna().groupby(study).transform("any")
    has_arms = complete(mentions, measure).groupby(study).transform("all")
    # Published hazard ratios use the times of events, and those of observational studies are adjusted.
    better_as_contrasts = study.isin(_non_randomised(sheet, mentions)) | (measure == "HR")
    as_contrasts = has_contrasts & (~has_arms | better_as_contrasts)
    both = has_contrasts & has_arms
    sheet.findings.note_each(
        "These studies have both arm results and contrasts, and their arm results were used: {}. "
        f'To use the contrasts, set columns = {{ {outcome_role(measure)} = "" }}.',
        study[both & ~as_contrasts],
    )
    sheet.findings.note_each(
        "These studies have both arm results and contrasts, and their contrasts were used: {}.",
        study[both & as_contrasts],
    )
    return np.where(as_contrasts, "contrasts", "arms")


def _non_randomised(sheet: Sheet, mentions: pd.DataFrame) -> list[str]:
    if not sheet.has("design") or mentions["diff"].isna().all():
        return []
    designs = read_traits(sheet, mentions)["design"]
    return list(designs.index[designs == "nrs"])


def _identify_arms(sheet: Sheet, mentions: pd.DataFrame) -> pd.Series:
    """Number the arms, giving one number to an arm that several pairs repeat."""
    if sheet.recognition.layout != "pairs":
        return pd.Series(np.arange(len(mentions)), mentions.index)
    keys = mentions[["study", "label", *RESULTS]].copy()
    keys.loc[mentions["format"] == "contrasts", "n"] = np.nan
    keys["twin"] = keys.assign(row=mentions["row"]).duplicated()
    arms = keys.groupby(list(keys), dropna=False, sort=False).ngroup()
    problems = dict(_pair_problems(mentions.assign(arm=arms)))
    sheet.flag(list(problems), problems.values())
    return arms


def _pair_problems(mentions: pd.DataFrame) -> Iterator[tuple[int, str]]:
    studies: dict[str, dict[int, dict[int, str]]] = {}
    for study, row, arm, label in mentions[["study", "row", "arm", "label"]].itertuples(index=False):
        studies.setdefault(study, {}).setdefault(row, {})[arm] = label
    for rows in studies.values():
        seen: dict[frozenset[int], int] = {}
        for row, pair in rows.items():
            if (first := seen.setdefault(frozenset(pair), row)) != row:
                yield row, f"it repeats the pair of row {first}, which would count it twice. Delete one row."
        # Every pair being there shows that the arms are one study's, even if two share a treatment.
        if len(seen) < comb(len(frozenset().union(*seen)), 2):
            yield from _mismatched_pairs(rows)


def _mismatched_pairs(rows: dict[int, dict[int, str]]) -> Iterator[tuple[int, str]]:
    remedy = "Give each arm's whole results in every row, and different studies different names."
    if not nx.is_connected(nx.Graph([(row, label) for row, pair in rows.items() for label in pair.values()])):
        yield max(rows), f"some of the study's pairs share no arm with the others. {remedy}"
    arm_of: dict[str, int] = {}
    for row, pair in rows.items():
        for arm, label in pair.items():
            if arm_of.setdefault(label, arm) != arm:
                yield row, f"the results of {label} differ from those in the study's other rows. {remedy}"


def _check_repeats(sheet: Sheet, arms: pd.DataFrame) -> None:
    arms = arms[~arms["study"].isin(sheet.findings.faulty)]
    reported = arms[arms[["events", "mean", "diff"]].notna().any(axis=1)]
    copies = reported[reported.duplicated(["study", "label", *RESULTS, "diff", "se_diff"])]
    sheet.flag(
        copies["row"],
        (
            f"{label} is there twice with the same results, which is double counting. Delete one."
            for label in copies["label"]
        ),
    )
    _check_one_result_each(sheet, arms[~arms["study"].isin(sheet.findings.faulty)])


def _check_one_result_each(sheet: Sheet, arms: pd.DataFrame) -> None:
    """Arms may share a treatment, but rows for several outcomes or visits would count people twice."""
    repeated = arms.duplicated(["study", "label"], keep=False)
    twins = arms[repeated]
    remedy = "Keep one result for each arm, and give different studies different names."
    for column in (name for name in sheet.cells if column_key(name) in _OCCASIONS):
        values = twins.assign(value=sheet.labels(column).loc[twins["row"]].to_numpy(object))
        values = values[values["value"] != ""].drop_duplicates(["study", "label", "value"])
        others = values[values.duplicated(["study", "label"])].drop_duplicates("study")
        sheet.flag(
            others["row"], (f"{label} has rows for more than one '{column}'. {remedy}" for label in others["label"])
        )
    doubled = repeated.groupby(arms["study"]).all()
    if doubled.sum() > max(1, len(doubled) / 2) and sheet.findings.faulty.isdisjoint(twins["study"]):
        sheet.findings.problems.append(
            f"{sheet.name}: most studies ({listed(doubled.index[doubled], 5)}) have several rows for each "
            f"treatment, as if the file held several outcomes or visits. {remedy}"
        )
