"""The notebook that repeats an analysis, executed in the archive's folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellExecutionError
from nbconvert.preprocessors import ExecutePreprocessor
from traitlets.config import Config

from crossnma_nb.errors import CrossnmaError
from crossnma_nb.templating import environment


class _ThisPython(AsyncKernelManager):
    """Ignores installed kernels: one called python3 may belong to another environment."""

    def __init__(self, **options: object) -> None:
        super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))


def executed_notebook(folder: Path, checks: Sequence[str], withheld: str) -> bytes:
    """`withheld` is the path of a data file that the archive lacks, or empty."""
    script = environment().get_template("handoff/reproduce.py.j2").render(checks=list(checks), withheld=withheld)
    parts = re.split(r"^# %% (\w+)\n", script, flags=re.MULTILINE)[1:]
    makers = {"markdown": nbformat.v4.new_markdown_cell, "code": nbformat.v4.new_code_cell}
    cells = [makers[kind](text.strip()) for kind, text in zip(parts[::2], parts[1::2], strict=True)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    # Sockets in the private folder, rather than ports, which other users of the machine could reach.
    sockets = {"transport": "ipc", "ip": str(folder / "k")} if os.name == "posix" else {}
    runner = ExecutePreprocessor(
        timeout=None, record_timing=False, kernel_manager_class=_ThisPython, config=Config(KernelManager=sockets)
    )
    try:
        runner.preprocess(notebook, {"metadata": {"path": str(folder)}})
    except (CellExecutionError, RuntimeError) as error:  # the latter if its kernel dies
        reason = getattr(error, "evalue", error)
        raise CrossnmaError(f"The archive's notebook failed, so no archive was written: {reason}") from None
    for cell in notebook.cells:
        if cell.cell_type == "code":  # warnings name local files
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return nbformat.writes(notebook).encode()
