"""How finely each study is weighed: its weight's noise is cut for as long as that costs less than it saves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossnma_nb.engine.correction import correct, takes_effort, weigh
from crossnma_nb.engine.costs import correction_cost, point_cost
from crossnma_nb.engine.nodes import Nodes, typical_draw
from crossnma_nb.engine.proposal import conditional, propose
from crossnma_nb.engine.stacks import SPARSE, Stack
from crossnma_nb.model.design import Design
from crossnma_nb.model.families import Array

MANY_STUDIES = 50  # beyond two for each effect; with fewer, their noise adds up to little
STEADY = 0.3  # a study that theta moves by less, in its own variances, gains more from an anchor than from points


def quietened(
    design: Design, stacks: Sequence[Stack], nodes: Nodes, iteration_cost: float, rng: np.random.Generator
) -> tuple[list[Stack], Array]:
    """The stacks under the rules that suit these draws, and their (studies, draws) log weights."""
    typical = typical_draw(nodes)
    may_anchor = len(design.studies) >= MANY_STUDIES + 2 * len(design.shared.effects)

    def finer(stack: Stack) -> Stack:
        if may_anchor and not takes_effort(stack, nodes) and stack.rule.points > 1 and not stack.anchor:
            moves = np.subtract(*propose(stack, nodes, rng))
            if np.vecdot(moves, stack.summary.information @ moves, axis=1).mean() < STEADY:
                rule = stack.rule._replace(points=min(stack.rule.points, SPARSE.points))
                return replace(stack, rule=rule, anchor=conditional(stack, typical))
        return replace(stack, rule=stack.rule.finer())

    stacks = [replace(stack, anchor=conditional(stack, typical)) if stack.anchor else stack for stack in stacks]
    pending = [(stack, found[0]) for stack, found in zip(stacks, correct(stacks, nodes, rng), strict=True)]
    budget = iteration_cost + correction_cost(stacks)
    settled, log_weights = [], np.zeros((len(design.studies), nodes["theta"].shape[1]))
    while pending:
        stack, log_weight = pending.pop(0)
        unit = 1.5 * point_cost(stack) / budget
        changed = finer(stack) if np.any(log_weight.var(axis=1) > unit) else stack
        price = unit * (changed.evaluations - stack.evaluations)
        noisy = (price != 0) & (log_weight.var(axis=1) > price)
        if noisy.any():  # only what differs between two tries is noise
            noisy &= np.var(weigh(stack, nodes, rng)[0] - log_weight, axis=1) / 2 > price
        for part in stack.split(noisy, changed):
            if part.evaluations == stack.evaluations:
                settled.append(part)
                log_weights[part.members] = log_weight[~noisy]
            else:
                pending.append((part, weigh(part, nodes, rng)[0]))
    return settled, log_weights
