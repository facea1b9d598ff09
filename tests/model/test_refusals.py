"""Every invalid combination of options and data is refused before sampling, with its reason."""

import numpy as np
import pytest

import crossnma_nb as cn
from tests.model.networks import analysis, evidence

ARMS = evidence().arms
AGE, RISK = {"covariates": ["age"]}, {"covariates": ["baseline_risk"]}


def refusal(reason, data=ARMS, **tables):
    return pytest.param(reason, data, tables, id=reason)


def adjust1(**options):
    return {"method": "adjust1", **options}


REFUSALS = [
    refusal("must say how they count", bias={"method": None}),
    refusal("bias.shift applies only", bias={"shift": 1}),
    refusal("bias.weight applies only", bias={"weight": 0.5}),
    refusal("bias.form applies only", bias={"method": "adjust2", "form": "both"}),
    refusal("bias.nrs_prior applies only", bias=adjust1(nrs_prior="marginal")),
    refusal("needs effects = 'random'", bias=adjust1(weight=0.5), model={"effects": "common"}),
    refusal("strictly between", bias=adjust1(weight=1)),
    refusal("needs a `rob` column", ARMS.drop(columns="rob"), bias=adjust1()),
    refusal("no bias to estimate", ARMS.assign(bias_group=0), bias=adjust1()),
    refusal("only some arms", ARMS.assign(favoured=ARMS["favoured"].replace(1, np.nan)), bias=adjust1()),
    refusal("a number or have two categories", bias=adjust1(covariate="stage")),
    refusal("needs non-randomised studies", ARMS.assign(design="rct"), bias={"method": "prior"}),
    refusal("needs randomised trials", ARMS.assign(design="nrs"), bias={"method": "rct_only"}),
    refusal(
        "which no non-randomised study has",
        ARMS.assign(design=np.where(ARMS["study"] == "s3", "nrs", "rct")),
        bias={"method": "prior", "shift": 0.2},
    ),
    refusal("in none of the studies", model={"reference": "Z"}),
    refusal("only to measure = 'SMD'", model={"hedges": True}),
    refusal(
        "for log odds ratios",
        model={"measure": "RR"},
        priors={"heterogeneity": cn.Turner("all-cause mortality", "pharmacological vs. pharmacological")},
    ),
    refusal("not a prior that fits", priors={"effect": "uniform(0, 1)"}),
    refusal("must be above 0", priors={"effect": "normal(0, 0)"}),
    refusal("not both", baseline={"risk": 0.1, "distribution": "normal(0, 1)"}),
    refusal("does not apply to MD", evidence("MD"), baseline={"risk": 0.1}),
    refusal("only to measure = 'HR'", baseline={"time": 2}),
    refusal("a covariate twice", regression={"covariates": ["age", "age"]}),
    refusal("same value everywhere", ARMS.assign(age=50).drop(columns="age_sd"), regression=AGE),
    refusal("between_interaction applies only", regression=AGE | {"split": False, "between_interaction": "common"}),
    refusal("population applies only", regression=AGE | {"split": False, "population": {"age": 3}}),
    refusal("not a covariate of the model", regression=AGE | {"at": {"aeg": 3}}),
    refusal("must be a number", regression=AGE | {"at": {"age": "old"}}),
    refusal("has no category", regression={"covariates": ["stage"], "at": {"stage": "final"}}),
    refusal("cannot have split = true", regression=AGE | {"integrate": True, "split": True}),
    refusal("at least one covariate", regression={"integrate": True}),
    refusal("not a trait of participants", regression={"covariates": ["age", "baseline_risk"], "integrate": True}),
    refusal("their own prognostic slopes", regression=AGE | {"integrate": True, "prognostic": "independent"}),
    refusal(
        "age_sd", ARMS.drop(columns="age_sd"), regression=AGE | {"integrate": True}, priors={"slope": "normal(0, 0.1)"}
    ),
    refusal("aggregate data alone cannot give them", regression=AGE | {"integrate": True}),
    refusal("which SMD lacks", evidence("SMD"), regression=RISK),
    refusal("one baseline level per study", evidence("OR", "caaaaaaa"), regression=RISK),
    refusal("needs nrs_covariates = false", regression=RISK, bias={"method": "prior"}),
]


@pytest.mark.parametrize(("reason", "data", "tables"), REFUSALS)
def test_refused_with_its_reason(reason, data, tables):
    with pytest.raises(cn.InputError, match=reason):
        analysis(data, **tables).network()


def test_leaving_studies_out_may_disconnect_the_network():
    arms = evidence("OR", "-aa---a-").arms.copy()
    arms.loc[arms["study"] == "s3", "treatment"] = ["C", "D"]
    arms.loc[arms["study"] == "s7", "treatment"] = ["B", "C"]
    with pytest.raises(cn.InputError, match="2 unconnected groups"):
        analysis(arms, bias={"method": "rct_only"}).network()


def test_all_problems_are_named_at_once():
    with pytest.raises(cn.InputError) as caught:
        analysis(ARMS, model={"hedges": True}, bias={"method": None}, baseline={"time": 1}).network()
    assert len(caught.value.problems) == 3
