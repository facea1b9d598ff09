"""Refits with no sampling: the main fit's draws, reweighted to another prior, one study fewer or a node split.

The weights are ratios of exact likelihoods or priors, so the posterior is that of a real refit. They serve only
where that posterior is near the main one, as most are in a large network; any other refit is sampled.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from crossnma_nb.checks.geometry import study_graph
from crossnma_nb.checks.refits import Refit, RefitResult
from crossnma_nb.checks.study_likelihood import StudyLikelihood, has_separate_studies
from crossnma_nb.engine.correction import efficiency, normalised, resample
from crossnma_nb.engine.diagnostics import pareto_k
from crossnma_nb.model.distributions import Uniform
from crossnma_nb.model.families import Array
from crossnma_nb.results.estimate import Estimate

LEAST_EFFICIENCY, SAFE_EFFICIENCY = 0.5, 0.9
# Where the data change, estimates move, and one limit falls in the main fit's tail. At an efficiency of 1/2, that
# limit would have a tenth of the effective draws.
LEAST_WHEN_MOVED = 0.75
FINITE_VARIANCE = 0.5  # the Pareto k below which weights have one
# The share of an estimate's precision that may be taken away. It is the weights' true Pareto k, which draws often
# understate; at 1/2 their variance is infinite, and intervals come out too narrow well before that.
MOST_LEVERAGE = 1 / 3
MOST_END_WEIGHT = 3  # times the mean weight
FEWEST_SPARE = 15  # contrasts beyond the effects; with fewer, tails are long and hang on each study and on the prior
CLEAR_OF_BOUND = 0.9  # as a share of the largest tau that the main prior allows


class Weighted(NamedTuple):
    """Log weights, shaped (chains, draws), and the draws of any parameter that the main fit lacks."""

    log_weights: Array
    parameters: Mapping[str, Array] = {}


def reweighted(fit: Estimate, refit: Refit) -> RefitResult | None:
    """The refit's result, or None where it must be sampled."""
    if not fit.sampling.converged or refit.all_designs or refit.needs_deviance:
        return None
    changes_data, wanted = refit.left_out or refit.variant, refit.spec.sampling.min_ess / fit.sampling.min_ess
    least = max(LEAST_WHEN_MOVED if changes_data else LEAST_EFFICIENCY, wanted)
    weighted = None
    for weighted in _weights(fit, refit):
        if not efficiency(weighted.log_weights.ravel()) >= least:
            return None
    if weighted is None or (changes_data and not _reaches_tau(fit, weighted.log_weights)):
        return None
    flat = weighted.log_weights.ravel()
    share, weights = efficiency(flat), normalised(flat).reshape(weighted.log_weights.shape)
    if share < SAFE_EFFICIENCY and (pareto_k(weights) or 0) >= FINITE_VARIANCE:
        return None
    return refit.result(_resampled(fit, weighted, share), studies=pd.DataFrame(), deviance={}, is_reweighted=True)


def _weights(fit: Estimate, refit: Refit) -> Iterator[Weighted]:
    """None if the refit is of another kind. Rough weights come first, to spare the cost of hopeless exact ones."""
    spec = refit.spec.replace(sampling=fit.spec.sampling, baseline=fit.spec.baseline)  # which change no posterior
    if not (refit.left_out or refit.variant):
        if spec.replace(priors=spec.priors.replace(heterogeneity=fit.spec.priors.heterogeneity)) == fit.spec:
            yield from _under_prior(fit, refit)
    elif spec == fit.spec and _is_large(fit) and has_separate_studies(fit):
        if len(refit.left_out) == 1 and not refit.variant:
            yield from _without_study(fit, *refit.left_out)
        elif refit.variant and len(refit.variant.columns) == 1 and not refit.left_out:
            yield from _with_column(fit, *next(iter(refit.variant.columns.items())))


def _is_large(fit: Estimate) -> bool:
    return len(fit.network.arms) - len(fit.network.studies) - (len(fit.treatments) - 1) >= FEWEST_SPARE


def _under_prior(fit: Estimate, refit: Refit) -> Iterator[Weighted]:
    if "tau" not in fit.parameter_draws or "non-randomised" in fit.stages:  # whose own fit may use the prior too
        return
    own, other = (fit.settings.prior(spec.priors, "heterogeneity") for spec in (fit.spec, refit.spec))
    # No weight can make draws where the main prior allowed few or none. From a flat one, the weights are bounded.
    if not isinstance(own, Uniform) or own.lower > 0:
        return
    tau, new = fit.parameter_draws["tau"], other.scipy
    # A bound below the largest contrast may hide a second mode, in which tau explains a far outlier.
    if tau.max() >= CLEAR_OF_BOUND * own.upper or (own.upper < fit.settings.scale and new.sf(own.upper) > 0):
        return
    if np.isfinite(log_weights := new.logpdf(tau)).any():
        yield Weighted(log_weights)


def _reaches_tau(fit: Estimate, log_weights: Array) -> bool:
    """Weights that climb at either end of tau's draws speak of mass beyond them, however even they are elsewhere."""
    if "tau" not in fit.parameter_draws:
        return True
    in_order = normalised(log_weights.ravel())[np.argsort(fit.parameter_draws["tau"], axis=None)]
    hundredths = np.array_split(in_order, 100)
    return bool(max(hundredths[0].mean(), hundredths[-1].mean()) <= MOST_END_WEIGHT)


def _without_study(fit: Estimate, label: str) -> Iterator[Weighted]:
    study = StudyLikelihood.of(fit, label)
    if study and study.leverage <= MOST_LEVERAGE and (label,) not in nx.articulation_points(study_graph(fit)):
        yield Weighted(-study.normal())
        yield Weighted(-study.exact())


def _with_column(fit: Estimate, name: str, column: Mapping[int, float]) -> Iterator[Weighted]:
    """The new coefficient, whose prior is vague, is drawn for each draw from its normal approximation."""
    arms, studies = fit.network.arms, []
    for label in arms["study"][list(column)].unique():
        if not (study := StudyLikelihood.of(fit, label)):
            return
        studies.append((study, np.array([column.get(arm, 0.0) for arm in study.arms])[:, None, None]))
    score, information = np.sum([study.slope(shift) for study, shift in studies], axis=0)
    if np.var(score / np.sqrt(information)) > MOST_LEVERAGE:
        return
    noise = np.random.default_rng([fit.spec.sampling.seed, 1]).standard_normal(score.shape)
    draws = (score + noise * np.sqrt(information)) / information
    yield Weighted((score**2 / information - np.log(information)) / 2)
    gain = sum(study.exact(shift * draws) - study.exact() for study, shift in studies)
    yield Weighted(gain + (noise**2 - np.log(information)) / 2, {name: draws})


def _resampled(fit: Estimate, weighted: Weighted, share: float) -> Estimate:
    """`share` is the weights' efficiency."""
    picks = np.array([resample(chain, 0.5) for chain in weighted.log_weights])
    chains, effects = np.arange(len(picks))[:, None], fit.coefficients
    return replace(
        fit,
        coefficients=replace(
            effects,
            at_centre=effects.at_centre[chains, picks],
            within=effects.within[:, chains, picks],
            between=effects.between[:, chains, picks],
        ),
        parameter_draws={
            k: draws[chains, picks] for k, draws in {**fit.parameter_draws, **weighted.parameters}.items()
        },
        diagnostics={name: (rhat, ess * share) for name, (rhat, ess) in fit.diagnostics.items()},
    )
