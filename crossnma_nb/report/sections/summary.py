"""The first page: the question, the evidence, the main effects and the cautions."""

from collections.abc import Iterable, Iterator

import pandas as pd

from crossnma_nb.data import describe
from crossnma_nb.formatting import counted, intervals, number, percent
from crossnma_nb.report.document import Block, Bullets, Callout, Column, Interval, Paragraph, See, Strong, Table, Text
from crossnma_nb.report.sections.checks import missing_checks
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.populations import target_summary
from crossnma_nb.report.sections.wording import capital, in_prose, probability, sentences, with_interval
from crossnma_nb.results.summaries import INTERVAL, exponentiated, summarise

_FAILED = "NOT CONVERGED: "
_MOST_NAMED = 6
_MOST_TABLED = 13
_DESIGN_METHODS = {
    "naive": "Randomised and non-randomised studies were pooled alike.",
    "rct_only": "Only randomised trials were used.",
    "prior": "The non-randomised studies gave a prior for the analysis of the trials.",
}


def not_converged(outcome: Outcome, named: bool) -> Iterator[Block]:
    if not outcome.fit.converged:
        reasons = [capital(note.removeprefix(_FAILED)) for note in outcome.fit.notes if note.startswith(_FAILED)]
        title = "The fit did not converge" + (f": {outcome.name}" if named else "")
        yield Callout(title, sentences(*reasons) or "Do not rely on these results.", "warning")


def write(outcome: Outcome) -> Iterator[Block]:
    if outcome.report.question and outcome.alone:
        yield Paragraph([Strong("Question. "), outcome.report.question])
    if outcome.name and outcome.alone:
        yield Paragraph([Strong("Outcome. "), outcome.name.rstrip(".") + "."])
    yield Paragraph([Strong("Evidence. "), describe(outcome.fit.network)])
    yield Paragraph([Strong("Analysis. "), _analysis(outcome)])
    yield Paragraph([Strong("Effects. "), main_effects(outcome), " " + heterogeneity(outcome)])
    if outcome.is_network:
        yield Paragraph([Strong("Ranking. "), ranking(outcome)])
    if outcome.fit.analysis.target.means:
        yield Paragraph([Strong("In the target population. "), target_summary(outcome.fit)])
    yield _findings(outcome)
    if found := list(cautions(outcome)):
        yield Paragraph(Strong("Cautions"))
        yield Bullets(found)


def _analysis(outcome: Outcome) -> str:
    fit = outcome.fit
    spec, kind = fit.spec, "meta-regression" if fit.settings.covariates else "meta-analysis"
    has_both = fit.network.studies["design"].nunique() == 2
    method = "rct_only" if spec.bias.drops_nrs else spec.bias.method if has_both else None
    return sentences(
        f"A Bayesian {'random-effects' if outcome.is_random else 'common-effect'} "
        f"{'network ' * outcome.is_network}{kind} estimated {fit.measure.name}s, given as posterior medians "
        f"with 95% credible intervals (CrI); {spec.model.better} is better.",
        "Effects were adjusted for each study's probable bias."
        if spec.bias.adjusts
        else _DESIGN_METHODS.get(method or "", ""),
        outcome.conditions,
    )


def main_effects(outcome: Outcome) -> str:
    """What the intervals against the reference show, and what they leave open."""
    fit, effects = outcome.fit, outcome.effects
    reference, measure = fit.reference, fit.measure.name
    if not outcome.is_network:
        name, row = next(effects.iterrows())
        if row["verdict"] == "unbounded":
            return _unbounded([name])
        reading = {
            "better": f"The whole interval favours {name}.",
            "worse": f"The whole interval favours {reference}.",
            "open": "The interval allows either treatment to be the better.",
        }[row["verdict"]]
        return (
            f"The {measure} of {name} against {reference} was {with_interval(row)}. {reading} The probability "
            f"that {name} is the better is {probability(row['p_better'])}."
        )
    parts, cells = [], dict(zip(effects.index, intervals(effects[INTERVAL].to_numpy()), strict=True))
    for verdict, rows in effects.groupby("verdict", sort=False):
        if verdict == "unbounded":
            parts.append(_unbounded(rows.index))
            continue
        if len(effects) <= _MOST_NAMED or (len(rows) <= 3 and verdict != "open"):
            who = in_prose(f"{name} ({fit.network.measure} {_short(cells[name])})" for name in rows.index)
        else:
            who = f"{len(rows)} of the {len(effects)} treatments" if len(rows) < len(effects) else "all the others"
            who += f" ({in_prose(rows.index)})" if len(rows) <= _MOST_NAMED else _spread(rows, measure)
        if verdict == "open":
            parts.append(f"The evidence leaves open whether {who} did better or worse than {reference}.")
        else:
            parts.append(f"Outcomes were {verdict} than with {reference}, across the whole 95% CrI, for {who}.")
    return sentences(*parts)


def _unbounded(names: Iterable[str]) -> str:
    who = in_prose(names, _MOST_NAMED)
    return f"The data barely bound the effect of {who}, so any estimate or rank is largely the prior's."


def _short(cell: str) -> str:
    return cell.replace(" (", "; ").rstrip(")")


def _spread(rows: pd.DataFrame, measure: str) -> str:
    ends = rows.sort_values("median").iloc[[0, -1]]
    low, high = (f"{number(row['median'])} for {name}" for name, row in ends.iterrows())
    return f" ({measure}s from {low} to {high})"


def heterogeneity(outcome: Outcome) -> str:
    if not outcome.is_random:
        return ""
    effects = outcome.effects
    predicted = outcome.verdicts(effects["predicted_lower"], effects["predicted_upper"])
    lost = effects.index[effects["verdict"].isin(["better", "worse"]) & (predicted == "open")]
    return sentences(
        f"The between-study SD of the {outcome.fit.measure.link_name} was "
        f"{with_interval(outcome.parameters.loc['tau'])}.",
        f"In a new study the effect{'s' * (len(lost) > 1)} of {in_prose(lost, _MOST_NAMED)} could go either way, "
        "by the 95% prediction interval."
        if len(lost)
        else "",
    )


def ranking(outcome: Outcome) -> str:
    """The highest rank, always beside its uncertainty and the comparison with the next treatment."""
    fit, (first, second) = outcome.fit, outcome.ranks.index[:2]
    if first in fit.unbounded():
        return f"{first} had the highest SUCRA, but that is no evidence for it. {_unbounded([first])}"
    top, draws = outcome.ranks.loc[first], fit.effect_draws()
    gap = draws[..., fit.position(first)] - draws[..., fit.position(second)]
    table = summarise({first: exponentiated(gap) if fit.measure.is_ratio else gap}, "treatment")
    is_clear = outcome.verdicts(table["lower"], table["upper"]).iloc[0] == "better"
    return (
        f"{first} had the highest SUCRA ({percent(top['sucra'])}), with a probability of "
        f"{probability(top['p_best'])} of ranking first; "
        f"{counted(outcome.treatments.loc[first, 'studies'], 'study', 'studies')} used it. "
        f"Against {second}, which came next, its {fit.measure.name} was {with_interval(table.iloc[0])}"
        f"{'' if is_clear else ', so either may be the better'}. A rank does not show whether a difference matters."
    )


def _findings(outcome: Outcome) -> Table:
    fit = outcome.fit
    frame = outcome.ranks[["sucra"]].join(outcome.treatments["studies"]).join(outcome.effects[INTERVAL])
    columns: list[Column | Interval] = [
        Column("treatment", "Treatment"),
        Column("studies", "Studies"),
        Interval(outcome.heading),
    ]
    if outcome.absolute is not None:
        is_risk = fit.absolute_kind() == "risk"
        frame = frame.join((100 if is_risk else 1) * outcome.absolute[INTERVAL].add_prefix("absolute_"))
        header = f"{capital(outcome.absolute_name)}{', %' * is_risk} (95% CrI)"
        columns.append(Interval(header, *(f"absolute_{name}" for name in INTERVAL)))
    columns += [Column("sucra", "SUCRA", percent)] * outcome.is_network
    note = "SUCRA is the surface under the cumulative ranking curve." * outcome.is_network
    return Table(
        "findings",
        f"Each treatment against {fit.reference}.",
        frame,
        columns,
        sentences(outcome.direction(), note),
        most_rows=_MOST_TABLED if len(frame) <= _MOST_TABLED else 10,
    )


def cautions(outcome: Outcome) -> Iterator[Text]:
    """What could change a reader's trust in the results."""
    fit = outcome.fit
    for check in fit.checks.values():
        if check.concern or not check.converged:
            failed = "" if check.converged else " Not all of its refits converged."
            yield [Strong(f"{check.title}. "), check.sentence + failed]
    yield from _of_the_evidence(outcome)
    yield from (note for note in fit.notes if note not in fit.network.notes and not note.startswith(_FAILED))
    if fit.network.notes:
        yield [
            f"Reading the data gave {counted(len(fit.network.notes), 'note')} on exclusions, merges or assumptions",
            See("notes"),
            ".",
        ]
    if missing := missing_checks(outcome):
        yield [
            f"{counted(len(missing), 'check that applies was', 'checks that apply were')} not run",
            See("checks"),
            ".",
        ]


def _of_the_evidence(outcome: Outcome) -> Iterator[str]:
    fit, studies = outcome.fit, outcome.fit.network.studies
    bias, total = fit.spec.bias, len(studies)
    is_naive = not bias.adjusts and "non-randomised" not in fit.stages
    suspect = {
        "non-randomised": int((studies["design"] == "nrs").sum()) * is_naive,
        "at high risk of bias": int((studies["rob"] == "high").sum()) * (not bias.adjusts),
    }
    for kind, many in suspect.items():
        if many:
            share = f"Of {counted(total, 'study', 'studies')}, {counted(many, 'is', 'are')}"
            yield f"{share} {kind}, with no adjustment for it."
    if bias.adjusts:
        yield "The adjustment for bias rests on the risk-of-bias model and its priors, which the data test only weakly."
    if not outcome.is_random:
        yield "The model assumes no heterogeneity. If true effects vary between studies, the intervals are too narrow."
    elif len(fit.network.arms) - total - (len(fit.treatments) - 1) < 4:
        yield "Few studies repeat a comparison, so the heterogeneity, and with it every interval, depends on its prior."
    if outcome.is_network and len(outcome.comparisons) < len(fit.treatments):
        yield "The network has no loop, so its indirect comparisons cannot be tested against direct evidence."
