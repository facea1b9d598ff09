"""One piece of slow work at a time, on a thread, so that the notebook stays responsive."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import traitlets

from crossnma_nb.engine.diagnostics import array_stats
from crossnma_nb.engine.workers import Progress, start_workers
from crossnma_nb.errors import Cancelled, CrossnmaError

logger = logging.getLogger(__name__)


def warm_up() -> None:
    """Start the workers and import what a fit needs, while the user is still choosing."""

    def load() -> None:
        start_workers()
        array_stats()
        import_module("scipy.stats")  # for the priors' densities

    threading.Thread(target=load, daemon=True).start()


def explained(error: Exception) -> str:
    """The message for the page. A fault of the program's own also leaves its traceback in the log."""
    if isinstance(error, CrossnmaError):
        return str(error)
    logger.error("The workbench met an unexpected error.", exc_info=error)
    return f"Something went wrong ({type(error).__name__}: {error}). Your data and options are unchanged."


class Jobs(traitlets.HasTraits):
    """Traits change, and so panels redraw, only under `lock`."""

    progress: Any = traitlets.Any(None, help="A `Progress` while work is under way, else None.")
    busy = traitlets.Bool(help="Whether work is under way.")
    error = traitlets.Unicode(help="Why the last action failed.")
    notice = traitlets.Unicode(help="How the last piece of work ended, if it did not fail.")

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.RLock()
        self.cancelled = threading.Event()
        self._thread: threading.Thread | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Put any failure on the page, which an exception in a callback or a thread would never reach."""
        with self.lock:
            try:
                yield
            except Exception as error:
                self.error = explained(error)

    def start[T](self, stage: str, work: Callable[[], T], finish: Callable[[T], object]) -> None:
        """Do `work` in the background, then hand `finish` its result, or the fit that a cancelled run had finished."""
        with self.lock:
            if self.busy:
                raise CrossnmaError("Something is still running. Wait for it, or cancel it.")
            self.cancelled.clear()
            self.error, self.notice, self.progress = "", "", Progress(stage, 0.0)
            self.busy = True
            self._thread = threading.Thread(target=self._do, args=(work, finish), daemon=True)
            self._thread.start()

    def _do[T](self, work: Callable[[], T], finish: Callable[[T], object]) -> None:
        try:
            result = work()
            with self.lock:
                if self.cancelled.is_set():
                    raise Cancelled
                finish(result)
        except Cancelled as stop:
            with self.lock:
                if stop.fit is not None:
                    finish(stop.fit)
                self.notice = "Cancelled."
        except Exception as error:
            with self.lock:
                self.error = explained(error)
        finally:
            with self.lock:
                self.busy, self.progress = False, None

    def tell(self, progress: Progress) -> None:
        with self.lock:
            self.progress = progress

    def cancel(self) -> None:
        """Stop the work under way."""
        self.cancelled.set()

    def wait(self, timeout: float | None = None) -> None:
        """Block until the work under way has ended."""
        if self._thread:
            self._thread.join(timeout)
