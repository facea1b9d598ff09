"""The model as files for stock JAGS, with a script for its terminal and one for rjags."""

from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pandas as pd

from crossnma_nb.analysis import Analysis
from crossnma_nb.engine.export import PlainModel
from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.workers import Control
from crossnma_nb.output import write_atomically
from crossnma_nb.results.estimation import export_model
from crossnma_nb.templating import environment

DATA = "data.R"  # it holds the participants' rows, collapsed or not
DRAWS = 2_500  # in each chain


def write_jags(analysis: Analysis, folder: str | Path, *, executor: Executor | None = None) -> list[Path]:
    """Write an analysis as a JAGS program that runs alone, with its data, initial values and scripts.

    The data file holds the participants' rows, if the analysis has any.
    """
    network, settings = analysis.prepare()
    files = jags_files(
        export_model(network, analysis.spec, settings, Control(executor=executor)), analysis.sampling.seed
    )
    return [write_atomically(Path(folder, name), content) for name, content in files.items()]


def jags_files(model: PlainModel, seed: int) -> dict[str, bytes]:
    """By name. Users' text is only in nodes.csv, which the scripts read as data."""
    files = {"model.jags": model.code, DATA: _dump(model.data)}
    seeds = np.random.default_rng(seed).integers(1, 2**31 - 1, len(model.starts))
    for chain, (start, own_seed) in enumerate(zip(model.starts, seeds, strict=True), 1):
        generator = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {own_seed}\n'
        files[f"inits{chain}.R"] = _dump(start) + generator
    files["nodes.csv"] = pd.DataFrame({"node": model.nodes.values(), "parameter": list(model.nodes)}).to_csv(
        index=False, lineterminator="\n"
    )
    run = {
        "chains": len(model.starts),
        "warm_up": max(model.warm_up, 500),
        "draws": DRAWS,
        "monitors": sorted({node.partition("[")[0] for node in model.nodes.values()}),
    }
    files |= {name: environment().get_template(f"handoff/{name}.j2").render(run) for name in ("run.jags", "run.R")}
    return {name: text.encode() for name, text in files.items()}


def _dump(nodes: Nodes) -> str:
    """R's dump format, which the JAGS terminal reads too."""
    lines = []
    for name, values in nodes.items():
        numbers = [
            "NA" if np.isnan(x) else repr(x).removesuffix(".0") for x in np.ravel(values, "F").astype(float).tolist()
        ]
        rows = ",\n  ".join(", ".join(numbers[start : start + 8]) for start in range(0, len(numbers), 8))
        shape = ", ".join(map(str, np.shape(values)))
        value = f"structure(c({rows}), .Dim = c({shape}))" if np.ndim(values) > 1 else f"c({rows})"
        lines += [f'"{name}" <- {value}\n'] if numbers else []
    return "".join(lines)
