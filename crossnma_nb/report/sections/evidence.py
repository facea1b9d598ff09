"""The evidence: the network, each study, risk of bias, covariates, and what was left out."""

from collections.abc import Iterator

import pandas as pd

from crossnma_nb import plots
from crossnma_nb.data import covariate_table, describe, design_table
from crossnma_nb.formatting import count, counted
from crossnma_nb.model.observed import observed_contrasts
from crossnma_nb.report.document import Block, Bullets, Column, Figure, Interval, Paragraph, Section, See, Table
from crossnma_nb.report.sections.outcome import Outcome
from crossnma_nb.report.sections.wording import DESIGNS, FORMATS, RATING_LABELS, capital, in_prose, sentences
from crossnma_nb.results.summaries import exponentiated

_Z95 = 1.959964
_MOST_PLOTTED = 100  # studies' effects, or comparisons
_MOST_NODES = 60
_ARM_HEADERS = {
    "events": "Events",
    "n": "Participants",
    "mean": "Mean",
    "sd": "SD",
    "se": "SE",
    "exposure": "Time at risk",
    "time": "Follow-up",
    "diff": "Contrast",
    "se_diff": "SE of contrast",
}


def write(outcome: Outcome) -> Iterator[Block]:
    yield Section("geometry", "The network", list(_network(outcome)))
    yield Section("studies", "The studies", [_characteristics(outcome), _arms(outcome), *_study_effects(outcome)])
    yield Section("risk-of-bias", "Risk of bias", list(_risk_of_bias(outcome)))
    if outcome.is_network or len(outcome.fit.network.covariate_means.columns):
        yield Section("transitivity", "Covariates by comparison", list(_covariates(outcome)))
    notes = outcome.fit.network.notes
    none = Paragraph("No study, arm or participant in the data was left out or merged.")
    yield Section("notes", "Exclusions, merges and assumptions", [Bullets(notes) if notes else none])


def _network(outcome: Outcome) -> Iterator[Block]:
    network, treatments, comparisons = outcome.fit.network, outcome.treatments, outcome.comparisons
    lone = int((comparisons["studies"] == 1).sum())
    single = f"Of the direct comparisons, {counted(lone, 'rests', 'rest')} on a single study."
    yield Paragraph(sentences(describe(network), single if lone and outcome.is_network else ""))
    nodes, edges, shortened = treatments, comparisons, ""
    if len(treatments) > _MOST_NODES:
        nodes, shortened = treatments[treatments.index.isin(outcome.drawn)], outcome.shortened
        edges = comparisons[comparisons[["treatment", "versus"]].isin(outcome.drawn).all(axis=1)]
    alt = f"A graph of {len(nodes)} treatments, joined by {counted(len(edges), 'direct comparison')}."
    yield Figure("network", f"The network of evidence.{shortened}", plots.network(nodes, edges), alt)
    unknown = "A dash marks a total that some study does not report." * bool(treatments.isna().any(axis=None))
    columns = [Column("treatment", "Treatment"), *(Column(n, capital(n), count) for n in treatments)]
    yield Table("by-treatment", "Evidence by treatment.", treatments, columns, unknown)
    headers = {"treatment": "Treatment", "versus": "Against", "studies": "Studies", "participants": "Participants"}
    extra = {"nrs": "Non-randomised", "participant_studies": "With participant data", "high": "High risk of bias"}
    headers |= {name: header for name, header in extra.items() if comparisons[name].any()}
    columns = [Column(n, header, count if n == "participants" else None) for n, header in headers.items()]
    is_recounted = comparisons["studies"].sum() > len(network.studies)
    note = "A study with more than two arms counts in each of its comparisons." if is_recounted else ""
    yield Table("by-comparison", "Evidence by direct comparison.", comparisons, columns, note, most_rows=150)
    if len(designs := design_table(network)) > 1:
        columns = [
            Column("design", "Design", DESIGNS.__getitem__),
            Column("format", "Data", FORMATS.__getitem__),
            Column("studies", "Studies"),
            Column("participants", "Participants", count),
        ]
        yield Table("by-design", "Evidence by design and format.", designs, columns)


def _characteristics(outcome: Outcome) -> Table:
    network = outcome.fit.network
    studies, arms = network.studies, network.arms.groupby("study")
    frame = pd.DataFrame(
        {
            "Design": studies["design"].map(DESIGNS),
            "Data": studies["format"].map(FORMATS),
            "Arms": arms.size(),
            "Participants": arms["n"].sum().where(arms["n"].count() == arms.size()),
        },
        studies.index,
    )
    for name, header in (("rob", "Risk of bias"), ("indirectness", "Indirectness")):
        if (studies[name] != "").any():
            frame[header] = studies[name].map(RATING_LABELS)
    for name, rows in covariate_table(network).groupby("covariate", sort=False):
        frame[f"Mean {name}"] = rows.set_index("study")["mean"]
    columns = [Column(name, format=count if name == "Participants" else None) for name in frame]
    is_alike = len(frame) > 10 and len(frame.columns) == 4 and frame[["Design", "Data"]].nunique().max() == 1
    return Table("characteristics", "The studies.", frame.rename_axis("Study"), columns, supplement=is_alike)


def _arms(outcome: Outcome) -> Table:
    network = outcome.fit.network
    arms = network.arms[["study", "treatment", *_ARM_HEADERS]].dropna(axis=1, how="all").reset_index(drop=True)
    columns = [Column("study", "Study"), Column("treatment", "Treatment")]
    columns += [Column(n, _ARM_HEADERS[n], count if n in ("events", "n") else None) for n in arms.columns[2:]]
    note = sentences(
        "Studies with participant data are shown by their arms' totals."
        * bool((network.studies["format"] == "participants").any()),
        f"A contrast is the {outcome.fit.measure.link_name} against the study's arm that has none; the SE "
        "beside that arm is its own." * ("diff" in arms),
    )
    return Table("arms", "The data of each study.", arms, columns, note)


def _study_effects(outcome: Outcome) -> Iterator[Block]:
    fit = outcome.fit
    pairs = outcome.oriented(observed_contrasts(fit.network, fit.spec.model.hedges))
    shown = exponentiated if fit.measure.is_ratio else pd.Series
    for name, sign in (("estimate", 0), ("lower", -1), ("upper", 1)):
        pairs[name] = shown(pairs["effect"] + sign * _Z95 * pairs["se"])
    caption = sentences(
        f"Each study's own {fit.measure.name}, unadjusted, with its 95% confidence interval.",
        outcome.direction("the first treatment named"),
        "For this display alone, half an event is added to each count." * ("events" in outcome.treatments),
    )
    is_plotted = len(pairs) <= _MOST_PLOTTED
    if is_plotted:
        groups = pairs["treatment"] + " against " + pairs["versus"]
        rows = pairs.assign(label=pairs["study"], median=pairs["estimate"], group=groups)
        drawing = plots.forest_pages(rows, heading="Estimate (95% CI)", **fit.plot.axis())
        yield Figure("study-forest", caption, drawing, "A forest plot of the studies, grouped by comparison.")
    columns: list[Column | Interval] = [
        *(Column("study", "Study"), Column("treatment", "Treatment"), Column("versus", "Against")),
        Interval(f"{capital(fit.measure.name)} (95% CI)", "estimate"),
    ]
    yield Table("study-effects", caption, pairs, columns, supplement=is_plotted)


def _risk_of_bias(outcome: Outcome) -> Iterator[Block]:
    ratings = outcome.fit.network.studies["rob"]
    if (ratings == "").all():
        yield Paragraph("The data give no risk-of-bias ratings, so the risk of bias is not assessable here.")
        return
    tally = [
        f"{label.lower()} in {counted(number, 'study', 'studies')}"
        for rating, label in RATING_LABELS.items()
        if (number := int((ratings == rating).sum()))
    ]
    high = ratings.index[ratings == "high"]
    named = f" At high risk: {in_prose(high, 15)}." if len(high) else ""
    yield Paragraph([f"The risk of bias was {in_prose(tally)}", See("characteristics"), f".{named}"])


def _covariates(outcome: Outcome) -> Iterator[Block]:
    names = outcome.fit.network.covariate_means.columns
    assumption = (
        "Indirect comparison assumes transitivity: that whatever modifies the effects is distributed alike "
        "across the comparisons, or is adjusted for."
    ) * outcome.is_network
    if not len(names):
        yield Paragraph(f"{assumption} This is not assessable here, because the analysis names no covariates.")
        return
    means = covariate_table(outcome.fit.network).groupby("covariate", sort=False)["mean"].agg(["min", "max"])
    yield Paragraph(sentences(assumption, f"The studies' means are compared for {in_prose(names)}."))
    if len(outcome.comparisons) * len(names) <= 3 * _MOST_PLOTTED:
        drawing = outcome.fit.plot.covariates(pages=True)
        alt = f"The studies' means of {in_prose(names)}, in a row for each comparison."
        yield Figure("covariates", "The studies' mean covariates, by comparison.", drawing, alt)
    else:
        columns = [Column("covariate", "Covariate"), Column("min", "Lowest mean"), Column("max", "Highest mean")]
        note = "There are too many comparisons to draw; fit.plot.covariates(pages=True) draws them all."
        yield Table("covariates", "The range of the studies' mean covariates.", means, columns, note)
