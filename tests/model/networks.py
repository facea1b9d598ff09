"""Small simulated networks, in every format, and a short way to fit them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import crossnma_nb as cn

STUDIES = pd.DataFrame(
    [
        ("s1", "ABC", "rct", "low", "BC", 1, 2001),
        ("s2", "AB", "rct", "high", "B", 1, 1995),
        ("s3", "BC", "rct", "high", "B", 2, 1998),
        ("s4", "AC", "rct", "low", "C", 1, 2012),
        ("s5", "ABC", "rct", "unclear", "C", 1, 2006),
        ("s6", "BC", "rct", "low", "C", 0, 2015),
        ("s7", "AB", "nrs", "high", "B", 1, 1999),
        ("s8", "AC", "nrs", "high", "C", 1, 2003),
    ],
    columns=["study", "arms", "design", "rob", "favours", "bias_group", "year"],
).set_index("study")
TRAITS = ["design", "rob", "favoured", "bias_group", "year"]
STAGES = ["early", "late", "middle"]
EFFECTS = {"A": 0.0, "B": -0.4, "C": -0.7}


def people(measure, size=30, seed=0, noise=1.0):
    """One row for each person of each study, with heterogeneity, bias and effect modification.

    `noise` scales the first two.
    """
    rng, arms = np.random.default_rng(seed), []
    for label, study in STUDIES.iterrows():
        level, mean_age, mix = rng.normal(-0.7, 0.35), rng.normal(50, 6), rng.dirichlet([6, 6, 6])
        for treatment in study.arms:
            age, stage = rng.normal(mean_age, 7, size).round(), rng.choice(STAGES, size, p=mix)
            favoured = int(treatment in study.favours)
            effect = EFFECTS[treatment] + noise * (rng.normal(0, 0.2) - 0.6 * favoured * (study.rob == "high"))
            eta = level + effect + (0.02 - 0.03 * (treatment != "A")) * (age - 50) + 0.3 * (stage == "late")
            columns = {"study": label, "treatment": treatment, "age": age, "stage": stage}
            columns |= dict(study.drop(["arms", "favours"])) | {"favoured": favoured}
            arms.append(pd.DataFrame(columns | _outcomes(measure, eta, rng)))
    return pd.concat(arms, ignore_index=True)


def _outcomes(measure, eta, rng):
    if measure in ("MD", "SMD"):
        return {"outcome": rng.normal(eta, 0.9)}
    if measure == "IRR":
        exposure = rng.uniform(1, 3, len(eta))
        return {"outcome": rng.poisson(exposure * np.exp(eta)), "exposure": exposure}
    if measure == "HR":
        time = rng.exponential(np.exp(-eta))
        return {"outcome": (time < 2).astype(int), "time": np.minimum(time, 2)}
    return {"outcome": rng.binomial(1, expit(eta + 0.7))}


def as_arms(rows, measure):
    """What a paper would report of those people."""
    dummies = {f"stage={stage}": rows["stage"] == stage for stage in STAGES[1:]}
    arms = rows.assign(**dummies).groupby(["study", "treatment"])
    table = arms[TRAITS].first().join(arms[["age", *dummies]].mean())
    table = table.assign(age_sd=arms["age"].std(), n=arms.size())
    if measure in ("MD", "SMD"):
        return table.assign(mean=arms["outcome"].mean(), sd=arms["outcome"].std()).reset_index()
    table["events"] = arms["outcome"].sum()
    extra = {"IRR": lambda: {"exposure": arms["exposure"].sum()}, "HR": lambda: {"time": 2.0}}
    return table.assign(**extra.get(measure, dict)()).reset_index()


def as_contrasts(arms, measure):
    """Against each study's last arm, so that the baseline is seldom the reference."""
    if measure in ("MD", "SMD"):
        level, variance = arms["mean"], arms["sd"] ** 2 / arms["n"]
    else:
        level, variance = np.log((arms["events"] + 0.5) / arms["n"]), 1 / (arms["events"] + 0.5)
    is_baseline = ~arms["study"].duplicated(keep="last")
    base_level, base_variance = (x.groupby(arms["study"]).transform("last") for x in (level, variance))
    return arms.drop(columns=["mean", "sd", "events", "exposure", "time"], errors="ignore").assign(
        diff=(level - base_level).mask(is_baseline), se_diff=np.sqrt(base_variance + variance * ~is_baseline)
    )


@dataclass
class Evidence:
    measure: str
    participants: pd.DataFrame
    arms: pd.DataFrame
    contrasts: pd.DataFrame

    @property
    def data(self):
        aggregate = [table for table in (self.arms, self.contrasts) if len(table)]
        tables = {"aggregate": pd.concat(aggregate, ignore_index=True)} if aggregate else {}
        return tables | ({"participants": self.participants} if len(self.participants) else {})


@cache
def evidence(measure="OR", formats="aaaaaaaa", **options):
    """`formats` has a letter for each study: participants, arms, contrasts, or - to leave it out.

    The result is shared, so copy a table before changing it.
    """
    rows = people(measure, **options)
    kind = dict(zip(rows["study"].unique(), formats, strict=True))
    arms = as_arms(rows, measure)
    tables = {"p": rows, "a": arms, "c": as_contrasts(arms, measure)}
    return Evidence(measure, *(table[table["study"].map(kind) == key] for key, table in tables.items()))


def analysis(data, measure=None, **tables):
    """Of an `Evidence`, a table of arms or the `data` options. No baseline model runs unless asked for."""
    if isinstance(data, Evidence):
        data, measure = data.data, data.measure
    data = {"aggregate": data} if isinstance(data, pd.DataFrame) else data
    defaults = {
        "model": {"measure": measure or "OR", "better": "lower", "reference": "A"},
        "bias": {"method": "naive"},
        "baseline": {"model": False},
    }
    merged = {name: defaults.get(name, {}) | tables.get(name, {}) for name in defaults | tables}
    return cn.Analysis(data=data, **merged)


def fit(data, measure=None, **tables):
    return analysis(data, measure, **tables).fit(progress=False, executor=cn.InProcess())
