"""The JAGS program of a design: its code and its data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from crossnma_nb.engine.batches import batch_data
from crossnma_nb.engine.exact_data import exact_data, expected_data
from crossnma_nb.engine.jags import Program
from crossnma_nb.engine.normal_rows import NormalRows, normal_rows
from crossnma_nb.engine.program_data import Data, normal_data, ragged
from crossnma_nb.engine.stacks import EXACT, Stack, exact_stacks
from crossnma_nb.engine.summing import group_data, open_to_bias
from crossnma_nb.engine.units import MOST_RAW, STRIDE, Deviations, Units
from crossnma_nb.model.averaging import FAR, LEAST_RESPONSE
from crossnma_nb.model.design import MOST_DISCOUNT, BiasStructure, Combination, Design, Spread, as_matrix
from crossnma_nb.model.families import RISK_WALL, Array
from crossnma_nb.templating import environment

MONITORS = (
    "theta",
    "spread",
    "raw_spread",
    "mode",
    "flip",
    "variance",
    "scale",
    "share",
    "probability",
    "level",
    "own",
)


def write_program(design: Design, stacks: Sequence[Stack], units: Units, named: Sequence[Combination] = ()) -> Program:
    """`named` are combinations of theta to define as nodes too, for someone who runs the program by hand."""
    design, shifts, pool = units.sampled(design), units.shifts, units.pool
    width = pool.width if pool else design.width
    if shifts:
        (design, stacks), named = shifts.applied(design, stacks), shifts.combinations(named)
        width += shifts.count
    summarised = pool.rows if pool else normal_rows([stack for stack in stacks if stack.rule != EXACT], width)
    exact = [replace(stack, rows=design.rows_of(stack.members)) for stack in exact_stacks(stacks)]
    everything = normal_rows(stacks, width) if exact else summarised
    if units.summed and len(np.unique(summarised.study[is_open := open_to_bias(summarised)])) > 1:
        groups = group_data(summarised.only(np.flatnonzero(is_open)), len(design.studies))
        summarised = summarised.only(np.flatnonzero(~is_open))
    else:
        units, groups = replace(units, summed=False), {}
    data = {
        "n_studies": len(design.studies),
        "n_named": len(named),
        **ragged("named", as_matrix(named, width)),
        "e": np.e,
        **_shared_data(design, everything, width, units),
        **units.data(design),
        **normal_data("summary", summarised.compressed()),
        **groups,
        **({f"residuals_{name}": values for name, values in pool.residuals._asdict().items()} if pool else {}),
        "spread_floor": (pool and pool.floor) or 0,
        "n_residuals": len(pool.residuals.squares) if pool else 0,
        **(_bias_data(design.bias, width) if design.bias else {}),
        **(expected_data(exact, width) if exact else {"n_own": 0}),
    }
    if exact:
        data |= batch_data(exact, design.bias is not None) if units.batched else exact_data(exact, width)
    levels = [study.level for study in design.studies if study.level is not None]
    data |= {"level_at": np.array(levels) + 1, "level_centre": design.level_centre}
    data |= ragged("level_slope", as_matrix([study.level_slope for study in design.studies], width))
    spreads = [_spread_context(spread) for spread in design.shared.spreads]
    data |= {f"anchor_{k}": spread["anchor"] for k, spread in enumerate(spreads, 1)}

    template = environment().get_template("jags/model.jags.j2")
    code = template.render(
        data,
        design=design,
        spreads=spreads,
        units=units,
        risk_wall=RISK_WALL,
        far=FAR,
        least_response=LEAST_RESPONSE,
        most_discount=MOST_DISCOUNT,
        most_raw=MOST_RAW,
        stride=STRIDE,
    )
    statements = re.sub(r"#.*", "", code)
    used = set(re.findall(r"\w+", statements))
    arrays = {name: np.asarray(values, dtype=float) for name, values in data.items() if name in used}
    watched = tuple(name for name in MONITORS if name in used)
    basis = shifts.basis if shifts else sparse.eye_array(design.width, width, format="csr")
    return Program(code, arrays, watched, units.spread_steps is not None, basis, pool)


def _spread_context(spread: Spread) -> Data:
    prior = spread.sampled_prior
    anchor = 0 if prior.kind == "uniform" else getattr(prior, "rate", 0.5)
    # Users' covariate names stay out of the program, even out of its comments.
    return {"label": spread.name.partition("[")[0], "kind": prior.kind, "prior": prior, "anchor": anchor}


def _information(rows: NormalRows, width: int) -> Array:
    """How firmly the data hold each element of theta, the others being fixed."""
    return sum((matrix.power(2).sum(axis=0) for matrix in rows.matrices.values()), np.zeros(width))


def _shared_data(design: Design, rows: NormalRows, width: int, units: Units) -> Data:
    shared, independent = design.shared, design.shared.independent
    pooled = shared.pooled
    priors: Any = shared.priors
    zeros = np.zeros(len(pooled))
    deviations = units.deviations or Deviations(_information(rows, width)[pooled], *[zeros] * 4)
    return {
        "n_theta": design.width,
        "n_shifts": units.shifts.count if units.shifts else 0,
        "n_columns": width,
        "n_independent": len(independent),
        "independent_at": np.array(independent) + 1,
        "prior_mean": [priors[position].mean for position in independent],
        "prior_sd": [priors[position].sd for position in independent],
        "n_left_out": len(shared.left_out),
        "left_out_at": np.array(sorted(shared.left_out)) + 1,
        "n_pooled": len(pooled),
        "pooled_at": np.array(pooled) + 1,
        "pooled_spread": [priors[position] + 1 for position in pooled],
        "pooled_unit": [shared.spreads[priors[position]].unit for position in pooled],
        "pooled_information": deviations.information,
        "pooled_score": deviations.score / STRIDE**2,
        "pooled_mean_at": np.where(deviations.resistance, deviations.mean_at, width) + 1,
        "pooled_mean": deviations.mean,
        "pooled_resistance": deviations.resistance,
        "has_resistance": deviations.resistance.any(),
        "n_prior_rows": len(shared.prior_rows),
        "prior_row_y": [value for _, value in shared.prior_rows],
        **ragged("prior_row", as_matrix([row for row, _ in shared.prior_rows], width)),
    }


def _bias_data(bias: BiasStructure, width: int) -> Data:
    return {
        "bias_a": [prior.a for prior in bias.probabilities],
        "bias_b": [prior.b for prior in bias.probabilities],
        "bias_covariate": bias.covariate,
        **ragged("log_odds", as_matrix(bias.log_odds or [], width)),
        **ragged("log_ratio", as_matrix(bias.log_ratio or [], width)),
    }
