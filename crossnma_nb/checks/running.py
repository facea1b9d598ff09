"""Run checks as one batch of refits."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import Outcome, Refit, Refits, outcome_of, refit_spec, run_refits
from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.checks.sources import DataUnavailable, refit_network
from crossnma_nb.data.findings import listed
from crossnma_nb.data.network import Network
from crossnma_nb.engine.workers import Control
from crossnma_nb.errors import refuse, suggestion

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


def applicable_checks(fit: "Fit") -> dict[str, str]:
    """The checks that a report of this fit should hold, each with its title. Some may be not assessable."""
    return {name: entry.title for name, entry in CHECKS.items() if entry.applies(fit)}


def run_checks(fit: "Fit", names: Sequence[str] | None, control: Control) -> dict[str, Check]:
    """Run the named checks, or all that apply, and keep them in `fit.checks`."""
    asked = list(applicable_checks(fit) if names is None else [names] if isinstance(names, str) else names)
    refuse(f"There is no check '{name}'. {suggestion(name, CHECKS)}" for name in asked if name not in CHECKS)
    done = {name for name, check in fit.checks.items() if not check.lacks_data}
    needed = {each for name in set(asked) - done for each in (name, *CHECKS[name].needs)} - done
    if needed:
        main = _main_key(fit)
        plans, networks = _plan(fit, [name for name in CHECKS if name in needed], main)
        refits = [each for plan in plans.values() if not isinstance(plan, Check) for each in plan.values()]
        results = run_refits([each for each in refits if each.key != main], networks, fit.settings, control)
        results[main] = outcome_of(fit)
        for name, plan in plans.items():
            fit.checks[name] = plan if isinstance(plan, Check) else _concluded(fit, name, plan, results)
    return {name: fit.checks[name] for name in asked}


def _main_key(fit: "Fit") -> Hashable:
    """A refit that changes nothing is the fit itself."""
    return Refit("", refit_spec(fit)).key


def _plan(fit: "Fit", names: Sequence[str], main: Hashable) -> tuple[dict[str, Refits | Check], dict[bool, Network]]:
    """Each check's refits, or else why it is not assessable; and the data that the refits need."""
    plans: dict[str, Refits | Check] = {}
    networks: dict[bool, Network] = {}

    def network(all_designs: bool) -> Network:
        if all_designs not in networks:
            networks[all_designs] = refit_network(fit, all_designs)
        return networks[all_designs]

    for name in names:
        entry = CHECKS[name]
        try:
            plans[name] = plan = entry.refits(fit, network(True)) if entry.all_designs else entry.refits(fit)
            for all_designs in {refit.all_designs for refit in plan.values() if refit.key != main}:
                network(all_designs)
        except NotAssessable as reason:
            plans[name] = _not_assessable(name, reason)
    return plans, networks


def _not_assessable(name: str, reason: NotAssessable, *notes: str) -> Check:
    entry = CHECKS[name]
    sentence = f"{entry.title}: not assessable, because {str(reason).rstrip('.')}."
    return Check(
        name=name,
        title=entry.title,
        sentence=sentence,
        assessable=False,
        lacks_data=isinstance(reason, DataUnavailable),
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
    unconverged, failed = (sum(not outcome.converged for outcome in outcomes.values()), len(own) - len(outcomes))
    main = _main_key(fit)
    own_fits = [outcome for key, outcome in outcomes.items() if plan[key].key != main]
    if own_fits and not any(outcome.converged for outcome in own_fits):
        check = replace(check, sentence="Nothing can be concluded from this check.", concern=False)
    caveats = [
        f" Of its {len(own)} fits, {count} {trouble}."
        for count, trouble in ((failed, "could not be made"), (unconverged, "did not converge"))
        if count
    ]
    caveats += [" It rests on a main fit that did not converge."] * (not fit.sampling.converged)
    return replace(
        check,
        name=name,
        title=entry.title,
        sentence=check.sentence + "".join(caveats),
        converged=fit.sampling.converged and not unconverged,
        lacks_data=any(fit.checks[need].lacks_data for need in entry.needs),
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
        yield (f"NOT CONVERGED: the fit {listed(unconverged, 4)}. Do not rely on those rows; raise sampling.max_draws.")
