"""What each study says about theta, from its summary and a pilot run."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from crossnma_nb.engine.correction import study_variance
from crossnma_nb.engine.jags import Nodes
from crossnma_nb.engine.stacks import Stack, normal_rows
from crossnma_nb.model.design import Design, as_matrix
from crossnma_nb.model.families import Array

FEW_EVENTS = 5


def _weighted_rows(
    design: Design, stacks: Sequence[Stack], nodes: Nodes
) -> tuple[sparse.csr_array, np.ndarray]:
    """Rows of variance 1 in theta at the pilot's typical factors and variances, and each row's study."""
    rows = normal_rows(stacks, design.width)
    variance = np.median(study_variance(nodes, rows.study), axis=1)
    weight = 1 / np.sqrt(1 + variance * rows.eigenvalue)
    total = sparse.csr_array((len(rows), design.width))
    for term, matrix in rows.matrices.items():
        factor = 1.0 if term == "plain" else nodes[term].mean(axis=1)[rows.study]
        total = total + sparse.diags_array(weight * factor) @ matrix
    return total, rows.study


def _prior_rows(design: Design) -> sparse.csr_array:
    return as_matrix([row for row, _ in design.shared.prior_rows], design.width)


def fragile_studies(design: Design, stacks: Sequence[Stack], nodes: Nodes) -> np.ndarray:
    """Sparse studies on which some effect largely rests.

    Their likelihood has a long tail that no normal summary reaches, so weights would look well and be wrong.
    """
    fewest = np.array([study.fewest_events for study in design.studies])
    if fewest.min() >= FEW_EVENTS:
        return np.empty(0, dtype=int)
    rows, study = _weighted_rows(design, stacks, nodes)
    prior_sds = [
        np.median(nodes["spread"][prior]) * design.shared.spreads[prior].unit
        if isinstance(prior, int)
        else prior.sd
        for prior in design.shared.priors
    ]
    known = sparse.vstack([rows, _prior_rows(design)])
    information = (known.T @ known).toarray() + np.diag(np.array(prior_sds) ** -2.0)
    is_sparse = fewest[study] < FEW_EVENTS
    study, scaled = (
        study[is_sparse],
        np.linalg.solve(np.linalg.cholesky(information), rows[is_sparse].T.toarray()),
    )
    leverage = np.bincount(study, np.sum(scaled**2, axis=0), len(fewest))
    # Arms with no events bound an effect from one side only, so together they must not carry any direction.
    is_empty = fewest[study] == 0
    _, singular, shares = np.linalg.svd(scaled[:, is_empty], full_matrices=False)
    carrying = np.bincount(study[is_empty], np.sum(shares[singular**2 > 0.5] ** 2, axis=0), len(fewest))
    return np.flatnonzero((leverage > 0.3) | (carrying > 0.1 / max(1, is_empty.sum())))


def uninformed_directions(design: Design, stacks: Sequence[Stack], nodes: Nodes) -> Array:
    """A basis, in columns, of the directions in theta that no study informs.

    Exchangeable deviations count as known, since their own distribution holds them.
    """
    rows = _weighted_rows(design, stacks, nodes)[0]
    informative_priors = _prior_rows(design)[design.shared.vague_rows :]
    known = sparse.vstack([rows, informative_priors])
    information = (known.T @ known).toarray()
    is_pooled = np.array([isinstance(prior, int) for prior in design.shared.priors])
    information += np.diag(is_pooled * information.diagonal().max())
    values, vectors = np.linalg.eigh(information)
    return vectors[:, values <= 1e-10 * values.max()]
