import pytest

import crossnma_nb as cn
from crossnma_nb.widgets.state import Run
from tests.widgets.support import ARMS


@pytest.fixture
def empty(tmp_path):
    return cn.Workbench(folder=tmp_path, executor=cn.InProcess())


@pytest.fixture
def ready(empty):
    """A small network that runs in a moment."""
    empty.state.upload("aggregate", "arms.csv", ARMS.encode())
    empty.state.set("model", better="lower", effects="common")
    empty.state.set("baseline", risk=0.3)
    return empty


@pytest.fixture
def showing(empty, example_fit):
    """`showing("relapse")`: a workbench just after the run of an example, without sampling it again."""

    def show(name):
        state = empty.state
        state.load(cn.example(name))
        run = Run(1, example_fit(name), state._basis(), 1.0)
        state.show(run)
        state.runs = (run,)
        return empty

    return show
