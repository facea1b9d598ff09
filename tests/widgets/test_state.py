"""The state object, driven as the panels drive it."""

import threading

import pandas as pd
import pytest

import crossnma_nb as cn
from crossnma_nb.widgets import files
from crossnma_nb.widgets.exports import export, python_code, save_analysis
from tests.widgets.support import ARMS, run, text


def test_own_data_get_a_measure_but_never_a_direction(empty):
    state = empty.state
    state.load(cn.example("relapse"))
    state.upload("aggregate", "arms.csv", ARMS.encode())
    assert state.tables["model"] == {"measure": "OR"}
    assert list(state.tables["data"]) == ["aggregate"]  # the example's participants are gone
    assert state.problems == ("Say whether a lower or a higher outcome is better, under Model.",)
    with pytest.raises(cn.InputError, match="lower or a higher"):
        state.run()


def test_another_file_does_not_inherit_the_direction(ready):
    ready.state.upload("aggregate", "cured.csv", ARMS.encode())
    assert ready.state.get("model", "better") is None


def test_removing_an_example_leaves_none_of_its_options(empty):
    empty.state.load(cn.example("cattle"))
    empty.state.use("aggregate", None)
    assert not (empty.state.title or any(empty.state.tables.values()))


def test_a_stray_click_on_examples_loses_nothing(ready):
    ready.state.set("report", conclusions="An hour's writing.")
    before = ready.analysis
    for name in ("cattle", "smoking"):
        ready.panels["data"].examples[name].click()
    ready.undo.click()
    assert ready.analysis == before


def test_unlabelled_contrasts_get_no_measure(empty):
    rows = {"study": ["a", "a", "b", "b"], "treatment": list("ABAB"), "diff": [None, 0.3, None, 0.1]}
    empty.state.use("aggregate", pd.DataFrame(rows | {"se_diff": [None, 0.2, None, 0.2]}))
    assert "Choose the measure of effect, under Model." in empty.state.problems


def test_uploads_overwrite_nothing_and_stay_in_their_folder(empty, tmp_path):
    folder = tmp_path / files.UPLOADS
    for name, content in [("a.csv", ARMS), ("../a.csv", ARMS + "\n"), ("C:\\x\\a.csv", ARMS)]:
        empty.state.upload("aggregate", name, content.encode())
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a.csv": ARMS, "a-2.csv": ARMS + "\n"}
    assert list(tmp_path.iterdir()) == [folder]


def test_a_change_makes_results_stale_and_going_back_does_not_refit(ready):
    state = ready.state
    run(ready)
    state.set_title("Only words")
    state.set("report", authors=("A. Author",))
    assert ready.fit.analysis.title == "Only words"
    state.set("data", exclude=("Dunn",))
    assert state.stale
    for stale_use in (lambda: ready.fit, lambda: export(state, "report.html"), state.run_checks):
        with pytest.raises(cn.CrossnmaError, match="changed since Run 1"):
            stale_use()
    state.restore()
    assert len(ready.fit.network.studies) == 4
    assert ready.fit.analysis.report.authors == ("A. Author",)


def test_a_file_edited_after_the_run_cannot_be_reported(ready):
    run(ready)
    ready.state.get("data", "aggregate").write_text(ARMS.replace("30,100", "3,100"))
    with pytest.raises(cn.CrossnmaError, match="changed since"):
        export(ready.state, "report.html")
    assert ready.state.stale


def test_a_change_during_the_run_makes_it_arrive_stale(ready):
    ready.state.observe(lambda _: ready.state.set("sampling", seed=2), "progress")
    run(ready)
    assert ready.state.stale
    assert ready.runs[0].fit.spec.sampling.seed == 1


def test_cancel_keeps_no_run_and_the_next_one_works(ready):
    def cancel(_):
        ready.state.cancel()

    ready.state.observe(cancel, "progress")
    ready.state.run()
    ready.state.wait()
    assert (ready.runs, ready.state.busy) == ((), False)
    assert "Cancelled" in text(ready.run_bar)
    ready.state.unobserve(cancel, "progress")
    run(ready)
    assert ready.fit.converged


def test_a_fault_on_the_thread_reaches_the_page(empty):
    empty.state.start("Work", lambda: 1 / 0, print)
    empty.state.wait()
    assert "ZeroDivisionError" in text(empty)
    assert not empty.state.busy


def test_one_piece_of_work_at_a_time(ready):
    release = threading.Event()
    ready.state.start("Work", release.wait, bool)
    with pytest.raises(cn.CrossnmaError, match="still running"):
        ready.state.run()
    release.set()


@pytest.mark.parametrize("name", ["relapse", "cattle"])
def test_a_saved_example_stands_alone_and_equals_its_python(empty, tmp_path, monkeypatch, name):
    empty.state.load(cn.example(name))
    empty.state.set_title('It\'s "quoted"\n"""); raise SystemExit #')
    first, second = (save_analysis(empty.state, "mine") for _ in range(2))
    assert (first.name, second.name) == ("mine.toml", "mine-2.toml")
    saved = cn.Analysis.from_toml(first)
    assert saved.spec == cn.example(name).spec
    assert saved.data.aggregate.is_relative_to(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(python_code(saved, tmp_path).replace("fit = analysis.fit()", ""), names := {})
    assert names["analysis"].to_dict(tmp_path) == saved.to_dict(tmp_path)


def test_a_dataframe_of_people_is_not_written_unasked(empty, tmp_path):
    empty.state.use("participants", pd.read_csv(cn.example("survival").data.participants))
    empty.state.set("model", better="lower")
    assert empty.state.get("model", "measure") == "HR"
    with pytest.raises(cn.InputError, match="is a DataFrame"):
        save_analysis(empty.state)
    assert not list(tmp_path.iterdir())


def test_the_model_is_built_again_only_when_it_changes(ready):
    state, draft = ready.state, ready.state.review.draft
    state.set_title("Later")
    state.set("report", question="Why?")
    assert state.review.draft is draft and "heterogeneity" not in draft.priors
    state.set("model", effects="random")
    assert "heterogeneity" in state.review.draft.priors
    state.set("model", reference="Nothing")
    problems = state.problems
    state.set_title("Later still")
    assert problems and state.problems == problems


def test_cancelling_during_the_checks_keeps_the_fit(ready):
    def cancel(change):
        if change.new and change.new.stage.startswith("Check"):
            ready.state.cancel()

    ready.state.set("checks", run=["leave_one_out"])
    ready.state.observe(cancel, "progress")
    ready.state.run()
    ready.state.wait()
    assert ready.fit.converged and ready.fit.checks == {}
    assert "Cancelled" in text(ready.run_bar)
