"""Mistakes in aggregate data are refused or noted, never read as something else."""

import numpy as np
import pytest

from crossnma_nb.data import Data, read_network
from tests.data.support import BINARY, INPUTS, assert_same, notes

CONTINUOUS = "study,treatment,mean,sd,n\nS1,A,5,2,16\nS1,B,4,3,25\n"
PAIRS = "studlab,treat1,treat2,TE,seTE\n"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("contrast_no_baseline_se", ["study S1", "standard error", "multi_arm_correlation"]),
        ("disconnected", ["(Alpha, Beta, Placebo), (Delta, Gamma)", "component"]),
        ("events_exceed_n", ["events_exceed_n.csv, row 10, study S5", "64 events among 40"]),
        ("means_in_events", ["21.7", "14.2"]),
        ("pairwise_effects_do_not_add", ["study S1", "do not add up"]),
        ("pairwise_hr_missing_pair", ["study S1", "every pair"]),
        ("pairwise_negative_arm_variance", ["study S1", "negative variance for Placebo"]),
    ],
)
def test_refused_inputs(files, name, words):
    message = files.refusal(INPUTS / f"{name}.csv")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("name", "studies", "arms", "words"),
    [
        ("missing_events", 4, 8, "Placebo in S5"),
        ("single_arm", 4, 8, "left out: S5"),
        ("repeated_arm", 5, 11, "Beta in S5"),
        ("study_label_typo", 5, 10, ""),
        ("treatment_case", 4, 8, "'placebo' as 'Placebo'"),
        ("zero_cells", 5, 10, "left out: S6"),
        ("excel_semicolon_bom", 4, 8, ""),
        ("numeric_treatments", 4, 8, ""),
        ("contrast_text_na_baseline_last", 3, 6, ""),
    ],
)
def test_accepted_inputs(name, studies, arms, words):
    network = read_network(Data(aggregate=INPUTS / f"{name}.csv"), "OR")
    assert (len(network.studies), len(network.arms), len(network.treatments)) == (studies, arms, 3)
    assert words in notes(network)


@pytest.mark.parametrize(
    ("text", "measure", "words"),
    [
        (BINARY + "S2,Beta,18,121", "OR", "row 6, study S2: Beta is there twice"),
        (BINARY + "S2,Gamma,-99,50", "OR", "events = -99"),
        (BINARY + "S2,Gamma,3,8.9e307", "OR", "'8.9e307', which is not a number"),
        (BINARY + "S2,Gamma,3,", "OR", "Gamma is incomplete"),
        (BINARY + "S2,Gamma,12%,50", "OR", "'12%', which is not a number"),
        (BINARY + ",Gamma,3,50", "OR", "row 6: 'study' is empty"),
        (BINARY + "S2,NA,3,50", "OR", "no treatment"),
        (BINARY.replace("events", "Events (%)"), "OR", "no column for `events`"),
        (BINARY, "MD", "they allow the measures OR, RR, HR"),
        ("study,trt,cases,deaths,n\nS,A,3,1,9\nS,B,4,2,9", "OR", "'cases', 'deaths' could each be"),
        ("study,trt,r,n,n\nS,A,3,8,9\nS,B,4,8,9", "OR", "could each be `n`"),
        ("study,trt,r,n,outcome\nS,A,3,9,x\nS,B,4,9,x\nS,A,1,9,y\nS,B,2,9,y", "OR", "more than one 'outcome'"),
        (BINARY + BINARY.replace(",1", ",2"), "OR", "several outcomes or visits"),
        ("study,trt,r,n,time\nS,A,3,9,2\nS,B,4,9,2\nT,A,1,9,\nT,B,2,9,", "HR", "study T: A has no follow-up"),
        ("study,trt,r,exposure\nS,A,3,0\nS,B,4,9", "IRR", "exposure = 0"),
        (CONTINUOUS.replace(",2,", ",0,"), "MD", "sd = 0"),
        ("study,trt,mean,se\nS,A,5,1\nS,B,4,1", "SMD", "SMD needs mean, sd and n"),
        ("study,trt,mean,sd,se,n\nS,A,5,2,2,100\nS,B,4,2,0.2,100", "MD", "disagree"),
        ("id,t1,r1,n1,t2,r2,n2\n1,A,3,9,B,4,9\n1,B,4,9,A,3,9", "OR", "repeats the pair of row 2"),
        ("id,t1,r1,n1,t2,r2,n2\n1,A,3,9,B,4,9\n1,A,2,9,C,5,9", "OR", "results of A differ"),
        ("id,t1,r1,n1,t2,r2,n2\n1,A,3,9,B,4,9\n1,C,2,9,D,5,9", "OR", "share no arm"),
        ("id,t1,r1,n1,t2,r2,n2,t3,r3,n3\n1,A,3,9,B,4,9\n1,A,2,9,C,5,9", "OR", "has a row already"),
        ("id,t1,r1,n1,t2,r2,n2,na\n1,A,3,9,B,4,9,3", "OR", "said to have 3 arms"),
        ("study,trt,diff,se\nS,A,1,1\nS,B,-2,1", "MD", "no baseline arm"),
        ("study,trt,diff,se\nS,A,,\nS,B,0,\nS,C,-1,1", "MD", "any of them could be the baseline"),
        ("study,trt,diff,se\nS,A,,\nS,B,1,", "MD", "B against A has no standard error"),
        ("study,trt,diff,se\nS,A,,0.6\nS,B,1,0.5\nS,C,1,0.9", "MD", "negative variance for B"),
        ("study,t1,t2,OR,lower,upper\nS,A,B,0.5,0.3,0.8", "HR", "allow the measures OR"),
        ("study,t1,t2,HR,lower,upper\nS,A,B,0.5,0.6,0.8", "HR", "not near the middle"),
        ("study,t1,t2,HR,lower,upper\nS,A,B,-0.5,-0.8,-0.2", "HR", "must be above 0"),
        ("study,t1,t2,HR,se\nS,A,B,0.5,0.1", "HR", "those of the ratios or of their logs"),
        ("study,t1,t2,TE,lower,upper\nS,A,B,0.5,0.25,1", "HR", "ratios or their logs"),
        ("study,trt,r,n,design\nS,A,1,9,rct\nS,B,2,9,nrs", "OR", "'design' differs within the study"),
        ("study,trt,r,n,design\nS,A,1,9,rct\nS,B,2,9,\nT,A,1,9,\nT,B,2,9,", "OR", "T: its design is not given"),
        ("study,trt,r,n,rob\nS,A,1,9,0\nS,B,2,9,0", "OR", "'rob' is '0'"),
        ("study,t1,t2,TE,seTE,favoured\nS,A,B,-1,1,1", "MD", "the favoured treatment's name"),
        ("study,trt,r,n\nS,A,0,9\nS,B,0,9", "OR", "No study is left"),
    ],
)
def test_refusals(files, text, measure, words):
    assert words in files.refusal(text, measure)


def test_every_problem_is_named_at_once(files):
    message = files.refusal(BINARY + "S3,X,64,40\nS3,Y,many,40\n", covariates=["age"], exclude=["S9"])
    assert message.startswith("5 problems")
    assert all(words in message for words in ("64 events", "'many'", "disconnected", "'age'", "no study 'S9'"))


def test_a_flood_is_cut_short(files):
    message = files.refusal(BINARY + "".join(f"T{i},Placebo,9,5\nT{i},Beta,1,5\n" for i in range(500)))
    assert "and 490 more" in message and len(message.splitlines()) == 12


def test_excluded_studies_need_not_be_readable(files):
    network = files.read(BINARY + "3,Gamma,what,5\n3,Beta,9,2", exclude=[3])
    assert_same(network, files.read(BINARY))
    assert "request: 3" in notes(network)


def test_rename_merge_and_exclude_treatments(files):
    text = BINARY + "S2,NA,9,50\nS2,Delta,1,1"
    network = files.read(text, rename={"alpha": "Drug", "Beta": "Drug", "NA": "Niacin"}, exclude_treatments="Delta")
    assert network.treatments == ("Drug", "Niacin", "Placebo")
    assert "'Alpha' as 'Drug'" in notes(network) and "request: Delta" in notes(network)
    assert "Did you mean 'Alpha'" in files.refusal(BINARY, rename={"Alpa": "X"})


def test_keeping_one_component(files):
    network = files.read(INPUTS / "disconnected.csv", component="gamma")
    assert network.treatments == ("Delta", "Gamma") and "S1; S2; S3; S4" in notes(network)


def test_near_misses_are_pointed_out_but_doses_are_not(files):
    network = files.read(BINARY + "S3,Plaecbo,1,9\nS3,Beta,2,9\nS3,Dose 10,1,9\nS3,Dose 20,3,9")
    assert "apart: 'Placebo' and 'Plaecbo'." in notes(network)


def test_studies_without_information_keep_their_arms_for_the_baseline(files):
    text = BINARY + "S3,Placebo,0,9\nS3,Beta,0,9\nS4,Placebo,9,9\nS4,Beta,8,8"
    assert list(files.read(text).eventless_arms.study) == ["S3", "S3", "S4", "S4"]
    assert list(files.read(text, "RR").studies.index) == ["S1", "S2", "S4"]


def test_sd_or_se_is_asked(files):
    text = CONTINUOUS.replace("sd", "SD/SE")
    assert 'spread = "sd"' in files.refusal(text, "MD")
    assert list(files.read(text, "MD", spread="sd").arms.se) == [0.5, 0.6]
    assert list(files.read(text, "SMD", spread="se").arms.sd) == [8, 15]


def test_standard_errors_typed_as_deviations_are_pointed_out(files):
    text = CONTINUOUS + "S2,A,5,2,50\nS2,B,3,2,50\nS3,A,5,0.2,100\nS3,B,4,0.2,100"
    assert "may be standard errors: S3." in notes(files.read(text, "MD"))


def test_ratio_or_log_is_asked(files):
    text = "id,t1,t2,effect,se\n1,B,A,0.5,0.2"
    assert 'scale = "ratio"' in files.refusal(text)
    assert files.read(text, scale="log").arms["diff"][1] == 0.5
    assert files.read(text, scale="ratio").arms["diff"][1] == pytest.approx(np.log(0.5))
    assert files.read(text.replace("effect", "OR (log)")).arms["diff"][1] == 0.5


@pytest.mark.parametrize(
    "text",
    [
        "study,treatment,versus,HR,Lower 95% CI,Upper 95% CI\nS,B,A,0.5,0.25,1",
        "study,treatment,hr,lci,uci\nS,A,1,1,1\nS,B,0.5,0.25,1",
        "study,treatment,hr,lci,uci\nS,A,2,1,4\nS,B,ref,,",
    ],
)
def test_ratios_with_intervals(files, text):
    arms = files.read(text, "HR").arms
    np.testing.assert_allclose(arms.loc[1, ["diff", "se_diff"]].astype(float), [-0.693147, 0.353653], atol=1e-6)
    unlabelled = files.read(text.replace(" 95% CI", ""), "HR", confidence=0.9)
    assert unlabelled.arms.se_diff[1] == pytest.approx(np.log(2) / 1.644854)


def test_a_stated_correlation_completes_the_covariance(files):
    network = files.read(INPUTS / "pairwise_hr_missing_pair.csv", "HR", multi_arm_correlation=0.5)
    alpha, beta, placebo = network.arms.se_diff[:3] ** 2  # the baseline is now Alpha
    assert placebo == pytest.approx(0.12**2) and placebo - alpha == pytest.approx(0.5 * 0.12 * 0.13)
    assert beta == pytest.approx(0.12**2 + 0.13**2 - 0.12 * 0.13)
    assert "0.5 between contrasts was assumed in: S1." in notes(network)


def test_contrasts_may_miss_by_rounding_only(files):
    text = PAIRS + "S,B,A,-0.41,0.3\nS,C,A,-0.93,0.3\nS,C,B,{},0.3"
    assert files.read(text.format(-0.53)).arms["diff"][2] == pytest.approx(-0.93, abs=0.005)
    assert "do not add up" in files.refusal(text.format(-0.55))


def test_excluding_an_arm_of_a_contrast_study(files):
    arms = files.read(INPUTS / "contrast_no_baseline_se.csv", exclude_treatments=["Beta"]).arms
    assert (arms["diff"][1], arms.se_diff[1]) == (0.4, 0.25)
    text = "study,trt,diff,se\nS,A,,0.3\nS,B,1,0.5\nS,C,3,0.5"
    arms = files.read(text, "MD", exclude_treatments=["A"]).arms
    assert (arms["diff"][1], arms.se_diff[1]) == pytest.approx((2, np.sqrt(0.32)))


def test_arms_and_contrasts_in_one_file(files):
    text = (
        "study,trt,r,n,diff,se,design\nS,A,3,9,,,rct\nS,B,4,9,-1,1,rct\nT,A,,,,,rct\nT,B,,,-1,1,rct\n"
        "U,A,3,9,,,cohort\nU,B,4,9,-2,1,cohort"
    )
    network = files.read(text)
    assert list(network.studies.format) == ["arms", "contrasts", "contrasts"]
    assert list(network.arms.events.notna()) == [True, True, False, False, False, False]
    assert list(network.arms["diff"].dropna()) == [-1, -2]
    assert set(files.read(text, "HR").studies.format) == {"contrasts"}


def test_traits_in_the_usual_words(files):
    studies = files.read(
        "study,trt,r,n,Study design,Risk of bias,bias.group\nS,A,1,9,Randomised,Some concerns,1\nS,B,2,9,,,\n"
        "T,A,1,9,non-randomized,L,0\nT,B,3,9,Observational,Serious,0"
    ).studies
    assert studies[["design", "rob", "bias_group"]].to_numpy().tolist() == [["rct", "unclear", 1], ["nrs", "high", 0]]


def test_the_favoured_arm_may_be_named(files):
    arms = files.read("study,t1,t2,TE,seTE,favoured\nS,A,B,-1,1,b\nT,A,B,1,1,", "MD").arms
    np.testing.assert_array_equal(arms.favoured, [0, 1, np.nan, np.nan])


def test_mistaken_column_options(files):
    assert "Did you mean 'events'" in files.refusal(BINARY, columns={"evnts": "events"})
    assert "no column 'relapse'" in files.refusal(BINARY, columns={"events": "relapse"})
    text = "study,trt,r,n,design\nS,A,1,9,A:B\nS,B,2,9,A:B"
    assert 'design = ""' in files.refusal(text)
    assert list(files.read(text, columns={"design": ""}).studies.design) == ["rct"]
