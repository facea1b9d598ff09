"""The commands that open the workbench."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from crossnma_nb.cli.app import app
from crossnma_nb.errors import CrossnmaError, needs_extra

Folder = Annotated[
    Path, typer.Option(exists=True, file_okay=False, help="Where data are looked for and results are kept.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; the next free one if it is taken.")]
Browser = Annotated[bool, typer.Option(help="Whether to open a browser.")]


def _require(module: str, name: str) -> None:
    if find_spec(module) is None:
        raise CrossnmaError(needs_extra("This command", name, "lab"))


@app.command("lab")
def open_lab(folder: Folder = Path(), port: Port = 8888, browser: Browser = True) -> None:
    """Open the workbench in JupyterLab, on this machine only.

    A starter notebook, workbench.ipynb, is written in the folder unless one is there.
    """
    _require("jupyterlab", "JupyterLab")
    from crossnma_nb.cli.servers import serve_lab

    serve_lab(folder.resolve(), port, browser)


@app.command("app")
def open_app(
    folder: Folder = Path(),
    port: Port = 8866,
    browser: Browser = True,
    dark: Annotated[bool, typer.Option("--dark", help="Use the dark theme.")] = False,
) -> None:
    """Open the workbench alone as a page, on this machine only."""
    _require("voila", "Voilà")
    from crossnma_nb.cli.servers import serve_app

    serve_app(folder.resolve(), port, browser, dark)
