import gzip
import json
import shutil
from pathlib import Path

import pytest

from support import SMALL, check, read_json, run, viewrank, write_spec
from synthetic import SPEC, exposure, record, source, write_survey
from viewrank.custody.guard import require_room
from viewrank.custody.limits import cgroup_limits
from viewrank.custody.records import Limits
from viewrank.errors import BudgetError
from viewrank.io.files import sha256_of


@pytest.fixture
def registered(tmp_path):
    data = shutil.copytree(SMALL / "data", tmp_path / "data")
    (tmp_path / "plan.txt").write_text("We will look once.")
    words = ("register", data, "--out", tmp_path, "--spec", write_spec(tmp_path), "--attach", tmp_path / "plan.txt")
    printed = json.loads(viewrank(*words, "--json").stdout)
    return data, Path(printed["registration"]), printed["sha256"]


def test_a_bound_run_has_the_published_hash_and_the_attachments(registered, tmp_path):
    data, path, digest = registered
    attempt = run(data, tmp_path, "--registration", path)
    assert sha256_of(attempt / "registration/registration.json") == digest
    assert (attempt / "registration/attached/plan.txt").read_text() == "We will look once."
    assert check(attempt, "--expect-registration", digest)["registration"]["pinned"]


def test_all_drift_is_named_before_any_readout(registered, tmp_path):
    data, path, _ = registered
    with (data / "malt90.csv.gz").open("ab") as file:
        file.write(gzip.compress(b"\n"))
    (path.parent / "attached/plan.txt").write_text("We will look twice.")
    path.write_text(
        path.read_text().replace('"numpy": "', '"numpy": "0.').replace('"code_sha256": "', '"code_sha256": "0')
    )
    attempt = run(data, tmp_path, "--registration", path, spec="splits.buffer_deg = 2\nseeds.ablation = 1", expect=2)
    reason = read_json(attempt / "attempt.json")["reason"]
    for drifted in (
        "inputs malt90.csv.gz",
        "attached plan.txt",
        "libraries numpy",
        "code_sha256",
        "protocol_sha256",
        "splits_sha256",
        "seeds ablation",
    ):
        assert drifted in reason
    assert "higal" not in reason
    assert not (attempt / "comparison").exists()


def test_register_parses_no_label_line_or_magnitude(tmp_path):
    data = write_survey(
        tmp_path / "data",
        malt90=[record(IIHCN="unreadable")],
        allwise=[source(w2mpro="unreadable")],
        neowise=[exposure(w2mpro="unreadable")],
    )
    (data / "malt90.csv").write_bytes((data / "malt90.csv").read_bytes().replace(b",N\r", b",\xff\r"))
    assert "No label was read" in viewrank("register", data, "--out", tmp_path).stdout
    assert "DSIO" in read_json(run(data, tmp_path, expect=2) / "attempt.json")["reason"]


def limits_from(tmp_path, membership, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    (tmp_path / "membership").write_text(membership)
    return cgroup_limits(tmp_path / "membership", tmp_path)


def test_cgroup_v2_takes_the_tightest_level(tmp_path):
    files = {"a/memory.max": "100", "a/b/memory.max": "200", "a/b/memory.swap.max": "0", "a/cpu.max": "max 100000"}
    files |= {"a/b/cpu.max": "50000 100000", "a/b/pids.max": "max"}
    assert limits_from(tmp_path, "0::/a/b\n", files) == Limits(2, 100, 0, 0.5, None)


def test_cgroup_v1_as_a_container_sees_it(tmp_path):
    files = {"memory/memory.limit_in_bytes": "100", "memory/memory.memsw.limit_in_bytes": "150", "pids/pids.max": "64"}
    files |= {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}
    membership = "3:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n1:pids:/docker/x\n0::/\n"
    assert limits_from(tmp_path, membership, files) == Limits(1, 100, 50, None, 64)


def test_both_sides_of_the_container_limit():
    require_room(Limits(2, 256 * 2**20, 0, 1.0, 64), SPEC.budgets)
    with pytest.raises(BudgetError, match="VIEWRANK_MEMORY=256m"):
        require_room(Limits(2, 256 * 2**20 - 1, 0, 1.0, 64), SPEC.budgets)
