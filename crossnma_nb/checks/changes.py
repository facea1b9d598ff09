"""What a refit changes: which intervals cross the null, and whether the top rank moves.

A change counts only where the two fits differ by more than Monte Carlo error.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import MOST_PAIRED, RefitResult, RefitResults, result_of
from crossnma_nb.checks.tables import SIGNIFICANCE, as_measure, comparison_names
from crossnma_nb.formatting import counted, listed, number
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import INTERVAL

MAIN, WITHOUT = "Main analysis", "Without "
STANDARD_ERRORS = 2.0
NOTABLE_SHIFT, LARGE_SHIFT = 1.0, 2.0  # in SDs; the larger is to the end of the main interval
BORDERLINE = "borderline"
CHANGES = ("now includes no effect", "now excludes no effect", "reverses")


def sides(effects: pd.DataFrame) -> pd.Series:
    """Where each interval lies: 1 above no effect, -1 below, 0 across, and NaN if too near to tell."""
    tail, limit = np.minimum(effects["p_positive"], 1 - effects["p_positive"]), SIGNIFICANCE / 2
    noise = np.minimum(STANDARD_ERRORS * np.sqrt(limit * (1 - limit) / effects["ess"]), 0.9 * limit)
    return (np.sign(effects["median"]) * (tail < limit)).where((tail - limit).abs() > noise)


def as_printed(effects: pd.DataFrame) -> pd.Series:
    """Where each interval lies, however near it comes to no effect: 2 above, -2 below, 0 across."""
    return np.sign(effects["lower"]) + np.sign(effects["upper"])


def verdicts(main: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    """How each of the same comparisons changes. It is borderline if the fits differ by Monte Carlo error alone."""
    before, after = as_printed(main), as_printed(other)
    noise = STANDARD_ERRORS * np.sqrt(sum(t["p_positive"] * (1 - t["p_positive"]) / t["ess"] for t in (main, other)))
    cases = [before == after, (main["p_positive"] - other["p_positive"]).abs() <= noise, after == 0, before == 0]
    return np.select(cases, ["", BORDERLINE, *CHANGES[:2]], CHANGES[2])


def every_pair(result: RefitResult) -> pd.DataFrame:
    """The effects against `versus`, then the other pairs; indexed by treatment and versus."""
    own = result.effects.assign(versus=result.versus).set_index("versus", append=True)
    return pd.concat([own, result.others]) if len(result.others) else own


def new_best(before: RefitResult, after: RefitResult) -> str | None:
    """The treatment that clearly takes the top rank, among those that both estimate."""

    def is_above(result: RefitResult, first: str, second: str) -> bool:
        ranks = result.ranks.loc[[first, second]]
        noise = STANDARD_ERRORS * ranks["sd"].sum() / np.sqrt(result.effects["ess"].min())
        return bool(ranks["mean_rank"].diff().iloc[1] > noise)

    old, new = (
        next(name for name in one.ranks.index if name in other.ranks.index)
        for one, other in ((before, after), (after, before))
    )
    return new if after.converged and is_above(before, old, new) and is_above(after, new, old) else None


def _counterparts(fit: Estimate, results: RefitResults) -> dict[Any, RefitResult]:
    """The main fit as each refit sees it: the same reference, and ranks among the same treatments."""
    views = {
        name: (result.versus, frozenset(result.ranks.index) & frozenset(fit.treatments))
        for name, result in results.items()
    }
    made = {view: result_of(fit, *view) for view in set(views.values()) if view[0] in fit.treatments}
    return {name: made[view] for name, view in views.items() if view in made and len(view[1]) > 1}


def effect_rows(fit: Estimate, results: RefitResults, mains: Mapping[Any, RefitResult] | None = None) -> pd.DataFrame:
    """Each `analysis`'s effects, with their `change` of conclusion and their `shift` in the main fit's SDs.

    A pair that is not against the reference is included where its conclusion changes in some analysis.
    """
    parts = []
    for name, main in (mains or _counterparts(fit, results)).items():
        result, before, after = results[name], every_pair(main), every_pair(results[name])
        shared = before.index.intersection(after.index)
        before, own = before.loc[shared], after.loc[shared]
        rows = as_measure(fit, after[INTERVAL]).assign(
            analysis=name, shift=(own["median"] - before["median"]) / before["sd"]
        )
        found = verdicts(before, own) if result.converged else ""
        rows["change"] = pd.Series(found, shared).reindex(rows.index, fill_value="")
        parts.append(rows.assign(is_main=np.arange(len(rows)) < len(result.effects)).reset_index())
    if not parts:
        raise NotAssessable("no refit has a comparison in common with the main analysis")
    table = pd.concat(parts, ignore_index=True)
    changes = table["change"].isin(CHANGES).groupby(comparison_names(table)).transform("any")
    columns = ["analysis", "treatment", "versus", *INTERVAL, "shift", "change"]
    return table.loc[table["is_main"] | changes, columns].reset_index(drop=True)


def _summary_row(fit: Estimate, result: RefitResult, main: RefitResult, effects: pd.DataFrame) -> dict[str, Any]:
    changes = effects[effects["change"].isin(CHANGES)]
    return {
        "changes": "; ".join(comparison_names(changes) + " " + changes["change"]),
        "borderline": "; ".join(comparison_names(effects)[effects["change"] == BORDERLINE]),
        "largest_shift": effects["shift"].abs().max(),
        "best": result.ranks.index[0],
        "best_moves": new_best(main, result) is not None,
        "lost": ", ".join(name for name in fit.treatments if name not in result.ranks.index),
        **result.tau(),
        "converged": result.converged,
    }


def what_changes(
    fit: Estimate, results: RefitResults, subject: str, notes: tuple[str, ...] = (), main: str = MAIN
) -> Check:
    """A sensitivity check, from refits keyed by their names. `subject` opens its sentence; `main` names the fit."""
    results = {main: result_of(fit), **results}
    mains = _counterparts(fit, results)
    if len(mains) < 2:
        raise NotAssessable("no refit has a comparison in common with the main analysis")
    effects = effect_rows(fit, results, mains)
    table = pd.DataFrame(
        {"analysis": name, **_summary_row(fit, results[name], mains[name], rows)}
        for name, rows in effects.groupby("analysis", sort=False)
    )
    settled = effects[effects["analysis"].isin([main, *table["analysis"][table["converged"]]])]
    sentence = f"{subject}, {_interval_clause(fit, effects, len(table) > 2)}. {_rank_sentence(table)}"
    sentence += _shift_sentence(settled)
    return Check(
        sentence=sentence,
        table=table,
        concern=bool(table["changes"].any() or table["best_moves"].any() or settled["shift"].abs().max() > LARGE_SHIFT),
        details={"effects": effects},
        notes=notes,
    )


def no_change(fit: Estimate) -> str:
    scope = f" against {fit.reference}" * (len(fit.treatments) > MOST_PAIRED)
    return f"no 95% interval{scope} clearly changes whether it includes no effect"


def _analyses(names: Collection[str]) -> str:
    """A few names of refits, with one "without" for studies that are each left out."""
    if all(name.startswith(WITHOUT) for name in names):
        studies = listed([name.removeprefix(WITHOUT) for name in names], 3)
        return f"without {'any one of ' * (len(names) > 1)}{studies}"
    return listed(names, 3)


def _interval_clause(fit: Estimate, effects: pd.DataFrame, name_refits: bool) -> str:
    effects = effects.assign(comparison=comparison_names(effects))
    changes = effects[effects["change"].isin(CHANGES)].groupby(["comparison", "change"], sort=False)["analysis"]
    named = [
        f"{comparison} {change}" + (f" ({_analyses(names)})" if name_refits else "")
        for (comparison, change), names in changes
    ]
    clause = no_change(fit)
    if named:
        more = f"; and {counted(len(named) - 4, 'other change')}" if len(named) > 4 else ""
        clause = f"the 95% interval of {'; '.join(named[:4])}{more}"
    near = effects.loc[effects["change"] == BORDERLINE, "comparison"].unique()
    if len(near := [name for name in near if name not in {key[0] for key in changes.groups}]):
        clause += f". {fragile(near)}"
    return clause


def fragile(comparisons: Iterable[str]) -> str:
    names = listed(comparisons, 4)
    return f"The conclusion is fragile for {names}: a limit sits on no effect, and falls on either side"


def _shift_sentence(effects: pd.DataFrame) -> str:
    """An estimate may move far while its interval stays on one side. The main fit's rows come first."""
    names, largest = comparison_names(effects), effects["shift"].abs().idxmax()
    first = names.index[names == names[largest]][0]
    if abs(effects.loc[largest, "shift"]) < NOTABLE_SHIFT or effects.loc[first, "shift"]:
        return ""
    before, after = map(number, effects.loc[[first, largest], "median"])
    return f" The largest move is {names[largest]}, from {before} to {after} ({effects.loc[largest, 'analysis']})."


def _rank_sentence(table: pd.DataFrame) -> str:
    best, moved = table["best"].iloc[0], table[table["best_moves"]].groupby("best", sort=False)["analysis"]
    if moved.ngroups:
        places = [name + (f" ({_analyses(names)})" if len(table) > 2 else "") for name, names in moved]
        return f"The top rank moves to {listed(places, 3)}; in the main analysis it is {best}'s."
    if (table["best"] == best).all():
        return f"{best} stays first in rank."
    return f"No treatment clearly overtakes {best} in rank, where that can still be estimated."
