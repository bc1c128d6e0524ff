"""Each wrong worker is caught, and for the right reason."""

import pandas as pd
import pytest

from support import SMALL, check, command, newest, write_spec
from synthetic import ARCSEC, clump, record, source
from system.planted import frozen

QUICK = {"a dropped clump", "scaling fitted on held-out rows", "a flattering verdict"}


def cases(faults):
    return [
        pytest.param(fault, id=fault.name, marks=[] if fault.name in QUICK else pytest.mark.sweep) for fault in faults
    ]


def run_with(fault, data, out, spec=""):
    command("system.planted", fault, "run", data, "--out", out, "--spec", write_spec(out, spec), cwd=out)
    return newest(out)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The small case with NEOWISE in two parts, and the rare cases that some faults need."""
    folder = tmp_path_factory.mktemp("data")
    added = {
        "higal": [
            clump("SIM-wrapped", 359.998, 2),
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


def test_without_a_fault_the_same_set_up_verifies(data, tmp_path):
    assert check(run_with("", data, tmp_path), "--data", data)["verified"]


@pytest.mark.parametrize("fault", cases(frozen.FAULTS))
def test_a_wrong_worker_is_caught_under_the_right_code(fault, data, tmp_path):
    receipt = check(run_with(fault.name, data, tmp_path), "--data", data, expect=1)
    assert receipt["findings"][0]["code"] == fault.code, receipt["findings"][0]
