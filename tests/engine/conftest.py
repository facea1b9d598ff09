import pytest

from crossnma_nb.engine import planning


@pytest.fixture
def plans(monkeypatch):
    """Every plan that is made in this process."""
    made, plan = [], planning._plan
    monkeypatch.setattr(planning, "_plan", lambda *arguments: made.append(plan(*arguments)) or made[-1])
    return made
