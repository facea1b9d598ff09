"""Fits that many tests read, made once. Tests sample in their own process unless workers are the subject."""

import os
from functools import cache

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import crossnma_nb as cn


@pytest.fixture(scope="session")
def example_fit():
    """`example_fit("cattle")`: the fit of a bundled example. Do not change it, apart from running its checks."""
    return cache(lambda name: cn.example(name).fit(executor=cn.InProcess()))
