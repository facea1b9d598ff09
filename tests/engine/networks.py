"""Simulated networks, and short ways to fit them."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import crossnma_nb as cn


def trials(studies, treatments, size, risk, tau=0.3, seed=1):
    rng = np.random.default_rng(seed)
    rows = []
    for study in range(studies):
        arms = [0, study + 1] if study + 1 < treatments else rng.choice(treatments, 2 + (study % 5 == 0), replace=False)
        level = rng.normal(logit(risk), 0.3)
        for arm in arms:
            chance = expit(level + rng.normal(-0.2 * arm, tau / 2**0.5))
            rows.append((f"S{study}", f"T{arm}", rng.binomial(size, chance), size))
    return pd.DataFrame(rows, columns=["study", "treatment", "events", "n"])


def analysis(arms, measure="OR", effects="random", **tables):
    model = {"measure": measure, "better": "lower", "reference": "T0", "effects": effects}
    return cn.Analysis(data={"aggregate": arms}, model=model, baseline={"model": False}, **tables)


def fit(arms, *arguments, **tables):
    return analysis(arms, *arguments, **tables).fit(executor=cn.InProcess())


def assert_same_posterior(one, other):
    """Means within four Monte Carlo errors, and the middle of each posterior equally wide."""
    first, second = one.summary(), other.summary()
    error = np.hypot(first["mcse"], second["mcse"])
    assert (abs(first["mean"] - second["mean"]) < 4 * error).all(), (first, second)
    for name, draws in one.reported_draws().items():
        quantiles = np.quantile(draws, [0.05, 0.25, 0.75, 0.95])
        below = np.mean(other.reported_draws()[name].reshape(-1, 1) < quantiles, axis=0)
        levels = np.array([0.05, 0.25, 0.75, 0.95])
        allowed = 4 * np.sqrt(levels * (1 - levels) * (1 / first["ess"][name] + 1 / second["ess"][name]))
        assert (abs(below - levels) < allowed).all(), (name, below)
