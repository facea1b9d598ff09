"""Sample a design until it has converged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd

from crossnma_nb.engine.chains import Means, Stretch, merged, run_stretch
from crossnma_nb.engine.correction import efficiency, normalised, resample
from crossnma_nb.engine.diagnostics import RHAT_LIMIT, pareto_k, rhat_and_ess, weights_are_reliable
from crossnma_nb.engine.nodes import joined
from crossnma_nb.engine.planning import Plan, make_plan
from crossnma_nb.engine.workers import Control, Progress, gather
from crossnma_nb.model.design import Design
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Sampling

STRETCH_COST = 700_000  # microseconds between reports of progress
MOST_PLANS = 5


@dataclass(frozen=True, eq=False)
class Draws:
    """Unweighted chains from the exact posterior. The last two axes are chain and draw."""

    theta: Array
    spreads: Array
    studies: dict[str, Array]  # the coefficients of the studies that asked to keep them


@dataclass(frozen=True)
class SamplingRecord:
    """How a fit was sampled, and how well."""

    chains: int
    draws: int  # kept, in each chain
    warm_up: int
    thin: int
    converged: bool
    min_ess: float
    max_rhat: float
    weight_efficiency: float
    pareto_k: float | None
    weights_reliable: bool
    exact_studies: tuple[str, ...]  # those whose likelihood JAGS held; the others were summarised and weighted
    jags_version: str
    jags_code: str


@dataclass(frozen=True, eq=False)
class Sample:
    draws: Draws
    diagnostics: dict[str, tuple[float, float]]  # reported name -> R-hat, ESS
    studies: pd.DataFrame  # `deviance`, `leverage`, `data_points`, and `bias_probability` under a bias model
    weights: Array  # a part of the importance weights, scaled to a mean of 1
    uninformed: Array
    record: SamplingRecord


Reported = Callable[[Draws], Mapping[str, Array]]


def sample(design: Design, sampling: Sampling, reported: Reported, control: Control, stage: str = "Sampling") -> Sample:
    """`reported` names the quantities that must converge."""
    for attempt in range(MOST_PLANS):
        control.tell(Progress(f"{stage}: summarising the studies", 0.0))
        [plan] = gather(make_plan, [(design, sampling, attempt)], control)
        result = _Run(design, plan, sampling, reported, control, stage).until_done(attempt)
        if result.record.weights_reliable or plan.misses_tails:
            break
    return result


class _Run:
    def __init__(
        self, design: Design, plan: Plan, sampling: Sampling, reported: Reported, control: Control, stage: str
    ) -> None:
        self.design, self.plan, self.sampling = design, plan, sampling
        self.reported, self.control, self.stage = reported, control, stage
        self.chains: list[dict[str | int, Array]] = []
        self.states, self.means, self.count = plan.first_states, Means(), 0

    def until_done(self, attempt: int) -> Sample:
        sampling, plan = self.sampling, self.plan
        stretch = max(50, int(max(STRETCH_COST, 8 * plan.restart_cost) / plan.draw_cost))
        # Split R-hat seldom falls to 1.01 before each chain has about 200 effective draws.
        target = max(sampling.min_ess, 200 * sampling.chains)
        goal = min(ceil(1.1 * target / plan.ess_per_draw / sampling.chains), 4 * target // sampling.chains)
        while True:
            goal = min(goal, sampling.max_draws)
            # A long run reports less often, since each report reads every draw so far.
            longest = int(np.clip(self.count // 4, stretch, 4 * stretch))
            if not self.count and goal > 3 * stretch:  # show early that a long run is alive
                longest = max(50, stretch // 3)
            self._extend(ceil((goal - self.count) / ceil((goal - self.count) / longest)), attempt)
            result = self._assess()
            record = result.record
            is_hopeless = not record.weights_reliable and (self.count >= goal or self.count * sampling.chains >= 4000)
            done = record.converged or is_hopeless or self.count >= sampling.max_draws
            shortfall = max(1.05 * sampling.min_ess / record.min_ess, 1.3 if record.max_rhat > RHAT_LIMIT else 1.1)
            goal = ceil(self.count * min(shortfall, 10))
            fraction = 1.0 if done else max(1 / shortfall, self.count / sampling.max_draws)
            self.control.tell(Progress(self.stage, fraction, self.count, record.min_ess, record.max_rhat))
            if done:
                return replace(result, studies=self._study_table())

    def _extend(self, draws: int, attempt: int) -> None:
        plan = self.plan
        width = self.design.width - self.design.levels
        warm_up = 0 if self.count else plan.warm_up
        tasks = [
            (
                plan.program,
                plan.stacks,
                state,
                (self.sampling.seed, attempt, chain, self.count, 1),
                width,
                warm_up,
                draws,
                plan.thin,
            )
            for chain, state in enumerate(self.states)
        ]
        stretches: list[Stretch] = gather(run_stretch, tasks, self.control)
        new = [stretch.draws for stretch in stretches]
        self.chains = [joined(pair) for pair in zip(self.chains, new, strict=True)] if self.count else new
        self.means = merged([stretch.means for stretch in stretches] + ([self.means] if self.count else []))
        self.states, self.count = [stretch.state for stretch in stretches], self.count + draws

    def _assess(self) -> Sample:
        plan, studies = self.plan, self.design.studies
        log_weights = np.array([chain["log_weight"] for chain in self.chains])
        offsets = np.random.default_rng(self.sampling.seed).random(len(self.chains))
        picks = [resample(*pair) for pair in zip(log_weights, offsets, strict=True)]

        def resampled(name: str | int) -> Array:
            return np.stack([chain[name][:, pick] for chain, pick in zip(self.chains, picks, strict=True)], axis=1)

        kept = {studies[name].label: resampled(name) for name in self.chains[0] if isinstance(name, int)}
        draws = Draws(resampled("theta"), resampled("spread"), kept)
        diagnostics = {name: rhat_and_ess(values) for name, values in self.reported(draws).items()}
        rhats, sizes = np.array(list(diagnostics.values())).T
        weights = normalised(log_weights.ravel())
        share, tail = efficiency(log_weights.ravel()), pareto_k(weights.reshape(log_weights.shape))
        reliable = weights_are_reliable(share, tail) and not plan.misses_tails
        record = SamplingRecord(
            chains=len(self.chains),
            draws=self.count,
            warm_up=plan.warm_up,
            thin=plan.thin,
            converged=bool(reliable and rhats.max() <= RHAT_LIMIT and sizes.min() >= self.sampling.min_ess),
            min_ess=float(sizes.min()),
            max_rhat=float(rhats.max()),
            weight_efficiency=share,
            pareto_k=tail,
            weights_reliable=reliable,
            exact_studies=tuple(studies[position].label for position in plan.exact_studies),
            jags_version=plan.jags_version,
            jags_code=plan.program.code,
        )
        return Sample(
            draws, diagnostics, pd.DataFrame(), weights[:: ceil(len(weights) / 4000)], plan.uninformed, record
        )

    def _study_table(self) -> pd.DataFrame:
        """Residual deviance and leverage as in NICE TSD 2: pD is taken at the mean fitted values."""
        studies = self.design.studies
        mean, plugged_in = np.empty((2, len(studies)))
        for position, stack in enumerate(self.plan.stacks):
            fitted = self.means["fitted", position].mean
            mean[stack.members] = self.means["log_likelihood", position].mean
            if stack.risk_sets:
                plugged_in[stack.members] = stack.risk_sets.log_likelihood_at(fitted)
            else:
                rows = self.design.rows_of(stack.members)
                eta = rows.family.level(fitted.astype(float))[..., None]
                plugged_in[stack.members] = rows.log_likelihood_at(iter([(slice(None), eta)]))[:, 0]
        table = {
            "deviance": 2 * (np.array([study.saturated for study in studies]) - mean),
            "leverage": 2 * (plugged_in - mean) + [study.hidden_parameters for study in studies],
            "data_points": [study.data_points for study in studies],
        }
        if "share" in self.means:
            table["bias_probability"] = self.means["share"].mean
        return pd.DataFrame(table, index=pd.Index([study.label for study in studies], name="study"))
