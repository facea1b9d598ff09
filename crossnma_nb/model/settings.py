"""What a specification leaves to the data: the reference, covariate centres and default priors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.model.distributions import Beta, Distribution, Normal, Uniform, parse_distribution
from crossnma_nb.model.families import MEASURES
from crossnma_nb.model.observed import arm_formats, observed_levels
from crossnma_nb.model.options import BASELINE_RISK, Priors, Specification

CONTROL = re.compile(
    r"(placebo|pbo|plac|control|sham|vehicle|none|untreated|unvaccinated|wait(ing)?[ -]?list|tau|soc|bsc"
    r"|no[ -](treatment|intervention|contact|therapy)|(usual|standard|routine|(best )?supportive|standard of) care"
    r"|treatment as usual)( ?(/|or ).*| group| control)?",
    re.IGNORECASE,
)
VAGUENESS = 15  # default priors are this many times as wide as the largest observed contrast


@dataclass(frozen=True)
class Covariate:
    """A column of the regression: a numeric covariate, a category's indicator, or the baseline risk."""

    name: str
    centre: float
    mean: float
    sd: float
    lowest: float  # of the arms' means, widened to 2 SD about the mean where participants give one
    highest: float


@dataclass(frozen=True)
class Settings:
    """Fixed once for an analysis, so that refits on part of its data keep the same priors and centres."""

    reference: str
    scale: float  # the largest observed contrast, with a floor
    level: Normal  # the default prior of intercepts
    level_range: float
    covariates: tuple[Covariate, ...]

    def prior(self, priors: Priors, name: str, covariate: Covariate | None = None) -> Any:
        """The user's prior of that name, or else its default."""
        if (text := getattr(priors, name)) is not None:
            return parse_distribution(text)
        scale = _rounded(self.scale / covariate.sd) if covariate else self.scale
        defaults: Mapping[str, Distribution] = {
            **dict.fromkeys(("effect", "slope"), Normal(0, _rounded(VAGUENESS * scale))),
            **dict.fromkeys(("heterogeneity", "slope_sd", "bias_sd"), Uniform(0, scale)),
            **_FIXED_DEFAULTS,
            "intercept": self.level,
            "bias": Normal(0, scale),
            "baseline_sd": Uniform(0, self.level_range),
        }
        return defaults[name]


_FIXED_DEFAULTS = {
    "log_bias_ratio": Normal(0, 1),
    "log_bias_ratio_sd": Uniform(0, 1),
    "high_rct": Beta(10, 1),
    "low_rct": Beta(1, 10),
    "high_nrs": Beta(30, 1),
    "low_nrs": Beta(1, 30),
    "unclear": Beta(1, 1),
    "bias_log_odds": Normal(0, 1.5),
    "bias_log_odds_slope": Normal(0, 1),
}


def _rounded(value: float) -> float:
    """Three digits, so that the prior printed in a report is the prior that was used."""
    return float(f"{value:.3g}")


def default_reference(network: Network) -> str:
    """An evident control, else the best-connected treatment."""
    graph = network.graph

    def standing(name: str) -> tuple[bool, bool, int, int]:
        studies = sum(len(edge["studies"]) for edge in graph[name].values())
        return name.casefold() == "placebo", bool(CONTROL.fullmatch(name)), graph.degree[name], studies

    return max(network.treatments, key=standing)


def find_treatment(network: Network, name: str) -> str | None:
    """The treatment so called, whatever its case and spacing."""
    wanted = name.casefold().split()
    return next((found for found in network.treatments if found.casefold().split() == wanted), None)


def settle(network: Network, spec: Specification) -> Settings:
    reference = find_treatment(network, spec.model.reference or "") or default_reference(network)
    observed = observed_levels(network, spec.model.hedges)
    level = observed["level"].to_numpy()
    starts = np.flatnonzero(~observed["study"].duplicated())
    largest = np.max(np.maximum.reduceat(level, starts) - np.minimum.reduceat(level, starts))
    scale = _rounded(max(largest, _scale_floor(network, observed)))

    absolute = np.r_[level[arm_formats(network) != "contrasts"], network.studies["baseline"].dropna()]
    absolute = absolute if len(absolute) else np.zeros(1)
    reach = max(scale, float(np.ptp(absolute)))
    if network.measure in ("OR", "RR"):
        intercept = Normal(0, _rounded(VAGUENESS * scale))
    else:  # centred on the data, so that the outcome's units and origin do not matter
        intercept = Normal(round(float(absolute.mean()), 2 - int(np.log10(reach))), _rounded(VAGUENESS * reach))
    level_range = 5.0 if MEASURES[network.measure].is_ratio else _rounded(2 * reach)

    covariates = [
        _covariate(network, column, spec.regression.center)
        for name in spec.regression.measured
        for column in network.columns_of(name)
    ]
    if BASELINE_RISK in spec.regression.covariates:
        covariates.append(_baseline_covariate(observed, reference, scale, spec.regression.center))
    return Settings(reference, scale, intercept, level_range, tuple(covariates))


def _scale_floor(network: Network, observed: pd.DataFrame) -> float:
    """A sizeable effect on the measure's own scale, so that null data do not get tight priors."""
    if MEASURES[network.measure].is_ratio:
        return 1.0
    if network.measure == "SMD":
        return 0.5
    sds = np.sqrt(observed["variance"] * network.arms["n"]).where(arm_formats(network) != "contrasts")
    return float(sds.median() / 2 if sds.notna().any() else 2 * np.sqrt(observed["variance"].max()))


def arm_weights(network: Network) -> np.ndarray:
    """Arm sizes; an arm of unknown size counts as a typical one."""
    sizes = network.arms["n"]
    return sizes.fillna(sizes.median() if sizes.notna().any() else 1.0).to_numpy()


def study_means(network: Network, column: str) -> pd.Series:
    """Each study's mean of a covariate, weighted by arm size."""
    weights, study = pd.Series(arm_weights(network), network.arms.index), network.arms["study"]
    totals = (network.covariate_means[column] * weights).groupby(study).sum()
    return (totals / weights.groupby(study).sum()).reindex(network.studies.index)


def _covariate(network: Network, column: str, centres: Mapping[str, float]) -> Covariate:
    weights, means = arm_weights(network), network.covariate_means[column].to_numpy()
    mean = float(np.average(means, weights=weights))
    within = np.nan_to_num(network.covariate_sds[column].to_numpy()) ** 2
    sd = float(np.sqrt(np.average((means - mean) ** 2 + within, weights=weights)))
    lowest, highest = float(means.min()), float(means.max())
    if len(people := network.participant_covariates[column].to_numpy()):
        # Not the participants' extremes, each of which is one person's value.
        is_binary = np.isin(people, (0, 1)).all()
        ends = (0.0, 1.0) if is_binary else (mean - 2 * sd, mean + 2 * sd)
        lowest, highest = (min(lowest, max(ends[0], 0) if people.min() >= 0 else ends[0]), max(highest, ends[1]))
    return Covariate(column, centres.get(column, mean), mean, sd, lowest, highest)


def _baseline_covariate(
    observed: pd.DataFrame, reference: str, scale: float, centres: Mapping[str, float]
) -> Covariate:
    arms = observed[observed["treatment"] == reference]
    levels = arms["level"].to_numpy()
    mean, sd = float(levels.mean()), max(float(levels.std()), scale / 4)
    return Covariate(BASELINE_RISK, centres.get(BASELINE_RISK, mean), mean, sd, levels.min(), levels.max())


def varying_within(network: Network, covariate: Covariate) -> set[str]:
    """The participant studies in which a covariate varies."""
    if covariate.name == BASELINE_RISK or not len(network.participants):
        return set()
    by_arm = network.participant_covariates[covariate.name].groupby(network.participants["arm"]).agg(["min", "max"])
    by_study = by_arm.groupby(network.arms["study"].reindex(by_arm.index))
    varies = by_study["max"].max() > by_study["min"].min()
    return set(varies.index[varies])
