"""What is needed to repeat the analysis, and the league on other scales."""

from collections.abc import Iterator

import pandas as pd

from crossnma_nb.formatting import count
from crossnma_nb.report.document import Block, Column, Listing, Paragraph, Section, Table
from crossnma_nb.report.options import Report
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.results import league
from crossnma_nb.report.sections.wording import capital, sentences

_MOST_ON_OTHER_SCALES = 15  # treatments; beyond this each league takes several pages


def write(outcome: Outcome) -> Iterator[Block]:
    fit = outcome.fit
    if outcome.is_network and len(fit.scales()) > 1:
        yield Section("other-scales", "League tables on other scales", list(_other_scales(outcome)))
    is_summarised = len(fit.sampling.exact_studies) < len(fit.studies)
    about = sentences(
        "This is the program that JAGS ran.",
        "Its draws were then weighted to the exact likelihood." * is_summarised,
        "A handoff archive has the same model as a program that runs alone, with its initial values.",
    )
    yield Section("jags", "The JAGS model", [Paragraph(about), Listing(fit.sampling.jags_code)])
    from_frames = any(source.name == "DataFrame" for source in fit.network.sources)
    options = Paragraph(
        sentences(
            "Options that are not shown were at their defaults.",
            "Data that were given as a DataFrame stand here as a CSV file." * from_frames,
        )
    )
    yield Section(
        "analysis-file", "The analysis file", [options, Listing(fit.analysis.replace(report=Report()).to_toml())]
    )
    yield Section("provenance", "Data and software", list(_provenance(outcome)))


def _other_scales(outcome: Outcome) -> Iterator[Block]:
    if len(outcome.ranks) > _MOST_ON_OTHER_SCALES:
        yield Paragraph(
            f"With more than {_MOST_ON_OTHER_SCALES} treatments these are not printed. The saved fit gives them, "
            'as in fit.league(scale="link").'
        )
        return
    for scale in outcome.fit.scales():
        if scale != "natural":
            yield from league(outcome, scale)


def _provenance(outcome: Outcome) -> Iterator[Block]:
    sources, covariates = outcome.fit.network.sources, outcome.fit.spec.regression.measured
    rows = [(source.name, source.rows, capital(source.layout), source.sha256) for source in sources]
    note = sentences(
        *(
            f"Columns of {source.name}: "
            + ", ".join(name if name == role else f"{name} (as {role})" for role, name in source.columns.items())
            + "."
            for source in sources
        ),
        f"Covariates: {', '.join(covariates)}." * bool(covariates),
    )
    frame = pd.DataFrame(rows, columns=["Source", "Rows", "Layout", "SHA-256"])
    columns = [Column(name, format=count if name == "Rows" else None) for name in frame]
    yield Table("checksums", "The data that were read.", frame, columns, footnote=note)
    versions = ", ".join(f"{name} {version}" for name, version in outcome.fit.versions.items())
    yield Paragraph(f"Fitted on {outcome.fit.created} with {versions}.")
