"""Short runs that show how each study should be treated: summarised, how finely weighted, or exact."""

from dataclasses import replace

import numpy as np

from crossnma_nb.engine import jags
from crossnma_nb.engine.chains import jags_seed
from crossnma_nb.engine.correction import efficiency, total_log_weight
from crossnma_nb.engine.costs import MOST_EXACT_LINES, correction_cost, exact_cost, iteration_cost
from crossnma_nb.engine.giving import Giving
from crossnma_nb.engine.influence import Influence, sliced_positions
from crossnma_nb.engine.modes import find_modes, first_units
from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.noise import quietened
from crossnma_nb.engine.pooling import Pool
from crossnma_nb.engine.program import write_program
from crossnma_nb.engine.proposal import expected_coefficients, propose
from crossnma_nb.engine.shifts import Shifts
from crossnma_nb.engine.stacks import EXACT, Stack, exact_stacks, stack_studies
from crossnma_nb.engine.steering import bend, find_shear, find_tilt
from crossnma_nb.engine.units import STRIDE, Units, free_starts, modes_of
from crossnma_nb.model.design import Design, Shared
from crossnma_nb.model.families import Array

PILOT_COST = 200_000  # microseconds
GLANCE = 30  # draws of warm-up, and as many kept
SLOW_ITERATION = 2500  # microseconds; the first run is then only a glance
GOOD_EFFICIENCY = 0.8  # below this, the summaries are fitted again
POOR_EFFICIENCY = 0.35  # below this even then, the worst studies become exact, if that is faster
LEAST_EFFICIENCY = 0.04  # and below this in any case
MOST_BEND = 0.2  # posterior SDs; at 0.5, intervals come out about a tenth too narrow
WORTH_SHEARING = 0.1  # of bend
MOST_WALLED_LINES = 2000  # more take JAGS too long, and their summaries are nearer to normal


class Pilot:
    """A design's stacks and units, improved in place after each short run."""

    def __init__(self, design: Design, rng: np.random.Generator, may_pool: bool) -> None:
        self.design, self.rng, self.may_pool = design, rng, may_pool
        self.has_one_mode = design.bias is None  # as far as is known yet
        self.misses_tails = False
        self.stacks, self.units = stack_studies(design), first_units(design)
        self.nodes: Nodes = {}
        self.shears = False
        self.tilt: Array | None = None

    @property
    def length(self) -> int:
        return self.nodes["theta"].shape[1]

    @property
    def influence(self) -> Influence:
        return Influence(self.design, self.stacks, self.nodes)

    @property
    def sampled(self) -> Shared:
        return self.units.sampled(self.design).shared

    @property
    def is_simple(self) -> bool:
        """Whether JAGS draws theta in one exact step, and so needs little warm-up."""
        sampled = self.units.sampled(self.design)
        is_linear = sampled.bias is None and not sampled.levels
        return is_linear and all(stack.rule != EXACT for stack in self.stacks)

    @property
    def iteration_cost(self) -> float:
        return iteration_cost(self.design, self.stacks, self.units)

    def begin(self) -> None:
        """With the whole model, whose draws put a pool to the test. Where that is slow, a glance must do."""
        if self.iteration_cost > SLOW_ITERATION and self.has_one_mode and self.may_pool:
            self._sample(GLANCE, GLANCE)
            self._adopt(self._pool())
        self._sample()
        if (pool := self._pool()) or self.units.pool:
            self._adopt(pool)
            self._sample()
        self._measure()

    def run(self, pool: Pool | None = None) -> None:
        self._adopt(pool or self._pool())
        self._sample()
        self._measure()

    def _pool(self) -> Pool | None:
        if not (self.may_pool and self.has_one_mode) or exact_stacks(self.stacks):
            return None
        pool = Pool.find(self.design, self.stacks, self.nodes)
        pooled, whole = (iteration_cost(self.design, self.stacks, Units(pool=one)) for one in (pool, None))
        pool = pool if pooled < 0.7 * whole else None
        return self._steered(pool) if self.shears or self.tilt is not None else pool

    def _steered(self, pool: Pool | None) -> Pool:
        pool = pool or Pool.of_whole(self.design, self.stacks)
        if self.tilt is not None:
            pool = pool.tilted(self.tilt, self.nodes["theta"].mean(axis=1))
        if self.shears:
            pool = replace(pool, shear=find_shear(self.influence, pool.left_of(self.design).shared))
        return pool

    def _adopt(self, pool: Pool | None) -> None:
        if pool and not self.units.pool:  # open unknowns need fewer points
            self.stacks = [stack.afresh() for stack in self.stacks]
        self.units = replace(self.units, pool=pool)

    def _sample(self, warm_up: int = 0, draws: int = 0) -> None:
        program = write_program(self.design, self.stacks, self.units)
        draws = draws or int(np.clip(PILOT_COST / self.iteration_cost, 160, 400))
        warm_up = warm_up or max(jags.ADAPTATION, draws // (4 if self.nodes or self.is_simple else 2))
        start = self.units.resumed(self.design, self.nodes, self.start(0.0)) if self.nodes else self._first_start()
        self.nodes = jags.run_chain(program, start, seed=jags_seed(self.rng), warm_up=warm_up, draws=draws, thin=1)[0]

    def _first_start(self) -> Nodes:
        """A product of two unknowns can trap a chain that starts far off, so levels start at their data."""
        theta = np.array([getattr(prior, "mean", 0.0) for prior in self.design.shared.priors])
        for stack in self.stacks:
            for study, centre in zip(
                (self.design.studies[j] for j in stack.members), stack.summary.centre, strict=True
            ):
                if study.level is not None:
                    theta[study.level] = centre[study.coefficients.index("intercept[0]")]
        typical = np.array([spread.typical for spread in self.design.shared.spreads])
        start = self.units.theta_starts(self.design, theta)
        return start | self.units.spread_starts(self.design, typical, start)

    def _measure(self) -> None:
        stride = int(np.clip(correction_cost(self.stacks) * self.length // 100_000, 1, self.length // 100))
        nodes = {name: np.ascontiguousarray(values[..., ::stride]) for name, values in self.nodes.items()}
        self.stacks, self.log_weights = quietened(self.design, self.stacks, nodes, self.iteration_cost, self.rng)
        self.weighed = nodes | {"log_weight": total_log_weight(self.log_weights, nodes)}
        self.efficiency = efficiency(self.weighed["log_weight"])

    def explore(self) -> None:
        if self.design.bias is None:
            return
        units, best = find_modes(self.design, self.stacks, self.nodes, self.rng)
        if best is not self.nodes or not units.samples_shares or units.giving:
            self.units, self.nodes = units, best
            self.run()
            self.refine()
        self.has_one_mode = units.biased is None
        if pool := self._pool():
            self.run(pool)

    def refine(self) -> None:
        """Fit the summaries again where the network has put each study, while that is likely to pay."""
        integrated = any(stack.rows.points > 1 for stack in self.stacks)
        for step in range(6):
            before = self.efficiency
            if before >= GOOD_EFFICIENCY and not (integrated and step == 0):
                return
            self.stacks = [
                stack.refined(*self._moments(stack), expected_coefficients(stack, self.nodes).mean(axis=2))
                for stack in self.stacks
            ]
            if step == 0:  # better summaries need fewer points
                self.stacks = [stack.afresh() for stack in self.stacks]
            self.run()
            if step > 0 and POOR_EFFICIENCY < self.efficiency < 1.1 * before:
                return

    def _moments(self, stack: Stack) -> tuple[Array, Array]:
        """The mean and covariance of each study's coefficients under the summaries."""
        draws = propose(stack, self.nodes, self.rng)[0]
        mean = draws.mean(axis=2)
        draws -= mean[..., None]
        return mean, draws @ draws.swapaxes(1, 2) / draws.shape[2]

    def scale_by_tau(self) -> bool:
        """Returns whether theta is now to be sampled in units that grow with tau."""
        growth = self.influence.growth_with_tau()
        if growth is not None:
            self.units = replace(self.units, growth=growth)
            self.choose_steps()
        return growth is not None

    def choose_steps(self) -> None:
        """Units for theta that suit the slice sampler, which updates each element with the others held."""
        units, precision = self.units, self.influence.precision()
        sliced = sliced_positions(self.stacks, units)
        if units.biased is None and not (units.giving and units.giving.by_probability):
            units = replace(units, giving=Giving.to_confounded(self.design, sliced, precision))
        held, drawn = precision.diagonal() ** -0.5, units.from_middle(self.nodes).std(axis=1)
        drawn[len(drawn) - self.design.levels :] = np.inf  # these may have been integrated out
        held[units.giving.carried if units.giving else []] = np.inf
        # The precision knows nothing of coefficients that act through a factor.
        steps = STRIDE * np.minimum(held, drawn)
        if units.growth is not None:
            steps /= np.sqrt(1 + units.growth * np.median(self.nodes["variance"]))
        self.units = replace(
            units,
            middle=np.median(units.net(self.nodes), axis=1)[None] if units.biased is None else units.middle,
            steps=steps,
            shifts=Shifts.find(self.design, sliced, precision, STRIDE),
        )

    def reach_tails(self) -> None:
        pairs = list(zip(self.stacks, self.influence.safe_curvature(), strict=True))
        if any(kept.min() < 0.999 for _, kept in pairs):
            self.stacks = [stack.flattened(self._moments(stack)[0], kept) for stack, kept in pairs]
            self.run()

    def steer(self) -> None:
        """Shear and tilt the draws towards what the linear stand-ins of integrated studies miss, where that matters."""
        if not self.may_pool or self.design.bias or self.design.levels or exact_stacks(self.stacks):
            return
        if not (total := bend(self.influence, self.sampled).sum()):
            return
        if total > WORTH_SHEARING:
            self.shears = True
            self.run()
        self.tilt = find_tilt(self.sampled, self.weighed)
        if self.tilt is not None:
            self.run()

    def follow_bend(self) -> None:
        """Make exact the integrated studies that bend the posterior most, until half the allowed bend is left."""
        while (parts := bend(self.influence, self.sampled)).sum() > MOST_BEND:
            order = np.argsort(-parts, kind="stable")
            left = np.cumsum(parts[order][::-1])[::-1]
            chosen, lines = order[left > MOST_BEND / 2], self.design.lines
            # Where the rest cost little more, they go too, and leave no bend at all.
            every = np.flatnonzero(lines <= 2 * lines[chosen].max())
            is_cheap = lines[every].sum() <= 3 * lines[chosen].sum()
            if not ((is_cheap and self.make_exact(every)) or self.make_exact(chosen)):
                self.misses_tails = True
                return

    def keep_walls(self) -> None:
        """Make small studies exact where participants' risks near 1, since no normal summary has such tails."""
        studies = self.influence.near_wall()
        if self.design.lines[studies].sum() <= MOST_WALLED_LINES:
            self.make_exact(studies)

    def remedy(self, attempt: int) -> None:
        """Make the worst studies exact. Where that is very slow, as for participants, first try flatter summaries."""
        worst = self.worst_studies()
        if attempt and self._slowdown(self._with_exact(worst)) > 10:
            attempt -= 1
            self.stacks = [
                replace(stack, rule=stack.rule.finer()).flattened(
                    self._moments(stack)[0], np.where(stack.arm_events < 20, 0.85, 1)
                )
                for stack in self.stacks
            ]
            self.run()
        for _ in range(attempt**2):
            self.make_exact(self.worst_studies())
        while self.efficiency < POOR_EFFICIENCY and self.make_exact(self.worst_studies(), if_faster=True):
            pass

    def _with_exact(self, studies: np.ndarray) -> list[Stack]:
        exact = [(stack, replace(stack, rule=EXACT, anchor=None)) for stack in self.stacks]
        return [part for stack, changed in exact for part in stack.split(np.isin(stack.members, studies), changed)]

    def _slowdown(self, stacks: list[Stack]) -> float:
        now = self.iteration_cost + correction_cost(self.stacks)
        return (iteration_cost(self.design, stacks, replace(self.units, pool=None)) + correction_cost(stacks)) / now

    def worst_studies(self) -> np.ndarray:
        """The studies that make up half the variance of the log weights at the least cost to JAGS."""
        # Capped, since any study beyond that must go, and the very worst would otherwise go one at a time.
        variance, cost = np.minimum(self.log_weights.var(axis=1), 0.5), np.empty(len(self.log_weights))
        for stack in self.stacks:
            cost[stack.members] = exact_cost(stack)
        order = np.argsort(-variance / np.sqrt(cost), kind="stable")
        before = np.cumsum(variance[order]) - variance[order]
        return order[(before < variance.sum() / 2) & (variance[order] > 0)]

    def make_exact(self, studies: np.ndarray, if_faster: bool = False) -> bool:
        """Returns whether it did: JAGS cannot hold any number of rows, and more draws may be the cheaper cure."""
        moved = self._with_exact(studies)
        if not len(studies) or sum(s.rows.offset.size for s in moved if s.rule == EXACT) > MOST_EXACT_LINES:
            return False
        if if_faster and self.efficiency > LEAST_EFFICIENCY and self._slowdown(moved) ** 2 * self.efficiency > 1:
            return False
        self.stacks = moved
        self.choose_steps()
        self.run()
        return True

    def make_all_exact(self) -> None:
        """With no further run, which would be slow and say little more."""
        self.stacks, self.efficiency = self._with_exact(np.arange(len(self.design.studies))), 1.0
        self.units = replace(self.units, pool=None)

    def start(self, dispersion: float, chain: int | None = None) -> Nodes:
        """A state about the pilot's posterior, `dispersion` times as widely spread. Chains share out the modes."""
        theta, modes = self.units.from_middle(self.nodes), modes_of(self.nodes)
        if self.units.biased is not None:  # a start that strays from its mode may stick on the way to another
            mode = modes[-1] if chain is None else chain % len(self.units.biased)
            theta = theta[:, modes == mode] if mode in modes else np.zeros_like(theta)
            dispersion = min(dispersion, 1)
        usual = np.median(theta, axis=1)
        away = dispersion * (theta[:, self.rng.integers(theta.shape[1])] - usual)
        if any(stack.rule == EXACT and stack.rows.family.distribution != "normal" for stack in self.stacks):
            # A coefficient that is left to its vague prior must not start in overflow.
            away /= max(1.0, np.abs(away).max() / 2)
        start = self.units.theta_starts(self.design, usual + away) | free_starts(self.stacks)
        if self.units.biased is not None:
            start["mode"] = 1 + np.array([mode])
        if (bias := self.design.bias) and self.units.samples_shares and (bias.indicator or not bias.log_odds):
            # As in the pilot: other explanations are sought there, and found negligible.
            start["share"] = self.nodes["share"][:, -1 if chain is None else self.rng.integers(self.length)]
        elif bias and bias.indicator and self.units.biased is not None and not self.units.by_luck:
            start["departure"] = np.zeros(len(self.design.studies))
        return start
