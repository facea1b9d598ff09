"""Wall time of every plot and report format, on small and large networks.

Run `python -m benchmarks.reports [WORD ...]`, in about three minutes. It prints a Markdown table with a column for
each network whose name has one of the words. A plot's time includes drawing it as a PNG, as a notebook does. A
report's includes building it, with the checks that need no refit already done.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd

import crossnma_nb as cn
from benchmarks.networks import simulate_participants, simulate_trials
from crossnma_nb.plots import to_png
from crossnma_nb.report.formats import FORMATS

CHECKS = ("outliers", "funnel", "contributions")
PLOTS = ("network", "covariates", "forest", "league", "rankogram", "sucra", "ranks", "absolute", "baselines")
DIAGNOSTICS = ("traces", "priors", "weights")


def _with_covariate(name: str, **data: pd.DataFrame) -> cn.Analysis:
    return cn.Analysis(
        data=data,
        model={"measure": "OR", "better": "lower", "reference": "T000"},
        regression={"covariates": [name], "interaction": "common", "split": False},
    )


def trials(studies: int, treatments: int, arm_size: int = 150) -> cn.Analysis:
    """Simulated trials, with a covariate so that every plot applies."""
    arms = simulate_trials(studies, treatments, arm_size=arm_size).tables["aggregate"]
    ages = np.random.default_rng(1).normal(50, 8, studies).round(1)
    return _with_covariate("age", aggregate=arms.assign(age=ages[arms["study"].factorize()[0]]))


def participants(count: int) -> cn.Analysis:
    """Twelve simulated trials of five treatments, with one covariate."""
    return _with_covariate("x1", participants=simulate_participants(count, 1).tables["participants"].round(3))


NETWORKS: dict[str, Callable[[], cn.Analysis]] = {
    "20 trials, 3 treatments": partial(trials, 20, 3),
    "200 trials, 20 treatments": partial(trials, 200, 20),
    "150 trials, 100 treatments": partial(trials, 150, 100, 400),
    "2,000 trials, 100 treatments": partial(trials, 2000, 100),
    "1,000,000 participants": partial(participants, 1_000_000),
}


def jobs(fit: cn.Fit, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    def drawn(name: str, *arguments: str) -> Callable[[], bytes]:
        return lambda: to_png(getattr(fit.plot, name)(*arguments))

    yield "The fit in a notebook", fit._repr_html_
    yield "`league()`", fit.league
    yield from ((f"`plot.{name}()`", drawn(name)) for name in (*PLOTS, *DIAGNOSTICS))
    yield "`plot.regression()`", drawn("regression", fit.settings.covariates[0].name)
    yield from ((f'`plot.check("{name}")`', drawn("check", name)) for name in CHECKS)
    for ending in FORMATS:
        yield f"Report as {ending}", partial(fit.report, folder / f"report.{ending}", checks=False)


def timings(analysis: cn.Analysis, folder: Path) -> dict[str, float]:
    fit, seconds = analysis.fit(progress=False), {}
    fit.run_checks(CHECKS, progress=False)
    for name, job in jobs(fit, folder):
        start = perf_counter()
        job()
        seconds[name] = perf_counter() - start
    return seconds


def print_table(columns: dict[str, dict[str, float]]) -> None:
    print(f"| Seconds | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for job in dict.fromkeys(job for seconds in columns.values() for job in seconds):
        cells = (f"{seconds[job]:.2f}" if job in seconds else "" for seconds in columns.values())
        print(f"| {job} | {' | '.join(cells)} |")


if __name__ == "__main__":
    chosen = [name for name in NETWORKS if not sys.argv[1:] or any(word in name for word in sys.argv[1:])]
    with TemporaryDirectory() as temporary:
        timings(trials(20, 3), Path(temporary))  # imports, fonts and workers
        print_table({name: timings(NETWORKS[name](), Path(temporary)) for name in chosen})
