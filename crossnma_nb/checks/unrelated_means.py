"""The unrelated-mean-effects model, which drops consistency everywhere at once."""

from functools import partial
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import chdtrc

from crossnma_nb.checks.approximation import Arms
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.model_fit import CLEAR_DIC
from crossnma_nb.checks.refits import Outcomes, Refit, Refits, changed
from crossnma_nb.checks.tables import LEVEL, LIMITS, Pair, baseline_arms, natural, p_clause
from crossnma_nb.formatting import number
from crossnma_nb.model.build import Variant
from crossnma_nb.model.validation import listed
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import as_summaries, summarise

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

CONSISTENT, UNRELATED = "Consistency", "Unrelated mean effects"
MOST_LOOPS = 200
CLEAR_GAIN = 2.0  # in one study's deviance


def _means(fit: Estimate) -> dict[Pair, list[int]]:
    """The model's means, each with its arms: every treatment against its study's baseline arm."""
    treatment, means = fit.network.arms["treatment"], dict[Pair, list[int]]()
    for arm, own, base in zip(treatment.index, treatment, treatment[baseline_arms(fit)], strict=True):
        if own != base:
            means.setdefault((own, base), []).append(arm)
    return dict(sorted(means.items(), key=lambda item: tuple(map(fit.position, item[0][::-1]))))


def refits(fit: "Fit") -> Refits:
    """The effects span the network, and each mean that closes a loop departs from them freely.

    That is the same likelihood as a free mean for every pair. It also keeps the effects against the reference
    that baseline risk, multiplicative bias and a non-randomised prior are defined by.
    """
    means, graph = _means(fit), nx.Graph()
    precision = pd.Series(1 / Arms.of(fit).variance, fit.network.arms.index)
    for (
        pair,
        arms,
    ) in means.items():  # the tree takes the reference's comparisons first, then the most precise
        graph.add_edge(*pair, weight=(fit.reference in pair) + precision[arms].sum() / precision.sum())
    tree = nx.maximum_spanning_tree(graph)
    columns = {_departure(p): dict.fromkeys(arms, 1.0) for p, arms in means.items() if not tree.has_edge(*p)}
    if not columns:
        raise NotAssessable("the studies' comparisons with their baseline arms form no loop")
    if len(columns) > (most := max(MOST_LOOPS, fit.analysis.checks.most_refits or 0)):
        raise NotAssessable(
            f"the network has {len(columns):,} loops, and more than {most:,} take too long. "
            "Set checks.most_refits to that number to fit it anyway"
        )
    return {
        CONSISTENT: Refit("with consistency", changed(fit)),
        UNRELATED: Refit(
            "with unrelated means", changed(fit), variant=Variant(columns), read=partial(_read, tuple(means))
        ),
    }


def _departure(pair: Pair) -> str:
    return f"departure{list(pair)}"


def _read(pairs: tuple[Pair, ...], found: Estimate) -> pd.DataFrame:
    """The means, then the model's other parameters."""
    effects, others = found.effect_draws(), dict(found.parameter_draws)
    means = {
        f"mean[{a} vs {b}]": effects[..., found.position(a)]
        - effects[..., found.position(b)]
        + others.pop(_departure((a, b)), 0.0)
        for a, b in pairs
    }
    return summarise(means | others, "parameter", found.diagnostics)


def design_by_treatment(fit: Estimate, tau: float) -> tuple[float, int, float] | None:
    """The part of Cochran's Q that lies between designs, its degrees of freedom and its p.

    A design is a study's set of treatments. None where the designs form no loop.
    """
    arms = Arms.of(fit)
    solution, within, freedom = arms.solved(tau), 0.0, 1 - len(fit.treatments)
    table = pd.DataFrame({"study": arms.study, "treatment": arms.treatment})
    design = table["study"].map(table.groupby("study")["treatment"].agg(frozenset))
    for members in table.groupby(pd.factorize(design)[0]).indices.values():
        study, treatment = (pd.factorize(column[members])[0] for column in (arms.study, arms.treatment))
        weight, values = solution.weight[members], np.eye(treatment.max() + 1)[treatment]
        values[:, 0] = arms.level[
            members
        ]  # in the place of the first treatment, which the others are against
        means = np.array(
            [np.bincount(study, weight * column) / np.bincount(study, weight) for column in values.T]
        )
        rows = np.sqrt(weight)[:, None] * (values - means.T[study])
        within += np.sum((rows[:, 0] - rows[:, 1:] @ np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0]) ** 2)
        freedom += int(treatment.max())
    between = max(solution.squares - within, 0.0)
    return (between, freedom, float(chdtrc(freedom, between))) if freedom else None


def conclude(fit: "Fit", outcomes: Outcomes) -> Check:
    if UNRELATED not in outcomes:
        raise NotAssessable("the model could not be fitted")
    unrelated, pairs = outcomes[UNRELATED], list(_means(fit))
    table = pd.DataFrame(
        {"analysis": name, **outcome.deviance, **outcome.tau(), "converged": outcome.converged}
        for name, outcome in outcomes.items()
    )
    studies = fit.studies[["data_points"]].assign(
        consistency=fit.studies["deviance"], unrelated=unrelated.studies["deviance"]
    )
    studies["flagged"] = studies["consistency"] - studies["unrelated"] > CLEAR_GAIN
    means = natural(fit, unrelated.reading[LIMITS].head(len(pairs))).reset_index(drop=True)
    details = {
        "studies": studies.reset_index(names="study"),
        "means": pd.DataFrame(pairs, columns=["treatment", "versus"]).join(means),
    }
    # The crude effects know nothing of bias, so under a bias model the DIC stands alone.
    test = design_by_treatment(fit, np.nan_to_num(unrelated.tau()["tau"]))
    details["test"] = pd.DataFrame([test] if test else [], columns=["q", "freedom", "p"])
    sentence, concern = _sentence(table, studies, None if fit.spec.bias.adjusts else test)
    results = {"fit": unrelated.deviance, "parameters": as_summaries(unrelated.reading)}
    return Check(
        sentence=sentence, table=table, concern=concern, details=details, results={"unrelated_means": results}
    )


def _sentence(
    table: pd.DataFrame, studies: pd.DataFrame, test: tuple[float, int, float] | None
) -> tuple[str, bool]:
    before, after = table["DIC"]
    is_better, conflicts = bool(before - after >= CLEAR_DIC), bool(test and test[2] < LEVEL)
    sentence = (
        f"Dropping consistency {'clearly improves' if is_better else 'does not clearly improve'} the DIC: "
        f"{number(after, 1)} against {number(before, 1)}."
    )
    if table["tau"].notna().all():
        sentence += " Heterogeneity goes from {} to {}.".format(*map(number, table["tau"]))
    if test:
        verdict = "points to inconsistency" if conflicts else "shows no clear inconsistency"
        sentence += f" The design-by-treatment test {verdict} ({p_clause(test[2])})."
    if studies["flagged"].any():
        sentence += (
            f" These studies fit better without consistency: {listed(studies.index[studies['flagged']])}."
        )
    return sentence, is_better or conflicts
