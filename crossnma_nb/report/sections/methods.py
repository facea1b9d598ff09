"""The statistical methods, written from the fitted model."""

from collections.abc import Iterator

import pandas as pd

from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.engine.diagnostics import RHAT_LIMIT
from crossnma_nb.formatting import count, counted
from crossnma_nb.model.distributions import Gamma, Turner, parse_distribution
from crossnma_nb.model.options import BASELINE_RISK, Priors
from crossnma_nb.report.document import Block, Paragraph, Run, Section, See, Table
from crossnma_nb.report.sections import works
from crossnma_nb.report.sections.absolute import baseline_methods
from crossnma_nb.report.sections.bias import bias_methods
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.populations import integration_methods
from crossnma_nb.report.sections.survival import survival_methods
from crossnma_nb.report.sections.wording import covariate_label, in_prose, rounded, sentences

_NORMAL_ARMS = "Each arm's mean had a normal likelihood, with its standard error taken as known."
_NORMAL_PEOPLE = (
    "Participants' outcomes had a normal likelihood, with a residual variance for each study whose prior was "
    "flat on the log scale."
)
# Measure -> the likelihood of arm results, and that of participants.
_LIKELIHOODS = {
    "OR": (
        "Each arm's events had a binomial likelihood with a logit link.",
        "Participants' outcomes had a Bernoulli likelihood with a logit link.",
    ),
    "RR": (
        "Each arm's events had a binomial likelihood with a log link, no risk exceeding 1.",
        "Participants' outcomes had a Bernoulli likelihood with a log link, no risk exceeding 1.",
    ),
    "MD": (_NORMAL_ARMS, _NORMAL_PEOPLE),
    "SMD": (_NORMAL_ARMS, _NORMAL_PEOPLE),
    "IRR": (
        "Each arm's events had a Poisson likelihood with a log link, offset by its time at risk.",
        "Participants' counts had a Poisson likelihood with a log link, offset by their time at risk.",
    ),
    "HR": (
        "Each arm's events had a binomial likelihood with a complementary log-log link, offset by the length "
        "of follow-up where that was given, which assumes proportional hazards.",
        "Participants' times to the event followed a proportional-hazards model, with a piecewise-constant "
        "baseline hazard for each study.",
    ),
}
_POOLINGS = {
    "common": "the same for all {}",
    "exchangeable": "exchangeable across {}, from one normal distribution",
    "independent": "independent across {}",
}


def write(outcome: Outcome) -> Iterator[Block]:
    fit = outcome.fit
    yield Section("model", "Model", [Paragraph(list(_model(outcome)))])
    if fit.knots:
        yield Section("survival-methods", "Event times", [Paragraph(survival_methods(fit))])
    if fit.settings.covariates:
        yield Section("regression-methods", "Covariates", [Paragraph(list(_regression(outcome)))])
    if runs := list(bias_methods(outcome)):
        yield Section("bias-methods", "Study design and bias", [Paragraph(runs)])
    yield Section("prior-methods", "Priors", list(_priors(outcome)))
    summaries = [Paragraph(list(_summaries(outcome)))]
    if fit.has_baseline:
        summaries.append(Paragraph(list(baseline_methods(outcome))))
    yield Section("measures", "Summary measures", summaries)
    yield Section("check-methods", "Model checking", [Paragraph(list(_checking(outcome)))])
    yield Section("computation", "Computation", [Paragraph(list(_computation(outcome)))])


def _model(outcome: Outcome) -> Iterator[Run]:
    fit, network = outcome.fit, outcome.fit.network
    formats, (of_arms, of_people) = set(network.studies["format"]), _LIKELIHOODS[network.measure]
    yield f"We fitted a Bayesian {'network ' * outcome.is_network}meta-analysis as a generalised linear model "
    yield from (works.FRAMEWORK, *[works.CROSSNMA] * ("participants" in formats))
    multi_arm = bool((network.arms["study"].value_counts() > 2).any())
    yield sentences(
        f", with effects as {fit.measure.link_name}s against {fit.reference}.",
        of_arms * ("arms" in formats),
        of_people * ("participants" in formats),
        "Reported contrasts had a normal likelihood with known variances"
        f"{'; those of one study were correlated through their shared arm' * multi_arm}." * ("contrasts" in formats),
        f"Arm and participant outcomes were divided by their study's pooled standard deviation, "
        f"{'with' if fit.spec.model.hedges else 'without'} Hedges' small-sample correction."
        * (network.measure == "SMD" and formats != {"contrasts"}),
        "No continuity correction was applied to the counts." * ("events" in outcome.treatments),
        f"Each study {'with arm or participant data ' * ('contrasts' in formats)}had its own intercept, so "
        "that treatments were compared only within studies." * (formats != {"contrasts"}),
        "Direct and indirect evidence were assumed to be consistent." * outcome.is_network,
        "True effects varied between studies as a normal distribution with standard deviation τ"
        f"{', the same for every comparison' * outcome.is_network}."
        if outcome.is_random
        else "The true effect of each comparison was assumed to be the same in every study.",
        "Studies with more than two arms were modelled whole"
        f"{', with a correlation of 0.5 between their random effects' * outcome.is_random}." * multi_arm,
    )


def _regression(outcome: Outcome) -> Iterator[Run]:
    fit, regression = outcome.fit, outcome.fit.spec.regression
    kinds = {name.partition("[")[0] for name in fit.priors.index}
    centres = [f"{covariate_label(c.name)} (centred at {rounded(c.centre)})" for c in fit.settings.covariates]
    yield f"Treatment effects were allowed to change linearly, on the link scale, with {in_prose(centres, 50)} "
    yield from (works.REGRESSION, works.CROSSNMA)
    within, between = (
        _POOLINGS[pooling].format(f"treatments other than {fit.reference}")
        for pooling in (regression.interaction, regression.between_interaction or regression.interaction)
    )
    if "within" in kinds:
        form = "Within-study and between-study interactions were estimated separately, against aggregation bias."
        pooled = f"The former were {within}; the latter were {'too' if within == between else between}."
    elif "between" in kinds:
        form = "Interactions were estimated between studies only, so they may not hold for individuals."
        pooled = f"They were {between}."
    else:
        form = "Interactions were assumed to be the same within and between studies."
        pooled = f"They were {within}."
    prognostic = _POOLINGS[regression.prognostic_pooling].format("studies")
    yield ". " + sentences(
        form,
        pooled.replace("were too", "were treated likewise") * outcome.is_network,
        f"Prognostic slopes were {prognostic}." * bool(kinds & {"slope", "prognostic"}),
        "A category entered as an indicator, whose mean in an arm is a proportion." * bool(fit.network.levels),
        f"The baseline level was each study's modelled, not observed, outcome under {fit.reference}, on the link "
        "scale." * (BASELINE_RISK in regression.covariates),
        outcome.conditions,
        f"The population's means were set to {in_prose(f'{k} = {v}' for k, v in regression.population.items())}."
        * bool(regression.population),
    )
    if regression.integrate:
        yield from (" ", *integration_methods(fit))


def _priors(outcome: Outcome) -> Iterator[Block]:
    fit = outcome.fit
    rows = [(str(name), *row) for name, row in fit.priors[["option", "prior", "default"]].iterrows()]
    for name, prior in (fit.baseline.priors if fit.baseline else {}).items():
        option = "intercept" if name == "baseline_mean" else name
        rows.append((name, option, prior, getattr(fit.spec.priors, option) is None))
    table = pd.DataFrame(rows, columns=["name", "option", "prior", "default"])
    groups = table.groupby(["option", "prior", "default"], sort=False)["name"]
    frame = pd.DataFrame(
        [
            (in_prose(names, 4), _meaning(option, list(names)), _in_numbers(prior), "Default" if default else "Chosen")
            for (option, prior, default), names in groups
        ],
        columns=["Parameter", "Meaning", "Prior", "Source"],
    )
    runs: list[Run] = ["Every prior is listed", See("priors"), "."]
    if table["default"].any():
        runs.append(
            " Default priors of effects, slopes and standard deviations are scaled to the largest contrast "
            f"observed in any study, or to a floor if that is small; the scale here was {fit.settings.scale:g}."
        )
    if table["prior"].str.startswith("turner").any():
        runs += [" The prior of τ is an empirical one, from published meta-analyses ", works.TURNER, "."]
    yield Paragraph(runs)
    note = "A normal, half-normal or log-normal distribution is given by its standard deviation, not its precision."
    yield Table("priors", "Prior distributions.", frame, footnote=note)


def _meaning(option: str, names: list[str]) -> str:
    if "baseline_mean" in names:
        return "Study intercepts, and the mean of the baseline model, on the link scale."
    return Priors.model_fields[option].description or ""


def _in_numbers(text: str) -> str:
    prior = parse_distribution(text)
    if isinstance(prior, Turner):
        return f"{prior.lognormal} on τ: {prior.outcome}; {prior.comparison}"
    return f"{text} on the precision" if isinstance(prior, Gamma) else text


def _summaries(outcome: Outcome) -> Iterator[Run]:
    yield sentences(
        "Estimates are posterior medians with equal-tailed 95% credible intervals (CrI).",
        "A 95% prediction interval covers the true effect in a new study"
        f"{' that is free of bias' * outcome.fit.spec.bias.adjusts}." * outcome.is_random,
    )
    if outcome.is_network:
        yield (
            f" Treatments were ranked in every draw, {outcome.fit.spec.model.better} values being better, and "
            "ranks were summarised by the surface under the cumulative ranking curve (SUCRA) "
        )
        yield from (works.SUCRA, ". The network was described by its graph, its loops and the studies on each edge.")


def _checking(outcome: Outcome) -> Iterator[Run]:
    yield "Fit was judged by the posterior mean residual deviance and the deviance information criterion (DIC) "
    yield from (works.DIC, works.FRAMEWORK, ".")
    made = outcome.fit.checks
    if titles := [made[name].title for name in CHECKS if name in made and made[name].assessable]:
        yield from (" These further checks were made", See("checks"), f": {'; '.join(titles)}.")


def _computation(outcome: Outcome) -> Iterator[Run]:
    fit, record, versions = outcome.fit, outcome.fit.sampling, dict(outcome.fit.versions)
    summarised = len(fit.studies) - len(record.exact_studies)
    yield from (
        f"The model was fitted by crossnma-nb {versions['crossnma-nb']} with JAGS {record.jags_version} ",
        works.JAGS,
    )
    yield (
        f", in {record.chains} chains from seed {fit.spec.sampling.seed}. Each kept {count(record.draws)} draws"
        f"{f', one in every {record.thin},' * (record.thin > 1)} after {count(record.warm_up)} warm-up iterations. "
    )
    if summarised:
        which = counted(summarised, "study", "studies") if record.exact_studies else "every study"
        yield (
            f"For {which}, JAGS used a "
            "normal summary of the likelihood; the draws were then resampled with importance weights, "
            "so that they represent the posterior under the exact likelihood. "
        )
    yield (
        "Sampling was to continue until every reported parameter had a rank-normalised R-hat of at most "
        f"{RHAT_LIMIT} "
        f"and a bulk effective sample size of at least {count(fit.spec.sampling.min_ess)} "
    )
    yield works.RHAT
    yield "; this was achieved" if fit.converged else "; the fit did not converge"
    yield from (See("convergence"), ".")
