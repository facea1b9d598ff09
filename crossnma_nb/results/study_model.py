"""One study's own coefficients, and what they imply for treatments that it did not have."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crossnma_nb.model.families import Array
from crossnma_nb.model.settings import arm_weights
from crossnma_nb.results.posterior import Posterior

FEWEST_DRAWS = 4000


def thinned(fit: Posterior, draws: Array) -> Array:
    """Averages over a population are costly, so a long run gives them only some of its draws."""
    wanted = max(FEWEST_DRAWS, 2 * fit.spec.sampling.min_ess)
    return draws[:, :: max(1, draws.shape[0] * draws.shape[1] // wanted)]


def effects_in(fit: Posterior, mean: Array) -> Array:
    """(chains, draws, treatments): the effects at the mean of a population, free of any modelled bias."""
    return thinned(fit, fit.coefficients.at(mean, mean))


def interactions(fit: Posterior, treatment: int) -> Array:
    """(chains, draws, covariates)."""
    return thinned(fit, np.moveaxis(fit.coefficients.within[..., treatment], 0, -1))


def pooled_slopes(fit: Posterior) -> Array:
    """(chains, draws, covariates): the prognostic slopes that studies share, NaN where they share none."""
    slopes = np.full_like(interactions(fit, 0), np.nan)
    for position, covariate in enumerate(fit.settings.covariates):
        if (draws := fit.parameter_draws.get(f"prognostic[{covariate.name}]")) is not None:
            slopes[..., position] = thinned(fit, draws)
    return slopes


def study_moments(fit: Posterior, label: str) -> tuple[Array, Array]:
    """The means and SDs of a study's covariates over all its arms; an SD is NaN if it was not reported."""
    network, names = fit.network, [covariate.name for covariate in fit.settings.covariates]
    own = np.flatnonzero(network.arms["study"] == label)
    sizes = arm_weights(network)[own]
    weights, tables = sizes / sizes.sum(), (network.covariate_means, network.covariate_sds)
    means, sds = (table.to_numpy(float)[own][:, [table.columns.get_loc(name) for name in names]] for table in tables)
    mean = weights @ means
    return mean, np.sqrt(weights @ (sds**2 + (means - mean) ** 2))


@dataclass(frozen=True, eq=False)
class StudyModel:
    """A study whose draws were kept. Levels are on the link scale at `mean`, and slopes are per unit."""

    fit: Posterior
    label: str
    arms: pd.DataFrame  # in the order of the draws
    mean: Array

    @classmethod
    def of(cls, fit: Posterior, label: str) -> Self:
        arms = fit.network.arms[fit.network.arms["study"] == label]
        order = np.argsort((arms["treatment"] != fit.reference).to_numpy(), kind="stable")
        return cls(fit, label, arms.iloc[order], study_moments(fit, label)[0])

    def _draws(self, name: str) -> Array:
        return thinned(self.fit, self.fit.study_draws[self.label][name])

    def _treatment(self, arm: int) -> int:
        return self.fit.position(self.arms["treatment"].iloc[arm])

    def _levels(self, arm: int) -> Array:
        pieces = range(len(self.fit.knots.get(self.label, ())) + 1)
        levels = np.stack([self._draws(f"intercept[{piece}]") for piece in pieces], axis=-1)
        return levels + self._draws(f"contrast[{arm}]")[..., None] if arm else levels

    def prognostic_slopes(self) -> Array:
        """Under the reference. A covariate that is constant here has the studies' shared slope, or else NaN."""
        slopes, first = pooled_slopes(self.fit), interactions(self.fit, self._treatment(0))
        for position, covariate in enumerate(self.fit.settings.covariates):
            if (name := f"slope[{covariate.name}]") in self.fit.study_draws[self.label]:
                slopes[..., position] = self._draws(name) / covariate.sd - first[..., position]
        return slopes

    def fitted(self, arm: int, mean: Array) -> tuple[Array, Array]:
        """An arm's own levels at `mean` and its slopes, with this study's random effects and bias."""
        slopes = np.nan_to_num(self.prognostic_slopes()) + interactions(self.fit, self._treatment(arm))
        return self._levels(arm) + (slopes @ (mean - self.mean))[..., None], slopes

    def reference_levels(self) -> Array:
        """(chains, draws, pieces): its reference arm's, or else the mean of what its arms imply for one.

        Arms that bias would favour are passed over, so that no bias enters through the baseline.
        """
        anchors = np.arange(len(self.arms))
        is_fair = (self.arms["favoured"] != 1).to_numpy() | (not self.fit.spec.bias.adjusts)
        for preferred in (is_fair, (self.arms["treatment"] == self.fit.reference).to_numpy()):
            anchors = anchors[preferred[anchors]] if preferred[anchors].any() else anchors
        effects = effects_in(self.fit, self.mean)
        implied = [self._levels(arm) - effects[..., self._treatment(arm), None] for arm in anchors.tolist()]
        return np.stack(implied).mean(axis=0)
