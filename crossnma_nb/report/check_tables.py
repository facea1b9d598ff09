"""The tables of each check, as a report shows them. The workbook gets their frames in full."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from crossnma_nb.checks.check import Check
from crossnma_nb.checks.cinema import DOMAINS
from crossnma_nb.checks.tables import comparison_names, interval_columns
from crossnma_nb.formatting import count, number, p_value, percent
from crossnma_nb.report.document import Column, Interval, Table
from crossnma_nb.report.sections.wording import decimals
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

type Columns = Sequence[Column | Interval]

MOST_ROWS = 105  # every pair of 15 treatments; the workbook has the rest
MOST_LISTED = 3  # of the comparisons that contribute to an estimate
_ONE_DECIMAL = decimals(1)
_COMPARISON = Column("comparison", "Comparison")
_P = Column("p", "p", p_value)
DEVIANCE_COLUMNS = (
    Column("residual_deviance", "Residual deviance", _ONE_DECIMAL),
    Column("data_points", "Data points", count),
    *(Column(name, name, _ONE_DECIMAL) for name in ("pD", "DIC")),
)


def _share(value: float) -> str:
    return percent(round(value, 9))


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def _interval(name: str, header: str) -> Interval:
    return Interval(header, *interval_columns(name))


def _table(
    check: Check, caption: str, frame: pd.DataFrame, columns: Columns, part: str = "", footnote: str = ""
) -> Table:
    if "versus" in frame:
        frame = frame.assign(comparison=comparison_names(frame))
    if "tau" in frame and frame["tau"].notna().any():
        columns = [*columns, _interval("tau", "Tau")]
    if "converged" in frame and not frame["converged"].all():
        columns = [*columns, Column("converged", "Converged", _yes)]
    return Table(f"table-check-{check.name}{part and '-'}{part}", caption, frame, columns, footnote, MOST_ROWS)


def _supplement(check: Check, caption: str, frame: pd.DataFrame, part: str) -> Table:
    return Table(f"table-check-{check.name}-{part}", caption, frame, supplement=True)


def _measure(fit: Fit) -> str:
    return f"{fit.measure.name.capitalize()}s, as medians with 95% intervals"


def _fit_tables(fit: Fit, check: Check) -> Iterator[Table]:
    yield _table(check, "The fit of each model.", check.table, [Column("analysis", "Model"), *DEVIANCE_COLUMNS])


def _outlier_tables(fit: Fit, check: Check) -> Iterator[Table]:
    columns: Columns = [
        Column("study", "Study"),
        Column("data_points", "Data points", count),
        Column("deviance", "Residual deviance", _ONE_DECIMAL),
        Column("leverage", "Leverage", _ONE_DECIMAL),
        _P,
        Column("outlier", "Outlier", _yes),
    ]
    footnote = "p is against the other studies' prediction, and is missing where they make none."
    yield _table(check, "Each study's fit, the most surprising first.", check.table, columns, footnote=footnote)


def _split_tables(fit: Fit, check: Check) -> Iterator[Table]:
    parts = [_interval(part, part.capitalize()) for part in ("direct", "indirect", "network")]
    columns: Columns = [_COMPARISON, Column("studies", "Studies", count), *parts, _P]
    table = check.table.sort_values("p", kind="stable") if len(check.table) > MOST_ROWS else check.table
    order = ", the smallest p first" * (len(table) > MOST_ROWS)
    yield _table(check, f"Direct against indirect evidence{order}. {_measure(fit)}.", table, columns)


def change_tables(fit: Fit, check: Check) -> Iterator[Table]:
    """For a check made by `what_changes`."""
    near = check.table["borderline"].map(lambda names: names and f"borderline: {names}")
    changes = (check.table["changes"] + "; " + near).str.removeprefix("; ").str.removesuffix("; ")
    table = check.table.assign(changes=changes.replace("", "none"))
    table.loc[0, ["changes", "largest_shift"]] = None  # the main analysis
    if is_cut := len(table) > MOST_ROWS:
        moves = pd.DataFrame({"changed": check.table["changes"] != "", "size": table["largest_shift"]}).iloc[1:]
        table = table.loc[[0, *moves.sort_values(["changed", "size"], ascending=False).index]]
    columns: Columns = [
        Column("analysis", "Analysis"),
        Column("changes", "Changed conclusions"),
        Column("largest_shift", "Largest shift", lambda shift: number(round(shift, 1), 1)),
        Column("best", "Ranked first"),
        *([Column("lost", "Not estimable")] if table["lost"].any() else []),
    ]
    footnote = (
        "A shift is the move in an effect's median, in posterior SDs of the main analysis; about 0.1 is Monte "
        "Carlo error."
    )
    caption = f"What changes from the main analysis{', the largest changes first' * is_cut}."
    yield _table(check, caption, table, columns, footnote=footnote)
    yield _supplement(check, f"{check.title}: every effect.", check.details["effects"], "all")


def _side_by_side(fit: Fit, check: Check, effects: pd.DataFrame, part: str) -> Table:
    """A row for each comparison, and a column for each analysis."""
    effects = effects.assign(comparison=comparison_names(effects)).set_index("comparison")
    parts = {
        name: rows[INTERVAL].set_axis(interval_columns(name), axis=1)
        for name, rows in effects.groupby("analysis", sort=False)
    }
    frame = pd.concat(parts.values(), axis=1).reset_index()
    return _table(check, f"{_measure(fit)}.", frame, [_COMPARISON, *(_interval(key, key) for key in parts)], part)


def _design_tables(fit: Fit, check: Check) -> Iterator[Table]:
    yield _side_by_side(fit, check, check.details["effects"], "effects")
    yield from change_tables(fit, check)


def _weight_tables(fit: Fit, check: Check) -> Iterator[Table]:
    names = check.table["weight"].map("Weight {:g}".format)
    yield _side_by_side(fit, check, check.table.assign(analysis=names), "")


def _funnel_tables(fit: Fit, check: Check) -> Iterator[Table]:
    names = {"effect": "Effect", "se": "Standard error", "centred": "Centred effect"}
    columns = [Column("study", "Study"), _COMPARISON, *(Column(*item, number) for item in names.items())]
    yield _table(check, f"The points of the funnel plot, as {fit.measure.link_name}s.", check.table, columns)


def _contribution_tables(fit: Fit, check: Check) -> Iterator[Table]:
    def largest(shares: pd.Series) -> str:
        top = shares[shares > 0.005].nlargest(MOST_LISTED)
        return "; ".join(f"{name} {_share(share)}" for name, share in top.items())

    table = check.table.assign(
        **{name: [largest(row) for _, row in check.details[name].iterrows()] for name in ("comparisons", "studies")}
    )
    optional = {"high": "High risk", "nrs": "Non-randomised"}
    columns: Columns = [
        Column("comparison", "Estimate"),
        Column("direct", "Direct", _share),
        Column("comparisons", "Leading comparisons"),
        Column("studies", "Leading studies"),
        *(Column(name, header, _share) for name, header in optional.items() if table[name].any()),
    ]
    yield _table(check, "What each estimate rests on.", table, columns)
    for name, kind in {"studies": "study", "comparisons": "direct comparison"}.items():
        yield _supplement(check, f"Each {kind}'s share of each estimate.", check.details[name].T, name)


def _cinema_tables(fit: Fit, check: Check) -> Iterator[Table]:
    def brief(words: str) -> str:
        return {"not assessable": "–", "no concerns": "none"}.get(words, words.removesuffix(" concerns"))

    columns: Columns = [
        _COMPARISON,
        Interval(fit.measure.name.capitalize()),
        *(Column(name, title, brief) for name, title in DOMAINS.items()),
    ]
    important = fit.analysis.checks.important_difference
    footnote = "A dash is not assessable."
    footnote += f" The clinically important {fit.measure.name} is {important:g}." if important else ""
    yield _table(check, "Suggested concerns, beside each estimate.", check.table, columns, footnote=footnote)
    columns = [Column("domain", "Domain"), Column("rule", "Rule")]
    yield _table(check, "The rules behind the suggestions.", check.details["rules"], columns, "rules")


def _hazard_tables(fit: Fit, check: Check) -> Iterator[Table]:
    columns: Columns = [
        Column("study", "Study"),
        Column("events", "Events", count),
        Column("chi_squared", "Chi-squared", _ONE_DECIMAL),
        Column("df", "Degrees of freedom", count),
        _P,
    ]
    yield _table(check, "Tests of proportional hazards.", check.table, columns)
    yield _supplement(check, "Early and late hazard ratios.", check.details["periods"], "periods")


def _point_tables(fit: Fit, check: Check) -> Iterator[Table]:
    yield _supplement(check, "Each arm's integration error, in its standard errors.", check.table, "arms")


TABLES: dict[str, Callable[[Fit, Check], Iterator[Table]]] = {
    "model_fit": _fit_tables,
    "outliers": _outlier_tables,
    "node_split": _split_tables,
    "unrelated_means": _fit_tables,
    "back_calculation": _split_tables,
    "proportional_hazards": _hazard_tables,
    "integration_points": _point_tables,
    "mean_covariates": _design_tables,
    "designs": _design_tables,
    "nrs_weight": _weight_tables,
    "funnel": _funnel_tables,
    "contributions": _contribution_tables,
    "cinema": _cinema_tables,
}
