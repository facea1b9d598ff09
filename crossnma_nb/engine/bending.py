"""Steep prognostic slopes shrink an integrated study's effect, so the posterior's ridge bends where they are uncertain.

The summaries are linear, and JAGS draws along a straight ridge. Moving each draw across to the bent one, by an amount
that depends only on what is not moved, has a Jacobian of 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.engine.proposal import conditional
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.model.design import Shared
from crossnma_nb.model.families import Array


def missed(stack: Stack, nodes: Nodes) -> tuple[Array, Array]:
    """What the linear stand-in misses: the (studies, coefficients, draws) move that would make it up in each arm.

    With it comes the (studies, draws) log of the share that the slopes leave of a random effect.
    """
    assert stack.sites is not None
    linear, centre = stack.sites.linear, conditional(stack, nodes)["centre"]
    levels, responses = stack.rows.levels(centre)
    gaps = levels - linear.matrix @ centre - linear.offset[..., None]
    gaps -= gaps.mean(axis=1, keepdims=True)  # the intercept takes up what the arms share
    move = stack.arm_shifts.swapaxes(1, 2) @ (gaps / np.maximum(linear.matrix[..., :1], 0.01))
    return move, np.log(np.maximum(responses.mean(axis=1), 0.01))


def with_open_slopes(shared: Shared, nodes: Nodes) -> Nodes:
    """With each deviation that is not sampled one SD up or down, by the same luck in every draw."""
    theta, luck = nodes["theta"].copy(), np.random.default_rng(0)
    for spread, by_label in shared.by_study.items():
        at = [position for position in by_label.values() if position in shared.left_out]
        theta[at] = luck.choice([-1, 1], (len(at), 1)) * nodes["spread"][spread] * shared.spreads[spread].unit
    return {name: values for name, values in nodes.items() if name != "raised_theta"} | {"theta": theta}


@dataclass(frozen=True, eq=False)
class Shear:
    """Theta at `moved`, and the log of the SD at `tau`, make up for the prognostic slopes, which are at `held`.

    `ridge` is how theta follows those slopes from the `typical` draw. `replies` has two arrays for each integrated
    stack, from the two things that its studies miss to those moves.
    """

    shared: Shared
    typical: Nodes
    held: list[int]
    ridge: Array
    moved: list[int]
    tau: int | None
    replies: dict[Stack, tuple[Array, Array]]
    priors: NormalRows

    def _reply(self, nodes: Nodes) -> Array:
        """(moved elements and then log tau, draws), from nothing but the slopes and their SDs."""
        middle = self.typical["theta"]
        theta = middle + self.ridge @ (nodes["theta"] - middle)[self.held]
        probe = with_open_slopes(self.shared, self.typical | {"theta": theta, "spread": nodes.get("spread", theta[:0])})
        total = np.zeros((len(self.moved) + 1, theta.shape[1]))
        for stack, (of_theta, of_tau) in self.replies.items():
            gaps, left = missed(stack, probe)
            total += np.vstack([of_theta @ np.concatenate(gaps), of_tau @ left])
        return total

    @cached_property
    def _typical_reply(self) -> Array:
        return self._reply(self.typical)

    def _log_prior(self, nodes: Nodes) -> Array:
        total = self.priors.log_likelihoods(nodes).sum(axis=0)
        if self.tau is None:
            return total
        tau = nodes["spread"][self.tau]
        return total + np.log(np.maximum(tau * self.shared.spreads[self.tau].prior.scipy.pdf(tau), 1e-300))

    def applied(self, nodes: Nodes) -> tuple[Nodes, Array]:
        """The moved draws, which hold theta's move as `sheared`, and what that adds to their log prior."""
        reply, move = self._reply(nodes) - self._typical_reply, np.zeros_like(nodes["theta"])
        move[self.moved] = reply[:-1]
        after = nodes | {"theta": nodes["theta"] + move, "sheared": move}
        if self.tau is not None:
            after["spread"] = nodes["spread"].copy()
            after["spread"][self.tau] *= np.exp(reply[-1])
            after["variance"] = after["spread"][[self.tau]] ** 2
        return after, self._log_prior(after) - self._log_prior(nodes)
