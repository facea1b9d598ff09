"""Read people's files, find their problems, and yield one tidy `Network`."""

from crossnma_nb.data.network import Measure, Network, Source
from crossnma_nb.data.reading import read_network
from crossnma_nb.data.settings import Data

__all__ = ["Data", "Measure", "Network", "Source", "read_network"]
