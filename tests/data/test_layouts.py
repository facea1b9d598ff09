"""Other tools' layouts give the network that the plain long file gives."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossnma_nb.data import Data, read_network
from tests.data.support import BINARY, EXAMPLES, INPUTS, assert_same, notes

quickly = settings(max_examples=12, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def cattle():
    return read_network(Data(aggregate=EXAMPLES / "cattle.csv"), "OR")


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("gemtc.csv", "arm"),
        ("extraction_sheet.xlsx", "arm"),
        ("hu_arms.tsv", "study"),
        ("metainsight_wide.csv", "study"),
        ("winbugs.txt", "study"),
        ("cinema_pairs.csv", "pair of arms"),
    ],
)
def test_arm_layouts(cattle, name, layout):
    rename = dict(zip("12345", "ABCDE", strict=True)) if name == "winbugs.txt" else {}
    network = read_network(Data(aggregate=INPUTS / name, rename=rename), "OR")
    assert network.sources[0].layout == f"one row per {layout}"
    pd.testing.assert_frame_equal(network.arms.drop(columns="study"), cattle.arms.drop(columns="study"))
    assert [study.removeprefix("Trial").strip() for study in network.studies.index] == list(cattle.studies.index)


@pytest.mark.parametrize(("name", "rounding"), [("hu_contrasts.tsv", 0.0051), ("netmeta_pairwise.csv", 0.001)])
def test_contrast_layouts_hold_the_arms_log_odds_ratios(cattle, name, rounding):
    network, arms = read_network(Data(aggregate=INPUTS / name), "OR"), cattle.arms
    log_odds, variance = (np.log(arms.events / (arms.n - arms.events)), 1 / arms.events + 1 / (arms.n - arms.events))
    others = arms.study.duplicated()
    diff = log_odds - log_odds.groupby(arms.study).transform("first")
    se = np.sqrt(variance + variance.groupby(arms.study).transform("first"))
    np.testing.assert_allclose(network.arms["diff"], diff.where(others), atol=rounding)
    np.testing.assert_allclose(network.arms.se_diff[others], se[others], atol=rounding)
    assert network.arms.se_diff[0] == pytest.approx(np.sqrt(variance[0]), abs=rounding)
    assert set(network.studies.format) == {"contrasts"}


def test_hu_baselines_and_cinema_ratings():
    studies = read_network(Data(aggregate=INPUTS / "hu_contrasts.tsv"), "OR").studies
    assert studies.baseline["1"] == 0.45 and np.isnan(studies.baseline["9"])
    studies = read_network(Data(aggregate=INPUTS / "cinema_pairs.csv"), "OR").studies
    assert list(studies.rob[:3]) == ["unclear", "high", "low"] and set(studies.indirectness) == {"low"}


@pytest.mark.parametrize(
    "text",
    [
        "Study,T,N,R,covar.age\nS1,Placebo,100,30,1\nS1,Alpha,100,20,1\nS2,Placebo,120,36,2\nS2,Beta,121,18,2",
        "study,r..1.,n..1.,r..2.,n..2.,t..1.,t..2.,na..\nS1,30,100,20,100,Placebo,Alpha,2\n"
        "S2,36,120,18,121,Placebo,Beta,2",
        "list(ns=2, nt=3)\nt[,1]\tt[,2]\tr[,1]\tr[,2]\tn[,1]\tn[,2]\tna[]\t# Study\n"
        "Placebo Alpha 30 20 100 100 2 # S1\nPlacebo Beta 36 18 120 121 2 #S2\nEND\n",
        "Trial,Arm 1,Arm 1 events,Arm 1 N,Arm 2,Arm 2 events,Arm 2 N,N\nS1,Placebo,30,100,Alpha,20,100,200\n"
        "S2,Beta,18,121,Placebo,36,120,241",
        "studlab,treat1,treat2,TE,seTE,event1,n1,event2,n2,incr1\nS1,Alpha,Placebo,-0.5,0.3,20,100,30,100,0\n"
        "S2,Beta,Placebo,-0.9,0.3,18,121,36,120,0",
        "study,treatment,events,n\nS1,,,\n,Placebo,30,100\n,Alpha,20,100\nS2,,,\n,Placebo,36,120\n,Beta,18,121\n"
        "* from the protocol,,,",
    ],
)
def test_more_headers(files, text):
    assert_same(files.read(text), files.read(BINARY))


@pytest.mark.parametrize(
    "text",
    [
        "study,treatment,differences,se.diffs,var.arm1\nS,A,NA,NA,0.09\nS,B,-1,0.5,NA\nS,C,2,0.6,NA",
        "study,treatment,diff,std.err\nS,B,-1,0.5\nS,A,NA,0.3\nS,C,2,0.6",
        "studyc,trtc,y,se\nS,A,,0.3\nS,B,-1,0.5\nS,C,2,0.6",
        "t[,1] t[,2] t[,3] y[,2] y[,3] se[,2] se[,3] V[] na[]\nA B C -1 2 0.5 0.6 0.09 3 # S\nEND",
        "study,t1,t2,t3,y2,y3,se2,se3,V\nS,A,B,C,-1,2,0.5,0.6,0.09",
        "study,treatment,comparator,MD,se,baseline_variance\nS,B,A,-1,0.5,0.09\nS,C,A,2,0.6,0.09",
    ],
)
def test_three_arm_contrasts_of_each_tool(files, text):
    arms = files.read(text, "MD").arms
    np.testing.assert_array_equal(arms[["diff", "se_diff"]], [[np.nan, 0.3], [-1, 0.5], [2, 0.6]])


def test_layout_and_roles_can_be_overruled(files):
    text = "id,new,old,a,b,c,d\nS1,Alpha,Placebo,20,100,30,100\nS2,Beta,Placebo,18,121,36,120"
    roles = ["treatment.1", "treatment.2", "events.1", "n.1", "events.2", "n.2"]
    columns = dict(zip(roles, ["new", "old", "a", "b", "c", "d"], strict=True))
    network = files.read(text, layout="pairs", columns=columns)
    assert_same(network, files.read(BINARY))
    assert network.sources[0].columns == {"study": "id", **columns}


def test_one_authors_two_studies_stay_apart(files):
    network = files.read("Author,Year,trt,r,n\nLi,2001,A,1,9\nLi,2001,B,2,9\nLi,2005,A,3,9\nLi,2005,C,4,9")
    assert list(network.studies.index) == ["Li 2001", "Li 2005"]


def test_unnamed_studies_of_a_wide_file_are_numbered(files):
    network = files.read("t1,t2,r1,r2,n1,n2\nA,B,1,2,9,9\nA,C,3,4,9,9")
    assert list(network.studies.index) == ["1", "2"] and "numbered" in notes(network)


def random_arms(seed):
    random = np.random.default_rng(seed)
    rows = []
    for study in range(1, random.integers(3, 12)):
        others = random.choice(["Alpha", "Beta", "Dose 2", "Dose 10"], random.integers(1, 4), replace=False)
        age = float(random.integers(20, 70))
        for name in ["None", *others]:
            level, variance = random.normal(), random.uniform(0.05, 0.5)
            rows.append((f"Study {study}", name, random.integers(1, 40), random.integers(40, 90), age, level, variance))
    table = pd.DataFrame(rows, columns=["study", "treatment", "events", "n", "age", "level", "variance"])
    return table, table.sample(frac=1, random_state=random)


def as_wide(arms, roles):
    place = arms.groupby("study").cumcount() + 1
    wide = arms.assign(place=place).pivot(index=["study", "age"], columns="place", values=roles)
    return wide.set_axis([f"{role}.{place}" for role, place in wide.columns], axis=1)


def pairs_of(arms):
    return [pair for _, study in arms.groupby("study", sort=False) for pair in combinations(study.itertuples(), 2)]


@quickly
@given(st.integers(0, 10**6))
def test_layout_and_order_never_change_arms(seed):
    arms, shuffled = random_arms(seed)
    pairs = pd.DataFrame(
        [(a.study, a.age, a.treatment, a.events, a.n, b.treatment, b.events, b.n) for a, b in pairs_of(shuffled)],
        columns=["id", "covar.age", "t1", "r1", "n1", "t2", "r2", "n2"],
    )
    expected = read_network(Data(aggregate=arms), "OR", ["age"])
    assert expected.arms.events.sum() == arms.events.sum()
    for table in (shuffled, as_wide(shuffled, ["treatment", "events", "n"]), pairs):
        assert_same(read_network(Data(aggregate=table), "OR", ["age"]), expected)


@quickly
@given(st.integers(0, 10**6))
def test_layout_order_and_baseline_never_change_contrasts(seed):
    def long(arms):
        first, later = (arms.groupby("study")[["level", "variance"]].transform("first"), arms.study.duplicated())
        se = np.sqrt(arms.variance + first.variance * later)
        return arms[["study", "treatment", "age"]].assign(diff=(arms.level - first.level).where(later), se=se)

    arms, shuffled = random_arms(seed)
    pairs = pd.DataFrame(
        [
            (a.study, a.treatment, b.treatment, a.level - b.level, np.sqrt(a.variance + b.variance))
            for a, b in pairs_of(shuffled)
        ],
        columns=["studlab", "treat1", "treat2", "TE", "seTE"],
    )
    expected = read_network(Data(aggregate=long(arms)), "MD")
    levels = expected.arms.merge(arms, on=["study", "treatment"]).set_index("study").level
    np.testing.assert_allclose(expected.arms["diff"].fillna(0), levels - levels.groupby("study").transform("first"))
    for table in (long(shuffled), as_wide(long(shuffled), ["treatment", "diff", "se"]), pairs):
        assert_same(read_network(Data(aggregate=table), "MD"), expected, exact=False)


@quickly
@given(st.integers(0, 10**6), st.text("abcXYZéß药<>&\"',;=+#0 ", max_size=8))
def test_labels_never_change_the_numbers(tmp_path_factory, seed, prefix):
    arms, shuffled = random_arms(seed)
    path = tmp_path_factory.mktemp("labels") / "arms.csv"
    shuffled.assign(study=prefix + shuffled.study, treatment=prefix + shuffled.treatment).to_csv(path, index=False)
    found, expected = (read_network(Data(aggregate=origin), "OR").arms for origin in (path, arms))
    pd.testing.assert_frame_equal(found[["events", "n"]], expected[["events", "n"]])
    assert list(found.treatment) == [" ".join((prefix + name).split()) for name in expected.treatment]
