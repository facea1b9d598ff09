"""Survival from participants' event times: each study's baseline hazard, with the network's hazard ratios."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.errors import InputError, refuse, suggestion
from crossnma_nb.formatting import listed
from crossnma_nb.model.families import Array
from crossnma_nb.options import as_list
from crossnma_nb.results import curves
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.mixes import Mix
from crossnma_nb.results.options import Survival
from crossnma_nb.results.participant_summaries import round_times
from crossnma_nb.results.populations import MOST_ESTIMATES, stored_mix
from crossnma_nb.results.study_model import StudyModel, effects_in, interactions
from crossnma_nb.results.summaries import SUMMARY, of_sorted

CURVE_STEPS = 40
CURVE_STRIDE = 4  # a drawn band needs fewer draws than a printed number
DIFFERENCE = {"median": "difference", "lower": "difference_lower", "upper": "difference_upper"}


def _draws_last(draws: Array) -> Array:
    """(chains, draws, quantities) -> (quantities, all draws)."""
    return np.ascontiguousarray(draws.reshape(draws.shape[0] * draws.shape[1], -1).T)


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalResults:
    """What `Fit.survival` returns. Survival is the share of a study's people who have not had the event."""

    fit: Estimate
    summaries: Mapping[str, pd.DataFrame]
    options: Survival

    @cached_property
    def follow_up(self) -> pd.Series:
        """For each study with a fitted hazard, the round time that at least five people reach."""
        return self.summaries["event_times"].loc[list(self.fit.knots), "follow_up"]

    @property
    def times(self) -> tuple[float, ...]:
        shortest = self.follow_up[self.follow_up >= self.follow_up.median() / 2].min()  # of all but the very short
        return tuple(sorted(set(self.options.times))) or tuple(round_times(shortest, 4).tolist())

    @property
    def horizon(self) -> float:
        return self.options.horizon or max(self.times, default=np.inf)

    @property
    def _most_studies(self) -> int:
        return max(1, MOST_ESTIMATES // len(self.fit.treatments))

    @property
    def notes(self) -> tuple[str, ...]:
        largest = (
            f"Reports and plots give survival and restricted means for the {self._most_studies} largest studies "
            "whose follow-up allows. results.json and `fit.survival()` have every study."
        )
        return (*self._follow_up_notes(), *[largest] * (len(self.follow_up) > self._most_studies))

    def _follow_up_notes(self) -> tuple[str, ...]:
        short = self.follow_up[self.follow_up < max([*self.times, self.horizon])]
        if short.empty:
            return ()
        ends = listed([f"{study} at {end:g}" for study, end in short.items()])
        action = (
            "are extrapolated, by keeping the study's last hazard constant"
            if self.options.extrapolate
            else "are not given; survival.extrapolate = true would keep the study's last hazard constant"
        )
        return (f"Follow-up ends in {ends}. Survival and restricted means after that {action}.",)

    def reaches(self, time: float) -> bool:
        """Whether any study gives results at that time."""
        return bool(np.isfinite(time) and (self.options.extrapolate or time <= self.follow_up.max()))

    @cached_property
    def _model(self) -> Callable[[str], StudyModel]:
        return cache(partial(StudyModel.of, self.fit))

    @cached_property
    def _arm_rows(self) -> dict[Any, Any]:
        return self.summaries["covariates"].groupby("arm").indices

    def _mix(self, arms: Iterable[int]) -> Mix:
        return stored_mix(self.summaries["covariates"].iloc[np.concatenate([self._arm_rows[arm] for arm in arms])])

    def largest(self, time: float) -> list[str]:
        """The studies that a report has room for, among those that give results at that time."""
        sizes = self.fit.network.arms.groupby("study")["n"].sum()
        return list(sizes[self._studies(None, time).index].nlargest(self._most_studies).index)

    def _studies(self, named: Sequence[str] | None, time: float) -> pd.Series:
        """The follow-up of the studies named, or of all, among those that give results at that time."""
        ends = self.follow_up[(self.follow_up >= time) | self.options.extrapolate]
        if named is None:
            return ends
        names, known = list(map(str, as_list(named))), self.follow_up.index
        refuse(f"No study '{name}' has event times. {suggestion(name, known)}" for name in names if name not in known)
        return ends[ends.index.isin(names)]

    def _rows(
        self, outcome: curves.Outcome, times: tuple[float, ...], against: int, ends: pd.Series
    ) -> Iterator[tuple[tuple[str, float], pd.DataFrame]]:
        fit, names = self.fit, pd.Index(self.fit.treatments, name="treatment")
        modifiers = np.stack([_draws_last(interactions(fit, k)) for k in range(len(names))])
        for label, end in ends.items():
            reached = [time for time in times if time <= end or self.options.extrapolate]
            study = self._model(str(label))
            parts = study.reference_levels(), effects_in(fit, study.mean), np.nan_to_num(study.prognostic_slopes())
            levels, effects, slopes = map(_draws_last, parts)
            spans = curves.spans_of(fit.knots[study.label], np.array(reached))
            draws = curves.averaged(outcome, spans, self._mix(study.arms.index), levels, effects, slopes + modifiers)
            for time, values in zip(reached, draws.swapaxes(0, 1), strict=True):
                own, differences = (of_sorted(np.sort(each)) for each in (values, values - values[against]))
                differences[against] = np.nan
                columns = dict(zip(SUMMARY, own.T, strict=True))
                columns |= {name: differences[:, SUMMARY.index(limit)] for limit, name in DIFFERENCE.items()}
                yield (study.label, time), pd.DataFrame({**columns, "extrapolated": time > end}, names)

    def _table(
        self, outcome: curves.Outcome, times: tuple[float, ...], versus: str | None, studies: Sequence[str] | None
    ) -> pd.DataFrame:
        first = min(times, default=np.inf)
        if not self.reaches(first) or (ends := self._studies(studies, first)).empty:
            raise InputError(" ".join(["No study's follow-up is that long.", *self._follow_up_notes()]))
        return pd.concat(dict(self._rows(outcome, times, self.fit.position(versus), ends)), names=["study", "time"])

    def at_times(self, *, versus: str | None = None, studies: Sequence[str] | None = None) -> pd.DataFrame:
        """Survival by study, time and treatment, and its `difference` from the reference's or `versus`'s."""
        return self._table(curves.surviving, self.times, versus, studies)

    def restricted_mean(self, *, versus: str | None = None, studies: Sequence[str] | None = None) -> pd.DataFrame:
        """The mean time free of the event up to the horizon, with the rows and columns of `at_times`."""
        return self._table(curves.restricted_mean, (self.horizon,), versus, studies)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        arms = self.fit.network.arms[["study", "treatment"]]
        repeat = arms.groupby(["study", "treatment"]).cumcount()
        arms = arms.assign(
            treatment=arms["treatment"].where(repeat == 0, arms["treatment"] + (repeat + 1).map(" ({})".format))
        )
        return arms.merge(table, left_index=True, right_on="arm").drop(columns="arm").reset_index(drop=True)

    def kaplan_meier(self) -> pd.DataFrame:
        """Each arm's Kaplan-Meier estimate and number at risk, at round times only."""
        return self._named(self.summaries["kaplan_meier"])

    def fitted(self, *, studies: Sequence[str] | None = None) -> pd.DataFrame:
        """Each arm's fitted curve, for its own people and with its study's own effects, up to its follow-up."""
        parts = []
        for label, end in self._studies(studies, 0).items():
            study, times = self._model(str(label)), np.linspace(0, end, CURVE_STEPS + 1)
            spans = curves.spans_of(self.fit.knots[study.label], times)
            for position, arm in enumerate(study.arms.index):
                mix = self._mix([arm])
                levels, slopes = (_draws_last(each[:, ::CURVE_STRIDE]) for each in study.fitted(position, mix.mean))
                [draws] = curves.averaged(curves.surviving, spans, mix, levels, np.zeros_like(levels[:1]), slopes[None])
                summary = dict(zip(SUMMARY, of_sorted(np.sort(draws)).T, strict=True))
                columns = {"survival": summary["median"], "lower": summary["lower"], "upper": summary["upper"]}
                parts.append(pd.DataFrame({"arm": arm, "time": times, **columns}))
        return self._named(pd.concat(parts, ignore_index=True))

    def results(self) -> dict[str, Any]:
        """Its entry in results.json."""

        def records(table: pd.DataFrame) -> list[dict[str, Any]]:
            return [{k: v for k, v in row.items() if v == v} for row in table.to_dict("records")]  # all but NaN

        has_times, has_mean = self.reaches(min(self.times, default=np.inf)), self.reaches(self.horizon)
        return {
            "follow_up": self.follow_up.to_dict(),
            "at_times": records(self.at_times().reset_index()) if has_times else [],
            "restricted_mean": records(self.restricted_mean().reset_index()) if has_mean else [],
            "kaplan_meier": records(self.kaplan_meier()),
        }

    def __repr__(self) -> str:
        times = listed([f"{time:g}" for time in self.times])
        about = f"Survival at {times} and its restricted mean up to {self.horizon:g}, in {listed(self.fit.knots)}."
        return "\n".join([about, *self.notes])
