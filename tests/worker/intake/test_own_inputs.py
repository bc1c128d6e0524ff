"""Which of a user's catalogues are read in place, imported or awaited, and what the registration says of each."""

import json

import numpy as np
import pytest
from astropy.table import Table

from support import check, read_frame, read_json, run, viewrank, write_spec
from viewrank.data import Data, import_data
from viewrank.errors import InputError
from viewrank.spec import load_spec

SPEC = """
[table]
file = "my sources.csv"
id = "name"
ra = "ra"
dec = "dec"
label = { column = "seen", positive = [1], negative = [0], role = "a simulated label" }
views = { light = ["flux", "more.z"] }

[join.more]
file = "extra/vectors.fits"
key = "ids"

[join.mine]
file = "scores.npz"
key = "ids"

[candidate]
scores = "mine.score"
trained_on = "nothing"
"""
IDS, SCORES = [f"SIM-{row:04}" for row in range(400)], np.random.default_rng(0).normal(size=400)


@pytest.fixture
def folder(tmp_path):
    (data := tmp_path / "data").joinpath("extra").mkdir(parents=True)
    random = np.random.default_rng(1)
    sky = {"ra": random.uniform(0, 360, 400), "dec": random.uniform(-60, 60, 400)}
    Table({"name": IDS, **sky, "flux": random.normal(size=400), "seen": SCORES > 0.8}).write(data / "my sources.csv")
    Table({"ids": IDS, "z": random.normal(size=(400, 3))}, units={"z": "Jy"}).write(data / "extra" / "vectors.fits")
    return data


def save_scores(folder):
    np.savez(folder / "scores.npz", ids=IDS, score=SCORES)


def resolved(folder, text=SPEC, copy=None):
    spec = load_spec(write_spec(folder.parent, text))
    imported = import_data(str(folder), spec, folder.parent, copy)
    return Data(copy, spec) if copy else Data(folder, spec, imported)


def read_csv(folder, name="table"):
    return Table.read(folder / f"{name}.csv")


def listed(parts):
    return {name: [(part.name, part.copied) for part in own] for name, own in parts.items()}


def test_only_what_is_not_plain_is_imported_and_scores_may_wait(folder):
    data = resolved(folder)
    inputs = data.inputs()
    before = {
        "table": [("my sources.csv", False)],
        "more": [("more.parquet", True)],
        "import.json": [("import.json", True)],
    }
    assert (listed(inputs.parts), inputs.awaited, inputs.late) == (before, ("mine",), {})
    assert [file.path for file in inputs.originals()] == ["extra/vectors.fits"]
    save_scores(folder)
    scores = {"mine": [("scores.npz", False)]}
    assert resolved(folder).imported_copy == data.imported_copy
    assert (listed(data.inputs().parts), data.inputs().awaited) == (before | scores, ())
    assert (listed(data.inputs(["mine"]).parts), listed(data.inputs(["mine"]).late)) == (before, scores)


def test_a_named_copy_holds_everything_and_is_not_converted_twice(folder):
    save_scores(folder)
    text = SPEC.replace('dec = "dec"', 'dec = "dec"\nequinox = "B1950"')
    data = resolved(folder, text, folder.with_name("copy"))
    assert list(data.inputs().by_path()) == ["import.json", "mine.csv", "more.parquet", "table.csv"]
    assert import_data(str(data.given), data.spec, folder.parent) is None
    again = import_data(str(data.given), data.spec, folder.parent, folder.with_name("again"))
    assert (
        read_csv(again.folder)["ra"].tolist()
        == read_csv(data.given)["ra"].tolist()
        != read_csv(folder, "my sources")["ra"].tolist()
    )
    assert [file.equinox for file in again.record.files] == [None] * 3


def test_scores_that_come_late_must_be_plain(folder):
    Table({"ids": IDS, "score": SCORES}).write(folder / "scores.npz", format="fits")
    with pytest.raises(InputError, match=r"\[join.mine\]: a file that comes after the registration cannot be imported"):
        resolved(folder).inputs(["mine"])


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("extra/vector.fits", r"has no extra/vector.fits.*correct `file` under \[join.more\]"),
        ("../data/extra/vectors.fits", "Give a path within DATA"),
    ],
)
def test_a_joins_file_must_be_in_data(folder, file, cause):
    with pytest.raises(InputError, match=cause):
        resolved(folder, SPEC.replace("extra/vectors.fits", file))


@pytest.mark.sweep
def test_a_registration_precedes_the_scores_and_the_run_verifies(folder):
    out, only = folder.with_name("out"), ("--only", "comparison")
    told = viewrank("register", folder, "--spec", write_spec(out, SPEC), "--out", out, "--json")
    registration = json.loads(told.stdout)["registration"]
    refused = run(folder, out, *only, spec=SPEC, expect=2)
    assert "the file of [join.mine] is not in DATA" in read_json(refused / "attempt.json")["reason"]
    save_scores(folder)
    attempt = run(folder, out, *only, "--registration", registration, spec=SPEC)
    assert read_json(attempt / "registration" / "registration.json")["awaited"] == ["mine"]
    assert [file["path"] for file in read_json(attempt / "comparison" / "awaited.json")["inputs"]] == ["scores.npz"]
    assert "more.z[2]" in read_frame(attempt / "comparison" / "features.parquet")
    assert check(attempt)["checked_from"] == "raw_inputs"
