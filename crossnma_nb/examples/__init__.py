"""Bundled analyses, each with its data and their source."""

from __future__ import annotations  # or inspect.signature() fails on names that only mypy imports

from pathlib import Path
from typing import TYPE_CHECKING

from crossnma_nb.errors import InputError, suggestion

if TYPE_CHECKING:
    from crossnma_nb.analysis import Analysis

EXAMPLES = {
    "relapse": "Simulated: participant and aggregate data, randomised and not, with an effect modifier and bias.",
    "cattle": "26 trials of antibiotics for bovine respiratory disease (Hu et al. 2020, Table 1).",
    "smoking": "24 trials of counselling to stop smoking (Hasselblad 1998, by way of the R package metadat).",
    "parkinsons": "7 trials of dopamine agonists, continuous (Franchini et al. 2012, by way of metadat).",
    "survival": "Simulated: participants' times to an event in four trials.",
}


def example(name: str = "relapse") -> Analysis:
    """One of `EXAMPLES`, ready to fit."""
    from crossnma_nb.analysis import Analysis

    if name not in EXAMPLES:
        raise InputError(f"There is no example '{name}'. {suggestion(name, EXAMPLES)}")
    return Analysis.from_toml(Path(__file__).with_name(f"{name}.toml"))
