"""Run checks as one batch of refits."""

import traceback
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING

from crossnma_nb.checks.check import Check, DataUnavailable, NotAssessable
from crossnma_nb.checks.refits import Refit, RefitResult, Refits, refit_spec, result_of
from crossnma_nb.checks.refitting import make_refits
from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.data.network import Network
from crossnma_nb.engine.workers import Control
from crossnma_nb.errors import Cancelled, InputError, refuse, suggestion
from crossnma_nb.formatting import counted, listed

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


def applicable_checks(fit: Fit) -> dict[str, str]:
    """The checks that a report of this fit should hold, each with its title. Some may be not assessable."""
    return {name: entry.title for name, entry in CHECKS.items() if entry.applies(fit)}


def _asked(fit: Fit, names: Sequence[str] | None) -> list[str]:
    asked = list(applicable_checks(fit) if names is None else [names] if isinstance(names, str) else names)
    refuse(f"There is no check '{name}'. {suggestion(name, CHECKS)}" for name in asked if name not in CHECKS)
    return asked


def checks_to_run(fit: Fit, names: Sequence[str] | None) -> list[str]:
    """Of the named checks, or all that apply, and those that they need: the ones that the fit lacks, in order."""
    done = {name for name, check in fit.checks.items() if not check.lacks_data}
    needed = {each for name in set(_asked(fit, names)) - done for each in (name, *CHECKS[name].needs)} - done
    return [name for name in CHECKS if name in needed]


def run_checks(fit: Fit, names: Sequence[str] | None, control: Control) -> dict[str, Check]:
    """Run the named checks, or all that apply, and keep them in `fit.checks`."""
    if needed := checks_to_run(fit, names):
        _run(fit, needed, control)
    return {name: fit.checks[name] for name in _asked(fit, names)}


def _run(fit: Fit, names: Sequence[str], control: Control) -> None:
    """Checks are concluded in order as their refits end, so that stopping loses none that is finished."""
    main = _main_key(fit)
    plans, networks = _plan(fit, names, main)
    refits = {each.key: each for plan in plans.values() if not isinstance(plan, Check) for each in plan.values()}
    results: dict[Hashable, RefitResult | str] = dict(fit.refits_made)

    def is_ready(name: str) -> bool:
        return isinstance(plan := plans[name], Check) or all(each.key in results for each in plan.values())

    def conclude(ready: Iterable[str]) -> None:
        for name in list(ready):
            plan = plans[name]
            fit.checks[name] = plan if isinstance(plan, Check) else _concluded(fit, name, plan, results)
            del plans[name]

    if main in refits and main not in results:
        results[main] = result_of(fit)
    try:
        with closing(
            make_refits(fit, [refits[key] for key in refits if key not in results], networks, control)
        ) as batch:
            for refit, result in batch:
                results[refit.key] = result
                if isinstance(result, RefitResult):
                    fit.refits_made[refit.key] = result
                conclude(takewhile(is_ready, plans))
    except Cancelled, KeyboardInterrupt:
        conclude(name for name, plan in plans.items() if plan and is_ready(name))
        raise
    conclude(plans)


def _main_key(fit: Fit) -> Hashable:
    """A refit that changes nothing is the fit itself."""
    return Refit("", refit_spec(fit)).key


def _plan(fit: Fit, names: Sequence[str], main: Hashable) -> tuple[dict[str, Refits | Check], dict[bool, Network]]:
    """Each check's refits, or else why it is not assessable; and the data that the refits need."""
    plans: dict[str, Refits | Check] = {}
    networks: dict[bool, Network] = {}

    def network(all_designs: bool) -> Network:
        if all_designs not in networks:
            try:
                networks[all_designs] = fit.full_network(all_designs)
            except InputError as error:
                reason = " ".join(error.problems)
                raise DataUnavailable(reason[0].lower() + reason[1:]) from None
        return networks[all_designs]

    for name in names:
        entry = CHECKS[name]
        try:
            plans[name] = plan = entry.refits(fit, network(True)) if entry.all_designs else entry.refits(fit)
            for all_designs in {refit.all_designs for refit in plan.values() if refit.key != main}:
                network(all_designs)
        except Exception as reason:
            plans[name] = _not_assessable(name, reason)
    return plans, networks


def _not_assessable(name: str, reason: Exception, *notes: str) -> Check:
    """A fault of the program's own in one check loses no other, and asking for that one again tries again."""
    entry, try_again = CHECKS[name], isinstance(reason, DataUnavailable) or not isinstance(reason, NotAssessable)
    if not isinstance(reason, NotAssessable):
        warnings.warn(f"The check {name} failed.\n{traceback.format_exc()}", RuntimeWarning, stacklevel=2)
        reason = NotAssessable(f"of an unexpected error ({type(reason).__name__}: {reason})")
    sentence = f"{entry.title}: not assessable, because {str(reason).rstrip('.')}."
    return Check(
        name=name,
        title=entry.title,
        sentence=sentence,
        assessable=False,
        lacks_data=try_again,
        notes=(sentence, *notes),
        results=deepcopy(dict(entry.no_results)),
    )


def _concluded(fit: Fit, name: str, plan: Refits, batch: Mapping[Hashable, RefitResult | str]) -> Check:
    entry, own = CHECKS[name], {key: batch[refit.key] for key, refit in plan.items()}
    results = {key: result for key, result in own.items() if isinstance(result, RefitResult)}
    notes = [f"{entry.title}: {note}" for note in _refit_notes({plan[key].label: own[key] for key in own})]
    try:
        if plan and not results:
            raise NotAssessable("none of its refits could be made")
        check = entry.conclude(fit, results)
    except Exception as reason:
        return _not_assessable(name, reason, *notes)
    unconverged, failed = sum(not result.converged for result in results.values()), len(own) - len(results)
    main = _main_key(fit)
    own_fits = [result for key, result in results.items() if plan[key].key != main]
    if own_fits and not any(result.converged for result in own_fits):
        check = replace(check, sentence="Nothing can be concluded from this check.", concern=False)
    caveats = [
        f" Of its {len(own)} fits, {number} {trouble}."
        for number, trouble in ((failed, "could not be made"), (unconverged, "did not converge"))
        if number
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


def _refit_notes(results: Mapping[str, RefitResult | str]) -> Iterator[str]:
    unconverged = []
    for label, result in results.items():
        if isinstance(result, str):
            yield f"the fit {label} could not be made. {result}"
            continue
        if result.note:
            yield f"in the fit {label}, {result.note}."
        if not result.converged:
            unconverged.append(label)
    if shortcuts := sum(isinstance(result, RefitResult) and result.is_reweighted for result in results.values()):
        yield (
            f"importance reweighting of the main fit's draws gave {shortcuts} of the {counted(len(results), 'refit')}. "
            "It has the same posterior as sampling afresh, and is used only where enough effective draws are left."
        )
    if unconverged:
        yield f"NOT CONVERGED: the fit {listed(unconverged, 4)}. Do not rely on those rows; raise sampling.max_draws."
