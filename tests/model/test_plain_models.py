"""Every parameter, probability of bias, deviance and pD agrees with the plainly written model."""

import numpy as np
import pytest

from crossnma_nb.engine import modes, planning
from tests.model.agreement import SIGMAS, assert_same, mean_and_error
from tests.model.networks import evidence, fit
from tests.model.plain import CENTRES, PRIORS, Plain

ARMS, MIXED = "aaaaaaaa", "ppp" + "aaaaa"


def case(name, measure="OR", formats=ARMS, effects="random", regression=None, bias=None, quick=False):
    marks = () if quick else pytest.mark.validation
    return pytest.param(measure, formats, effects, regression or {}, bias or {}, id=name, marks=marks)


def on(*covariates, **options):
    return {"covariates": covariates, **options}


def adjust(number, **options):
    return {"method": f"adjust{number}", **options}


CASES = [
    *(case(f"{measure} arms", measure) for measure in ("OR", "RR", "MD", "SMD", "IRR", "HR")),
    case("HR common", "HR", effects="common", quick=True),
    *(
        case(f"{measure} participants", measure, MIXED, regression=on("age", interaction="common"))
        for measure in ("OR", "RR", "SMD", "IRR")
    ),
    case("MD participants only", "MD", "ppp-p---", "common", on("age", interaction="independent"), quick=True),
    case("split exchangeable", "OR", MIXED, regression=on("age")),
    case("split unlike", "MD", MIXED, regression=on("age", interaction="independent", between_interaction="common")),
    case("not split", "MD", MIXED, regression=on("age", split=False)),
    case("categories", "MD", MIXED, regression=on("stage", "age", interaction="independent")),
    case("common prognostic", "OR", MIXED, regression=on("age", interaction="common", prognostic="common")),
    case("pooled prognostic", "MD", MIXED, regression=on("age", split=False, prognostic="exchangeable")),
    case("aggregate regression", "IRR", regression=on("age", "stage", interaction="common")),
    case("baseline risk", regression=on("baseline_risk", interaction="common"), quick=True),
    case("baseline risk common", "RR", ARMS, "common", on("baseline_risk", interaction="independent")),
    case("baseline risk and age", "MD", MIXED, regression=on("baseline_risk", "age", split=False)),
    case("baseline risk and bias", "MD", regression=on("baseline_risk", interaction="common"), bias=adjust(1)),
    case("additive", bias=adjust(1)),
    case("additive common", "MD", effects="common", bias=adjust(1)),
    case("additive random", "MD", effects="common", bias=adjust(1, effect="random")),
    case("multiplicative", bias=adjust(1, form="multiplicative")),
    case("multiplicative random", "MD", bias=adjust(1, form="multiplicative", effect="random")),
    case("both", "MD", effects="common", bias=adjust(1, form="both")),
    case("both random", "MD", bias=adjust(1, form="both", effect="random")),
    case("both with age", "MD", MIXED, regression=on("age", interaction="common"), bias=adjust(1, form="both")),
    case("bias covariate", "MD", bias=adjust(1, covariate="year")),
    case("weight", "MD", bias=adjust(1, weight=0.6)),
    case("weight multiplicative", "MD", bias=adjust(1, weight=0.7, form="multiplicative")),
    case("mixture", bias=adjust(2), quick=True),
    case("mixture participants", "IRR", MIXED, regression=on("age", interaction="common"), bias=adjust(2)),
    case("mixture weight", "MD", bias=adjust(2, weight=0.7, covariate="year")),
    case("adjust2 common", "MD", effects="common", bias=adjust(2)),
    case("adjust2 common covariate", "MD", effects="common", bias=adjust(2, covariate="year")),
    case("adjust2 all common", effects="common", bias=adjust(2, effect="common", covariate="year")),
]
SUMMED = [
    case("adjust2 common covariate", "MD", effects="common", bias=adjust(2, covariate="year")),
    case("adjust2 all common", effects="common", bias=adjust(2, effect="common", covariate="year")),
    case("participants", "OR", MIXED, regression=on("age"), bias=adjust(2, covariate="year")),
    case("both random", "MD", bias=adjust(1, form="both", effect="random", covariate="year")),
    case("weight", "MD", bias=adjust(2, weight=0.7, covariate="year")),
    case("risk", "MD", regression=on("baseline_risk", interaction="common"), bias=adjust(1, covariate="year")),
]
BATCHED = [
    *(case(f"{measure} arms", measure) for measure in ("OR", "RR", "MD", "IRR")),
    case("HR arms", "HR", quick=True),
    case("common", effects="common"),
    case("categories", "OR", MIXED, regression=on("stage", interaction="common")),
    case("pooled prognostic", "IRR", MIXED, regression=on("stage", split=False, prognostic="exchangeable")),
    case("baseline risk", regression=on("baseline_risk", interaction="common")),
    case("additive random", "MD", effects="common", bias=adjust(1, effect="random")),
    case("multiplicative", bias=adjust(1, form="multiplicative")),
    case("mixture weight", "MD", bias=adjust(2, weight=0.7, covariate="year")),
    case("adjust2 common covariate", "MD", effects="common", bias=adjust(2, covariate="year")),
]


@pytest.mark.parametrize(("measure", "formats", "effects", "regression", "bias"), CASES)
def test_agrees_with_the_plain_model(measure, formats, effects, regression, bias):
    assert_agrees(measure, formats, effects, regression, bias)


@pytest.mark.parametrize(("measure", "formats", "effects", "regression", "bias"), SUMMED)
def test_summed_indicators_agree_with_the_plain_model(monkeypatch, measure, formats, effects, regression, bias):
    monkeypatch.setattr(modes, "MOST_UNSUMMED", 0)
    assert "group_zero" in assert_agrees(measure, formats, effects, regression, bias).sampling.jags_code


@pytest.mark.parametrize(("measure", "formats", "effects", "regression", "bias"), BATCHED)
def test_batches_agree_with_the_plain_model(monkeypatch, measure, formats, effects, regression, bias):
    monkeypatch.setattr(planning, "MOST_PLAIN_STUDIES", 0)
    ours = assert_agrees(measure, formats, effects, regression, bias, likelihood="exact")
    assert "batch_zero" in ours.sampling.jags_code


def assert_agrees(measure, formats, effects, regression, bias, **sampling):
    # Given a common effect and precise studies, the plain model's indicators of bias would hardly move.
    size = 12 if bias and effects == "common" else 20 if "p" in formats else 40
    data = evidence(measure, formats, size=size)
    names = regression.get("covariates", ())
    centres = {column: value for column, value in CENTRES.items() if column.split("=")[0] in names}
    placed = {"center": centres} | ({"population": centres} if regression.get("split", True) else {})
    tables = {"regression": regression | placed, "bias": bias, "priors": PRIORS, "sampling": sampling}
    ours = fit(data, model={"effects": effects}, **tables)
    plain = Plain(data, effects, regression, bias).sample(8000 if "p" in formats else 20_000)
    assert ours.converged
    assert_same(ours.reported_draws(), plain.draws)

    deviance, error = mean_and_error(plain.deviance)
    error = np.hypot(error, plain.deviance.std() / np.sqrt(ours.sampling.min_ess))
    assert ours.deviance()["residual_deviance"] == pytest.approx(deviance, abs=SIGMAS * error)
    assert ours.deviance()["pD"] == pytest.approx(deviance - plain.plugged_in, abs=SIGMAS * error)
    assert ours.deviance()["data_points"] == len(plain.rows)
    for study, draws in plain.biased.items() if bias else ():
        probability, error = mean_and_error(draws)
        error = np.hypot(error, draws.std() / np.sqrt(ours.sampling.min_ess))
        assert ours.studies["bias_probability"][study] == pytest.approx(probability, abs=SIGMAS * error)
    return ours
