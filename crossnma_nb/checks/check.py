"""What every check gives back."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Check:
    """One check's finding. It holds plain data only, so that it is saved with the fit."""

    name: str
    title: str
    sentence: str  # the finding; or "not assessable", and why
    table: pd.DataFrame
    assessable: bool = True
    concern: bool = False  # whether a report's summary must mention it
    converged: bool = True  # all of its refits
    details: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # for results.json and the report: assumptions, and refits that failed
    results: dict[str, Any] = field(default_factory=dict)  # its keys in results.json
