"""A design as a JAGS program that stands alone: every study exact, and no weights needed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.planning import make_plan
from crossnma_nb.engine.program import write_program
from crossnma_nb.engine.workers import Control, gather
from crossnma_nb.model.design import Combination, Design
from crossnma_nb.model.options import Sampling


@dataclass(frozen=True, eq=False)
class PlainModel:
    """`nodes` maps each reported name to its node, such as "named[2]" or "spread[1]". Data are flat arrays."""

    code: str
    data: Nodes
    starts: list[Nodes]
    nodes: dict[str, str]
    warm_up: int


def plain_model(design: Design, named: Mapping[str, Combination], sampling: Sampling, control: Control) -> PlainModel:
    [plan] = gather(make_plan, [(design, sampling.replace(likelihood="exact"))], control)
    program = write_program(
        design, plan.stacks, replace(plan.units, quantiles=None, batched=False), list(named.values())
    )
    nodes = {name: f"named[{k}]" for k, name in enumerate(named, 1)}
    nodes |= {spread.name: f"spread[{k}]" for k, spread in enumerate(design.shared.spreads, 1)}
    return PlainModel(program.code, program.data, plan.starts, nodes, plan.warm_up)
