"""What reports say, for each measure and model."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import crossnma_nb as cn
from crossnma_nb.report.contents import SECTIONS
from crossnma_nb.report.document import Document, Table
from crossnma_nb.report.formats import render
from crossnma_nb.report.outline import outline
from tests.report.reading import QUIET, analysis, arms, binary, part, prose, report, text_of, titles

slow = pytest.mark.validation


@pytest.fixture(scope="module")
def fit():
    return analysis(title="Pain").fit(**QUIET)


def test_sections_come_in_the_order_that_a_reviewer_expects(fit):
    assert titles(report(fit)) == [
        *("Summary", "Evidence", "Statistical methods", "Results", "Checks", "Diagnostics", "Appendix"),
        "PRISMA-NMA checklist",
    ]


def test_every_section_can_be_written_alone(fit):
    authored = {"rationale": "Why.", "funding": "None."}
    for name, section in SECTIONS.items():
        document = report(fit, sections=[name], **authored)
        assert titles(document)[0] == section.title
        assert "the full report" not in prose(document)


def test_sentences_follow_the_direction_of_benefit(fit):
    lower = prose(report(fit, short=True))
    higher = prose(report(analysis(better="higher").fit(**QUIET), short=True))
    assert re.search(r"better than with Placebo[^.]* for B \(OR 0\.3", lower)
    assert "B had the highest SUCRA" in lower
    assert re.search(r"worse than with Placebo[^.]* for A \(OR 0\.[56]", higher)
    assert "Placebo had the highest SUCRA" in higher
    assert not re.search(r"\bbest\b", lower + higher)


def test_an_interval_across_no_effect_is_left_open():
    table = binary().head(4).assign(events=[200, 198, 190, 194])
    text = prose(report(analysis(table).fit(**QUIET)))
    assert "allows either treatment to be the better" in text
    assert "SUCRA" not in text and "consistent" not in text


def test_numbers_needed_to_treat_match_the_risks():
    fitted = analysis(model={"effects": "common"}, baseline={"risk": 0.5}).fit(**QUIET)
    document = report(fitted, short=True, baseline_source="A registry.")
    odds = fitted.effects().loc["B", "median"]
    assert part(document, "nnt").frame.loc["B", "nnt"] == pytest.approx(1 / (0.5 - odds / (1 + odds)), rel=1e-3)
    assert "given as a risk of 0.5, with no uncertainty. Source: A registry." in prose(document)


def test_each_studys_effect_is_against_the_reference(fit):
    first = part(report(fit, sections=["evidence"]), "study-effects").frame.iloc[0]
    assert (first["study"], first["treatment"], first["versus"]) == ("S0", "A", "Placebo")
    assert first["estimate"] == pytest.approx((150.5 / 250.5) / (200.5 / 200.5))


def test_the_cross_design_example_reports_its_whole_model(example_fit):
    fitted = example_fit("relapse")
    document = report(fitted)
    text = prose(document)
    for phrase in ("Bernoulli likelihood", "centred at 40", "adjust1", "from seed 1", "look better than it is"):
        assert phrase in text
    assert "less favourably at higher values" in text
    assert set(part(document, "priors").frame["Prior"]) >= set(fitted.priors["prior"])
    assert (
        part(document, "bias-probabilities").frame["probability"].to_dict()
        == fitted.studies["bias_probability"].to_dict()
    )
    for figure in ("covariates", "regression-1", "densities", "baselines", "league-RD", "prior-posterior", "weights"):
        assert part(document, figure).alt


CONTINUOUS = arms().drop(columns=["events", "exposure"])
MIXED = binary().assign(design=["nrs"] * 2 + ["rct"] * 10, rob=["high"] * 4 + ["low"] * 8)
CONTRASTS = binary()[["study", "treatment"]].assign(diff=[None, -0.5] * 6, se_diff=[None, 0.2] * 6)
MODELS = [
    (binary(), "RR", {}, "log link, no risk exceeding 1"),
    (CONTINUOUS, "SMD", {"model": {"hedges": True}}, "with Hedges' small-sample correction"),
    (MIXED, "OR", {"bias": {"method": "prior", "weight": 0.5}}, "divided by a weight of 0.5"),
    *(
        pytest.param(*case, marks=slow)
        for case in [
            (CONTINUOUS, "MD", {}, "standard error taken as known"),
            (arms().drop(columns=["mean", "sd"]), "IRR", {}, "offset by its time at risk"),
            (binary().assign(time=2), "HR", {"baseline": {"time": 1}}, "complementary log-log"),
            (CONTRASTS, "OR", {}, "Reported contrasts had a normal likelihood"),
            (MIXED, "OR", {"bias": {"method": "naive"}}, "1 is non-randomised, with no adjustment"),
            (MIXED, "OR", {"bias": {"method": "rct_only"}}, "Only randomised trials were analysed"),
            (MIXED, "OR", {"bias": {"method": "adjust1", "form": "both"}}, "multiplied by a factor, and shifted"),
            (MIXED, "OR", {"bias": {"method": "adjust1", "covariate": "age"}}, "logistic regression on age"),
            (MIXED, "OR", {"bias": {"method": "adjust2", "weight": 0.5}}, "beta prior with mean 0.5"),
            (
                MIXED,
                "OR",
                {"bias": {"method": "adjust2"}, "model": {"effects": "common"}},
                "a bias times its probability",
            ),
            (binary(), "OR", {"regression": {"covariates": ["age"]}}, "between studies only"),
            (binary(), "OR", {"regression": {"covariates": ["baseline_risk"]}}, "modelled, not observed"),
            (
                binary().assign(age_sd=5),
                "OR",
                {
                    "regression": {"covariates": ["age"], "integrate": True, "points": 8},
                    "priors": {"slope": "normal(0, 0.05)"},
                    "sampling": {"max_draws": 50},
                },
                "averaged over 8 quasi-random points",
            ),
            (
                binary().assign(sex=["f"] * 2 + ["m"] * 4 + ["f"] * 4 + ["m"] * 2),
                "OR",
                {"regression": {"covariates": ["sex"]}},
                "50% sex=m",
            ),
        ]
    ),
]


@pytest.mark.filterwarnings("ignore::crossnma_nb.errors.ConvergenceWarning")
@pytest.mark.parametrize(
    ("table", "measure", "options", "phrase"), MODELS, ids=lambda case: case if isinstance(case, str) else ""
)
def test_methods_describe_the_model_that_was_fitted(table, measure, options, phrase):
    text = prose(report(analysis(table, measure, **options).fit(**QUIET)))
    assert phrase in text
    assert not re.search(r"\bnan\b|\bNone\b|  | \.|\.\.", text)


@slow
def test_participants_times_to_an_event_are_described(example_fit):
    assert "piecewise-constant baseline hazard" in prose(report(example_fit("survival")))


def test_prisma_links_what_is_there_and_admits_what_is_not(fit):
    document = report(fit, search="MEDLINE")
    [table] = [block for block in outline(document)["blocks"] if block.get("id") == "prisma-items"]
    where = {row[0][0]["text"]: row[2][0] for row in table["rows"]}
    assert len(where) == 32
    assert (where["8"]["target"], where["S3"]["target"]) == ("search", "network")
    assert (where["27"]["text"], where["S5"]["text"]) == ("Not supplied", "Not in this report")


def test_named_checks_run_once_and_the_others_are_declared(fit, tmp_path):
    own = replace(fit, checks={}, analysis=fit.analysis.with_options(checks={"run": ["funnel"]}))
    text = prose(report(own, checks=None, sections=["checks"]))
    assert list(own.checks) == ["funnel"]
    assert re.search("not run.*Node-splitting", text)
    reopened = cn.load_fit(own.save(tmp_path / "fit.crossnma"))
    held = reopened.checks["funnel"]
    assert prose(report(reopened, checks=None, sections=["checks"])) == text
    assert reopened.checks["funnel"] is held


@slow
def test_by_default_every_check_that_applies_is_reported(fit):
    own = replace(fit, checks={})
    document = report(own, checks=None)
    assert part(document, "check-node_split") and part(document, "check-leave_one_out")
    assert "not run" not in prose(document)


def test_several_outcomes_have_a_section_each_and_a_table_together(fit):
    harm = analysis(binary(names=("Placebo", "B", "C")), better="higher", report={"outcome": "Sleep"}).fit(**QUIET)
    document = report([fit, harm], funding="None.")
    assert titles(document) == ["Summary of all outcomes", "Pain", "Sleep", "Discussion", "PRISMA-NMA checklist"]
    table = part(document, "outcomes-table").frame
    assert table.loc["B", "median 1"] == fit.effects().loc["B", "median"]
    assert table.loc["B", "median 2"] == harm.effects().loc["B", "median"]
    assert np.isnan(table.loc["C", "median 1"])
    assert "Sleep: OR against Placebo" in text_of(render(document, "html"), "html")


def test_a_long_table_is_cut_in_print_and_whole_in_the_workbook():
    frame = pd.DataFrame({"name": [f"row {n}" for n in range(9)]})
    tables = [Table("long", "Long", frame, most_rows=3), Table("extra", "Extra", frame + "!", supplement=True)]
    page, book = (text_of(render(Document("T", tables), format), format) for format in ("html", "xlsx"))
    assert "The first 3 of 9 rows" in page and "row 3" not in page and "Extra" not in page
    assert "row 8\n" in book and "row 8!" in book


@pytest.mark.parametrize(("rows", "shown"), [(600, 300), (601, 30)])
def test_a_table_that_would_be_mostly_cut_takes_one_page(rows, shown):
    (block,) = outline(Document("T", [Table("long", "Long", pd.DataFrame({"n": range(rows)}))]))["blocks"]
    assert len(block["rows"]) == shown
    assert block["footnote"][0]["text"].startswith(f"The first {shown} of {rows} rows")


def test_a_sheet_says_if_it_cannot_hold_a_table(monkeypatch):
    monkeypatch.setattr("crossnma_nb.report.workbook._MOST_ROWS", 3)
    table = Table("long", "Long", pd.DataFrame({"n": range(9)}))
    assert "only the first 3 of 9 rows" in text_of(render(Document("T", [table]), "xlsx"), "xlsx")


@slow
@pytest.mark.filterwarnings("ignore::crossnma_nb.errors.ConvergenceWarning")
def test_a_large_network_says_what_it_shortens():
    from benchmarks.networks import simulate_trials

    fitted = analysis(simulate_trials(200, 70).aggregate, sampling={"max_draws": 100}).fit(**QUIET)
    document = report(fitted, checks=["model_fit"])
    page = text_of(render(document, "html"), "html")
    assert "only the 20 that change or move most are drawn" in page
    assert len(part(document, "figure-check-model_fit").pages) == 1
    assert "Of the 70 treatments, only the reference and the 19 most studied are drawn" in page
    assert len(part(document, "pairs-natural").frame) == 70 * 69
