"""What each measure needs of an arm, and the values that cannot be."""

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Measure
from crossnma_nb.data.sheet import Sheet

ARM_RESULTS: dict[Measure, tuple[str, ...]] = {
    "OR": ("events", "n"),
    "RR": ("events", "n"),
    "MD": ("mean", "sd", "se", "n"),
    "SMD": ("mean", "sd", "se", "n"),
    "IRR": ("events", "exposure", "n"),
    "HR": ("events", "n", "time"),
}
# Any one of a measure's sets of roles is enough.
SUFFICIENT: dict[Measure, tuple[tuple[str, ...], ...]] = {
    "OR": (("events", "n"),),
    "RR": (("events", "n"),),
    "MD": (("mean", "sd", "n"), ("mean", "se")),
    "SMD": (("mean", "sd", "n"), ("mean", "se", "n")),
    "IRR": (("events", "exposure"),),
    "HR": (("events", "n"),),
}


def outcome_role(measure: Measure) -> str:
    return ARM_RESULTS[measure][0]


def needs(measure: Measure) -> str:
    """The measure's needs in words, such as "mean, sd and n, or mean and se"."""
    return ", or ".join(f"{', '.join(roles[:-1])} and {roles[-1]}" for roles in SUFFICIENT[measure])


def complete(arms: pd.DataFrame, measure: Measure) -> pd.Series:
    """Whether each arm has all that the measure needs."""
    enough = [arms[list(roles)].notna().all(axis=1) for roles in SUFFICIENT[measure]]
    return pd.concat(enough, axis=1).any(axis=1)


def check_results(sheet: Sheet, arms: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Record impossible values, leave out arms without an outcome, and complete `sd` and `se`."""
    unread = arms["study"].isin(sheet.findings.faulty)  # an unreadable cell is NaN, and is reported already
    by_arm = arms["format"] == "arms"
    silent = arms[outcome_role(measure)].isna().where(by_arm, arms["level"].isna()) & ~unread
    sheet.findings.note_each(
        "Arms without an outcome were left out: {}.", arms["label"][silent] + " in " + arms["study"][silent]
    )
    arms, expected = arms[~silent].copy(), (by_arm & ~unread)[~silent]

    def flag(bad: pd.Series, problem: str) -> None:
        found = arms[bad]
        sheet.flag(found["row"], (problem.format(arm=arm) for arm in found.itertuples()))

    remedy = "Fill in what is missing, or exclude the study."
    flag(
        expected & ~complete(arms, measure), f"{{arm.label}} is incomplete: {measure} needs {needs(measure)}. {remedy}"
    )
    for role, least in (("events", 0), ("n", 2 if measure == "SMD" else 1)):
        flag(
            (arms[role] < least) | ((arms[role] - arms[role].round()).abs() > 1e-9),
            f"{{arm.label}} has {role} = {{arm.{role}:.12g}}, which must be a whole number, {least} or more. "
            "Give the count, not a mean, a percentage or a code for missing.",
        )
        arms[role] = arms[role].round()
    for role in ("sd", "se", "exposure", "time"):
        flag(arms[role] <= 0, f"{{arm.label}} has {role} = {{arm.{role}:.12g}}, which must be above 0. Correct it.")
    if measure != "IRR":
        flag(
            (arms["events"] > arms["n"]) & (arms["n"] > 0),
            "{arm.label} has {arm.events:.12g} events among {arm.n:.12g} participants. Are the two swapped? "
            "If people can have several events, use the measure IRR.",
        )
    if arms["time"].notna().any():
        arms["time"] = arms["time"].fillna(_study_time(arms))
        flag(expected & arms["time"].isna(), "{arm.label} has no follow-up time. Give it for every study or for none.")
    root_n = np.sqrt(arms["n"].where(arms["n"] > 0))
    mismatch = arms["sd"] / root_n / arms["se"]
    flag(
        (mismatch > 2) | ((mismatch > 0) & (mismatch < 0.5)),
        "{arm.label} has sd = {arm.sd:g} and se = {arm.se:g}, which disagree for n = {arm.n:g}. Keep the right one.",
    )
    arms["se"], arms["sd"] = arms["se"].fillna(arms["sd"] / root_n), arms["sd"].fillna(arms["se"] * root_n)
    if measure == "MD":
        _note_small_deviations(sheet, arms)
    return arms


def _study_time(arms: pd.DataFrame) -> pd.Series:
    """A follow-up given once for a study is that of all its arms."""
    times = arms.groupby("study")["time"]
    return times.transform("first").where(times.transform("count") == 1)


def _note_small_deviations(sheet: Sheet, arms: pd.DataFrame) -> None:
    """A standard error copied as a standard deviation is the commonest slip in extracted data."""
    if arms["sd"].notna().any():
        share = arms["sd"] / arms["sd"].median()
        suspect = (share < 0.25) & (share * np.sqrt(arms["n"].abs())).between(0.5, 2)
        sheet.findings.note_each(
            "These studies' standard deviations are so small that they may be standard errors: {}.",
            arms["study"][suspect],
        )
