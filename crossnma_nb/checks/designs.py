"""Ways of combining randomised and non-randomised studies, side by side and along a range of weights."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crossnma_nb.checks.changes import (
    CHANGES,
    as_printed,
    every_pair,
    fragile,
    new_best,
    no_change,
    sides,
    verdicts,
    what_changes,
)
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.refits import Refit, RefitResults, Refits, refit_spec
from crossnma_nb.checks.tables import as_measure, comparison_names
from crossnma_nb.data.network import Network
from crossnma_nb.formatting import listed
from crossnma_nb.model.options import BASELINE_RISK, Bias
from crossnma_nb.model.validation import data_problems
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

METHODS = {
    "rct_only": "Randomised trials only",
    "naive": "Naive pooling",
    "prior": "Non-randomised as a prior",
    "adjust1": "Bias model adjust1",
    "adjust2": "Bias model adjust2",
}
WEIGHTS = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)


def has_nrs(fit: Fit) -> bool:
    return fit.spec.bias.drops_nrs or bool((fit.network.studies["design"] == "nrs").any())


def applies(fit: Fit) -> bool:
    return has_nrs(fit) or fit.spec.bias.adjusts


def _options(fit: Fit, method: Any) -> Bias:
    """The author's options under the author's method, and the defaults under the others."""
    own = fit.spec.bias
    if method == own.method and not own.drops_nrs:
        return own
    if method == own.method == "prior":
        return own.replace(weight=None)
    if method == "prior":
        return Bias(method=method, nrs_covariates=BASELINE_RISK not in fit.spec.regression.covariates)
    return Bias(method=method, covariate=own.covariate if method.startswith("adjust") else None)


def _refit(fit: Fit, whole: Network, label: str, bias: Bias) -> Refit:
    own, nrs = fit.spec.bias, frozenset(whole.studies.index[whole.studies["design"] == "nrs"])
    if (bias.drops_nrs and own.drops_nrs) or (bias.method, own.method) == ("naive", None):
        return Refit(label, refit_spec(fit))
    if bias.drops_nrs:
        return Refit(label, refit_spec(fit, Bias(method="naive")), nrs)
    return Refit(label, refit_spec(fit, bias), all_designs=own.drops_nrs)


def _require_both_designs(whole: Network) -> None:
    if whole.studies["design"].nunique() < 2:
        raise NotAssessable(f"{'every' if (whole.studies['design'] == 'rct').all() else 'no'} study is randomised")


def _is_own(fit: Fit, method: str) -> bool:
    return method == ("rct_only" if fit.spec.bias.drops_nrs else fit.spec.bias.method or "naive")


def _methods(fit: Fit, whole: Network) -> list[str]:
    mixed = whole.studies["design"].nunique() > 1
    return [
        method
        for method in METHODS
        if (mixed or method not in ("rct_only", "prior"))
        and not any(data_problems(whole, refit_spec(fit, _options(fit, method))))
    ]


def method_refits(fit: Fit, whole: Network) -> Refits:
    others = [method for method in _methods(fit, whole) if not _is_own(fit, method)]
    if not others:
        raise NotAssessable("the studies have one design and no risk-of-bias ratings")
    return {METHODS[name]: _refit(fit, whole, f"by the method {name}", _options(fit, name)) for name in others}


def conclude_methods(fit: Fit, results: RefitResults) -> Check:
    own = next(name for method, name in METHODS.items() if _is_own(fit, method))
    check = what_changes(fit, results, "Under the other ways of handling design and bias", main=f"{own} (main)")
    if fit.spec.bias.adjusts or (fit.network.studies["rob"] != "").any():
        return check
    note = "Designs side by side: adjust1 and adjust2 are not assessable without risk-of-bias ratings."
    return check if METHODS["adjust1"] in results else replace(check, notes=(note,))


def weight_refits(fit: Fit, whole: Network) -> Refits:
    _require_both_designs(whole)
    bias = _options(fit, "prior")
    own = 1.0 if bias.weight is None else bias.weight
    # The weight in use keeps its options as they are, so that its fit is shared with the other checks.
    return {
        weight: _refit(fit, whole, f"at weight {weight:g}", bias if weight == own else bias.replace(weight=weight))
        for weight in sorted({*WEIGHTS, own})
    }


def _tipping_points(curves: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Where a limit passes no effect, between weights whose intervals clearly lie differently."""
    for (treatment, versus), curve in curves.groupby(["treatment", "versus"], sort=False):
        clear = curve.assign(side=sides(curve))[curve["converged"]].dropna(subset="side")
        for step in np.flatnonzero(np.diff(clear["side"])):
            before, after = clear.iloc[step], clear.iloc[step + 1]
            span = curve[curve["weight"].between(before["weight"], after["weight"])]
            for side, change in ((before["side"], "includes"), (after["side"], "excludes")):
                if side:
                    limit, weight = (span["lower" if side > 0 else "upper"].to_numpy(), span["weight"].to_numpy())
                    at = np.flatnonzero(np.diff(limit > 0))[0]
                    tip = weight[at] + np.diff(weight)[at] * limit[at] / (limit[at] - limit[at + 1])
                    yield {"treatment": treatment, "versus": versus, "weight": tip, "then": f"{change} no effect"}


def _weight_sentence(fit: Fit, curves: pd.DataFrame, tips: pd.DataFrame, results: RefitResults) -> tuple[str, bool]:
    """Tipping points against the reference; other changes from one end of the range to the other; the top rank."""
    low, high = min(results), max(results)
    before, after = every_pair(results[low]), every_pair(results[high])
    shared = before.index.intersection(after.index)
    ends = shared.to_frame(index=False).assign(change=verdicts(before.loc[shared], after.loc[shared]))
    is_settled = results[low].converged and results[high].converged
    ends = ends[is_settled & ends["change"].isin(CHANGES) & ~comparison_names(ends).isin(comparison_names(tips))]
    clauses = []
    if len(tips):
        tipping = (
            f"{row.treatment} vs {row.versus} {row.then} from about {row.weight:.2f}" for row in tips.itertuples()
        )
        clauses.append(f"the 95% interval of {listed(tipping, 5)}")
    for change, rows in ends.groupby("change", sort=False):
        now = str(change).removeprefix("now ")
        clauses.append(
            f"the 95% interval {now} at {high:g}, and not at {low:g}, for {listed(comparison_names(rows), 5)}"
        )
    sentence = f"As the weight of non-randomised evidence runs from {low:g} to {high:g}, "
    sentence += f"{'; '.join(clauses) or no_change(fit)}."
    varies = as_printed(curves)[curves["converged"]].groupby(comparison_names(curves)).nunique() > 1
    if len(near := varies.index[varies].difference([*comparison_names(tips), *comparison_names(ends)])):
        sentence += f" {fragile(near)}."
    moves = [(weight, name) for weight in sorted(results) if (name := new_best(results[low], results[weight]))]
    if moves:
        sentence += " By a weight of {:g} the top rank has moved to {}.".format(*moves[0])
    return sentence, bool(clauses or moves)


def conclude_weights(fit: Fit, results: RefitResults) -> Check:
    curves = pd.concat(
        result.effects.reset_index().assign(weight=weight, versus=result.versus, converged=result.converged)
        for weight, result in results.items()
        if result.versus == fit.reference
    ).reset_index(drop=True)
    if curves["weight"].nunique() < 2:
        raise NotAssessable("fewer than two weights could be fitted")
    tips = pd.DataFrame(list(_tipping_points(curves)), columns=["treatment", "versus", "weight", "then"])
    table = curves[["weight", "treatment", "versus"]].join(as_measure(fit, curves[INTERVAL])).join(curves["converged"])
    best = pd.DataFrame({"weight": list(results), "best": [each.ranks.index[0] for each in results.values()]})
    usable = {weight: results[weight] for weight in curves["weight"].unique()}
    sentence, concern = _weight_sentence(fit, curves, tips, usable)
    if 0.0 in results and 0.0 not in usable:
        sentence += f" At 0 there is no estimate against {fit.reference}, which no trial has."
    elif 0.0 in results and len(only := table["treatment"][~table["treatment"].isin(results[0.0].ranks.index)]):
        sentence += f" At 0 there is no estimate for {listed(only.unique())}."
    return Check(sentence=sentence, table=table, concern=concern, details={"tips": tips, "best": best})
