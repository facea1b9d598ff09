"""Time R's crossnma, gemtc and multinma on a problem, where they are installed.

Each runs under `Rscript`, and needs the R package jsonlite. To use another R for one of them, name its
`Rscript` in `RSCRIPT_CROSSNMA`, `RSCRIPT_GEMTC` or `RSCRIPT_MULTINMA`.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.networks import Problem
from benchmarks.peers.lengths import CHAINS, length
from benchmarks.peers.measure import Run, smallest_ess

__all__ = ["PEERS", "Run", "applicable", "run", "smallest_ess"]

PEERS = ("crossnma", "gemtc", "multinma")
_NOT_INSTALLED = 42  # the exit status that common.R gives for a missing package
_ONE_CORE = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_SETTINGS = ("task", "effects", "centre", "effect_sd", "tau_upper", "slope_sd", "slope_sd_upper")


def applicable(peer: str, problem: Problem) -> bool:
    """Say whether a peer can fit the problem's model to its data as they stand."""
    return {
        "crossnma": problem.task == "fit" and len(problem.covariates) <= 3,
        "gemtc": problem.participants is None and not problem.covariates,
        # multinma has no exchangeable interactions.
        "multinma": problem.task == "integrated" or not problem.covariates,
    }[peer]


def run(peer: str, problem: Problem, *, effort: float = 1.0, seed: int = 1) -> Run | None:
    """Fit a problem with a peer on one core.

    Parameters
    ----------
    peer
        One of `PEERS`.
    effort
        Scales the number of iterations. Below 1 it is good only for checking that a run works.

    Returns
    -------
    Run or None
        None where the peer is not installed or cannot fit the model. Draws are named for the treatment
        (its effect against the reference, at the centre), `tau`, `interaction[age]` and
        `interaction_sd[age]`. Node splits have only `direct[B vs A]` and `indirect[B vs A]`, with A
        before B in `problem.treatments`.
    """
    rscript = shutil.which(os.environ.get(f"RSCRIPT_{peer.upper()}", "Rscript"))
    if rscript is None or not applicable(peer, problem):
        return None
    iterations = length(peer, problem.name, effort)._asdict()
    with TemporaryDirectory() as name:
        folder = Path(name)
        _write_job(folder, problem, {**iterations, "chains": CHAINS, "seed": seed})
        command = [rscript, f"{peer}.R", name]
        process = subprocess.run(
            command, cwd=Path(__file__).parent, env=os.environ | _ONE_CORE, capture_output=True, text=True
        )
        if process.returncode == _NOT_INSTALLED:
            return None
        if process.returncode:
            raise RuntimeError(f"{peer} failed on {problem.name}:\n{process.stderr[-2000:]}")
        return _read_run(folder, peer, problem)


def _codes(problem: Problem) -> dict[str, str]:
    """Name the treatments in a way that every peer accepts, and that sorts the reference first."""
    return {name: f"trt{index:04d}" for index, name in enumerate(problem.treatments)}


def _write_job(folder: Path, problem: Problem, sampling: dict[str, int]) -> None:
    codes = _codes(problem)
    for kind, table in problem.tables.items():
        coded = table.assign(treatment=table["treatment"].map(codes))
        coded.to_csv(folder / f"{kind}.csv", index=False)
    job = {name: getattr(problem, name) for name in _SETTINGS} | sampling
    (folder / "job.json").write_text(json.dumps(job | {"treatments": list(codes.values())}))


def _read_run(folder: Path, peer: str, problem: Problem) -> Run:
    result = json.loads((folder / "result.json").read_text())
    treatments = {code: name for name, code in _codes(problem).items()}
    names = [re.sub(r"trt\d{4}", lambda code: treatments[code[0]], name) for name in result["names"]]
    draws = np.fromfile(folder / "draws.bin").reshape(len(names), CHAINS, -1)
    return Run.diagnosed(peer, result["version"], result["seconds"], dict(zip(names, draws, strict=True)))
