"""The results, checks and exports: what is shown and downloaded is the fit's own."""

import io
import json

import pandas as pd
import pytest
from scipy.special import logit

import crossnma_nb as cn
from crossnma_nb.checks.check import Check
from crossnma_nb.report.document import Table
from crossnma_nb.widgets import markup
from tests.widgets.support import ARMS, downloaded, page, run, table, text, visible


def assert_same(shown, expected):
    columns = ["median", "lower", "upper"]
    assert shown.loc[expected.index, columns].to_numpy() == pytest.approx(expected[columns].to_numpy())


@pytest.mark.parametrize("name", ["relapse", "parkinsons", "survival"])
def test_every_tab_draws(showing, name):
    panel = showing(name).go_to("results")
    for _, tab in panel.tabs.options:
        panel.tabs.value = tab
        assert not panel.state.error
        assert text(panel).strip()


def test_the_controls_need_no_refit(showing):
    workbench = showing("relapse")
    panel, fit = workbench.go_to("results"), workbench.fit
    assert_same(table(panel, "effects"), fit.effects())
    panel.dials.at["age"].value = 55
    panel.dials.versus.value = "Borimab"
    panel.dials.scale.value = "RD"
    panel.dials.own_risk.value = True
    panel.dials.risk.value = 0.1
    expected = fit.effects({"age": 55}, versus="Borimab", scale="RD", baseline=cn.Baseline(risk=0.1))
    assert_same(table(panel, "effects"), expected)
    assert "Risk differences against Borimab, at age 55.0, a risk of 10.0% under Placebo" in text(panel)
    panel.tabs.value = "absolute"
    assert table(panel, "absolute").loc["Placebo", "median"] == pytest.approx(0.1)
    panel.png.click()
    assert downloaded(panel, "absolute.png").startswith(b"\x89PNG")
    assert not workbench.state.stale


def test_a_slider_at_its_start_gives_the_fits_own_results(empty):
    frame = pd.read_csv(io.StringIO(ARMS)).assign(age=[40.123] * 4 + [61.7] * 4)
    empty.state.use("aggregate", frame)
    empty.state.set("model", better="lower", effects="common")
    empty.state.set("regression", covariates=("age",), interaction="common")
    panel = run(empty)
    slider = panel.dials.at["age"]
    start = slider.value
    assert start / slider.step == pytest.approx(round(start / slider.step))  # so a browser leaves it there
    for value in (60, start):
        slider.value = value
    assert_same(table(panel, "effects"), empty.fit.effects())


def test_one_slider_sets_the_baseline_risk_where_it_modifies_effects(ready):
    ready.state.set("regression", covariates=("baseline_risk",), interaction="common")
    ready.state.set("priors", slope="normal(0, 1)")
    ready.state.set("sampling", min_ess=100, max_draws=500)
    panel = run(ready)
    panel.dials.own_risk.value = True
    panel.dials.risk.value = 0.5
    assert_same(table(panel, "effects"), ready.fit.effects({"baseline_risk": logit(0.5)}))


def test_stale_results_cannot_be_downloaded(showing):
    workbench = showing("cattle")
    panel = workbench.go_to("results")
    assert page(panel).select("a[download]")
    workbench.state.set("model", better="higher")
    assert "Run 1 is stale" in text(panel)
    assert not page(panel).select("a[download]")
    assert all(button.disabled for button in workbench.go_to("report").buttons.values())
    workbench.go_to("results").back.click()
    assert page(panel).select("a[download]")


@pytest.mark.filterwarnings("ignore:NOT CONVERGED")
def test_an_unconverged_run_says_so(ready):
    ready.state.set("sampling", max_draws=50)
    assert "Not converged" in text(run(ready))
    assert "did not converge" in text(ready.run_bar)


def test_runs_side_by_side(ready):
    run(ready)
    ready.state.set("data", exclude=("Dunn",))
    panel = run(ready)
    panel.tabs.value = "runs"
    assert "data.exclude = ['Dunn']" in text(panel)
    assert "DICs cannot be compared" in text(panel)
    assert set(table(panel, "runs-effects").index) == {"Run 1", "Run 2"}
    panel.panels["runs"].which.value = 1
    assert ready.state.stale


def test_checks_run_once_for_each_set_of_their_options(ready):
    panel = run(ready)
    panel.tabs.value = "checks"
    checks = panel.panels["checks"]
    checks.which.value = "outliers"
    checks.one.click()
    ready.state.wait()
    assert page(checks).img
    assert list(ready.fit.checks) == ["outliers"]
    ready.state.set("checks", important_difference=1.25)
    assert (ready.state.stale, ready.fit.checks) == (False, {})
    assert "has not been run" in text(checks)


def test_another_judgement_repeats_no_refit(ready):
    run(ready)
    first, seen = ready.fit.run_checks(["model_fit"], executor=cn.InProcess()), []
    ready.state.set("checks", important_difference=1.25)
    again = ready.fit.run_checks(["model_fit"], progress=seen.append, executor=cn.InProcess())
    assert not seen and again["model_fit"] is not first["model_fit"] and repr(again) == repr(first)


def test_a_check_that_lacked_its_data_can_be_run_again(ready):
    panel = run(ready)
    lacking = Check(name="outliers", title="Outliers", sentence="No file.", assessable=False, lacks_data=True)
    ready.fit.checks["outliers"] = lacking
    panel.tabs.value = "checks"
    checks = panel.panels["checks"]
    checks.which.value = "outliers"
    assert not checks.one.disabled and checks.png not in visible(checks)
    checks.one.click()
    ready.state.wait()
    assert checks.one.disabled and page(checks).img


def test_a_large_league_is_one_figure_and_a_whole_table(showing, monkeypatch):
    monkeypatch.setattr("crossnma_nb.widgets.views.MOST_IN_NUMBERS", 3)
    panel = showing("cattle").go_to("results")
    panel.tabs.value = "league"
    assert "download the table below" in text(panel)
    assert len(page(panel).select("img")) == 1 and len(table(panel, "league")) == 5 * 4


def test_exports(ready, tmp_path):
    run(ready)
    ready.state.set("checks", run=())
    panel = ready.go_to("report")
    panel.title.value = "Written later"
    for name in ("report.html", "results.json", "fit.crossnma", "results.json"):
        panel.buttons[name].click()
        ready.state.wait()
    assert b"<h1>Written later</h1>" in downloaded(panel, "report.html")
    assert json.loads(downloaded(panel, "results-2.json"))["effects"] == ready.fit.results()["effects"]
    assert cn.load_fit(tmp_path / "crossnma-results/fit.crossnma").analysis.title == "Written later"
    ready.state.set("sampling", seed=5)
    assert not page(panel).select("a[download]")


def test_a_huge_supplement_is_not_put_in_the_page():
    content = markup.blocks([Table("all", "Every effect.", pd.DataFrame({"n": range(600_000)}), supplement=True)])
    assert "the Excel report has it" in content and len(content) < 1000


def test_no_label_becomes_a_formula():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "A"], "value": [-1.5, 2, 3]})
    assert markup.csv_bytes(frame).decode("utf-8-sig").split() == ["'=name,value", "'=1+1,-1.5", "'@x,2.0", "A,3.0"]
