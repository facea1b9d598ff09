"""Prior distributions, written as in the analysis file: always standard deviations, never precisions."""

import csv
import math
import re
from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, fields
from functools import cache
from importlib.resources import files
from typing import Any

from crossnma_nb.errors import InputError, suggestion


@dataclass(frozen=True)
class Distribution(ABC):
    """A prior. `str` gives the text that `parse_distribution` reads back."""

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(f'{value:.12g}' for value in astuple(self))})"

    def __post_init__(self) -> None:
        if not all(abs(value) < 1e100 for value in astuple(self)):
            raise InputError(f"{self} needs finite numbers.")
        for field in fields(self):
            if field.name not in ("mean", "meanlog", "lower") and getattr(self, field.name) < 1e-100:
                raise InputError(f"In {self}, {field.name} must be above 0.")

    @abstractmethod
    def _frozen(self, stats: Any) -> Any: ...

    @property
    def scipy(self) -> Any:
        """The same distribution with `pdf`, `cdf` and `ppf`."""
        from scipy import stats  # half a second that reading options should not pay

        return self._frozen(stats)


@dataclass(frozen=True)
class Normal(Distribution):
    mean: float
    sd: float

    def _frozen(self, stats: Any) -> Any:
        return stats.norm(self.mean, self.sd)


@dataclass(frozen=True)
class Uniform(Distribution):
    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.lower < self.upper:
            raise InputError(f"{self} needs a lower bound of 0 or more, below the upper bound.")

    def _frozen(self, stats: Any) -> Any:
        return stats.uniform(self.lower, self.upper - self.lower)


@dataclass(frozen=True)
class HalfNormal(Distribution):
    sd: float

    def _frozen(self, stats: Any) -> Any:
        return stats.halfnorm(scale=self.sd)


@dataclass(frozen=True)
class LogNormal(Distribution):
    meanlog: float
    sdlog: float

    def _frozen(self, stats: Any) -> Any:
        return stats.lognorm(self.sdlog, scale=math.exp(self.meanlog))


@dataclass(frozen=True)
class Gamma(Distribution):
    """A gamma prior on the precision, 1/tau². Its density and quantiles are those of tau."""

    shape: float
    rate: float

    def _frozen(self, stats: Any) -> Any:
        return stats.gengamma(self.shape, -2, scale=math.sqrt(self.rate))


@dataclass(frozen=True)
class Beta(Distribution):
    a: float
    b: float

    def _frozen(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)


@dataclass(frozen=True)
class Turner(Distribution):
    """An empirical prior for the heterogeneity of log odds ratios.

    From Turner, Jackson, Wei, Thompson and Higgins (2015), Statistics in Medicine 34:984-998.
    """

    outcome: str
    comparison: str

    def __post_init__(self) -> None:
        table = turner_table()
        if self.outcome not in table:
            raise InputError(f"Turner's table has no outcome '{self.outcome}'. {suggestion(self.outcome, table)}")
        if self.comparison not in table[self.outcome]:
            remedy = suggestion(self.comparison, table[self.outcome])
            raise InputError(f"Turner's table has no comparison '{self.comparison}' for that outcome. {remedy}")

    def __str__(self) -> str:
        return f"turner({self.outcome}, {self.comparison})"

    @property
    def lognormal(self) -> LogNormal:
        return turner_table()[self.outcome][self.comparison]

    def _frozen(self, stats: Any) -> Any:
        return self.lognormal.scipy


@cache
def turner_table() -> dict[str, dict[str, LogNormal]]:
    """Outcome type -> comparison type -> the prior on tau. The published figures are for log(tau²)."""
    table: dict[str, dict[str, LogNormal]] = {}
    text = files("crossnma_nb.model").joinpath("turner2015.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        on_tau = LogNormal(float(row["meanlog"]) / 2, float(row["sdlog"]) / 2)
        table.setdefault(row["outcome_type"], {})[row["comparison_type"]] = on_tau
    return table


KINDS: dict[str, Any] = {
    kind.__name__.lower(): kind for kind in (Normal, Uniform, HalfNormal, LogNormal, Gamma, Beta, Turner)
}


def parse_distribution(text: str, allowed: tuple[str, ...] = tuple(KINDS)) -> Any:
    """Read text such as "normal(0, 10)" as one of the `allowed` kinds of distribution."""
    forms = {name: f"{name}({', '.join(field.name for field in fields(KINDS[name]))})" for name in allowed}
    match = re.fullmatch(r"\s*([\w\s-]+)\((.*)\)\s*", text.replace("−", "-"))
    name = re.sub(r"[\s_-]", "", match[1]).lower() if match else ""
    if not match or name not in allowed:
        raise InputError(f"'{text}' is not a prior that fits here. Write {' or '.join(forms.values())}.")
    arguments = [argument.strip(" '\"") for argument in match[2].split(",")]
    try:
        return KINDS[name](*map(str.lower if name == "turner" else float, arguments))
    except InputError:
        raise
    except TypeError, ValueError:
        raise InputError(f"'{text}' must have the form {forms[name]}, with points as decimal marks.") from None
