"""Plots of posterior draws, which are binned or thinned so that their number does not matter."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from crossnma_nb.formatting import count
from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Canvas, Key, box, even_pages
from crossnma_nb.plots.facets import Facet, multiples, single
from crossnma_nb.plots.rows import RowNames, middles, require_rows
from crossnma_nb.plots.scale import Scale, drawable
from crossnma_nb.plots.text import wrap
from crossnma_nb.plots.theme import BLUE, MUTED, VERMILION, WIDTH

Floats = NDArray[np.float64]
_BINS = 160
_TRACE_STRETCHES = 120
_TRACE_ROW = 70


def density(draws: ArrayLike) -> tuple[Floats, Floats]:
    """A binned kernel density of the central 99.8%, reflected so that none spills past a bound at 0."""
    values = drawable(draws, log=False)
    if not values.size:
        return np.empty(0), np.empty(0)
    low, first, third, high = np.quantile(values, [0.001, 0.25, 0.75, 0.999])
    if high - low <= 1e-12 * abs(high):
        return np.array([low, low]), np.array([0.0, 1.0])
    counts, edges = np.histogram(values, _BINS, (low, high))
    step = edges[1] - edges[0]
    spread = min(values.std(), (third - first) / 1.34)
    bandwidth = np.clip(1.06 * spread * values.size**-0.2 / step, 0.8, _BINS / 4)
    reach = int(3 * bandwidth) + 1
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / bandwidth) ** 2)
    smooth = np.convolve(np.pad(counts, reach, "symmetric"), kernel / kernel.sum(), "valid")
    return middles(edges), smooth / (values.size * step)


def _envelope(chain: Floats) -> tuple[Floats, Floats]:
    """The lowest and highest draw of each stretch, in order: plain thinning would hide an excursion."""
    if len(chain) <= 2 * _TRACE_STRETCHES:
        return np.arange(1.0, len(chain) + 1), chain
    length = -(-len(chain) // _TRACE_STRETCHES)
    stretches = np.pad(chain, (0, -len(chain) % length), "edge").reshape(-1, length)
    starts = length * np.arange(len(stretches))
    kept = np.unique([starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)])
    return kept + 1.0, chain[kept]


def traces(draws: Mapping[str, ArrayLike]) -> Figure:
    """Draw a trace and each chain's density for every parameter, from arrays of chains by draws."""
    require_rows(draws)
    canvas, most_chains = Canvas(), 0
    for row, (name, values) in enumerate(draws.items()):
        chains, top = np.atleast_2d(np.asarray(values, float)), row * _TRACE_ROW + 15
        scale = Scale.covering(chains)
        curves = [density(chain) for chain in chains]
        trace = Facet(canvas, 40, top, 0.68 * WIDTH, top + 41, Scale(0, chains.shape[1], whole=True), scale)
        peak = Scale(0, max(heights.max(initial=1e-300) for _, heights in curves))
        side = Facet(canvas, trace.right + 20, top, WIDTH - 6, trace.bottom, scale, peak)
        canvas.text(trace.left, top - 8, wrap(name, WIDTH - 46, lines=1, bold=True), bold=True)
        trace.y_axis()
        for position, (chain, curve) in enumerate(zip(chains, curves, strict=True)):
            canvas.lines([trace.points(*_envelope(chain))], theme.colour(position), 0.4, alpha=0.6)
            side.line(*curve, theme.colour(position), 0.8)
        last = row == len(draws) - 1
        trace.x_axis("Draw" if last else "")
        bottom = side.x_axis("Value" if last else "")
        most_chains = max(most_chains, len(chains))
    keys = [Key(f"Chain {n + 1}", theme.colour(n)) for n in range(most_chains)]
    return canvas.figure(canvas.legend(keys, bottom, left=40))


def traces_pages(draws: Mapping[str, ArrayLike]) -> list[Figure]:
    """Draw `traces` at full size, on as many pages as it needs."""
    named = list(draws.items())
    most = int((theme.MAX_HEIGHT - 40) / _TRACE_ROW)
    return [traces(dict(named[page])) for page in even_pages(len(named), most)]


def densities(draws: Mapping[str, ArrayLike], *, axis_label: str) -> Figure:
    """Draw a density for each name on one axis, each to the same height, with its median and 95% interval."""
    rows, canvas = RowNames(draws, least=min(36, 540 / max(len(draws), 1)) if len(draws) < 45 else 12), Canvas()
    curves = [density(values) for values in draws.values()]
    edges = rows.draw(canvas, 2, striped=False)
    scale = Scale.covering(*(x for x, _ in curves), margin=0.02)
    bottom = Facet(canvas, rows.width, 2, WIDTH - 8, edges[-1] + 2, scale).x_axis(axis_label, grid=True)
    for row, (values, (x, y)) in enumerate(zip(draws.values(), curves, strict=True)):
        if x.size:
            facet = Facet(canvas, rows.width, edges[row] + 1, WIDTH - 8, edges[row + 1] - 2, scale, Scale(0, y.max()))
            lower, median, upper = np.quantile(drawable(values, log=False), [0.025, 0.5, 0.975])
            _filled(facet, x, y)
            facet.line([lower, upper], 0, theme.INK, 1)
            canvas.dots(facet.across(median), facet.bottom, theme.INK, 4)
    return canvas.figure(canvas.legend([Key("Median", theme.INK, "o"), Key("95% interval", theme.INK)], bottom))


def _filled(facet: Facet, x: ArrayLike, y: ArrayLike) -> None:
    facet.band(x, 0, y, BLUE)
    facet.line(x, y, BLUE, 0.9)


def prior_posterior(panels: Mapping[str, tuple[ArrayLike, Callable[[Floats], ArrayLike]]]) -> Figure:
    """Draw each posterior and its prior on one scale, from the draws and a prior density function."""
    require_rows(panels)
    curves = [density(values) for values, _ in panels.values()]
    grid, bottom = multiples(list(panels), [Scale.covering(x, margin=0.2) for x, _ in curves], None)
    for facet, (x, y), (_, prior) in zip(grid, curves, panels.values(), strict=True):
        along = np.linspace(facet.x.low, facet.x.high, _BINS)
        with np.errstate(all="ignore"):
            heights = np.nan_to_num(np.broadcast_to(np.asarray(prior(along), float), along.shape))
        posterior_peak = y.max(initial=1e-300)
        peak = np.clip(heights.max(), posterior_peak, 3 * posterior_peak)
        _filled(facet, x, y / peak)
        facet.line(along, np.where(heights > peak, np.nan, heights / peak), VERMILION, dashed=True)
    canvas = grid[0].canvas
    return canvas.figure(canvas.legend([Key("Posterior", BLUE), Key("Prior", VERMILION, "dashed")], bottom + 2))


def prior_density(x: ArrayLike, density: ArrayLike, *, axis_label: str) -> Figure:
    """Draw one prior density, small enough to sit beside its controls."""
    canvas = Canvas(80 * theme.MM)
    peak = drawable(density, log=False).max(initial=0) or 1
    facet = Facet(canvas, 8, 4, canvas.width - 8, 66, Scale.covering(x, margin=0), Scale(0, peak))
    _filled(facet, x, density)
    return canvas.figure(facet.x_axis(axis_label))


def weights(values: ArrayLike) -> Figure:
    """Draw a histogram of importance weights, as multiples of their mean."""
    relative = drawable(values, log=False)
    require_rows(relative[:1])
    relative = relative / relative.mean()
    counts, edges = np.histogram(relative, 60, (0, max(2, relative.max())))
    x, y = Scale(0, edges[-1]), Scale(0, 1.05 * counts.max(), whole=True)
    facet, bottom = single(x, y, "Importance weight, as a multiple of the mean", "Draws", 140)
    sides, tops = (facet.across(edges), np.minimum(facet.down(counts), facet.bottom - 1))  # lone weights stay visible
    facet.canvas.fill([box(sides[n], tops[n], sides[n + 1] - 0.6, facet.bottom) for n in np.flatnonzero(counts)], BLUE)
    facet.vertical(1, MUTED, dashed=True)
    note = f"{count(relative.size)} draws. Weights near 1 mean that little correction was needed."
    return facet.canvas.figure(facet.canvas.note(note, bottom))
