"""The one measure that every tool is held to: effective draws per second."""

from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

Draws = dict[str, np.ndarray]
"""Parameter name to its draws, as chains by draws."""


def smallest_ess(draws: Draws) -> float:
    """Return the smallest bulk effective sample size among the parameters."""
    return float(np.min([array_stats.ess(chains, method="bulk") for chains in draws.values()]))


@dataclass(frozen=True, eq=False)
class Run:
    """One timed fit.

    Attributes
    ----------
    seconds
        Wall time of preparation, compilation, warm-up, sampling and diagnostics.
    ess, rhat
        The worst among the reported parameters.
    """

    tool: str
    version: str
    seconds: float
    ess: float
    rhat: float
    draws: Draws = field(repr=False)

    @classmethod
    def diagnosed(cls, tool: str, version: str, seconds: float, draws: Draws) -> Run:
        """Compute ESS and R-hat for a fit that has none yet, and add their cost to its time."""
        start = perf_counter()
        ess = smallest_ess(draws)
        rhat = float(np.max([array_stats.rhat(chains) for chains in draws.values()]))
        return cls(tool, version, seconds + perf_counter() - start, ess, rhat, draws)

    @property
    def ess_per_second(self) -> float:
        """Effective draws per second."""
        return self.ess / self.seconds

    def summary(self) -> pd.DataFrame:
        """Return each parameter's posterior mean and SD, and the Monte Carlo error of the mean."""
        rows = {
            name: (chains.mean(), chains.std(), float(array_stats.mcse(chains, method="mean")))
            for name, chains in self.draws.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["mean", "sd", "mcse"])
