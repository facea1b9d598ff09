"""Matrices in the form that the JAGS templates read."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.model.design import Term
from crossnma_nb.model.families import Array

Data = dict[str, Any]


def ragged(name: str, matrix: sparse.csr_array) -> Data:
    """A sparse matrix as JAGS indexes it. An empty row points just past the vector's end, where a 0 is kept."""
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    is_empty = np.diff(matrix.indptr) == 0
    matrix = sparse.hstack([matrix, sparse.csr_array(is_empty[:, None].astype(float))], "csr")
    parts = {"from": matrix.indptr[:-1] + 1, "to": matrix.indptr[1:], "at": matrix.indices + 1, "by": matrix.data}
    return {f"{name}_{part}": values for part, values in parts.items()}


def padded(matrices: Sequence[Array], fill: float = 0) -> Array:
    """One below the other, at least two columns wide: JAGS would take one column for a vector."""
    width = max(2, *(matrix.shape[1] for matrix in matrices))
    return np.vstack([np.pad(m, ((0, 0), (0, width - m.shape[1])), constant_values=fill) for m in matrices])


def linear_data(name: str, matrices: Mapping[Term, sparse.csr_array], study: np.ndarray) -> Data:
    data = {f"n_{name}": len(study), f"{name}_study": study + 1}
    data[f"{name}_terms"] = [term for term, matrix in matrices.items() if matrix.count_nonzero()]
    for term, matrix in matrices.items():
        data |= ragged(f"{name}_{term}", matrix)
    return data


def normal_data(name: str, rows: NormalRows) -> Data:
    return linear_data(name, rows.matrices, rows.study) | {f"{name}_y": rows.y, f"{name}_eigenvalue": rows.eigenvalue}
