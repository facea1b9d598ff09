"""The model as the papers write it: a node per arm or participant, centred effects, JAGS's own samplers."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import StrictUndefined, Template

from benchmarks.networks import Problem
from benchmarks.peers.lengths import CHAINS, Length, length
from benchmarks.peers.measure import Draws, Run

_MODEL = """
model {
{% if participants %}
  for (i in 1:length(y)) {
    y[i] ~ dbern(p[i])
    logit(p[i]) <- u[y_study[i]] + delta[y_study[i], y_arm[i]]
    {% for c in covariates %}
      + (prognostic[y_study[i], {{ c }}] + modifier[y_study[i], y_arm[i], {{ c }}]) * y_x[i, {{ c }}]
    {% endfor %}
  }
  {% for c in covariates %}
  for (j in 1:max(y_study)) { prognostic[j, {{ c }}] ~ dnorm(0, {{ problem.slope_sd ** -2 }}) }
  {% endfor %}
{% endif %}
{% if aggregate %}
  for (i in 1:length(r)) {
    r[i] ~ dbin(q[i], n[i])
    logit(q[i]) <- u[r_study[i]] + delta[r_study[i], r_arm[i]]
    {% for c in covariates %}
      + modifier[r_study[i], r_arm[i], {{ c }}] * r_x[i, {{ c }}]
    {% endfor %}
  }
{% endif %}
  for (j in 1:length(arms)) {
    u[j] ~ dnorm(0, {{ problem.effect_sd ** -2 }})
    delta[j, 1] <- 0
    w[j, 1] <- 0
    {% for c in covariates %}
    modifier[j, 1, {{ c }}] <- 0
    {% endfor %}
    for (k in 2:arms[j]) {
      expected[j, k] <- d[t[j, k]] - d[t[j, 1]]
      delta[j, k] ~ dnorm(expected[j, k] + sum(w[j, 1:(k - 1)]) / (k - 1), 2 * (k - 1) / k * precision)
      w[j, k] <- delta[j, k] - expected[j, k]
      {% for c in covariates %}
      modifier[j, k, {{ c }}] <- beta[t[j, k], {{ c }}] - beta[t[j, 1], {{ c }}]
      {% endfor %}
    }
  }
  d[1] <- 0
  for (k in 2:max(t)) { d[k] ~ dnorm(0, {{ problem.effect_sd ** -2 }}) }
  tau ~ dunif(0, {{ problem.tau_upper }})
  precision <- pow(tau, -2)
{% for c in covariates %}
  beta[1, {{ c }}] <- 0
  for (k in 2:max(t)) { beta[k, {{ c }}] ~ dnorm(interaction[{{ c }}], pow(interaction_sd[{{ c }}], -2)) }
  interaction[{{ c }}] ~ dnorm(0, {{ problem.slope_sd ** -2 }})
  interaction_sd[{{ c }}] ~ dunif(0, {{ problem.slope_sd_upper }})
{% endfor %}
}
"""


def run(problem: Problem, *, effort: float = 1.0, seed: int = 1) -> Run | None:
    """Fit the textbook model, with the arguments and names of `benchmarks.peers.run`.

    Returns None for anything but a single random-effects fit. The fit runs in a new process, because a
    JAGS module that another fit has loaded would change the samplers; so a calling script needs the
    usual `if __name__ == "__main__"`.
    """
    if problem.task != "fit" or problem.effects != "random":
        return None
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(_fit, problem, length("textbook", problem.name, effort), seed).result()


def _fit(problem: Problem, iterations: Length, seed: int) -> Run:
    import pyjags  # only the child needs it

    start = perf_counter()
    generators = [
        {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": seed * CHAINS + chain} for chain in range(CHAINS)
    ]
    model = pyjags.Model(
        _code(problem), _data(problem), generators, chains=CHAINS, adapt=iterations.warmup, progress_bar=False
    )
    monitored = ["d", "tau", *(["interaction", "interaction_sd"] if problem.covariates else [])]
    draws = _named(model.sample(iterations.draws, monitored), problem)
    version = "JAGS " + ".".join(map(str, pyjags.version()))
    return Run.diagnosed("textbook", version, perf_counter() - start, draws)


def _code(problem: Problem) -> str:
    return Template(_MODEL, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True).render(
        problem=problem,
        participants=problem.participants is not None,
        aggregate=problem.aggregate is not None,
        covariates=range(1, len(problem.covariates) + 1),
    )


def _arms(problem: Problem) -> pd.DataFrame:
    """Number the arms from 1: participant studies first, and the earliest treatment first in a study."""
    tables = [table for table in (problem.participants, problem.aggregate) if table is not None]
    arms = pd.concat(table[["study", "treatment"]].drop_duplicates() for table in tables)
    arms["j"] = pd.factorize(arms["study"])[0] + 1
    arms["t"] = pd.Index(problem.treatments).get_indexer(arms["treatment"]) + 1
    arms = arms.sort_values(["j", "t"])
    return arms.assign(k=arms.groupby("j").cumcount().to_numpy() + 1)


def _data(problem: Problem) -> dict[str, Any]:
    arms = _arms(problem)
    data = {
        "arms": arms.groupby("j").size(),
        "t": arms.pivot(index="j", columns="k", values="t").fillna(1),  # the padding is never an arm
    }
    covariates = list(problem.covariates)
    for kind, table in problem.tables.items():
        rows = table.merge(arms, on=["study", "treatment"])
        centred = rows[covariates] - list(problem.centre.values())
        if kind == "participants":
            data |= {"y": rows["outcome"], "y_study": rows["j"], "y_arm": rows["k"], "y_x": centred}
        else:
            share = rows["n"] / rows.groupby("j")["n"].transform("sum")
            means = centred.mul(share, axis=0).groupby(rows["j"]).transform("sum")
            data |= {"r": rows["events"], "n": rows["n"], "r_study": rows["j"], "r_arm": rows["k"], "r_x": means}
    return {name: values.to_numpy(float) for name, values in data.items() if values.size}


def _named(samples: dict[str, np.ndarray], problem: Problem) -> Draws:
    by_chain = {name: values.swapaxes(-1, -2) for name, values in samples.items()}
    draws = dict(zip(problem.treatments[1:], by_chain["d"][1:], strict=True)) | {"tau": by_chain["tau"][0]}
    for index, covariate in enumerate(problem.covariates):
        for name in ("interaction", "interaction_sd"):
            draws[f"{name}[{covariate}]"] = by_chain[name][index]
    return draws
