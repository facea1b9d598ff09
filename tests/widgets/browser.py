"""Start the real `lab` and `app` commands on loopback, and use them in Chromium as a person would."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE = 120  # seconds; every wait is for a condition, so only a failure takes this long
LAPTOP = {"width": 1366, "height": 768}
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def serving(command, folder, home, *options, python=sys.executable):
    """The address that the command prints, with its token. `home` stands in for the user's Jupyter folders."""
    home.mkdir(parents=True, exist_ok=True)
    folders = {f"JUPYTER_{name}_DIR": str(home / name.lower()) for name in ("CONFIG", "DATA", "RUNTIME")}
    program = [python, "-c", "from crossnma_nb.cli import main; main()"]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*program, command, "--no-browser", "--port", "0", *options],
            cwd=folder,
            env=os.environ | folders | {"IPYTHONDIR": str(home / "ipython")},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"http://127\.0\.0\.1:[1-9]\d*/\S*token=\w+\s", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found[0].strip()
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


@contextmanager
def chromium(viewport=LAPTOP, **options):
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        try:
            page = browser.new_page(viewport=viewport, **options)
            page.set_default_timeout(1000 * PATIENCE)
            yield page
        finally:
            browser.close()


class User:
    """Opens the workbench at an address, and works its controls."""

    def __init__(self, page, address):
        self.page = page
        page.goto(address)
        if "/lab" in address:
            page.get_by_text("| Idle").wait_for()
            page.get_by_role("menuitem", name="Run", exact=True).click()
            page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        self.root = page.locator(".cn-workbench")
        self.status = self.root.locator(".cn-status")
        expect(self.status).to_contain_text("Give a data file")

    def find(self, selector):
        return self.root.locator(selector).locator("visible=true")

    def button(self, name):
        return self.root.get_by_role("button", name=re.compile(rf"^\W*{re.escape(name)}\W*$"))

    def press(self, name):
        self.button(name).click()

    def go_to(self, name):
        tab = self.find(".cn-tabs button").filter(has_text=name).first
        tab.click()
        expect(tab).to_have_class(re.compile("mod-active"))

    def choose(self, selector, label):
        """Widgets write their options with non-breaking spaces."""
        self.find(f"{selector} select").first.select_option(label=label.replace(" ", "\xa0"))

    def type(self, selector, text):
        box = self.find(selector).first
        box.fill(text)
        box.press("Tab")

    def upload(self, kind, path):
        with self.page.expect_file_chooser() as chooser:
            self.find(f".cn-{kind} .widget-upload").click()
        chooser.value.set_files(path)
        expect(self.find(f".cn-{kind} input[type=text]")).to_have_value(re.compile(re.escape(Path(path).name)))

    def run(self, number):
        self.press("Run")
        expect(self.status).to_contain_text(f"Run {number} converged")

    def download(self, name):
        with self.page.expect_download() as download:
            self.find(f'a[download="{name}"]').first.click()
        return Path(download.value.path()).read_bytes()
