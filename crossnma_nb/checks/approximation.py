"""The network as a linear model of the arms' crude levels, for what needs no refit: residuals and weights.

With a free level for each study and half of tau² added to each arm's variance, a study is the same as
independent contrasts between all its pairs of arms, with weights w_a w_b / sum(w).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from crossnma_nb.model.families import Array
from crossnma_nb.model.observed import observed_levels
from crossnma_nb.model.options import BASELINE_RISK
from crossnma_nb.model.settings import study_means
from crossnma_nb.results.estimate import Estimate


def median_tau(fit: Estimate) -> float:
    return float(np.median(fit.parameter_draws.get("tau", 0.0)))


def _covariate_terms(fit: Estimate, level: Array, study: np.ndarray, treatment: np.ndarray) -> Array:
    """What each arm's effect owes to its study's covariates, at the posterior means."""
    effects, terms = fit.coefficients, np.zeros(len(level))
    for covariate, draws in zip(fit.settings.covariates, effects.between, strict=True):
        slopes = draws.mean(axis=(0, 1))[treatment]
        if covariate.name == BASELINE_RISK:  # the last: by least squares, from all of the study's arms
            rest = level - terms - effects.at_centre.mean(axis=(0, 1))[treatment] - covariate.centre
            centred = np.bincount(study, (1 + slopes) * rest) / np.bincount(study, (1 + slopes) ** 2)
        else:
            centred = study_means(fit.network, covariate.name).to_numpy() - covariate.centre
        terms += slopes * centred[study]
    return terms


@dataclass(frozen=True, eq=False)
class Arms:
    """Arrays over the arms. `study` and `treatment` are positions in the fit's studies and treatments."""

    fit: Estimate
    study: np.ndarray
    treatment: np.ndarray
    level: Array  # moved to the covariates' centres
    variance: Array

    @classmethod
    def of(cls, fit: Estimate) -> Self:
        observed = observed_levels(fit.network, fit.spec.model.hedges)
        study = fit.network.studies.index.get_indexer(observed["study"])
        treatment = pd.Index(fit.treatments).get_indexer(observed["treatment"])
        level, variance = observed["level"].to_numpy(), observed["variance"].to_numpy()
        # A contrast's baseline arm may have no variance of its own; with two arms only their sum matters.
        total, size = np.bincount(study, variance)[study], np.bincount(study)[study]
        variance = np.where(size == 2, total / 2, np.maximum(variance, 1e-6 * total))
        return cls(fit, study, treatment, level - _covariate_terms(fit, level, study, treatment), variance)

    @cached_property
    def by_size(self) -> list[np.ndarray]:
        """For each number of arms, the arms' positions as (studies, arms)."""
        order, sizes = np.argsort(self.study, kind="stable"), np.bincount(self.study)
        return [order[sizes[self.study[order]] == size].reshape(-1, size) for size in np.unique(sizes)]

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every two arms of a study: the one with the later treatment, and the other."""
        both = np.vstack(
            [arms[:, pair] for arms in self.by_size for pair in map(list, combinations(range(arms.shape[1]), 2))]
        )
        both = np.take_along_axis(both, np.argsort(self.treatment[both], axis=1, kind="stable"), axis=1)
        return both[:, 1], both[:, 0]

    def solved(self, tau: float) -> Solution:
        """Weighted least squares at this heterogeneity, with non-randomised evidence weighted as in the fit."""
        bias, weight = self.fit.spec.bias, 1 / (self.variance + tau**2 / 2)
        if bias.method == "prior":
            is_nrs = (self.fit.network.studies["design"] == "nrs").to_numpy()[self.study]
            own = weight if bias.nrs_effects == "random" else 1 / self.variance
            weight = np.where(is_nrs, own * (bias.weight or 1.0), weight)
        return Solution(self, weight)


@dataclass(frozen=True, eq=False)
class Solution:
    arms: Arms
    weight: Array  # by arm

    @cached_property
    def pair_weight(self) -> Array:
        (first, second), study = self.arms.pairs, self.arms.study
        return self.weight[first] * self.weight[second] / np.bincount(study, self.weight)[study[first]]

    @cached_property
    def conductance(self) -> Array:
        """(treatments, treatments): the weight of each direct comparison."""
        (first, second), treatment = self.arms.pairs, self.arms.treatment
        matrix = np.zeros((len(self.arms.fit.treatments),) * 2)
        np.add.at(matrix, (treatment[first], treatment[second]), self.pair_weight)
        np.fill_diagonal(matrix, 0)
        return matrix + matrix.T

    @cached_property
    def covariance(self) -> Array:
        """Of the effects against the reference, whose own row and column are 0."""
        information = np.diag(self.conductance.sum(axis=1)) - self.conductance
        return np.pad(np.linalg.inv(information[1:, 1:]), (1, 0))

    def _within_study(self, values: Array) -> Array:
        study = self.arms.study
        return values - (np.bincount(study, self.weight * values) / np.bincount(study, self.weight))[study]

    @cached_property
    def effects(self) -> Array:
        return self.covariance @ np.bincount(self.arms.treatment, self.weight * self._within_study(self.arms.level))

    @cached_property
    def residual(self) -> Array:
        return self._within_study(self.arms.level - self.effects[self.arms.treatment])

    @property
    def squares(self) -> float:
        """Cochran's Q."""
        return float(self.weight @ self.residual**2)

    def log_likelihood(self) -> float:
        """With the study levels and the effects integrated out."""
        levels = np.log(self.weight).sum() - np.log(np.bincount(self.arms.study, self.weight)).sum()
        return float(levels + np.linalg.slogdet(self.covariance[1:, 1:])[1] - self.squares) / 2

    def deletions(self) -> pd.DataFrame:
        """Each study against what the others predict for it.

        `squares` is chi-squared on `freedom` degrees, which are 0 where the others predict nothing;
        `log_density` is the predictive one; `influence` is Cook's distance, unscaled; `leverage` is the hat's.
        """
        parts = []
        for arms in self.arms.by_size:
            root, treatment = np.sqrt(self.weight[arms]), self.arms.treatment[arms]
            unit = root / np.linalg.norm(root, axis=1, keepdims=True)
            # Orthonormal contrasts of the whitened arms, so that the study's own level drops out.
            basis = np.linalg.svd(unit[:, None, :])[2][:, 1:] * root[:, None, :]
            hats, axes = np.linalg.eigh(
                basis @ self.covariance[treatment[:, :, None], treatment[:, None, :]] @ basis.swapaxes(1, 2)
            )
            is_predicted = hats < 1 - 1e-7
            left = np.where(is_predicted, 1 - hats, 1.0)
            squares = is_predicted * np.einsum("sca,sa,scd->sd", basis, self.residual[arms], axes) ** 2 / left
            columns = {
                "squares": squares.sum(axis=1),
                "freedom": is_predicted.sum(axis=1),
                "influence": (squares * hats / left).sum(axis=1),
                "leverage": hats.sum(axis=1),
                "log_density": _log_scale(basis, axes, is_predicted) + (np.log(left) - squares).sum(axis=1) / 2,
            }
            parts.append(pd.DataFrame(columns, self.arms.study[arms[:, 0]]))
        return pd.concat(parts).sort_index().set_axis(self.arms.fit.network.studies.index)


def _log_scale(basis: Array, axes: Array, is_predicted: np.ndarray) -> Array:
    """The log Jacobian from a study's arms to its predicted, whitened contrasts."""
    rows = is_predicted[:, :, None] * (axes.swapaxes(1, 2) @ basis)
    gram = rows @ rows.swapaxes(1, 2) + ~is_predicted[:, :, None] * np.eye(rows.shape[1])
    return np.linalg.slogdet(gram)[1] / 2
