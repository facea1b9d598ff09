"""Real worker processes: the same draws anywhere, progress, cancelling, and faults."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import psutil
import pytest

import crossnma_nb as cn
from crossnma_nb.engine import workers
from tests.engine.networks import analysis, trials

ARMS = trials(20, 4, size=30, risk=0.2)
LONG = {"min_ess": 1_000_000, "max_draws": 5_000_000}


@pytest.fixture(scope="module")
def in_process():
    yield analysis(ARMS).fit(executor=cn.InProcess())
    workers.stop_workers()


def worker_ids():
    return list(workers.start_workers()._processes)


def test_a_seed_gives_the_same_draws_on_any_executor(in_process):
    with ThreadPoolExecutor(3) as threads:
        for executor in (None, threads):
            found = analysis(ARMS).fit(executor=executor)
            assert np.array_equal(found.effect_draws(), in_process.effect_draws())
            assert found.results() == in_process.results()
    assert analysis(ARMS, sampling={"seed": 2}).fit().results()["effects"] != in_process.results()["effects"]


def test_progress_ends_at_the_fit_s_own_diagnostics(in_process):
    seen = []
    analysis(ARMS).fit(progress=seen.append)
    assert [step.fraction for step in (seen[0], seen[-1])] == [0, 1]
    assert (seen[-1].ess, seen[-1].rhat) == (in_process.sampling.min_ess, in_process.sampling.max_rhat)


def test_a_killed_worker_costs_only_time(in_process):
    victims = worker_ids()[:1]

    def kill(_):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)

    assert analysis(ARMS).fit(progress=kill).results() == in_process.results()


def test_cancelling_one_fit_spares_another(in_process):
    cancel, sampling = Event(), Event()
    with ThreadPoolExecutor(2) as threads:
        endless = threads.submit(
            analysis(ARMS, sampling=LONG).fit, cancel=cancel, progress=lambda step: step.draws and sampling.set()
        )
        assert sampling.wait(120)
        other = threads.submit(analysis(ARMS).fit, progress=lambda _: cancel.set())
        assert isinstance(endless.exception(120), cn.Cancelled)
        assert other.result(120).results() == in_process.results()


@pytest.mark.validation
def test_a_task_that_always_kills_its_worker_ends_in_a_message():
    before = worker_ids()
    with pytest.raises(cn.SamplingError, match="worker process died"):
        workers.gather(os._exit, [(1,)], workers.Control())
    assert not any(psutil.pid_exists(worker) for worker in before)
