"""Averages over a few chosen points, against plain sums over all of them in double precision."""

from itertools import pairwise

import numpy as np
import pytest

from crossnma_nb.results import curves
from crossnma_nb.results.mixes import Mix

KNOTS, TIMES, DRAWS = (2.0, 5.0, 9.0), np.array([1.0, 6.0, 12.0]), 2000


def plain(mix, levels, effects, slopes):
    """Survival at TIMES and the restricted mean up to the last, each (treatments, times, draws)."""
    ratios = np.exp(np.einsum("pc,kcd->kpd", mix.points - mix.mean, slopes) + effects[:, None])
    edges = np.union1d([0, *KNOTS], TIMES)
    alive, area, survival = 1.0, 0.0, []
    for start, end in pairwise(edges):
        rate = np.exp(levels[np.searchsorted(KNOTS, start, "right")]) * ratios
        area = area - alive * np.expm1(-rate * (end - start)) / rate
        alive = alive * np.exp(-rate * (end - start))
        survival += [mix.weights @ alive] * int(end in TIMES)
    return np.stack(survival, axis=1), (mix.weights @ area)[:, None]


@pytest.mark.parametrize(
    ("covariates", "slope", "doubt", "level", "offset"),
    [
        (0, 0, 0, -2, 0),
        (1, 0.4, 0.1, -2, 0),
        (1, 2, 0.5, -2, 0),
        (3, 0.4, 0.1, -2, 0),
        (3, 0.4, 0.01, -7, 0),  # hardly any events
        (3, 0.4, 0.1, 0, 0),  # hardly any survivors
        (2, 0, 3, -2, 0),  # slopes that the data do not hold
        (8, 0.3, 0.2, -2, 0),
        (1, 0.4, 0.1, -2, 70),  # a reference with no events, far from the other treatments
    ],
)
def test_averages_are_well_within_monte_carlo_error_of_the_plain_ones(covariates, slope, doubt, level, offset):
    random = np.random.default_rng(covariates)
    size = 96 if covariates else 1
    mix = Mix.of(random.exponential(size=(size, covariates)), random.uniform(1, 5, size))
    levels = random.normal(level - offset, 0.15, (len(KNOTS) + 1, DRAWS))
    effects = random.normal([[offset], [offset - 0.5], [offset + 0.4]], 0.1, (3, DRAWS))
    slopes = random.normal(slope, slope / 3, (3, covariates, 1)) + doubt * random.standard_t(5, (3, covariates, DRAWS))
    cases = (curves.surviving, TIMES), (curves.restricted_mean, TIMES[-1:])
    for (outcome, times), expected in zip(cases, plain(mix, levels, effects, slopes), strict=True):
        found = curves.averaged(outcome, curves.spans_of(KNOTS, times), mix, levels, effects, slopes)
        for ours, theirs in ((found, expected), (found[1:] - found[0], expected[1:] - expected[0])):
            sd, limits = theirs.std(axis=-1), [0.025, 0.5, 0.975]
            assert (np.abs((ours - theirs).mean(axis=-1)) < 0.1 * sd / np.sqrt(DRAWS)).all()
            assert (np.abs(np.quantile(ours, limits, axis=-1) - np.quantile(theirs, limits, axis=-1)) < 0.02 * sd).all()


def test_a_few_points_give_the_means_of_smooth_functions_and_all_are_kept_for_rough_ones():
    random = np.random.default_rng(0)
    mix, slopes = Mix.of(random.normal(size=(60, 1))), np.linspace(-1, 1, 50)[:, None]
    values = np.exp(slopes * mix.points.T)
    few = mix.pruned(values, 1e-4)
    assert len(few.points) <= 10
    assert few.weights.min() > 0
    assert np.exp(slopes * few.points.T) @ few.weights == pytest.approx(values.mean(axis=1), abs=1e-4)
    assert mix.pruned(random.normal(size=(200, 60)), 1e-4) is mix
