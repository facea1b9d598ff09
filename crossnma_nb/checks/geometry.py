"""The shape of a fit's network: its direct comparisons, its studies' baseline arms, and what links it."""

import networkx as nx
import pandas as pd

from crossnma_nb.model.observed import observed_levels
from crossnma_nb.results.estimate import Estimate

type Pair = tuple[str, str]  # a treatment, and the one that it is compared against


def direct_pairs(fit: Estimate) -> dict[Pair, list[str]]:
    """The pairs that studies compare, each against the earlier of the fit's treatments, with those studies."""
    place = {name: position for position, name in enumerate(fit.treatments)}
    graph = fit.network.graph
    ordered = sorted(sorted((place[a], place[b])) for a, b in graph.edges)
    pairs = [(fit.treatments[b], fit.treatments[a]) for a, b in ordered]
    return {pair: graph.edges[pair]["studies"] for pair in pairs}


def baseline_arms(fit: Estimate, control: str) -> pd.Series:
    """For each arm, the index of its study's most established arm.

    That is `control`, else the treatment with most studies, then most participants, then least variance.
    """
    arms = fit.network.arms
    variance = observed_levels(fit.network, fit.spec.model.hedges)["variance"]
    by_treatment = arms.assign(variance=variance).groupby("treatment")
    standing = pd.DataFrame(
        {
            "other": arms["treatment"] != control,
            "studies": -by_treatment["study"].transform("nunique"),
            "people": -by_treatment["n"].transform("sum"),
            "variance": by_treatment["variance"].transform("sum"),
            "treatment": arms["treatment"],
        }
    )
    ordered = arms["study"][standing.sort_values(list(standing)).index].drop_duplicates()
    return arms["study"].map(pd.Series(ordered.index, ordered))


def study_graph(fit: Estimate) -> nx.Graph:
    """Treatments joined to their studies, as `(label,)`, so that hiding a study hides all its comparisons."""
    arms = fit.network.arms
    return nx.Graph([((study,), name) for study, name in zip(arms["study"], arms["treatment"], strict=True)])
