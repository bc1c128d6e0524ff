"""Each wrong worker is caught, and for the right reason."""

import hashlib
import json
import shutil

import pandas as pd
import pytest
from astropy.table import Table
from astropy.units import mJy

from support import SMALL, check, command, newest, read_json, run, write_spec
from synthetic import ARCSEC, clump, record, source
from system.planted import frozen, importer, own_study

FEW, MANY = 400, 4600  # rows of a user's study; the second needs landmarks
QUICK = {"scaling fitted on held-out rows"}


def cases(faults):
    return [
        pytest.param(fault, id=fault.name, marks=[] if fault.name in QUICK else pytest.mark.sweep) for fault in faults
    ]


def run_with(fault, data, out, *words, spec=""):
    command("system.planted", fault, "run", data, "--out", out, "--spec", write_spec(out, spec), *words, cwd=out)
    return newest(out)


def require_caught(code, attempt, data):
    first = check(attempt, "--data", data, expect=1)["findings"][0]
    assert first["code"] == code, first


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The small case with NEOWISE in two parts, and the rare cases that some faults need."""
    folder = tmp_path_factory.mktemp("data")
    added = {
        "higal": [
            clump("SIM0001", 359.998, 2),
            clump("limit", 33, 2, dist=4),
            clump("twin 1", 44, 2),
            clump("twin 2", 45, 2),
            clump("west", 9.999, 2, 7),
            clump("east", 10.001, 2, 7),
        ],
        "malt90": [record(0.002, 2)],
        "allwise": [source(7, ARCSEC), source(7, 2 * ARCSEC)],
    }
    for name, rows in added.items():
        frame = pd.read_csv(SMALL / f"data/{name}.csv.gz", dtype=str, keep_default_na=False)
        pd.concat([frame, pd.DataFrame(rows).astype(str)]).to_csv(folder / f"{name}.csv", index=False)
    frame = pd.read_csv(SMALL / "data/neowise.csv.gz", dtype=str, keep_default_na=False)
    (folder / "neowise").mkdir()
    frame[:6000].to_csv(folder / "neowise/1.csv", index=False)
    frame[5000:].to_csv(folder / "neowise/2.csv", index=False)
    return folder


def test_without_a_fault_the_frozen_set_up_verifies(data, tmp_path):
    assert check(run_with("", data, tmp_path), "--data", data)["verified"]


@pytest.mark.parametrize("fault", cases(frozen.FAULTS))
def test_a_fault_in_the_frozen_study(fault, data, tmp_path):
    require_caught(fault.code, run_with(fault.name, data, tmp_path), data)


def own_run(fault, rows, folder):
    (folder / "data").mkdir()
    data = own_study.write_catalogues(folder / "data", rows)
    return run_with(fault, data, folder, "--only", "comparison", spec=own_study.SPEC), data


@pytest.mark.parametrize("rows", [FEW, MANY])
def test_without_a_fault_a_users_set_up_verifies(rows, tmp_path):
    attempt, data = own_run("", rows, tmp_path)
    assert check(attempt, "--data", data)["verified"]


@pytest.mark.parametrize("fault", cases(own_study.FAULTS + own_study.LANDMARK_FAULTS))
def test_a_fault_in_a_users_study(fault, tmp_path):
    require_caught(fault.code, *own_run(fault.name, MANY if fault in own_study.LANDMARK_FAULTS else FEW, tmp_path))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """The small case with Hi-GAL as FITS, with nulls and a flux in mJy, and AllWISE as a VOTable."""
    folder = shutil.copytree(SMALL / "data", tmp_path_factory.mktemp("originals") / "data")
    higal, allwise = (pd.read_csv(folder / f"{name}.csv.gz", dtype={"cc_flags": str}) for name in ("higal", "allwise"))
    higal = higal.mask(higal == -999)
    Table.from_pandas(higal.assign(f160=1000 * higal.f160), units={"f160": mJy}).write(folder / "higal.fits")
    Table.from_pandas(allwise).write(folder / "allwise.vot", format="votable", tabledata_format="binary2")
    for name in ("higal", "allwise"):
        (folder / f"{name}.csv.gz").unlink()
    return folder


def import_with(fault, data, out):
    """A run then finds this copy, and uses it."""
    command("system.planted", fault, "import", data, "--out", out, "--spec", write_spec(out))
    return next(out.glob("inputs/*/import.json"))


@pytest.mark.sweep
def test_without_a_fault_the_copy_is_confirmed(originals, tmp_path):
    import_with("", originals, tmp_path)
    assert check(run(originals, tmp_path), "--data", originals)["checked_from"] == "raw_inputs"


@pytest.mark.parametrize("fault", cases(importer.FAULTS))
def test_a_fault_in_the_importer(fault, originals, tmp_path):
    import_with(fault.name, originals, tmp_path)
    require_caught(fault.code, run(originals, tmp_path, "--only", "comparison"), originals)


@pytest.mark.sweep
def test_a_copy_with_edited_labels_and_fresh_hashes(originals, small_run, tmp_path):
    record_path = import_with("", originals, tmp_path)
    copy, record = record_path.with_name("malt90.csv"), read_json(record_path)
    frame = pd.read_csv(copy, dtype=str, keep_default_na=False)
    frame.loc[::5, "DSIO"] = "Y"
    frame.to_csv(copy, index=False)
    (entry,) = (entry for entry in record["copies"] if entry["path"] == copy.name)
    entry.update(bytes=copy.stat().st_size, sha256=hashlib.sha256(copy.read_bytes()).hexdigest())
    record_path.write_text(json.dumps(record))

    attempt = run(originals, tmp_path, "--only", "comparison")
    edited, honest = (read_json(own / "comparison/summary.json")["counts"]["positive"] for own in (attempt, small_run))
    assert edited > honest
    require_caught("import", attempt, originals)
