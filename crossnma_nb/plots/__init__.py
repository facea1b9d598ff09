"""Plots: a table in, a matplotlib `Figure` out, laid out for a page 170 mm wide."""

from crossnma_nb.plots.bands import curves, survival, survival_pages
from crossnma_nb.plots.draws import densities, prior_density, prior_posterior, traces, traces_pages, weights
from crossnma_nb.plots.evidence import contributions, contributions_pages, covariates, covariates_pages
from crossnma_nb.plots.export import to_png, to_svg
from crossnma_nb.plots.forests import forest, forest_pages, rank_intervals
from crossnma_nb.plots.graph import network
from crossnma_nb.plots.leagues import league, league_pages
from crossnma_nb.plots.ranks import outcomes, rankogram, sucra
from crossnma_nb.plots.scatter import deviance_against_deviance, funnel, leverage, qq

__all__ = [
    "contributions",
    "contributions_pages",
    "covariates",
    "covariates_pages",
    "curves",
    "densities",
    "deviance_against_deviance",
    "forest",
    "forest_pages",
    "funnel",
    "league",
    "league_pages",
    "leverage",
    "network",
    "outcomes",
    "prior_density",
    "prior_posterior",
    "qq",
    "rank_intervals",
    "rankogram",
    "sucra",
    "survival",
    "survival_pages",
    "to_png",
    "to_svg",
    "traces",
    "traces_pages",
    "weights",
]
