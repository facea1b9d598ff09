"""`fit.plot.check`: each check's plot, from its tables."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from crossnma_nb import plots
from crossnma_nb.checks.changes import CHANGES
from crossnma_nb.checks.check import Check
from crossnma_nb.checks.cinema import DOMAINS
from crossnma_nb.checks.tables import SIGNIFICANCE, comparison_names, interval_columns, p_clause
from crossnma_nb.errors import InputError
from crossnma_nb.plots.marks import mark_not_converged
from crossnma_nb.plots.ratings import ratings, ratings_pages
from crossnma_nb.plots.scatter import surprises
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.checks.comparison import Comparison
    from crossnma_nb.fit import Fit

MOST_ARMS = 12  # of those with the largest integration errors
MOST_OTHER_PAIRS = 6  # of those not against the reference whose conclusion changes
MOST_SHOWN = 3  # of the refits that leave out a study, for each estimate


def _axis(fit: Fit) -> dict[str, Any]:
    is_ratio = fit.measure.is_ratio
    return {"axis_label": fit.measure.name.capitalize(), "log": is_ratio, "null": float(is_ratio)}


def _forest(fit: Fit, rows: pd.DataFrame, pages: bool) -> Any:
    sides = ("Favours the first", "Favours the second")
    draw: Callable[..., Any] = plots.forest_pages if pages else plots.forest
    favours = sides if fit.spec.model.better == "lower" else sides[::-1]
    return draw(rows, favours=favours, heading="Estimate (95% interval)", **_axis(fit))


def _splits(fit: Fit, check: Check, pages: bool) -> Any:
    table = check.table
    notes = table["p"].map(p_clause).where(table["p"].notna(), "not assessable")
    notes = notes.where(table["converged"], "not converged")
    parts = [
        table[interval_columns(part)]
        .set_axis(INTERVAL, axis=1)
        .assign(label=comparison_names(table), series=part.capitalize(), note=notes if part == "indirect" else "")
        for part in ("direct", "indirect", "network")
    ]
    return _forest(fit, pd.concat(parts).sort_index(kind="stable").reset_index(drop=True), pages)


def _analyses(fit: Fit, effects: pd.DataFrame, table: pd.DataFrame, pages: bool) -> Any:
    """A block for each comparison, with a colour for each analysis."""
    rows = effects.assign(label=comparison_names(effects), series=effects["analysis"])
    notes = rows.get("change", pd.Series("", rows.index))
    converged = rows["analysis"].map(table.set_index("analysis")["converged"])
    rows["note"] = notes.replace(list(CHANGES), "changed").where(converged, "not converged")
    return _forest(fit, rows.iloc[np.argsort(pd.factorize(rows["label"])[0], kind="stable")], pages)


def _side_by_side(fit: Fit, check: Check, pages: bool) -> Any:
    return _analyses(fit, check.details["effects"], check.table, pages)


def _left_out(fit: Fit, check: Check, pages: bool) -> Any:
    """Under each estimate, the refits that change its conclusion or move it most."""
    effects = check.details["effects"]
    effects = effects.assign(group=comparison_names(effects), changed=effects["change"].isin(CHANGES))
    in_main = effects.loc[effects["analysis"] == check.table["analysis"].iloc[0], "group"]
    effects = effects[effects["group"].isin(in_main.head(len(fit.treatments) - 1 + MOST_OTHER_PAIRS))]
    is_main = effects["analysis"] == check.table["analysis"].iloc[0]
    others = effects[~is_main].assign(size=effects["shift"].abs()).sort_values(["changed", "size"], ascending=False)
    shown = others[others.groupby("group").cumcount() < MOST_SHOWN * (1 + others["changed"])]
    rows = pd.concat([effects[is_main].assign(series="All studies"), shown.assign(series="One study left out")])
    converged = rows["analysis"].map(check.table.set_index("analysis")["converged"])
    notes = rows["change"].where(rows["changed"], "").where(converged, "not converged")
    return _forest(fit, rows.assign(label=rows["analysis"], note=notes), pages)


def _outliers(fit: Fit, check: Check, pages: bool) -> Any:
    table = check.table.rename(columns={"study": "label", "outlier": "flagged"})
    tested, aggregate = table.dropna(subset="p"), table.dropna(subset="residual")
    distances = tested.assign(z=-ndtri(tested["p"].clip(lower=1e-300) / 2))
    figures = [surprises(distances, limit=-ndtri(SIGNIFICANCE / len(tested) / 2))] if len(tested) else []
    if len(aggregate):
        per_point = aggregate.assign(leverage=aggregate["leverage"] / aggregate["data_points"])
        figures.insert(0 if len(aggregate) == len(table) else 1, plots.leverage(per_point))
    return figures if pages else figures[0]


def _deviances(fit: Fit, check: Check, pages: bool) -> Figure:
    table = check.details["studies"].rename(columns={"study": "label"})
    # A participant study's deviance runs to thousands, so it is placed by the change alone.
    has_rows = table["label"].map(fit.network.studies["format"]) == "participants"
    arms = table["label"].map(fit.network.arms["study"].value_counts())
    offset = (table[["consistency", "unrelated"]].min(axis=1) - arms).where(has_rows, 0.0)
    points = table.assign(x=table["consistency"] - offset, y=table["unrelated"] - offset)
    remark = " A study with participant data is moved along the line, to its number of arms."
    return plots.deviance_against_deviance(points, remark if has_rows.any() else "")


def _weights(fit: Fit, check: Check, pages: bool) -> Figure:
    table, tips = (
        rows.rename(columns={"treatment": "panel", "weight": "x"}) for rows in (check.table, check.details["tips"])
    )
    axis = _axis(fit)
    y_label = f"{axis.pop('axis_label')} against {fit.reference}"
    return plots.curves(table, x_label="Weight of non-randomised evidence", y_label=y_label, marks=tips, **axis)


def _funnel(fit: Fit, check: Check, pages: bool) -> Figure:
    return plots.funnel(check.table.assign(comparison=comparison_names(check.table), effect=check.table["centred"]))


def _contributions(fit: Fit, check: Check, pages: bool) -> Any:
    draw: Callable[..., Any] = plots.contributions_pages if pages else plots.contributions
    return draw(check.details["studies"], fit.network.studies["rob"])


def _cinema(fit: Fit, check: Check, pages: bool) -> Any:
    table = check.table[list(DOMAINS)].rename(columns=DOMAINS).set_axis(comparison_names(check.table))
    return ratings_pages(table) if pages else ratings(table)


def _periods(fit: Fit, check: Check, pages: bool) -> Any:
    table = check.details["periods"]
    notes = table["period"].map({"early": "up to ", "late": "after "}) + table["cut"].map("{:g}".format)
    rows = table.assign(
        group=table["study"],
        label=comparison_names(table),
        series=table["period"].str.capitalize(),
        median=table["estimate"],
        note=notes,
    )
    return _forest(fit, rows, pages)


def _integration_errors(fit: Fit, check: Check, pages: bool) -> Figure:
    rows = check.table.head(MOST_ARMS)
    return plots.forest(
        (100 * rows[INTERVAL]).round(2).assign(label=rows["study"] + ", " + rows["treatment"]),
        axis_label="Integration error, % of the arm's standard error",
        log=False,
        null=0,
    )


# A check that is not here, and has `details["effects"]`, is drawn side by side.
PLOTS: dict[str, Callable[[Fit, Check, bool], Any]] = {
    "outliers": _outliers,
    "node_split": _splits,
    "unrelated_means": _deviances,
    "back_calculation": _splits,
    "proportional_hazards": _periods,
    "integration_points": _integration_errors,
    "nrs_weight": _weights,
    "leave_one_out": _left_out,
    "funnel": _funnel,
    "contributions": _contributions,
    "cinema": _cinema,
}


def _finished(drawn: Any, pages: bool, converged: bool) -> Any:
    figures = drawn if isinstance(drawn, list) else [drawn]
    if not converged:
        for figure in figures:
            mark_not_converged(figure)
    return figures if pages else figures[0]


def check_plot(fit: Fit, check: Check, *, pages: bool = False) -> Any:
    """One check's figure or, with `pages=True`, a list of page-high figures."""
    if not check.assessable:
        raise InputError(f"There is nothing to plot. {check.sentence}")
    draw = PLOTS.get(check.name, _side_by_side)
    # Forests name their unconverged rows, and `fit.plot` marks an unconverged fit.
    is_marked = draw in (_splits, _side_by_side, _left_out) or not fit.converged
    return _finished(draw(fit, check, pages), pages, check.converged or is_marked)


def comparison_plot(comparison: Comparison, *, pages: bool = False) -> Any:
    """The effects of several fits in one forest plot."""
    return _analyses(next(iter(comparison.fits.values())), comparison.effects, comparison.table, pages)
