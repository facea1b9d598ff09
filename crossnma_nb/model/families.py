"""Likelihood families and the measures that use them. A new measure is one entry in `MEASURES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, xlogy

Array = NDArray[np.floating]

# The log likelihood falls this steeply once a risk would pass 1: a wall that a sampler can still walk away from.
RISK_WALL = 1e9


@dataclass(frozen=True, eq=False)
class Family:
    """A row's log likelihood is `y * event_term(eta) - size * size_term(eta)`, up to a constant.

    `size` is the number at risk, the exposure, or 1. `terms` may overwrite its argument.
    """

    name: str
    distribution: Literal["binomial", "poisson", "normal"]
    link: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    terms: Callable[[Array], tuple[Array, Array]]

    def __reduce__(self) -> str:
        return self.name.upper()  # workers look families up by name

    def log_likelihood(self, eta: Array, y: Array, size: Array) -> Array:
        event_term, size_term = self.terms(eta)
        return y * event_term - size * size_term

    def saturated(self, y: Array, size: Array) -> float:
        """The log likelihood of rows that are each fitted perfectly."""
        if self.distribution == "binomial":
            return float(np.sum(xlogy(y, y / size) + xlogy(size - y, 1 - y / size)))
        return float(np.sum(xlogy(y, y / size) - y)) if self.distribution == "poisson" else 0.0

    def crude(self, y: Array, size: Array) -> tuple[Array, Array]:
        """Each row's rough level on the link scale and its precision, with half an event added."""
        if self.distribution == "normal":
            return y, np.ones_like(y)
        if self.distribution == "poisson":
            return np.log((y + 0.5) / size), y + 0.5
        risk = (y + 0.5) / (size + 1)
        return self.link(risk), self.precision(risk, size)

    def precision(self, mean: Array, size: Array) -> Array:
        """Of the level of a count with this risk or rate."""
        return size * self.slope(self.link(mean)) ** 2 / (mean if self.distribution == "poisson" else mean * (1 - mean))

    def slope(self, eta: Array) -> Array:
        """The derivative of the inverse link, from below, where every link is smooth."""
        return (self.inverse(eta) - self.inverse(eta - 1e-6)) / 1e-6

    def level(self, fitted: Array) -> Array:
        """The link, kept finite where rounding has put fitted values on a bound."""
        if self.distribution == "normal":
            return fitted
        return self.link(np.clip(fitted, 1e-300, 1 - 1e-15 if self.distribution == "binomial" else None))


def _exp(eta: Array) -> Array:
    return np.exp(np.minimum(eta, 60))


def _logistic(eta: Array) -> Array:
    """Several times as fast as SciPy's."""
    return 1 / (1 + np.exp(np.minimum(-eta, 80)))


def _logit_terms(eta: Array) -> tuple[Array, Array]:
    # The hot loop of participant data: in place, and log(1 + x), which is twice as fast as log1p.
    np.minimum(eta, 80, out=eta)
    softplus = np.exp(eta)
    softplus += 1
    return eta, np.log(softplus, out=softplus)


def _log_terms(eta: Array) -> tuple[Array, Array]:
    held = np.minimum(eta, -8 * np.finfo(eta.dtype).eps)
    log_survival = np.log(1 - np.exp(held))
    return held - log_survival, RISK_WALL * np.maximum(eta, 0) - log_survival


def _cloglog_terms(eta: Array) -> tuple[Array, Array]:
    hazard = np.exp(np.clip(eta, -600, 15))
    return np.log(-np.expm1(-hazard)) + hazard, hazard


def _identity(values: Array) -> Array:
    return values


LOGIT = Family("logit", "binomial", logit, _logistic, _logit_terms)
LOG = Family("log", "binomial", np.log, lambda eta: np.exp(np.minimum(eta, 0)), _log_terms)
CLOGLOG = Family(
    "cloglog", "binomial", lambda risk: np.log(-np.log1p(-risk)), lambda eta: -np.expm1(-_exp(eta)), _cloglog_terms
)
POISSON = Family("poisson", "poisson", np.log, _exp, lambda eta: (np.minimum(eta, 60), _exp(eta)))
# Normal rows are standardised, with their observation in the offset: y is 0 and the error has variance 1.
NORMAL = Family("normal", "normal", _identity, _identity, lambda eta: (eta, eta * eta / 2))


@dataclass(frozen=True)
class MeasureInfo:
    """A measure's names, and the family of its arms."""

    name: str
    family: Family
    absolute: Literal["risk", "rate", "mean"]

    @property
    def is_ratio(self) -> bool:
        return self.family is not NORMAL

    @property
    def link_name(self) -> str:
        return f"log {self.name}" if self.is_ratio else self.name


MEASURES = {
    "OR": MeasureInfo("odds ratio", LOGIT, "risk"),
    "RR": MeasureInfo("risk ratio", LOG, "risk"),
    "MD": MeasureInfo("mean difference", NORMAL, "mean"),
    "SMD": MeasureInfo("standardised mean difference", NORMAL, "mean"),
    "IRR": MeasureInfo("rate ratio", POISSON, "rate"),
    "HR": MeasureInfo("hazard ratio", CLOGLOG, "risk"),
}
