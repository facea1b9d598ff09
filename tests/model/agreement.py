"""Two-sided comparisons whose tolerance is Monte Carlo error, estimated by batch means."""

import numpy as np
import pytest

BATCHES = 40
SIGMAS = 4.5  # with t(39) errors, a correct value fails once in 15,000 comparisons


def mean_and_error(draws):
    values = np.ravel(draws)
    batches = [batch.mean() for batch in np.array_split(values, BATCHES)]
    return values.mean(), np.std(batches, ddof=1) / np.sqrt(BATCHES)


def moments(draws):
    """The mean and the SD, each with its Monte Carlo error."""
    variance, error = mean_and_error((draws - np.mean(draws)) ** 2)
    return mean_and_error(draws), (np.sqrt(variance), error / (2 * np.sqrt(variance)))


def assert_moments(draws, mean, sd, name="", allowance=0.0):
    """Against exact values. `allowance` is a further standard error, in SDs, that the draws cannot show."""
    for kind, (found, error), exact in zip(("mean", "SD"), moments(draws), (mean, sd), strict=True):
        assert error < 0.1 * sd, f"{name}: too few draws to tell"
        assert found == pytest.approx(exact, abs=SIGMAS * np.hypot(error, allowance * sd)), (
            f"{kind} of {name}: {found:.4g}, not {exact:.4g}"
        )


def assert_same(ours, theirs):
    """Two sets of named draws have the same means and SDs."""
    assert set(ours) == set(theirs)
    for name in ours:
        (mean, mean_error), (sd, sd_error) = moments(theirs[name])
        assert max(mean_error, sd_error) < 0.15 * sd, f"{name}: too few draws to tell"
        assert_moments(ours[name], mean, sd, name, allowance=max(mean_error, sd_error) / sd)


def on_grid(values, log_density):
    """The mean and SD of `values` under a density on an even grid."""
    weights = np.exp(log_density - np.max(log_density))
    weights /= weights.sum()
    mean = np.sum(weights * values)
    return mean, np.sqrt(np.sum(weights * (values - mean) ** 2))
