"""`compare`: several fits side by side."""

from __future__ import annotations  # or inspect.signature() fails on names that only mypy imports

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pandas as pd

from crossnma_nb.checks.check import Check
from crossnma_nb.checks.model_fit import CLEAR_DIC
from crossnma_nb.checks.refits import tau_columns
from crossnma_nb.errors import InputError, refuse
from crossnma_nb.formatting import intervals, listed, number
from crossnma_nb.model.effects import Values
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

DEVIANCE = ["residual_deviance", "pD", "DIC", "data_points"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns.

    Attributes
    ----------
    effects
        Each `analysis`'s effect of each `treatment` against `versus`, on the measure's own scale.
    table
        A row for each analysis: its studies, heterogeneity, top rank and, where `same_data`, its DIC.
    """

    fits: Mapping[str, Fit]
    effects: pd.DataFrame
    table: pd.DataFrame
    same_data: bool
    sentence: str
    notes: tuple[str, ...]

    def dic(self) -> pd.DataFrame:
        """Residual deviance, pD and DIC, lowest first. Refused unless the fits are of the same data."""
        if not self.same_data:
            raise InputError(self.sentence)
        table = self.table.set_index("analysis")[DEVIANCE].sort_values("DIC")
        return table.assign(difference=table["DIC"] - table["DIC"].min())

    def plot(self, *, pages: bool = False) -> Any:
        """One forest plot of all the fits. With `pages=True`, a list of page-high figures."""
        # By name, since plots are a layer above checks, and slow to import.
        return import_module("crossnma_nb.plots.of_checks").comparison_plot(self, pages=pages)

    def _display(self) -> Check:
        cells = self.effects.assign(cell=intervals(self.effects[INTERVAL].to_numpy()))
        effects = cells.pivot(index="treatment", columns="analysis", values="cell")
        effects = effects.reindex(index=cells["treatment"].unique(), columns=list(self.fits))
        others = self.table.set_index("analysis").drop(columns=["tau_lower", "tau_upper"]).dropna(axis=1, how="all")
        table = pd.concat([effects, others.astype(object).T]).reset_index(names=" ")
        title = f"{next(iter(self.fits.values())).measure.name.capitalize()}s against {cells['versus'].iloc[0]}"
        return Check(title=title, sentence=self.sentence, table=table, notes=self.notes)

    def __repr__(self) -> str:
        return repr(self._display())

    def _repr_html_(self) -> str:
        return self._display()._repr_html_()


def compare(
    fits: Mapping[str, Fit] | Sequence[Fit], *, versus: str | None = None, at: Values | None = None
) -> Comparison:
    """Put the effects and the fit of several analyses side by side.

    Parameters
    ----------
    fits
        By name; or a sequence, which is named by the analyses' titles if those differ, else by number.
    versus
        The treatment that effects are against; by default the first fit's reference.
    at
        Covariate values, for the fits that have those covariates; by default each fit's own.

    Examples
    --------
    >>> compare({"Random": fit, "Common": other}).dic()
    """
    named = _named(fits)
    versus = next(iter(named.values())).comparator(versus)
    refuse(
        f"'{name}' has no treatment '{versus}'. Choose another with `versus`."
        for name, fit in named.items()
        if versus not in fit.treatments
    )
    own = {
        name: {k: v for k, v in (at or {}).items() if k in fit.spec.regression.covariates}
        for name, fit in named.items()
    }
    refuse(f"No fit has the covariate '{key}'." for key in at or {} if not any(key in each for each in own.values()))
    effects = pd.concat(
        fit.effects(own[name], versus=versus)[INTERVAL].reset_index().assign(analysis=name, versus=versus)
        for name, fit in named.items()
    )[["analysis", "treatment", "versus", *INTERVAL]].reset_index(drop=True)
    first = next(iter(named))
    different = [name for name, fit in named.items() if not _same_data(fit, named[first])]
    table = pd.DataFrame(
        {
            "analysis": name,
            "studies": len(fit.network.studies),
            **({} if different else fit.deviance()),
            **tau_columns(fit.parameters()),
            "best": fit.ranks(own[name]).index[0],
            "converged": fit.converged,
        }
        for name, fit in named.items()
    )
    sentence = (
        _dic_sentence(table)
        if not different
        else (
            f"DICs cannot be compared, because the data of {listed(different)} are not those of {first}. "
            "A DIC compares only models of the same studies, outcomes and likelihood."
        )
    )
    return Comparison(named, effects, table, not different, sentence, _notes(named, own))


def _named(fits: Any) -> dict[str, Fit]:
    given = list(fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Sequence) else [])
    if len(given) < 2 or not all(isinstance(fit, Estimate) for fit in given):
        raise InputError("`compare` needs two or more fits, as a list or as a dict of names and fits.")
    if len(measures := {fit.network.measure for fit in given}) > 1:
        raise InputError(f"Fits of different measures cannot be compared: {listed(sorted(measures))}.")
    names = [str(name) for name in fits] if isinstance(fits, Mapping) else [fit.analysis.title for fit in given]
    if len(set(names) - {""}) < len(given):
        names = [f"Fit {position}" for position in range(1, len(given) + 1)]
    return dict(zip(names, given, strict=True))


def _likelihood_arms(fit: Estimate) -> pd.DataFrame:
    """The arms that the deviance covers: under the method `prior`, the randomised ones only."""
    arms = fit.network.arms[fit.network.arms["study"].isin(fit.studies.index)].drop(columns="favoured")
    return arms.assign(format=arms["study"].map(fit.network.studies["format"])).reset_index(drop=True)


def _same_data(one: Estimate, other: Estimate) -> bool:
    """Arm totals stand for participants, whose rows a saved fit lacks. Event times also need the same knots."""
    return (
        one.spec.model.hedges == other.spec.model.hedges
        and one.knots == other.knots
        and _likelihood_arms(one).equals(_likelihood_arms(other))
    )


def _dic_sentence(table: pd.DataFrame) -> str:
    dic = table.set_index("analysis")["DIC"].sort_values()
    lowest = f"{dic.index[0]} has the lowest DIC, {number(dic.iloc[0], 1)}"
    if len(close := dic.index[dic - dic.iloc[0] < CLEAR_DIC][1:]):
        return f"{lowest}, but by less than {CLEAR_DIC:g} over {listed(close)}, which favours neither."
    return f"{lowest}, by {number(dic.iloc[1] - dic.iloc[0], 1)}."


def _notes(fits: Mapping[str, Estimate], at: Mapping[str, Values]) -> tuple[str, ...]:
    notes = [f"NOT CONVERGED: {name}. Do not rely on it." for name, fit in fits.items() if not fit.converged]
    for name, fit in fits.items():
        if values := fit.values_at(at[name]):
            notes.append(f"The effects of {name} are at {listed(f'{k} {number(v)}' for k, v in values.items())}.")
    return tuple(notes)
