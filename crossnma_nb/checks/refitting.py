"""Make refits, each as one task for a worker: by reweighting the main fit where that serves, else by sampling."""

import traceback
import warnings
from collections.abc import Generator, Mapping, Sequence
from dataclasses import fields, replace

import networkx as nx

from crossnma_nb.checks.refits import Refit, RefitResult, depends_on_reference
from crossnma_nb.checks.reweighting import reweighted
from crossnma_nb.data.network import Network
from crossnma_nb.engine.workers import Control, InProcess, Progress, run_tasks
from crossnma_nb.errors import CrossnmaError, InputError
from crossnma_nb.formatting import listed
from crossnma_nb.model.build import build_model
from crossnma_nb.model.options import Bias, Specification
from crossnma_nb.model.settings import Settings, default_reference
from crossnma_nb.model.validation import lacks_prognostic_slopes
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.estimation import estimate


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
    linked = network.arms["treatment"].isin(nx.node_connected_component(network.graph, settings.reference))
    if not linked.all():
        cut_off = listed(network.arms["study"][~linked].unique())
        notes.append(f"the studies no longer connected to {settings.reference} are left out too ({cut_off})")
        network = network.subset(network.arms["study"][linked].unique())
    if spec.bias.method == "prior" and (network.studies["design"] == "nrs").all():
        raise InputError("No randomised trial is left for the prior to inform.")
    if lacks_prognostic_slopes(network, spec):
        raise InputError("No participant data are left to give the slopes that integration needs.")
    if spec.bias.adjusts and not _has_bias_to_estimate(network, spec, settings):
        spec = spec.replace(bias=Bias(method="naive"))
        notes.append("no study with a direction of bias is left, so it is not adjusted for bias")
    return network, spec, settings, notes


def fit_one(network: Network, settings: Settings, refit: Refit) -> RefitResult:
    """By sampling. Studies are left out here, in the worker, so that the caller holds one copy of the participants."""
    spec, notes = refit.spec, list[str]()
    if refit.left_out:
        network, spec, settings, notes = _remainder(network, spec, settings, refit.left_out)
    found = estimate(network, spec, settings, Control(executor=InProcess()), refit.variant)
    return refit.result(found, note=", and ".join(notes))


def _reweighted_or_sampled(main: Estimate, network: Network, refit: Refit) -> RefitResult:
    try:
        if result := reweighted(main, refit):
            return result
    except Exception:  # a fault in the shortcut must not lose the refit
        warnings.warn(f"Reweighting failed, so it is sampled.\n{traceback.format_exc()}", RuntimeWarning, stacklevel=2)
    return fit_one(network, main.settings, refit)


def make_refits(
    fit: Estimate, refits: Sequence[Refit], networks: Mapping[bool, Network], control: Control
) -> Generator[tuple[Refit, RefitResult | str]]:
    """Each refit as it ends, with its result or why it failed. `networks` is keyed by `all_designs`."""

    def tell(done: int) -> None:
        control.tell(Progress(f"Checks: {done} of {len(refits)} refits", done / len(refits)))

    if not refits:
        return
    # Without what a `Fit` adds, such as its data, or the studies' own draws, since each task is sent a copy.
    main = replace(Estimate(**{entry.name: getattr(fit, entry.name) for entry in fields(Estimate)}), study_draws={})
    tasks = [(main, networks[refit.all_designs], refit) for refit in refits]
    tell(0)
    for done, (position, result) in enumerate(run_tasks(_reweighted_or_sampled, tasks, control), 1):
        if isinstance(result, BaseException):
            result = str(result) if isinstance(result, CrossnmaError) else f"{type(result).__name__}: {result}"
        yield refits[position], result
        tell(done)
