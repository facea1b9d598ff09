"""Every plot fits its page and keeps its labels apart, as measured by matplotlib's own text layout."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from crossnma_nb import plots
from tests.plots.gallery import gallery, names, pages

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")  # not every machine has a CJK font


def outlines(figure):
    """Each label's rectangle, turned as the label is."""
    renderer = RendererAgg(1, 1, figure.dpi)
    for label in figure.axes[0].texts:
        length = renderer.get_text_width_height_descent(label.get_text(), label.get_fontproperties(), False)[0]
        start = -length * {"left": 0, "center": 0.5, "right": 1}[label.get_ha()]
        height = 0.75 * label.get_fontsize() * figure.dpi / 72
        place = Affine2D().rotate_deg(label.get_rotation())
        place.translate(*label.get_transform().transform(label.get_position()))
        corners = [(start, 0), (start + length, 0), (start + length, height), (start, height), (start, 0)]
        yield label.get_text(), place.transform(corners)


def faults(figure):
    found = list(outlines(figure))
    yield from (f"{text} is clipped" for text, at in found if (at < -1).any() or (at > figure.bbox.max + 1).any())
    low, high = (np.array([extreme(at, axis=0) for _, at in found]) for extreme in (np.min, np.max))
    near = ((low[:, None] < high) & (high[:, None] > low)).all(axis=2)
    for a, b in combinations(range(len(found)), 2):
        if near[a, b] and Path(found[a][1]).intersects_path(Path(found[b][1])):
            yield f"{found[a][0]} overlaps {found[b][0]}"


def fits_a_page(figure):
    across, down = figure.get_size_inches() * 25.4
    return across < 170.01 and down < 215.01


@pytest.mark.parametrize(
    "treatments", [2, 12, *(pytest.param(k, marks=pytest.mark.validation) for k in (3, 5, 14, 25)), 40]
)
def test_labels_are_whole_apart_and_large_enough(treatments):
    for name, draw in gallery(names(treatments)).items():
        drawn = pages(draw())
        assert all(map(fits_a_page, drawn)), name
        assert list(faults(drawn[-1])) == [], name
        assert min(label.get_fontsize() for page in drawn for label in page.axes[0].texts) >= 6, name


@pytest.mark.validation
def test_a_hundred_treatments_outgrow_the_page_rather_than_become_unreadable():
    for name, draw in gallery(names(100)).items():
        drawn = pages(draw())
        assert all(map(fits_a_page, drawn)) or not name.endswith("_pages"), name
        assert min(label.get_fontsize() for page in drawn for label in page.axes[0].texts) >= 4.8, name
        assert plots.to_svg(drawn[0]).startswith(b"<svg"), name
