"""Studies as independent normal rows, with their free coefficients and random effects integrated out."""

from dataclasses import dataclass

import numpy as np

from crossnma_nb.model.families import Array


@dataclass(frozen=True, eq=False)
class Summary:
    """For each study of a stack, rows `y ~ normal(whiten @ linked means, 1 + variance * eigenvalues)`.

    Given the linked coefficients, the free ones are `free_base - free_gain @ linked + free_root @ normals`.
    `free_root` is upper triangular, so that the first normals move only the first coefficients.
    The random effect of row i moves the linked coefficients along `directions[:, i]`.
    """

    y: Array
    whiten: Array
    eigenvalues: Array
    directions: Array
    free_base: Array
    free_gain: Array
    free_root: Array
    # The stand-in log likelihood is slope @ x - x @ information @ x / 2, at x = coefficients - centre.
    centre: Array
    slope: Array
    information: Array


def _transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def with_prior(information: Array, score: Array, mean: Array, precision: Array) -> tuple[Array, Array]:
    """Add independent normal priors on the leading coefficients."""
    information, score, leading = information.copy(), score.copy(), np.arange(mean.shape[1])
    information[:, leading, leading] += precision
    score[:, leading] += precision * mean
    return information, score


def summary_of(
    information: Array, score: Array, centre: Array, free_mean: Array, free_precision: Array, loadings: Array
) -> Summary:
    free = free_mean.shape[1]
    joint, joint_score = with_prior(information, score, free_mean, free_precision)
    free_covariance = np.linalg.inv(joint[:, :free, :free])
    gain = free_covariance @ joint[:, :free, free:]
    whiten, y = _whitened(
        joint[:, free:, free:] - joint[:, free:, :free] @ gain,
        joint_score[:, free:] - np.vecmat(joint_score[:, :free], gain),
        np.diagonal(joint, axis1=1, axis2=2)[:, free:],
    )
    eigenvalues, directions = np.zeros_like(y), loadings
    if effects := loadings.shape[2]:
        # Turn the rows and the random effects together, until each row has one effect of its own.
        rotation, singular, effect_rotation = np.linalg.svd(whiten @ loadings)
        whiten, y = _transposed(rotation) @ whiten, np.vecmat(y, rotation)
        eigenvalues[:, :effects], directions = singular**2, loadings @ _transposed(effect_rotation)
    return Summary(
        y=y,
        whiten=whiten,
        eigenvalues=eigenvalues,
        directions=directions,
        free_base=np.matvec(free_covariance, joint_score[:, :free]),
        free_gain=gain,
        free_root=np.linalg.cholesky(free_covariance[:, ::-1, ::-1])[:, ::-1, ::-1],
        centre=centre,
        slope=score - np.matvec(information, centre),
        information=information,
    )


def _whitened(information: Array, score: Array, sizes: Array) -> tuple[Array, Array]:
    """Rows of variance 1 with this information; a direction that the data do not inform gets a row of zeros."""
    scale = np.sqrt(np.where(sizes > 0, sizes, 1))
    values, vectors = np.linalg.eigh(information / (scale[:, :, None] * scale[:, None, :]))
    informed = values > 1e-12
    root = np.sqrt(np.where(informed, values, 1))
    whiten = (root * informed)[..., None] * _transposed(vectors) * scale[:, None, :]
    return whiten, informed * np.vecmat(score / scale, vectors) / root
