"""Put contrasts on the link scale with a standard error, from ratios, logs and confidence intervals."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Measure
from crossnma_nb.data.roles import MEASURE_OF_NAME, percentage_named, stem
from crossnma_nb.data.settings import Data
from crossnma_nb.data.sheet import Sheet
from crossnma_nb.formatting import listed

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
    if "ratio" not in columns and measure not in DIFFERENCES and _holds_ratios(sheet, mentions, columns["diff"]):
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
    if width.notna().any():
        level = _confidence(sheet)
        se = se.fillna(width / (2 * NormalDist().inv_cdf(0.5 + level / 200)))
        sheet.findings.notes.append(f"Standard errors were worked out from {level:g}% confidence intervals.")
    if measure not in DIFFERENCES:
        rounding = rounding.clip(upper=0.05).mask(as_ratio, rounding.clip(upper=0.05) / mentions["ratio"])
    return mentions.assign(diff=diff, se_diff=se, rounding=rounding)


def _confidence(sheet: Sheet) -> float:
    """The intervals' level in percent: the one in the columns' names, or else the `confidence` option."""
    option = round(100 * sheet.data.confidence, 6)
    names = (name for role, name in sheet.roles.items() if role.startswith(("lower", "upper", "diff", "ratio")))
    named = {name: level for name in names if (level := percentage_named(name)) is not None}
    levels = sorted(set(named.values()))
    if len(levels) == 2 and sum(levels) == 100:  # percentiles, as in 2.5% and 97.5%
        levels = [levels[1] - levels[0]]
    if not levels:
        return option
    columns = f"{sheet.name}: the names of {listed(map(repr, named))}"
    if len(levels) > 1 or levels[0] <= 50:
        sheet.findings.problems.append(f"{columns} do not give one confidence level. Correct them.")
        return option
    if levels[0] != option and sheet.data.confidence != Data.model_fields["confidence"].default:
        sheet.findings.problems.append(
            f"{columns} give {levels[0]:g}% intervals, but confidence = {sheet.data.confidence:g}. "
            "Correct the names, or `confidence` in [data]."
        )
    return levels[0]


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
    sheet.flag(bad["row"], (f"the ratio {ratio:g} and its limits must be above 0. {remedy}" for ratio in bad["ratio"]))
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
