"""Each study's deviance and leverage, and the studies that the others do not predict."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc, softmax

from crossnma_nb.checks.approximation import Arms, median_tau
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import RefitResults
from crossnma_nb.checks.tables import PROBABLY_BIASED, SIGNIFICANCE
from crossnma_nb.formatting import counted, listed
from crossnma_nb.model.families import Array

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

GRID_POINTS = 40
MOST_ROUNDS = 10


def _tau_grid(fit: Fit) -> tuple[Array, Array]:
    """Values of tau from near 0 to past its posterior, with the prior's log mass around each."""
    if "tau" not in fit.parameter_draws:
        return np.zeros(1), np.zeros(1)
    draws = fit.parameter_draws["tau"]
    edges = np.linspace(0, 1, GRID_POINTS + 1) ** 2 * 1.2 * draws.max()
    edges = np.union1d(edges, np.quantile(draws, np.linspace(0, 1, 11)))  # a large network's is narrow
    mass = np.diff(fit.settings.prior(fit.spec.priors, "heterogeneity").scipy.cdf(edges))
    return ((edges[1:] + edges[:-1]) / 2)[mass > 0], np.log(mass[mass > 0])


def predictive_p(fit: Fit, arms: Arms) -> pd.Series:
    """Each study's p against the other studies' prediction; NaN where they predict nothing of it.

    Tau is averaged over its posterior without that study. With the study, an outlier would hide in the
    heterogeneity that it causes.
    """
    log_weights, tails = [], []
    for tau, log_prior in zip(*_tau_grid(fit), strict=True):
        solution = arms.solved(tau)
        deleted = solution.deletions()
        log_weights.append(log_prior + solution.log_likelihood() - deleted["log_density"])
        tails.append(chdtrc(deleted["freedom"].clip(lower=1), deleted["squares"]))
    p = np.sum(softmax(np.array(log_weights), axis=0) * np.array(tails), axis=0)
    return pd.Series(p, deleted.index).where(deleted["freedom"] > 0)


def _one_at_a_time(fit: Fit, arms: Arms, eligible: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each study's p, and whether it is an outlier.

    An outlier pulls the prediction away from its sound neighbours, so the worst is set aside before the rest
    are judged.
    """
    p = predictive_p(fit, arms)
    limit, aside = SIGNIFICANCE / max(p.count(), 1), pd.Series(False, p.index)
    for _ in range(MOST_ROUNDS):
        if not (worst := p[eligible & ~aside].min()) < limit:
            break
        aside |= eligible & (p <= worst * (1 + 1e-6))  # two studies that only contradict each other tie
        muted = replace(arms, variance=arms.variance * np.where(aside.to_numpy()[arms.study], 1e6, 1))
        p = p.where(aside | p.isna(), predictive_p(fit, muted).fillna(1.0))
    return p, eligible & (p < limit)


def _signs(fit: Fit, arms: Arms) -> Array:
    """Whether each study's later treatments did better or worse than fitted, against its earliest."""
    residual, (first, second) = arms.solved(median_tau(fit)).residual, arms.pairs
    return np.where(np.bincount(arms.study[first], residual[first] - residual[second]) < 0, -1.0, 1.0)


def conclude(fit: Fit, _: RefitResults) -> Check:
    arms, studies = Arms.of(fit), fit.network.studies
    # The crude effects know nothing of bias, so a study that the model takes to be biased is not held to them.
    discounted = fit.studies.reindex(index=studies.index, columns=["bias_probability"]).iloc[:, 0] > PROBABLY_BIASED
    p, is_outlier = _one_at_a_time(fit, arms, ~discounted)
    if not (tested := int(p.notna().sum())) and (studies["format"] == "participants").all():
        raise NotAssessable("no study repeats a comparison or closes a loop, so none can be held against others")
    table = fit.studies.reindex(studies.index)[["data_points", "deviance", "leverage"]]
    per_point = (table["deviance"] / table["data_points"]).where(studies["format"] != "participants")
    table = table.assign(residual=_signs(fit, arms) * np.sqrt(per_point.clip(lower=0)), p=p)
    misfits = chdtrc(table["data_points"], per_point * table["data_points"]) < SIGNIFICANCE / len(table)
    table["outlier"] = is_outlier if is_outlier.any() else misfits
    table = table.sort_values(["outlier", "p"], ascending=[False, True], kind="stable").reset_index(names="study")
    notes = ["Outlying studies: each p is before bias adjustment, so it names no study that is probably biased."]
    return Check(
        sentence=_sentence(table, tested),
        table=table,
        concern=bool(table["outlier"].any()),
        notes=tuple(notes) if discounted.any() else (),
    )


def _sentence(table: pd.DataFrame, tested: int) -> str:
    if len(outliers := table.loc[table["outlier"], "study"]):
        sentence = (
            f"{counted(len(outliers), 'study is', 'studies are')} further from the rest than chance "
            f"explains: {listed(outliers)}. Look for an error in the data, or a difference in design."
        )
    elif not tested:
        return "Outliers are not assessable, because no study repeats a comparison or closes a loop."
    else:
        sentence = f"No study is further from the rest than chance explains among {tested:,}."
    if alone := len(table) - tested:
        sentence += f" {counted(alone, 'study has', 'studies have')} no other evidence to be held against."
    return sentence
