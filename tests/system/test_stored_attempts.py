"""Attempts and receipts that a release stored open in every later one.

`stored/` has one of each format version, on a simulated table. Add to it; never make one again.
"""

import json
import shutil
from pathlib import Path

import pytest

from support import check, newest, viewrank


@pytest.mark.parametrize("stored", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_attempt_reports_explains_and_verifies(stored, tmp_path):
    out = shutil.copytree(stored, tmp_path / "out")
    assert json.loads(viewrank("report", "--out", out, "--json").stdout)["state"] == "verified"  # by its own receipt
    assert "SIM0007" in viewrank("explain", "SIM0007", "--out", out).stdout
    assert check(newest(out), "--data", out / "data")["studies"] == {"comparison": "verified", "ablation": "verified"}
