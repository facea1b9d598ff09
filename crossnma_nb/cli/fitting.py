"""What the commands that fit share: their workers, their files, and what is kept when they are interrupted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from crossnma_nb.cli.app import NOT_CONVERGED
from crossnma_nb.errors import InputError

if TYPE_CHECKING:
    from crossnma_nb.analysis import Analysis
    from crossnma_nb.fit import Fit

SAVED_FIT = Path("fit.crossnma")


@contextmanager
def running(will_sample: bool = True) -> Iterator[None]:
    """Around a command that may sample. If it will, the workers start while this process is still importing."""
    from crossnma_nb.engine.workers import start_workers, stop_workers

    if will_sample:
        start_workers()
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. Files written earlier are unchanged.", err=True)
        raise
    finally:
        stop_workers()


def is_saved_fit(file: Path) -> bool:
    return file.suffix == SAVED_FIT.suffix


@contextmanager
def fits_of(files: Sequence[Path], folder: Path, *, for_report: bool = True) -> Iterator[list[Fit]]:
    """Fit analysis files, and reopen saved fits. On Ctrl-C, those that are finished are saved in `folder`."""
    from crossnma_nb.analysis import Analysis, load_fit

    # Every file is opened first, so that a mistake in the last does not wait for the others' fits.
    opened = [load_fit(file) if is_saved_fit(file) else Analysis.from_toml(file) for file in files]
    if for_report:
        check_report_files(opened[0] if isinstance(opened[0], Analysis) else opened[0].analysis)
    fits: list[Fit] = []
    try:
        fits.extend(each.fit() if isinstance(each, Analysis) else each for each in opened)
        yield fits
    except KeyboardInterrupt as stop:
        free = (path for n in count(1) if not (path := folder / f"interrupted-{n}{SAVED_FIT.suffix}").exists())
        for fitted in filter(None, [*fits, getattr(stop, "fit", None)]):
            path = fitted.save(next(free))
            typer.echo(f"The fit and its finished checks are in {path}. To go on, give that as the FILE.", err=True)
        raise


def check_report_files(analysis: Analysis) -> None:
    """Refuse a logo or a folder of templates that a report would fail on, only after the fit."""
    report = analysis.report
    if report.templates and not report.templates.is_dir():
        raise InputError(f"There is no folder {report.templates}. Check `templates` in [report].")
    if report.logo:
        from crossnma_nb.report.document import Document
        from crossnma_nb.report.outline import logo

        logo(Document(title="", blocks=[], logo=report.logo))


def write_fit(fitted: Fit, folder: Path) -> list[Path]:
    return [fitted.save(folder / SAVED_FIT), fitted.save_results(folder / "results.json")]


def finish(fits: Sequence[Fit], written: Sequence[Path]) -> None:
    """Show the results and where they went, and exit with the status that they call for."""
    for fitted in fits:
        typer.echo(f"{fitted!r}\n")
    typer.echo(f"Wrote {', '.join(map(str, written))}")
    if not all(fitted.converged for fitted in fits):
        typer.echo("The fit did not converge. Do not rely on these results.", err=True)
        raise typer.Exit(NOT_CONVERGED)
