"""How long each tool runs on each problem.

Lengths are fixed, so that a seed repeats a run. They keep warm-up a minor share and the whole benchmark
near a quarter of an hour.
"""

from typing import NamedTuple

CHAINS = 2  # the fewest that give an R-hat; more would only add warm-up to the tools' times


class Length(NamedTuple):
    """Iterations per chain. For node splitting they apply to each model."""

    warmup: int
    draws: int


_USUAL = {"crossnma": (1_000, 10_000), "gemtc": (1_000, 10_000), "multinma": (250, 1_000), "textbook": (1_000, 10_000)}
_SMALL = {"crossnma": (1_000, 40_000), "gemtc": (1_000, 40_000), "multinma": (300, 2_500), "textbook": (1_000, 40_000)}
_LENGTHS = {
    "cattle": _SMALL,
    "smoking": _SMALL,
    "smoking_splits": {"gemtc": (500, 10_000), "multinma": (150, 750)},
    "thrombolytics_splits": {"gemtc": (300, 2_700), "multinma": (150, 600)},
    "cipriani2009": {
        "crossnma": (2_000, 35_000),
        "gemtc": (2_000, 20_000),
        "multinma": (250, 2_000),
        "textbook": (2_000, 40_000),
    },
    "300_trials": {
        "crossnma": (500, 6_000),
        "gemtc": (200, 1_500),  # most of its time goes on initial values, whatever the length
        "multinma": (150, 500),
        "textbook": (500, 8_000),
    },
    "ms": {"crossnma": (1_000, 10_000), "multinma": (150, 600), "textbook": (1_000, 12_000)},
    "ms_age": {"crossnma": (1_000, 10_000), "textbook": (1_000, 12_000)},
    "12000_participants": {"crossnma": (150, 850), "textbook": (150, 850)},
    "psoriasis": {"multinma": (150, 650)},
}


def length(tool: str, problem: str, effort: float = 1.0) -> Length:
    """Return the run's length for a tool on the problem of that name, scaled by `effort`."""
    warmup, draws = (_USUAL | _LENGTHS.get(problem, {}))[tool]
    return Length(max(100, round(warmup * min(effort, 1))), max(100, round(draws * effort)))
