"""Attempts, registrations and receipts that a release stored open in every later one.

All of `stored/` is simulated. Add to it; never make one again.
"""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from support import check, newest, viewrank

STORED = Path(__file__).parent / "stored"
CASES = {
    "v1": ("SIM0007", {"comparison", "ablation"}),
    "v1-frozen": ("SIM10.5336+0.7126", {"comparison", "ablation"}),
    "v1-imported": ("SIM0007", {"comparison"}),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(path.name, marks=[pytest.mark.sweep] * (path.name != "v1")) for path in sorted(STORED.iterdir())],
)
def test_a_stored_attempt_reports_explains_and_verifies(name, tmp_path):
    row, studies = CASES[name]
    out = shutil.copytree(STORED / name, tmp_path / "out")
    assert json.loads(viewrank("report", "--out", out, "--json").stdout)["state"] == "verified"  # by its own receipt
    assert row in viewrank("explain", row, "--out", out).stdout
    receipt = check(newest(out), "--data", out / "data")
    assert {study for study, state in receipt["studies"].items() if state == "verified"} == studies
    assert receipt["scope"]["frozen-study"] == (name == "v1-frozen")


def test_a_stored_registration_still_pins_its_attempt_and_names_its_drift(tmp_path):
    out = shutil.copytree(STORED / "v1-frozen", tmp_path / "out")
    pin = "354370763b3e511ef8f9e0e5cbe94e290ac19f717f2535964adb91f8264b7826"
    assert check(newest(out), "--data", out / "data", "--expect-registration", pin)["registration"]["pinned"]

    registration = out / "registrations" / pin[:12] / "registration.json"
    words = ["--out", out, "--spec", out / "study.toml", "--registration", registration]
    drift = viewrank("run", out / "data", *words, expect=2).stderr
    assert "code_sha256" in drift  # a registration binds the code too, which has changed since
    assert "protocol_sha256" not in drift
    then, now = (folder / "splits.csv.gz" for folder in (registration.parent, newest(out) / "registration"))
    assert gzip.decompress(then.read_bytes()) == gzip.decompress(now.read_bytes())  # Pythons differ in gzip's header
