"""Simulated networks, and short ways to fit them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax

import crossnma_nb as cn
from crossnma_nb.engine.pooling import Pool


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


def pairs(count, slope=0.0, seed=1):
    """Trials of T1 against T0, of very unequal precision: (arms, studies) means and standard errors, and the table."""
    rng = np.random.default_rng(seed)
    level, se = rng.normal(0, 1, count), np.tile(np.exp(rng.uniform(-3, -0.7, count)), (2, 1))
    y = rng.normal([level, level + rng.normal(0.4 + slope * level, 0.25)], se)
    rows = [(f"S{j}", f"T{arm}", y[arm, j], se[arm, j]) for j in range(count) for arm in (0, 1)]
    return y, se, pd.DataFrame(rows, columns=["study", "treatment", "mean", "se"])


def assert_matches_grid(found, log_density, **axes):
    """`axes` gives each dimension's parameter and its grid. The tails count too."""
    mass, summary = softmax(log_density), found.summary()
    for axis, (name, grid) in enumerate(axes.items()):
        marginal = mass.sum(axis=tuple(other for other in range(mass.ndim) if other != axis))
        assert marginal[-1] < 1e-4
        assert summary.loc[name, "mean"] == pytest.approx(marginal @ grid, abs=4 * summary.loc[name, "mcse"])
        for share in (0.025, 0.975):
            below = np.mean(found.reported_draws()[name] < np.interp(share, marginal.cumsum() - marginal / 2, grid))
            assert below == pytest.approx(share, abs=4 * np.sqrt(0.025 * 0.975 / summary.loc[name, "ess"]))


def assert_pool_changes_nothing(fitted, plans, monkeypatch):
    """Returns the fits with the studies' unknowns integrated out, and with them sampled."""
    pooled = fitted()
    assert plans[-1].units.pool.unknowns
    monkeypatch.setattr(Pool, "find", lambda *_: None)
    sampled = fitted()
    assert_same_posterior(pooled, sampled)
    return pooled, sampled
