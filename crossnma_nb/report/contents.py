"""Which sections a report has, and in what order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from crossnma_nb.report.document import Block, Colours, Document, Section
from crossnma_nb.report.linking import linked
from crossnma_nb.report.options import Report
from crossnma_nb.report.sections import (
    appendix,
    authors,
    checks,
    diagnostics,
    evidence,
    methods,
    results,
    summary,
    together,
)
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.prisma import prisma

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


@dataclass(frozen=True)
class Part:
    """A section's title, and the function that writes its blocks. With no blocks it is left out."""

    title: str
    write: Callable[[Outcome], Iterable[Block]]
    in_short: bool = False
    new_page: bool = False
    once: bool = False  # it is about the review, so several outcomes share it


# A new section is a module in sections/, a line here, and its name in options.SectionName.
SECTIONS = {
    "summary": Part("Summary", summary.write, in_short=True),
    "review": Part("The review", authors.review, new_page=True, once=True),
    "evidence": Part("Evidence", evidence.write, new_page=True),
    "methods": Part("Statistical methods", methods.write),
    "results": Part("Results", results.write, in_short=True),
    "checks": Part("Checks", checks.write),
    "diagnostics": Part("Diagnostics", diagnostics.write),
    "discussion": Part("Discussion", authors.discussion, in_short=True, once=True),
    "appendix": Part("Appendix", appendix.write, new_page=True),
}


def compose(fits: Sequence[Fit], report: Report, title: str | None = None) -> Document:
    """The report of one outcome or several, with the checks that the fits hold."""
    names = [
        name
        for name, part in SECTIONS.items()
        if (name in report.sections if report.sections else part.in_short or not report.short)
    ]
    outcomes = _outcomes(fits, report)
    if len(outcomes) == 1:
        blocks, prefixes = linked(list(_sections(outcomes[0], names))), [""]
    else:
        prefixes = [f"outcome-{number}-" for number in range(1, len(outcomes) + 1)]
        blocks = _several(outcomes, prefixes, names)
    heading = title or _shared_title(fits)
    if "appendix" in names:
        blocks.append(prisma(blocks, prefixes, report, has_title=bool(heading)))
    warnings = [block for outcome in outcomes for block in summary.not_converged(outcome, len(outcomes) > 1)]
    kind = "Bayesian network meta-analysis" if max(len(f.treatments) for f in fits) > 2 else "Bayesian meta-analysis"
    return Document(
        title=("NOT CONVERGED: " if warnings else "") + (heading or kind),
        subtitle=kind if heading else "",
        blocks=[*warnings, *blocks],
        authors=report.authors,
        date=max(fit.created for fit in fits),
        logo=report.logo,
        colours=Colours(report.accent, report.warning),
        templates=report.templates,
        contents=not report.short,
    )


def _shared_title(fits: Sequence[Fit]) -> str:
    titles = {fit.analysis.title for fit in fits} - {""}
    return titles.pop() if len(titles) == 1 else ""


def _outcomes(fits: Sequence[Fit], report: Report) -> list[Outcome]:
    if len(fits) == 1:
        return [Outcome(fits[0], report, report.outcome)]
    names = [fit.analysis.report.outcome or fit.analysis.title or "Outcome" for fit in fits]
    uses = Counter(names)
    return [
        Outcome(
            fit,
            report.replace(baseline_source=fit.analysis.report.baseline_source) if number > 1 else report,
            name if uses[name] == 1 else f"{name} {number}",
            alone=False,
        )
        for number, (fit, name) in enumerate(zip(fits, names, strict=True), 1)
    ]


def _sections(outcome: Outcome, names: Iterable[str]) -> Iterator[Section]:
    has_break = False  # only the summary and the appendix need pages of their own
    for name in names:
        part = SECTIONS[name]
        if blocks := list(part.write(outcome)):
            new_page = part.new_page and outcome.alone and (name == "appendix" or not has_break)
            has_break = has_break or new_page
            yield Section(name, part.title, blocks, new_page=new_page)


def _several(outcomes: Sequence[Outcome], prefixes: Sequence[str], names: Sequence[str]) -> list[Block]:
    own = [name for name in names if not SECTIONS[name].once]
    shared = {s.id: s for s in _sections(outcomes[0], (name for name in names if SECTIONS[name].once))}
    each = [
        Section(f"{prefix}all", outcome.name, linked(list(_sections(outcome, own)), prefix), new_page=True)
        for outcome, prefix in zip(outcomes, prefixes, strict=True)
    ]
    first = [Section("summary", "Summary of all outcomes", list(together.write(outcomes)))] * ("summary" in names)
    first += [shared.pop("review")] if "review" in shared else []
    return [*first, *(each if own else []), *shared.values()]
