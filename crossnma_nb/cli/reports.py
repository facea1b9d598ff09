"""The commands that write reports and handoff archives."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crossnma_nb.cli.analyses import AnalysisFile, Folder
from crossnma_nb.cli.app import FAILED, app
from crossnma_nb.cli.fitting import finish, fits_of, is_saved_fit, running, write_fit
from crossnma_nb.errors import InputError
from crossnma_nb.output import write_atomically

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

_FORMATS = ("html", "pdf")
_FILE = "An analysis file, or a saved fit.crossnma."

NoChecks = Annotated[bool, typer.Option("--no-checks", help="Run no further checks.")]


@app.command()
def demo(out: Folder = Path("demo")) -> None:
    """Do the whole job on simulated data, and leave its files as a starting point."""
    with running():
        file = _copy_example(out)
        with fits_of([file], out) as fits:
            finish(fits, [file, *_write_reports(fits, out, _FORMATS)])


@app.command()
def report(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=f"{_FILE} Give one for each outcome.")],
    out: Folder = Path("results"),
    format: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Any of html, pdf, docx and xlsx, with commas. [default: html,pdf]"),
    ] = None,
    short: Annotated[bool, typer.Option("--short", help="Only the summary and the main results.")] = False,
    no_checks: NoChecks = False,
) -> None:
    """Fit and check the model; write the saved fit, results.json and the report."""
    with running(will_sample=not all(map(is_saved_fit, files))):
        from crossnma_nb.report.formats import renderer

        formats = list(dict.fromkeys(" ".join(format or _FORMATS).lower().replace(",", " ").split())) or [""]
        for name in formats:
            renderer(name)  # refused before the fit takes its time
        options = ({"short": True} if short else {}) | ({"checks": False} if no_checks else {})
        with fits_of(files, out) as fits:
            finish(fits, _write_reports(fits, out, formats, **options))


@app.command()
def handoff(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=_FILE)],
    out: Annotated[Path, typer.Option("--out", metavar="ZIP", help="The file to write.")] = Path("handoff.zip"),
    participants: Annotated[
        bool, typer.Option("--include-participants", help="Put the participants' rows in the archive.")
    ] = False,
    whole_files: Annotated[
        bool, typer.Option("--whole-files", help="Copy data files with their unused sheets and columns.")
    ] = False,
    no_notebook: Annotated[bool, typer.Option("--no-notebook", help="Leave out the executed notebook.")] = False,
    no_checks: NoChecks = False,
) -> None:
    """Write an archive for a reviewer. By default it holds no participant rows."""
    with running(will_sample=not is_saved_fit(file)), fits_of([file], out.parent) as [fitted]:
        from crossnma_nb.checks.running import checks_to_run
        from crossnma_nb.engine.workers import InProcess
        from crossnma_nb.handoff import write_handoff

        # With no refit to make, workers would take longer to start than the plain model takes without them.
        is_done = is_saved_fit(file) and (no_checks or not checks_to_run(fitted, fitted.analysis.checks.run))
        written = write_handoff(
            fitted,
            out,
            participants=participants,
            whole_files=whole_files,
            notebook=not no_notebook,
            checks=False if no_checks else None,
            executor=InProcess() if is_done else None,
        )
        finish([fitted], [written])


@app.command()
def verify(
    archive: Annotated[Path, typer.Argument(metavar="ZIP", help="An archive from `handoff`.")],
    participants: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The participant file, if the archive lacks it.")
    ] = None,
    no_refit: Annotated[bool, typer.Option("--no-refit", help="Check the checksums alone.")] = False,
) -> None:
    """Check an archive's checksums, refit it, and compare. None of its code is run."""
    with running(will_sample=not no_refit):
        from crossnma_nb import handoff

        found = handoff.verify(archive, participants=participants, refit=not no_refit)
    typer.echo(repr(found))
    if not found.ok:
        raise typer.Exit(FAILED)


@app.command()
def jags(file: AnalysisFile, out: Folder = Path("jags")) -> None:
    """Write the model for stock JAGS. Its data file holds any participants' rows."""
    with running():
        from crossnma_nb.analysis import Analysis
        from crossnma_nb.handoff import write_jags

        write_jags(Analysis.from_toml(file), out)
    typer.echo(f"Wrote the model to {out}. In that folder, run: jags run.jags")


def _copy_example(folder: Path) -> Path:
    """The example's analysis file and data, in `folder`. A file that the user has changed is never replaced."""
    from crossnma_nb import examples

    file, data = Path(examples.__file__).with_name("relapse.toml"), examples.example("relapse").data
    contents = {
        folder / path.name: path.read_bytes()
        for path in (file, data.aggregate, data.participants)
        if isinstance(path, Path)
    }
    if changed := [str(path) for path, content in contents.items() if path.is_file() and path.read_bytes() != content]:
        raise InputError(
            f"{', '.join(changed)} would be overwritten. Choose another folder with --out, or report on your "
            f"changes with: crossnma-nb report {folder / file.name} --out {folder}"
        )
    for path, content in contents.items():
        write_atomically(path, content)
    return folder / file.name


def _write_reports(fits: Sequence[Fit], out: Path, formats: Sequence[str], **options: Any) -> list[Path]:
    """Nothing is written until every format is rendered, so that a folder never mixes two analyses."""
    from crossnma_nb.report.formats import render
    from crossnma_nb.report.writing import build_report

    document = build_report(fits, **options)
    reports = {out / f"report.{name}": render(document, name) for name in formats}
    folders = [out] if len(fits) == 1 else [out / f"outcome-{number}" for number in range(1, len(fits) + 1)]
    saved = [path for fitted, folder in zip(fits, folders, strict=True) for path in write_fit(fitted, folder)]
    return [*saved, *(write_atomically(path, content) for path, content in reports.items())]
