"""The data that JAGS needs for exact studies: their coefficients, and their likelihood."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from crossnma_nb.engine.normal_rows import block_diagonal, normal_rows, stacked_links
from crossnma_nb.engine.program_data import Data, linear_data, normal_data, padded, ragged
from crossnma_nb.engine.stacks import Stack
from crossnma_nb.engine.units import free_steps
from crossnma_nb.model.design import Rows
from crossnma_nb.model.families import LOGIT, POISSON, Array


def _flat(parts: Iterable[Any]) -> Array:
    return np.concatenate([np.empty(0), *map(np.ravel, parts)])


def _diagonal(blocks: Iterable[Array]) -> sparse.csr_array:
    return sparse.csr_array(sparse.block_diag([block_diagonal(block) for block in blocks]))


def expected_data(stacks: Sequence[Stack], width: int) -> Data:
    """The means of the exact studies' coefficients."""
    links = stacked_links([(stack.size * len(stack.members), stack.links) for stack in stacks], width)
    return linear_data("own", links, _flat(np.repeat(stack.members, stack.size) for stack in stacks))


def exact_data(stacks: Sequence[Stack], width: int) -> Data:
    """Each exact study's coefficients, drawn about where its summary expects them, and its likelihood."""
    is_free = _flat(np.tile(np.arange(stack.size) < stack.free, len(stack.members)) for stack in stacks)
    return {
        **normal_data("effect", normal_rows(stacks, width, effects_only=True)),
        "n_free": int(is_free.sum()),
        "n_linked": int((is_free == 0).sum()),
        "free_at": np.flatnonzero(is_free) + 1,
        "linked_at": np.flatnonzero(is_free == 0) + 1,
        "free_step": _flat(map(free_steps, stacks)),
        "free_mean": _flat(stack.free_mean for stack in stacks),
        "free_precision": _flat(map(_free_precision, stacks)),
        **ragged("direction", _diagonal(stack.summary.directions for stack in stacks)),
        **ragged("gain", _diagonal(stack.summary.free_gain for stack in stacks)),
        **_likelihood_data(stacks, len(is_free)),
    }


def _free_precision(stack: Stack) -> Array:
    """An integrated study's intercept has its prior elsewhere."""
    is_moved = (np.arange(stack.free) == 0) & (stack.rows.points > 1)
    return stack.free_precision * np.where(is_moved, 1e-10, 1)


def _likelihood_data(stacks: Sequence[Stack], coefficients: int) -> Data:
    data: Data = {"likelihoods": []}
    before = 0  # coefficients
    for (family, form), group in groupby(stacks, key=lambda stack: stack.likelihood):
        alike = list(group)
        rows, name = [stack.rows for stack in alike], f"{family}_{form}"
        sizes = _flat(np.full(len(part.y), part.matrix.shape[2]) for part in rows)
        last = before + np.cumsum(sizes)
        named = {"y": _flat(part.y for part in rows), "size": _flat(part.size for part in rows)}
        named |= {"offset": _flat(part.offset for part in rows), "wall": np.zeros(len(named["y"]))}
        data["likelihoods"].append({"name": name, "family": family, "form": form, "has_offset": named["offset"].any()})
        if form == "rows":
            lines = _diagonal(part.lines() for part in rows)
            beside = sparse.csr_array(
                (lines.data, lines.indices + before, lines.indptr), (lines.shape[0], coefficients)
            )
            data |= ragged(name, beside) | {f"n_{name}": len(named["y"])}
            named |= _variances(rows) if family == "student" else {}
        else:
            data[f"n_{name}"] = len(named["y"] if form == "integrated" else sizes)
            named |= {"first": last - sizes + 1, "last": last} | _vectors(rows)
            if form == "integrated":
                data |= _integrated(alike)
            else:
                named |= _sums(rows, named["first"], coefficients + 1)
        data |= {f"{name}_{part}": values for part, values in named.items()}
        before = int(last[-1])
    return data


def _variances(rows: Sequence[Rows]) -> Data:
    participants, squares = np.vstack([part.residual for part in rows if part.residual is not None]).T
    heights = np.concatenate([[part.y.shape[1]] * len(part.y) for part in rows])
    study = np.repeat(np.arange(len(heights)), heights) + 1
    return {"studies": len(heights), "study": study, "freedom": participants - heights, "squares": squares}


def _vectors(rows: Sequence[Rows]) -> Data:
    """The studies' design matrices, one below the other."""
    matrices = [matrix for part in rows for matrix in part.matrix]
    heights, widths = np.array([matrix.shape for matrix in matrices]).T
    return {"x": padded(matrices), "width": widths, "from": np.cumsum(heights) - heights + 1, "to": np.cumsum(heights)}


def _integrated(stacks: Sequence[Stack]) -> Data:
    arms = _flat(np.full(len(stack.members), stack.rows.y.shape[1]) for stack in stacks)
    return {
        "n_integrated": len(arms),
        "n_points": stacks[0].rows.points,
        "first_arm": np.cumsum(arms) - arms + 1,
        "last_arm": np.cumsum(arms),
        "plain_mean": _flat(stack.free_mean[:, 0] for stack in stacks),
        "plain_precision": _flat(stack.free_precision[:, 0] for stack in stacks),
        "jacobian_one": np.ones(len(arms)),
    }


def _sums(rows: Sequence[Rows], first: Array, nowhere: int) -> Data:
    """What it takes to sum a study's log likelihood. `nowhere` is the place in `own` of a 0."""
    family, studies = rows[0].family, [study for part in rows for study in zip(part.y, part.size, strict=True)]
    # Under the logit, log(1 + exp(eta)) is written as eta / 2 + log(2 cosh(eta / 2)).
    half = 0.5 if family is LOGIT else 0.0
    data = {
        "score": padded([np.vecmat(part.y - half * part.size, part.lines()) for part in rows]),
        "constant": [1 + family.saturated(y, size) + 2 * half * np.log(2) * size.sum() for y, size in studies],
        "zero": np.zeros(len(studies)),
    }
    if family is POISSON:
        exposures = [table for part in rows for table in part.by_interval(part.size).swapaxes(1, 2)]
        intervals = [start + np.arange(table.shape[1])[None] for start, table in zip(first, exposures, strict=True)]
        at = [np.empty((1, 0))] * len(first) if rows[0].interval is None else intervals
        exposure = padded(exposures)
        data |= {"exposure": exposure, "intervals": exposure.shape[1], "hazard_at": padded(at, nowhere)}
    return data
