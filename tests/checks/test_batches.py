"""Checks as one batch: sharing, failure, cancelling, executors and reopened fits."""

import json
import subprocess
import sys
from dataclasses import replace
from threading import Event

import numpy as np
import pandas as pd
import pytest

import crossnma_nb as cn
from crossnma_nb.checks import refitting
from crossnma_nb.checks.budget import most_refits
from crossnma_nb.checks.registry import CHECKS
from tests.checks.networks import checked, fitted, trials

SMALL = ["AB", "AC", "BC", "AB"]


def test_the_options_name_the_registry_and_needs_come_first():
    assert cn.Checks.choices("run") == tuple(CHECKS)
    order = list(CHECKS)
    assert all(order.index(need) < order.index(name) for name in CHECKS for need in CHECKS[name].needs)


def test_an_unknown_check_is_refused_with_the_nearest():
    with pytest.raises(cn.InputError, match="Did you mean 'node_split'"):
        fitted(trials(SMALL)).check("nodesplit")


def test_one_bar_counts_shared_refits_once_and_nothing_runs_twice():
    fit, seen = fitted(trials(SMALL).assign(rob=["high"] * 2 + ["low"] * 6)), []
    for _ in range(2):
        fit.run_checks(["leave_one_out", "without_high_risk"], progress=seen.append, executor=cn.InProcess())
    assert [progress.fraction for progress in seen] == [0, 0.25, 0.5, 0.75, 1]


def test_refits_made_for_one_check_serve_another_that_is_asked_for_later():
    regression = {"covariates": ["age"], "interaction": "common"}
    arms, seen = trials(SMALL).assign(age=[40, 40, 50, 50, 45, 45, 60, 60]), []
    apart, together = (fitted(arms, regression=regression) for _ in range(2))
    checked(apart, "node_split")
    [later] = apart.run_checks(["back_calculation"], progress=seen.append, executor=cn.InProcess()).values()
    assert not seen and len(apart.refits_made) == 3
    assert repr(later) == repr(checked(together, "node_split", "back_calculation")["back_calculation"])


def test_a_failed_refit_is_reported_and_loses_no_other(monkeypatch):
    fit, estimate = fitted(trials(SMALL)), refitting.estimate

    def failing(network, *arguments):
        if "S2" not in network.studies.index:
            raise RuntimeError("out of memory")
        return estimate(network, *arguments)

    monkeypatch.setattr(refitting, "estimate", failing)
    check = checked(fit, "leave_one_out")
    assert list(check.table["analysis"][1:]) == ["Without S1", "Without S3", "Without S4"]
    assert "1 could not be made" in check.sentence
    assert "without S2 could not be made. RuntimeError: out of memory" in check.notes[0]


def test_refits_that_do_not_converge_say_so_and_raise_no_verdict():
    arms = trials(SMALL, planted={"BC": 3.0})
    fit = fitted(arms, sampling={"max_draws": 1500}, checks={"min_ess": 50_000})
    for check in checked(fit, "leave_one_out", "node_split", "model_fit", "unrelated_means").values():
        assert not check.converged
        assert "did not converge" in check.sentence
        assert "NOT CONVERGED" in check.notes[-1]
    assert not fit.checks["leave_one_out"].concern
    assert not fit.checks["node_split"].concern


@pytest.mark.parametrize("stop", [cn.Cancelled, KeyboardInterrupt])
def test_stopping_during_the_checks_keeps_the_fit_and_the_finished_ones(stop):
    names, cancel = ["node_split", "leave_one_out"], Event()
    analysis = fitted(trials(SMALL)).analysis.with_options(checks={"run": names})

    def watch(now):
        if now.stage == "Checks: 5 of 7 refits":
            cancel.set()
            if stop is KeyboardInterrupt:
                raise stop

    with pytest.raises(stop) as caught:
        analysis.fit(progress=watch, cancel=cancel, executor=cn.InProcess())
    fit = caught.value.fit
    [split] = fit.checks.values()
    assert fit.converged and len(split.table) == 3
    seen = []
    assert fit.run_checks(names, progress=seen.append, executor=cn.InProcess())["leave_one_out"].assessable
    assert fit.checks["node_split"] is split and seen[-1].stage == "Checks: 2 of 2 refits"


@pytest.mark.parametrize("step", ["refits", "conclude"])
def test_an_unexpected_error_in_one_check_loses_no_other_and_is_tried_again(monkeypatch, step):
    fit = fitted(trials(SMALL))
    with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="outliers failed"):
        patch.setitem(CHECKS, "outliers", replace(CHECKS["outliers"], **{step: lambda *_: 1 / 0}))
        found = checked(fit, "outliers", "contributions")
    assert "not assessable, because of an unexpected error (ZeroDivisionError" in found["outliers"].sentence
    assert found["contributions"].assessable
    assert checked(fit, "outliers").assessable


def test_an_unexpected_error_in_reweighting_leaves_the_refit_to_be_sampled(monkeypatch):
    monkeypatch.setattr(refitting, "reweighted", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="Reweighting failed"):
        assert len(checked(fitted(trials(SMALL)), "leave_one_out").table) == 1 + len(SMALL)


def test_cinema_says_how_many_comparisons_were_not_split():
    found = checked(fitted(trials(), checks={"most_refits": 2}), "node_split", "cinema")
    assert "covers 2 of 5" in found["node_split"].notes[0]
    assert "Incoherence is not assessed in 3 of them" in found["cinema"].sentence


def test_a_model_that_is_slow_to_sample_gets_fewer_refits_and_says_so():
    fit = fitted(trials())
    assert most_refits(fit) >= 15
    slow = replace(fit, sampling=replace(fit.sampling, draws=200_000, exact_studies=("S1", "S2")))
    assert "covers 5 of 15" in checked(slow, "leave_one_out").notes[0]


def test_participants_who_collapse_to_arms_cost_no_refits():
    fit = fitted(trials())
    arms, studies = fit.network.arms.assign(n=50_000), fit.network.studies.assign(format="participants")
    assert most_refits(replace(fit, network=replace(fit.network, arms=arms, studies=studies))) == most_refits(fit)


def assert_same_on(executor):
    names, (here, there) = (["node_split", "leave_one_out"], (fitted(trials(SMALL), "random") for _ in range(2)))
    there.run_checks(names, executor=executor)
    for name, check in checked(here, *names).items():
        pd.testing.assert_frame_equal(check.table, there.checks[name].table, check_exact=True)


@pytest.mark.validation
def test_worker_processes_give_the_same_results():
    assert_same_on(None)


@pytest.mark.validation
def test_a_dask_cluster_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert_same_on(client.get_executor())


def test_a_reopened_fit_keeps_its_checks_and_waits_for_its_participants(tmp_path):
    people = trials(SMALL)[["study", "treatment"]].loc[lambda arms: arms.index.repeat(30)]
    people.assign(outcome=np.random.default_rng(1).normal(size=240)).to_csv(tmp_path / "people.csv", index=False)
    fit = fitted(None, participants=tmp_path / "people.csv")
    before = checked(fit, "node_split")
    moved = (tmp_path / "people.csv").rename(tmp_path / "elsewhere.csv")
    reopened = cn.load_fit(fit.save(tmp_path / "saved.fit"))
    found = checked(reopened, "node_split", "leave_one_out", "contributions")
    pd.testing.assert_frame_equal(found["node_split"].table, before.table)
    assert found["contributions"].assessable
    assert "not assessable" in found["leave_one_out"].sentence
    assert "people.csv" in found["leave_one_out"].sentence
    moved.rename(tmp_path / "people.csv")
    assert checked(reopened, "leave_one_out").assessable


def test_a_display_keeps_text_as_text_and_a_summary_is_json():
    check = checked(fitted(trials(SMALL).replace({"S1": "<b>S1"})), "outliers")
    assert "&lt;b&gt;S1" in check._repr_html_()
    assert "<b>S1" in repr(check)
    assert len(json.loads(json.dumps(check.summary(), allow_nan=False))["table"]) == 4


def test_importing_checks_is_light():
    code = "import sys, crossnma_nb.checks.running, crossnma_nb.checks.comparison; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "scipy.stats"} & set(loaded.split())
