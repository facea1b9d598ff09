"""Fit a benchmark problem with crossnma_nb, on one core."""

import crossnma_nb as cn
from benchmarks.networks import Problem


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
