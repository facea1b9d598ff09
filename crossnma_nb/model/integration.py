"""Points that stand for a population known only by its covariates' means and SDs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from crossnma_nb.data.network import Network
from crossnma_nb.formatting import listed
from crossnma_nb.model.families import Array
from crossnma_nb.model.observed import arm_formats


@dataclass(frozen=True)
class Copula:
    """Normal and Bernoulli margins joined by a Gaussian copula.

    The indicators of one categorical covariate share a latent variable, so that nobody is in two categories.
    The category without an indicator takes the place that the others leave free.
    """

    columns: tuple[str, ...]
    latent: tuple[int, ...]  # for each column, its latent variable
    binary: tuple[bool, ...]
    places: tuple[int, ...]  # for each indicator, its category's place along the latent variable, from 0
    correlation: tuple[tuple[float, ...], ...]  # of the latent variables

    def points(self, means: Array, sds: Array, count: int) -> Array:
        """(count, columns) quasi-random points. Normal margins have the given mean and SD exactly."""
        from scipy.stats import qmc  # slow to import, and only integration needs it

        sampler = qmc.Sobol(len(self.correlation), seed=np.random.default_rng(0))
        uniform = sampler.random_base2(int(np.ceil(np.log2(count))))[:count]
        scores = (
            _whitened(_slice_means(count)[uniform.argsort(axis=0).argsort(axis=0)])
            @ np.linalg.cholesky(np.array(self.correlation)).T
        )
        shares = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / count
        points = np.empty((count, len(self.columns)))
        for column, latent in enumerate(self.latent):
            if self.binary[column]:
                top = self._top(column, means)
                # The point that straddles a cut takes a fraction, so that the proportion is exact.
                upper, lower = (
                    np.clip((shares[:, latent] - cut) * count + 0.5, 0, 1) for cut in (top, top - means[column])
                )
                points[:, column] = lower - upper
            else:
                points[:, column] = means[column] + sds[column] * scores[:, latent]
        return points

    def _top(self, column: int, means: Array) -> float:
        """The share of people in this column's category, or in those below it."""
        shares = {self.places[k]: means[k] for k, own in enumerate(self.latent) if own == self.latent[column]}
        rest = 1 - sum(shares.values())
        return sum(shares.get(place, rest) for place in range(self.places[column] + 1))


def _slice_means(count: int) -> Array:
    """The means of equally likely slices of a standard normal, which give its tails their due."""
    density = np.exp(-(ndtri(np.linspace(0, 1, count + 1)) ** 2) / 2) / np.sqrt(2 * np.pi)
    return -count * np.diff(density)


def _whitened(scores: Array) -> Array:
    """Shifted and turned to a mean of 0 and a covariance of 1 exactly, which removes most integration error."""
    centred = scores - scores.mean(axis=0)
    left, _, right = np.linalg.svd(centred, full_matrices=False)
    return left @ right * np.sqrt(len(scores))


def fit_copula(network: Network, covariates: Sequence[str]) -> Copula:
    """Margins from the kinds of covariate, and correlations from the participants within their arms."""
    columns = [(index, column) for index, name in enumerate(covariates) for column in network.columns_of(name)]
    names, latent = [column for _, column in columns], [index for index, _ in columns]
    binary = [name != covariates[index] or _is_binary(network, name) for index, name in columns]
    correlation: Array = np.eye(len(covariates))
    places = np.array([latent[: position + 1].count(index) for position, index in enumerate(latent)])
    if len(network.participants) and len(covariates) > 1:
        people, arm = (network.participant_covariates[names].to_numpy(float), network.participants["arm"].to_numpy())
        scores = np.empty((len(people), len(covariates)))
        for index in range(len(covariates)):
            own, first = np.array(latent) == index, 0
            if own.sum() > 1:
                first, *places[own] = _category_places(people[:, own], _within_arms(people[:, ~own], arm))
            scores[:, index] = people[:, own] @ (places[own] - first)
        correlation = _latent_correlation(scores, arm, np.array(binary), latent)
    rows = tuple(map(tuple, correlation.tolist()))
    return Copula(tuple(names), tuple(latent), tuple(map(bool, binary)), tuple(places.tolist()), rows)


def _within_arms(values: Array, arm: np.ndarray) -> Array:
    group = np.unique(arm, return_inverse=True)[1]
    return values - np.array([np.bincount(group, x) / np.bincount(group) for x in values.T]).T[group]


def _category_places(indicators: Array, others: Array) -> np.ndarray:
    """Categories in the order that best follows the other covariates, so that their names do not matter."""
    members = np.column_stack([1 - indicators.sum(axis=1), indicators])
    roots = np.sqrt(np.maximum(members.sum(axis=0), 1))
    basis, sizes, _ = np.linalg.svd(others, full_matrices=False)
    association = members.T @ (basis * (sizes > 1e-9)) / roots[:, None]
    return np.argsort(np.argsort(np.linalg.svd(association)[0][:, 0] / roots))


def _is_binary(network: Network, column: str) -> bool:
    if len(network.participants):
        return bool(network.participant_covariates[column].isin((0, 1)).all())
    return bool(network.covariate_means[column].between(0, 1).all() and network.covariate_sds[column].isna().all())


def _latent_correlation(scores: Array, arm: np.ndarray, binary: np.ndarray, latent: list[int]) -> Array:
    within = _within_arms(scores, arm)
    covariance = within.T @ within
    spread = np.sqrt(np.diag(covariance))
    spread[spread < 1e-9] = np.inf
    # Cutting a normal into categories weakens its correlations by a known factor, which is undone here.
    strength = np.ones(scores.shape[1])
    for index in set(np.array(latent)[binary]):
        values, counts = np.unique(scores[:, index], return_counts=True)
        cuts = ndtri(np.cumsum(counts)[:-1] / len(scores))
        if len(cuts):
            density = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
            strength[index] = density @ np.diff(values) / scores[:, index].std()
    correlation = np.clip(covariance / np.outer(spread * strength, spread * strength), -0.99, 0.99)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    repaired = vectors * np.maximum(values, 1e-3) @ vectors.T
    return repaired / np.sqrt(np.outer(np.diag(repaired), np.diag(repaired)))


def margin_problems(network: Network, copula: Copula) -> Iterator[str]:
    """Aggregate arms whose covariates cannot be integrated over."""
    is_aggregate = arm_formats(network) == "arms"
    for column, binary in zip(copula.columns, copula.binary, strict=True):
        lacking = ~network.covariate_means[column].between(0, 1) if binary else network.covariate_sds[column].isna()
        if len(studies := network.arms["study"][is_aggregate & lacking].unique()):
            remedy = (
                "as a proportion from 0 to 1" if binary else f"with its SD in a column '{column}_sd' (0 if constant)"
            )
            yield f"To integrate over '{column}', give it {remedy} for: {listed(studies)}."
