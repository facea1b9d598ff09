"""One aggregate study's likelihood at each draw of the effects and tau, with its own coefficients integrated out.

Random effects with correlation 1/2 are the same as an independent one for each arm, with variance tau² / 2.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crossnma_nb.model.families import NORMAL, POISSON, Array, Family
from crossnma_nb.model.observed import observed_levels
from crossnma_nb.model.options import BASELINE_RISK
from crossnma_nb.model.rows import arm_events
from crossnma_nb.model.settings import study_means
from crossnma_nb.results.estimate import Estimate

FEWEST_EVENTS = 5  # and non-events, in an arm; with fewer, it is too far from normal for so few nodes
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(5)


def has_separate_studies(fit: Estimate) -> bool:
    """Whether aggregate studies depend on the effects and tau alone, each with a vague level of its own."""
    spec = fit.spec
    is_tied = spec.regression.integrate or BASELINE_RISK in spec.regression.covariates
    level, default = fit.settings.prior(spec.priors, "intercept"), fit.settings.level
    is_vague = level.sd >= max(default.sd, abs(level.mean - default.mean))
    return is_vague and not (is_tied or spec.bias.adjusts or spec.bias.method == "prior")


@dataclass(frozen=True, eq=False)
class StudyLikelihood:
    """Arrays are shaped (arms, chains, draws), or broadcast to that. A `shift` is added to the arms' effects."""

    arms: pd.Index
    gaps: Array  # each arm's crude level less its effect
    variance: Array  # of the crude level
    spread: Array  # the variance of an arm's random effect
    family: Family
    events: Array
    size: Array

    @classmethod
    def of(cls, fit: Estimate, label: str) -> Self | None:
        """None for participants, and for sparse counts."""
        network, form = fit.network.subset([label]), fit.network.studies.loc[label, "format"]
        arms, observed = network.arms, observed_levels(network, fit.spec.model.hedges)
        family = NORMAL if form == "contrasts" else fit.measure.family
        events, size = arms["events"], arms["exposure" if family is POISSON else "n"]
        counts = {"level": observed["level"], "events": events, "n": arms["n"]}
        if form == "participants" or arm_events(family, counts).min() < FEWEST_EVENTS:
            return None
        means = [study_means(fit.network, covariate.name)[label] for covariate in fit.settings.covariates]
        effects = fit.coefficients.at(means, means)[..., [fit.position(name) for name in arms["treatment"]]]
        # A contrast's baseline arm may have no variance of its own.
        variance = observed["variance"].clip(lower=1e-9 * observed["variance"].sum())
        level, variance, events, size = (
            c.to_numpy()[:, None, None] for c in (observed["level"], variance, events, size)
        )
        spread = fit.parameter_draws.get("tau", np.zeros(1)) ** 2 / 2
        return cls(arms.index, level - np.moveaxis(effects, -1, 0), variance, spread, family, events, size)

    @property
    def _weight(self) -> Array:
        return np.broadcast_to(1 / (self.variance + self.spread), self.gaps.shape)

    def _centred(self, values: Array) -> Array:
        return values - (self._weight * values).sum(axis=0) / self._weight.sum(axis=0)

    @property
    def leverage(self) -> float:
        """The largest share that it has of the posterior's precision in any of its contrasts."""
        standardised = np.sqrt(self._weight) * self._centred(self.gaps)
        return float(np.linalg.eigvalsh(np.cov(standardised.reshape(len(self.arms), -1)))[-1])

    def normal(self, shift: Array | float = 0.0) -> Array:
        """The log likelihood if the crude levels were normal, up to a constant."""
        weight, residual = self._weight, self._centred(self.gaps - shift)
        return ((np.log(weight) - weight * residual**2).sum(axis=0) - np.log(weight.sum(axis=0))) / 2

    def slope(self, shift: Array) -> tuple[Array, Array]:
        """The score and the information of `normal`, along `shift`."""
        along = self._centred(shift)
        return (self._weight * along * self.gaps).sum(axis=0), (self._weight * along**2).sum(axis=0)

    def exact(self, shift: Array | float = 0.0) -> Array:
        """The log likelihood: `normal`, times the mean ratio of exact to normal over the arms' true levels.

        That is by Gauss-Hermite quadrature over the study's level, given which its arms are independent.
        """
        if self.family is NORMAL:
            return self.normal(shift)
        crude, shrinkage = self.family.crude(self.events, self.size)[0], self.variance * self._weight
        residual, own_sd = self._centred(self.gaps - shift), np.sqrt(self.spread * shrinkage)
        level_sd = self._weight.sum(axis=0) ** -0.5
        # (the level's nodes, an arm's nodes, arms, chains, draws): a true level less the crude one
        errors = shrinkage * (np.multiply.outer(_NODES, level_sd)[:, None, None] - residual)
        errors = errors + np.multiply.outer(_NODES, own_sd)
        ratios = self.family.log_likelihood(crude + errors, self.events, self.size) + errors**2 / (2 * self.variance)
        ratios -= self.family.log_likelihood(crude.copy(), self.events, self.size)
        by_arm = np.tensordot(_MASSES, np.exp(np.minimum(ratios, 50)), (0, 1))
        return self.normal(shift) + np.log(np.tensordot(_MASSES, by_arm.prod(axis=1), 1) + 1e-300)
