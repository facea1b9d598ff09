"""Tables and a paragraph that describe a network."""

import networkx as nx
import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network, natural_order
from crossnma_nb.data.traits import RATINGS
from crossnma_nb.formatting import counted

_DESIGN_VERBS = {
    "rct": ("is randomised", "are randomised"),
    "assumed": ("is taken to be randomised (no design was given)", "are taken to be randomised (no design was given)"),
    "nrs": ("is non-randomised", "are non-randomised"),
}
_FORMAT_VERBS = {
    "participants": ("gives participant data", "give participant data"),
    "arms": ("gives arm results", "give arm results"),
    "contrasts": ("gives contrasts", "give contrasts"),
}


def _total(sizes: pd.Series) -> float:
    """A total of arm sizes, which is unknown if any of them is."""
    return float(sizes.sum(skipna=False))


def treatment_table(network: Network) -> pd.DataFrame:
    """Each treatment's `studies`, `participants` and, for counted outcomes, `events`.

    A total is NaN where some of the treatment's arms do not report it.
    """
    groups = network.arms.groupby("treatment")
    table = pd.DataFrame({"studies": groups["study"].nunique(), "participants": groups["n"].agg(_total)})
    if network.arms["events"].notna().any():
        table["events"] = groups["events"].agg(_total)
    return table.loc[list(network.treatments)]


def comparison_table(network: Network) -> pd.DataFrame:
    """A row for each pair of treatments that some study compares.

    Returns
    -------
    DataFrame
        `treatment`, `versus`, `studies`, `participants` (in the pair's own arms; NaN if any is unknown), and
        the numbers of studies that are `rct`, `nrs`, `participant_studies`, and of `low`, `unclear` and
        `high` risk of bias.
    """
    sizes = network.arms.groupby(["study", "treatment"])["n"].sum(min_count=1).to_dict()
    traits = network.studies.to_dict("index")
    rows = []
    for first, second, studies in network.graph.edges(data="studies"):
        versus, treatment = sorted((first, second), key=natural_order)
        people = sum(sizes[study, name] for study in studies for name in (first, second))
        words = [traits[study][trait] for study in studies for trait in ("design", "format", "rob")]
        counts = map(words.count, ("rct", "nrs", "participants", *RATINGS))
        rows.append((treatment, versus, len(studies), float(people), *counts))
    rows.sort(key=lambda row: (natural_order(str(row[1])), natural_order(str(row[0]))))
    names = ["treatment", "versus", "studies", "participants", "rct", "nrs", "participant_studies", *RATINGS]
    return pd.DataFrame(rows, columns=names)


def design_table(network: Network) -> pd.DataFrame:
    """The `studies` and `participants` of each `design` and `format` that occurs."""
    studies = network.studies.assign(n=network.arms.groupby("study")["n"].agg(_total))
    table = studies.groupby(["design", "format"], as_index=False).agg(studies=("n", "size"), participants=("n", _total))
    return table.sort_values(["design", "format"], ascending=False, ignore_index=True)


def covariate_table(network: Network) -> pd.DataFrame:
    """Each `study`'s `mean` of each `covariate`, and its size `n`. Arms are weighted by size, where known."""
    study, n = network.arms["study"], network.arms["n"]
    size = n.groupby(study, sort=False).agg(_total)
    weight = n.where(study.map(size).notna(), 1.0)
    weight = weight / weight.groupby(study).transform("sum")
    means = network.covariate_means.mul(weight, axis=0).groupby(study, sort=False).sum()
    count = means.shape[1]
    return pd.DataFrame(
        {
            "study": np.tile(means.index, count),
            "covariate": np.repeat(means.columns, len(means)),
            "mean": means.to_numpy(float).ravel("F"),
            "n": np.tile(size.to_numpy(), count),
        }
    )


def describe(network: Network) -> str:
    """The network in one paragraph."""
    arms, studies, graph = network.arms, network.studies, network.graph
    size = _total(arms["n"])
    whole = counted(len(studies), "study", "studies")
    whole += "" if np.isnan(size) else f" with {counted(size, 'participant')}"
    pairs = len(graph) * (len(graph) - 1) // 2
    sentences = [f"The network has {counted(len(graph), 'treatment')} and {whole}."]
    if pairs > 1:
        loops = len(nx.cycle_basis(graph))
        sentences.append(
            f"Of the {pairs:,} pairs of treatments, {graph.number_of_edges():,} are compared directly, "
            f"forming {counted(loops, 'independent loop') if loops else 'no loop'}."
        )
    if multi_arm := int((arms["study"].value_counts() > 2).sum()):
        sentences.append(f"There are more than two arms in {counted(multi_arm, 'study', 'studies')}.")
    silent = [source.kind for source in network.sources if "design" not in source.columns]
    kinds = studies["format"].where(studies["format"] == "participants", "aggregate")
    assumed = kinds.isin(silent) & (studies["design"] == "rct")
    design = _shares(studies["design"].mask(assumed, "assumed"), _DESIGN_VERBS)
    form = _shares(studies["format"], _FORMAT_VERBS)
    last = f"Of the studies, {design}; {form}." if len(studies) > 1 else f"The study {design} and {form}."
    return " ".join([*sentences, last])


def _shares(values: pd.Series, verbs: dict[str, tuple[str, str]]) -> str:
    counts = {value: int((values == value).sum()) for value in verbs if (values == value).any()}
    if len(counts) == 1:
        one, many = verbs[next(iter(counts))]
        return one if len(values) == 1 else f"all {many}"
    parts = [counted(count, *verbs[value]) for value, count in counts.items()]
    return f"{', '.join(parts[:-1])} and {parts[-1]}"
