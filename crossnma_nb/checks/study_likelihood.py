"""One aggregate study's likelihood at each draw of the effects and tau, with its own coefficients integrated out.

Random effects with correlation 1/2 are the same as an independent one for each arm, with variance tau² / 2.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crossnma_nb.model.averaging import averaged
from crossnma_nb.model.design import CACHE_SIZE
from crossnma_nb.model.families import NORMAL, POISSON, Array, Family
from crossnma_nb.model.observed import observed_levels
from crossnma_nb.model.options import BASELINE_RISK
from crossnma_nb.model.rows import arm_events
from crossnma_nb.model.settings import study_means
from crossnma_nb.results.estimate import Estimate

FEWEST_EVENTS = 5  # and non-events, in an arm; with fewer, it is too far from normal for so few nodes
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(5)


def has_separate_studies(fit: Estimate) -> bool:
    """Whether aggregate studies depend on shared parameters alone, each with a vague level of its own."""
    spec = fit.spec
    has_own_slopes = spec.regression.integrate and spec.regression.prognostic_pooling != "common"
    is_tied = has_own_slopes or BASELINE_RISK in spec.regression.covariates
    level, default = fit.settings.prior(spec.priors, "intercept"), fit.settings.level
    is_vague = level.sd >= max(default.sd, abs(level.mean - default.mean))
    return is_vague and not (is_tied or spec.bias.adjusts or spec.bias.method == "prior")


@dataclass(frozen=True, eq=False)
class Integral:
    """How an integrated study's arms average over their covariates."""

    family: Family
    points: Array  # (points, arms, covariates), about the study's means
    slopes: Array  # (arms, covariates, chains, draws)

    @classmethod
    def of(cls, fit: Estimate, arms: pd.DataFrame, centre: list[float]) -> Self:
        assert fit.copula is not None
        names, network = list(fit.copula.columns), fit.network
        means, sds = (
            t.loc[arms.index, names].to_numpy(float) for t in (network.covariate_means, network.covariate_sds)
        )
        points = [fit.copula.points(*margin, fit.spec.regression.points) for margin in zip(means, sds, strict=True)]
        prognostic = np.array([fit.parameter_draws[f"prognostic[{name}]"] for name in names])
        slopes = [prognostic + fit.coefficients.within[..., fit.position(name)] for name in arms["treatment"]]
        return cls(fit.measure.family, np.stack(points, axis=1) - centre, np.array(slopes))

    def averaged(self, levels: Array) -> tuple[Array, Array]:
        """From each arm's level at the study's means: the link of its average outcome, and its response."""
        levels = np.broadcast_to(levels, np.broadcast_shapes(levels.shape, self.slopes[:, 0].shape))
        step, blocks = max(16, CACHE_SIZE // (levels[..., 0].size * len(self.points))), []
        for start in range(0, self.slopes.shape[-1], step):
            draws = np.s_[..., start : start + step]
            moves = self.points.swapaxes(0, 1)[:, None] @ self.slopes[draws].swapaxes(1, 2)
            blocks.append(averaged(self.family, levels[draws][..., None, :] + moves.astype(levels.dtype)))
        marginal, response = np.concatenate(blocks, axis=-1)
        return marginal, response

    def marginal(self, levels: Array) -> Array:
        return self.averaged(levels)[0]

    def conditional(self, marginal: Array, se: Array) -> tuple[Array, Array]:
        """Roughly the inverse of `marginal`, and its standard error. They only place the quadrature's nodes."""
        found = self.marginal(marginal)
        slope = np.mean(self.marginal(marginal + se / 100) - found, axis=(1, 2), keepdims=True) / (se / 100)
        slope = np.maximum(slope, 0.1)
        levels = marginal + (marginal - found) / slope
        return levels + (marginal - self.marginal(levels)) / slope, se / slope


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
    crude: Array  # the level itself, with any follow-up time in it
    integral: Integral | None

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
        crude, integral = np.zeros_like(level) if family is NORMAL else family.crude(events, size)[0], None
        if fit.copula and form == "arms":
            integral, level = Integral.of(fit, arms, means), level - crude
            crude, se = integral.conditional(crude, np.sqrt(variance))
            level, variance = level + crude, se**2
        gaps = level - np.moveaxis(effects, -1, 0)
        return cls(arms.index, gaps, variance, spread, family, events, size, crude, integral)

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
        shrinkage = self.variance * self._weight
        residual, own_sd = self._centred(self.gaps - shift), np.sqrt(self.spread * shrinkage)
        level_sd = self._weight.sum(axis=0) ** -0.5
        # (the level's nodes, an arm's nodes, arms, chains, draws): a true level less the crude one
        errors = shrinkage * (np.multiply.outer(_NODES, level_sd)[:, None, None] - residual)
        errors = errors + np.multiply.outer(_NODES, own_sd)
        levels = self.crude + errors
        # An average of many points is as good in single precision.
        levels, response = self.integral.averaged(levels.astype(np.float32)) if self.integral else (levels, 1.0)
        ratios = self.family.log_likelihood(levels, self.events, self.size) + errors**2 / (2 * self.variance)
        ratios += np.log(response) / len(self.arms)  # the Jacobian of an integrated study's prior
        ratios -= self.family.log_likelihood(self.family.crude(self.events, self.size)[0], self.events, self.size)
        by_arm = np.tensordot(_MASSES, np.exp(np.minimum(ratios, 50)), (0, 1))
        return self.normal(shift) + np.log(np.tensordot(_MASSES, by_arm.prod(axis=1), 1) + 1e-300)
