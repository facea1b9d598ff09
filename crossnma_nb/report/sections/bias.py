"""How designs were combined and bias was modelled, and what was found."""

from collections.abc import Iterator

from crossnma_nb.checks.tables import PROBABLY_BIASED
from crossnma_nb.formatting import number
from crossnma_nb.model.options import Bias
from crossnma_nb.report.document import Block, Column, Interval, Paragraph, Run, Table
from crossnma_nb.report.sections import works
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.wording import (
    DESIGNS,
    RATING_LABELS,
    in_prose,
    parameter_label,
    probability,
    sentences,
    with_interval,
)

_FORMS = {
    "additive": "A biased study's effects were shifted, on the link scale, for the arms that bias would favour.",
    "multiplicative": "A biased study's effects were multiplied by a factor, on the link scale.",
    "both": "A biased study's effects were multiplied by a factor, and shifted for the arms that bias would favour.",
}


def bias_methods(outcome: Outcome) -> Iterator[Run]:
    fit, bias = outcome.fit, outcome.fit.spec.bias
    if bias.adjusts:
        yield from (f"Effects were adjusted for bias by the model {bias.method} ", works.CROSSNMA, ". ")
        yield _adjustment(bias, outcome.is_random, any(name.endswith("_active") for name in fit.parameter_draws))
    elif bias.drops_nrs:
        yield "Only randomised trials were analysed."
    elif "non-randomised" in fit.stages:
        yield from ("The designs were combined in two stages ", works.CROSSNMA, ". ", _two_stages(outcome))
    elif (fit.network.studies["design"] == "nrs").any():
        yield "Non-randomised studies were analysed as if they were randomised, with no allowance for bias."


def _adjustment(bias: Bias, is_random: bool, has_active: bool) -> str:
    is_mixture = bias.method == "adjust1" or is_random
    source = (
        f"followed a logistic regression on {bias.covariate}, standardised across studies"
        if bias.covariate
        else "had a beta prior, set by the study's design and risk-of-bias rating"
    )
    if bias.weight:
        spread = (
            "A biased study's between-study variance was divided by a weight between 0 and 1, which had a beta "
            f"prior with mean {bias.weight:g}."
        )
    else:
        spread = f"The size of the bias {'varied' if bias.is_random else 'did not vary'} between studies."
    return sentences(
        f"Each study was either biased or not, with a probability that {source}."
        if is_mixture
        else f"Each study's effects were shifted by a bias times its probability of bias, which {source}.",
        _FORMS[bias.form if bias.method == "adjust1" else "additive"] * is_mixture,
        spread,
        "Comparisons between active treatments had a mean bias of their own." * has_active,
        "Studies with no stated direction had no mean bias. The effects reported are those of an unbiased study.",
    )


def _two_stages(outcome: Outcome) -> str:
    fit, bias = outcome.fit, outcome.fit.spec.bias
    covariates = f", {'with' if bias.nrs_covariates else 'without'} the covariates" * bool(fit.settings.covariates)
    return sentences(
        f"The non-randomised studies were fitted first, with {bias.nrs_effects} effects and vague priors{covariates}.",
        "The posterior mean and covariance of the contrasts that they identify gave a joint normal prior"
        if bias.nrs_prior == "joint"
        else f"The posterior mean and variance of each effect against {fit.reference} gave an independent normal prior",
        "for the analysis of the trials, in addition to the priors listed below.",
        f"Its means were shifted by {number(bias.shift)} on the link scale." * bool(bias.shift),
        f"Its variances were divided by a weight of {bias.weight:g}." if bias.weight not in (None, 1) else "",
    )


def bias_results(outcome: Outcome) -> Iterator[Block]:
    fit, parameters = outcome.fit, outcome.parameters
    table = parameters[[name.startswith(("bias", "log_bias")) for name in parameters.index]]
    shares = fit.studies["bias_probability"].sort_values(ascending=False)
    likely = shares.index[shares > PROBABLY_BIASED]
    yield Paragraph(
        sentences(
            *(_mean_bias(outcome, name) for name in ("bias", "bias_active") if name in table.index),
            f"The probability of bias was above {PROBABLY_BIASED:.0%} in {in_prose(likely, 12)}."
            if len(likely)
            else f"In no study was the probability of bias above {PROBABLY_BIASED:.0%}.",
        )
    )
    if len(table):
        columns: list[Column | Interval] = [
            Column("parameter", "Parameter", parameter_label),
            Interval("Median (95% CrI)"),
        ]
        note = f"A mean bias is added to the {fit.measure.link_name} of the arm that bias would favour."
        yield Table("bias-parameters", "The bias model's parameters.", table, columns, note * ("bias" in table.index))
    studies = fit.network.studies.loc[shares.index, ["design", "rob"]].assign(probability=shares)
    columns = [
        Column("study", "Study"),
        Column("design", "Design", DESIGNS.__getitem__),
        Column("rob", "Risk of bias", RATING_LABELS.__getitem__),
        Column("probability", "Probability of bias", probability),
    ]
    note = "Where a study's data say little about its bias, this stays near its prior."
    caption = "Each study's posterior probability of bias."
    yield Table("bias-probabilities", caption, studies.rename_axis("study"), columns, note, most_rows=100)


def _mean_bias(outcome: Outcome, name: str) -> str:
    row = outcome.parameters.loc[name]
    if row["lower"] <= 0 <= row["upper"]:
        reading = "its direction is uncertain"
    else:
        flatters = (row["median"] < 0) == outcome.lower_is_better
        reading = f"biased studies made the favoured arm look {'better' if flatters else 'worse'} than it is"
    label, unit = parameter_label(name).lower(), outcome.fit.measure.link_name
    return f"As a {unit}, the {label} was {with_interval(row)}: {reading}."
