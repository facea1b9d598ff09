"""Event times against a plainly written Cox model, closed forms and planted faults."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import crossnma_nb as cn
from crossnma_nb.report.sections import survival as section
from crossnma_nb.results.cox import Cox

EFFECTS = {"A": 0.0, "B": -0.4, "C": -0.8}
RATE, END = 0.05, 36


def trial(study, treatments, seed, size=250, shapes=None, slope=0.0, interaction=0.0, bias=0.0):
    """Weibull times with a skewed covariate, censored at random and at END."""
    rng = np.random.default_rng(seed)
    treatment = np.repeat(list(treatments), size)
    x = rng.exponential(1, len(treatment)) - 1
    active = treatment != "A"
    rate = RATE * np.exp([EFFECTS[name] for name in treatment] + slope * x + active * (interaction * x + bias))
    shape = np.repeat(shapes or [1.0] * len(treatments), size)
    event = (rng.exponential(size=len(x)) * RATE / rate) ** (1 / shape) / RATE
    censoring = np.minimum(rng.uniform(10, 80, len(x)), END)
    columns = {"time": np.minimum(event, censoring), "status": (event <= censoring).astype(int), "x": x}
    return pd.DataFrame({"study": study, "treatment": treatment, **columns, "rob": "high" if bias else "low"})


def fitted(*trials, aggregate=None, **tables):
    analysis = cn.Analysis(
        data={"participants": pd.concat(trials, ignore_index=True), "aggregate": aggregate},
        model={"measure": "HR", "better": "lower", "reference": "A", "effects": "common"},
        sampling={"min_ess": 400, "max_draws": 3000},
    )
    return analysis.with_options(**tables).fit(executor=cn.InProcess(), progress=False)


def plain_cox(people, design):
    """Estimates and their covariance, from the partial likelihood with a stratum for each study."""
    time, study, events = (people["time"].to_numpy(), people["study"].to_numpy(), people["status"].to_numpy() == 1)
    at_risk = ((time >= time[events, None]) & (study == study[events, None])).astype(float)

    def score(beta):
        risks = np.exp(design @ beta)
        return (design[events] - at_risk @ (design * risks[:, None]) / (at_risk @ risks)[:, None]).sum(axis=0)

    beta = optimize.root(score, np.zeros(design.shape[1])).x
    return beta, np.linalg.inv(-np.atleast_2d(optimize.approx_fprime(beta, score, 1e-6)))


def indicators(people):
    return np.column_stack([people["treatment"] == name for name in "BC"]).astype(float)


def agree(table, beta, covariance):
    """Monte Carlo error is 0.05 SD of a mean and 3.5% of an SD."""
    ses = np.sqrt(np.diag(covariance))
    assert np.abs((table["mean"].to_numpy() - beta) / ses).max() < 0.25
    assert table["sd"].to_numpy() == pytest.approx(ses, rel=0.12)


@cache
def exponential():
    return fitted(trial("AB", "AB", 1, 600), trial("BC", "BC", 2, 600))


@cache
def modified():
    options = {"covariates": ["x"], "split": False, "interaction": "common", "prognostic": "common", "at": {"x": 0}}
    trials = [trial(name, name, seed, slope=0.7, interaction=0.3) for seed, name in enumerate(["AB", "BC", "ABC"])]
    return fitted(*trials, regression=options)


def test_hazard_ratios_pool_with_published_ones_as_coxs_do():
    trials = [trial("AB", "AB", 1, shapes=[1.6] * 2), trial("BC", "BC", 2, shapes=[0.7] * 2)]
    published = pd.DataFrame({"study": "AC", "treatment": ["A", "C"], "diff": [None, -0.5], "se_diff": [None, 0.1]})
    people = pd.concat(trials)
    beta, covariance = plain_cox(people, indicators(people))
    extra = np.diag([0, 0.1**-2])
    pooled = np.linalg.inv(np.linalg.inv(covariance) + extra)
    expected = pooled @ (np.linalg.solve(covariance, beta) + extra @ [0, -0.5])
    agree(fitted(*trials, aggregate=published).effects(scale="link"), expected, pooled)


def test_covariates_agree_with_cox():
    fit = modified()
    people = fit.analysis.data.participants
    design = np.column_stack([indicators(people), people["x"], people["x"] * (people["treatment"] != "A")])
    agree(fit.summary().loc[["effect[B]", "effect[C]", "prognostic[x]", "interaction[x]"]], *plain_cox(people, design))


def test_a_bias_method_frees_survival_of_bias_but_not_the_fitted_curves():
    trials = [trial(f"S{k}", "AB", k, 500, bias=-0.9 * (k > 1)) for k in range(4)]
    fit = fitted(*trials, bias={"method": "adjust1"})
    people = pd.concat(trials)
    given = (people["treatment"] == "B").to_numpy(float)
    beta, covariance = plain_cox(people, np.column_stack([given, given * (people["rob"] == "high")]))
    agree(fit.summary().loc[["effect[B]", "bias"]], beta, covariance)
    row = fit.survival(20).at_times().loc["S3", 20, "B"]
    assert abs(row["mean"] - np.exp(-20 * RATE * np.exp(-0.4))) < 3 * row["sd"]
    own = fit.survival().fitted().query("study == 'S3' and treatment == 'B'")
    assert np.interp(20, own["time"], own["survival"]) == pytest.approx(np.exp(-20 * RATE * np.exp(-1.3)), abs=0.04)


def test_survival_and_its_mean_match_the_closed_form_for_every_treatment():
    found = exponential().survival([12, 24], horizon=30)
    for table, truth in (
        (found.at_times(), lambda rate, time: np.exp(-rate * time)),
        (found.restricted_mean(), lambda rate, time: -np.expm1(-rate * time) / rate),
    ):
        assert len(table) in (6, 12)
        for (_, time, name), row in table.iterrows():
            assert abs(row["mean"] - truth(RATE * np.exp(EFFECTS[name]), time)) < 3 * row["sd"]


def test_the_restricted_mean_is_the_area_under_the_curve():
    times = np.arange(0.5, 30, 1.0)
    found = modified().survival(times.tolist(), horizon=30)
    area = found.at_times()["mean"].groupby(["study", "treatment"], sort=False).sum()
    assert found.restricted_mean()["mean"].to_numpy() == pytest.approx(area.to_numpy(), rel=3e-3)


def test_survival_is_averaged_over_the_studys_people():
    fit = modified()
    x = fit.analysis.data.participants.query("study == 'AB'")["x"].to_numpy()
    edges = np.r_[0, fit.knots["AB"], np.inf]
    spans = np.diff(np.minimum(edges, 20))
    hazard = sum(span * np.exp(fit.study_draws["AB"][f"intercept[{k}]"]) for k, span in enumerate(spans))[..., None]
    slope, interaction = (fit.parameter_draws[f"{name}[x]"][..., None] for name in ("prognostic", "interaction"))
    eta = slope * (x - x.mean()) + fit.effect_draws()[..., [2]] + interaction * x
    expected = np.exp(-hazard * np.exp(eta)).mean()
    assert fit.survival(20).at_times().loc[("AB", 20, "C"), "mean"] == pytest.approx(expected, abs=0.003)


def test_kaplan_meier_is_scipys_on_a_coarse_grid():
    fit = modified()
    people, curves = fit.analysis.data.participants, fit.survival().fitted()
    for (study, name), rows in fit.survival().kaplan_meier().groupby(["study", "treatment"]):
        own = people[(people["study"] == study) & (people["treatment"] == name)]
        expected = stats.ecdf(stats.CensoredData.right_censored(own["time"], own["status"] == 0)).sf
        assert rows["time"].tolist() == list(range(5, 36, 5))
        assert rows["survival"].to_numpy() == pytest.approx(expected.evaluate(rows["time"]), abs=5.1e-4)
        assert rows["at_risk"].tolist() == [(own["time"] >= time).sum() for time in rows["time"]]
        curve = curves[(curves["study"] == study) & (curves["treatment"] == name)]
        assert np.interp(rows["time"], curve["time"], curve["survival"]) == pytest.approx(rows["survival"], abs=0.08)


def test_nothing_is_extrapolated_unasked():
    found = exponential().survival([END, 60])
    assert set(found.at_times().index.get_level_values("time")) == {END}
    assert "not given" in found.notes[0]
    with pytest.raises(cn.InputError, match="AB at 36"):
        found.restricted_mean()
    table = exponential().survival([END, 60], extrapolate=True).at_times()
    assert table["extrapolated"].tolist() == ([False] * 3 + [True] * 3) * 2


def test_crossing_hazards_are_found_and_proportional_ones_are_not():
    assert not exponential().check("proportional_hazards").concern
    assert not modified().check("proportional_hazards").concern
    check = fitted(trial("Even", "AB", 1), trial("Crossing", "AB", 2, shapes=[0.8, 1.5])).check("proportional_hazards")
    assert check.concern
    assert "Crossing" in check.sentence
    assert "Even" not in check.sentence
    early, late = check.details["periods"].query("study == 'Crossing'").itertuples()
    assert early.upper < late.lower


@pytest.mark.parametrize("unit", [1e-9, 1.0])
def test_the_test_keeps_its_level_with_and_without_ties(unit):
    found = []
    for seed in range(200):
        people = trial("S", "AB", seed, 60, slope=0.5)
        design = np.column_stack([people["treatment"] == "B", people["x"]]).astype(float)
        time = np.ceil(people["time"].to_numpy() / unit)
        cox = Cox.of(time, people["status"].to_numpy(float), design)
        found.append(stats.chi2.sf(*cox.drift(1)))
    assert stats.kstest(found, "uniform").pvalue > 0.01
    assert cox.estimate()[0] == pytest.approx(plain_cox(people.assign(time=time), design)[0], abs=1e-4)


def test_a_reopened_fit_reports_in_full_and_holds_nobodys_time(tmp_path):
    fit = exponential()
    reopened = cn.load_fit(fit.save(tmp_path / "fit.crossnma"))
    assert reopened.check("proportional_hazards").assessable
    results = json.loads(reopened.save_results(tmp_path / "results.json").read_text())
    assert results["survival"] == fit.results()["survival"]
    times = fit.analysis.data.participants.query("time < @END")["time"]
    for table in reopened.participant_summaries.values():
        assert not np.isin(table.select_dtypes("number").to_numpy(float), times).any()
    page = reopened.report(tmp_path / "report.html", sections=["methods", "results"]).read_text()
    assert all(words in page for words in ("Kaplan-Meier", "Restricted mean survival", "nothing was extrapolated"))


def test_a_report_draws_the_largest_studies_and_says_so(monkeypatch):
    monkeypatch.setattr(section, "MOST_CURVES", 1)
    fit = modified()
    figure = next(block for block in section.survival_results(fit) if getattr(block, "id", "") == "survival-curves")
    assert "1 largest of 3 studies" in figure.caption
    assert b">ABC<" in figure.svgs[0] and b">AB<" not in figure.svgs[0]
    whole = fit.survival().fitted().query("study == 'ABC'").reset_index(drop=True)
    pd.testing.assert_frame_equal(fit.survival().fitted(studies=["ABC"]), whole)


def test_tiny_studies_and_eventless_arms_still_report(tmp_path):
    eventless = trial("None in B", "AB", 3, 20)
    eventless.loc[eventless["treatment"] == "B", "status"] = 0
    fit = fitted(trial("AB", "AB", 1, 80), trial("Tiny", "AB", 2, 2), eventless, sampling={"min_ess": 100})
    assert "Tiny" in fit.check("proportional_hazards").notes[0]
    assert "Tiny" not in set(fit.survival().kaplan_meier()["study"])
    assert fit.survival().horizon >= 20
    fit.save_results(tmp_path / "results.json")
    fit.plot.survival()
    fit.plot.check("proportional_hazards")
