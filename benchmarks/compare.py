"""Effective draws per second beside the textbook model and the R packages, and whether the answers agree.

Run `python -m benchmarks.compare [--cases FOLDER] [PROBLEM ...]`. It prints a Markdown table, and exits with
status 1 if a tool that mixed well enough to judge disagrees with crossnma_nb.
"""

import argparse
import sys
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks import networks, peers, product, textbook
from benchmarks.networks import Problem
from benchmarks.peers import Run

TOOLS = (*peers.PEERS, "textbook")
JUDGEABLE_ESS = 100  # below this a tool's own Monte Carlo error cannot be estimated
MOST_ERRORS_APART = 4.5


def _comparable(problem: Problem, names: list[str]) -> list[str]:
    """Each tool has its own rule for splitting a pair that a multi-arm trial holds."""
    if problem.task != "node_split" or problem.aggregate is None:
        return names
    arms = problem.aggregate.groupby("study")["treatment"].agg(list)
    within = {frozenset(pair) for study in arms if len(study) > 2 for pair in combinations(study, 2)}
    return [name for name in names if frozenset(name.partition("[")[2][:-1].split(" vs ")) not in within]


def errors_apart(problem: Problem, ours: Run, other: Run) -> float:
    """The largest difference in posterior means, in combined Monte Carlo errors."""
    one, two = ours.summary(), other.summary()
    names = _comparable(problem, list(one.index.intersection(two.index)))
    return float(((one["mean"] - two["mean"]).abs() / np.hypot(one["mcse"], two["mcse"]))[names].max())


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}" if value < 1e5 else f"{value:,.0f}"


def compare(problem: Problem, effort: float) -> tuple[list[str], bool]:
    """One row of the table, and whether the answers agree."""
    ours = product.run(problem)
    others = {peer: peers.run(peer, problem, effort=effort) for peer in peers.PEERS}
    others["textbook"] = textbook.run(problem, effort=effort)
    ran = [run for run in others.values() if run]
    for run in (ours, *ran):
        detail = f"{run.seconds:.1f} s, ESS {run.ess:.0f}, R-hat {run.rhat:.3f}"
        print(f"{problem.name}: {run.tool} {run.version}, {detail}", file=sys.stderr, flush=True)
    apart = [errors_apart(problem, ours, run) for run in ran if run.ess >= JUDGEABLE_ESS]
    apart = [errors for errors in apart if not np.isnan(errors)]
    cells = [_figure(run.ess_per_second) + "*" * (run.ess < JUDGEABLE_ESS) if run else "" for run in others.values()]
    ratio = _figure(ours.ess_per_second / max(run.ess_per_second for run in ran)) if ran else ""
    row = [problem.name, *cells, _figure(ours.ess_per_second), ratio, f"{max(apart):.1f}" if apart else ""]
    return row, max(apart, default=0) < MOST_ERRORS_APART


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help="by default, all")
    parser.add_argument("--cases", type=Path, help="a folder of published data; see networks.published")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the other tools' iterations")
    options = parser.parse_args()
    problems = networks.problems(options.cases)
    header = ["Problem", *TOOLS, "crossnma_nb", "× the best", "Errors apart"]
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    agreed = True
    for name in options.problems or problems:
        row, agrees = compare(problems[name], options.effort)
        print(f"| {' | '.join(row)} |", flush=True)
        agreed &= agrees
    print(f"\n\\* ESS below {JUDGEABLE_ESS}: a rough figure, and no test of agreement.")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
