"""Time what a user of the workbench waits for: `python -m benchmarks.workbench [--browser] [WORD ...]`.

By default each figure is the kernel's time from a widget's change until the new content is ready to send, as the
median of five, or fewer where it is slow. With `--browser` it is the time from a click in Chromium, on the page of
`crossnma-nb app`, until the page shows the result.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import crossnma_nb as cn
from benchmarks.reports import NETWORKS, print_table
from benchmarks.scaling import JOBS
from crossnma_nb.widgets.review import KINDS
from crossnma_nb.widgets.views import VIEWS

REPEATS, PATIENCE = 5, 4  # no further repeat after this many seconds
ANALYSES: dict[str, Callable[[], cn.Analysis]] = {
    **{name: partial(cn.example, name) for name in ("cattle", "relapse")},
    **{name: make for name, make in NETWORKS.items() if name.startswith(("200 ", "2,000 ", "1,000,000 "))},
    **{name: make for name, make in JOBS.items() if name.startswith(("4,000 ", "40,000 "))},
}
type Timings = Iterator[tuple[str, float]]


def timed(action: Callable[[], object], before: Callable[[], object] = tuple) -> float:
    seconds: list[float] = []
    while len(seconds) < REPEATS and sum(seconds) < PATIENCE:
        before()
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def changing(widget: object, *values: object) -> Callable[[], None]:
    following = cycle(values)
    return lambda: setattr(widget, "value", next(following))


def from_files(analysis: cn.Analysis, folder: Path) -> cn.Analysis:
    """The same analysis with its DataFrames in files, as a user of the workbench has them."""
    frames = {kind: found for kind in KINDS if isinstance(found := analysis.data.origin(kind), pd.DataFrame)}
    for kind, frame in frames.items():
        frame.to_csv(folder / f"{kind}.csv", index=False)
    return analysis.with_options(data={kind: folder / f"{kind}.csv" for kind in frames})


def in_kernel(analysis: cn.Analysis, folder: Path) -> Timings:
    workbench = cn.Workbench(folder=folder)
    state = workbench.state

    def finished(button: Any) -> None:
        button.click()
        state.wait()
        assert not state.error, state.error

    yield "Open the data", timed(lambda: state.load(analysis), state.clear)
    if len(studies := workbench.panels["data"].studies.boxes) > 10:
        yield "Tick a study", timed(changing(list(studies.values())[-1], False, True))
    effects = workbench.go_to("model").forms["model"].controls["effects"].input
    yield "Change an option", timed(changing(effects, "common", "random"))
    state.load(analysis.with_options(checks={"run": ()}))
    yield "From Run to results", timed(lambda: finished(workbench.run_bar.run))
    results = workbench.panels["results"]
    for name, view in VIEWS.items():
        if view.applies(state.shown.fit):
            elsewhere = changing(results.tabs, "diagnostics" if name == "effects" else "effects")
            yield f"Tab: {view.title}", timed(changing(results.tabs, name), elsewhere)
    results.tabs.value = "effects"
    if slider := first_slider(results.dials):
        yield "Move a slider", timed(changing(slider, slider.min, slider.max))
    button = workbench.go_to("report").buttons["report.pdf"]
    yield "Write the PDF, with no checks", timed(lambda: finished(button))


def first_slider(dials: Any) -> Any:
    return next((control for control in dials.at.values() if hasattr(control, "step")), None)


def in_browser(analysis: cn.Analysis, folder: Path) -> Timings:
    from playwright.sync_api import expect

    from tests.widgets.browser import User, chromium, serving

    def until(selector: str, text: str) -> None:
        """Looks at every frame; Playwright's own checks wait ever longer between looks."""
        found = "([s, text]) => [...document.querySelectorAll(s)].some(e => e.textContent.includes(text))"
        page.wait_for_function(found, arg=[selector, text])

    def run() -> None:
        button.dispatch_event("click")
        until(".cn-status", f"Run {next(numbers)} converged")

    def slide() -> None:
        age = next(ages)
        readout.fill(age)
        readout.press("Enter")
        until(".cn-view", f"at age {age}.0")

    def start_long_run() -> None:
        button.click()
        until(".cn-status", "R-hat")

    analysis.save(folder / "timed.toml")
    with serving("app", folder, folder / "home") as address, chromium() as page:
        user, numbers, ages = User(page, address), iter(range(1, 99)), cycle(["45", "55"])
        user.go_to("Save, open")
        user.type("input[placeholder*='one to open']", "timed.toml")
        expect(user.status).to_contain_text("Ready")
        button, readout = user.find(".cn-run"), user.find(".cn-at .widget-readout")
        run()
        yield "From Run to results", timed(run)
        if analysis.regression.covariates[:1] == ("age",):
            yield "Move a slider", timed(slide)
        user.go_to("Model")
        user.press("Sampling")
        user.type(".cn-sampling-min_ess input", "50000000")
        expect(user.status).to_contain_text("stale")
        yield ("Cancel", timed(lambda: (user.press("Cancel"), until(".cn-status", "Cancelled")), start_long_run))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help=f"only the data whose name has one: {'; '.join(ANALYSES)}")
    parser.add_argument("--browser", action="store_true")
    arguments, columns = parser.parse_args(), {}
    cn.example("cattle").fit(progress=False)  # the workers' start-up, which overlaps a user's first choices
    for name, make in ANALYSES.items():
        if not arguments.words or any(word in name for word in arguments.words):
            with TemporaryDirectory() as temporary:
                folder, measure = Path(temporary), in_browser if arguments.browser else in_kernel
                columns[name] = dict(measure(from_files(make(), folder), folder))
    print_table(columns)


if __name__ == "__main__":
    main()
