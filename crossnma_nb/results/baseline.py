"""The outcome under the reference, given or estimated, which turns relative effects into absolute ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crossnma_nb.data.network import Network
from crossnma_nb.engine.sampler import Draws, SamplingRecord, sample
from crossnma_nb.engine.workers import Control
from crossnma_nb.model.baseline import baseline_design
from crossnma_nb.model.distributions import parse_distribution
from crossnma_nb.model.families import MEASURES, Array
from crossnma_nb.model.options import Baseline, Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.model.validation import lacks_follow_up
from crossnma_nb.results.summaries import exponentiated, summarise


@dataclass(frozen=True, eq=False)
class BaselineModel:
    """The fitted model of the reference arms: on the logit scale for OR and RR, else on the link scale."""

    mean: Array  # (chains, draws)
    sd: Array  # zeros where there is only one study
    observed: pd.Series  # each study's crude level
    summary: pd.DataFrame
    priors: dict[str, str]
    sampling: SamplingRecord


def fit_baseline(network: Network, spec: Specification, settings: Settings, control: Control) -> BaselineModel | None:
    built = baseline_design(network, spec, settings)
    if built is None:
        return None

    def reported(draws: Draws) -> dict[str, Array]:
        return dict(zip(("baseline_mean", "baseline_sd"), (draws.theta[0], *draws.spreads), strict=False))

    found = sample(built.design, spec.sampling, reported, control, "Baseline model")
    named = reported(found.draws)
    priors = {"baseline_mean": str(built.prior)} | {s.name: str(s.prior) for s in built.design.shared.spreads}
    mean, table = named["baseline_mean"], summarise(named, "parameter", found.diagnostics)
    return BaselineModel(
        mean, named.get("baseline_sd", np.zeros_like(mean)), built.observed, table, priors, found.record
    )


def standard_normals(shape: tuple[int, ...], seed: int, stream: int) -> Array:
    """Evenly spaced quantiles in a random order, which add less noise than random draws."""
    count = int(np.prod(shape))
    return np.random.default_rng([seed, stream]).permutation(ndtri((np.arange(count) + 0.5) / count)).reshape(shape)


def baseline_levels(
    options: Baseline, model: BaselineModel | None, measure: str, shape: tuple[int, ...], seed: int
) -> Array | None:
    """Draws of the reference's level on the link scale, to pair with the effects' draws."""
    family, normals = MEASURES[measure].family, standard_normals(shape, seed, 1)
    if options.risk:
        return np.full(shape, family.link(np.array(options.risk)) - np.log(options.time or 1.0))
    if options.distribution:
        given = parse_distribution(options.distribution)
        return given.mean + given.sd * normals
    if model is None:
        return None
    # Shuffled, since both models were sampled from one seed and must not move together.
    picks = np.resize(np.random.default_rng([seed, 2]).permutation(model.mean.size), shape)
    levels = model.mean.ravel()[picks] + options.predictive * model.sd.ravel()[picks] * normals
    return -np.logaddexp(0, -levels) if measure == "RR" else levels


def absolute_kind(network: Network, options: Baseline) -> Literal["risk", "rate", "mean"]:
    """Hazards over stated follow-up times are rates, until a time makes them risks."""
    has_times = network.arms[["time", "exposure"]].notna().any(axis=None) and not lacks_follow_up(network)
    if network.measure == "HR" and has_times and not (options.time or options.risk):
        return "rate"
    return MEASURES[network.measure].absolute


def absolute_values(levels: Array, network: Network, options: Baseline) -> Array:
    if absolute_kind(network, options) == "rate":
        return exponentiated(levels)
    return MEASURES[network.measure].family.inverse(levels + np.log(options.time or 1.0))
