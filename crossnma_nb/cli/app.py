"""The program that commands register with, and its exit statuses."""

import atexit
import gc
import sys
import warnings
from typing import Annotated

import typer

from crossnma_nb import __version__
from crossnma_nb.errors import ConvergenceWarning, CrossnmaError, InputError

FAILED, REFUSED, NOT_CONVERGED = 1, 2, 3

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"crossnma-nb {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Bayesian network meta-analysis of participant and aggregate data, randomised or not.

    Exit status: 0 done; 1 failed; 2 input refused; 3 written, but not converged; 130 interrupted.
    """


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # the commands say so themselves
    # Imports make many objects that last. Searching them for garbage, then and at exit, is a fifth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except CrossnmaError as error:
        typer.echo(error, err=True)
        sys.exit(REFUSED if isinstance(error, InputError) else FAILED)
    except MemoryError:
        typer.echo("The machine ran out of memory. Use fewer draws or covariates, or a larger machine.", err=True)
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(130)
