"""Fit a benchmark problem with crossnma_nb, on one core."""

import re
from dataclasses import replace
from time import perf_counter

import crossnma_nb as cn
from benchmarks.networks import Problem
from benchmarks.peers.measure import Draws, Run
from crossnma_nb.checks.node_split import split_draws, split_refit, splittable
from crossnma_nb.engine.workers import Control
from crossnma_nb.results.estimation import estimate


def analysis_of(problem: Problem, seed: int = 1) -> cn.Analysis:
    """The problem's model. It has no baseline model, which none of the other tools fits."""
    vague = f"normal(0, {problem.effect_sd})"
    regression = {"covariates": problem.covariates, "center": problem.centre, "split": False}
    if problem.task == "integrated":
        regression |= {"integrate": True, "interaction": "common"}
    return cn.Analysis(
        data=problem.tables,
        model={name: getattr(problem, name) for name in ("better", "reference", "effects")} | {"measure": "OR"},
        regression=regression,
        bias={"method": "naive"},
        baseline={"model": False},
        priors={
            "effect": vague,
            "intercept": vague,
            "heterogeneity": f"uniform(0, {problem.tau_upper})",
            "slope": f"normal(0, {problem.slope_sd})",
            "slope_sd": f"uniform(0, {problem.slope_sd_upper})",
        },
        sampling={"min_ess": problem.target_ess, "seed": seed},
    )


def _named_as_peers(fit: cn.Fit) -> Draws:
    return {re.sub(r"^effect\[(.*)\]$", r"\1", name): draws for name, draws in fit.reported_draws().items()}


def _split_draws(fit: cn.Fit, problem: Problem) -> Draws:
    """What the check `node_split` samples, with its draws kept."""
    draws = {}
    for pair, studies in splittable(fit).items():
        versus, treatment = sorted(pair, key=problem.treatments.index)
        refit = split_refit(fit, (treatment, versus), studies)
        found = estimate(fit.full_network(), refit.spec, fit.settings, Control(executor=cn.InProcess()), refit.variant)
        parts = split_draws((treatment, versus), found)
        draws |= {f"{part}[{treatment} vs {versus}]": parts[part] for part in ("direct", "indirect")}
    return draws


def run(problem: Problem, seed: int = 1) -> Run:
    """Time the whole fit, from reading the tables to the last diagnostic. Imports are not timed."""
    cn.example("cattle").fit(executor=cn.InProcess())
    start = perf_counter()
    fit = analysis_of(problem, seed).fit(executor=cn.InProcess())
    draws = _split_draws(fit, problem) if problem.task == "node_split" else _named_as_peers(fit)
    seconds = perf_counter() - start
    # The fit has paid for its own diagnostics; these are the ones that every tool is measured by.
    return replace(Run.diagnosed("crossnma_nb", cn.__version__, seconds, draws), seconds=seconds)
