"""Checks of an integrated fit: whether it has enough points, and what integrating changes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crossnma_nb.checks.changes import what_changes
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import Refit, RefitResults, Refits, refit_spec
from crossnma_nb.formatting import count, number
from crossnma_nb.model.families import CLOGLOG, NORMAL
from crossnma_nb.model.observed import observed_levels
from crossnma_nb.results.mixes import Mix
from crossnma_nb.results.populations import average_outcome
from crossnma_nb.results.study_model import StudyModel
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

INTEGRATED, AT_MEANS = "Integrated", "At mean covariates"
TOLERANCE = 0.1  # of an arm's standard error
FINE_POINTS = 4096
DRAWS_PER_CHAIN = 25


def _aggregate_studies(fit: Fit) -> pd.Index:
    studies = fit.network.studies
    return studies.index[(studies["format"] == "arms") & fit.spec.regression.integrate]


def integrates(fit: Fit) -> bool:
    return len(_aggregate_studies(fit)) > 0


def is_approximate(fit: Fit) -> bool:
    return integrates(fit) and fit.measure.family is not NORMAL


def _require_integration(fit: Fit) -> None:
    if not integrates(fit):
        raise NotAssessable("no aggregate arm of this fit is integrated over its covariates")


def _errors(fit: Fit, label: str, counts: tuple[int, int], ses: pd.Series) -> Iterator[dict[str, Any]]:
    assert fit.copula is not None
    study, family, columns = StudyModel.of(fit, label), fit.measure.family, list(fit.copula.columns)
    for position, (arm, row) in enumerate(study.arms.iterrows()):
        means, sds = (
            t.loc[arm, columns].to_numpy(float) for t in (fit.network.covariate_means, fit.network.covariate_sds)
        )
        levels, slopes = (d[:, :: max(1, d.shape[1] // DRAWS_PER_CHAIN)] for d in study.fitted(position, means))
        level = levels[..., 0] + (np.log(np.nan_to_num(row["time"], nan=1.0)) if family is CLOGLOG else 0)
        used, fine = (
            family.level(average_outcome(family, Mix.of(fit.copula.points(means, sds, points)), level, slopes))
            for points in counts
        )
        errors = (used - fine) / ses[arm]
        limits = dict(zip(INTERVAL, np.quantile(errors, [0.5, 0.025, 0.975]), strict=True))
        yield {"study": label, "treatment": row["treatment"], "error": np.sqrt(np.mean(errors**2)), **limits}


def conclude_points(fit: Fit, results: RefitResults) -> Check:
    _require_integration(fit)
    if not is_approximate(fit):
        raise NotAssessable("a linear model's average is exact with any number of points")
    studies = [label for label in _aggregate_studies(fit) if label in fit.study_draws]
    if not studies:
        raise NotAssessable("only the first stage has aggregate arms, and its draws are not kept")
    points, ses = fit.spec.regression.points, np.sqrt(observed_levels(fit.network, False)["variance"])
    fine = max(FINE_POINTS, 4 * points)
    rows = [row for label in studies for row in _errors(fit, label, (points, fine), ses)]
    table = pd.DataFrame(rows).sort_values("error", ascending=False, ignore_index=True)
    worst = table.iloc[0]
    concern = bool(worst["error"] > TOLERANCE)
    sentence = (
        f"{count(points)} integration points are {'too few' if concern else 'enough'}: against {count(fine)}, the "
        f"largest error is {number(worst['error'])} of an arm's standard error ({worst['study']}, "
        f"{worst['treatment']}), and the limit is {TOLERANCE}.{' Raise regression.points.' * concern}"
    )
    unseen = "The non-randomised studies' integration is not checked, since the first stage's draws are not kept."
    notes = (unseen,) * (len(studies) < len(_aggregate_studies(fit)))
    return Check(sentence=sentence, table=table, concern=concern, notes=notes)


def mean_refits(fit: Fit) -> Refits:
    _require_integration(fit)
    options = {"integrate": False, "split": False, "prognostic": fit.spec.regression.prognostic_pooling}
    return {AT_MEANS: Refit("at mean covariates", refit_spec(fit, regression=options))}


def conclude_means(fit: Fit, results: RefitResults) -> Check:
    check = what_changes(fit, results, "With aggregate studies at their mean covariates", main=INTEGRATED)
    integrated, at_means = number(fit.deviance()["DIC"], 1), number(results[AT_MEANS].deviance["DIC"], 1)
    return replace(check, sentence=f"{check.sentence} The DIC is {at_means}, against {integrated} when integrating.")
