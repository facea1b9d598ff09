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


def test_rounding_never_claims_certainty():
    assert [formatting.percent(p) for p in (0, 0.002, 0.5, 0.998, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [formatting.p_value(p) for p in (0, 0.0496, 0.31)] == ["<0.001", "0.050", "0.31"]


def test_ticks_and_counts():
    assert [formatting.tick(v) for v in (0.1 + 0.2, -0.0, -2, 1e-6, 2e9)] == ["0.3", "0", "−2", "10⁻⁶", "2×10⁹"]
    assert formatting.count(1234567.0) == "1,234,567"


def test_control_characters_leave_a_mark():
    assert formatting.plain("a\x00b\r\nc\td\ud800") == "a\ufffdb\nc\td\ufffd"
