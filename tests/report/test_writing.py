"""Reports as files: users' text, failures, privacy and the commands."""

import shutil
import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

import crossnma_nb as cn
from crossnma_nb.report.formats import FORMATS, render
from crossnma_nb.report.writing import report_bytes
from tests.report.reading import QUIET, analysis, binary, report, text_of

MARKUP = """=1+1 <b>$x$</b> #e "{{7*7}}" \\&'"""
TEXT_FIELDS = [name for name, field in cn.Report.model_fields.items() if field.annotation is str and not field.default]
PLAIN = QUIET | {"checks": False}


@pytest.fixture(scope="module")
def fit():
    return analysis().fit(**QUIET)


@pytest.fixture(scope="module")
def marked_up():
    names = tuple(f"{MARKUP}t{n}" for n in range(3))
    table = binary(names=names, studies=[f"{MARKUP}s{n}" for n in range(6)]).rename(columns={"age": MARKUP + "c"})
    fields = {name: MARKUP + name for name in TEXT_FIELDS} | {"authors": [MARKUP + "author"]}
    regression = {"covariates": [MARKUP + "c"]}
    fitted = analysis(table, title=MARKUP + "title", report=fields, regression=regression).fit(**QUIET)
    return report(fitted, checks=["funnel", "contributions"])


@pytest.mark.filterwarnings("ignore::crossnma_nb.errors.ConvergenceWarning")
@pytest.mark.parametrize("format", FORMATS)
def test_markup_in_every_label_and_field_stays_text(marked_up, format):
    text = "".join(text_of(render(marked_up, format), format).split())
    fields = [] if format == "xlsx" else TEXT_FIELDS  # a workbook has the tables only
    for ending in ("title", "author", "t0", "t1", "t2", "s0", "s5", "c", *fields):
        assert "".join(MARKUP.split()) + ending in text


def test_markup_stays_text_inside_figures(marked_up):
    page = BeautifulSoup(render(marked_up, "html"), "html.parser")
    drawings = [ElementTree.fromstring(b64decode(image["src"].partition(",")[2])) for image in page("img")]
    assert "<b>$x$</b>" in "".join(drawings[0].itertext())
    assert not [node for drawing in drawings for node in drawing.iter() if node.tag.endswith("}b")]
    assert all(image["alt"] for image in page("img"))


@pytest.fixture(scope="module")
def unconverged():
    with pytest.warns(cn.ConvergenceWarning):
        return report(analysis(title="Pain", sampling={"max_draws": 50}).fit(**QUIET), short=True)


@pytest.mark.parametrize("format", FORMATS)
def test_a_fit_that_did_not_converge_says_so_first(unconverged, format):
    text = text_of(render(unconverged, format), format)
    assert text.strip().startswith("NOT CONVERGED: Pain")
    assert "Do not rely on these results" in " ".join(text.split())[:700]


def test_a_failed_report_leaves_the_earlier_one(fit, tmp_path):
    path = fit.report(tmp_path / "report.html", short=True, **PLAIN)
    before = path.read_bytes()
    with pytest.raises(cn.InputError, match="logo"):
        fit.report(path, short=True, logo=tmp_path / "absent.png", **PLAIN)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("report.doc", {}, "Did you mean 'docx'"),
        ("report.pdf", {"autors": ["A"]}, "Did you mean 'authors'"),
        ("report.pdf", {"sections": ["sumary"]}, "Did you mean 'summary'"),
        ("report.pdf", {"accent": "blue"}, "accent"),
    ],
)
def test_mistaken_options_are_refused(fit, tmp_path, name, options, message):
    with pytest.raises(cn.InputError, match=message):
        cn.write_report(fit, tmp_path / name, **options)


def test_a_saved_fit_gives_the_same_report_without_its_data_or_their_folder(tmp_path):
    binary().to_csv(data := tmp_path / "arms.csv", index=False)
    fitted = analysis({"aggregate": data}).fit(**QUIET)
    saved = fitted.save(tmp_path / "out" / "fit.crossnma")
    data.unlink()
    page = report_bytes(cn.load_fit(saved), "html", **PLAIN)
    assert page == report_bytes(fitted, "html", **PLAIN)
    assert b"arms.csv" in page and tmp_path.name.encode() not in page


def command(*words, folder):
    program = [sys.executable, "-c", "from crossnma_nb.cli import main; main()"]
    return subprocess.run([*program, *words], cwd=folder, capture_output=True, text=True, timeout=900)


@pytest.mark.validation
def test_the_demo_is_a_starting_point_for_the_other_commands(tmp_path):
    assert command("demo", "--out", ".", folder=tmp_path).returncode == 0
    assert list(cn.load_fit(tmp_path / "fit.crossnma").checks)[:1] == ["model_fit"]
    assert "Node-splitting" in text_of((tmp_path / "report.pdf").read_bytes(), "pdf")
    both = command("report", "fit.crossnma", "fit.crossnma", "--format", "xlsx,html", "--short", folder=tmp_path)
    assert both.returncode == 0 and (tmp_path / "results" / "report.xlsx").is_file()
    assert command("handoff", "fit.crossnma", "--no-notebook", folder=tmp_path).returncode == 0
    verified = command("verify", "handoff.zip", "--participants", "simulated_participants.csv", folder=tmp_path)
    assert verified.returncode == 0 and verified.stdout.startswith("VERIFIED")
    (tmp_path / "relapse.toml").write_text("# mine")
    refused = command("demo", "--out", ".", folder=tmp_path)
    assert refused.returncode == 2 and (tmp_path / "relapse.toml").read_text() == "# mine"


@pytest.mark.validation
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_makes_no_request_and_fits_a_phone(example_fit, tmp_path):
    from playwright.sync_api import sync_playwright

    address = example_fit("relapse").report(tmp_path / "report.html", **PLAIN).as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": 375, "height": 700}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
