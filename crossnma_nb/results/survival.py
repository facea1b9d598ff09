"""Survival from participants' event times: each study's baseline hazard, with the network's hazard ratios."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.errors import InputError, refuse, suggestion
from crossnma_nb.formatting import listed
from crossnma_nb.model.families import Array
from crossnma_nb.options import as_list
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.mixes import Mix
from crossnma_nb.results.options import Survival
from crossnma_nb.results.participant_summaries import round_times
from crossnma_nb.results.populations import MOST_ESTIMATES, stored_mix
from crossnma_nb.results.study_model import StudyModel, effects_in, interactions
from crossnma_nb.results.summaries import by_treatment, exponentiated, summarise

CURVE_STEPS = 40
CURVE_STRIDE = 4  # a drawn band needs fewer draws than a printed number
DIFFERENCE = {"median": "difference", "lower": "difference_lower", "upper": "difference_upper"}


def _spans(knots: tuple[float, ...], times: Array) -> Array:
    """(pieces, times): how long is spent in each piece by each time."""
    edges = np.r_[0, knots, np.inf][:, None]
    return np.clip(times, edges[:-1], edges[1:]) - edges[:-1]


def _single(logs: Array) -> Array:
    """Exponentials in single precision, which is three times as fast and right to six digits."""
    return np.exp(np.clip(logs.astype(np.float32), -40, 40))


def _log_hazards(spans: Array, levels: Array) -> Array:
    return np.log(np.maximum(exponentiated(levels) @ spans, 1e-300))


def _surviving(spans: Array, levels: Array, shifts: Array) -> Array:
    return np.exp(-_single(_log_hazards(spans, levels))[..., None] * _single(shifts)[:, None])


def _restricted_mean(spans: Array, levels: Array, shifts: Array) -> Array:
    """The area under each piece is exact."""
    ratios, spans = _single(shifts), spans[:, 0]
    alive, area = np.ones_like(ratios), np.zeros_like(ratios)
    for piece in np.flatnonzero(spans):
        half = _single(levels[:, [piece]] + np.log(spans[piece] / 2))
        # 1 - exp(-2x) is 2 tanh(x) / (1 + tanh(x)), which NumPy does much faster than `expm1`.
        lost = np.tanh(half * ratios)
        lost *= alive / (1 + lost)
        area += lost * (float(spans[piece]) / half)
        alive -= 2 * lost
    return (area / ratios)[:, None]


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

    def _mix(self, arms: Any) -> Mix:
        people = self.summaries["covariates"]
        return stored_mix(people[people.index.get_level_values("arm").isin(arms)])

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
        self, outcome: Callable[..., Array], times: tuple[float, ...], versus: str | None, ends: pd.Series
    ) -> Iterator[tuple[tuple[str, float], pd.DataFrame]]:
        fit, against = self.fit, self.fit.position(versus)
        for label, end in ends.items():
            reached = [time for time in times if time <= end or self.options.extrapolate]
            study = StudyModel.of(fit, str(label))
            mix, slopes = self._mix(study.arms.index), np.nan_to_num(study.prognostic_slopes())
            levels, effects = study.reference_levels(), effects_in(fit, study.mean)
            of_spans = partial(outcome, _spans(fit.knots[study.label], np.array(reached)))
            draws = [
                mix.average(of_spans, levels + effects[..., [k]], slopes + interactions(fit, k))
                for k in range(len(fit.treatments))
            ]
            for time, values in zip(reached, np.moveaxis(np.stack(draws, axis=-1), 2, 0), strict=True):
                own, differences = (
                    summarise(by_treatment(each, fit.treatments), "treatment")
                    for each in (values, values - values[..., [against]])
                )
                differences = differences[list(DIFFERENCE)].rename(columns=DIFFERENCE).drop(fit.treatments[against])
                yield (study.label, time), own.join(differences).assign(extrapolated=time > end)

    def _table(
        self, outcome: Callable[..., Array], times: tuple[float, ...], versus: str | None, studies: Sequence[str] | None
    ) -> pd.DataFrame:
        first = min(times, default=np.inf)
        if not self.reaches(first) or (ends := self._studies(studies, first)).empty:
            raise InputError(" ".join(["No study's follow-up is that long.", *self._follow_up_notes()]))
        return pd.concat(dict(self._rows(outcome, times, versus, ends)), names=["study", "time"])

    def at_times(self, *, versus: str | None = None, studies: Sequence[str] | None = None) -> pd.DataFrame:
        """Survival by study, time and treatment, and its `difference` from the reference's or `versus`'s."""
        return self._table(_surviving, self.times, versus, studies)

    def restricted_mean(self, *, versus: str | None = None, studies: Sequence[str] | None = None) -> pd.DataFrame:
        """The mean time free of the event up to the horizon, with the rows and columns of `at_times`."""
        return self._table(_restricted_mean, (self.horizon,), versus, studies)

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

    def fitted(self) -> pd.DataFrame:
        """Each arm's fitted curve, for its own people and with its study's own effects, up to its follow-up."""
        parts = []
        for label, end in self.follow_up.items():
            study, times = StudyModel.of(self.fit, str(label)), np.linspace(0, end, CURVE_STEPS + 1)
            outcome = partial(_surviving, _spans(self.fit.knots[study.label], times))
            for position, arm in enumerate(study.arms.index):
                mix = self._mix([arm])
                levels, slopes = (draws[:, ::CURVE_STRIDE] for draws in study.fitted(position, mix.mean))
                limits = np.quantile(mix.average(outcome, levels, slopes), [0.5, 0.025, 0.975], axis=(0, 1))
                columns = dict(zip(("survival", "lower", "upper"), limits, strict=True))
                parts.append(pd.DataFrame({"arm": arm, "time": times, **columns}))
        return self._named(pd.concat(parts, ignore_index=True))

    def results(self) -> dict[str, Any]:
        """Its entry in results.json."""

        def records(table: pd.DataFrame) -> list[dict[str, Any]]:
            return [{k: v for k, v in row.items() if pd.notna(v)} for row in table.to_dict("records")]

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
