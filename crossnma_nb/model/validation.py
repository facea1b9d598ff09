"""Combinations of options and data that make no sense, each refused with its reason."""

from collections.abc import Iterator

import numpy as np

from crossnma_nb.data.network import Network
from crossnma_nb.errors import suggestion
from crossnma_nb.formatting import listed
from crossnma_nb.model.families import MEASURES
from crossnma_nb.model.observed import arm_formats
from crossnma_nb.model.options import BASELINE_RISK, Baseline, Bias, Specification
from crossnma_nb.model.settings import find_treatment

# The options of [bias] that each method reads.
BIAS_OPTIONS: dict[str | None, tuple[str, ...]] = {
    "prior": ("weight", "shift", "nrs_effects", "nrs_prior", "nrs_covariates"),
    "adjust1": ("form", "effect", "covariate", "weight"),
    "adjust2": ("effect", "covariate", "weight"),
}


def option_problems(spec: Specification) -> Iterator[str]:
    """Problems that need no data to be seen."""
    model, regression, bias = spec.model, spec.regression, spec.bias
    for name, option in Bias.model_fields.items():
        if name not in ("method", *BIAS_OPTIONS.get(bias.method, ())) and getattr(bias, name) != option.default:
            methods = " or ".join(f"'{method}'" for method, read in BIAS_OPTIONS.items() if name in read)
            yield f"bias.{name} applies only to the method {methods}. Remove it, or change the method."
    if bias.adjusts and bias.weight is not None:
        if model.effects != "random":
            yield "bias.weight inflates the heterogeneity of biased studies, so it needs effects = 'random'."
        if not 0 < bias.weight < 1:
            yield f"With {bias.method}, bias.weight must lie strictly between 0 and 1."
    if model.hedges and model.measure != "SMD":
        yield "model.hedges applies only to measure = 'SMD'."
    if (spec.priors.heterogeneity or "").startswith("turner") and model.measure != "OR":
        yield "Turner's priors are for log odds ratios. Choose another heterogeneity prior for this measure."
    yield from baseline_problems(spec.baseline, model.measure)
    if len(set(regression.covariates)) < len(regression.covariates):
        yield "regression.covariates names a covariate twice."
    if not regression.is_split and regression.between_interaction not in (None, regression.interaction):
        yield "regression.between_interaction applies only when split = true."
    if not regression.is_split and regression.population:
        yield "regression.population applies only when split = true; otherwise `at` alone sets the effects."
    yield from _integration_problems(spec)
    if BASELINE_RISK in regression.covariates:
        if model.measure == "SMD":
            yield "Baseline-risk regression needs one outcome scale, which SMD lacks. Use MD."
        if bias.method == "prior" and bias.nrs_covariates:
            yield "With baseline_risk, the method 'prior' needs nrs_covariates = false."


def baseline_problems(baseline: Baseline, measure: str) -> Iterator[str]:
    if baseline.distribution and baseline.risk:
        yield "Give baseline.distribution or baseline.risk, not both."
    if baseline.risk and MEASURES[measure].absolute != "risk":
        yield f"baseline.risk does not apply to {measure}. Give baseline.distribution instead."
    if baseline.time and measure != "HR":
        yield "baseline.time applies only to measure = 'HR'."


def lacks_follow_up(network: Network) -> bool:
    """Whether some arms give their events by no stated time, so that their level is a cumulative hazard."""
    return network.measure == "HR" and bool(network.arms["time"][arm_formats(network) == "arms"].isna().any())


def follow_up_problems(network: Network, baseline: Baseline) -> Iterator[str]:
    if baseline.time and not (baseline.risk or baseline.distribution) and lacks_follow_up(network):
        yield (
            "baseline.time needs each study's follow-up in a `time` column. Add it, or give baseline.risk or "
            "baseline.distribution."
        )


def nrs_problems(network: Network, bias: Bias, reference: str) -> Iterator[str]:
    """Forms of the method 'prior' that need the reference among the non-randomised studies."""
    if bias.method != "prior" or not (bias.shift or bias.nrs_prior == "marginal"):
        return
    treatments = network.subset(network.studies.index[network.studies["design"] == "nrs"]).treatments
    if treatments and reference not in treatments:
        option = "shift" if bias.shift else "nrs_prior = 'marginal'"
        yield (
            f"bias.{option} is against the reference, {reference}, which no non-randomised study has. "
            f"Remove it, or choose the reference from: {', '.join(treatments)}."
        )


def _integration_problems(spec: Specification) -> Iterator[str]:
    regression = spec.regression
    if regression.integrate and regression.split:
        yield "integrate = true has one interaction for both levels, so it cannot have split = true."
    if regression.integrate and not regression.measured:
        yield "integrate = true needs at least one covariate in regression.covariates."
    if regression.integrate and BASELINE_RISK in regression.covariates:
        yield "integrate = true cannot be combined with baseline_risk, which is not a trait of participants."


def data_problems(network: Network, spec: Specification) -> Iterator[str]:
    """Problems of these options with these data, before any study is left out."""
    studies, bias = network.studies, spec.bias
    nrs = studies.index[studies["design"] == "nrs"]
    if len(nrs) and bias.method is None:
        yield (
            f"Some studies are not randomised ({listed(nrs)}), so bias.method must say how they count: "
            f"{', '.join(Bias.choices('method'))}."
        )
    if bias.method == "prior" and not len(nrs):
        yield "The method 'prior' needs non-randomised studies, and the `design` column marks none."
    if bias.method in ("prior", "rct_only") and len(nrs) == len(studies):
        yield f"The method '{bias.method}' needs randomised trials, and there are none."
    if bias.adjusts and not bias.covariate and (studies["rob"] == "").all():
        yield f"The method '{bias.method}' needs a `rob` column (low, unclear, high) or a bias.covariate."
    if bias.covariate and len(network.columns_of(bias.covariate)) != 1:
        yield f"The bias covariate '{bias.covariate}' must be a number or have two categories."
    yield from follow_up_problems(network, spec.baseline)


def lacks_prognostic_slopes(network: Network, spec: Specification) -> bool:
    """Whether integration needs them, and neither participants nor a prior give them."""
    formats = network.studies["format"]
    is_curved = spec.regression.integrate and MEASURES[network.measure].is_ratio and (formats == "arms").any()
    return bool(is_curved and spec.priors.slope is None and not (formats == "participants").any())


def network_problems(network: Network, spec: Specification) -> Iterator[str]:
    """Problems with the studies that will be analysed."""
    name, regression, formats = spec.model.reference, spec.regression, network.studies["format"]
    if name is not None and find_treatment(network, name) is None:
        yield f"The reference '{name}' is in none of the studies analysed. {suggestion(name, network.treatments)}"
    if len(groups := network.components()) > 1:
        yield (
            f"The studies analysed leave the treatments in {len(groups)} unconnected groups: "
            f"{'; '.join(listed(group, 20) for group in groups)}. Exclude all groups but one, or keep the "
            "studies that join them."
        )
    if len(network.treatments) < 2:
        yield "The studies analysed have only one treatment between them, so there is nothing to compare."
    for column in (column for covariate in spec.columns for column in network.columns_of(covariate)):
        means = network.covariate_means[column].to_numpy()
        varies_within = column != spec.bias.covariate and (network.covariate_sds[column] > 0).any()
        if np.ptp(means) <= 1e-12 * np.abs(means).max() and not varies_within:
            yield f"The covariate '{column}' has the same value everywhere, so it explains nothing. Remove it."
    has_no_level = (formats == "contrasts") | ((formats == "participants") & (network.measure == "HR"))
    if BASELINE_RISK in regression.covariates and has_no_level.any():
        yield (
            "Baseline-risk regression needs one baseline level per study, which contrasts and event times do "
            f"not give: {listed(formats.index[has_no_level])}. Give their arms, or exclude them."
        )
    if lacks_prognostic_slopes(network, spec):
        yield (
            "Integration needs the covariates' prognostic slopes, and aggregate data alone cannot give them: the "
            "effects would be set by a vague prior. Add participant data, or an informative priors.slope."
        )
    if regression.integrate and regression.prognostic_pooling == "independent" and (formats == "arms").any():
        yield "Aggregate studies cannot identify their own prognostic slopes. Use 'common' or 'exchangeable'."
