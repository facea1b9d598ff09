"""Suggested concerns in CINeMA's six domains. They are a start for the author's judgement, not a grade."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.design_test import design_by_treatment
from crossnma_nb.checks.node_split import splittable
from crossnma_nb.checks.refits import RefitResults
from crossnma_nb.checks.tables import interval_columns
from crossnma_nb.formatting import counted
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

CONCERNS = ("no concerns", "some concerns", "major concerns")
UNKNOWN = "not assessable"
DOMAINS = {
    "within_study_bias": "Within-study bias",
    "reporting_bias": "Reporting bias",
    "indirectness": "Indirectness",
    "imprecision": "Imprecision",
    "heterogeneity": "Heterogeneity",
    "incoherence": "Incoherence",
}
RULES = {
    "within_study_bias": "The studies' ratings (low 0, unclear or unrated 1, high 2) are averaged by their "
    "contributions and rounded: 0 is no concerns, 1 some and 2 major.",
    "reporting_bias": "The author's judgement, from checks.reporting_bias.",
    "indirectness": "As for within-study bias, from the studies' indirectness ratings.",
    "imprecision": "No concerns if the 95% interval excludes no effect, or holds no important effect; some if it "
    "holds important effects in one direction, and major if in both.",
    "heterogeneity": "The same rule is applied to the prediction interval: no concerns if it agrees with the 95% "
    "interval, some if it is one step worse, and major if two. Where the 95% interval holds no important effect, "
    "each direction in which the prediction interval holds one is a step.",
    "incoherence": "With a node split: no concerns if p > 0.10; otherwise no, some or major concerns as the direct "
    "and indirect intervals agree on three, two or fewer of the ranges important harm, little effect and important "
    "benefit (with no important difference, some, or major if p < 0.05). Without one, the design-by-treatment "
    "test: no concerns above 0.10, some from 0.05 and major below. With no loop it is not assessable, which "
    "CINeMA's own program counts as a major concern.",
}


def _average_rating(shares: pd.DataFrame, ratings: pd.Series) -> np.ndarray | float:
    if (ratings == "").all():
        return np.nan
    scores = ratings.map({"low": 0.0, "high": 2.0}).fillna(1.0)
    return np.floor((shares @ scores).to_numpy() + 0.5 + 1e-9)


def _on_link(fit: Fit, limits: pd.DataFrame) -> np.ndarray:
    values = limits.to_numpy(float).T
    return np.log(values) if fit.measure.is_ratio else values


def imprecision(limits: np.ndarray, important: float) -> np.ndarray:
    """0 if an interval excludes no effect; otherwise in how many directions it holds an important effect."""
    lower, upper = limits
    directions = (lower < -important).astype(float) + (upper > important)
    return np.where(np.isnan(lower + important), np.nan, directions * (lower < 0) * (upper > 0))


def _heterogeneity(credible: np.ndarray, predicted: np.ndarray, important: float) -> np.ndarray:
    """How many steps worse the prediction interval is. An unimportant effect is worse for any important one."""
    worse = np.maximum(imprecision(predicted, important) - imprecision(credible, important), 0)
    is_unimportant = (np.abs(credible) < important).all(axis=0) & ~np.isnan(worse)
    return np.where(is_unimportant, _ranges(predicted, important)[[0, 2]].sum(axis=0), worse)


def _ranges(limits: np.ndarray, important: float) -> np.ndarray:
    lower, upper = limits
    return np.array([lower < -important, (lower < important) & (upper > -important), upper > important])


def _by_p(p: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(p), np.nan, np.add(p <= 0.10, p < 0.05, dtype=float))


def _incoherence(fit: Fit, table: pd.DataFrame, important: float) -> np.ndarray:
    splits, unrelated = fit.checks.get("node_split"), fit.checks.get("unrelated_means")
    test = design_by_treatment(fit, unrelated.table["tau"].iloc[-1] if unrelated and unrelated.assessable else None)
    overall = _by_p(test.p if test else np.nan)
    has_both = pd.MultiIndex.from_frame(table[["treatment", "versus"]]).isin(list(splittable(fit)))
    if not (splits and splits.assessable):
        return np.where(has_both, np.nan, overall)
    own = table[["treatment", "versus"]].merge(splits.table[splits.table["converged"]], how="left")
    local = _by_p(own["p"].to_numpy())
    if not np.isnan(important):
        direct, indirect = (
            _ranges(_on_link(fit, own[interval_columns(part)[1:]]), important) for part in ("direct", "indirect")
        )
        local = np.where(local > 0, np.minimum((direct != indirect).sum(axis=0), 2), local)
    if test and test.confounded:  # the splits' heterogeneity has then absorbed any conflict
        local = np.fmax(local, overall)
    return np.where(has_both, local, overall)


def _important(fit: Fit) -> float:
    """On the link scale, where the ratios 0.8 and 1.25 are the same."""
    given = fit.analysis.checks.important_difference
    return np.nan if given is None else abs(np.log(given)) if fit.measure.is_ratio else given


def conclude(fit: Fit, _: RefitResults) -> Check:
    contributions, traits, important = fit.checks["contributions"], fit.network.studies, _important(fit)
    if not contributions.assessable:
        raise NotAssessable("the studies' contributions are unknown")
    pairs, shares = contributions.table[["treatment", "versus"]], contributions.details["studies"]
    effects = pd.concat(fit.effects(versus=name).assign(versus=name) for name in pairs["versus"].unique())
    predicted = ["predicted_lower", "predicted_upper"]
    table = pairs.merge(effects.reindex(columns=["versus", *INTERVAL, *predicted]).reset_index())
    credible = _on_link(fit, table[INTERVAL[1:]])
    scores = pd.DataFrame(
        {
            "within_study_bias": _average_rating(shares, traits["rob"]),
            "reporting_bias": np.nan,
            "indirectness": _average_rating(shares, traits["indirectness"]),
            "imprecision": imprecision(credible, important),
            "heterogeneity": _heterogeneity(credible, _on_link(fit, table[predicted]), important),
            "incoherence": _incoherence(fit, table, important),
        }
    )
    words = scores.map(lambda score: UNKNOWN if np.isnan(score) else CONCERNS[int(score)])
    words["reporting_bias"] = fit.analysis.checks.reporting_bias or UNKNOWN
    rules = pd.DataFrame({"domain": DOMAINS.values(), "rule": RULES.values()})
    return Check(sentence=_sentence(fit, words), table=table.join(words), details={"rules": rules})


def _sentence(fit: Fit, words: pd.DataFrame) -> str:
    is_major, unknown = words.isin([CONCERNS[2], "high risk"]), (words == UNKNOWN).all()
    domains = [f"{DOMAINS[name].lower()} in {count}" for name, count in is_major.sum().items() if count]
    among = counted(len(words), "comparison")
    if domains:
        affected = is_major.any(axis=1).sum()
        sentence = f"The rules suggest major concerns for {affected} of {among}: {', '.join(domains)}."
    else:
        sentence = f"In the domains that can be assessed, the rules suggest no major concern among {among}."
    if not unknown["incoherence"] and (unsplit := int((words["incoherence"] == UNKNOWN).sum())):
        sentence += f" Incoherence is not assessed in {unsplit} of them, for want of a converged node split."
    is_common = fit.spec.model.effects == "common"
    needs = {
        "within_study_bias": "a rob column",
        "reporting_bias": "checks.reporting_bias",
        "indirectness": "an indirectness column",
        "imprecision": "checks.important_difference",
        "heterogeneity": "random effects" if is_common else "checks.important_difference",
        "incoherence": "a loop of evidence and converged refits",
    }
    missing = [f"{DOMAINS[name].lower()} needs {need}" for name, need in needs.items() if unknown[name]]
    if unknown.all():
        raise NotAssessable("; ".join(missing))
    return sentence + (f" Not assessable: {'; '.join(missing)}." if missing else "")
