"""A target population, from means and SDs or from rows. No message repeats a row's values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.errors import InputError, refuse, suggestion
from crossnma_nb.formatting import listed
from crossnma_nb.model.effects import ROUNDING, covariate_values
from crossnma_nb.model.families import Array
from crossnma_nb.model.integration import Copula, fit_copula
from crossnma_nb.model.options import Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.results.mixes import Mix, condensed
from crossnma_nb.results.options import Survival, Target

MOST_ROWS = 2000  # distinct ones; more are condensed


def target_moments(target: Target, network: Network, settings: Settings, copula: Copula) -> tuple[Array, Array]:
    """The target's means and SDs, by column. Every covariate must be given: none is assumed."""
    given, problems = dict(target.means), []
    for name, levels in network.levels.items():
        columns = [f"{name}={level}" for level in levels]
        if isinstance(share := given.get(name), float):
            if f"{share:g}" not in levels:
                raise InputError(f'target.means: give {name} as proportions, as in "{columns[-1]}" = 0.3.')
            given[name] = f"{share:g}"
        shares = [share for column in columns if isinstance(share := given.get(column), float)]
        if sum(shares) > 1 + ROUNDING or (len(shares) == len(levels) and sum(shares) < 1 - ROUNDING):
            problems.append(f"target.means: the proportions of {name} add up to {sum(shares):g}.")
        elif columns[0] in given and len(shares) >= len(levels) - 1:
            given = dict.fromkeys(columns, max(0.0, 1 - sum(shares))) | given
            del given[columns[0]]
    refuse(problems)
    means = covariate_values(given, settings.covariates, network.levels, "target.means")
    named = {*given, *(column for name in given for column in network.columns_of(name))}
    for column, binary, mean in zip(copula.columns, copula.binary, means, strict=True):
        if column not in named:
            problems.append(f"target.means lacks '{column}'. Give every covariate of the model.")
        elif binary and not 0 <= mean <= 1:
            problems.append(f"target.means: {column} = {mean:g} must be a proportion from 0 to 1.")
        if not binary and column not in target.sds:
            problems.append(f"target.sds lacks '{column}'. Give its SD, or 0 if it is constant.")
    continuous = [name for name, binary in zip(copula.columns, copula.binary, strict=True) if not binary]
    problems += [
        f"target.sds: '{name}' is not a continuous covariate of the model. {suggestion(name, continuous)}"
        for name in target.sds
        if name not in continuous
    ]
    refuse(problems)
    return means, np.array([target.sds.get(column, np.nan) for column in copula.columns])


def mix_of_rows(rows: pd.DataFrame, network: Network, covariates: tuple[str, ...], copula: Copula) -> Mix:
    """A row for each person, with a column for each covariate."""
    refuse(
        f"The target's rows need one column '{name}'. {suggestion(name, map(str, rows.columns))}"
        for name in covariates
        if list(rows.columns).count(name) != 1
    )
    if rows.empty:
        raise InputError("The target has no rows.")
    columns: dict[str, Array] = {}
    problems = []
    for name in covariates:
        if name in network.levels:
            words, levels = rows[name].astype(str).str.strip(), network.levels[name]
            columns |= {f"{name}={level}": (words == level).to_numpy(float) for level in levels[1:]}
            is_valid, wanted = words.isin(levels).to_numpy(), f"one of {listed(levels)}"
        else:
            values = columns[name] = pd.to_numeric(rows[name], errors="coerce").to_numpy(float, na_value=np.nan)
            is_binary = copula.binary[copula.columns.index(name)]
            is_valid = (values >= 0) & (values <= 1) if is_binary else np.isfinite(values)
            wanted = "0 or 1" if is_binary else "a number"
        if not is_valid.all():
            places = listed([str(row) for row in np.flatnonzero(~is_valid) + 1], 5)
            problems.append(f"The target's '{name}' must be {wanted}. Fill in or remove these rows: {places}.")
    refuse(problems)
    points = np.column_stack([columns[name] for name in copula.columns])
    distinct, counts = np.unique(points, axis=0, return_counts=True)
    return Mix.of(distinct, counts.astype(float)) if len(distinct) <= MOST_ROWS else condensed(points, MOST_ROWS // 2)


def baseline_studies(network: Network, spec: Specification) -> pd.Index:
    """The studies that have a baseline of their own in an integrated fit."""
    studies = network.studies
    in_first_stage = (studies["design"] == "nrs") & (spec.bias.method == "prior")
    has_outcomes = network.measure not in ("HR", "SMD")
    return studies.index[(studies["format"] != "contrasts") & ~in_first_stage & has_outcomes]


def study_problems(study: str | None, network: Network, spec: Specification) -> Iterator[str]:
    if study is not None and study not in (studies := baseline_studies(network, spec)):
        yield f"The study '{study}' has no baseline in this fit to give the target. {suggestion(study, studies)}"


def check_options(
    target: Target, survival: Survival, network: Network, spec: Specification, settings: Settings
) -> None:
    """Refuse, before any sampling, a `[target]` or `[survival]` that the fit could not serve."""
    if survival != Survival() and not (network.measure == "HR" and len(network.participants)):
        raise InputError("[survival] needs participants' times and status, with measure = 'HR'. Remove it.")
    if target == Target():
        return
    if not spec.regression.integrate:
        raise InputError("[target] needs regression.integrate = true. For one person, use regression.at.")
    refuse(study_problems(target.study, network, spec))
    target_moments(target, network, settings, fit_copula(network, spec.regression.measured))
