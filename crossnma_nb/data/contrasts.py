"""Turn a study's contrasts into a level and a variance for each arm, whichever arms they were against.

Contrasts that share an arm have that arm's variance as their covariance, so levels and variances hold all
that the contrasts do, and any arm can then be made the baseline.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from crossnma_nb.data.sheet import Sheet

SE_TOLERANCE = 0.1  # the relative misfit allowed between a given standard error and the arms' variances
_ASSUME = "set multi_arm_correlation = 0.5 in [data] to assume that its arms are equally precise"


class Contrast(NamedTuple):
    arm: int
    versus: int
    diff: float
    se: float
    rounding: float


class Unusable(Exception):
    """Why a study's contrasts cannot be used."""


def solve_contrasts(sheet: Sheet, mentions: pd.DataFrame, excluded: set[int]) -> pd.DataFrame:
    """Arm -> `level` and `variance`, for the arms that have an outcome."""
    studies: dict[str, list[Any]] = {}
    for mention in mentions.itertuples():
        studies.setdefault(mention.study, []).append(mention)
    solved: dict[int, tuple[float, float]] = {}
    problems, assumed = {}, []
    for study, rows in studies.items():
        if study in sheet.findings.faulty or sum(arm not in excluded for arm in {row.arm for row in rows}) < 2:
            solved |= {row.arm: (0.0, np.nan) for row in rows}
            continue
        try:
            contrasts, variances = _contrasts(rows, sheet.recognition.layout)
            contrasts = _without(contrasts, excluded)
            if _needs_assumption(contrasts, variances):
                variances = _assumed_variance(contrasts, sheet.data.multi_arm_correlation)
                assumed.append(study)
            solved |= _solve(contrasts, variances, {row.arm: row.label for row in rows})
        except Unusable as reason:
            problems[rows[0].row] = str(reason)
    sheet.flag(list(problems), problems.values())
    sheet.findings.note_each(
        f"A correlation of {sheet.data.multi_arm_correlation} between contrasts was assumed in: {{}}.", assumed
    )
    return pd.DataFrame(list(solved.values()), list(solved), ["level", "variance"], dtype=float)


def _contrasts(rows: Sequence[Any], layout: str) -> tuple[list[Contrast], dict[int, float]]:
    """A study's contrasts, and the baseline arm's variance if it is given."""
    if layout == "pairs":
        pairs = [(row, other) for row, other in zip(rows[::2], rows[1::2], strict=True) if not np.isnan(row.diff)]
    else:
        baseline = _baseline(rows, layout)
        pairs = [(row, baseline) for row in rows if row is not baseline and not np.isnan(row.diff)]
    for row, other in pairs:
        if not row.se_diff > 0:
            found = "no standard error" if np.isnan(row.se_diff) else f"a standard error of {row.se_diff:g}"
            raise Unusable(
                f"{row.label} against {other.label} has {found}. Give one above 0, or both confidence limits."
            )
    contrasts = [Contrast(row.arm, other.arm, row.diff, row.se_diff, row.rounding) for row, other in pairs]
    if len(contrasts) < 2 or (hub := _hub(contrasts)) is None:
        return contrasts, {}
    stated = {row.baseline_variance for row in rows if not np.isnan(row.baseline_variance)}
    if layout != "pairs" and baseline.se_diff != 0 and not np.isnan(baseline.se_diff):
        stated = {baseline.se_diff * abs(baseline.se_diff)}
    if len(stated) > 1:
        raise Unusable("its rows give different variances for the baseline arm. Give one.")
    return contrasts, {hub: stated.pop()} if stated else {}


def _baseline(rows: Sequence[Any], layout: str) -> Any:
    candidates = [row for row in rows if np.isnan(row.diff) or (row.diff == 0 and not row.se_diff > 0)]
    if len(candidates) == 1 or (layout == "wide" and candidates and candidates[0] is rows[0]):
        return candidates[0]
    if not candidates:
        raise Unusable("its contrasts have no baseline arm. Add that arm, with an empty contrast.")
    raise Unusable(
        f"{' and '.join(row.label for row in candidates[:5])} have no contrast, so any of them could be the "
        "baseline arm. Leave only the baseline's empty, and delete arms that have no result."
    )


def _arms(contrasts: Sequence[Contrast]) -> list[int]:
    return sorted({arm for contrast in contrasts for arm in contrast[:2]})


def _hub(contrasts: Sequence[Contrast]) -> int | None:
    """The arm that every contrast has, if there is one."""
    return min(set.intersection(*(set(contrast[:2]) for contrast in contrasts)), default=None)


def _joins(contrasts: Sequence[Contrast], arms: Sequence[int]) -> bool:
    return _arms(contrasts) == list(arms) and nx.is_connected(nx.Graph([contrast[:2] for contrast in contrasts]))


def _without(contrasts: list[Contrast], excluded: set[int]) -> list[Contrast]:
    """Drop the contrasts of excluded arms, unless the other arms are compared only through them."""
    kept = [contrast for contrast in contrasts if excluded.isdisjoint(contrast[:2])]
    others = [arm for arm in _arms(contrasts) if arm not in excluded]
    return kept if kept and len(kept) < len(contrasts) and _joins(kept, others) else contrasts


def _needs_assumption(contrasts: Sequence[Contrast], variances: dict[int, float]) -> bool:
    return len(contrasts) > 1 and not variances and _hub(contrasts) is not None


def _assumed_variance(contrasts: Sequence[Contrast], correlation: float | None) -> dict[int, float]:
    hub = _hub(contrasts)
    if correlation is None or hub is None:
        raise Unusable(
            f"it has {len(contrasts) + 1} arms, and the covariance of its contrasts cannot be "
            f"worked out. Give "
            f"the baseline arm's own standard error (with a row per pair, every pair), or {_ASSUME}."
        )
    return {hub: correlation * float(np.exp(np.mean([2 * np.log(contrast.se) for contrast in contrasts])))}


def _solve(
    contrasts: Sequence[Contrast], known: dict[int, float], labels: dict[int, str]
) -> dict[int, tuple[float, float]]:
    if len(contrasts) == 1:
        arm, versus, diff, se, _ = contrasts[0]
        return {arm: (diff / 2, se**2 / 2), versus: (-diff / 2, se**2 / 2)}
    arms = _arms(contrasts)
    design = np.array([[(arm == contrast.arm) - (arm == contrast.versus) for arm in arms] for contrast in contrasts])
    diffs, ses, roundings = np.array([contrast[2:] for contrast in contrasts]).T
    sums = np.vstack([np.abs(design), *([arm == given for arm in arms] for given in known)])
    variances, _, rank, _ = np.linalg.lstsq(sums, [*ses**2, *known.values()])
    if rank < len(arms) or not _joins(contrasts, arms):
        raise Unusable(
            f"it has {len(arms)} arms but only {len(contrasts)} of their pairs, so the covariance of its "
            f"contrasts cannot be worked out. Give every pair; or give each arm against the same "
            f"one, and {_ASSUME}."
        )
    inverse = np.linalg.pinv(design)
    levels = inverse @ diffs
    misfit = np.eye(len(contrasts)) - design @ inverse
    fallback = f"or keep only the contrasts against one arm and {_ASSUME}"
    if (np.abs(misfit @ diffs) > np.abs(misfit) @ roundings + 1e-6 * ses).any():
        raise Unusable(
            f"its contrasts ({', '.join(f'{diff:g}' for diff in diffs[:10])}) do not add up: A "
            f"against C must be "
            f"A against B plus B against C. Check their signs and values, {fallback}."
        )
    if variances.min() < -1e-9 * ses.min() ** 2 or np.sort(variances)[1] <= 1e-9 * ses.min() ** 2:
        raise Unusable(
            f"its standard errors ({', '.join(f'{se:g}' for se in ses[:10])}) imply a negative variance for "
            f"{labels[arms[variances.argmin()]]}: a contrast's variance is the sum of its two "
            f"arms'. Check them, " + ("and the baseline arm's." if known else f"{fallback}.")
        )
    if (np.abs(np.sqrt(np.abs(np.abs(design) @ variances)) / ses - 1) > SE_TOLERANCE).any():
        raise Unusable(f"no variances of its arms give these pairs' standard errors. Check them, {fallback}.")
    return dict(zip(arms, zip(levels, variances.clip(min=0), strict=True), strict=True))


def against_first_arm(arms: pd.DataFrame) -> pd.DataFrame:
    """Set `diff` and `se_diff` from levels and variances, with each study's first arm as its baseline."""
    studies = arms.groupby("study", sort=False)
    is_baseline = ~arms["study"].duplicated()
    diff = (arms["level"] - studies["level"].transform("first")).mask(is_baseline)
    own = arms["variance"].where(studies["study"].transform("size") > 2)
    variance = (arms["variance"] + studies["variance"].transform("first")).mask(is_baseline, own)
    return arms.assign(diff=diff.map(_trimmed), se_diff=np.sqrt(variance).map(_trimmed))


def _trimmed(value: float) -> float:
    """Without the last digits, where the arithmetic's own error lies, a value is as it was typed."""
    return float(f"{value:.12g}") + 0.0
