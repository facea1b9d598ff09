"""The `[report]` table of an analysis."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from crossnma_nb.options import Options, as_list

SectionName = Literal[
    "summary", "review", "evidence", "methods", "results", "checks", "diagnostics", "discussion", "appendix"
]
_COLOUR = r"^#[0-9a-fA-F]{6}$"


def _text(description: str) -> Any:
    return Field(default="", description=description, json_schema_extra={"prose": True})


class Report(Options):
    """What the authors add to a report, and how it looks. Text is printed as it is typed."""

    authors: Annotated[tuple[str, ...], BeforeValidator(as_list)] = Field(default=(), description="The authors' names.")
    outcome: str = Field(default="", description="The outcome's name, such as 'Relapse within two years'.")
    question: str = _text("The review's question, which opens the summary (PRISMA item 4).")
    rationale: str = _text("Why the review, and a network meta-analysis, were needed (PRISMA item 3).")
    protocol: str = _text("Where the protocol is, and its registration number (PRISMA item 5).")
    eligibility: str = _text("Which studies and treatments were eligible (PRISMA item 6).")
    sources: str = _text("The databases and other sources, with their dates (PRISMA item 7).")
    search: str = _text("The full search strategy for at least one database (PRISMA item 8).")
    selection: str = _text("How studies were screened and selected (PRISMA item 9).")
    collection: str = _text("How data were extracted and confirmed (PRISMA item 10).")
    bias_assessment: str = _text("How each study's risk of bias was assessed (PRISMA item 12).")
    baseline_source: str = _text("Where a given baseline comes from.")
    limitations: str = _text("Limitations of the studies and of the review (PRISMA item 25).")
    conclusions: str = _text("The authors' interpretation of the results (PRISMA item 26).")
    funding: str = _text("Sources of funding, the funders' role, and conflicts of interest (PRISMA item 27).")
    rank_among: Annotated[tuple[str, ...], BeforeValidator(as_list)] = Field(
        default=(), description="Treatments to rank among themselves too, such as those that a decision is between."
    )
    short: bool = Field(default=False, description="Write only the summary and the main results.")
    sections: Annotated[tuple[SectionName, ...] | None, BeforeValidator(as_list)] = Field(
        default=None, description="The sections to write; by default all.", min_length=1
    )
    logo: Path | None = Field(default=None, description="A PNG or JPEG file for the first page.")
    templates: Path | None = Field(
        default=None,
        description="A folder whose report/report.html, report/report.css or report/report.typ replace "
        "the package's own.",
    )
    accent: str = Field(default="#14507a", description="The colour of headings and links.", pattern=_COLOUR)
    warning: str = Field(default="#b3400c", description="The colour of warnings.", pattern=_COLOUR)
