"""Common against random effects, by DIC."""

from typing import TYPE_CHECKING

import pandas as pd
from scipy.special import chdtrc

from crossnma_nb.checks.changes import effect_rows
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import Refit, RefitResults, Refits, refit_spec
from crossnma_nb.checks.tables import SIGNIFICANCE
from crossnma_nb.formatting import number

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

CLEAR_DIC = 5.0  # smaller differences are not taken to favour either model
MODELS = {"common": "Common effect", "random": "Random effects"}


def refits(fit: Fit) -> Refits:
    if fit.spec.bias.adjusts and fit.spec.bias.weight is not None:
        raise NotAssessable("bias.weight works through the heterogeneity, so it has no common-effect model")
    return {
        name: Refit(f"with {name.lower()}", refit_spec(fit, model={"effects": kind})) for kind, name in MODELS.items()
    }


def dic_table(results: RefitResults) -> pd.DataFrame:
    """A row for each model: its deviance, DIC and heterogeneity."""
    return pd.DataFrame(
        {"analysis": name, **result.deviance, **result.tau(), "converged": result.converged}
        for name, result in results.items()
    )


def conclude(fit: Fit, results: RefitResults) -> Check:
    if len(results) < len(MODELS):
        raise NotAssessable("the other model could not be fitted")
    table = dic_table(results)
    common, random = table["DIC"]
    both = f"{number(common, 1)} with a common effect and {number(random, 1)} with random effects"
    favoured = "" if abs(common - random) < CLEAR_DIC else "random" if random < common else "common"
    used = fit.spec.model.effects
    if not favoured:
        verdict = f"a difference under {CLEAR_DIC:g} favours neither"
    else:
        verdict = f"that favours the {favoured}-effect{'s' * (favoured == 'random')} model"
        verdict += ", which was used" if favoured == used else ", which was not the one used"
    adequacy, fits_badly = _adequacy(fit)
    return Check(
        sentence=f"The DIC is {both}; {verdict}.{adequacy}",
        table=table,
        concern=fits_badly or (favoured, used) == ("random", "common"),
        details={"effects": effect_rows(fit, results)},
    )


def _adequacy(fit: Fit) -> tuple[str, bool]:
    """Participants' deviance has no expected value to be held against, so only aggregate studies count."""
    is_aggregate = fit.network.studies["format"].reindex(fit.studies.index) != "participants"
    if not is_aggregate.any():
        return "", False
    deviance, points = fit.studies.loc[is_aggregate, ["deviance", "data_points"]].sum()
    fits_badly = bool(chdtrc(points, deviance) < SIGNIFICANCE)
    whose = "The" if is_aggregate.all() else "The aggregate studies'"
    return (
        f" {whose} residual deviance is {number(deviance, 1)} on {points:,.0f} data points, "
        f"{'a poor' if fits_badly else 'an adequate'} fit."
    ), fits_badly
