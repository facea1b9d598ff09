"""What ten times the data costs, with the same treatments and options.

Run `python -m benchmarks.growth [WORD ...]`. It prints a Markdown table.
"""

import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter

import crossnma_nb as cn
from benchmarks.scaling import integrated, people, trials

RISK, ADJUST1 = {"covariates": ["baseline_risk"]}, {"method": "adjust1"}


def _studies(count: int, measure: str = "OR", **regression: str) -> cn.Analysis:
    return people(200 * count, 2, measure, studies=count, treatments=10).with_options(regression=regression)


# What grows, from how many, and the analysis of that many.
ROWS: dict[str, tuple[int, Callable[[int], cn.Analysis]]] = {
    "Trials": (200, trials),
    "Trials with about two events an arm": (200, partial(trials, shape={"arm_size": 60, "event_rate": 0.04})),
    "Trials, baseline risk": (200, partial(trials, regression=RISK | {"interaction": "common"})),
    "Trials, baseline risk, exchangeable": (200, partial(trials, regression=RISK)),
    "Trials, adjust1": (200, partial(trials, bias=ADJUST1)),
    "Trials, adjust1 with a covariate": (100, partial(trials, bias=ADJUST1 | {"covariate": "year"})),
    "Trials, adjust1 with a random ratio": (
        100,
        partial(trials, bias=ADJUST1 | {"form": "multiplicative", "effect": "random"}),
    ),
    "Trials, adjust1 and baseline risk": (
        100,
        partial(trials, bias=ADJUST1, regression=RISK | {"interaction": "common"}),
    ),
    "Trials, adjust2": (200, partial(trials, bias={"method": "adjust2"})),
    "Trials, adjust2 with a weight": (100, partial(trials, bias={"method": "adjust2", "weight": 0.3})),
    "Trials, adjust2 with a covariate and a common effect": (
        100,
        lambda count: trials(count, bias={"method": "adjust2", "covariate": "year"}).with_options(
            model={"effects": "common"}
        ),
    ),
    "Trials, exact likelihood": (100, partial(trials, sampling={"likelihood": "exact"})),
    "Trials, integrated, beside 4,000 participants": (50, integrated),
    "Trials, integrated, exchangeable prognostic slopes": (
        30,
        lambda count: integrated(count).with_options(regression={"prognostic": "exchangeable"}),
    ),
    "Studies of 200 participants": (100, _studies),
    "Studies of 200 participants, event times": (100, partial(_studies, measure="HR")),
    "Studies of 200 participants, exchangeable prognostic slopes": (100, partial(_studies, prognostic="exchangeable")),
    "Participants in 12 studies": (100_000, people),
    "Participants in 12 studies, exact likelihood": (
        500,
        lambda count: people(count, 1).with_options(sampling={"likelihood": "exact"}),
    ),
    "Trials, with all checks": (20, trials),
}


def seconds(analysis: cn.Analysis, with_checks: bool) -> float:
    start = perf_counter()
    fit = analysis.fit(progress=False)
    if not fit.converged:
        raise SystemExit("The fit did not converge.")
    if with_checks:
        fit.run_checks(progress=False)
    return perf_counter() - start


if __name__ == "__main__":
    cn.example("cattle").fit(progress=False)
    print("| What grows | From | Seconds | With ten times as many | Ratio |\n|---|--:|--:|--:|--:|")
    for name, (count, make) in ROWS.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            few, many = (seconds(make(size), "checks" in name) for size in (count, 10 * count))
            print(f"| {name} | {count:,} | {few:.1f} | {many:.1f} | {many / few:.1f} |", flush=True)
