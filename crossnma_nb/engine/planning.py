"""From a pilot to a plan: the program, where chains start, and how they are thinned."""

from dataclasses import dataclass, replace

import numpy as np

from crossnma_nb.engine import jags
from crossnma_nb.engine.batches import can_batch
from crossnma_nb.engine.costs import MOST_EXACT_LINES, correction_cost, restart_cost
from crossnma_nb.engine.diagnostics import bulk_ess
from crossnma_nb.engine.influence import sliced_positions
from crossnma_nb.engine.jags import Program
from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.pilot import Pilot
from crossnma_nb.engine.program import write_program
from crossnma_nb.engine.quantiles import Curve, Quantiles
from crossnma_nb.engine.stacks import EXACT, Stack, exact_stacks
from crossnma_nb.engine.units import MOST_RAW, STRIDE, Units
from crossnma_nb.errors import InputError
from crossnma_nb.model.design import Design
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Sampling

MOST_THINNING = 20
MOST_PLAIN_STUDIES = 200


@dataclass(frozen=True, eq=False)
class Plan:
    """How a design will be sampled."""

    program: Program
    stacks: list[Stack]
    units: Units
    starts: list[Nodes]  # by chain, as values of the plain nodes
    warm_up: int
    thin: int
    ess_per_draw: float  # as far as the pilot can tell
    draw_cost: float  # microseconds, by the fixed rules of `costs`
    restart_cost: float
    uninformed: Array  # (theta, directions) that the data say nothing about
    misses_tails: bool  # more studies should be exact than JAGS can hold
    jags_version: str

    @property
    def first_states(self) -> list[Nodes]:
        """The starts as `program` takes them."""
        return list(map(self.units.state, self.starts))

    @property
    def exact_studies(self) -> list[int]:
        return sorted(int(study) for stack in self.stacks if stack.rule == EXACT for study in stack.members)


def make_plan(design: Design, sampling: Sampling, attempt: int = 0) -> Plan:
    """`attempt` counts the full runs that had poor weights; each calls for a stronger remedy."""
    lines = design.lines.sum()
    if sampling.likelihood == "exact" and lines > MOST_EXACT_LINES:
        raise InputError(
            f"likelihood = 'exact' takes at most {MOST_EXACT_LINES:,} distinct rows, and these data have "
            f"{lines:,}. Use 'auto', which gives the same posterior."
        )
    pilot = Pilot(design, np.random.default_rng([sampling.seed, attempt]), may_pool=not attempt)
    pilot.begin()
    pilot.refine()
    pilot.explore()
    uninformed = pilot.influence.uninformed_directions()
    pilot.reach_tails()
    if sampling.likelihood == "exact":
        pilot.scale_by_tau()
        pilot.make_all_exact()
    else:
        pilot.keep_walls()
        pilot.steer()
        pilot.follow_bend()
        pilot.remedy(attempt)
        if pilot.scale_by_tau():
            pilot.run()
        if pilot.shears:  # the shear may have been lost since, as it is with any exact study
            pilot.follow_bend()
    return _plan(pilot, sampling.chains, uninformed)


def _starts(pilot: Pilot, units: Units, chains: int) -> list[Nodes]:
    """Spread more widely than the posterior, so that R-hat can see chains that have not met."""
    design, rng = pilot.design, pilot.rng
    typical = np.median(pilot.nodes["spread"], axis=1) if design.shared.spreads else np.empty(0)
    starts = (pilot.start(2.0, chain) for chain in range(chains))
    width = 0.2 if units.ridge else 1  # a chain that starts far off a ridge may fall into a negligible mode
    return [one | units.spread_starts(design, typical * rng.lognormal(0, width, len(typical)), one) for one in starts]


def _mixing(pilot: Pilot) -> float:
    """The ESS of one iteration, before weighting."""
    watched = [*pilot.nodes.get("spread", ()), *pilot.nodes["theta"][: 1 if pilot.is_simple else 12]]
    mixing = float(np.clip(min(bulk_ess(draws[None]) for draws in watched) / pilot.length, 0.01, 1))
    return mixing * 1.5 / (1 + mixing / 2)  # the tuned steps will do better than the pilot did


def _thinning(mixing: float, efficiency: float, iteration: float, afterwards: float) -> tuple[int, float]:
    """The cheapest thinning, and the ESS that it gives per draw: weighing a draw may cost more than making it."""
    thins = np.arange(1, MOST_THINNING + 1)
    lag = ((1 - mixing) / (1 + mixing)) ** thins
    draws_per_ess = (1 + lag) / (1 - lag) + 1 / efficiency - 1
    cost = (thins * iteration + afterwards) * draws_per_ess
    # The least thinning that is nearly the best, since the pilot is too short for a finer choice.
    best = int(np.argmax(cost < 1.15 * cost.min()))
    return int(thins[best]), float(1 / draws_per_ess[best])


def _quantiles(pilot: Pilot, units: Units) -> Quantiles | None:
    """None unless JAGS slices every effect through many studies. With fewer, the program stays plain."""
    design, independent = pilot.design, pilot.design.shared.independent
    effects = design.shared.effects  # the baseline model has none
    are_sliced = effects and np.isin(effects, sliced_positions(pilot.stacks, units)).all()
    # A level belongs to one study, and a ratio of bias would overflow far out in the tails.
    has_other_nodes = design.levels or (design.bias and design.bias.log_ratio) or units.growth is not None
    if len(design.studies) <= MOST_PLAIN_STUDIES or units.pool or has_other_nodes or not are_sliced:
        return None
    assert units.steps is not None and units.spread_steps is not None
    steps, raw = units.steps[independent, None], pilot.nodes.get("raw_spread", np.empty((0, pilot.length)))
    spreads = Curve.through(raw / units.spread_steps[:, None], MOST_RAW / units.spread_steps)
    basis = units.shifts.basis.toarray() if units.shifts else np.empty((design.width, 0))
    precision = pilot.influence.precision()[np.ix_(independent, independent)] * steps * steps.T
    draws = units.from_middle(pilot.nodes)[independent] / steps
    return Quantiles.of(draws, spreads, basis[independent, design.width :] / steps, precision, pilot.rng)


def _plan(pilot: Pilot, chains: int, uninformed: Array) -> Plan:
    design = pilot.design
    jumps = np.abs(np.diff(pilot.nodes.get("raw_spread", np.empty((0, 2))), axis=1)).mean(axis=1)
    if not pilot.is_simple:
        pilot.choose_steps()
    units = replace(pilot.units, spread_steps=STRIDE * jumps)
    if units.sampled(design).shared.pooled:
        units = replace(units, deviations=pilot.influence.on_deviations(units))
    exact = exact_stacks(pilot.stacks)
    batched = sum(len(stack.members) for stack in exact) > MOST_PLAIN_STUDIES and can_batch(exact)
    units = replace(units, quantiles=_quantiles(pilot, units), batched=batched)
    stacks = [stack.for_sampling() for stack in pilot.stacks]
    iteration, afterwards = pilot.iteration_cost, correction_cost(stacks) + 0.15 * design.width
    mixing = _mixing(pilot)
    thin, ess_per_draw = _thinning(mixing, pilot.efficiency, iteration, afterwards)
    return Plan(
        program=write_program(design, pilot.stacks, units),
        stacks=stacks,
        units=units,
        starts=_starts(pilot, units, chains),
        warm_up=50 if pilot.is_simple else int(np.clip(30 / mixing, 50 if units.quantiles else 100, 400)),
        thin=thin,
        ess_per_draw=ess_per_draw,
        draw_cost=thin * iteration + afterwards,
        restart_cost=restart_cost(design, stacks, units),
        uninformed=uninformed,
        misses_tails=pilot.misses_tails,
        jags_version=jags.version(),
    )
