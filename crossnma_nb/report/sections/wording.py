"""Small pieces of English that several sections need."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from crossnma_nb.formatting import interval_parts, listed, number, percent, tick
from crossnma_nb.model.options import BASELINE_RISK
from crossnma_nb.report.document import Paragraph

DESIGNS = {"rct": "Randomised", "nrs": "Non-randomised"}
FORMATS = {"participants": "Participants", "arms": "Arm results", "contrasts": "Contrasts"}
RATING_LABELS = {"low": "Low", "unclear": "Unclear", "high": "High", "": "Not rated"}

_PARAMETERS = {
    "effect": "Effect",
    "tau": "Between-study SD, τ",
    "interaction": "Interaction",
    "interaction_sd": "SD of interactions",
    "within": "Within-study interaction",
    "within_sd": "SD of within-study interactions",
    "between": "Between-study interaction",
    "between_sd": "SD of between-study interactions",
    "prognostic": "Prognostic slope",
    "prognostic_sd": "SD of prognostic slopes",
    "bias": "Mean bias against an inactive control",
    "bias_active": "Mean bias between active treatments",
    "bias_sd": "SD of bias between studies",
    "log_bias_ratio": "Log bias factor against an inactive control",
    "log_bias_ratio_active": "Log bias factor between active treatments",
    "log_bias_ratio_sd": "SD of the log bias factor",
    "bias_log_odds": "Log odds of bias at the covariate's mean",
    "bias_log_odds_slope": "Change in log odds of bias per SD of the covariate",
    "baseline_mean": "Mean baseline",
    "baseline_sd": "SD of baselines between studies",
}


def parameter_label(name: str) -> str:
    """A parameter in words: within[age, B] is the within-study interaction with age, B."""
    kind, bracket, rest = name.partition("[")
    label = _PARAMETERS.get(kind, kind)
    return label + (f"{' with' if 'interaction' in label.lower() else ':'} {rest[:-1]}" if bracket else "")


def covariate_label(name: str) -> str:
    return "the baseline level" if name == BASELINE_RISK else name


def in_prose(items: Iterable[object], most: int = 8) -> str:
    """A list such as "A, B and C", cut short if they are many."""
    words = [str(item) for item in items]
    return f"{listed(words[:-1], most)} and {words[-1]}" if 1 < len(words) <= most else listed(words, max(1, most - 1))


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def with_interval(row: pd.Series) -> str:
    """An estimate in a sentence, such as 0.68 (95% CrI 0.53 to 0.87)."""
    return "{} (95% CrI {} to {})".format(*interval_parts(row["median"], row["lower"], row["upper"]))


def probability(share: float) -> str:
    """A share of draws, which can show neither that something is certain nor that it is impossible."""
    return percent(min(max(share, 1e-6), 1 - 1e-6))


def rounded(value: float) -> str:
    """A covariate's value to four digits, with no trailing zeros: "40", "2015" or "0.4537"."""
    return tick(float(f"{value:.4g}")).replace(",", "")


def decimals(places: int) -> Any:
    """A column's format."""
    return lambda value: number(value, places)


def paragraphs(text: str) -> list[Paragraph]:
    """The authors' text, divided at its blank lines."""
    return [Paragraph(part.strip()) for part in text.replace("\r\n", "\n").split("\n\n") if part.strip()]
