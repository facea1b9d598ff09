"""One fit as the sections see it: its tables, each computed once, and the words for its measure."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crossnma_nb.data import comparison_table, treatment_table
from crossnma_nb.formatting import percent
from crossnma_nb.model.options import BASELINE_RISK
from crossnma_nb.report.options import Report
from crossnma_nb.report.sections.wording import capital, covariate_label, in_prose, rounded
from crossnma_nb.results.baseline import absolute_values

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

MOST_DRAWN = 40  # treatments in a figure with a panel, row or column for each


@dataclass(frozen=True)
class Outcome:
    """`name` may be empty; `alone` is False in a report of several outcomes."""

    fit: Fit
    report: Report
    name: str
    alone: bool = True

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return self.fit.ranks()

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Against the reference, most favourable first, with a `verdict`: "better", "worse", "open" or "unbounded"."""
        table = self.fit.effects().sort_values("median", ascending=self.lower_is_better)
        verdicts = self.verdicts(table["lower"], table["upper"])
        return table.assign(verdict=verdicts.mask(table.index.isin(self.fit.unbounded()), "unbounded"))

    @cached_property
    def absolute(self) -> pd.DataFrame | None:
        return self.fit.absolute().loc[self.ranks.index] if self.fit.has_baseline else None

    @cached_property
    def treatments(self) -> pd.DataFrame:
        return treatment_table(self.fit.network)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The direct comparisons, those against the reference first."""
        return self.oriented(comparison_table(self.fit.network))

    def oriented(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Pairs in the order of the treatments, turned so that the reference is never the `treatment`."""
        flipped = pairs.assign(treatment=pairs["versus"], versus=pairs["treatment"])
        if "effect" in pairs:
            flipped["effect"] = -pairs["effect"]
        turned = pairs.mask(pairs["treatment"] == self.fit.reference, flipped)
        places = {name: place for place, name in enumerate(self.fit.treatments)}
        return turned.sort_values(["versus", "treatment"], key=lambda names: names.map(places), ignore_index=True)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return self.fit.parameters()

    @cached_property
    def drawn(self) -> list[str]:
        """The treatments that figures show, in order of rank: all, or in a large network the most studied."""
        if len(self.ranks) <= MOST_DRAWN:
            return list(self.ranks.index)
        others = self.treatments["studies"].drop(self.fit.reference).nlargest(MOST_DRAWN // 2 - 1).index
        return [name for name in self.ranks.index if name in others or name == self.fit.reference]

    @property
    def shortened(self) -> str:
        """For the caption of a figure of the `drawn` treatments."""
        if len(self.drawn) == len(self.ranks):
            return ""
        return (
            f" Of the {len(self.ranks)} treatments, only the reference and the {len(self.drawn) - 1} most "
            "studied are drawn."
        )

    def verdicts(self, lower: pd.Series, upper: pd.Series) -> pd.Series:
        """What each interval shows, on the measure's own scale."""
        below, above = ("better", "worse") if self.lower_is_better else ("worse", "better")
        return pd.Series("open", lower.index).mask(upper < self.null, below).mask(lower > self.null, above)

    @property
    def lower_is_better(self) -> bool:
        return self.fit.spec.model.better == "lower"

    @property
    def null(self) -> int:
        return int(self.fit.measure.is_ratio)

    @property
    def is_network(self) -> bool:
        return len(self.fit.treatments) > 2

    @property
    def is_random(self) -> bool:
        return "tau" in self.fit.parameter_draws

    @property
    def heading(self) -> str:
        """Of a column of effects."""
        return f"{capital(self.fit.measure.name)} (95% CrI)"

    def direction(self, favoured: str = "the treatment") -> str:
        side = "below" if self.lower_is_better else "above"
        return f"Values {side} {self.null} favour {favoured}."

    @property
    def conditions(self) -> str:
        """The sentence on the covariate values at which effects are given, if there are any."""
        indicators = {c for name in self.fit.network.levels for c in self.fit.network.columns_of(name)}
        values = [
            f"{percent(value)} {name}" if name in indicators else f"{covariate_label(name)} = {rounded(value)}"
            for name, value in self.fit.values_at().items()
        ]
        if (level := self.fit.values_at().get(BASELINE_RISK)) is not None and self.fit.measure.is_ratio:
            implied = absolute_values(np.array(level), self.fit.network, self.fit.spec.baseline)
            values[-1] += f" on the link scale, which is a {self.absolute_name} of {rounded(float(implied))}"
        return f"Effects are given at {in_prose(values)}." if values else ""

    @property
    def absolute_name(self) -> str:
        time, kind = self.fit.spec.baseline.time, self.fit.absolute_kind()
        return f"{kind} by time {time:g}" if time and kind == "risk" else kind
