"""Attempts, registrations and receipts that a release stored open in every later one.

All of `stored/` is simulated. Add to it; never make one again.
"""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from support import check, newest, read_frame, run, viewrank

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


@pytest.mark.parametrize("study", ["comparison", "ablation"])
def test_the_frozen_study_gives_what_the_first_release_gave(frozen_again, study):
    """The tolerances allow for rounding, and for where another release of the logistic solver may stop."""
    then, now = (read_frame(own / study / "sources.parquet") for own in (newest(STORED / "v1-frozen"), frozen_again))
    kernel_scores = [name for name in then if name.startswith("score_") and name != "score_linear"]
    assert_frame_equal(now.filter(regex="^(?!score_)"), then.filter(regex="^(?!score_)"), check_exact=True)
    assert_frame_equal(now[kernel_scores], then[kernel_scores], rtol=0, atol=1e-11)
    assert (now.score_linear - then.score_linear).abs().max() < 1e-4


@pytest.fixture(scope="module")
def frozen_again(tmp_path_factory):
    return run(STORED / "v1-frozen" / "data", tmp_path_factory.mktemp("again"))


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
