"""Wall time of the commands, the checks and the report's formats, on the 26 cattle trials and on large networks.

Run `python -m benchmarks.commands [WORD ...]`. It prints a Markdown table of the rows that hold any of the words:
the best of three runs, or one run of a job that takes over five seconds.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import crossnma_nb as cn
from benchmarks.scaling import JOBS

PROGRAM = Path(sys.executable).with_name("crossnma-nb")
QUICK = 5  # seconds
SAVE, CHECKS, COMPARE = "`fit.save()` and `load_fit()`", "`fit.run_checks()`", "`compare()` of two fits"
REPORTS = {ending: f"`fit.report()` as {ending}, the checks done" for ending in ("html", "pdf", "docx", "xlsx")}
CHECK, HANDOFF, VERIFY = "check analysis.toml", "handoff fit.crossnma --out a.zip", "verify a.zip"

# Each network's jobs. One that is not named in `Bench.job` is a command's arguments.
ROWS = {
    "cattle": [
        *("`analysis.fit()`, with warm workers", CHECKS, *REPORTS.values(), "--help", CHECK, "fit analysis.toml"),
        *("report fit.crossnma", "report analysis.toml", HANDOFF, VERIFY, "demo"),
    ],
    "200 trials, 20 treatments": [CHECKS, "report fit.crossnma", f"{HANDOFF} --no-notebook", VERIFY],
    "2,000 trials, 100 treatments": [CHECK, CHECKS, SAVE, COMPARE, "report fit.crossnma"],
    "4,000 participants and 200 trials, integrated": [CHECKS, "report fit.crossnma"],
    "40,000 participants in 100 studies, event times": ["report analysis.toml --no-checks"],
    "10,000 participants, 3 covariates": [CHECKS],
    "100,000 participants, 3 covariates": [CHECK, CHECKS],
    "1,000,000 participants, 3 covariates": [CHECK, CHECKS],
}


@dataclass
class Bench:
    """One network's files and fit, each made when a job first needs it and never timed with that job."""

    network: str
    folder: Path

    @cached_property
    def analysis(self) -> cn.Analysis:
        analysis = cn.example(self.network) if self.network in cn.EXAMPLES else JOBS[self.network]()
        for kind in ("aggregate", "participants"):
            if hasattr(table := getattr(analysis.data, kind), "to_csv"):
                table.round(4).to_csv(path := self.folder / f"{kind}.csv", index=False)
                analysis = analysis.with_options(data={kind: path})
        return analysis

    @cached_property
    def fit(self) -> cn.Fit:
        return self.analysis.fit(progress=False)

    def job(self, name: str) -> Callable[[], object]:
        if name.startswith("`analysis.fit()`"):
            return partial(self.analysis.fit, progress=False)
        if name == CHECKS:
            return partial(self._check_afresh, self.fit)
        if name == COMPARE:
            return partial(cn.compare, [self.fit, self.fit])
        if name == SAVE:
            return partial(lambda fit: cn.load_fit(fit.save(self.folder / "copy.crossnma")), self.fit)
        if endings := [ending for ending in REPORTS if REPORTS[ending] == name]:
            self.fit.run_checks(progress=False)
            return partial(self.fit.report, self.folder / f"report.{endings[0]}")
        return self._command(name)

    @staticmethod
    def _check_afresh(fit: cn.Fit) -> None:
        replace(fit, checks={}, refits_made={}).run_checks(progress=False)

    def _command(self, arguments: str) -> Callable[[], object]:
        if "analysis.toml" in arguments:
            self.analysis.save(self.folder / "analysis.toml")
        if "fit.crossnma" in arguments:
            self.fit.run_checks(progress=False)
            self.fit.save(self.folder / "fit.crossnma")
        if arguments == VERIFY and not (self.folder / "a.zip").exists():
            self._command(f"{HANDOFF} --no-notebook")()
        return partial(subprocess.run, [PROGRAM, *arguments.split()], cwd=self.folder, capture_output=True, check=True)


def best_time(job: Callable[[], object]) -> float:
    seconds: list[float] = []
    while len(seconds) < 3 and min(seconds, default=0) < QUICK:
        start = perf_counter()
        job()
        seconds.append(perf_counter() - start)
    return min(seconds)


def main(words: list[str]) -> None:
    cn.example("cattle").fit(progress=False)
    print("| Network | Job | Seconds |\n|---|---|--:|")
    for network, jobs in ROWS.items():
        with TemporaryDirectory() as folder:
            bench = Bench(network, Path(folder))
            for name in jobs:
                row = f"| {network} | {name if '`' in name else f'`crossnma-nb {name}`'} |"
                if not words or any(word in row for word in words):
                    print(f"{row} {best_time(bench.job(name)):.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
