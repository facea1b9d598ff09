"""Read people's files, find their problems, and yield one tidy `Network`."""

from crossnma_nb.data.limits import SIZE_LIMITS
from crossnma_nb.data.network import Measure, Network, Source
from crossnma_nb.data.previews import Preview, preview
from crossnma_nb.data.reading import read_network
from crossnma_nb.data.roles import LAYOUTS, ROLES
from crossnma_nb.data.settings import Data
from crossnma_nb.data.starter import starter_analysis
from crossnma_nb.data.summaries import comparison_table, covariate_table, describe, design_table, treatment_table

__all__ = [
    "LAYOUTS",
    "ROLES",
    "SIZE_LIMITS",
    "Data",
    "Measure",
    "Network",
    "Preview",
    "Source",
    "comparison_table",
    "covariate_table",
    "describe",
    "design_table",
    "preview",
    "read_network",
    "starter_analysis",
    "treatment_table",
]
