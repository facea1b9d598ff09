"""The `[checks]` table of an analysis."""

from typing import Literal

from pydantic import Field

from crossnma_nb.options import Options

CheckName = Literal["node_split", "unrelated_means"]


class Checks(Options):
    """Which checks to run."""

    run: tuple[CheckName, ...] | None = Field(
        None, description="`fit` runs those named; unless some are named, a report runs all that apply."
    )
