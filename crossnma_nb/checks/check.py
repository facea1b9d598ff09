"""What every check gives back."""

import json
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from crossnma_nb.formatting import MISSING, number
from crossnma_nb.templating import environment

MOST_ROWS_SHOWN = 40


class NotAssessable(Exception):
    """Raised by a check that cannot be made. Its text completes "not assessable, because ..."."""


class DataUnavailable(NotAssessable):
    """The check could be made if the fit's data files were as they were."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Check:
    """One check's finding. It holds plain data only, so that it is saved with the fit.

    Attributes
    ----------
    sentence
        The finding; or "not assessable", and why.
    table, details
        The main table, and others by name. Effects are on the measure's own scale, such as odds ratios.
    concern
        Whether a report's summary must mention it.
    converged
        Whether all of its refits did.
    lacks_data
        Whether it waits for the fit's data files, or met an unexpected error. If so, asking again tries again.
    notes
        Assumptions, and refits that failed or were not made.
    results
        Its own keys at the top of results.json.
    """

    sentence: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    name: str = ""
    title: str = ""
    assessable: bool = True
    concern: bool = False
    converged: bool = True
    lacks_data: bool = False
    details: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    results: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """Its entry under `checks` in results.json."""
        flags = {name: getattr(self, name) for name in ("assessable", "concern", "converged")}
        rows = json.loads(self.table.to_json(orient="records", double_precision=15))
        return {"title": self.title, "sentence": self.sentence, **flags, "table": rows}

    def _shown(self) -> pd.DataFrame:
        def cell(value: Any) -> str:
            return MISSING if pd.isna(value) else number(value) if isinstance(value, float) else str(value)

        return self.table.head(MOST_ROWS_SHOWN).astype(object).map(cell)

    def _remarks(self) -> list[str]:
        more = len(self.table) - MOST_ROWS_SHOWN
        cut = [f"`.table` has {more:,} more rows."] if more > 0 else []
        return [*cut, *(note for note in self.notes if note != self.sentence)]

    def __repr__(self) -> str:
        table = [self._shown().to_string(index=False)] if len(self.table) else []
        return "\n".join([self.title, self.sentence, *table, *self._remarks()])

    def _repr_html_(self) -> str:
        template = environment().get_template("notebook/check.html")
        return template.render(check=self, table=self._shown(), remarks=self._remarks())
