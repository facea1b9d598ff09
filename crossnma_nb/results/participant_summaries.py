"""What results need from participants' rows, as small tables that are saved with a fit in place of the rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.model.families import Array
from crossnma_nb.results.cox import Cox
from crossnma_nb.results.mixes import condensed
from crossnma_nb.results.posterior import Posterior

FEWEST_AT_RISK = 5  # follow-up ends where fewer remain
FEWEST_EVENTS = 10  # for a test of proportional hazards
GRID_STEPS = 15
GROUPS_PER_ARM = 24


def round_times(end: float, most: int, least_step: float = 0.0) -> Array:
    """At most `most` multiples, up to `end`, of 1, 2 or 5 times a power of ten."""
    if end <= 0:
        return np.empty(0)
    least = max(end / (most + 1) * (1 + 1e-9), least_step * (1 - 1e-9))
    step = next(size for size in 10.0 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10]) if size >= least)
    return np.array([float(f"{step * k:.6g}") for k in range(1, int(end / step + 1e-9) + 1)])


def _rounded_down(time: float) -> float:
    if time <= 0:
        return 0.0
    unit = 10.0 ** (np.floor(np.log10(time)) - 1)
    return float(f"{np.floor(time / unit + 1e-9) * unit:.2g}")


def _follow_up(time: Array) -> float:
    """A round time that several people reach; or the time itself, if several share it."""
    end = float(np.sort(time)[-FEWEST_AT_RISK]) if len(time) >= FEWEST_AT_RISK else 0.0
    return end if np.sum(time == end) >= FEWEST_AT_RISK else _rounded_down(end)


def _kaplan_meier(time: Array, status: Array, grid: Array) -> pd.DataFrame:
    distinct, place, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = np.r_[np.cumsum(leaving[::-1])[::-1], 0]
    survival = np.r_[1, np.cumprod(1 - np.bincount(place, status) / at_risk[:-1])]
    table = pd.DataFrame(
        {
            "time": grid,
            "survival": survival[np.searchsorted(distinct, grid, "right")].round(3),
            "at_risk": at_risk[np.searchsorted(distinct, grid)],
        }
    )
    return table[table["at_risk"] >= FEWEST_AT_RISK]


def _periods(time: Array, status: Array, design: Array, arms: pd.Index) -> Iterator[dict[str, Any]]:
    """Each arm's log hazard ratio against the first, before and after about half of the events."""
    cut = _rounded_down(float(np.median(time[status == 1])))
    for period, kept, events in (("early", time >= 0, status * (time <= cut)), ("late", time > cut, status)):
        if not events[kept].any():
            continue
        beta, covariance = Cox.of(time[kept], events[kept], design[kept]).estimate()
        counts = events[kept] @ design[kept, : len(arms) - 1]
        for k, arm in enumerate(arms[1:]):
            if counts[k] and counts.sum() < events[kept].sum():
                estimate = {"effect": beta[k], "se": np.sqrt(covariance[k, k])}
                yield {"arm": arm, "versus": arms[0], "period": period, "cut": cut, **estimate}


def _event_times(fit: Posterior, network: Network, covariates: Array) -> dict[str, pd.DataFrame]:
    people, studies = network.participants, {}
    curves: dict[int, pd.DataFrame] = {}
    periods: list[dict[str, Any]] = []
    for label, rows in people.groupby(people["arm"].map(network.arms["study"]), sort=False).indices.items():
        time, status, arm = (people[name].to_numpy()[rows] for name in ("time", "outcome", "arm"))
        arms = network.arms.loc[np.unique(arm), "treatment"].map(fit.position).sort_values(kind="stable").index
        end, gaps = _follow_up(time), np.diff(np.unique(time))
        # A step no longer than the unit that times were recorded in would show them.
        grid = round_times(end, GRID_STEPS, 2 * gaps.min() if len(gaps) else 0)
        curves |= {each: _kaplan_meier(time[arm == each], status[arm == each], grid) for each in arms}
        statistic, freedom = np.nan, 0
        if status.sum() >= FEWEST_EVENTS and len(arms) > 1:
            varying = covariates[rows][:, np.ptp(covariates[rows], axis=0) > 0]
            varying = (varying - varying.mean(axis=0)) / varying.std(axis=0)
            given = (arm[:, None] == arms[1:].to_numpy()).astype(float)
            design = np.column_stack([given, varying, *(varying * own[:, None] for own in given.T)])
            statistic, freedom = Cox.of(time, status, design).drift(len(arms) - 1)
            periods += _periods(time, status, design, arms)
        studies[label] = {"follow_up": end, "events": int(status.sum()), "chi_squared": statistic, "df": freedom}
    return {
        "event_times": pd.DataFrame.from_dict(studies, orient="index").rename_axis("study"),
        "kaplan_meier": pd.concat(curves, names=["arm", None]).reset_index("arm").reset_index(drop=True),
        "periods": pd.DataFrame(periods, columns=["arm", "versus", "period", "cut", "effect", "se"]),
    }


def summarise_participants(fit: Posterior, network: Network) -> dict[str, pd.DataFrame]:
    """The tables of an integrated or time-to-event fit; none for any other.

    "covariates" has points that stand for each arm's people, indexed by `arm` and by how many `people` each
    stands for. Event times add "event_times", "kaplan_meier" and "periods".
    """
    has_times = network.measure == "HR" and len(network.participants) > 0
    if not (has_times or fit.copula):
        return {}
    names = [covariate.name for covariate in fit.settings.covariates]
    covariates = network.participant_covariates[names].to_numpy(float)
    index = []
    points: list[Array] = [np.empty((0, len(names)))]
    for arm, rows in network.participants.groupby("arm").indices.items():
        mix = condensed(covariates[rows], GROUPS_PER_ARM)
        index += [(arm, len(rows) * weight) for weight in mix.weights]
        points.append(mix.points)
    table = pd.DataFrame(np.concatenate(points), pd.MultiIndex.from_tuples(index, names=["arm", "people"]), names)
    return {"covariates": table} | (_event_times(fit, network, covariates) if has_times else {})
