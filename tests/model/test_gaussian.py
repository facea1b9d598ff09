"""Normal data have posteriors in closed form: multi-arm contrasts, and priors from non-randomised studies."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

import crossnma_nb as cn
from tests.model.agreement import SIGMAS, assert_moments
from tests.model.networks import as_contrasts, evidence, fit

VAGUE = {"effect": "normal(0, 30)", "intercept": "normal(0, 1000)", "slope": "normal(0, 3)"}
FIRST_STAGE_ERROR = 1 / np.sqrt(8000)  # in SDs: the non-randomised fit has four times the least ESS


def linear_model(arms, treatments, centre=None):
    """Contrasts against each study's first arm: y, X, the sampling covariance and the random effects' one."""
    parts = []
    for _, study in arms.groupby("study"):
        differences = np.c_[-np.ones(len(study) - 1), np.eye(len(study) - 1)]
        x = differences @ (study["treatment"].to_numpy()[:, None] == np.array(list(treatments)))
        if centre is not None:
            x = np.c_[x, x * (study["age"].mean() - centre)]
        sampling = differences @ np.diag(study["sd"] ** 2 / study["n"]) @ differences.T
        parts.append((differences @ study["mean"], x, sampling, differences @ differences.T / 2))
    y, x, sampling, random = zip(*parts, strict=True)
    return np.concatenate(y), np.vstack(x), block_diag(*sampling), block_diag(*random)


def information(arms, treatments, centre=None):
    y, x, sampling, _ = linear_model(arms, treatments, centre)
    return x.T @ np.linalg.solve(sampling, x), x.T @ np.linalg.solve(sampling, y)


def over_tau(arms, treatments, taus, log_prior):
    """The means and SDs of the effects and then tau, by quadrature."""
    y, x, sampling, random = linear_model(arms, treatments)
    logs, first, second = [], [], []
    for tau in taus:
        noise = sampling + tau**2 * random
        covariance = np.linalg.inv(x.T @ np.linalg.solve(noise, x) + np.eye(x.shape[1]) / 30**2)
        first.append(np.r_[covariance @ x.T @ np.linalg.solve(noise, y), tau])
        second.append(first[-1] ** 2 + np.r_[covariance.diagonal(), 0])
        logs.append(multivariate_normal.logpdf(y, cov=noise + 30**2 * x @ x.T) + log_prior(tau))
    weights = np.exp(logs - np.max(logs))
    mean = np.average(first, axis=0, weights=weights)
    return mean, np.sqrt(np.average(second, axis=0, weights=weights) - mean**2)


def assert_effects(found, treatments, mean, sd, allowance=0.0):
    draws = found.reported_draws()
    names = [f"effect[{name}]" if len(name) == 1 else name for name in treatments]
    for k, name in enumerate(names):
        assert_moments(draws[name], mean[k], sd[k], name, allowance)


TAU_PRIORS = {
    "uniform(0.1, 2)": lambda tau: 0 if 0.1 < tau < 2 else -np.inf,
    "halfnormal(0.2)": lambda tau: -((tau / 0.2) ** 2) / 2,
    "lognormal(-2, 0.6)": lambda tau: -(((np.log(tau) + 2) / 0.6) ** 2) / 2 - np.log(tau),
    "gamma(2, 0.5)": lambda tau: -5 * np.log(tau) - 0.5 / tau**2,
}


@pytest.mark.parametrize(
    ("formats", "prior"), list(zip(["cccccccc", "cacacaca", "aaaaaaaa", "cccccccc"], TAU_PRIORS, strict=True))
)
def test_multi_arm_contrasts_and_each_prior_on_tau(formats, prior):
    found = fit(evidence("MD", formats), priors=VAGUE | {"heterogeneity": prior})
    exact = over_tau(evidence("MD").arms, "BC", np.arange(0.005, 3, 0.01), TAU_PRIORS[prior])
    assert_effects(found, ["B", "C", "tau"], *exact)


def test_turners_prior_is_on_the_variance():
    contrasts = as_contrasts(evidence("MD").arms, "MD")
    prior = cn.Turner("all-cause mortality", "pharmacological vs. placebo / control")
    found = fit(contrasts, "OR", priors=VAGUE | {"heterogeneity": prior})

    def log_prior(tau):  # Turner et al. 2015, Table IV
        return -(((np.log(tau**2) + 3.95) / 1.34) ** 2) / 2 - np.log(tau)

    assert_effects(found, ["B", "C", "tau"], *over_tau(evidence("MD").arms, "BC", np.arange(0.005, 3, 0.01), log_prior))


def test_deviance_of_contrasts_is_the_quadratic_form():
    found = fit(evidence("MD", "cccccccc"), model={"effects": "common"}, priors=VAGUE)
    y, x, sampling, _ = linear_model(evidence("MD").arms, "BC")
    residuals = y - x @ np.linalg.solve(*information(evidence("MD").arms, "BC"))
    least = residuals @ np.linalg.solve(sampling, residuals)
    tolerance = SIGMAS * 2 / np.sqrt(found.sampling.min_ess)  # the excess is chi-squared on 2, with SD 2
    assert found.deviance()["residual_deviance"] == pytest.approx(least + 2, abs=tolerance)
    assert found.deviance()["pD"] == pytest.approx(2, abs=tolerance)
    assert found.deviance()["data_points"] == 10


def with_nrs(*designs, trials=("AB", "AC", "BCD", "AD")):
    rng, rows = np.random.default_rng(3), []
    for k, (arms, design) in enumerate([*((t, "rct") for t in trials), *((t, "nrs") for t in designs)]):
        age, size = rng.normal(50, 5), 30 if design == "rct" else 90
        rows += [(f"s{k}", name, design, rng.normal(0, 0.2), 1.0, size, age) for name in arms]
    return pd.DataFrame(rows, columns=["study", "treatment", "design", "mean", "sd", "n", "age"])


def both_stages(arms, treatments, centre=None):
    return (information(arms[arms["design"] == design], treatments, centre) for design in ("rct", "nrs"))


def posterior(precision, score, prior_sds=30.0):
    prior = np.broadcast_to(prior_sds, score.shape) ** -2.0
    covariance = np.linalg.inv(precision + np.diag(prior))
    return covariance @ score, np.sqrt(covariance.diagonal())


def fit_prior(arms, bias, **tables):
    return fit(arms, "MD", model={"effects": "common"}, bias={"method": "prior"} | bias, priors=VAGUE, **tables)


@pytest.mark.parametrize(
    ("designs", "weight", "shift"),
    [
        pytest.param(["ABC"], 1, 0, id="joint"),
        pytest.param(["ABC", "BC"], 0.4, 0.5, id="weight and shift"),
        pytest.param(["BCD"], 0.6, 0, id="without the reference"),
        pytest.param(["AB", "CD"], 0.8, -0.3, id="separate groups"),
        pytest.param(["BE"], 0.5, 0, id="a treatment that no trial has"),
    ],
)
def test_joint_prior(designs, weight, shift):
    arms = with_nrs(*designs)
    others = sorted(set(arms["treatment"]) - {"A"})
    (precision, score), (external, external_score) = both_stages(arms, others)
    shifted = external_score + external @ np.full(len(others), shift)
    exact = posterior(precision + weight * external, score + weight * shifted)
    assert_effects(fit_prior(arms, {"weight": weight, "shift": shift}), others, *exact, 2 * FIRST_STAGE_ERROR)


def test_marginal_prior_drops_the_correlation():
    arms = with_nrs("ABC")
    (precision, score), (external, external_score) = both_stages(arms, "BCD")
    mean, sd = posterior(external[:2, :2], external_score[:2])
    own = np.r_[0.6 / sd**2, 0]
    exact = posterior(precision + np.diag(own), score + own * np.r_[mean + 0.2, 0])
    found = fit_prior(arms, {"nrs_prior": "marginal", "weight": 0.6, "shift": 0.2})
    assert_effects(found, "BCD", *exact, 2 * FIRST_STAGE_ERROR)


def test_prior_from_random_effects():
    arms = with_nrs("AB", "AB", "AB", "AB", trials=("AB", "AB"))
    mean, sd = over_tau(arms[arms["design"] == "nrs"], "B", np.arange(0.005, 1, 0.01), lambda tau: 0)
    precision, score = next(both_stages(arms, "B"))
    found = fit(
        arms,
        "MD",
        model={"effects": "common"},
        bias={"method": "prior", "nrs_effects": "random"},
        priors=VAGUE | {"heterogeneity": "uniform(0, 1)"},
    )
    exact = posterior(precision + sd[0] ** -2, score + mean[0] / sd[0] ** 2)
    assert_effects(found, "B", *exact, 2 * FIRST_STAGE_ERROR)


@pytest.mark.parametrize("adjusted", [True, False])
def test_prior_with_a_covariate(adjusted):
    arms = with_nrs("ABC", trials=("AB", "AC", "ABC", "BC"))
    (precision, score), (external, external_score) = both_stages(arms, "BC", centre=45)
    if not adjusted:  # then it speaks of the effects at the centre
        external, external_score = (np.pad(part, (0, 2)) for part in list(both_stages(arms, "BC"))[1])
    exact = posterior(precision + external / 2, score + external_score / 2, np.array([30.0, 30, 3, 3]))
    regression = {"covariates": ["age"], "interaction": "independent", "center": {"age": 45}}
    found = fit_prior(arms, {"weight": 0.5, "nrs_covariates": adjusted}, regression=regression)
    assert_effects(found, ["B", "C", "between[age, B]", "between[age, C]"], *exact, 2 * FIRST_STAGE_ERROR)


@pytest.mark.parametrize("split", [True, False])
def test_prior_at_full_weight_is_pooling_even_for_participants(split):
    # Studies that conflict would show how a normal prior's tails differ from Student's.
    data = evidence("MD", "paapaapp", size=200, noise=0)
    regression = {"covariates": ["age"], "interaction": "independent", "split": split}
    pooled, staged = (
        fit(data, model={"effects": "common"}, regression=regression, bias={"method": method})
        for method in ("naive", "prior")
    )
    for name, row in pooled.summary().iterrows():
        assert_moments(staged.reported_draws()[name], row["mean"], row["sd"], name, row["ess"] ** -0.5)


def test_no_weight_is_trials_only():
    arms = with_nrs("ABC")
    assert_effects(fit_prior(arms, {"weight": 0}), "BCD", *posterior(*next(both_stages(arms, "BCD"))))


def over_indicators(arms, taus):
    """Additive bias under normal(0, 1) priors, summed over every set of biased studies and a flat grid of tau.

    Gives the means and SDs of the effects and of the bias, and each study's probability of bias.
    """
    y, x, sampling, random = linear_model(arms, "BC")
    others, first = arms[arms["study"].duplicated()], arms.groupby("study").first()
    study = first.index.get_indexer(others["study"])
    direction = others["favoured"].to_numpy() - first["favoured"].to_numpy()[study]
    bias = direction[:, None] * (others["bias_group"].to_numpy()[:, None] == [1, 2])
    odds = np.where(first["design"] == "rct", 10.0, 30.0) ** first["rob"].map({"high": 1, "unclear": 0, "low": -1})
    biased = np.array(list(product([0, 1], repeat=len(first))))
    matrices = np.array([np.c_[x, bias * state[study, None]] for state in biased])
    logs, moments = [], []
    for tau in taus:
        precision = np.linalg.inv(sampling + tau**2 * random)
        covariance = np.linalg.inv(matrices.mT @ precision @ matrices + np.eye(4))
        score = matrices.mT @ precision @ y
        mean = np.matvec(covariance, score)
        determinants = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(precision)[1]
        logs += [*(determinants + np.vecdot(mean, score) - y @ precision @ y) / 2 + biased @ np.log(odds)]
        moments += [*np.c_[mean, mean**2 + covariance.diagonal(axis1=1, axis2=2), biased]]
    mean, second, shares = np.split(np.average(moments, 0, np.exp(logs - np.max(logs))), [4, 8])
    return mean, np.sqrt(second - mean**2), shares


@pytest.mark.validation
@pytest.mark.parametrize(("effects", "size", "seed"), [*(("common", 40, k) for k in (1, 2, 3)), ("random", 400, 1)])
def test_bias_with_several_explanations(effects, size, seed):
    """Precise studies can be explained by different sets of biased ones, and each set must get its due."""
    arms = evidence("MD", size=size).arms
    priors = VAGUE | {"effect": "normal(0, 1)", "bias": "normal(0, 1)", "heterogeneity": "uniform(0, 1)"}
    tables = {"model": {"effects": effects}, "bias": {"method": "adjust1"}, "sampling": {"seed": seed}}
    found = fit(arms, "MD", priors=priors, **tables)
    mean, sd, shares = over_indicators(arms, np.arange(0.005, 1, 0.01) if effects == "random" else [0])
    assert found.converged
    assert_effects(found, ["B", "C", "bias", "bias_active"], mean, sd)
    tolerance = SIGMAS * 0.5 / np.sqrt(found.sampling.min_ess)
    assert found.studies["bias_probability"].to_numpy() == pytest.approx(shares, abs=tolerance)


def test_two_arms_of_one_treatment_each_have_a_random_effect():
    arms = evidence("MD").arms.copy()
    arms.loc[arms["study"].isin(["s1", "s3"]) & (arms["treatment"] == "C"), "treatment"] = "B"
    found = fit(arms, "MD", priors=VAGUE | {"heterogeneity": "uniform(0, 2)"})
    assert_effects(found, ["B", "C", "tau"], *over_tau(arms, "BC", np.arange(0.005, 2, 0.01), lambda tau: 0))


def test_the_prior_is_stated_in_numbers():
    arms = with_nrs("BC")
    difference = arms["mean"].iloc[-1] - arms["mean"].iloc[-2]
    [note] = [note for note in fit_prior(arms, {"weight": 0.5}).notes if "enter as priors" in note]
    stated = [float(number) for number in re.search(r"C against B normal\((.*), (.*)\)", note).groups()]
    sd = np.sqrt(2 / 90 / 0.5)
    assert stated == pytest.approx([difference, sd], abs=0.0005 + SIGMAS * FIRST_STAGE_ERROR * sd)
