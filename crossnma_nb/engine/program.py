"""The JAGS program of a design: its code, its data and where its chains start."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from crossnma_nb.engine.costs import has_levels
from crossnma_nb.engine.jags import Nodes, Program
from crossnma_nb.engine.normal_rows import NormalRows, block_diagonal, normal_rows, stacked_links
from crossnma_nb.engine.stacks import EXACT, Stack
from crossnma_nb.model.design import BiasStructure, Combination, Design, Spread, Term, as_matrix
from crossnma_nb.model.distributions import Distribution, Turner
from crossnma_nb.model.families import RISK_WALL, Array
from crossnma_nb.templating import environment

Data = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Units:
    """The units that JAGS samples in, learnt from a pilot. They change its speed, not its target.

    Theta is sampled as its distance from `middle`, in units of sqrt(1 + growth * tau²). `middle` has a row for
    each mode of the posterior; where there are several, `biased` has too, and a study's share of bias is sampled
    as its departure from that. Each spread's unbounded scale is in `steps` as wide as its slice sampler should
    take, which beats JAGS's own adaptation.
    """

    middle: Array | None = None
    growth: Array | None = None
    biased: Array | None = None
    steps: Array | None = None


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
    summarised = normal_rows([stack for stack in stacks if stack.rule != EXACT], design.width)
    exact = exact_stacks(stacks)
    everything = normal_rows(stacks, design.width) if exact else summarised
    data = {
        "n_studies": len(design.studies),
        "n_named": len(named),
        **_ragged("named", as_matrix(named, design.width)),
        **_shared_data(design, everything),
        **_unit_data(design, units),
        **_normal("summary", summarised.compressed()),
        **(_bias_data(design.bias, design.width) if design.bias else {}),
        **(_exact_data(exact, design.width) if exact else {"n_own": 0}),
    }
    levels = [study.level for study in design.studies if study.level is not None]
    data |= {"level_at": np.array(levels) + 1, "level_centre": design.level_centre}
    data |= _ragged("level_slope", as_matrix([study.level_slope for study in design.studies], design.width))
    spreads = [_spread_context(spread) for spread in design.shared.spreads]
    data |= {f"anchor_{k}": getattr(spread["prior"], "rate", 0.5) for k, spread in enumerate(spreads, 1)}

    template = environment().get_template("jags/model.jags.j2")
    code = template.render(
        data, design=design, spreads=spreads, has_levels=has_levels(design), units=units, risk_wall=RISK_WALL
    )
    statements = re.sub(r"#.*", "", code)
    used = set(re.findall(r"\w+", statements))
    monitors = ("theta", "spread", "raw_spread", "mode", "variance", "scale", "share", "probability", "level", "own")
    arrays = {name: np.asarray(values, dtype=float) for name, values in data.items() if name in used}
    return Program(
        code, arrays, tuple(name for name in monitors if name in used), () if units.steps is None else ("raw_spread",)
    )


def exact_stacks(stacks: Sequence[Stack]) -> list[Stack]:
    """In the order that their coefficients have in the node `own`."""
    return sorted((stack for stack in stacks if stack.rule == EXACT), key=_likelihood_kind)


def _likelihood_kind(stack: Stack) -> tuple[str, bool]:
    return "student" if stack.rows.residual is not None else stack.rows.family.name, stack.rows.points > 1


def _on_tau(prior: Distribution) -> Any:
    return prior.lognormal if isinstance(prior, Turner) else prior


def _spread_context(spread: Spread) -> Data:
    prior = _on_tau(spread.prior)
    # Users' covariate names stay out of the program, even out of its comments.
    return {"label": spread.name.partition("[")[0], "kind": prior.kind, "prior": prior}


def _information(rows: NormalRows, width: int) -> Array:
    """How firmly the data hold each element of theta, the others being fixed."""
    return sum((matrix.power(2).sum(axis=0) for matrix in rows.matrices.values()), np.zeros(width))


def independent_positions(design: Design) -> list[int]:
    """Where in theta the coefficients are that are not exchangeable deviations."""
    return [position for position, prior in enumerate(design.shared.priors) if not isinstance(prior, int)]


def _shared_data(design: Design, rows: NormalRows) -> Data:
    shared, independent = design.shared, independent_positions(design)
    pooled = np.setdiff1d(np.arange(design.width), independent)
    priors: Any = shared.priors
    return {
        "n_theta": design.width,
        "n_independent": len(independent),
        "independent_at": np.array(independent) + 1,
        "prior_mean": [priors[position].mean for position in independent],
        "prior_sd": [priors[position].sd for position in independent],
        "n_pooled": len(pooled),
        "pooled_at": np.array(pooled) + 1,
        "pooled_spread": [priors[position] + 1 for position in pooled],
        "pooled_unit": [shared.spreads[priors[position]].unit for position in pooled],
        "pooled_information": _information(rows, design.width)[pooled],
        "n_prior_rows": len(shared.prior_rows),
        "prior_row_y": [value for _, value in shared.prior_rows],
        **_ragged("prior_row", as_matrix([row for row, _ in shared.prior_rows], design.width)),
    }


def _unit_data(design: Design, units: Units) -> Data:
    independent = independent_positions(design)
    data = {"step": np.ones(len(design.shared.spreads)) if units.steps is None else units.steps}
    if units.middle is not None:
        data |= {"middle": units.middle[:, independent], "mode_weights": np.ones(len(units.middle))}
    if units.growth is not None:
        data["growth"] = units.growth[independent]
    return data | {"biased": units.biased}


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
        "free_mean": joined(stack.free_mean for stack in stacks),
        "free_precision": joined(stack.free_precision for stack in stacks),
        **_ragged("direction", diagonal(stack.summary.directions for stack in stacks)),
        **_ragged("gain", diagonal(stack.summary.free_gain for stack in stacks)),
        **_ragged("line", diagonal(stack.rows.matrix for stack in stacks)),
        "line_offset": joined(stack.rows.offset for stack in stacks),
        "n_lines": sum(stack.rows.offset.size for stack in stacks),
        **_likelihood_data(stacks),
    }


def _likelihood_data(stacks: Sequence[Stack]) -> Data:
    data: Data = {"likelihoods": []}
    lines = 0
    for (family, integrated), alike in groupby(stacks, key=_likelihood_kind):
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


def _unbounded(spread: Spread, value: float) -> float:
    """An SD on the scale that it is sampled on, moved inside its prior's range."""
    prior = _on_tau(spread.prior)
    if prior.kind == "uniform":
        return logit(np.clip((value - prior.lower) / (prior.upper - prior.lower), 1e-6, 0.95))
    return np.log(min(value, 3 * prior.sd) if prior.kind == "halfnormal" else value)


def spread_starts(design: Design, values: Array, units: Units) -> Nodes:
    raw = np.array([_unbounded(*pair) for pair in zip(design.shared.spreads, values, strict=True)])
    return {"raw_spread": raw if units.steps is None else raw / units.steps} if len(raw) else {}


def theta_starts(design: Design, theta: Array) -> Nodes:
    """`theta` is measured from the units' middle, if they have one. Exchangeable deviations start at 0."""
    return {"coefficient": theta[independent_positions(design)]}


def free_starts(stacks: Sequence[Stack]) -> Nodes:
    bases = [stack.summary.free_base.ravel() for stack in exact_stacks(stacks) if stack.free]
    return {"free": np.concatenate(bases)} if bases else {}
