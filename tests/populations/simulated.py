"""Trials with strong effect modification, whose truth is known for any population."""

import numpy as np
import pandas as pd
from scipy.special import expit

import crossnma_nb as cn

EFFECTS = {"A": 0.0, "B": -1.0, "C": -1.5}  # at x = 0
INVERSE = {"OR": expit, "IRR": np.exp, "MD": lambda eta: eta}
SLOPES = {"OR": (0.8, 1.2), "IRR": (0.2, 0.5), "MD": (0.8, 1.2)}  # prognostic, and the interaction
LEVEL, SEX = 0.2, 0.4


def predictor(measure, people, treatment):
    prognostic, interaction = SLOPES[measure]
    slope = prognostic + interaction * (treatment != "A")
    return LEVEL + EFFECTS[treatment] + slope * people["x"] + SEX * people["sex"]


def covariates(size, mean, rng, sd=1.3):
    return pd.DataFrame({"x": rng.normal(mean, sd, size), "sex": (rng.random(size) < 0.4).astype(int)})


def trial(measure, study, treatments, size, mean, rng, bias=0.0):
    arms = []
    for treatment in treatments:
        people = covariates(size, mean, rng)
        fitted = INVERSE[measure](predictor(measure, people, treatment) + bias * (treatment != "A"))
        draw = {"OR": lambda p: rng.binomial(1, p), "IRR": rng.poisson, "MD": rng.normal}[measure]
        arms.append(people.assign(study=study, treatment=treatment, outcome=draw(fitted)))
    people = pd.concat(arms, ignore_index=True).assign(rob="high" if bias else "low")
    return people.assign(exposure=1.0) if measure == "IRR" else people


def published(measure, people):
    outcome = {
        "OR": {"events": ("outcome", "sum")},
        "IRR": {"events": ("outcome", "sum"), "exposure": ("outcome", "size")},
        "MD": {"mean": ("outcome", "mean"), "sd": ("outcome", "std")},
    }[measure]
    return people.groupby(["study", "treatment", "rob"], as_index=False).agg(
        n=("x", "size"), x=("x", "mean"), x_sd=("x", "std"), sex=("sex", "mean"), **outcome
    )


def analysis(measure, bias=0.0, size=5000, **tables):
    """C is known from aggregate data alone. With `bias`, two further trials flatter their drugs."""
    rng = np.random.default_rng(11)
    people = trial(measure, "Own", "AB", 1200, 0.0, rng)
    others = [("AC", "AC", 0.3, 0.0), ("BC", "BC", -0.2, 0.0)]
    others += [("AB biased", "AB", 0.0, bias), ("AC biased", "AC", 0.2, bias)] * bool(bias)
    rows = [trial(measure, name, given, size, mean, rng, shift) for name, given, mean, shift in others]
    return cn.Analysis(
        data={"participants": people, "aggregate": published(measure, pd.concat(rows))},
        model={"measure": measure, "better": "lower", "reference": "A", "effects": "common"},
        regression={"covariates": ["x", "sex"], "integrate": True, "interaction": "common", "at": {"x": 0}},
        baseline={"model": False},
        sampling={"min_ess": 200, "max_draws": 3000},
    ).with_options(**tables)


def fitted(analysis):
    return analysis.fit(executor=cn.InProcess(), progress=False)
