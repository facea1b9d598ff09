"""Bias models with the indicators summed out in JAGS, where they would hold back the coefficients of bias."""

from math import ceil

import numpy as np
from scipy import sparse

from crossnma_nb.engine.normal_rows import NormalRows
from crossnma_nb.engine.program_data import Data, padded

GROUP = 16  # studies in one vector: more save JAGS little, and each effect would reach more of them


def open_to_bias(rows: NormalRows) -> np.ndarray:
    """Which rows have a mean or a variance that bias may change."""
    parts = [abs(matrix).sum(axis=1) for term, matrix in rows.matrices.items() if term in ("share", "scale")]
    return sum(parts, rows.eigenvalue) > 0


def group_data(rows: NormalRows, count: int) -> Data:
    """The rows of two or more of `count` studies, in groups that depend on much the same elements of theta."""
    reached = sum(rows.informed(count, term) for term in rows.matrices if term != "share")
    columns = sparse.lil_array(reached).rows if sparse.issparse(reached) else [[]] * count
    studies = np.array(sorted(np.unique(rows.study), key=lambda study: columns[study]))
    place = len(studies) + np.arange(count)
    place[studies] = np.arange(len(studies))
    rows = rows.only(np.argsort(place[rows.study], kind="stable"))
    members = np.array_split(studies, ceil(len(studies) / GROUP))
    last = np.cumsum([len(group) for group in members])
    to = np.searchsorted(place[rows.study], last)
    spans = [slice(*pair) for pair in zip([0, *to], to, strict=False)]
    matrices = {term: matrix for term, matrix in rows.matrices.items() if matrix.count_nonzero()}
    data: Data = {"first": np.r_[0, last[:-1]] + 1, "last": last, "from": np.r_[0, to[:-1]] + 1, "to": to}
    data |= {"members": studies + 1, "place": place + 1, "zero": np.zeros(len(spans)), "terms": list(matrices)}
    data |= {"y": rows.y, "eigenvalue": rows.eigenvalue, "study": rows.study + 1}
    data["halves"] = padded(
        [(group[:, None] == rows.study[span]) / 2 for group, span in zip(members, spans, strict=True)]
    )
    for term, matrix in matrices.items():
        used = [np.unique(matrix[span].nonzero()[1]) for span in spans]
        data[f"{term}_x"] = padded([matrix[span][:, at].toarray() for span, at in zip(spans, used, strict=True)])
        data[f"{term}_at"] = padded([at[None] for at in used], matrix.shape[1]) + 1
        data[f"{term}_width"] = [max(2, len(at)) for at in used]
    return {f"group_{name}": values for name, values in data.items()} | {"n_groups": len(spans)}
