"""How well the model fits, and each check that the fit holds."""

from collections.abc import Iterator

from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.checks.running import applicable_checks
from crossnma_nb.formatting import count, number
from crossnma_nb.report.check_sections import check_section
from crossnma_nb.report.document import Block, Column, Paragraph, Section, Table
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.wording import sentences


def missing_checks(outcome: Outcome) -> list[str]:
    """The titles of the checks that apply but were not run."""
    return [title for name, title in applicable_checks(outcome.fit).items() if name not in outcome.fit.checks]


def write(outcome: Outcome) -> Iterator[Block]:
    if missing := missing_checks(outcome):
        yield Paragraph(f"These checks apply but were not run, so nothing is known of them: {'; '.join(missing)}.")
    yield Section("deviance", "Residual deviance", list(_deviance(outcome)))
    fit = outcome.fit
    yield from (check_section(fit, fit.checks[name]) for name in CHECKS if name in fit.checks)


def _deviance(outcome: Outcome) -> Iterator[Block]:
    fit, found = outcome.fit, outcome.fit.deviance()
    has_people = (fit.network.studies.loc[fit.studies.index, "format"] == "participants").any()
    yield Paragraph(
        sentences(
            f"The mean residual deviance was {number(found['residual_deviance'], 1)} on {count(found['data_points'])} "
            f"data points, with {number(found['pD'], 1)} effective parameters and a DIC of {number(found['DIC'], 1)}.",
            "These figures are of the randomised trials alone." * ("non-randomised" in fit.stages),
            "For aggregate data, a model that fits has about one unit of deviance for each data point.",
            "That rule does not hold for participants, each of whom is a data point here." * bool(has_people),
        )
    )
    columns = [Column("study", "Study"), Column("data_points", "Data points"), Column("deviance", "Deviance")]
    yield Table("study-deviance", "Each study's residual deviance and leverage.", fit.studies, columns, supplement=True)
