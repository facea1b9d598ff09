"""The unrelated-mean-effects model, which drops consistency everywhere at once."""

from functools import partial
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd

from crossnma_nb.checks.approximation import Arms
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.design_test import DesignTest, design_by_treatment
from crossnma_nb.checks.geometry import Pair, baseline_arms
from crossnma_nb.checks.model_fit import CLEAR_DIC, dic_table
from crossnma_nb.checks.refits import Refit, RefitResults, Refits, refit_spec
from crossnma_nb.checks.tables import SIGNIFICANCE, as_measure
from crossnma_nb.formatting import listed, number
from crossnma_nb.model.build import Variant
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import INTERVAL, as_summaries, summarise

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

CONSISTENT, UNRELATED = "Consistency", "Unrelated mean effects"
MOST_LOOPS = 200
CLEAR_GAIN = 2.0  # in one study's deviance


def _means(fit: Estimate) -> dict[Pair, list[int]]:
    """The model's means, each with its arms: every treatment against its study's baseline arm."""
    treatment, means = fit.network.arms["treatment"], dict[Pair, list[int]]()
    for arm, own, base in zip(treatment.index, treatment, treatment[baseline_arms(fit, fit.reference)], strict=True):
        if own != base:
            means.setdefault((own, base), []).append(arm)
    return dict(sorted(means.items(), key=lambda item: tuple(map(fit.position, item[0][::-1]))))


def refits(fit: Fit) -> Refits:
    """The effects span the network, and each mean that closes a loop departs from them freely.

    That is the same likelihood as a free mean for every pair. It also keeps the effects against the reference
    that baseline risk, multiplicative bias and a non-randomised prior are defined by.
    """
    means, graph = _means(fit), nx.Graph()
    precision = pd.Series(1 / Arms.of(fit).variance, fit.network.arms.index)
    for pair, arms in means.items():  # the tree takes the reference's comparisons first, then the most precise
        graph.add_edge(*pair, weight=(fit.reference in pair) + precision[arms].sum() / precision.sum())
    tree = nx.maximum_spanning_tree(graph)
    columns = {_departure(p): dict.fromkeys(arms, 1.0) for p, arms in means.items() if not tree.has_edge(*p)}
    if not columns:
        return {}
    if len(columns) > (most := max(MOST_LOOPS, fit.analysis.checks.most_refits or 0)):
        raise NotAssessable(
            f"the network has {len(columns):,} loops, and more than {most:,} take too long. "
            "Set checks.most_refits to that number to fit it anyway"
        )
    return {
        CONSISTENT: Refit("with consistency", refit_spec(fit)),
        UNRELATED: Refit(
            "with unrelated means",
            refit_spec(fit),
            variant=Variant(columns),
            tabulate=partial(_tabulate_means, tuple(means)),
            needs_deviance=True,
        ),
    }


def _departure(pair: Pair) -> str:
    return f"departure{list(pair)}"


def _tabulate_means(pairs: tuple[Pair, ...], found: Estimate) -> pd.DataFrame:
    """The means, then the model's other parameters."""
    effects, others = found.effect_draws(), dict(found.parameter_draws)
    means = {
        f"mean[{a} vs {b}]": effects[..., found.position(a)]
        - effects[..., found.position(b)]
        + others.pop(_departure((a, b)), 0.0)
        for a, b in pairs
    }
    return summarise(means | others, "parameter", found.diagnostics)


def _without_loops(fit: Fit) -> Check:
    """Two-arm and three-arm studies may still disagree about a comparison that they share."""
    reason = "the studies' comparisons with their baseline arms form no loop"
    if fit.spec.bias.adjusts or not (test := design_by_treatment(fit)):
        raise NotAssessable(reason)
    sentence = f"Unrelated mean effects: not assessable, because {reason}. {test.sentence}"
    return Check(sentence=sentence, assessable=False, concern=test.p < SIGNIFICANCE, notes=(sentence,))


def conclude(fit: Fit, results: RefitResults) -> Check:
    if not results:
        return _without_loops(fit)
    if UNRELATED not in results:
        raise NotAssessable("the model could not be fitted")
    unrelated, pairs = results[UNRELATED], list(_means(fit))
    table = dic_table(results)
    studies = fit.studies[["data_points"]].assign(
        consistency=fit.studies["deviance"], unrelated=unrelated.studies["deviance"]
    )
    studies["flagged"] = studies["consistency"] - studies["unrelated"] > CLEAR_GAIN
    means = as_measure(fit, unrelated.own_table[INTERVAL].head(len(pairs))).reset_index(drop=True)
    details = {
        "studies": studies.reset_index(names="study"),
        "means": pd.DataFrame(pairs, columns=["treatment", "versus"]).join(means),
    }
    # The crude effects know nothing of bias, so under a bias model the DIC stands alone.
    test = design_by_treatment(fit, np.nan_to_num(unrelated.tau()["tau"]))
    details["test"] = pd.DataFrame([test] if test else [], columns=DesignTest._fields)
    sentence, concern = _sentence(table, studies, None if fit.spec.bias.adjusts else test)
    entry = {"fit": unrelated.deviance, "parameters": as_summaries(unrelated.own_table)}
    return Check(sentence=sentence, table=table, concern=concern, details=details, results={"unrelated_means": entry})


def _sentence(table: pd.DataFrame, studies: pd.DataFrame, test: DesignTest | None) -> tuple[str, bool]:
    before, after = table["DIC"]
    is_better, conflicts = bool(before - after >= CLEAR_DIC), bool(test and test.p < SIGNIFICANCE)
    sentence = (
        f"Dropping consistency {'clearly improves' if is_better else 'does not clearly improve'} the DIC: "
        f"{number(after, 1)} against {number(before, 1)}."
    )
    if table["tau"].notna().all():
        sentence += " Heterogeneity goes from {} to {}.".format(*map(number, table["tau"]))
    if test:
        sentence += f" {test.sentence}"
    if studies["flagged"].any():
        sentence += f" These studies fit better without consistency: {listed(studies.index[studies['flagged']])}."
    return sentence, is_better or conflicts
