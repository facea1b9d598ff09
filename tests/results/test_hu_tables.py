"""Tables 3 to 8 of Hu et al. (2020), Frontiers in Veterinary Science 7:271.

The paper gives no Monte Carlo errors, so its run is taken to be as precise as one with an ESS of 5,000.
"""

import numpy as np
import pytest
from scipy.special import expit

import crossnma_nb as cn

ERROR = 4 * np.sqrt(1 / 5000 + 1 / 20_000)  # of a mean, in posterior SDs
ROUNDING = 0.0005

# Treatment and comparator: the mean and 95% limits of the log odds ratio, odds ratio and risk ratio.
LEAGUES = {
    "ED": [(-0.648, -2.304, 0.983), (0.743, 0.100, 2.672), (0.781, 0.208, 2.309)],
    "EC": [(-0.689, -1.394, 0.017), (0.535, 0.248, 1.017), (0.616, 0.326, 1.012)],
    "EB": [(-0.475, -1.058, 0.108), (0.650, 0.347, 1.114), (0.711, 0.422, 1.083)],
    "EA": [(-2.576, -3.208, -1.969), (0.080, 0.040, 0.140), (0.252, 0.102, 0.496)],
    "DC": [(-0.041, -1.646, 1.559), (1.347, 0.193, 4.753), (1.074, 0.263, 2.543)],
    "DB": [(0.174, -1.421, 1.797), (1.678, 0.241, 6.033), (1.260, 0.310, 3.059)],
    "DA": [(-1.928, -3.451, -0.415), (0.196, 0.032, 0.660), (0.423, 0.094, 0.900)],
    "CB": [(0.214, -0.422, 0.850), (1.305, 0.656, 2.341), (1.200, 0.736, 1.894)],
    "CA": [(-1.887, -2.404, -1.398), (0.157, 0.090, 0.247), (0.411, 0.205, 0.675)],
    "BA": [(-2.101, -2.653, -1.577), (0.127, 0.070, 0.207), (0.356, 0.168, 0.621)],
}
# The rank's mean, SD, 2.5%, 50% and 97.5%; the probabilities of best and worst.
RANKS = {
    "A": (4.99, 0.09, 5, 5, 5, 0.000, 0.992),
    "B": (2.60, 0.75, 1, 3, 4, 0.033, 0.000),
    "C": (3.25, 0.74, 2, 3, 4, 0.015, 0.000),
    "D": (2.86, 1.21, 1, 3, 4, 0.201, 0.008),
    "E": (1.29, 0.54, 1, 1, 3, 0.751, 0.000),
}
BETTER = {
    **{"AB": 0.0, "AC": 0.0, "AD": 0.008, "AE": 0.0, "BC": 0.757},
    **{"BD": 0.587, "BE": 0.052, "CD": 0.476, "CE": 0.028, "DE": 0.206},
}


@pytest.fixture(scope="module")
def cattle():
    return cn.example("cattle").with_options(sampling={"min_ess": 20_000}).fit(executor=cn.InProcess())


@pytest.fixture(scope="module")
def plugged_in(cattle):
    """The paper's baseline: a normal distribution at the posterior means of its mean and its precision."""
    return cn.Baseline(distribution=cn.Normal(cattle.baseline.mean.mean(), np.mean(cattle.baseline.sd**-2) ** -0.5))


def probability(value):
    return pytest.approx(value, abs=ROUNDING + ERROR * np.sqrt(max(value * (1 - value), ROUNDING)))


def assert_row(row, published, on_logs):
    assert row["mean"] == pytest.approx(published[0], abs=ROUNDING + ERROR * row["sd"])
    ours, theirs = row[["lower", "upper"]].to_numpy(float), np.array(published[1:])
    rounding = ROUNDING / theirs.min() if on_logs else ROUNDING
    ours, theirs = (np.log(ours), np.log(theirs)) if on_logs else (ours, theirs)
    # A normal's 2.5% quantile has 2.67 times the error of its mean.
    assert ours == pytest.approx(theirs, abs=rounding + 2.67 * ERROR * np.ptp(ours) / 3.92)


@pytest.mark.parametrize(("column", "scale"), list(enumerate(["link", "natural", "RR"])))
def test_tables_3_4_and_5(cattle, plugged_in, column, scale):
    league = cattle.comparisons(scale=scale, baseline=plugged_in).set_index(["treatment", "versus"])
    for pair, published in LEAGUES.items():
        assert_row(league.loc[tuple(pair)], published[column], on_logs=scale != "link")


def test_table_5_baseline_risk(cattle, plugged_in):
    assert_row(cattle.absolute(baseline=plugged_in).loc["A"], (0.713, 0.45, 0.899), on_logs=False)
    assert expit(cattle.baseline.mean.mean()) == pytest.approx(0.728, abs=ROUNDING + ERROR * 0.118 * 1.25)


def test_tables_6_and_7(cattle):
    for name, (mean, sd, *quantiles, best, worst) in RANKS.items():
        row = cattle.ranks().loc[name]
        assert row["mean_rank"] == pytest.approx(mean, abs=0.005 + ERROR * sd)
        assert row["sd"] == pytest.approx(sd, abs=0.005 + ERROR * max(sd, 0.5))
        assert list(row[["lower", "median", "upper"]]) == quantiles
        assert (row["p_best"], row["p_worst"]) == (probability(best), probability(worst))


def test_table_8(cattle):
    table = cattle.probability_better()
    for (one, other), published in BETTER.items():
        assert table.loc[one, other] == probability(published)
        assert table.loc[other, one] == probability(1 - published)
