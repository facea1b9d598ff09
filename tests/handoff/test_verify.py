"""`verify` on honest, damaged and forged archives."""

import json
import zipfile

import pytest

import crossnma_nb as cn
from crossnma_nb.handoff import integrity, sealing, verification
from crossnma_nb.handoff.agreement import disagreements
from tests.report.reading import QUIET, analysis


@pytest.fixture(scope="module")
def fit():
    return analysis(sampling={"min_ess": 1000}).fit(**QUIET)


@pytest.fixture(scope="module")
def honest(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "honest.zip"
    return cn.write_handoff(fit, path, checks=False, notebook=False, sections=["summary"], **QUIET)


@pytest.fixture
def files(honest):
    with zipfile.ZipFile(honest) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def rezipped(tmp_path):
    def verified(files):
        with zipfile.ZipFile(path := tmp_path / "rezipped.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return cn.verify(path, refit=False)

    return verified


@pytest.fixture
def forged(tmp_path):
    """Verifies changed files, under checksums that were made to match."""

    def verified(files):
        files = {name: content for name, content in files.items() if name != sealing.CHECKSUMS}
        manifest = json.loads(files.pop(sealing.MANIFEST))
        manifest["files"] = {name: sealing.digest(content) for name, content in files.items()}
        path = tmp_path / "forged.zip"
        path.write_bytes(sealing.sealed(files | {sealing.MANIFEST: json.dumps(manifest).encode()}))
        return cn.verify(path, **QUIET)

    return verified


def test_an_honest_archive_is_reproduced_and_the_limits_are_stated(honest):
    found = cn.verify(honest, **QUIET)
    assert found and found.reproduced
    assert "not checked" in repr(found) and sealing.file_digest(honest) in repr(found)


def test_a_changed_byte_anywhere_in_the_zip_fails(honest, tmp_path):
    content, path = honest.read_bytes(), tmp_path / "changed.zip"
    for position in [*range(0, 60, 3), *range(60, len(content), len(content) // 20), *range(-200, 0, 2)]:
        changed = bytearray(content)
        changed[position] ^= 1
        path.write_bytes(changed)
        assert not cn.verify(path, refit=False), position


def test_after_rezipping_each_changed_missing_or_added_file_is_named(files, rezipped):
    assert rezipped(files)
    for name in files:
        found = rezipped(files | {name: files[name] + b" "})
        assert not found and name in repr(found)
    assert "Added: extra.txt" in repr(rezipped(files | {"extra.txt": b""}))
    del files["draws.csv"]
    assert "Missing: draws.csv" in repr(rezipped(files))


def test_results_from_another_seed_agree(fit):
    for seed in (2, 3):
        assert disagreements(fit.results(), fit.analysis.with_options(sampling={"seed": seed}).fit(**QUIET))[0] == []


@pytest.mark.parametrize("key", ["mean", "median", "lower", "upper", "sd"])
def test_a_number_moved_by_its_posterior_sd_disagrees(fit, key):
    stated = fit.results()
    summary = stated["effects"]["B"]
    summary[key] += (-1 if key == "upper" else 1) * summary["sd"]
    assert [text.split(" is ")[0] for text in disagreements(stated, fit)[0]] == [f"effects / B / {key}"]


def test_forged_results_fail_the_refit_whatever_ess_they_claim(files, forged):
    results = json.loads(files["results.json"])
    results["effects"]["A"] |= {"median": -2.0, "ess": 1e-9, "sd": 100}
    found = forged(files | {"results.json": json.dumps(results).encode()})
    assert not found and "effects / A / median" in repr(found)


def test_the_analysis_cannot_name_a_file_outside_the_archive(files, forged, tmp_path):
    (outside := tmp_path / "outside.csv").write_bytes(files["data/aggregate.csv"])
    for path in (outside.as_posix(), "../outside.csv", "data/../../outside.csv"):
        text = files["analysis.toml"].replace(b"data/aggregate.csv", path.encode())
        found = forged(files | {"analysis.toml": text})
        assert not found and "must name a file of the archive" in repr(found)


def test_a_name_that_leads_outside_fails_and_is_not_unpacked(files, forged, tmp_path):
    found = forged(files | {"../stray.txt": b"x"})
    assert not found and "lead outside" in repr(found)
    assert [path.name for path in tmp_path.iterdir()] == ["forged.zip"]


def test_templates_checks_and_long_sampling_are_dropped():
    tables = {
        "data": {},
        "model": {"measure": "OR", "better": "lower"},
        "report": {"templates": "mine"},
        "checks": {"run": ["leave_one_out"]},
        "sampling": {"chains": 32, "min_ess": 10**9, "max_draws": 5_000_000, "likelihood": "exact", "seed": 9},
    }
    bounded = verification._bounded_analysis(tables)
    assert bounded.sampling == cn.Sampling(seed=9, **verification.MOST_SAMPLING)
    assert bounded.report.templates is None and bounded.checks.run is None


@pytest.mark.parametrize(
    ("name", "content"), [("analysis.toml", b"data = 3"), ("results.json", b"[" * 100_000)], ids=["toml", "json"]
)
def test_malformed_files_fail_without_a_traceback(files, forged, name, content):
    assert "not in the expected form" in repr(forged(files | {name: content}))


def test_an_archive_past_the_limit_is_refused_unread(files, rezipped, monkeypatch):
    monkeypatch.setattr(integrity, "MOST_BYTES", 5_000_000)
    with pytest.raises(cn.InputError, match="past the limit"):
        rezipped(files | {"zeros": bytes(6_000_000)})


def _some(mapping):
    return next(iter(mapping.values()))


BEYOND_THE_MAIN = {
    "survival": (lambda: cn.example("survival"), lambda results: results["survival"]["restricted_mean"][1]),
    "populations": (
        lambda: cn.example("relapse").with_options(regression={"integrate": True, "split": False, "points": 16}),
        lambda results: _some(_some(results["populations"])["marginal"]["effects"]),
    ),
    "node_splits": (
        lambda: cn.example("smoking").with_options(checks={"run": ["node_split", "unrelated_means"]}),
        lambda results: results["node_splits"][0]["direct"],
    ),
}


@pytest.mark.validation
@pytest.mark.parametrize("part", BEYOND_THE_MAIN)
def test_further_results_agree_with_another_seed_and_not_once_moved(part):
    make, pick = BEYOND_THE_MAIN[part]
    stated, refit = make().fit(**QUIET).results(), make().with_options(sampling={"seed": 2}).fit(**QUIET)
    assert disagreements(stated, refit)[0] == []
    pick(stated)["median"] += pick(stated)["sd"]
    [wrong] = disagreements(stated, refit)[0]
    assert wrong.startswith(part) and "median is" in wrong


def test_an_archive_s_node_splits_are_made_again(files, forged, fit):
    split = fit.analysis.fit(**QUIET).run_checks(["node_split"], **QUIET)["node_split"].results
    results = json.loads(files["results.json"]) | split
    assert forged(files | {"results.json": json.dumps(results).encode()}).reproduced
    results["node_splits"][0]["indirect"]["median"] += 5
    found = forged(files | {"results.json": json.dumps(results).encode()})
    assert not found and "indirect / median" in repr(found)
