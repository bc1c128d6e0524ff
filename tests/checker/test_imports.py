"""Whole attempts on imported files: an honest copy meets `raw-inputs`, and no other passes."""

import shutil
import sys

import numpy as np
import pandas
import pytest
from astropy.table import Table
from astropy.units import deg
from astropy_healpix import HEALPix

from checker import own_study
from checker.attempts import BRIEF, REGISTRATION, Attempt, held, sha256
from support import SMALL, read_json, run, viewrank, write_spec
from viewrank_check.guard import Guard

SPEC = own_study.STANDARD.replace("stars.csv", "stars.fits")
AWAITED_SCORES = """
[join.late]
file = "late.csv"
key = "name"

[baselines.rival]
scores = "late.guess"
trained_on = "nothing: it is simulated"
"""


@pytest.fixture(scope="module")
def imported_run(own_data, tmp_path_factory):
    data = shutil.copytree(own_data, tmp_path_factory.mktemp("fits") / "data")
    Table.from_pandas(pandas.read_csv(data / "stars.csv")).write(data / "stars.fits")
    return run(data, data.parent / "out", "--only", "comparison", spec=SPEC)


@pytest.fixture
def imported(imported_run, tmp_path):
    return Attempt.copy(imported_run, tmp_path)


def copy_of(attempt):
    return attempt.out / "inputs" / read_json(attempt.path / "attempt.json")["imported_copy"]


def reseal(attempt):
    """Gives a changed copy the hashes that a wrong importer would have recorded."""

    def renewed(file):
        path = copy_of(attempt) / file["path"]
        return file | {"bytes": path.stat().st_size, "sha256": sha256(path)} if path.exists() else file

    with attempt.editing(copy_of(attempt) / "import.json") as record:
        record["copies"] = list(map(renewed, record["copies"]))
    with attempt.editing(REGISTRATION) as registration:
        registration["inputs"] = list(map(renewed, registration["inputs"]))
    attempt.seal(after=REGISTRATION)


def test_an_honest_import_meets_raw_inputs(imported):
    reseal(imported)  # which by itself changes nothing that matters
    code, receipt = imported.check("--require", "raw-inputs")
    assert (receipt["predicate"]["findings"], receipt["predicate"]["limits"], code) == ([], [], 0)
    assert "original/stars.fits" in [subject["name"] for subject in receipt["subject"]]


def test_a_changed_original_is_a_finding(imported, imported_run, tmp_path):
    data = shutil.copytree(imported_run.parents[2] / "data", tmp_path / "data")
    with (data / "stars.fits").open("ab") as file:
        file.write(b"\0")
    [finding] = imported.findings("--data", data)
    assert (finding["code"], finding["artifact"]) == ("input-changed", "original/stars.fits")


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.drop(index=100),
        lambda rows: rows.assign(size=rows["size"].where(rows.index != 200, "0.5")),
        lambda rows: rows.iloc[np.r_[1, 0, 2 : len(rows)]],
        lambda rows: rows.assign(blue=rows["red"], red=rows["blue"]),
    ],
    ids=["dropped row", "edited cell", "swapped rows", "swapped columns"],
)
def test_an_edited_copy_with_fresh_hashes_is_a_finding(imported, change):
    path = copy_of(imported) / "table.csv"
    change(pandas.read_csv(path, dtype=str)).to_csv(path, index=False)
    reseal(imported)
    assert imported.codes() == ["import"]


@pytest.mark.parametrize(
    "change",
    [
        lambda files: files.append(files[0]),
        lambda files: files[0].update(path="survey.csv"),
        lambda files: files[0].update(format="votable"),
        lambda files: files[0].update(rows=1),
        lambda files: files[0].update(copy="../table.csv"),
    ],
    ids=["repeated", "path", "format", "rows", "copy"],
)
def test_a_false_record_is_a_finding(imported, change):
    with imported.editing(copy_of(imported) / "import.json") as record:
        change(record["files"])
    reseal(imported)
    assert imported.codes() == ["import"]


@pytest.mark.parametrize(("lack", "remedy"), [("memory", "MiB more memory"), ("library", "Install it")])
def test_a_check_that_cannot_read_an_original_says_so(imported, monkeypatch, lack, remedy):
    if lack == "memory":
        monkeypatch.setattr(Guard, "has_room", lambda *_: False)
    else:
        monkeypatch.setitem(sys.modules, "astropy.io", None)
    code, receipt = imported.check("--require", "raw-inputs")
    [limit] = receipt["predicate"]["limits"]
    assert (code, receipt["predicate"]["checked_from"]) == (4, "imported_copies")
    assert "stars.fits" in limit
    assert remedy in limit


@pytest.mark.sweep
def test_the_frozen_catalogues_as_published(tmp_path):
    """Hi-GAL in two files under other names, AllWISE in parts, and each in another format."""
    tables = {path.name.partition(".")[0]: pandas.read_csv(path) for path in (SMALL / "data").iterdir()}
    fluxes = ["f160", "df160", "f250", "df250"]
    (data := tmp_path / "data").mkdir()
    (data / "allwise").mkdir()
    tables["higal"].drop(columns=fluxes).to_csv(data / "higal360.csv", index=False)
    tables["higal"][["designation", *fluxes]][::-1].to_csv(data / "higal360_fir.csv", index=False)
    tables["malt90"].to_csv(data / "malt90.tsv", sep="\t", index=False)
    for number, part in enumerate((tables["allwise"][:3], tables["allwise"][3:])):
        Table.from_pandas(part).write(data / f"allwise/{number}.vot", format="votable")
    Table.from_pandas(tables["neowise"]).write(data / "neowise.tbl", format="ascii.ipac")
    attempt = Attempt(run(data, tmp_path / "out", "--only", "comparison", spec=BRIEF))
    assert "raw-inputs" in held(attempt.check()[1]["predicate"])
    predicate = attempt.check("--data", copy_of(attempt))[1]["predicate"]
    assert (predicate["verified"], predicate["checked_from"]) == (True, "imported_copies")
    rows = pandas.read_csv(path := copy_of(attempt) / "higal.csv", dtype=str)
    rows.assign(f160=rows["f250"]).to_csv(path, index=False)
    reseal(attempt)
    assert attempt.codes() == ["import"]


@pytest.mark.sweep
def test_an_imported_table_with_a_hats_join_and_awaited_scores(imported_run, tmp_path):
    data = shutil.copytree(imported_run.parents[2] / "data", tmp_path / "data")
    survey = pandas.read_csv(data / "survey.csv")
    pixels = HEALPix(nside=2, order="nested").lonlat_to_healpix(survey["ra"].values * deg, survey["dec"].values * deg)
    partitions = {f"Norder=1/Npix={pixel}": rows for pixel, rows in survey.groupby(pixels)}
    for name, rows in (partitions | {"Norder=4/Npix=255": survey[:0]}).items():  # at the pole, far from every star
        (data / "hats" / name).parent.mkdir(parents=True, exist_ok=True)
        rows.to_parquet(data / "hats" / f"{name}.parquet")
    spec, out = SPEC.replace("survey.csv", "hats") + AWAITED_SCORES, tmp_path / "out"
    viewrank("register", data, "--spec", write_spec(tmp_path, spec), "--out", out)
    shutil.copy(data / "guesses.csv", data / "late.csv")
    [registration] = out.glob("registrations/*/registration.json")
    attempt = Attempt(run(data, out, "--only", "comparison", "--registration", registration, spec=spec))
    (data / "hats/Norder=4/Npix=255.parquet").write_text("never opened")
    assert attempt.findings() == attempt.findings("--without-inputs") == []
    assert attempt.check("--require", "raw-inputs")[0] == 0
    with (data / "late.csv").open("a") as file:
        file.write("\n")
    assert [(found["code"], found["artifact"]) for found in attempt.findings()] == [("input-changed", "data/late.csv")]
