"""How much each direct comparison and each study contributes to each estimate.

An estimate's row of the hat matrix is a unit flow from one treatment to the other. A random walk follows that
flow, and each path's probability is shared equally among its steps. Unlike a search for shortest paths, this
has no ties to break, so names and order cannot matter.
"""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import hankel

from crossnma_nb.checks.approximation import Arms, Solution, median_tau
from crossnma_nb.checks.check import Check
from crossnma_nb.checks.geometry import direct_pairs
from crossnma_nb.checks.refits import RefitResults
from crossnma_nb.checks.tables import comparison_names
from crossnma_nb.formatting import percent
from crossnma_nb.model.families import Array

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

MOST_TREATMENTS = 20  # for every pair; above it, the estimates against the reference
RATINGS = {"low": "low", "unclear": "unclear", "high": "high", "": "unrated"}


def edge_shares(conductance: Array, potential: Array, source: int, sink: int) -> Array:
    """(treatments, treatments), symmetric: each direct comparison's share of the flow down `potential`."""
    flow = conductance * (potential[:, None] - potential)
    flow[flow < 1e-10] = 0
    step = flow / np.maximum(flow.sum(axis=1, keepdims=True), 1e-300)
    # The probability of being at each treatment after k steps, and of reaching the sink from it in m more.
    start = np.eye(len(flow))
    arrived, remaining = [start[source]], [start[sink]]
    while arrived[-1].any():
        arrived.append(arrived[-1] @ step)
        remaining.append(step @ remaining[-1])
    lengths = np.arange(1.0, 2 * len(arrived))
    per_step = 1 / hankel(lengths[: len(arrived)], lengths[len(arrived) - 1 :])
    shares = step * (np.transpose(arrived) @ per_step @ np.array(remaining))
    return (shares + shares.T) / shares.sum()


def _studies_of_edges(solution: Solution) -> sparse.csr_array:
    """(studies, treatments²): each study's part of each direct comparison's weight."""
    arms, count = solution.arms, len(solution.conductance)
    differ = np.not_equal(*(arms.treatment[side] for side in arms.pairs))
    first, second = (side[differ] for side in arms.pairs)
    a, b = arms.treatment[first], arms.treatment[second]
    parts = solution.pair_weight[differ] / solution.conductance[a, b]
    return sparse.csr_array((parts, (arms.study[first], a * count + b)), (len(arms.fit.network.studies), count**2))


def conclude(fit: Fit, _: RefitResults) -> Check:
    solution, names = Arms.of(fit).solved(median_tau(fit)), fit.treatments
    wanted = [(a, b) for b, a in combinations(range(len(names)), 2) if b == 0 or len(names) <= MOST_TREATMENTS]
    edges, to_studies = list(direct_pairs(fit)), _studies_of_edges(solution)
    places = tuple(np.array([[fit.position(name) for name in pair] for pair in edges]).T)
    by_study, by_edge, direct = [], [], []
    for a, b in wanted:
        shares = edge_shares(solution.conductance, solution.covariance[a] - solution.covariance[b], a, b)
        by_study.append(to_studies @ shares.ravel())
        by_edge.append(shares[places])
        direct.append(shares[a, b])
    table = pd.DataFrame([(names[a], names[b]) for a, b in wanted], columns=["treatment", "versus"])
    index = pd.Index(comparison_names(table), name="estimate")
    studies, traits = pd.DataFrame(np.array(by_study), index, fit.network.studies.index), fit.network.studies
    table = table.assign(
        direct=direct,
        largest_study=studies.idxmax(axis=1).to_numpy(),
        largest_share=studies.max(axis=1).to_numpy(),
        **{name: studies.to_numpy() @ (traits["rob"] == rating).to_numpy() for rating, name in RATINGS.items()},
        nrs=studies.to_numpy() @ (traits["design"] == "nrs").to_numpy(),
    )
    comparisons = pd.DataFrame(np.array(by_edge), index, [f"{a} vs {b}" for a, b in edges])
    sentence, concern = _sentence(fit, table)
    details = {"studies": studies, "comparisons": comparisons}
    return Check(sentence=sentence, table=table, concern=concern, details=details, notes=_notes(fit))


def _sentence(fit: Fit, table: pd.DataFrame) -> tuple[str, bool]:
    main = table[table["versus"] == fit.reference]
    top, worst = main.loc[main["largest_share"].idxmax()], main.loc[main["high"].idxmax()]
    sentence = (
        f"Among the estimates against {fit.reference}, the most that one study contributes is "
        f"{percent(round(top['largest_share'], 9))}: {top['largest_study']}, to {top['treatment']}."
    )
    if worst["high"] > 0:
        share = percent(round(worst["high"], 9))
        sentence += f" Studies at high risk of bias contribute up to {share}, to {worst['treatment']}."
    return sentence, bool(worst["high"] > 0.5 and not fit.spec.bias.adjusts)


def _notes(fit: Fit) -> tuple[str, ...]:
    notes = {
        f"Contributions and CINeMA cover the estimates against {fit.reference} only, since there are more than "
        f"{MOST_TREATMENTS} treatments.": len(fit.treatments) > MOST_TREATMENTS,
        "Contributions follow the studies' precision alone; they do not allow for covariates or bias adjustment.": bool(
            fit.settings.covariates
        )
        or fit.spec.bias.adjusts,
    }
    return tuple(note for note, holds in notes.items() if holds)
