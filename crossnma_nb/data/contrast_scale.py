"""Put contrasts on the link scale with a standard error, from ratios, logs and confidence intervals."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Measure
from crossnma_nb.data.roles import MEASURE_OF_NAME, stem
from crossnma_nb.data.sheet import Sheet

DIFFERENCES = ("MD", "SMD")
_LOG_BY_CONVENTION = ("diff", "te", "difference", "differences", "y", "yi")


def effect_columns(sheet: Sheet, measure: Measure) -> dict[str, str]:
    """Role -> a column, for those of `diff` and `ratio` that can hold this measure."""
    found = {}
    for role, column in sheet.roles.items():
        base = role.partition(".")[0]
        fits = role in sheet.recognition.stated or MEASURE_OF_NAME.get(stem(column), measure) == measure
        if fits and (base == "diff" or (base == "ratio" and measure not in DIFFERENCES)):
            found[base] = column
    return found


def read_contrasts(sheet: Sheet, mentions: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Complete `diff` and `se_diff`, and add `rounding`: how far rounding may have moved each `diff`."""
    columns = effect_columns(sheet, measure)
    mentions = mentions.assign(**{role: np.nan for role in ("diff", "ratio") if role not in columns})
    if mentions[["diff", "ratio"]].isna().all(axis=None):
        return mentions.assign(rounding=np.nan)
    if (
        "ratio" not in columns
        and measure not in DIFFERENCES
        and _holds_ratios(sheet, mentions, columns["diff"])
    ):
        mentions = mentions.assign(ratio=mentions["diff"], diff=np.nan)
    as_ratio = mentions["diff"].isna() & mentions["ratio"].notna()
    given = mentions["diff"].fillna(mentions["ratio"])
    rounding = given.map(_half_unit).groupby(mentions["study"]).transform("min")
    limits = mentions[["lower", "upper"]]
    # gemtc and others have one column of standard errors, for means and contrasts alike.
    se = mentions["se_diff"].fillna(mentions["se"].where(mentions["mean"].isna()))
    if mentions["ratio"].notna().any():
        _check_ratios(sheet, mentions, as_ratio)
        limits = np.log(limits.where(limits > 0))
        # Beside a ratio, a bare "SE" may not be that of the log, so an interval goes first.
        se = mentions["se_diff"].fillna(se.mask(as_ratio & limits.notna().all(axis=1)))
    diff = mentions["diff"].fillna(np.log(mentions["ratio"].where(mentions["ratio"] > 0)))
    width = (limits["upper"] - limits["lower"]).where(se.isna() & diff.notna())
    _check_intervals(sheet, mentions.assign(given=given), (diff - limits["lower"]) / width, width)
    se = se.fillna(width / (2 * NormalDist().inv_cdf(0.5 + sheet.data.confidence / 2)))
    if measure not in DIFFERENCES:
        rounding = rounding.clip(upper=0.05).mask(as_ratio, rounding.clip(upper=0.05) / mentions["ratio"])
    return mentions.assign(diff=diff, se_diff=se, rounding=rounding)


def _half_unit(value: float) -> float:
    """Half a unit in a value's last decimal place."""
    return np.nan if np.isnan(value) else 0.5 * 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])


def _holds_ratios(sheet: Sheet, mentions: pd.DataFrame, column: str) -> bool:
    """Whether the `diff` column holds ratios. Where the data leave that open, the user is asked."""
    if sheet.data.scale:
        return sheet.data.scale == "ratio"
    diff, lower, upper = mentions["diff"], mentions["lower"], mentions["upper"]
    if (diff < 0).any() or (lower < 0).any() or stem(column) in MEASURE_OF_NAME:
        return False
    off_centre_as_logs = (diff - (lower + upper) / 2).abs().sum()
    off_centre_as_ratios = (diff - np.sqrt((lower * upper).abs())).abs().sum()
    says_log = stem(column) in _LOG_BY_CONVENTION
    if not says_log or off_centre_as_ratios < off_centre_as_logs:
        sheet.findings.problems.append(
            f"{sheet.name}: no value of '{column}' is negative, so it could hold ratios or their logs. "
            'Set scale = "ratio" or scale = "log" in [data].'
        )
    return False


def _check_ratios(sheet: Sheet, mentions: pd.DataFrame, as_ratio: pd.Series) -> None:
    bad = mentions[(mentions[["ratio", "lower", "upper"]] <= 0).any(axis=1) & as_ratio]
    remedy = 'If the column holds logs, name it as `diff` in `columns` and set scale = "log".'
    sheet.flag(
        bad["row"],
        (f"the ratio {ratio:g} and its limits must be above 0. {remedy}" for ratio in bad["ratio"]),
    )
    bare = as_ratio & mentions["se"].notna() & mentions[["se_diff", "lower"]].isna().all(axis=1)
    if bare.any() and not sheet.data.scale:
        sheet.findings.problems.append(
            f"{sheet.name} gives ratios with standard errors, which could be those of the ratios or of their "
            'logs. If they are those of the logs, set scale = "ratio" in [data]; '
            "if not, give confidence limits."
        )
    if sheet.data.scale == "log" and as_ratio.any():
        sheet.findings.problems.append(
            f'{sheet.name}: scale = "log", but a column is named as a ratio. Name it as `diff` in `columns`.'
        )


def _check_intervals(sheet: Sheet, mentions: pd.DataFrame, position: pd.Series, width: pd.Series) -> None:
    """`position` is where the estimate lies in its interval: 0.5 in the middle."""
    is_reference = (width == 0) & (mentions["given"] == mentions["lower"]) & mentions["given"].isin([0, 1])
    bad = mentions[width.notna() & ~is_reference & ~((width > 0) & position.between(0.1, 0.9))]
    sheet.flag(
        bad["row"],
        (
            f"{row.given:g} is not near the middle of its interval, {row.lower:g} to {row.upper:g}. "
            "Check the three numbers, and that they are on one scale."
            for row in bad.itertuples()
        ),
    )
    sheet.findings.note_each(
        "These studies' intervals are lopsided, so the standard errors taken from them are rough: {}.",
        mentions["study"][(position - 0.5).abs() > 0.15],
    )
    if width.notna().any():
        sheet.findings.notes.append(
            f"Standard errors were worked out from {100 * sheet.data.confidence:g}% confidence intervals."
        )
