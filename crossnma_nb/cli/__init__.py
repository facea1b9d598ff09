"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

from crossnma_nb.cli import analyses, reports, workbench  # noqa: F401
from crossnma_nb.cli.app import main

__all__ = ["main"]
