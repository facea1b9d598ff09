from math import inf, nan

import pytest

from crossnma_nb import formatting


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (0.1234, "0.12"),
        (-1.5, "−1.50"),
        (9.999, "10.0"),
        (12345.6, "12,346"),
        (0.00123, "0.0012"),
        (0, "0.00"),
        (-0.0, "0.00"),
        (3.21e-7, "3.2×10⁻⁷"),
        (-4e12, "−4.0×10¹²"),
        (inf, "∞"),
        (-inf, "−∞"),
        (nan, "–"),
    ],
)
def test_number(value, written):
    assert formatting.number(value) == written


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ((0.12, 0.07, 0.21), "0.12 (0.07 to 0.21)"),
        ((1.003, 1.001, 1.005), "1.0030 (1.0010 to 1.0050)"),
        ((140.21, 139.5, 141.0), "140.2 (139.5 to 141.0)"),
        ((0.4, -0.003, 0.9), "0.40 (−0.003 to 0.90)"),
        ((2, 0.5, inf), "2.00 (0.50 to ∞)"),
        ((1, 1, 1), "1.00 (1.00 to 1.00)"),
        ((2_512_300, 2_501_000, 2_523_900), "2.512×10⁶ (2.501×10⁶ to 2.524×10⁶)"),
        ((-2.5e6, -9e6, 4e6), "−2.5×10⁶ (−9.0×10⁶ to 4.0×10⁶)"),
        ((2.51e-5, 2.5e-5, 2.53e-5), "2.510×10⁻⁵ (2.500×10⁻⁵ to 2.530×10⁻⁵)"),
        ((1, nan, nan), "1.00"),
    ],
)
def test_an_interval_shows_its_width_and_which_side_of_zero_it_ends(values, written):
    assert formatting.interval(*values) == written


@pytest.mark.parametrize(
    "column",
    [
        {(0.05, 0.03, 0.09): "0.050 (0.030 to 0.090)", (4.2, 1.5, 12.34): "4.200 (1.500 to 12.340)"},
        {(0.5, 0.3, 0.9): "0.50 (0.30 to 0.90)", (8, 1.004, 64): "8.00 (1.00 to 64.00)", (1, nan, nan): "1.00"},
        {(5.23, 2.1, 12.3): "5.2 (2.1 to 12.3)", (31, 15.21, 52.1): "31.0 (15.2 to 52.1)", (nan, nan, nan): "–"},
        {(0.25, 0.1, 0.4): "0.250 (0.100 to 0.400)", (0.002, 0.001, 0.003): "0.0020 (0.0010 to 0.0030)"},
        {(0.2, 0.8): "0.20 to 0.80", (0.001, 12345.6): "0.001 to 12,346"},
        {},
    ],
)
def test_a_column_of_intervals_shares_its_decimals_and_loses_no_width(column):
    assert formatting.intervals(column) == list(column.values())


def test_rounding_never_claims_certainty():
    assert [formatting.percent(p) for p in (0, 0.002, 0.5, 0.998, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [formatting.p_value(p) for p in (0, 0.0496, 0.31)] == ["<0.001", "0.050", "0.31"]


def test_ticks_and_counts():
    assert [formatting.tick(v) for v in (0.1 + 0.2, -0.0, -2, 1e-6, 2e9)] == ["0.3", "0", "−2", "10⁻⁶", "2×10⁹"]
    assert formatting.count(1234567.0) == "1,234,567"


def test_control_characters_leave_a_mark():
    assert formatting.plain("a\x00b\r\nc\td\ud800") == "a\ufffdb\nc\td\ufffd"
