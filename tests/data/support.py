from pathlib import Path

import pandas as pd
import pytest

import crossnma_nb
from crossnma_nb.data import Data, read_network
from crossnma_nb.errors import InputError

INPUTS = Path(__file__).with_name("inputs")
EXAMPLES = Path(crossnma_nb.__file__).with_name("examples")
FRAMES = (
    "studies",
    "arms",
    "covariate_means",
    "covariate_sds",
    "participants",
    "participant_covariates",
    "eventless_arms",
)

BINARY = "study,treatment,events,n\nS1,Placebo,30,100\nS1,Alpha,20,100\nS2,Placebo,36,120\nS2,Beta,18,121\n"


def assert_same(one, other, frames=FRAMES, exact=True):
    for name in frames:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=exact, obj=name)
    assert one.levels == other.levels


class Files:
    """Reads tables given as text, through real files."""

    def __init__(self, folder):
        self.folder, self.count = folder, 0

    def write(self, content, suffix=".csv"):
        self.count += 1
        path = self.folder / f"table{self.count}{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def data(self, aggregate=None, participants=None, **options):
        given = {"aggregate": aggregate, "participants": participants}
        paths = {kind: self.write(text) if isinstance(text, str | bytes) else text for kind, text in given.items()}
        return Data(**paths, **options)

    def read(self, aggregate=None, measure="OR", covariates=(), **options):
        return read_network(self.data(aggregate, **options), measure, covariates)

    def refusal(self, *arguments, **options):
        with pytest.raises(InputError) as caught:
            self.read(*arguments, **options)
        return str(caught.value)


def notes(network):
    return " ".join(network.notes)
