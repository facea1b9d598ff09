"""Draws by the name of their node. The last axis is the draw."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from crossnma_nb.model.design import Term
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


def predicted(matrices: Mapping[Term, sparse.csr_array], studies: np.ndarray, nodes: Nodes) -> Array:
    """(rows, draws): each term's matrix times theta, times that term's factor in each row's study."""
    total = np.zeros((len(studies), nodes["theta"].shape[1]))
    for term, matrix in matrices.items():
        part = matrix @ nodes["theta"]
        total += part if term == "plain" else part * nodes[term][studies]
    return total


def study_variance(nodes: Nodes, studies: np.ndarray) -> Array:
    """The variance of these studies' random effects: (studies or 1, draws)."""
    variance = nodes.get("variance", np.zeros((1, nodes["theta"].shape[1])))
    return variance if len(variance) == 1 else variance[studies]
