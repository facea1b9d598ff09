"""Input at the limits is read, and input past them refused, within a cap on memory."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from crossnma_nb.data import SIZE_LIMITS

CAPPED = """
import resource, sys
from crossnma_nb.data import Data, read_network
from crossnma_nb.errors import InputError
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + int(sys.argv[1]) * 2**20
resource.setrlimit(resource.RLIMIT_AS, (size, size))
try:
    print(read_network(Data(**{sys.argv[2]: sys.argv[3]}), "OR", sys.argv[4:]))
except InputError as error:
    print(error)
"""
capped_only = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")


def read_capped(mebibytes, kind, path, *covariates):
    """What reading prints when it may take only so much more memory than the imports did."""
    command = [sys.executable, "-c", CAPPED, str(mebibytes), kind, str(path), *covariates]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def star(studies, treatments):
    study = np.repeat(np.arange(studies), 2)
    drug = np.where(np.arange(2 * studies) % 2, 1 + study % (treatments - 1), 0)
    return pd.DataFrame({"study": study, "treatment": drug, "events": 5, "n": 10 + study})


def test_counts_past_the_limits(files):
    assert "more than 5,000 studies" in files.refusal(star(5001, 3))
    assert "more than 200 treatments" in files.refusal(star(300, 201))
    assert "more than 50 covariates" in files.refusal(star(3, 3), covariates=[f"x{i}" for i in range(51)])
    sites = star(60, 3).assign(site=lambda arms: "site " + arms.study.astype(str))
    assert "more than 50 covariates" in files.refusal(sites, covariates=["site"])
    assert "give it as `participants`" in files.refusal(star(50_001, 3))


@pytest.mark.validation
@capped_only
def test_the_largest_network(tmp_path):
    names = [f"x{number}" for number in range(SIZE_LIMITS["covariates"])]
    arms = star(SIZE_LIMITS["studies"], SIZE_LIMITS["treatments"]).assign(**dict.fromkeys(names, 1.5))
    arms.to_csv(path := tmp_path / "arms.csv", index=False)
    assert "200 treatments and 5000 studies" in read_capped(512, "aggregate", path, *names)


@pytest.mark.validation
@capped_only
@pytest.mark.parametrize(("millions", "mebibytes"), [(1, 512), (5, 1536)])
def test_millions_of_participants(tmp_path, millions, mebibytes):
    random = np.random.default_rng(0)
    rows = star(50, 5).sample(100_000, replace=True, random_state=0)[["study", "treatment"]]
    rows = rows.assign(outcome=random.integers(2, size=len(rows)), **{x: random.normal(size=len(rows)) for x in "abc"})
    header, _, body = rows.round(4).to_csv(index=False).partition("\n")
    last = "".join(sorted(body.splitlines(keepends=True)))  # a file with equal halves is refused
    (path := tmp_path / "people.csv").write_text(f"{header}\n{body * (10 * millions - 1)}{last}")
    assert f"{millions},000,000 participant rows" in read_capped(mebibytes, "participants", path, *"abc")


@pytest.mark.validation
@capped_only
def test_oversized_files_are_refused_before_they_are_held(tmp_path):
    (rows := tmp_path / "rows.csv").write_text("study,treatment,outcome\n" + "1,A,0\n1,B,1\n" * 2_600_000)
    assert "more than 5,000,000 participants" in read_capped(64, "participants", rows)

    block = b"0" * 2**20
    (packed := tmp_path / "packed.rds").write_bytes(gzip.compress(block) * 1025)
    with (
        zipfile.ZipFile(book := tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(1025):
            part.write(block)
    with (plain := tmp_path / "plain.csv").open("wb") as file:
        file.truncate(SIZE_LIMITS["unpacked bytes"] + 1)
    for path in (packed, book, plain):
        assert "unpacked bytes, which is the limit" in read_capped(64, "aggregate", path)

    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = "study", "stray"
    workbook.save(sparse := tmp_path / "sparse.xlsx")
    assert "stray cells" in read_capped(64, "aggregate", sparse)
