"""Time reading and checking participant rows, beside pandas' own time to read the same file.

Run `python benchmarks/reading.py [ROWS]`. Each figure is the best of five runs, taken in turn, with no cache.
"""

import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crossnma_nb.data import Data, read_network

COVARIATES = ["age", "weight", "sex"]
RUNS = 5


def participants(rows: int) -> pd.DataFrame:
    """Shuffled rows of 50 two-arm trials, with two measured covariates and a category."""
    random = np.random.default_rng(1)
    study = random.integers(50, size=rows)
    drug = np.array([f"Drug {letter}" for letter in "ABCDE"])[study % 5]
    return pd.DataFrame(
        {
            "study": np.array([f"Trial {number}" for number in range(50)])[study],
            "treatment": np.where(random.random(rows) < 0.5, "Placebo", drug),
            "outcome": random.integers(2, size=rows),
            "age": random.normal(50, 10, rows).round(1),
            "weight": random.normal(80, 15, rows).round(3),
            "sex": random.choice(["female", "male"], rows),
            "design": "rct",
            "rob": np.array(["low", "high"])[study % 2],
        }
    )


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "people.csv")
        participants(rows).to_csv(path, index=False)
        read = partial(read_network, Data(participants=path), "OR", COVARIATES)
        runs = []
        for run in range(RUNS):
            os.utime(path, (run, run))  # a file that has changed is parsed again
            runs.append([seconds(partial(pd.read_csv, path)), seconds(read), seconds(read)])
        alone, first, again = np.min(runs, axis=0)
        path.touch()
        tracemalloc.start()
        read()
        peak = tracemalloc.get_traced_memory()[1]
        print(f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB")
    print(f"pandas.read_csv             {alone:.2f} s")
    print(f"read_network                {first:.2f} s, {first / alone:.1f} times pandas")
    print(f"read_network, the same file {again:.2f} s")
    print(f"peak allocation             {peak / 2**20:.0f} MiB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
