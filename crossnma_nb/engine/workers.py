"""Worker processes, kept warm so that a refit pays no start-up and a crash never takes the user's kernel."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import dataclass, field
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import loky
from threadpoolctl import ThreadpoolController

from crossnma_nb.errors import Cancelled, SamplingError

MOST_WORKERS = 8
TRIES = 3  # a task may also be lost when another run's cancellation restarts the pool
LOST = (BrokenExecutor, loky.process_executor.ShutdownExecutorError)
WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # loky would take a large fit for a leak, restart the worker and warn
}

_pool: loky.ProcessPoolExecutor | None = None
_pool_lock = threading.Lock()


@dataclass(frozen=True)
class Progress:
    """Where a run stands. `ess` and `rhat` are the worst among the reported parameters so far."""

    stage: str
    fraction: float
    draws: int = 0
    ess: float | None = None
    rhat: float | None = None


@dataclass(frozen=True)
class Control:
    """How a run is watched, stopped and placed.

    Parameters
    ----------
    progress
        Called with a `Progress` now and then, on the thread that started the run.
    cancel
        Set it from any thread, and the run raises `Cancelled`.
    executor
        Where work runs; by default this package's worker processes. `InProcess()` uses the calling thread.
    """

    progress: Callable[[Progress], None] | None = None
    cancel: threading.Event = field(default_factory=threading.Event)
    executor: Executor | None = None

    def tell(self, progress: Progress) -> None:
        if self.progress:
            self.progress(progress)


class InProcess(Executor):
    """Runs each task at once in the calling thread: for one core, or inside another executor's task."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    from crossnma_nb.engine import jags, planning  # noqa: F401

    jags.load()


def start_workers() -> loky.ProcessPoolExecutor:
    """Start the workers now, in the background, so that the first fit need not wait for them."""
    global _pool
    with _pool_lock:
        if _pool is None:
            _pool = loky.ProcessPoolExecutor(
                min(loky.cpu_count(), MOST_WORKERS),
                initializer=_start_worker,
                initargs=(os.getpid(),),
                env=WORKER_ENVIRONMENT,
            )
            _pool.submit(int)
        return _pool


def stop_workers(pool: Executor | None = None) -> None:
    """End the workers, unless `pool` is given and has been replaced already. The next fit starts new ones."""
    global _pool
    with _pool_lock:
        if _pool is not None and pool in (None, _pool):
            _pool.shutdown(wait=True, kill_workers=True)
            _pool = None


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Threaded linear algebra would sum in another order on another number of cores."""
    with _thread_pools().limit(limits=1):
        return function(*arguments)


def run_tasks(function: Callable[..., Any], tasks: Sequence[tuple], control: Control) -> Iterator[tuple[int, Any]]:
    """Yield each task's position with its result, or with the exception that it raised, as they finish."""
    finished: SimpleQueue = SimpleQueue()
    running: dict[int, tuple[Any, Executor]] = {}
    tries = [0] * len(tasks)

    def submit(position: int) -> None:
        if control.cancel.is_set():
            raise Cancelled("The run was cancelled.")
        executor, tries[position] = control.executor or start_workers(), tries[position] + 1
        try:
            future = executor.submit(_on_one_thread, function, *tasks[position])
        except LOST as error:
            future = Future()
            future.set_exception(error)
        running[position] = future, executor
        future.add_done_callback(lambda _: finished.put(position))

    try:
        waiting = list(reversed(range(len(tasks))))
        while waiting or running:
            if waiting and finished.empty():
                submit(waiting.pop())
                continue
            position = _next_finished(finished, control)
            future, executor = running.pop(position)
            error = Cancelled("The executor cancelled it.") if future.cancelled() else future.exception()
            if isinstance(error, LOST) and control.executor is None:
                stop_workers(executor)
                if tries[position] < TRIES:
                    waiting.append(position)
                    continue
                error = SamplingError("A worker process died, again on each retry. The machine may be out of memory.")
            yield position, error or future.result()
    finally:
        _abandon(list(running.values()), control)


def _next_finished(finished: SimpleQueue, control: Control) -> int:
    while not control.cancel.is_set():
        try:
            return finished.get(timeout=0.05)
        except Empty:
            pass
    raise Cancelled("The run was cancelled.")


def _abandon(running: Sequence[tuple[Any, Executor]], control: Control) -> None:
    """JAGS cannot be interrupted, so workers that are still busy with unwanted work are replaced."""
    for future, executor in running:
        if control.executor is not None:
            future.cancel()
        elif not future.done():
            stop_workers(executor)


def gather(function: Callable[..., Any], tasks: Sequence[tuple], control: Control) -> list[Any]:
    """Every task's result, in order. The first failure is raised."""
    results = {}
    for position, result in run_tasks(function, tasks, control):
        if isinstance(result, BaseException):
            raise result from None
        results[position] = result
    return [results[position] for position in range(len(tasks))]
