"""Node-splitting: each comparison's direct evidence against the rest of the network."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import ndtr

from crossnma_nb.checks.approximation import Arms, median_tau
from crossnma_nb.checks.budget import most_refits
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.geometry import Pair, direct_pairs
from crossnma_nb.checks.refits import Refit, RefitResults, Refits, refit_spec
from crossnma_nb.checks.tables import SIGNIFICANCE, as_measure, comparison_names, p_clause, prefixed
from crossnma_nb.formatting import counted, listed
from crossnma_nb.model.build import Variant
from crossnma_nb.model.families import Array
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import INTERVAL, as_summaries, summarise

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

DIFFERENCE = "direct less indirect"
NO_INDIRECT_EVIDENCE = (
    "no comparison has both direct evidence and independent indirect evidence: the network has no loop, "
    "other than within multi-arm studies"
)


def splittable(fit: Estimate) -> dict[Pair, list[str]]:
    """The pairs still connected once every study that compares them is gone, each with those studies."""
    graph = fit.network.graph

    def is_connected_without(pair: Pair, studies: set[str]) -> bool:
        rest = nx.subgraph_view(graph, filter_edge=lambda a, b: not studies.issuperset(graph[a][b]["studies"]))
        return nx.has_path(rest, *pair)

    return {pair: studies for pair, studies in direct_pairs(fit).items() if is_connected_without(pair, set(studies))}


def chosen_pairs(fit: Fit) -> dict[Pair, list[str]]:
    """All that can be split; or, if they are too many, those where a normal approximation sees most conflict."""
    pairs, most = splittable(fit), most_refits(fit)
    if not pairs:
        raise NotAssessable(NO_INDIRECT_EVIDENCE)
    if len(pairs) <= most:
        return pairs
    conflict = _approximate_conflict(fit, pairs)
    kept = set(sorted(pairs, key=lambda pair: -conflict[pair])[:most])
    return {pair: studies for pair, studies in pairs.items() if pair in kept}


def _approximate_conflict(fit: Estimate, pairs: Collection[Pair]) -> dict[Pair, float]:
    arms = Arms.of(fit)
    solution, (first, second) = arms.solved(median_tau(fit)), arms.pairs
    pull, covariance = np.zeros_like(solution.conductance), solution.covariance
    gaps = solution.pair_weight * (solution.residual[first] - solution.residual[second])
    np.add.at(pull, (arms.treatment[first], arms.treatment[second]), gaps)
    a, b = np.array([[fit.position(name) for name in pair] for pair in pairs]).T
    weight, variance = solution.conductance[a, b], covariance[a, a] + covariance[b, b] - 2 * covariance[a, b]
    return dict(zip(pairs, pull[a, b] ** 2 / (weight * np.maximum(1 - weight * variance, 1e-9)), strict=True))


def split_refit(fit: Fit, pair: Pair, studies: Collection[str]) -> Refit:
    """The difference goes half to each of the pair's arms, so a third arm is compared with their midpoint.

    Giving all of it to one arm would make the result depend on which of the two that is.
    """
    arms = fit.network.arms
    halves = arms["treatment"][arms["study"].isin(studies)].map({pair[0]: 0.5, pair[1]: -0.5}).dropna()
    return Refit(
        f"that splits {pair[0]} vs {pair[1]}",
        refit_spec(fit),
        variant=Variant({DIFFERENCE: halves.to_dict()}),
        tabulate=partial(_tabulate_split, pair),
    )


def split_draws(pair: Pair, found: Estimate) -> dict[str, Array]:
    """The direct and indirect effects, and their difference, on the link scale."""
    effects, difference = found.effect_draws(), found.parameter_draws[DIFFERENCE]
    indirect = effects[..., found.position(pair[0])] - effects[..., found.position(pair[1])]
    return {"direct": indirect + difference, "indirect": indirect, "difference": difference}


def two_sided_p(draws: Array) -> float:
    """Twice the smaller tail. Where no draw is in it, a normal curve says how far below one draw it is."""
    share = min(np.mean(draws > 0), np.mean(draws < 0))
    return 2 * float(share or min(ndtr(-abs(draws.mean()) / draws.std()), 0.5 / draws.size))


def _tabulate_split(pair: Pair, found: Estimate) -> pd.DataFrame:
    draws = split_draws(pair, found)
    return summarise(draws, "part", diagnostics=True).assign(p=two_sided_p(draws["difference"]))


def refits(fit: Fit) -> Refits:
    return {pair: split_refit(fit, pair, studies) for pair, studies in chosen_pairs(fit).items()}


def network_limits(fit: Estimate, pairs: Collection[Pair]) -> pd.DataFrame:
    """The main fit's summary of each pair, in order, on the link scale."""
    draws = fit.effect_draws()
    differences = {
        str(row): draws[..., fit.position(a)] - draws[..., fit.position(b)] for row, (a, b) in enumerate(pairs)
    }
    return summarise(differences, "pair").reset_index(drop=True)


def conclude(fit: Fit, results: RefitResults) -> Check:
    pairs, in_network = splittable(fit), as_measure(fit, network_limits(fit, results)[INTERVAL]).to_numpy()
    rows, entries = [], []
    for (pair, result), whole in zip(results.items(), in_network, strict=True):
        names: Mapping[str, Any] = {"treatment": pair[0], "versus": pair[1]}
        parts, row = result.own_table, {**names, "studies": len(pairs[pair])}
        for part, limits in as_measure(fit, parts[INTERVAL]).iterrows():
            row |= prefixed(part, limits)
        p = float(parts["p"].iloc[0])
        rows.append({**row, **prefixed("network", whole), "p": p, "converged": result.converged})
        entries.append({**names, **as_summaries(parts), "p": p})
    table = pd.DataFrame(rows)
    sentence, concern = conflict_sentence(table, len(pairs))
    return Check(
        sentence=sentence,
        table=table,
        concern=concern,
        notes=unsplit_notes(fit, "Node-splitting", len(pairs)),
        results={"node_splits": entries},
    )


def unsplit_notes(fit: Fit, title: str, possible: int) -> tuple[str, ...]:
    if possible <= (most := most_refits(fit)):
        return ()
    return (
        f"{title} covers {most} of {possible:,} comparisons: those with the most conflict in a normal "
        "approximation. Raise checks.most_refits for the others.",
    )


def conflict_sentence(table: pd.DataFrame, tests: int) -> tuple[str, bool]:
    """What a column of p values says, and whether any is small for so many tests (Bonferroni)."""
    ordered, compared = (
        table[table["converged"]].dropna(subset="p").sort_values("p", kind="stable"),
        "Direct and indirect evidence",
    )
    named = [f"{name} ({p_clause(p)})" for name, p in zip(comparison_names(ordered), ordered["p"], strict=True)]
    among, small = counted(len(ordered), "comparison"), int((ordered["p"] < SIGNIFICANCE).sum())
    if len(table) < tests:
        among += f" (out of {tests:,})"
    if not named:
        return "No comparison could be tested.", False
    if not small:
        return (
            f"{compared} do not clearly disagree in {among}; the nearest is {named[0]}. "
            "The test has little power, so this does not prove that they agree."
        ), False
    concern = bool(ordered["p"].iloc[0] < SIGNIFICANCE / tests)
    verdict = f"That is {'more' if concern else 'no more'} than chance explains among {tests:,} tests."
    sentence = f"{compared} disagree in {small} of the {among}: {listed(named[:small], 5)}."
    return (f"{sentence} {verdict}" if tests > 1 else sentence), concern
