"""The steps before a run, worked through their widgets."""

import io
import json
from types import SimpleNamespace

import ipywidgets as w
import pandas as pd
import pytest

import crossnma_nb as cn
from crossnma_nb import widgets
from crossnma_nb.model.distributions import parse_distribution
from crossnma_nb.model.families import MEASURES
from crossnma_nb.widgets import sources
from crossnma_nb.widgets.controls import OptionControl
from crossnma_nb.widgets.meaning import density, meaning
from crossnma_nb.widgets.review import GROUPS
from crossnma_nb.widgets.workbench import STEPS
from tests.widgets.support import ARMS, page, run, text, upload, visible


def controls(widget):
    found = {(widget.table, widget.name): widget} if isinstance(widget, OptionControl) else {}
    for child in getattr(widget, "children", ()):
        found |= controls(child)
    return found


def everything(workbench):
    for step in STEPS:
        workbench.go_to(step)
        assert not workbench.state.error
    return controls(workbench)


def test_every_option_has_a_control(empty):
    own = {"aggregate", "participants", "exclude", "exclude_treatments", "aggregate_columns", "participant_columns"}
    wanted = {(table, name) for table, group in GROUPS.items() for name in group.model_fields if table != "priors"}
    assert wanted - set(everything(empty)) == {("data", name) for name in own}


def test_an_analysis_survives_every_panel_and_its_own_text(empty, tmp_path):
    analysis = cn.example("relapse").with_options(
        data={"exclude": ["Elm 2013"], "rename": {"Alvexa": "A = 1"}, "confidence": 0.9, "decimal": "."},
        regression={"at": {"age": 38.5}, "prognostic": "common"},
        bias={"form": "both", "weight": 0.6},
        baseline={"risk": 0.2, "predictive": False},
        priors={"heterogeneity": "halfnormal(0.5)", "bias_log_odds": "normal(1, 2)"},
        sampling={"seed": 12345678901234567, "likelihood": "exact"},
        checks={"run": [], "important_difference": 1.25},
        report={"authors": ["Roe, J.", "Li"], "funding": "None.\n\nTruly.", "logo": tmp_path / "logo.png"},
    )
    empty.state.load(analysis)
    for control in everything(empty).values():
        if isinstance(control.input, w.Text | w.Textarea):
            control._set(control._read(control.input.value))
    assert empty.analysis.to_dict(tmp_path) == analysis.to_dict(tmp_path)


@pytest.mark.parametrize("name", [name for name in widgets.__all__ if name.endswith("Panel")])
def test_each_panel_works_alone(name, tmp_path):
    state = widgets.WorkbenchState(folder=tmp_path, executor=cn.InProcess())
    panel = getattr(widgets, name)(state)
    state.load(cn.example("parkinsons"))
    assert not state.error
    assert text(panel).strip()


def test_mapping_columns_by_hand(empty):
    source = empty.panels["data"].sources["aggregate"]
    upload(source.upload, "odd.csv", ARMS.replace("events", "poorly").encode())
    assert source.upload.value == ()
    assert source.mapping.toggle.value
    assert "Problems in the data" in text(empty)
    source.roles["poorly"].value = "events"
    assert "3 treatments and 4 studies" in text(empty)
    assert empty.state.get("model", "measure") == "OR"
    source.roles["n"].value = ""
    assert empty.state.review.reading.network is None


def test_a_role_that_two_columns_could_have_is_asked_for(empty):
    frame = pd.read_csv(io.StringIO(ARMS)).rename(columns={"events": "Events"})
    empty.state.use("aggregate", frame.assign(EVENTS=frame["Events"] + 1))
    assert "Say which under Columns" in text(empty)
    empty.panels["data"].sources["aggregate"].roles["Events"].value = "events"
    assert empty.state.review.reading.network.arms["events"].sum() == frame["Events"].sum()


def test_a_dataframe_of_the_notebook_by_its_name(empty, monkeypatch):
    frame = pd.read_csv(io.StringIO(ARMS))
    monkeypatch.setattr(sources, "get_ipython", lambda: SimpleNamespace(user_ns={"arms": frame}))
    empty.panels["data"].sources["aggregate"].path.value = "arms"
    assert "3 treatments and 4 studies" in text(empty)


def test_ticking_a_study_out_redraws_the_network(ready):
    panel = ready.panels["data"]
    before = page(panel.graph).img["src"]
    panel.studies.boxes["Cole"].value = False
    assert ready.analysis.data.exclude == ("Cole",)
    assert page(panel.graph).img["src"] != before
    panel.studies.boxes["Cole"].value = True
    assert page(panel.graph).img["src"] == before


@pytest.mark.parametrize("kind", ["participants", "aggregate"])
def test_no_widget_holds_a_participant_even_in_the_wrong_slot(empty, kind):
    rows = [f"S{k % 2},{'AB'[k // 2 % 2]},{k % 3 % 2},secret{k},{7000.125 + k}" for k in range(200)]
    content = "\n".join(["study,treatment,outcome,name,weight", *rows]).encode()
    upload(empty.panels["data"].sources[kind].upload, "people.csv", content)
    everything(empty)
    saved = json.dumps(w.Widget.get_manager_state(), default=str)
    assert "people.csv" in saved
    assert "secret" not in saved
    assert "7000.125" not in saved


def test_only_what_applies_is_shown(ready):
    def shown():
        panel = ready.go_to("model")
        for form in panel.forms.values():
            form.fold.toggle.value = True
        return {(part.table, part.name) for part in visible(panel) if isinstance(part, OptionControl)}

    assert not {("bias", "method"), ("model", "hedges"), ("regression", "split"), ("baseline", "time")} & shown()
    ready.state.load(cn.example("relapse"))
    assert ("bias", "form") in shown()
    ready.state.set("bias", form="both")
    controls(ready)["bias", "method"].input.value = "prior"
    assert {("bias", "form"), ("bias", "shift")} & shown() == {("bias", "shift")}
    controls(ready)["regression", "covariates"].input.boxes["age"].value = False
    assert not ready.state.problems  # the form of bias and the centre of age went with them


def test_a_bad_value_blocks_the_run_and_is_said_in_both_places(ready):
    chains = controls(ready.go_to("model"))["sampling", "chains"]
    chains.input.value = "many"
    assert ready.run_bar.run.disabled
    assert "chains = 'many' is not valid" in text(ready.run_bar)
    assert "is not valid" in text(chains)
    chains.input.value = "3"
    assert ready.analysis.sampling.chains == 3


def test_editing_a_prior(empty):
    empty.state.load(cn.example("smoking"))
    panel = empty.go_to("priors")
    card = panel.cards["heterogeneity"]
    card.kind.value = "halfnormal"
    card.numbers[0].value = "-1"
    assert "must be above 0" in text(card)
    assert empty.state.problems
    card.numbers[0].value = "0.56"
    assert "within a factor of 2.1" in text(card)  # exp(1.96 * 0.6745 * 0.56)
    card.kind.value = "turner"
    card.comparison.value = "pharmacological vs. pharmacological"
    assert empty.analysis.priors.heterogeneity == f"turner(all-cause mortality, {card.comparison.value})"
    card.reset.click()
    assert empty.analysis.priors.heterogeneity is None
    empty.state.set("model", effects="common")
    assert card not in panel.list.children


def test_the_priors_on_show_are_those_of_the_fit(showing):
    workbench = showing("relapse")
    cards, used = workbench.go_to("priors").cards, workbench.fit.priors
    assert {name: str(card.prior) for name, card in cards.items() if name != "baseline_sd"} == dict(
        zip(used["option"], used["prior"], strict=True)
    )


@pytest.mark.parametrize(
    ("name", "prior", "measure", "words"),
    [
        ("effect", "normal(0, 1)", "OR", "lies in 0.14 to 7.10"),
        ("effect", "normal(0, 100)", "OR", "may be anything"),
        ("effect", "normal(2, 10)", "MD", "lies in −17.6 to 21.6"),
        ("heterogeneity", "uniform(0, 2)", "MD", "within 1.96 of"),
        ("heterogeneity", "gamma(0.001, 0.001)", "OR", "tail"),
        ("high_rct", "beta(3, 1)", "OR", "probability 75% (95% between 29% and 99%)"),
    ],
)
def test_what_a_prior_means(name, prior, measure, words):
    assert words in meaning(name, parse_distribution(prior), MEASURES[measure])
    assert density(parse_distribution(prior), "x").get_figwidth() > 0


def test_names_stay_text(ready):
    names = {"Alpha": "=1+<b>x</b>", "Ames": "$a$ <img src=x>"}
    ready.state.upload(
        "aggregate", "odd.csv", ARMS.replace("Alpha", names["Alpha"]).replace("Ames", names["Ames"]).encode()
    )
    ready.state.set("model", better="lower")
    box = ready.panels["data"].studies.boxes[names["Ames"]]
    assert box.description == "<span>&#36;</span>a<span>&#36;</span> &lt;img src=x&gt;"
    results = page(run(ready))
    assert names["Alpha"] in results.get_text()
    assert not results.select("td b")
