"""The `[report]` table of an analysis."""

from pydantic import Field

from crossnma_nb.options import Options


class Report(Options):
    """What the authors add to a report."""

    authors: tuple[str, ...] = Field((), description="The authors' names.")
