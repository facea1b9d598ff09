"""The units that JAGS samples in, learnt from a pilot. They change its speed, not the posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from crossnma_nb.engine.giving import Giving, Ridge
from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.pooling import Pool
from crossnma_nb.engine.program_data import ragged
from crossnma_nb.engine.quantiles import Quantiles
from crossnma_nb.engine.shifts import Shifts
from crossnma_nb.engine.stacks import Stack, exact_stacks
from crossnma_nb.model.design import Design, Spread
from crossnma_nb.model.families import Array

# JAGS's slice sampler steps by 1, and does best when that is this many SDs. Its own adaptation settles on one SD.
STRIDE = 4
MOST_RAW = 80  # a spread on its unbounded scale, short of overflow


class Deviations(NamedTuple):
    """Where the data put each exchangeable deviation, so that it can be measured from there.

    `information` and `score` (at zero) are those of its likelihood, with the independent coefficients integrated out.
    When the slopes' mean, at `mean_at` in theta, moves from `mean`, the deviation takes back the share
    r / (1 + r) of that, where r is its variance times `resistance`.
    """

    information: Array
    score: Array
    mean_at: np.ndarray
    mean: Array
    resistance: Array


@dataclass(frozen=True, eq=False)
class Units:
    """Theta is sampled as its distance from `middle`, in `steps` that grow as sqrt(1 + growth * tau²).

    `middle` has a row for each mode of the posterior; where there are several, `biased` has too, and a study's
    share of bias is sampled as its departure from that. `spread_steps` are on the spreads' unbounded scales.
    """

    middle: Array | None = None
    steps: Array | None = None
    growth: Array | None = None
    shifts: Shifts | None = None
    deviations: Deviations | None = None
    pool: Pool | None = None
    biased: Array | None = None
    by_luck: bool = False  # indicators follow their probabilities, by a uniform node each
    summed: bool = False  # summarised studies are vectors, with any indicators summed out
    batched: bool = False  # so are exact ones
    giving: Giving | None = None
    spread_steps: Array | None = None
    quantiles: Quantiles | None = None

    def sampled(self, design: Design) -> Design:
        return self.pool.left_of(design) if self.pool else design

    @property
    def ridge(self) -> Ridge | None:
        return self.giving.ridge if self.giving else None

    @property
    def samples_shares(self) -> bool:
        """Whether the studies' shares of bias are themselves the nodes that JAGS samples."""
        return self.biased is None and not self.by_luck and not self.pool

    def net(self, nodes: Nodes) -> Array:
        """The draws of theta as `middle` and `steps` measure it."""
        return self.giving.undone(nodes) if self.giving else nodes["theta"]

    def from_middle(self, nodes: Nodes) -> Array:
        net = self.net(nodes)
        if self.giving and self.ridge and "mode" in nodes:  # a flipped draw belongs to its mode's mirror image
            net[self.giving.flipped] *= 1 - 2 * nodes["flip"]
        return net if self.middle is None else net - self.middle[modes_of(nodes)].T

    def data(self, design: Design) -> dict[str, Any]:
        independent = design.shared.independent
        data: dict[str, Any] = {
            "spread_step": np.ones(len(design.shared.spreads)) if self.spread_steps is None else self.spread_steps,
            "step": np.ones(len(independent)) if self.steps is None else self.steps[independent],
            "biased": self.biased,
            **(self.giving.data(independent) if self.giving else {"n_carried": 0}),
            **(self.quantiles.data() if self.quantiles else {}),
        }
        if self.middle is not None:
            data |= {"middle": self.middle[:, independent], "mode_weights": np.ones(len(self.middle))}
        if self.biased is not None:
            data |= self._mode_data(design, data["step"])
        if self.growth is not None:
            growth = self.growth.copy()
            if self.shifts:  # effects and their shifts grow alike, or they would not cancel
                growth[self.shifts.moved] = data["shift_growth"] = np.median(growth[self.shifts.moved])
            data["growth"] = growth[independent]
        return data

    def _mode_data(self, design: Design, steps: Array) -> dict[str, Any]:
        """What tells which mode theta is nearest to. It must tell any two apart, or both would count for less."""
        assert self.middle is not None
        independent = design.shared.independent
        middles = self.middle[:, independent]
        if self.ridge and self.giving:
            middles = np.vstack([middles, np.where(np.isin(independent, self.giving.flipped), -middles, middles)])
        data = {"mode_metric": STRIDE / steps**2, "mode_middles": middles, "n_middles": len(middles), "mode_zero": 0}
        if self.shifts:
            data |= ragged("shifted", (self.shifts.basis - sparse.eye_array(*self.shifts.basis.shape))[independent])
        return data

    def state(self, plain: Nodes) -> Nodes:
        """A start in the plain nodes, as the program takes it. Batches start where their data put them."""
        state = self.quantiles.state(plain) if self.quantiles else plain
        return {name: values for name, values in state.items() if not (self.batched and name == "free")}

    def spread_starts(self, design: Design, values: Array, start: Nodes) -> Nodes:
        """These SDs, beside a `start` for theta and the mode."""
        spreads, bias = design.shared.spreads, design.bias
        raw = np.array([_unbounded(*pair) for pair in zip(spreads, values, strict=True)])
        if self.ridge and bias and bias.spread is not None:
            assert self.middle is not None and bias.covariate is not None
            net, independent = self.middle[int(start.get("mode", [1])[0]) - 1].copy(), design.shared.independent
            net[independent] += start["coefficient"] * (1 if self.steps is None else self.steps[independent])
            raw[bias.spread] = _logged(spreads[bias.spread], values[bias.spread])
            raw[bias.spread] += self.ridge.origin(net, bias.covariate)
        return {"raw_spread": raw if self.spread_steps is None else raw / self.spread_steps} if len(raw) else {}

    def resumed(self, design: Design, run: Nodes, start: Nodes) -> Nodes:
        """`start`, with the SDs at which `run` stopped. On a ridge, that run's scale may not be this one."""
        if not design.shared.spreads:
            return start
        if self.ridge:
            return start | self.spread_starts(design, run["spread"][:, -1], start)
        return start | {"raw_spread": run["raw_spread"][:, -1]}

    def theta_starts(self, design: Design, theta: Array) -> Nodes:
        """`theta` is measured from the middle, if there is one. Exchangeable deviations and shifts start at 0."""
        independent = self.sampled(design).shared.independent
        starts = {"coefficient": (theta if self.steps is None else theta / self.steps)[independent]}
        if self.ridge:
            starts["flip"] = np.zeros(1)
        return starts | ({"shift": np.zeros(self.shifts.count)} if self.shifts else {})


def modes_of(nodes: Nodes) -> np.ndarray:
    """The mode that each draw is in, from 0."""
    return nodes["mode"][0].astype(int) - 1 if "mode" in nodes else np.zeros(nodes["theta"].shape[1], dtype=int)


def _unbounded(spread: Spread, value: float) -> float:
    """An SD on the scale that it is sampled on, moved inside its prior's range."""
    prior = spread.sampled_prior
    if prior.kind == "uniform":
        return logit(np.clip((value - prior.lower) / (prior.upper - prior.lower), 1e-6, 0.95))
    return np.log(min(value, 3 * prior.sd) if prior.kind == "halfnormal" else value)


def _logged(spread: Spread, value: float) -> float:
    """The same on a ridge. A chain that started beyond a uniform prior's walls would be thrown out of its mode."""
    prior = spread.sampled_prior
    if prior.kind != "uniform":
        return _unbounded(spread, value)
    return np.log((prior.lower + (prior.upper - prior.lower) * expit(_unbounded(spread, value))) / prior.upper)


def free_steps(stack: Stack) -> Array:
    """(studies, free coefficients): the units of an exact study's intercepts and prognostic slopes."""
    information = np.diagonal(stack.summary.information, axis1=1, axis2=2)[:, : stack.free]
    return STRIDE / np.sqrt(information + stack.free_precision)


def free_starts(stacks: Sequence[Stack]) -> Nodes:
    bases = [np.ravel(stack.summary.free_base / free_steps(stack)) for stack in exact_stacks(stacks) if stack.free]
    return {"free": np.concatenate(bases)} if bases else {}
