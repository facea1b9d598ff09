"""The notebook that repeats an analysis, executed in the archive's folder."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from crossnma_nb.errors import CrossnmaError, needs_extra
from crossnma_nb.templating import environment

# What a new kernel does while it waits, out of the notebook's sight. See `cli.app.main` on the garbage collector.
_WARM_UP = """
import gc; gc.set_threshold(200_000)
from crossnma_nb.engine.workers import start_workers; start_workers()
import crossnma_nb.analysis, crossnma_nb.report.writing
"""


@contextmanager
def notebook_kernel(folder: Path) -> Iterator[Callable[[Sequence[str], str], Future[bytes]]]:
    """Start a kernel, which gets ready while the caller does other work. Gives what starts `_executed` in it."""
    with ExitStack() as stack:
        # On the main thread, nbclient would take Ctrl-C for itself. On leaving, the kernel's end ends this thread.
        thread = stack.enter_context(ThreadPoolExecutor(1))
        try:
            manager = _kernel_manager(folder)
            arguments = ["--HistoryManager.hist_file=:memory:", f"--IPKernelApp.code_to_run=exec({_WARM_UP!r}, {{}})"]
            manager.start_kernel(cwd=str(folder), extra_arguments=arguments, stdout=DEVNULL, stderr=DEVNULL)
            stack.callback(manager.shutdown_kernel)
            import_module("nbclient")  # slow, but its absence must not wait for the checks
        except ModuleNotFoundError as error:
            raise CrossnmaError(needs_extra("An archive's notebook", error.name, "handoff")) from error
        yield lambda checks, withheld: thread.submit(_executed, manager, checks, withheld)


def _kernel_manager(folder: Path) -> Any:
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import KernelManager

    import_module("ipykernel")
    # Sockets in the private folder, rather than ports, which other users of the machine could reach.
    sockets = {"transport": "ipc", "ip": str(folder / "k")} if os.name == "posix" else {}
    return KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # an installed python3 may be another environment's
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
        shutdown_wait_time=0.6,  # the kernel would wait in vain for its workers' resource tracker, which outlives it
        **sockets,
    )


def _executed(manager: Any, checks: Sequence[str], withheld: str) -> bytes:
    """`withheld` is the path of a data file that the archive lacks, or empty."""
    import nbformat
    from jupyter_core.utils import run_sync
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    script = environment().get_template("handoff/reproduce.py.j2").render(checks=list(checks), withheld=withheld)
    parts = re.split(r"^# %% (\w+)\n", script, flags=re.MULTILINE)[1:]
    makers = {"markdown": nbformat.v4.new_markdown_cell, "code": nbformat.v4.new_code_cell}
    cells = [makers[kind](text.strip()) for kind, text in zip(parts[::2], parts[1::2], strict=True)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    client = NotebookClient(notebook, manager, timeout=None, record_timing=False)
    client.kc = channels = manager.client()
    channels.allow_stdin = False
    try:
        channels.start_channels()
        run_sync(channels.wait_for_ready)()
        client.execute()
    except (CellExecutionError, RuntimeError) as error:  # the latter if its kernel dies
        reason = getattr(error, "evalue", error)
        raise CrossnmaError(f"The archive's notebook failed, so no archive was written: {reason}") from None
    finally:
        channels.stop_channels()
    for cell in notebook.cells:
        if cell.cell_type == "code":  # warnings name local files
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return nbformat.writes(notebook).encode()
