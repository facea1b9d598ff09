"""Every plot, drawn from simulated tables for any list of treatment names."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd

from crossnma_nb import plots

STEMS = [
    "Placebo",
    "Dimethyl fumarate",
    "Cognitive behavioural therapy with nicotine replacement, high dose",
    "阿司匹林 アスピリン",
    "_Cost $5 to $10",
    "Интерферон β-1a",
    "Usual care",
]


def names(count):
    return [STEMS[n % 7] + (f" {n}" if n >= 7 else "") for n in range(count)]


def ratios(centre, sd):
    return {"lower": np.exp(centre - 2 * sd), "median": np.exp(centre), "upper": np.exp(centre + 2 * sd)}


def league_table(treatments):
    effect = dict(zip(treatments, np.random.default_rng(1).normal(0, 0.5, len(treatments)), strict=True))
    table = pd.DataFrame(permutations(treatments, 2), columns=["treatment", "versus"])
    return table.assign(**ratios(table["treatment"].map(effect) - table["versus"].map(effect), 0.25))


def comparisons(treatments, rng):
    chance = 2 / len(treatments)
    pairs = [pair for pair in combinations(treatments, 2) if pair[0] == treatments[0] or rng.random() < chance]
    table = pd.DataFrame(pairs, columns=["treatment", "versus"])
    table["rct"], table["nrs"] = rng.integers(1, 7, len(pairs)), rng.binomial(2, 0.15, len(pairs))
    table["participant_studies"] = rng.binomial(1, 0.2, len(pairs))
    return table.assign(studies=table["rct"] + table["nrs"])


def effect_plots(treatments, rng):
    k = len(treatments)
    centre, sd = rng.normal(0, 0.5, k), rng.uniform(0.1, 0.4, k)
    effects = pd.DataFrame({"label": treatments, **ratios(centre, sd)})
    predicted = effects.assign(predicted_lower=effects["lower"] / 1.5, predicted_upper=effects["upper"] * 1.5)
    predicted.loc[k - 1, ["upper", "predicted_upper"]] = 1e12, np.inf
    split = effects.loc[effects.index.repeat(3)].assign(series=["Direct", "_Indirect", "$Network$"] * k)
    split = split.assign(note=["", "", "p = 0.04"] * k, group=np.repeat(np.arange(k) // 3, 3).astype(str))
    odds = {"axis_label": "Odds ratio", "log": True, "null": 1}
    league = {"order": treatments, "log": True, "null": 1, "better": "lower", "label": "Odds ratio"}
    pairs = league_table(treatments)
    x = np.linspace(20, 60, 25)
    lines = pd.concat(
        pd.DataFrame({"panel": name, "x": x, **ratios(c * (x - 30) / 20, 0.1 + abs(x - 40) / 90)})
        for name, c in zip(treatments, centre, strict=True)
    )
    points = pd.DataFrame({"panel": treatments * 3, "x": rng.uniform(20, 60, 3 * k)})
    points = points.assign(y=rng.lognormal(0, 0.4, 3 * k), size=rng.uniform(10, 500, 3 * k))
    return {
        "forest": lambda: plots.forest(predicted, **odds, favours=("Favours treatment", "Favours placebo")),
        "forest_pages": lambda: plots.forest_pages(split, **odds),
        "league": lambda: plots.league(pairs, **league),
        "league_pages": lambda: plots.league_pages(pairs, **league),
        "curves": lambda: plots.curves(
            lines, x_label="Age", y_label="Odds ratio", log=True, null=1, points=points, marks=points[:1]
        ),
    }


def draw_plots(treatments, rng):
    k = len(treatments)
    draws = rng.normal(rng.normal(0, 0.5, k)[:, None, None], 0.25, (k, 4, 1000))
    ranks = draws.reshape(k, -1).argsort(0).argsort(0) + 1
    chances = pd.DataFrame([np.bincount(r, minlength=k + 1)[1:] / r.size for r in ranks], treatments, range(1, k + 1))
    lower, upper = np.quantile(ranks, [0.025, 0.975], axis=1, method="nearest")
    spans = pd.DataFrame({"mean_rank": ranks.mean(1), "lower": lower, "upper": upper, "studies": 3}, treatments)
    named = dict(zip(treatments, draws, strict=True))
    scores = pd.DataFrame(rng.random((k, 4)), treatments, ["Relapse", "Serious adverse events", "Death", "Cost"])
    x = np.linspace(0, 3, 100)
    return {
        "rankogram": lambda: plots.rankogram(chances),
        "sucra": lambda: plots.sucra(chances),
        "rank_intervals": lambda: plots.rank_intervals(spans),
        "traces_pages": lambda: plots.traces_pages(named),
        "densities": lambda: plots.densities(
            {name: 1 / (1 + np.exp(1 - d.ravel())) for name, d in named.items()}, axis_label="Risk"
        ),
        "prior_posterior": lambda: plots.prior_posterior(
            {name: (d, lambda x: np.exp(-(x**2) / 2) / 2.5066) for name, d in named.items()}
        ),
        "prior_density": lambda: plots.prior_density(x, np.exp(-(x**2)), axis_label="Between-study SD"),
        "weights": lambda: plots.weights(rng.lognormal(0, 0.3, 4000)),
        "outcomes_two": lambda: plots.outcomes(scores.iloc[:, :2]),
        "outcomes_four": lambda: plots.outcomes(scores),
    }


def study_plots(treatments, rng):
    k = len(treatments)
    edges = comparisons(treatments, rng)
    nodes = pd.DataFrame({"studies": 3, "participants": rng.integers(50, 3000, k)}, treatments)
    versus = [f"{a} vs {b}" for a, b in zip(edges["versus"], edges["treatment"], strict=True)]
    n = 3 * k
    studies = pd.DataFrame({"label": [f"{treatments[s % k]} {1990 + s}" for s in range(n)]})
    studies = studies.assign(study=studies["label"], x=rng.chisquare(2, n), residual=rng.normal(0, 1, n))
    studies = studies.assign(y=studies["x"] * rng.uniform(0.5, 1.1, n), leverage=rng.uniform(0.2, 1.5, n))
    studies = studies.assign(flagged=studies["x"] > 4, comparison=rng.choice(versus, n), n=rng.integers(20, 900, n))
    studies = studies.assign(se=rng.uniform(0.1, 0.7, n), effect=studies["residual"] / 3)
    means = pd.concat(
        studies.assign(covariate=c, mean=rng.normal(m, m / 8, n)) for c, m in [("Age", 40), ("Male", 0.5)]
    )
    shares = pd.DataFrame(rng.dirichlet(np.full(n, 0.3), len(versus)), versus, studies["study"])
    risk = pd.Series(rng.choice(["low", "unclear", "high", ""], n), studies["study"])
    time = np.linspace(0, 24, 13)
    fitted = pd.concat(
        pd.DataFrame({"study": f"Trial {s}", "treatment": name, "time": time, "survival": np.exp(-time * rate)})
        for s in range(1, k)
        for name, rate in [(treatments[0], 0.08), (treatments[s], 0.04)]
    )
    fitted = fitted.assign(lower=fitted["survival"] ** 1.2, upper=fitted["survival"] ** 0.8)
    return {
        "network": lambda: plots.network(nodes, edges),
        "deviance": lambda: plots.deviance_against_deviance(studies),
        "leverage": lambda: plots.leverage(studies),
        "funnel": lambda: plots.funnel(studies),
        "qq": lambda: plots.qq(studies.set_index("label")["residual"].rename("Log odds")),
        "covariates_pages": lambda: plots.covariates_pages(means),
        "contributions_pages": lambda: plots.contributions_pages(shares, risk),
        "survival_pages": lambda: plots.survival_pages(fitted[["study", "treatment", "time", "survival"]], fitted),
    }


def gallery(treatments):
    """For each plot, a function that draws it."""
    rng = np.random.default_rng(3)
    return effect_plots(treatments, rng) | draw_plots(treatments, rng) | study_plots(treatments, rng)


def pages(drawn):
    return drawn if isinstance(drawn, list) else [drawn]
