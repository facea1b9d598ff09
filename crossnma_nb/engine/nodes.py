"""Draws by the name of their node. The last axis is the draw."""

from collections.abc import Sequence

import numpy as np

from crossnma_nb.model.families import Array

Nodes = dict[str, np.ndarray]


def in_blocks(nodes: Nodes, length: int) -> list[Nodes]:
    starts = range(0, next(iter(nodes.values())).shape[-1], length)
    return [
        {name: np.ascontiguousarray(values[..., start : start + length]) for name, values in nodes.items()}
        for start in starts
    ]


def joined[Name](parts: Sequence[dict[Name, np.ndarray]]) -> dict[Name, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def typical_draw(nodes: Nodes) -> Nodes:
    """One draw at the middle of them all."""
    return {name: values.mean(axis=-1, keepdims=True) for name, values in nodes.items()}


def study_variance(nodes: Nodes, studies: np.ndarray) -> Array:
    """The variance of these studies' random effects: (studies or 1, draws)."""
    variance = nodes.get("variance", np.zeros((1, nodes["theta"].shape[1])))
    return variance if len(variance) == 1 else variance[studies]
