"""Time what a user of the workbench waits for: `python -m benchmarks.workbench [--browser]`.

By default each figure is the kernel's time from a widget's change until the new content is ready to send, as the
median of five. With `--browser` it is the time from a click in Chromium, on the page of `crossnma-nb app`,
until the page shows the result.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import crossnma_nb as cn
from benchmarks.networks import simulate_trials

REPEATS = 5
type Timings = Iterator[tuple[str, float]]


def timed(action: Callable[[], object], before: Callable[[], object] = tuple) -> float:
    seconds = []
    for _ in range(REPEATS):
        before()
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def changing(widget: object, *values: object) -> Callable[[], None]:
    following = cycle(values)
    return lambda: setattr(widget, "value", next(following))


def large_analysis(folder: Path) -> cn.Analysis:
    """100 studies of 20 treatments, with a covariate for the slider."""
    arms = simulate_trials(100, 20).aggregate
    ages = np.random.default_rng(1).normal(50, 8, 100).round(1)
    arms.assign(age=ages[arms["study"].factorize()[0]]).to_csv(folder / "large.csv", index=False)
    return cn.Analysis(
        data={"aggregate": folder / "large.csv"},
        model={"measure": "OR", "better": "lower"},
        regression={"covariates": ["age"], "interaction": "common", "split": False},
    )


def in_kernel(analysis: cn.Analysis, folder: Path) -> Timings:
    workbench = cn.Workbench(folder=folder)
    state = workbench.state

    def run() -> None:
        workbench.run_bar.run.click()
        state.wait()
        assert not state.error, state.error

    yield "open the data", timed(lambda: state.load(analysis), state.clear)
    if len(studies := workbench.panels["data"].studies.boxes) > 10:
        yield "tick a study", timed(changing(list(studies.values())[-1], False, True))
    state.load(analysis)
    run()  # the workers' start-up, which overlaps a user's first choices
    yield "Run to results", timed(run)
    results = workbench.panels["results"]
    for tab in ("effects", "league", "ranks", "absolute") if results.dials.at else ():
        results.tabs.value = tab
        yield f"slider, {tab}", timed(changing(results.dials.at["age"], 45, 55))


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
        yield "Run to results", timed(run)
        if analysis.regression.covariates:
            yield "slider, effects", timed(slide)
        user.go_to("Model")
        user.press("Sampling")
        user.type(".cn-sampling-min_ess input", "50000000")
        expect(user.status).to_contain_text("stale")
        yield ("Cancel", timed(lambda: (user.press("Cancel"), until(".cn-status", "Cancelled")), start_long_run))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*cn.EXAMPLES, "large"], help="examples, or 'large'")
    parser.add_argument("--browser", action="store_true")
    arguments = parser.parse_args()
    print("| Data | Action | Seconds |\n|---|---|---|")
    for name in arguments.names:
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            analysis = large_analysis(folder) if name == "large" else cn.example(name)
            for action, seconds in (in_browser if arguments.browser else in_kernel)(analysis, folder):
                print(f"| {name} | {action} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
