"""Run checks as one batch of refits."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import Outcome, Refit, Refits, changed, outcome_of, run_refits
from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.checks.sources import DataUnavailable, refit_network
from crossnma_nb.data.network import Network
from crossnma_nb.engine.workers import Control
from crossnma_nb.errors import refuse, suggestion
from crossnma_nb.model.validation import listed

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


def applicable_checks(fit: "Fit") -> dict[str, str]:
    """The checks that a report of this fit should hold, each with its title. Some may be not assessable."""
    return {name: entry.title for name, entry in CHECKS.items() if entry.applies(fit)}


def run_checks(fit: "Fit", names: Sequence[str] | None, control: Control) -> dict[str, Check]:
    """Run the named checks, or all that apply, and keep them in `fit.checks`.

    A check that lacked only its data files is returned but not kept, so that it runs once they are back.
    """
    asked = list(applicable_checks(fit) if names is None else [names] if isinstance(names, str) else names)
    refuse(f"There is no check '{name}'. {suggestion(name, CHECKS)}" for name in asked if name not in CHECKS)
    needed = {*asked, *(need for name in asked if name not in fit.checks for need in CHECKS[name].needs)}
    main = Refit("", changed(fit)).key
    plans, networks, postponed = _plan(fit, [n for n in CHECKS if n in needed and n not in fit.checks], main)
    refits = [refit for plan in plans.values() for refit in plan.values() if refit.key != main]
    results = run_refits(refits, networks, fit.settings, control)
    if plans:
        results[main] = outcome_of(fit)
    for name, plan in plans.items():
        check = _concluded(fit, name, plan, results)
        (postponed if postponed.keys() & CHECKS[name].needs else fit.checks)[name] = check
    return {name: (postponed | fit.checks)[name] for name in asked}


def _plan(
    fit: "Fit", names: Sequence[str], main: Hashable
) -> tuple[dict[str, Refits], dict[bool, Network], dict[str, Check]]:
    """Each check's refits; the data that they need; and the checks whose data cannot be had."""
    plans: dict[str, Refits] = {}
    networks: dict[bool, Network] = {}
    postponed = {}

    def network(all_designs: bool) -> Network:
        if all_designs not in networks:
            networks[all_designs] = refit_network(fit, all_designs)
        return networks[all_designs]

    for name in names:
        entry = CHECKS[name]
        try:
            plan = entry.refits(fit, network(True)) if entry.all_designs else entry.refits(fit)
            for all_designs in {refit.all_designs for refit in plan.values() if refit.key != main}:
                network(all_designs)
            plans[name] = plan
        except DataUnavailable as reason:
            postponed[name] = _not_assessable(name, reason)
        except NotAssessable as reason:
            fit.checks[name] = _not_assessable(name, reason)
    return plans, networks, postponed


def _not_assessable(name: str, reason: NotAssessable, *notes: str) -> Check:
    entry = CHECKS[name]
    sentence = f"{entry.title}: not assessable, because {str(reason).rstrip('.')}."
    return Check(
        name=name,
        title=entry.title,
        sentence=sentence,
        assessable=False,
        notes=(sentence, *notes),
        results=deepcopy(dict(entry.no_results)),
    )


def _concluded(fit: "Fit", name: str, plan: Refits, results: Mapping[Hashable, Outcome | str]) -> Check:
    entry, own = CHECKS[name], {key: results[refit.key] for key, refit in plan.items()}
    outcomes = {key: result for key, result in own.items() if isinstance(result, Outcome)}
    notes = [f"{entry.title}: {note}" for note in _refit_notes({plan[key].label: own[key] for key in own})]
    try:
        if plan and not outcomes:
            raise NotAssessable("none of its refits could be made")
        check = entry.conclude(fit, outcomes)
    except NotAssessable as reason:
        return _not_assessable(name, reason, *notes)
    unconverged, failed = (
        sum(not outcome.converged for outcome in outcomes.values()),
        len(own) - len(outcomes),
    )
    caveats = [
        f" Of its {len(own)} fits, {count} {trouble}."
        for count, trouble in ((failed, "could not be made"), (unconverged, "did not converge"))
        if count
    ]
    return replace(
        check,
        name=name,
        title=entry.title,
        sentence=check.sentence + "".join(caveats),
        converged=not unconverged,
        notes=(*check.notes, *notes),
    )


def _refit_notes(results: Mapping[str, Outcome | str]) -> Iterator[str]:
    unconverged = []
    for label, result in results.items():
        if isinstance(result, str):
            yield f"the fit {label} could not be made. {result}"
            continue
        if result.note:
            yield f"in the fit {label}, {result.note}."
        if not result.converged:
            unconverged.append(label)
    if unconverged:
        yield (
            f"NOT CONVERGED: the fit {listed(unconverged)}. Do not rely on those rows; "
            "raise sampling.max_draws."
        )
