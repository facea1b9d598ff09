"""The workbench, its state, and its panels, each of which also works alone."""

from crossnma_nb.widgets.checks import ChecksPanel
from crossnma_nb.widgets.code import CodePanel
from crossnma_nb.widgets.data import DataPanel
from crossnma_nb.widgets.model import ModelPanel
from crossnma_nb.widgets.priors import PriorsPanel
from crossnma_nb.widgets.report import ReportPanel
from crossnma_nb.widgets.results import ResultsPanel
from crossnma_nb.widgets.running import RunPanel
from crossnma_nb.widgets.runs import RunsPanel
from crossnma_nb.widgets.state import WorkbenchState
from crossnma_nb.widgets.workbench import Workbench

__all__ = [
    "ChecksPanel",
    "CodePanel",
    "DataPanel",
    "ModelPanel",
    "PriorsPanel",
    "ReportPanel",
    "ResultsPanel",
    "RunPanel",
    "RunsPanel",
    "Workbench",
    "WorkbenchState",
]
