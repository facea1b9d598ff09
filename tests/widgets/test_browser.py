"""The real commands, in a real browser."""

import json
import re
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.widgets.browser import User, chromium, serving

pytestmark = pytest.mark.validation

AWKWARD = "$x_1$ \\(y\\) <b>z</b>"
ARMS = f"""trial,drug,poorly,n,age
{AWKWARD},Placebo,30,100,40
{AWKWARD},Alpha,18,100,40
Boyd,Placebo,45,120,52
Boyd,Beta,20,118,52
Cole,Alpha,25,140,47
Cole,Beta,19,140,47
Dunn,Placebo,22,80,61
Dunn,Alpha,15,82,61
"""


@pytest.fixture(params=["lab", "app"])
def server(request, tmp_path_factory):
    """A server whose user has switched tokens off, and has another program as the kernel "python3"."""
    folder, home = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("home")
    settings = {
        "config/jupyter_server_config.json": {"ServerApp": {"token": ""}, "IdentityProvider": {"token": ""}},
        "data/kernels/python3/kernel.json": {"argv": [sys.executable, "-c", ""], "display_name": "Other"},
    }
    for name, content in settings.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(json.dumps(content))
    with serving(request.param, folder, home) as address:
        yield address, folder


@pytest.fixture
def user(server):
    with chromium() as page:
        yield User(page, server[0])


def test_nothing_is_served_without_the_token(server):
    address, folder = server
    (folder / "private.png").write_text("private")
    origin, opener = re.match(r"http://127\.0\.0\.1:\d+", address)[0], build_opener(ProxyHandler({}))
    for path in ("/api/kernels", "/api/contents", "/voila/files/private.png", "/files/private.png"):
        try:
            with opener.open(origin + path) as reply:
                assert "/login" in reply.url
        except HTTPError as refusal:
            assert refusal.code == 403


def test_from_a_spreadsheet_to_a_report(user, tmp_path):
    (tmp_path / "bad.xlsx").write_bytes(b"PK\x03\x04 not a workbook")
    user.upload("aggregate", tmp_path / "bad.xlsx")
    expect(user.status).to_contain_text("bad.xlsx cannot be read")
    expect(user.button("Run")).to_be_disabled()

    (tmp_path / "arms.csv").write_text(ARMS)
    user.upload("aggregate", tmp_path / "arms.csv")
    user.root.get_by_label("poorly").select_option(label="events")
    expect(user.root).to_contain_text("3 treatments and 4 studies")
    expect(user.root.get_by_label(AWKWARD)).to_be_checked()
    user.go_to("Model")
    user.choose(".cn-model-better", "Lower is better")
    user.root.get_by_label("age", exact=True).locator("visible=true").check()
    user.choose(".cn-regression-interaction", "Common")

    user.go_to("Priors")
    user.choose(".cn-priors-heterogeneity", "Half-normal")
    expect(user.find(".cn-priors-heterogeneity .widget-text")).to_have_count(1)
    user.type(".cn-priors-heterogeneity input", "0.56")
    expect(user.root).to_contain_text("within a factor of 2.1")

    user.go_to("Model")
    user.press("Sampling")
    user.type(".cn-sampling-min_ess input", "50000000")
    user.type(".cn-sampling-max_draws input", "5000000")
    user.press("Run")
    expect(user.status).to_contain_text("R-hat")
    user.press("Cancel")
    expect(user.status).to_contain_text("Cancelled")
    user.type(".cn-sampling-min_ess input", "1000")
    user.run(1)

    before = user.download("effects.csv")
    user.find(".cn-at .noUi-base").click(position={"x": 1, "y": 1})
    expect(user.find(".cn-view")).to_contain_text(re.compile(r"at age 4[01]\.\d"))
    assert user.download("effects.csv") != before
    assert user.root.locator("mjx-container, .MathJax").count() == 0

    user.go_to("Report")
    user.type(".cn-field input", "Made in a browser")
    user.root.get_by_label("Write only the summary").check()
    user.press("PDF")
    assert user.download("report.pdf").startswith(b"%PDF")
    user.press("HTML")
    assert b"Made in a browser" in user.download("report.html")


def test_large_files_go_up_and_come_down(user, server, tmp_path):
    random, rows = np.random.default_rng(1), np.arange(450_000)
    people = {"study": rows % 6, "treatment": np.where(rows % 12 < 6, "Placebo", "Alpha")}
    people |= {"outcome": random.integers(2, size=len(rows)), "age": random.normal(50, 9, len(rows))}
    pd.DataFrame(people | {"weight": random.normal(80, 9, len(rows))}).to_csv(tmp_path / "big.csv", index=False)
    assert (tmp_path / "big.csv").stat().st_size > 20_000_000
    user.upload("participants", tmp_path / "big.csv")
    expect(user.root).to_contain_text("450,000 participants")

    user.go_to("Model")
    user.choose(".cn-model-better", "Lower is better")
    user.press("Sampling")
    user.type(".cn-sampling-min_ess input", "50000")
    user.run(1)
    user.go_to("Report")
    user.press("Saved fit")
    expect(user.find("a[download]")).to_have_attribute("href", re.compile("^/files/"))
    assert user.download("fit.crossnma") == (server[1] / "crossnma-results/fit.crossnma").read_bytes()


def test_from_the_keyboard(user):
    keyboard = user.page.keyboard
    user.button("Relapse").focus()
    keyboard.press("Space")
    expect(user.status).to_contain_text("Ready to run")
    user.find(".cn-steps button").first.focus()
    keyboard.press("Tab")
    keyboard.press("Space")
    user.root.get_by_label("Effects", exact=True).focus()
    keyboard.press("ArrowDown")
    expect(user.root.get_by_label("Effects", exact=True)).to_have_value(re.compile("Common"))
    user.button("Run").focus()
    keyboard.press("Enter")
    user.find(".cn-at .noUi-handle").focus()
    keyboard.press("ArrowRight")
    expect(user.find(".cn-view")).to_contain_text("at age 41.0")
