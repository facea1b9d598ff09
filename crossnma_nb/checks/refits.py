"""Refits: what a check asks for, the batch that runs them, and the small tables that come back."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from crossnma_nb.data.findings import listed
from crossnma_nb.data.network import Network, natural_order
from crossnma_nb.engine.diagnostics import bulk_ess
from crossnma_nb.engine.workers import Control, InProcess, Progress, run_tasks
from crossnma_nb.errors import CrossnmaError, InputError
from crossnma_nb.model.build import Variant, build_model
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Baseline, Bias, Specification
from crossnma_nb.model.settings import Settings, default_reference
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.estimation import estimate
from crossnma_nb.results.summaries import summarise

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

# By default a check's refits add up to this many studies; 300 participants' rows cost about as much as one.
STUDIES_REFITTED = 10_000
ROWS_PER_STUDY = 300
FEWEST_REFITS = 5
MOST_PAIRED = 20  # past this many treatments, only the effects against the reference are followed


@dataclass(frozen=True, eq=False)
class Refit:
    """One model to fit. `label` names it in a note, as in "without Smith 2004".

    `all_designs` starts from the non-randomised studies too, where the main fit left them out. `read` runs
    beside the draws and gives the outcome's `reading`; it must be picklable.
    """

    label: str
    spec: Specification
    left_out: frozenset[str] = frozenset()
    all_designs: bool = False
    variant: Variant | None = None
    read: Callable[[Estimate], pd.DataFrame] | None = None

    @property
    def key(self) -> Hashable:
        """Equal for refits that are the same model of the same data."""
        return self.spec.model_dump_json(), self.left_out, self.all_designs, repr((self.variant, self.read))


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is kept of a refit. `effects` and `ranks` cover the treatments still connected to `versus`."""

    versus: str
    effects: pd.DataFrame  # on the link scale, with `p_positive` and `ess`
    others: pd.DataFrame  # the same for the other pairs, indexed by treatment and versus; see `MOST_PAIRED`
    ranks: pd.DataFrame
    parameters: pd.DataFrame
    studies: pd.DataFrame
    deviance: dict[str, float]
    converged: bool
    reading: pd.DataFrame
    note: str = ""

    def tau(self) -> dict[str, float]:
        """The columns of a table that show the heterogeneity; missing under a common effect."""
        row = self.parameters.reindex(["tau"]).iloc[0]
        return {"tau": row["median"], "tau_lower": row["lower"], "tau_upper": row["upper"]}


type Refits = Mapping[Any, Refit]
type Outcomes = Mapping[Any, Outcome]  # under the keys of the refits; one that failed is absent


def refit_spec(fit: "Fit", bias: Bias | None = None, **tables: Mapping[str, Any]) -> Specification:
    """The fit's specification for a refit: shorter, with no baseline model, and with these options changed."""
    spec, wanted = fit.spec, fit.analysis.checks.min_ess
    shorter = spec.sampling.replace(
        min_ess=wanted or max(100, spec.sampling.min_ess // 2),
        max_draws=max(50, spec.sampling.max_draws // (1 if wanted else 2)),
    )
    changes = {name: getattr(spec, name).replace(**options) for name, options in tables.items()}
    return spec.replace(sampling=shorter, baseline=Baseline(model=False), bias=bias or spec.bias, **changes)


def most_refits(fit: "Fit") -> int:
    """How many refits one check may ask for."""
    studies, arms = fit.network.studies, fit.network.arms
    rows = arms["n"][arms["study"].map(studies["format"]) == "participants"].sum()
    affordable = int(STUDIES_REFITTED / (len(studies) + rows / ROWS_PER_STUDY))
    return fit.analysis.checks.most_refits or max(FEWEST_REFITS, affordable)


def outcome_of(found: Estimate, versus: str | None = None, among: Collection[str] | None = None) -> Outcome:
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
    return Outcome(
        versus,
        table,
        _other_pairs(effects, table["ess"].min()),
        ranks,
        found.parameters(),
        found.studies,
        found.deviance(),
        found.converged,
        pd.DataFrame(),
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


def _with_reference(network: Network, spec: Specification, settings: Settings) -> Settings:
    """Another reference where the studies left lack it, if that changes only how effects are stated."""
    if settings.reference in network.graph and network.graph.degree[settings.reference]:
        return settings
    if depends_on_reference(spec, settings):
        raise InputError(f"No study left has {settings.reference}, against which this model is defined.")
    return replace(settings, reference=default_reference(network))


def _has_bias_to_estimate(network: Network, spec: Specification, settings: Settings) -> bool:
    try:
        build_model(network, spec, settings)
    except InputError:
        return False
    return True


def _remainder(
    network: Network, spec: Specification, settings: Settings, left_out: frozenset[str]
) -> tuple[Network, Specification, Settings, list[str]]:
    """What can be fitted without some studies, and notes on what else had to change."""
    network, notes = network.subset(network.studies.index.difference(list(left_out))), []
    if not network.graph.number_of_edges():
        raise InputError("No comparison is left.")
    settings = _with_reference(network, spec, settings)
    joined = network.arms["treatment"].isin(nx.node_connected_component(network.graph, settings.reference))
    if not joined.all():
        cut_off = listed(network.arms["study"][~joined].unique())
        notes.append(f"the studies no longer connected to {settings.reference} are left out too ({cut_off})")
        network = network.subset(network.arms["study"][joined].unique())
    if spec.bias.method == "prior" and (network.studies["design"] == "nrs").all():
        raise InputError("No randomised trial is left for the prior to inform.")
    if spec.bias.adjusts and not _has_bias_to_estimate(network, spec, settings):
        spec = spec.replace(bias=Bias(method="naive"))
        notes.append("no study with a direction of bias is left, so it is not adjusted for bias")
    return network, spec, settings, notes


def fit_one(network: Network, settings: Settings, refit: Refit) -> Outcome:
    """Run in a worker. Studies are left out here, so that the caller holds one copy of the participants."""
    spec, notes = refit.spec, list[str]()
    if refit.left_out:
        network, spec, settings, notes = _remainder(network, spec, settings, refit.left_out)
    found = estimate(network, spec, settings, Control(executor=InProcess()), refit.variant)
    reading = refit.read(found) if refit.read else pd.DataFrame()
    return replace(outcome_of(found), reading=reading, note=", and ".join(notes))


def run_refits(
    refits: Collection[Refit], networks: Mapping[bool, Network], settings: Settings, control: Control
) -> dict[Hashable, Outcome | str]:
    """Each distinct refit's outcome, or why it failed, by its key. `networks` is keyed by `all_designs`."""
    distinct = list({refit.key: refit for refit in refits}.values())
    tasks = [(networks[refit.all_designs], settings, refit) for refit in distinct]
    results: dict[Hashable, Outcome | str] = {}

    def tell() -> None:
        control.tell(Progress(f"Checks: {len(results)} of {len(tasks)} refits", len(results) / len(tasks)))

    if tasks:
        tell()
    for position, result in run_tasks(fit_one, tasks, control):
        if isinstance(result, BaseException):
            result = str(result) if isinstance(result, CrossnmaError) else f"{type(result).__name__}: {result}"
        results[distinct[position].key] = result
        tell()
    return results
