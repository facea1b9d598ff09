"""Arguments as people give them, and results that must not be over-read."""

import inspect

import numpy as np
import pandas as pd
import pytest

import crossnma_nb as cn

ARMS = pd.DataFrame({"study": [1, 1, 2, 2], "treatment": [0, 1, 1, 2], "events": [30, 20, 25, 10], "n": 100})


def fit_of(arms, reference=None, **tables):
    model = {"measure": "OR", "better": "lower", "effects": "common", "reference": reference}
    return cn.Analysis(data={"aggregate": arms}, model=model, **tables).fit(executor=cn.InProcess())


def test_a_treatment_called_0_can_be_the_comparator():
    fit = fit_of(ARMS, reference=1)
    assert list(fit.effects(versus=0).index) == ["1", "2"]
    assert fit.nnt(versus=0).equals(fit.nnt(versus="0"))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.effects("Alvexa"), "use versus="),
        (lambda fit: fit.absolute(baseline=0.3), "cn.Baseline"),
        (lambda fit: fit.ranks(among="Alvexa"), "at least two"),
    ],
)
def test_a_mistaken_argument_gets_a_message(example_fit, call, words):
    with pytest.raises(cn.InputError, match=words):
        call(example_fit("relapse"))


def test_extrapolation_is_noted_and_impossible_shares_are_refused():
    arms = pd.concat([ARMS.assign(study=ARMS["study"] + 2 * k, age=40 + 10 * k, sex="fm"[k % 2]) for k in range(3)])
    regression = {"covariates": ["age", "sex"], "interaction": "common"}
    fit = fit_of(arms, regression=regression | {"at": {"age": 400}})
    assert any("age = 400" in note and "extrapolation" in note for note in fit.notes)
    assert not any("extrapolation" in note for note in fit_of(arms, regression=regression).notes)
    with pytest.raises(cn.InputError, match="shares of sex"):
        fit.effects({"sex=m": 7})


def test_the_remedy_for_too_few_studies_to_split_is_named():
    rng = np.random.default_rng(1)
    people = pd.DataFrame({"study": np.repeat([1, 2], 200), "treatment": ["P", "A"] * 100 + ["P", "B"] * 100})
    people = people.assign(outcome=rng.integers(2, size=400), age=rng.normal(40 + 5 * people["study"], 8))
    analysis = cn.Analysis(
        data={"participants": people},
        model={"measure": "OR", "better": "lower", "effects": "common"},
        regression={"covariates": "age", "interaction": "common"},
    )
    assert any("regression.split = false" in note for note in analysis.fit(executor=cn.InProcess()).notes)


def test_a_report_claims_nothing_from_an_arm_without_events_and_ranks_a_chosen_set(tmp_path):
    fit = fit_of(ARMS.assign(events=[30, 20, 2, 0]), reference=1)
    text = fit.report(tmp_path / "report.html", checks=[], short=True, rank_among=["0", "1"]).read_text()
    assert "barely bound the effect of 2, so any estimate or rank" in text
    assert "Outcomes were better" not in text
    assert "Ranks among 0 and 1 alone" in text


def test_a_notebook_can_show_the_signature_of_everything_public():
    fit = fit_of(ARMS)
    public = [getattr(cn, name) for name in cn.__all__]
    classes = [*filter(inspect.isclass, public), type(fit.plot), type(cn.compare([fit, fit]))]
    methods = [member for owner in classes for _, member in inspect.getmembers_static(owner)]
    signatures = {one.__qualname__: inspect.signature(one) for one in public + methods if inspect.isfunction(one)}
    assert "versus" in signatures[cn.Fit.effects.__qualname__].parameters
