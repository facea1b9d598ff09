"""Bias models can have several explanations of the data, such as "these studies are biased" and "the others are".

Updating one study at a time never gets from one to another, and chains that all sit in one look converged. So the
explanations are sought first, and JAGS is given a node that moves everything from one to another at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from crossnma_nb.engine.chains import jags_seed
from crossnma_nb.engine.giving import Giving
from crossnma_nb.engine.indicators import Indicators
from crossnma_nb.engine.jags import ADAPTATION, run_chain
from crossnma_nb.engine.nodes import Nodes, joined, typical_draw
from crossnma_nb.engine.normal_rows import NormalRows, normal_rows
from crossnma_nb.engine.program import write_program
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.engine.units import Units, free_starts
from crossnma_nb.model.design import BiasStructure, Design

RANDOM_GUESSES = 5
ALL_ALIKE = 500  # studies, from which a random guess hardly differs from another
MOST_SEARCHES = 4
POINTS = 400  # over a weight or a ratio; the log of a coarse sum is far too low where a study is precise
MOST_MODES = 6
MOST_UNSUMMED = 60  # studies with a covariate of bias; with fewer, the program stays plain
NEGLIGIBLE = 10  # in log mass, below the largest mode
WEAK_EVIDENCE = 0.2  # the share of the indicators' variance that the data explain
APART = 3  # SDs between two explanations, in any shared coefficient


def _guesses(design: Design, bias: BiasStructure, found: Nodes, rng: np.random.Generator) -> Iterator[Nodes]:
    """Values to hold nodes at for a moment: the likely biases, their mirror image, and some at random."""
    count = len(design.studies)
    if bias.log_odds and not bias.indicator:  # the shares follow from two coefficients, so those are held
        independent = design.shared.independent
        for intercept, slope in ((0, 2), (0, -2), (2, 2), (-2, -2), (2, -2), (-2, 2)):
            held = np.ma.masked_all(len(independent))
            held[[independent.index(min(row)) for row in bias.log_odds]] = intercept, slope
            yield {"coefficient": held}
        return
    expected = (
        np.array([prior.a > prior.b for prior in bias.probabilities]) if bias.covariate is None else bias.covariate > 0
    )
    usual = found["share"].mean(axis=1) > 0.5
    at_random = rng.integers(2, size=(RANDOM_GUESSES if count < ALL_ALIKE else 1, count))
    # Each group of studies has a mirror image of its own.
    parts = [bias.groups == group for group in (1, 2)] if {1, 2} <= set(bias.groups) else []
    for biased in (expected, ~expected, ~usual, *(usual ^ part for part in parts), *at_random):
        yield {"share": biased * 1.0 if bias.indicator else 0.05 + 0.9 * biased}


def find_modes(design: Design, stacks: Sequence[Stack], found: Nodes, rng: np.random.Generator) -> tuple[Units, Nodes]:
    """Short runs from many guesses, beside the pilot `found`: units that jump between modes, and the first's run."""
    bias, rows, runs = design.bias, normal_rows(stacks, design.width), [found]
    assert bias is not None
    for _ in range(MOST_SEARCHES):
        origin = runs[0]
        runs = [*runs, *_runs_from_guesses(design, stacks, origin, rng)]
        runs = [runs[k] for k in _distinct(runs)]
        units = _units(design, rows, runs)
        if units.giving and len(runs) > 1:  # a jump is accepted only if the middles are right, and these mix better
            runs = _settled(runs, [_run_again(design, stacks, units, run, rng) for run in runs], units)
        if not bias.indicator or len(runs) == 1:
            break
        # A chain started in a negligible mode might never leave it.
        least, most = np.transpose([_log_mass(design, rows, run) for run in runs])
        runs = [runs[k] for k in np.argsort(-least) if most[k] > least.max() - NEGLIGIBLE]
        if _log_mass(design, rows, origin)[1] > least.max() - NEGLIGIBLE:  # or the guesses were about a false mode
            break
    units = _units(design, rows, runs)
    if len(runs) > 1:
        units = replace(units, biased=np.array([np.median(run["share"], axis=1) > 0.5 for run in runs], dtype=float))
    if len(runs) > 1 or units.giving:
        units = _about(units, runs)
    return replace(units, by_luck=all(_says_little_of_shares(bias, run) for run in runs)), runs[0]


def first_units(design: Design) -> Units:
    """Before anything is known. Many studies go faster as vectors, but guesses hold any indicators one by one."""
    bias = design.bias
    return Units(summed=bool(bias and bias.log_odds and not bias.indicator) and len(design.studies) > MOST_UNSUMMED)


def _units(design: Design, rows: NormalRows, runs: Sequence[Nodes]) -> Units:
    """Indicators would hold back a jump and, if they are many, the coefficients of their probabilities."""
    bias = design.bias
    assert bias is not None
    summed = bool(bias.indicator or bias.log_odds) and len(runs) > 1
    summed |= bool(bias.log_odds) and len(design.studies) > MOST_UNSUMMED
    gives_way = summed or (bias.log_odds and not bias.indicator)
    return Units(summed=summed, giving=Giving.to_mean_bias(design, rows, runs[0]) if gives_way else None)


def _about(units: Units, runs: Sequence[Nodes]) -> Units:
    return replace(units, middle=np.array([np.median(units.net(run), axis=1) for run in runs]))


def _start_in(design: Design, stacks: Sequence[Stack], units: Units, run: Nodes) -> Nodes:
    theta = units.from_middle(run)
    # Only a whole draw is sure to lie on a ridge.
    start = units.theta_starts(design, theta[:, -1] if units.ridge else np.median(theta, axis=1))
    return units.resumed(design, run, start | free_starts(stacks))


def _runs_from_guesses(
    design: Design, stacks: Sequence[Stack], run: Nodes, rng: np.random.Generator
) -> Iterator[Nodes]:
    assert design.bias is not None
    units = first_units(design)
    program, start = write_program(design, stacks, units), _start_in(design, stacks, units, run)
    for held in _guesses(design, design.bias, run, rng):
        [(name, values)] = held.items()
        pinned = replace(program, data=program.data | held)
        others = {node: value for node, value in start.items() if node != name}
        state = run_chain(pinned, others, seed=jags_seed(rng), warm_up=25, draws=1, thin=1)[1]
        state[name] = np.where(np.ma.getmaskarray(values), np.ma.filled(state.get(name, 0), 0), np.ma.filled(values, 0))
        yield run_chain(program, state, seed=jags_seed(rng), warm_up=ADAPTATION, draws=40, thin=1)[0]


def _run_again(design: Design, stacks: Sequence[Stack], units: Units, run: Nodes, rng: np.random.Generator) -> Nodes:
    units = _about(units, [run])
    program, start = write_program(design, stacks, units), _start_in(design, stacks, units, run)
    return run_chain(program, start, seed=jags_seed(rng), warm_up=15, draws=60, thin=1)[0]


def _settled(runs: list[Nodes], again: list[Nodes], units: Units) -> list[Nodes]:
    """The modes after each was run `again`. Runs that then travel one ridge were parts of one mode."""
    if units.ridge:
        if len(kept := _distinct(again)) == 1:
            return [joined(again)]
        runs, again = [runs[k] for k in kept], [again[k] for k in kept]
    return [_within(run, runs, k) for k, run in enumerate(again)]


def _within(run: Nodes, modes: Sequence[Nodes], own: int) -> Nodes:
    """The draws of `run` that stayed nearest to its own mode; if they are few, that mode's earlier ones."""
    variance = np.mean([mode["theta"].var(axis=1) for mode in modes], axis=0)
    distances = [(1 / variance) @ (run["theta"] - typical_draw(mode)["theta"]) ** 2 for mode in modes]
    stayed = np.argmin(distances, axis=0) == own
    return {name: values[:, stayed] for name, values in run.items()} if stayed.mean() > 0.3 else modes[own]


def _says_little_of_shares(bias: BiasStructure, run: Nodes) -> bool:
    """Whether indicators mostly follow a covariate's probabilities, whose coefficients they would then hold back."""
    if not (bias.log_odds and bias.indicator):
        return False
    chance = run["probability"]
    return bool(np.mean(np.mean(run["share"] - chance, axis=1) ** 2) < WEAK_EVIDENCE * np.mean(chance * (1 - chance)))


def _log_mass(design: Design, rows: NormalRows, run: Nodes) -> tuple[float, float]:
    """A mode's mean log density plus its entropy, up to a constant: the least and the most that they may be.

    The indicators are summed out, since the error of their draws would grow with their number.
    """
    some = {name: values[:, :: run["theta"].shape[1] // 15] for name, values in run.items()}
    theta, indicators = some["theta"], Indicators.of(design)
    rough, density = (
        replace(indicators, points=points).integrated(rows, some, None)[0].sum(axis=0)
        for points in ((1, 1) if indicators.points == 1 else (POINTS // 4, POINTS))
    )
    missed = abs(density.mean() - rough.mean())
    for values, prior in zip(theta, design.shared.priors, strict=True):
        density -= 0 if isinstance(prior, int) else ((values - prior.mean) / prior.sd) ** 2 / 2
    for row, value in design.shared.prior_rows:
        density -= (sum(weight * theta[position] for position, weight in row.items()) - value) ** 2 / 2
    mass, error = density.mean() + np.log(run["theta"].std(axis=1)).sum(), density.std() / 2
    return float(mass - error), float(mass + error + missed)


def _are_apart(run: Nodes, other: Nodes) -> bool:
    one, two = run["theta"], other["theta"]
    spread = np.sqrt((one.var(axis=1) + two.var(axis=1)) / 2)
    return bool(np.any(np.abs(one.mean(axis=1) - two.mean(axis=1)) > APART * spread))


def _distinct(runs: Sequence[Nodes]) -> list[int]:
    """The place of the first run in each mode."""
    kept: list[int] = []
    for place, run in enumerate(runs):
        if all(_are_apart(run, runs[other]) for other in kept):
            kept.append(place)
    return kept[:MOST_MODES]
