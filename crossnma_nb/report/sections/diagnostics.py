"""Whether the sampling can be trusted, and how much the priors decide."""

from collections.abc import Iterator

import pandas as pd

from crossnma_nb.engine.diagnostics import LOWEST_EFFICIENCY, PARETO_LIMIT, SAFE_EFFICIENCY
from crossnma_nb.formatting import count, number, percent
from crossnma_nb.report.document import Block, Column, Figure, Paragraph, Section, Table
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.wording import decimals, parameter_label, sentences

_MOST_TRACES = 8
_MOST_PRIORS = 12


def write(outcome: Outcome) -> Iterator[Block]:
    fit, table = outcome.fit, outcome.fit.summary()
    yield Section("convergence", "Convergence", list(_convergence(outcome, table)))
    is_effect = table.index.str.startswith("effect[")
    names = [*(name for name in table.index[~is_effect] if name in fit.priors.index), *table.index[is_effect]]
    caption = sentences(
        "Priors against posteriors, on the link scale. Where the two are alike, the data say little.",
        f"The first {_MOST_PRIORS} of {len(names)} parameters are drawn." * (len(names) > _MOST_PRIORS),
        "The prior from the non-randomised studies is not drawn." * ("non-randomised" in fit.stages),
    )
    drawing = fit.plot.priors(names[:_MOST_PRIORS])
    figure = Figure("prior-posterior", caption, drawing, "Each parameter's posterior density, with its prior.")
    yield Section("prior-influence", "Priors and posteriors", [figure])
    yield Section("importance", "Importance weights", list(_weights(outcome)))


def _convergence(outcome: Outcome, table: pd.DataFrame) -> Iterator[Block]:
    fit = outcome.fit
    yield Paragraph(
        sentences(
            *(
                f"The {name} model {'converged' if record.converged else 'did not converge'}: its largest R-hat was "
                f"{record.max_rhat:.3f} and its smallest effective sample size (ESS) {count(record.min_ess)}, from "
                f"{count(record.chains * record.draws)} draws."
                for name, record in {"main": fit.sampling, **fit.stages}.items()
            )
        )
    )
    columns = [
        Column("parameter", "Parameter", parameter_label),
        Column("mean", "Mean", decimals(3)),
        Column("sd", "SD", decimals(3)),
        Column("mcse", "Monte Carlo error", decimals(4)),
        Column("rhat", "R-hat", decimals(3)),
        Column("ess", "ESS", count),
    ]
    note = f"Effects are {fit.measure.link_name}s against {fit.reference}. The Monte Carlo error is that of the mean."
    yield Table("sampling", "Convergence of each reported parameter.", table, columns, note)
    names = list(table.index if len(table) <= _MOST_TRACES else table["ess"].nsmallest(_MOST_TRACES).index)
    caption = sentences(
        "Each chain's trace and density.",
        f"Of {len(table)} parameters, the {len(names)} with the smallest ESS are drawn." * (len(names) < len(table)),
    )
    yield Figure("traces", caption, fit.plot.traces(names, pages=True), "Overlaid chains for each parameter.")


def _weights(outcome: Outcome) -> Iterator[Block]:
    fit, record = outcome.fit, outcome.fit.sampling
    if len(record.exact_studies) == len(fit.studies):
        yield Paragraph("JAGS held every study's exact likelihood, so no weights were needed.")
    elif record.pareto_k is None:
        yield Paragraph("The studies' summaries matched their likelihoods, so the weights were all equal.")
    else:
        yield Paragraph(
            f"The weights that restore the exact likelihood had an efficiency of {percent(record.weight_efficiency)} "
            f"and a Pareto k of {number(record.pareto_k, 2)}, and were {'' if record.weights_reliable else 'not '}"
            f"judged reliable. That takes an efficiency of at least {percent(SAFE_EFFICIENCY)}, or of at least "
            f"{percent(LOWEST_EFFICIENCY)} with k at most {PARETO_LIMIT}, and summaries that reach the "
            "posterior's tails."
        )
        caption = "The importance weights" + ", of evenly spaced draws" * (
            len(fit.weights) < record.chains * record.draws
        )
        yield Figure("weights", f"{caption}.", fit.plot.weights(), "A histogram of the weights.")
