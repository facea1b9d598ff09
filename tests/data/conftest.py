import pytest

from tests.data.support import Files


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
