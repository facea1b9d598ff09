"""Bias models can have several explanations of the data, such as "these studies are biased" and "the others are".

Updating one study at a time never gets from one to another, and chains that all sit in one look converged. So the
explanations are sought first, and JAGS is given a node that moves everything from one to another at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import entr

from crossnma_nb.engine.chains import jags_seed
from crossnma_nb.engine.jags import run_chain
from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.normal_rows import NormalRows, normal_rows
from crossnma_nb.engine.program import write_program
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.engine.units import Units
from crossnma_nb.model.design import BiasStructure, Design

RANDOM_GUESSES = 5
ALL_ALIKE = 500  # studies, from which one random guess leads where any other would
MOST_MODES = 6
MOST_CARRIED = 60  # indicators that a jump can take along, and still be accepted now and then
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
    for biased in (expected, ~expected, ~usual, *at_random):
        yield {"share": biased * 1.0 if bias.indicator else 0.05 + 0.9 * biased}


def find_modes(
    design: Design, stacks: Sequence[Stack], found: Nodes, start: Nodes, rng: np.random.Generator
) -> tuple[Units, Nodes]:
    """Short runs from many guesses, beside the pilot `found`: units that jump between modes, and the first's run."""
    assert design.bias is not None
    program, runs = write_program(design, stacks, Units()), [found]
    for held in _guesses(design, design.bias, found, rng):
        [(name, values)] = held.items()
        pinned = replace(program, data=program.data | held)
        others = {node: value for node, value in start.items() if node != name}
        state = run_chain(pinned, others, seed=jags_seed(rng), warm_up=10, draws=1, thin=1)[1]
        state[name] = np.where(np.ma.getmaskarray(values), np.ma.filled(state.get(name, 0), 0), np.ma.filled(values, 0))
        run = run_chain(program, state, seed=jags_seed(rng), warm_up=40, draws=40, thin=1)[0]
        if len(runs) < MOST_MODES and _is_new(run, runs):
            runs.append(run)
    if design.bias.indicator and len(runs) > 1:  # a chain started in a negligible mode might never leave it
        rows = normal_rows(stacks, design.width)
        masses = [_log_mass(design, rows, run) for run in runs]
        runs = [run for run, mass in zip(runs, masses, strict=True) if mass > max(masses) - NEGLIGIBLE]
    by_luck = all(_says_little_of_shares(design.bias, run) for run in runs)
    if len(runs) == 1:
        return Units(by_luck=by_luck), runs[0]
    middle, shares = (np.array([np.median(run[name], axis=1) for run in runs]) for name in ("theta", "share"))
    summed = design.bias.indicator and len(design.studies) > MOST_CARRIED and not by_luck
    return Units(middle=middle, biased=(shares > 0.5) * 1.0, by_luck=by_luck, summed=summed), runs[0]


def _says_little_of_shares(bias: BiasStructure, run: Nodes) -> bool:
    """Whether indicators mostly follow a covariate's probabilities, whose coefficients they would then hold back."""
    if not (bias.log_odds and bias.indicator):
        return False
    chance = run["probability"]
    return bool(np.mean(np.mean(run["share"] - chance, axis=1) ** 2) < WEAK_EVIDENCE * np.mean(chance * (1 - chance)))


def _log_mass(design: Design, rows: NormalRows, run: Nodes) -> float:
    """A mode's mean log density plus its entropy, up to a constant: right to within a few units."""
    theta, share, chance = run["theta"], run["share"], np.clip(run["probability"], 1e-9, 1 - 1e-9)
    density = rows.log_likelihoods(run).sum(axis=0)
    density += np.sum(np.log(np.where(share > 0, chance, 1 - chance)), axis=0)
    for values, prior in zip(theta, design.shared.priors, strict=True):
        density -= 0 if isinstance(prior, int) else ((values - prior.mean) / prior.sd) ** 2 / 2
    for row, value in design.shared.prior_rows:
        density -= (sum(weight * theta[position] for position, weight in row.items()) - value) ** 2 / 2
    biased = share.mean(axis=1)
    return float(density.mean() + np.sum(entr(biased) + entr(1 - biased)) + np.log(theta.std(axis=1)).sum())


def _is_new(run: Nodes, known: Sequence[Nodes]) -> bool:
    def is_apart(other: Nodes) -> bool:
        one, two = run["theta"], other["theta"]
        spread = np.sqrt((one.var(axis=1) + two.var(axis=1)) / 2)
        return bool(np.any(np.abs(one.mean(axis=1) - two.mean(axis=1)) > APART * spread))

    return all(map(is_apart, known))
