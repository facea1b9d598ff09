"""Wall time of the commands, the checks and the report's formats, on the 26 cattle trials.

Run `python -m benchmarks.commands`. It prints a Markdown table of the best of three runs.
"""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import crossnma_nb as cn

PROGRAM = Path(sys.executable).with_name("crossnma-nb")


def show(name: str, job: Callable[[], object], runs: int = 3) -> None:
    seconds = []
    for _ in range(runs):
        start = perf_counter()
        job()
        seconds.append(perf_counter() - start)
    print(f"| {name} | {min(seconds):.2f} |", flush=True)


def main(folder: Path) -> None:
    analysis = cn.example("cattle")
    analysis.save(folder / "cattle.toml")
    fit = analysis.fit(progress=False)

    def all_checks() -> None:
        fit.checks.clear()
        fit.run_checks(progress=False)

    print("| Job | Seconds |\n|---|--:|")
    show("`analysis.fit()`, with warm workers", partial(analysis.fit, progress=False))
    show("`fit.run_checks()`", all_checks)
    for ending in ("html", "pdf", "docx", "xlsx"):
        show(f"`fit.report()` as {ending}, the checks done", partial(fit.report, folder / f"report.{ending}"))
    fit.save(folder / "fit.crossnma")
    for command, runs in {
        "--help": 3,
        "check cattle.toml": 3,
        "fit cattle.toml": 3,
        "report fit.crossnma": 3,
        "report cattle.toml": 1,
        "handoff fit.crossnma --out a.zip": 1,
        "verify a.zip": 1,
        "demo": 1,
    }.items():
        job = partial(subprocess.run, [PROGRAM, *command.split()], cwd=folder, capture_output=True, check=True)
        show(f"`crossnma-nb {command}`", job, runs)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
