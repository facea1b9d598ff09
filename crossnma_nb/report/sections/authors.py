"""The sections that only the authors can write, from the text fields of `Report`."""

from collections.abc import Iterator, Mapping

from crossnma_nb.report.document import Block, Section
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.wording import paragraphs

_REVIEW = {
    "rationale": "Rationale",
    "protocol": "Protocol and registration",
    "eligibility": "Eligibility criteria",
    "sources": "Information sources",
    "search": "Search",
    "selection": "Study selection",
    "collection": "Data collection",
    "bias_assessment": "Assessment of risk of bias",
}
_DISCUSSION = {"limitations": "Limitations", "conclusions": "Conclusions", "funding": "Funding"}


def review(outcome: Outcome) -> Iterator[Block]:
    return _supplied(outcome, _REVIEW)


def discussion(outcome: Outcome) -> Iterator[Block]:
    return _supplied(outcome, _DISCUSSION)


def _supplied(outcome: Outcome, titles: Mapping[str, str]) -> Iterator[Block]:
    for name, title in titles.items():
        if blocks := paragraphs(getattr(outcome.report, name)):
            yield Section(name, title, blocks)
