"""The commands that start, check and fit an analysis."""

from pathlib import Path
from typing import Annotated

import typer

from crossnma_nb.cli.app import app
from crossnma_nb.cli.fitting import check_report_files, finish, fits_of, is_saved_fit, running, write_fit
from crossnma_nb.errors import InputError
from crossnma_nb.output import write_atomically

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

    analysis = Analysis.from_toml(file)
    network = analysis.network()
    check_report_files(analysis)
    for source in network.sources:
        roles = ", ".join(f"{role} = {column}" for role, column in source.columns.items())
        typer.echo(f"{source.name}: {source.rows:,} rows, {source.layout}; {roles}")
    table = treatment_table(network).rename_axis(None).to_string(na_rep="?", float_format="{:,.0f}".format)
    typer.echo("\n".join(["", describe(network), "", table, "", *network.notes, "No problems were found."]))


@app.command()
def fit(file: AnalysisFile, out: Folder = Path("results")) -> None:
    """Fit the model; write the saved fit and results.json."""
    with running(will_sample=not is_saved_fit(file)), fits_of([file], out, for_report=False) as [fitted]:
        fitted.run_checks(fitted.analysis.checks.run or ())  # those that an interrupted fit still lacks
        finish([fitted], write_fit(fitted, out))
