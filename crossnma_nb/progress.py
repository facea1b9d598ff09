"""A progress bar for terminals and notebooks, which appears only once a run has taken a moment."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from threading import Event

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Display

from crossnma_nb.engine.workers import Control, Progress

Watcher = Callable[[Progress], None]
PATIENCE = 0.5  # seconds


@contextmanager
def controlled(progress: Watcher | bool, cancel: Event | None, executor: Executor | None) -> Iterator[Control]:
    """The engine's form of the three keywords that every slow public function takes."""
    with _watching(progress) as watcher:
        yield Control(watcher, cancel or Event(), executor)


@contextmanager
def _watching(progress: Watcher | bool) -> Iterator[Watcher | None]:
    """The caller's own function, the bar (True), or nothing (False)."""
    console = Console(stderr=True)
    if progress is not True or not (console.is_terminal or console.is_jupyter):
        yield progress if callable(progress) else None
        return
    columns = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn(), TextColumn("{task.fields[state]}"))
    display = Display(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    task, started = display.add_task("", total=1, state=""), time.monotonic()

    def show(now: Progress) -> None:
        state = "" if now.ess is None else f"ESS {now.ess:,.0f}, R-hat {now.rhat:.3f}"
        display.update(task, description=now.stage, completed=min(now.fraction, 0.999), state=state)
        if console.is_terminal or time.monotonic() - started > PATIENCE:
            display.start()

    try:
        yield show
    finally:
        if display.live.is_started:
            display.stop()
