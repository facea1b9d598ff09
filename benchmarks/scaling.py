"""Wall time of every kind of model, as a user meets it: default options, warm workers, all cores.

Run `python -m benchmarks.scaling [WORD ...]`. It prints a Markdown table.
"""

import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import psutil

import crossnma_nb as cn
from benchmarks.networks import Problem, simulate_participants, simulate_trials


def _analysis(problem: Problem, measure: str = "OR", **tables: Any) -> cn.Analysis:
    regression = {"covariates": problem.covariates} | tables.pop("regression", {})
    model = {"measure": measure, "better": "lower", "reference": problem.reference}
    return cn.Analysis(data=problem.tables, model=model, regression=regression, **tables)


def trials(count: int, measure: str = "OR", shape: Mapping[str, Any] = {}, **tables: Any) -> cn.Analysis:
    """Of 10 treatments, with the columns that any measure or method needs."""
    problem, random = simulate_trials(count, 10, seed=2, **shape), np.random.default_rng(2)
    arms = problem.tables["aggregate"]
    number = arms["study"].factorize()[0]
    arms = arms.assign(rob=np.array(["low", "unclear", "high"])[number % 3], design=np.where(number % 7, "rct", "nrs"))
    arms = arms.assign(year=np.random.default_rng(3).integers(1980, 2020, count)[number])
    if measure == "IRR":
        arms = arms.assign(exposure=2.0 * arms["n"])
    if measure in ("MD", "SMD"):
        arms = arms.assign(mean=20 * arms["events"] / arms["n"], sd=random.uniform(8, 10, len(arms))).drop(
            columns="events"
        )
    return _analysis(replace(problem, aggregate=arms), measure, **{"bias": {"method": "naive"}} | tables)


def people(count: int, covariates: int = 3, measure: str = "OR", **shape: Any) -> cn.Analysis:
    problem, random = simulate_participants(count, covariates, seed=2, **shape), np.random.default_rng(2)
    people = problem.tables["participants"]
    if measure == "MD":
        people = people.assign(outcome=people["outcome"] + random.normal(size=count))
    if measure == "HR":
        people = people.assign(time=random.weibull(1.3, count))
    return _analysis(replace(problem, participants=people), measure)


def integrated(count: int) -> cn.Analysis:
    problem, arms = simulate_participants(4000, 2, studies=6, seed=2), simulate_trials(count, 5).tables["aggregate"]
    x1, x2 = np.random.default_rng(2).normal(0, 0.5, (2, count))[:, arms["study"].factorize()[0]]
    arms = arms.assign(study="A" + arms["study"], x1=x1, x2=x2, x1_sd=1.0, x2_sd=1.0)
    return _analysis(replace(problem, aggregate=arms), regression={"integrate": True})


JOBS: dict[str, Callable[[], cn.Analysis]] = {
    "20 trials, 3 treatments": lambda: _analysis(simulate_trials(20, 3, seed=2)),
    "200 trials, 20 treatments": lambda: _analysis(simulate_trials(200, 20, seed=2)),
    "2,000 trials, 100 treatments": lambda: _analysis(simulate_trials(2000, 100, seed=2)),
    "60 trials, risk 0.4%": lambda: _analysis(simulate_trials(60, 5, event_rate=0.004, seed=2)),
    "150 small trials, 100 treatments": lambda: _analysis(
        simulate_trials(150, 100, arm_size=60, event_rate=0.15, seed=2)
    ),
    "60 small trials, 40 treatments, risk 8%": lambda: _analysis(
        simulate_trials(60, 40, arm_size=50, event_rate=0.08, seed=2)
    ),
    **{
        f"100 trials, {measure}": lambda measure=measure: trials(100, measure)
        for measure in cn.Model.choices("measure")
    },
    **{
        f"100 trials, {', '.join(map(str, bias.values()))}": lambda bias=bias: trials(100, bias=bias)
        for bias in (
            {"method": "prior"},
            {"method": "adjust1"},
            {"method": "adjust1", "form": "both", "effect": "random"},
            {"method": "adjust1", "covariate": "year"},
            {"method": "adjust2"},
            {"method": "adjust2", "weight": 0.3},
        )
    },
    "100 trials, adjust2, year, common effect": lambda: trials(
        100, bias={"method": "adjust2", "covariate": "year"}
    ).with_options(model={"effects": "common"}),
    "100 trials, baseline risk": lambda: trials(
        100, regression={"covariates": ["baseline_risk"], "interaction": "common"}
    ),
    "100 trials, baseline risk, exchangeable": lambda: trials(100, regression={"covariates": ["baseline_risk"]}),
    "100 trials, exact likelihood": lambda: trials(100, sampling={"likelihood": "exact"}),
    "2,000 participants, 2 covariates, exact likelihood": lambda: people(2_000, 2).with_options(
        sampling={"likelihood": "exact"}
    ),
    "10,000 participants, 3 covariates": lambda: people(10_000),
    "10,000 participants, 3 covariates, MD": lambda: people(10_000, measure="MD"),
    "10,000 participants, 3 covariates, event times": lambda: people(10_000, measure="HR"),
    "10,000 participants, 10 covariates": lambda: people(10_000, 10),
    "6,000 participants, 2 covariates, risk 1%": lambda: people(6_000, 2, event_rate=0.01),
    "40,000 participants in 100 studies, event times": lambda: people(40_000, 1, "HR", studies=100, treatments=20),
    "4,000 participants and 200 trials, integrated": lambda: integrated(200),
    "100,000 participants, 3 covariates": lambda: people(100_000),
    "1,000,000 participants, no covariates": lambda: people(1_000_000, 0),
    "1,000,000 participants, 3 covariates": lambda: people(1_000_000),
    "1,000,000 participants, 3 covariates, event times": lambda: people(1_000_000, measure="HR"),
}


def _memory() -> int:
    """Of this process and its workers, with shared pages counted once."""
    me = psutil.Process()
    return sum(process.memory_full_info().pss for process in (me, *me.children()))


def measure(analysis: cn.Analysis) -> tuple[cn.Fit, float, int]:
    """The fit, its seconds, and the peak of memory."""
    done, peaks = threading.Event(), [_memory()]

    def watch() -> None:
        while not done.wait(0.25):
            peaks.append(_memory())

    threading.Thread(target=watch, daemon=True).start()
    start = perf_counter()
    fit = analysis.fit(progress=False)
    done.set()
    return fit, perf_counter() - start, max(peaks)


if __name__ == "__main__":
    cn.example("cattle").fit(progress=False)
    print("| Network and model | Seconds | Peak MiB | Converged |\n|---|--:|--:|---|")
    for name, make in JOBS.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            fit, seconds, peak = measure(make())
            print(f"| {name} | {seconds:.1f} | {peak >> 20:,} | {'yes' if fit.converged else 'no'} |", flush=True)
