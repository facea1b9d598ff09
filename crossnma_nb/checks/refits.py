"""Refits: what a check asks for, and the small tables that come back."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crossnma_nb.data.network import natural_order
from crossnma_nb.engine.diagnostics import bulk_ess
from crossnma_nb.model.build import Variant
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Baseline, Bias, Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import summarise

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

MOST_PAIRED = 20  # past this many treatments, only the effects against the reference are followed


@dataclass(frozen=True, eq=False)
class Refit:
    """One model to fit. `label` names it in a note, as in "without Smith 2004".

    `all_designs` starts from the non-randomised studies too, where the main fit left them out. `tabulate` runs
    beside the draws and gives the result an `own_table` in place of `others`; it must be picklable. Unless
    it `needs_deviance`, the result may come from reweighting the main fit.
    """

    label: str
    spec: Specification
    left_out: frozenset[str] = frozenset()
    all_designs: bool = False
    variant: Variant | None = None
    tabulate: Callable[[Estimate], pd.DataFrame] | None = None
    needs_deviance: bool = False

    @cached_property
    def key(self) -> Hashable:
        """Equal for refits that are the same model of the same data."""
        rest = repr((self.variant, self.tabulate, self.needs_deviance))
        return self.spec.model_dump_json(), self.left_out, self.all_designs, rest

    def result(self, found: Estimate, **changes: Any) -> RefitResult:
        """What is kept of this model's draws."""
        if self.tabulate is None:
            return replace(result_of(found), **changes)
        return replace(result_of(found, other_pairs=False), own_table=self.tabulate(found), **changes)


@dataclass(frozen=True, eq=False)
class RefitResult:
    """What is kept of a refit. `effects` and `ranks` cover the treatments still connected to `versus`."""

    versus: str
    effects: pd.DataFrame  # on the link scale, with `p_positive` and `ess`
    others: pd.DataFrame  # the same for the other pairs, indexed by treatment and versus; see `MOST_PAIRED`
    ranks: pd.DataFrame
    parameters: pd.DataFrame
    studies: pd.DataFrame
    deviance: dict[str, float]
    converged: bool
    own_table: pd.DataFrame = field(default_factory=pd.DataFrame)
    note: str = ""
    is_reweighted: bool = False  # from the main fit's draws, which give no `studies` or `deviance`

    def tau(self) -> dict[str, float]:
        return tau_columns(self.parameters)


type Refits = Mapping[Any, Refit]
type RefitResults = Mapping[Any, RefitResult]  # under the keys of the refits; one that failed is absent


def tau_columns(parameters: pd.DataFrame) -> dict[str, float]:
    """The columns of a table that show the heterogeneity; missing under a common effect."""
    row = parameters.reindex(["tau"]).iloc[0]
    return {"tau": row["median"], "tau_lower": row["lower"], "tau_upper": row["upper"]}


def refit_spec(fit: Fit, bias: Bias | None = None, **tables: Mapping[str, Any]) -> Specification:
    """The fit's specification for a refit: shorter, with no baseline model, and with these options changed."""
    spec, wanted = fit.spec, fit.analysis.checks.min_ess
    shorter = spec.sampling.replace(
        min_ess=wanted or max(100, spec.sampling.min_ess // 2),
        max_draws=max(50, spec.sampling.max_draws // (1 if wanted else 2)),
    )
    changes = {name: getattr(spec, name).replace(**options) for name, options in tables.items()}
    return spec.replace(sampling=shorter, baseline=Baseline(model=False), bias=bias or spec.bias, **changes)


def result_of(
    found: Estimate, versus: str | None = None, among: Collection[str] | None = None, *, other_pairs: bool = True
) -> RefitResult:
    """The tables of an estimate, against its reference or `versus`, for all its treatments or some."""
    versus = found.comparator(versus)
    names, draws = [name for name in found.treatments if among is None or name in among], found.effect_draws()
    against = draws[..., found.position(versus)]
    effects = {name: draws[..., found.position(name)] - against for name in names if name != versus}
    known = found.diagnostics if versus == found.reference else {}
    table = summarise(effects, "treatment").assign(
        p_positive=[np.mean(values > 0) for values in effects.values()],
        ess=[known[f"effect[{name}]"][1] if known else bulk_ess(values) for name, values in effects.items()],
    )
    ranks = found.ranks(among=names) if effects else pd.DataFrame()
    return RefitResult(
        versus,
        table,
        _other_pairs(effects if other_pairs else {}, table["ess"].min()),
        ranks,
        found.parameters(),
        found.studies,
        found.deviance(),
        found.converged,
    )


def _other_pairs(effects: Mapping[str, Array], ess: float) -> pd.DataFrame:
    """In the order of their names, which is the same in every refit."""
    names = sorted(effects, key=natural_order) if len(effects) < MOST_PAIRED else []
    pairs = [(second, first) for first, second in combinations(names, 2)]
    draws = {str(pair): effects[pair[0]] - effects[pair[1]] for pair in pairs}
    table = summarise(draws, "pair").assign(p_positive=[np.mean(values > 0) for values in draws.values()], ess=ess)
    return table.set_axis(pd.MultiIndex.from_tuples(pairs, names=["treatment", "versus"]))


def depends_on_reference(spec: Specification, settings: Settings) -> bool:
    """Whether another reference would make another model."""
    prior_mean = settings.prior(spec.priors, "effect").mean
    return bool(settings.covariates or spec.bias.adjusts or spec.bias.shift or prior_mean)
