"""The commands that start, check and fit an analysis."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossnma_nb.cli.app import NOT_CONVERGED, app
from crossnma_nb.errors import InputError
from crossnma_nb.output import write_atomically

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

SAVED_FIT = "fit.crossnma"

AnalysisFile = Annotated[Path, typer.Argument(metavar="FILE", help="The analysis file.")]
Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]


@app.command()
def init(
    data: Annotated[list[Path], typer.Argument(help="An aggregate file, a participant file, or both.")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")] = Path("analysis.toml"),
) -> None:
    """Write a commented analysis file from the columns of the data."""
    from crossnma_nb.data import starter_analysis

    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another name with --out.")
    write_atomically(out, starter_analysis(data, out.parent))
    typer.echo(f"Wrote {out}. Fill in what it asks for, then run: crossnma-nb check {out}")


@app.command()
def check(file: AnalysisFile) -> None:
    """Read and check the data, and describe the network."""
    from crossnma_nb.analysis import Analysis
    from crossnma_nb.data import describe, treatment_table

    network = Analysis.from_toml(file).network()
    for source in network.sources:
        roles = ", ".join(f"{role} = {column}" for role, column in source.columns.items())
        typer.echo(f"{source.name}: {source.rows:,} rows, {source.layout}; {roles}")
    table = treatment_table(network).rename_axis(None).to_string(na_rep="?", float_format="{:,.0f}".format)
    typer.echo("\n".join(["", describe(network), "", table, "", *network.notes, "No problems were found."]))


@app.command()
def fit(file: AnalysisFile, out: Folder = Path("results")) -> None:
    """Fit the model; write the saved fit and results.json."""
    with running():
        fitted = fit_of(file)
        finish([fitted], write_fit(fitted, out))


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
    return file.suffix == Path(SAVED_FIT).suffix


def fit_of(file: Path) -> "Fit":
    """Fit an analysis file, or reopen a saved fit."""
    from crossnma_nb.analysis import Analysis, load_fit

    return load_fit(file) if is_saved_fit(file) else Analysis.from_toml(file).fit()


def write_fit(fitted: "Fit", folder: Path) -> list[Path]:
    return [fitted.save(folder / SAVED_FIT), fitted.save_results(folder / "results.json")]


def finish(fits: Sequence["Fit"], written: Sequence[Path]) -> None:
    """Show the results and where they went, and exit with the status that they call for."""
    for fitted in fits:
        typer.echo(f"{fitted!r}\n")
    typer.echo(f"Wrote {', '.join(map(str, written))}")
    if not all(fitted.converged for fitted in fits):
        typer.echo("The fit did not converge. Do not rely on these results.", err=True)
        raise typer.Exit(NOT_CONVERGED)
