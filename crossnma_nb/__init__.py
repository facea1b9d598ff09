"""Bayesian network meta-analysis of participant and aggregate data, randomised or not.

>>> import crossnma_nb as cn
>>> fit = cn.example("cattle").fit()
>>> fit.league()
"""

from importlib import import_module
from typing import Any

__version__ = "0.4.2"

# Names load on first use, so that the command line's help does not wait for pandas or matplotlib.
_HOMES = {
    "analysis": ("Analysis", "load_fit"),
    "checks.options": ("Checks",),
    "checks.comparison": ("compare",),
    "data": ("Data", "Network"),
    "engine.workers": ("InProcess", "Progress"),
    "errors": ("Cancelled", "ConvergenceWarning", "CrossnmaError", "InputError", "SamplingError"),
    "examples": ("EXAMPLES", "example"),
    "fit": ("Fit",),
    "handoff": ("verify", "write_handoff"),
    "model.distributions": ("Beta", "Gamma", "HalfNormal", "LogNormal", "Normal", "Turner", "Uniform"),
    "model.options": ("Baseline", "Bias", "Model", "Priors", "Regression", "Sampling"),
    "report.options": ("Report",),
    "report.writing": ("write_report",),
    "results.options": ("Survival", "Target"),
    "widgets": ("Workbench",),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
