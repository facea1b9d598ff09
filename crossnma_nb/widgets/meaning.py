"""What a prior says, in a sentence and as a density."""

from math import exp, isfinite
from typing import Any

import numpy as np
from scipy.special import ndtri

from crossnma_nb import plots
from crossnma_nb.formatting import limits, number, percent
from crossnma_nb.model.families import MeasureInfo

Z = float(ndtri(0.975))
VAST = 13.8  # the log of a million
SUBJECTS = {
    "intercept": "A study's level, on the link scale,",
    "slope": "A slope, per unit of the covariate,",
    "slope_sd": "The SD of the slopes",
    "bias_sd": "The SD of the bias",
    "baseline_sd": "The SD of the baselines",
}


def _factor(log: float) -> str:
    return "more than a million" if log > VAST else f"{exp(log):,.{1 if log < 4.6 else 0}f}"


def meaning(name: str, prior: Any, measure: MeasureInfo) -> str:
    """One plain sentence about the prior that the option `name` has."""
    with np.errstate(divide="ignore"):
        lower, median, upper = map(float, prior.scipy.ppf([0.025, 0.5, 0.975]))
    if not isfinite(upper):
        return "This prior has so long a tail that its 97.5% point cannot be computed."
    if name == "heterogeneity":
        reach = f"a factor of {_factor(Z * median)}" if measure.is_ratio else number(Z * median)
        return (
            f"At the prior's median, tau = {number(median)}, 95% of studies' true {measure.name}s lie within "
            f"{reach} of their average. Tau lies in {limits(lower, upper)} with probability 95%."
        )
    if prior.kind == "beta":
        return (
            f"Such a study is biased with probability {percent(prior.scipy.mean())} "
            f"(95% between {percent(lower)} and {percent(upper)})."
        )
    subject = {"effect": f"Each {measure.name} against the reference", "bias": "The mean bias"}.get(name)
    if subject and measure.is_ratio:
        if max(-lower, upper) > VAST and lower < 0 < upper:
            return f"Vague: {subject.lower()} may be anything, even a factor of a million."
        subject = f"The factor by which bias multiplies the {measure.name}" if name == "bias" else subject
        lower, upper = exp(min(lower, 700)), exp(min(upper, 700))
    return f"{subject or SUBJECTS.get(name, 'It')} lies in {limits(lower, upper)} with probability 95%."


@np.errstate(all="ignore")
def density(prior: Any, axis_label: str) -> Any:
    """The prior's density, over the range that holds most of it."""
    frozen = prior.scipy
    if prior.kind == "normal":
        lower, upper = frozen.ppf([0.001, 0.999])
    elif prior.kind == "beta":
        lower, upper = 0.0, 1.0
    else:  # a long tail would squeeze the body out of sight
        lower, upper = 0.0, min(1.1 * frozen.ppf(0.99), 8 * frozen.median())
        upper = upper if upper < 1e6 else 10.0
    x = np.linspace(lower, upper, 241)
    heights = np.nan_to_num(frozen.pdf(x), posinf=0.0)
    return plots.prior_density(x, heights, axis_label=axis_label)
