"""What is drawn agrees with the table."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from crossnma_nb import formatting, plots
from crossnma_nb.errors import InputError
from crossnma_nb.plots.draws import density
from crossnma_nb.plots.text import width, wrap
from tests.plots.gallery import gallery, league_table, names, pages

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")
ODDS = {"axis_label": "Odds ratio", "log": True, "null": 1}


def texts(figure):
    return [node.text for node in ElementTree.fromstring(plots.to_svg(figure)).iterfind(".//{*}text")]


def places(figure):
    return {label.get_text(): label.get_position() for label in figure.axes[0].texts}


def rows(lower, median, upper, **more):
    return pd.DataFrame(
        {"label": [f"T{n}" for n in range(len(lower))], "lower": lower, "median": median, "upper": upper, **more}
    )


def arrows(figure):
    return sum(len(p.get_path()) // 3 for p in figure.axes[0].patches if p.get_fill() and p.get_facecolor()[0] == 0)


def test_a_forest_puts_estimates_over_their_ticks_and_beside_their_names():
    figure = plots.forest(rows([0.3, 1], [0.5, 2], [0.9, 4]), **ODDS)
    at = places(figure)
    x, y = figure.axes[0].lines[0].get_data()
    assert x == pytest.approx([at["0.5"][0], at["2"][0]], abs=0.01)
    assert y == pytest.approx([at["T0"][1], at["T1"][1]], abs=3)
    assert at["2.00 (1.00 to 4.00)"][1] == at["T1"][1]
    assert arrows(figure) == 0


def test_only_infinite_and_enormous_limits_get_arrows():
    table = rows([0.3, 1, 0, 0.5, 200], [0.5, 2, 1, 1, 300], [0.9, 4, np.inf, 1e30, 500])
    assert arrows(plots.forest(table, **ODDS)) == 3


@pytest.mark.parametrize("values", [(np.nan,) * 3, (1, 1, 1), (0, 1, np.inf), (1e-300, 1, 1e300), (0, 0, 0)])
@pytest.mark.parametrize("log", [True, False])
def test_a_degenerate_estimate_is_still_printed(values, log):
    figure = plots.forest(rows(*([value] for value in values)), axis_label="x", log=log, null=None)
    assert formatting.interval(values[1], values[0], values[2]) in texts(figure)


def test_forest_pages_hold_every_row_once_and_repeat_the_heading():
    table = rows([0.5] * 130, 1, 2, group="One group")
    drawn = [texts(page) for page in plots.forest_pages(table, **ODDS)]
    assert len(drawn) > 2
    assert all("One group" in page for page in drawn)
    assert [text for page in drawn for text in page if text.startswith("T")] == list(table["label"])


@pytest.mark.parametrize("better", ["lower", "higher"])
def test_a_league_cell_is_its_row_against_its_column(better):
    table = rows([0.4, 1.6], [0.5, 2], [0.625, 2.5], treatment=["A", "B"], versus=["B", "A"])
    figure = plots.league(table, order=["A", "B"], log=True, null=1, better=better, label="Odds ratio")
    at = places(figure)
    assert at["0.50"][0] > at["2.00"][0]
    assert at["0.50"][1] < at["2.00"][1]
    (tile,) = (patch for patch in figure.axes[0].patches if patch.get_path().contains_point(at["0.50"]))
    red, _, blue, _ = tile.get_facecolor()
    assert (blue > red) == (better == "lower")
    assert f"Values {'below' if better == 'lower' else 'above'} 1 favour the row" in " ".join(texts(figure))


def test_league_pages_print_every_pair_once():
    table = league_table(order := [f"T{n}" for n in range(25)])
    drawn = plots.league_pages(table, order=order, log=True, null=1, better="lower", label="Odds ratio")
    printed = [text for page in drawn for text in places_in_order(page) if text.startswith("(")]
    assert sorted(printed) == sorted(f"({formatting.limits(*ends)})" for ends in table[["lower", "upper"]].to_numpy())


def places_in_order(figure):
    return [label.get_text() for label in figure.axes[0].texts]


def test_sucra_agrees_with_the_mean_rank():
    chances = pd.DataFrame([[0.1, 0.3, 0.6], [0.7, 0.2, 0.1], [0.2, 0.5, 0.3]], ["C", "A", "B"], [1, 2, 3])
    expected = ((3 - chances @ chances.columns) / 2).sort_index()
    shown = texts(plots.sucra(chances))
    assert [text for text in shown if text in "ABC"] == ["A", "B", "C"]
    assert [text for text in shown if "SUCRA" in text] == [f"SUCRA {value:.0%}" for value in expected]


def test_a_density_agrees_with_the_truth_up_to_its_bound():
    x, y = density(np.abs(np.random.default_rng(1).normal(size=200_000)))
    assert x.min() >= 0
    assert y == pytest.approx(stats.halfnorm.pdf(x), abs=0.02)


def test_a_trace_keeps_a_single_excursion_and_accepts_a_constant():
    chain = np.zeros((1, 50_001))
    chain[0, 12_347] = 1
    figure = plots.traces({"spike": chain, "constant": np.ones((2, 10))})
    trace = max((patch.get_path().vertices for patch in figure.axes[0].patches), key=len)
    assert len(trace) < 300
    assert np.ptp(trace[:, 1]) > 30


def test_a_network_without_participant_counts_sizes_nodes_by_studies():
    nodes = pd.DataFrame({"studies": [4, 1], "participants": [100, np.nan]}, ["A", "B"])
    edges = pd.DataFrame(
        [{"treatment": "A", "versus": "B", "studies": 3, "rct": 0, "nrs": 3, "participant_studies": 1}]
    )
    figure = plots.network(nodes, edges)
    assert [line.get_markersize() for line in figure.axes[0].lines[-2:]] == [30, 15]
    assert {"3", "Non-randomised", "With participant data"} <= set(texts(figure))
    assert "Randomised" not in texts(figure)


def test_names_are_never_markup():
    given = ["_$x^$", "<b>&'\"", "\\frac{"]
    for name, draw in gallery(given).items():
        figure = pages(draw())[0]
        assert texts(figure) == places_in_order(figure), name
        if name in ("network", "forest", "league", "rankogram", "curves", "densities", "survival_pages"):
            assert set(given) <= set(texts(figure)), name
            for format in ("png", "pdf"):
                figure.savefig(BytesIO(), format=format, dpi=40)


def test_a_name_too_long_to_show_keeps_its_end():
    lines = wrap("Interferon " * 30 + "44 µg", 100, lines=2)
    assert len(lines) == 2
    assert lines[1].endswith("44 µg")
    assert max(map(width, lines)) <= 100


def test_bytes_depend_on_neither_threads_nor_settings():
    draw = gallery(names(4))

    def both(name):
        return plots.to_svg(figure := draw[name]()), plots.to_png(figure, 60)

    chosen, before = ["forest", "league", "network", "funnel"] * 2, dict(matplotlib.rcParams)
    alone = list(map(both, chosen))
    assert dict(matplotlib.rcParams) == before
    foreign = {
        "text.usetex": True,
        "font.family": "serif",
        "text.color": "red",
        "figure.facecolor": "k",
        "figure.autolayout": True,
    }
    with matplotlib.rc_context(foreign), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both, chosen)) == alone


def test_a_notebook_shows_a_figure_without_pyplot():
    script = (
        "import sys; from IPython.core.formatters import DisplayFormatter; from crossnma_nb import plots\n"
        "shown, _ = DisplayFormatter().format(plots.weights([1, 2]))\n"
        "print('image/png' in shown, 'matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "False"]


def test_an_empty_table_is_refused():
    with pytest.raises(InputError, match="nothing to plot"):
        plots.forest(rows([], [], []), **ODDS)


def test_a_png_states_its_resolution_and_shows_what_the_user_added():
    figure = plots.forest(rows([0.3, 1], [0.5, 2], [0.9, 4]), **ODDS)
    figure.text(0.1, 0.5, "Draft", size=40, color="#00ff00")
    picture = Image.open(BytesIO(plots.to_png(figure, 123)))
    assert picture.info["dpi"] == pytest.approx((123, 123), abs=0.02)
    assert picture.size == pytest.approx(123 * figure.get_size_inches(), abs=1)
    assert (np.asarray(picture.convert("RGB")) == (0, 255, 0)).all(axis=2).sum() > 500
