"""What a reader must know before trusting a fit, in sentences."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from crossnma_nb.engine.diagnostics import RHAT_LIMIT
from crossnma_nb.engine.sampler import SamplingRecord
from crossnma_nb.formatting import listed
from crossnma_nb.model.distributions import Normal, Uniform, parse_distribution
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import BASELINE_RISK
from crossnma_nb.results.posterior import Posterior

MEAN_BIASES = ("bias", "log_bias_ratio")


def cautions(fit: Posterior, draws: Mapping[str, Array], unidentified: Sequence[str]) -> Iterator[str]:
    """`draws` are those of the reported quantities; `unidentified` names some of them."""
    stages = {"main": fit.sampling, **fit.stages}
    yield from (_not_converged(name, record) for name, record in stages.items() if not record.converged)
    if unidentified:
        yield (
            f"The data cannot identify {listed(unidentified, 12)}: these estimates reflect their priors."
            f"{_remedy(fit, unidentified)}"
        )
    if unbounded := [name for name in fit.unbounded() if f"effect[{name}]" not in unidentified]:
        yield (
            f"The data barely bound the effect of {listed(unbounded)}, as happens when the only arms have no "
            "events: the prior on effects sets at least one end of the interval."
        )
    yield from _on_extrapolation(fit)
    yield from _on_priors(fit, {name: values for name, values in draws.items() if name not in unidentified})
    yield from _on_baseline(fit)


def _remedy(fit: Posterior, unidentified: Sequence[str]) -> str:
    """With few studies only their participants can show an interaction, and then only if it is not split."""
    has_within = any(name.startswith("within[") for name in fit.parameter_draws)
    if has_within and any(name.startswith("between[") for name in unidentified):
        return " Set regression.split = false, so that the participants inform the interactions."
    if fit.settings.covariates:
        return " Use fewer covariates" + (
            "." if fit.spec.regression.interaction == "common" else ", or common interactions."
        )
    return ""


def _on_extrapolation(fit: Posterior) -> Iterator[str]:
    for covariate, value in zip(fit.settings.covariates, fit.values_at().values(), strict=True):
        margin = (covariate.highest - covariate.lowest) / 10
        if not covariate.lowest - margin <= value <= covariate.highest + margin:
            scale = ", on the link scale" * (covariate.name == BASELINE_RISK)
            yield (
                f"Effects are given at {covariate.name} = {value:.4g}{scale}, but the data lie between about "
                f"{covariate.lowest:.3g} and {covariate.highest:.3g}, so they are an extrapolation."
            )


def _on_priors(fit: Posterior, draws: Mapping[str, Array]) -> Iterator[str]:
    for name, option, text in fit.priors.loc[fit.priors.index.isin(draws), ["option", "prior"]].itertuples():
        prior = parse_distribution(text)
        if isinstance(prior, Uniform) and np.quantile(draws[name], 0.975) > prior.upper - 0.15 * (
            prior.upper - prior.lower
        ):
            yield (
                f"The posterior of {name} reaches the upper bound of its prior, {prior}, so the width of the "
                "intervals depends on that bound. Try a wider or an informative prior."
            )
        if isinstance(prior, Normal) and option in MEAN_BIASES and np.std(draws[name]) > 0.9 * prior.sd:
            yield f"The data say little about {name}: its posterior is about as wide as its prior, {prior}."
    if fit.spec.bias.adjusts and not fit.spec.bias.covariate and fit.network.studies["rob"].nunique() == 1:
        yield (
            "Every study has the same risk of bias, so the data can hardly tell bias from effect, and the "
            "adjustment rests on its priors."
        )


def _on_baseline(fit: Posterior) -> Iterator[str]:
    if fit.baseline and (count := len(fit.baseline.observed)) < 3:
        yield (
            f"The baseline rests on {'one study' if count == 1 else 'two studies'}, too few to "
            "show how it varies. For absolute effects, consider giving baseline.risk or baseline.distribution."
        )
    if fit.baseline and fit.spec.regression.measured:
        yield "The baseline is that of the reference arms as they were; it does not change with the covariates."
    if fit.has_baseline and fit.network.measure == "RR":
        shares = np.mean(fit.absolute_draws() >= 1, axis=(0, 1))
        if held := [name for name, share in zip(fit.treatments, shares, strict=True) if share > 0.025]:
            yield (
                f"The baseline times the risk ratio can pass 1 for {listed(held)}, and those absolute risks are "
                "held at 1. At such risks, odds ratios carry over better."
            )


def _not_converged(stage: str, record: SamplingRecord) -> str:
    reached = (
        f"after {record.draws:,} draws in each of {record.chains} chains the {stage} model's smallest effective "
        f"sample size is {record.min_ess:,.0f} and its largest R-hat {record.max_rhat:.3f} (limit {RHAT_LIMIT})"
    )
    if record.weights_reliable:
        remedy = "Raise sampling.max_draws"
    else:
        reached, remedy = f"{reached}, and its importance weights are unreliable", "Try likelihood = 'exact'"
    return f"NOT CONVERGED: {reached}. Do not rely on these results. {remedy}, or simplify the model."
