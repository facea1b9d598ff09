"""The JAGS program of a design: its code and its data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from crossnma_nb.engine.jags import Program
from crossnma_nb.engine.normal_rows import NormalRows, block_diagonal, normal_rows, stacked_links
from crossnma_nb.engine.stacks import EXACT, Stack, exact_stacks
from crossnma_nb.engine.units import STRIDE, Units, free_steps
from crossnma_nb.model.design import BiasStructure, Combination, Design, Spread, Term, as_matrix
from crossnma_nb.model.families import RISK_WALL, Array
from crossnma_nb.templating import environment

Data = dict[str, Any]

MONITORS = (
    "theta",
    "spread",
    "raw_spread",
    "mode",
    "variance",
    "scale",
    "share",
    "probability",
    "level",
    "own",
    "untilt",
)


def _ragged(name: str, matrix: sparse.csr_array) -> Data:
    """A sparse matrix as JAGS indexes it. An empty row points just past the vector's end, where a 0 is kept."""
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    is_empty = np.diff(matrix.indptr) == 0
    matrix = sparse.hstack([matrix, sparse.csr_array(is_empty[:, None].astype(float))], "csr")
    parts = {"from": matrix.indptr[:-1] + 1, "to": matrix.indptr[1:], "at": matrix.indices + 1, "by": matrix.data}
    return {f"{name}_{part}": values for part, values in parts.items()}


def _linear(name: str, matrices: Mapping[Term, sparse.csr_array], study: np.ndarray) -> Data:
    data = {f"n_{name}": len(study), f"{name}_study": study + 1}
    data[f"{name}_terms"] = [term for term, matrix in matrices.items() if matrix.count_nonzero()]
    for term, matrix in matrices.items():
        data |= _ragged(f"{name}_{term}", matrix)
    return data


def _normal(name: str, rows: NormalRows) -> Data:
    return _linear(name, rows.matrices, rows.study) | {f"{name}_y": rows.y, f"{name}_eigenvalue": rows.eigenvalue}


def write_program(design: Design, stacks: Sequence[Stack], units: Units, named: Sequence[Combination] = ()) -> Program:
    """`named` are combinations of theta to define as nodes too, for someone who runs the program by hand."""
    shifts, width = units.shifts, design.width
    tilt, tilt_y = units.tilt or ({}, 0)
    if shifts:
        (design, stacks), (tilt, *named) = shifts.applied(design, stacks), shifts.combinations([tilt, *named])
        width += shifts.count
    summarised = normal_rows([stack for stack in stacks if stack.rule != EXACT], width)
    exact = [replace(stack, rows=design.rows_of(stack.members)) for stack in exact_stacks(stacks)]
    everything = normal_rows(stacks, width) if exact else summarised
    data = {
        "n_studies": len(design.studies),
        "n_named": len(named),
        **_ragged("named", as_matrix(named, width)),
        **_ragged("tilt", as_matrix([tilt], width)),
        "tilt_y": tilt_y,
        **_shared_data(design, everything, width, units),
        **units.data(design),
        **_normal("summary", summarised.compressed()),
        **(_bias_data(design.bias, width) if design.bias else {}),
        **(_exact_data(exact, width) if exact else {"n_own": 0}),
    }
    levels = [study.level for study in design.studies if study.level is not None]
    data |= {"level_at": np.array(levels) + 1, "level_centre": design.level_centre}
    data |= _ragged("level_slope", as_matrix([study.level_slope for study in design.studies], width))
    spreads = [_spread_context(spread) for spread in design.shared.spreads]
    data |= {f"anchor_{k}": getattr(spread["prior"], "rate", 0.5) for k, spread in enumerate(spreads, 1)}

    template = environment().get_template("jags/model.jags.j2")
    code = template.render(
        data,
        design=design,
        spreads=spreads,
        units=units,
        risk_wall=RISK_WALL,
        stride=STRIDE,
    )
    statements = re.sub(r"#.*", "", code)
    used = set(re.findall(r"\w+", statements))
    arrays = {name: np.asarray(values, dtype=float) for name, values in data.items() if name in used}
    watched = tuple(name for name in MONITORS if name in used)
    return Program(code, arrays, watched, units.spread_steps is not None, shifts.basis if shifts else None)


def _spread_context(spread: Spread) -> Data:
    prior = spread.sampled_prior
    # Users' covariate names stay out of the program, even out of its comments.
    return {"label": spread.name.partition("[")[0], "kind": prior.kind, "prior": prior}


def _information(rows: NormalRows, width: int) -> Array:
    """How firmly the data hold each element of theta, the others being fixed."""
    return sum((matrix.power(2).sum(axis=0) for matrix in rows.matrices.values()), np.zeros(width))


def _shared_data(design: Design, rows: NormalRows, width: int, units: Units) -> Data:
    shared, independent = design.shared, design.shared.independent
    pooled = np.setdiff1d(np.arange(design.width), independent)
    priors: Any = shared.priors
    information, score = units.deviations or (_information(rows, width), np.zeros(width))
    return {
        "n_theta": design.width,
        "n_shifts": width - design.width,
        "n_independent": len(independent),
        "independent_at": np.array(independent) + 1,
        "prior_mean": [priors[position].mean for position in independent],
        "prior_sd": [priors[position].sd for position in independent],
        "n_pooled": len(pooled),
        "pooled_at": np.array(pooled) + 1,
        "pooled_spread": [priors[position] + 1 for position in pooled],
        "pooled_unit": [shared.spreads[priors[position]].unit for position in pooled],
        "pooled_information": information[pooled],
        "pooled_score": score[pooled] / STRIDE**2,
        "n_prior_rows": len(shared.prior_rows),
        "prior_row_y": [value for _, value in shared.prior_rows],
        **_ragged("prior_row", as_matrix([row for row, _ in shared.prior_rows], width)),
    }


def _bias_data(bias: BiasStructure, width: int) -> Data:
    return {
        "bias_a": [prior.a for prior in bias.probabilities],
        "bias_b": [prior.b for prior in bias.probabilities],
        "bias_covariate": bias.covariate,
        **_ragged("log_odds", as_matrix(bias.log_odds or [], width)),
        **_ragged("log_ratio", as_matrix(bias.log_ratio or [], width)),
    }


def _exact_data(stacks: Sequence[Stack], width: int) -> Data:
    """Each exact study's coefficients, drawn about where its summary expects them, and its likelihood."""

    def joined(parts: Any) -> Array:
        return np.concatenate([np.ravel(part) for part in parts])

    def diagonal(blocks: Any) -> sparse.csr_array:
        return sparse.csr_array(sparse.block_diag([block_diagonal(block) for block in blocks]))

    is_free = joined(np.tile(np.arange(stack.size) < stack.free, len(stack.members)) for stack in stacks)
    links = stacked_links([(stack.size * len(stack.members), stack.links) for stack in stacks], width)
    return {
        **_linear("own", links, joined(np.repeat(stack.members, stack.size) for stack in stacks)),
        **_normal("effect", normal_rows(stacks, width, effects_only=True)),
        "n_free": int(is_free.sum()),
        "n_linked": int((is_free == 0).sum()),
        "free_at": np.flatnonzero(is_free) + 1,
        "linked_at": np.flatnonzero(is_free == 0) + 1,
        "free_step": joined(map(free_steps, stacks)),
        "free_mean": joined(stack.free_mean for stack in stacks),
        "free_precision": joined(stack.free_precision for stack in stacks),
        **_ragged("direction", diagonal(stack.summary.directions for stack in stacks)),
        **_ragged("gain", diagonal(stack.summary.free_gain for stack in stacks)),
        **_ragged("line", diagonal(stack.rows.lines() for stack in stacks)),
        "line_offset": joined(stack.rows.offset for stack in stacks),
        "has_offset": any(stack.rows.offset.any() for stack in stacks),
        "n_lines": sum(stack.rows.offset.size for stack in stacks),
        **_likelihood_data(stacks),
    }


def _likelihood_data(stacks: Sequence[Stack]) -> Data:
    data: Data = {"likelihoods": []}
    lines = 0
    for (family, integrated), alike in groupby(stacks, key=lambda stack: stack.likelihood):
        rows = [stack.rows for stack in alike]
        name, points = f"{family}_mixed" if integrated else family, rows[0].points
        y, size = (np.concatenate([getattr(part, column).ravel() for part in rows]) for column in ("y", "size"))
        data["likelihoods"].append({"name": name, "family": family, "points": points, "before": lines})
        data |= {f"n_{name}": len(y), f"{name}_y": y, f"{name}_size": size, f"{name}_wall": np.zeros(len(y))}
        lines += len(y) * points
        if family == "student":
            participants, squares = np.vstack([part.residual for part in rows if part.residual is not None]).T
            heights = np.concatenate([[part.y.shape[1]] * len(part.y) for part in rows])
            data |= {"n_variances": len(heights), "student_study": np.repeat(np.arange(len(heights)), heights) + 1}
            data |= {"residual_freedom": participants - heights, "residual_squares": squares}
    return data
