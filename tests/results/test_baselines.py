"""The baseline model against quadrature, and the absolute effects that follow from a baseline."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binom, norm, poisson

import crossnma_nb as cn
from tests.model.agreement import assert_moments, on_grid
from tests.model.networks import evidence, fit

MODELLED = {"baseline": {"model": True}}
LEVELS = np.linspace(-6, 4, 401)
LIKELIHOODS = {
    "OR": lambda arm: binom.pmf(arm.events, arm.n, expit(LEVELS)),
    "RR": lambda arm: binom.pmf(arm.events, arm.n, expit(LEVELS)),
    "MD": lambda arm: norm.pdf(arm.mean, LEVELS, arm.sd / np.sqrt(arm.n)),
    "IRR": lambda arm: poisson.pmf(arm.events, arm.exposure * np.exp(LEVELS)),
    "HR": lambda arm: binom.pmf(arm.events, arm.n, 1 - np.exp(-arm.time * np.exp(LEVELS))),
}
PRIORS = {"intercept": "normal(0, 1)", "baseline_sd": "uniform(0.1, 1.1)"}


def assert_baseline(found, arms, measure):
    mean, sd = (axis.ravel() for axis in np.meshgrid(np.linspace(-3, 2, 101), np.arange(0.11, 1.1, 0.02)))
    likelihoods = np.array([LIKELIHOODS[measure](arm) for arm in arms.query("treatment == 'A'").itertuples()])
    log_density = np.log(likelihoods @ norm.pdf(LEVELS[:, None], mean, sd)).sum(axis=0) + norm.logpdf(mean)
    assert_moments(found.baseline.mean, *on_grid(mean, log_density), "mean")
    assert_moments(found.baseline.sd, *on_grid(sd, log_density), "sd")
    return on_grid(mean, log_density), on_grid(sd, log_density)


@pytest.mark.parametrize("measure", LIKELIHOODS)
def test_the_baseline_model_agrees_with_quadrature(measure):
    found = fit(evidence(measure, "aaaaaaaa" if measure == "HR" else "papapapa"), priors=PRIORS, **MODELLED)
    (mean, mean_sd), sd = assert_baseline(found, evidence(measure).arms, measure)
    link = {"MD": np.asarray, "IRR": np.log, "HR": np.log}.get(measure, logit)
    assert_moments(link(found.absolute_draws()[..., 0]), mean, np.linalg.norm([mean_sd, *sd]), allowance=0.02)
    typical = found.absolute_draws(baseline=cn.Baseline(predictive=False))
    assert_moments(link(typical[..., 0]), mean, mean_sd, allowance=0.02)


def test_a_study_without_events_still_informs_the_baseline():
    arms = evidence().arms
    arms = arms.assign(events=arms["events"].mask(arms["study"] == "s2", 0))
    found = fit(arms, priors=PRIORS, **MODELLED)
    assert "s2" not in found.studies.index
    assert_baseline(found, arms, "OR")


@pytest.mark.parametrize(("measure", "level", "step"), [("MD", 140, 8), ("OR", 1, 0.5), ("IRR", -14, 0.3)])
def test_contrasts_may_give_their_baselines(measure, level, step):
    contrasts = evidence("MD", "cccccccc").contrasts
    levels = level + step * pd.Series({"s1": -1, "s2": 1, "s4": 0, "s5": 0.5, "s7": -0.5, "s8": 0})
    found = fit(contrasts.assign(baseline_log_odds=contrasts["study"].map(levels)), measure, **MODELLED)
    assert np.median(found.baseline.mean) == pytest.approx(level, abs=0.05 * step)
    # Under flat priors the variance is the sum of squares over a chi-squared on 4, whose median is 3.357.
    assert np.median(found.baseline.sd) == pytest.approx(step * np.sqrt(2.5 / 3.357), rel=0.06)


def test_a_given_risk_gives_every_scale_draw_by_draw():
    found = fit(evidence(), baseline={"risk": 0.2})
    risks = expit(logit(0.2) + found.effect_draws()[..., 1])
    for scale, expected in {"RR": risks / 0.2, "RD": risks - 0.2}.items():
        assert found.effects(scale=scale).loc["B", "mean"] == pytest.approx(expected.mean())
    gains = np.quantile(0.2 - risks, [0.5, 0.975, 0.025])
    assert list(found.nnt().loc["B", ["nnt", "best_case", "worst_case"]]) == pytest.approx(1 / gains)


def test_hazards_are_rates_until_a_time_is_given():
    found = fit(evidence("HR"), baseline={"distribution": "normal(-1, 0.2)"})
    assert found.absolute_kind() == "rate"
    by_three = cn.Baseline(distribution="normal(-1, 0.2)", time=3)
    assert found.absolute_draws(baseline=by_three) == pytest.approx(1 - np.exp(-3 * found.absolute_draws()))
    risks = found.absolute_draws(baseline=cn.Baseline(risk=0.3, time=3))
    assert risks == pytest.approx(1 - 0.7 ** np.exp(found.effect_draws()))


def test_a_time_needs_follow_up_to_be_measured_against():
    arms = evidence("HR").arms.drop(columns="time")
    with pytest.raises(cn.InputError, match="follow-up"):
        fit(arms, "HR", baseline={"model": True, "time": 5})
    with pytest.raises(cn.InputError, match="follow-up"):
        fit(arms, "HR", **MODELLED).absolute(baseline=cn.Baseline(time=5))


def test_risks_held_at_one_are_said_to_be():
    arms = pd.DataFrame({"study": 1, "treatment": ["A", "B"], "events": [20, 60], "n": 100})
    high, low = (fit(arms, "RR", model={"effects": "common"}, baseline={"risk": risk}) for risk in (0.5, 0.05))
    assert high.absolute_draws().max() == 1
    assert any("held at 1" in note and "B" in note for note in high.notes)
    assert not any("held at 1" in note for note in low.notes)


def test_under_baseline_risk_regression_effects_follow_the_baseline():
    regression = {"covariates": ["baseline_risk"], "interaction": "common"}
    found, at = fit(evidence(), regression=regression, **MODELLED), {"baseline_risk": logit(0.3)}
    expected = expit(logit(0.3) + found.effect_draws(at))
    assert found.absolute_draws(baseline=cn.Baseline(risk=0.3)) == pytest.approx(expected)
    assert found.absolute_draws(at) == pytest.approx(expected)


def test_without_a_baseline_there_are_no_absolute_effects():
    with pytest.raises(cn.InputError, match="need a baseline"):
        fit(evidence("OR", "cccccccc"), **MODELLED).absolute()
