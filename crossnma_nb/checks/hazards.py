"""Whether hazards are proportional, in the studies that give participants' event times."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import RefitResults
from crossnma_nb.checks.tables import SIGNIFICANCE, p_clause
from crossnma_nb.formatting import counted, listed
from crossnma_nb.results.participant_summaries import FEWEST_EVENTS
from crossnma_nb.results.summaries import exponentiated

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

TOGETHER = "All studies together"


def applies(fit: Fit) -> bool:
    return "event_times" in fit.participant_summaries


def _periods(fit: Fit) -> pd.DataFrame:
    periods, arms = fit.participant_summaries["periods"], fit.network.arms
    effect, reach = periods["effect"].to_numpy(float), ndtri(1 - SIGNIFICANCE / 2) * periods["se"].to_numpy(float)
    table = periods.assign(
        study=periods["arm"].map(arms["study"]),
        treatment=periods["arm"].map(arms["treatment"]),
        versus=periods["versus"].map(arms["treatment"]),
        estimate=exponentiated(effect),
        lower=exponentiated(effect - reach),
        upper=exponentiated(effect + reach),
    ).sort_values("arm", kind="stable", ignore_index=True)
    return table[["study", "treatment", "versus", "period", "cut", "estimate", "lower", "upper"]]


def conclude(fit: Fit, results: RefitResults) -> Check:
    if not applies(fit):
        raise NotAssessable("no study gives participants' event times")
    studies = fit.participant_summaries["event_times"]
    table = studies.loc[studies["df"] > 0, ["events", "chi_squared", "df"]].reset_index()
    if not (tested := len(table)) or fit.participant_summaries["periods"].empty:
        raise NotAssessable(f"no study has {FEWEST_EVENTS} events, in more than one arm and at several times")
    if tested > 1:
        table.loc[tested] = [TOGETHER, *(table[name].sum() for name in ("events", "chi_squared", "df"))]
    table["p"] = chdtrc(table["df"].to_numpy(float), table["chi_squared"].to_numpy(float))
    flagged = table.iloc[np.flatnonzero(table["p"] < SIGNIFICANCE / len(table))]
    sentence = (
        f"In {counted(tested, 'study', 'studies')} with event times, no hazard ratio clearly changes with time "
        f"({p_clause(table['p'].iloc[-1])}{' over all' * (tested > 1)}). A small change could have been missed."
    )
    if len(flagged):
        named = listed([f"{row.study} ({p_clause(row.p)})" for row in flagged.itertuples()], 5)
        sentence = (
            f"Hazards are not proportional in {named.replace(TOGETHER, TOGETHER.lower())}. The hazard ratios are "
            "then averages over follow-up, and the fitted survival curves and restricted means may mislead."
        )
    others = fit.network.studies.index.difference(studies.index[studies["df"] > 0])
    note = f"Proportional hazards are assumed without a test where events are few or have no times: {listed(others)}."
    return Check(
        sentence=sentence,
        table=table,
        concern=bool(len(flagged)),
        details={"periods": _periods(fit)},
        notes=(note,) * bool(len(others)),
    )
