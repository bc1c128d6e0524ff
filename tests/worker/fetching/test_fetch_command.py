"""The command as a user meets it: its output, its signals, and what `run` makes of its folder."""

import hashlib
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from pandas.testing import assert_frame_equal

from support import SMALL, check, read_frame, read_json, run, viewrank, write_spec
from viewrank.cli.arguments import parse_arguments
from viewrank.errors import InputError

from .mock_tap import bad_gateway, stall


@contextmanager
def stalled_fetch(tap, data):
    """A process that has saved one NEOWISE part, and half of the reply for the next."""
    tap.fail("neowiser", stall, skip=1)
    words = [sys.executable, "-m", "viewrank", "fetch", data, *tap.addresses, "--neowise-batch=10"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not tap.stalled.wait(0.05):
                assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


@pytest.mark.sweep
def test_an_interrupted_and_resumed_download_gives_the_result_of_its_source(tap, data, tmp_path):
    tap.fail("allwise", bad_gateway)
    failed = viewrank("fetch", data, *tap.addresses, "--retries=0", expect=2)
    assert "Proxy Error" in failed.stderr and "run the command again to resume" in failed.stderr
    with stalled_fetch(tap, data) as process:
        process.terminate()
        assert "stopped by SIGTERM" in process.communicate()[1]
        assert process.returncode == 128 + signal.SIGTERM
    refused = viewrank("run", data, "--out", tmp_path / "early", "--spec", write_spec(tmp_path), expect=2)
    assert "neowise" in refused.stderr

    assert f"viewrank run {data}" in viewrank("fetch", data, *tap.addresses).stdout
    fetched, source = run(data, tmp_path / "fetched"), run(SMALL / "data", tmp_path / "source")
    for table in ("comparison/features.parquet", "comparison/sources.parquet", "ablation/sources.parquet"):
        assert_frame_equal(read_frame(fetched / table), read_frame(source / table), check_exact=True)
    assert check(fetched, "--data", data)["verified"]


@pytest.mark.sweep
def test_a_second_download_is_refused_until_the_first_is_killed(tap, data, fetch, undisturbed):
    with stalled_fetch(tap, data):
        before = (data / "fetch.json").read_bytes()
        with pytest.raises(InputError, match="another `viewrank fetch` is writing"):
            fetch()
        assert (data / "fetch.json").read_bytes() == before
    assert not (data / "neowise.csv").exists()
    tap.queries.clear()
    assert fetch("--neowise-batch=1000") == undisturbed
    assert len(tap.queries) == 1
    assert read_json(data / "fetch.json")["catalogues"]["neowise"]["parts"][1]["start"] == 10


def test_the_record_describes_the_files_and_nothing_else_is_written(tap, data, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    done = viewrank("fetch", data, *tap.addresses, "--json", env={"HOME": str(home)}, cwd=home)
    printed, record = json.loads(done.stdout), read_json(data / "fetch.json")
    assert record["started"] <= record["finished"]
    assert list(record["catalogues"]) == ["higal", "malt90", "allwise", "neowise"]
    for name, download in record["catalogues"].items():
        content = (data / f"{name}.csv").read_bytes()
        assert printed["files"][name]["sha256"] == download["file"]["sha256"] == hashlib.sha256(content).hexdigest()
        assert printed["rows"][name] == download["rows"] == content.count(b"\n") - 1
        assert all(part["query"] in tap.queries and part["date"] >= record["started"] for part in download["parts"])
        assert f"{name}: {download['rows']:,} rows saved" in done.stderr
    assert record["catalogues"]["neowise"]["units"]["mjd"] == "mjdate"
    assert {path.suffix for path in data.iterdir() if path.name != ".fetch-lock"} == {".csv", ".json"}
    assert not any(path.is_file() for path in home.rglob("*"))  # Astropy 7.0 makes an empty folder as it loads


@pytest.mark.sweep
def test_a_user_with_no_home_and_no_name_can_fetch(tap, data, monkeypatch, undisturbed):
    monkeypatch.delenv("HOME", raising=False)
    nameless = "import pwd; pwd.getpwuid = {}.__getitem__; from viewrank.__main__ import main; main()"
    subprocess.run([sys.executable, "-c", nameless, "fetch", data, *tap.addresses], check=True)
    assert (data / "neowise.csv").read_bytes() == undisturbed["neowise.csv"]


def test_a_missing_extra_is_named_before_anything_is_written(data, fetch, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvo", None)
    with pytest.raises(InputError, match=r"needs pyvo.*pip install '\.\[fetch\]'"):
        fetch()
    assert not data.exists()


def test_the_environment_supplies_the_addresses_and_options_override_it(tap):
    arguments = parse_arguments(["fetch", "data", "--vizier-url", f"{tap.url}/other/"])
    assert (arguments.irsa_url, arguments.vizier_url) == (os.environ["VIEWRANK_IRSA_URL"], f"{tap.url}/other")


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--timeout=0", "is not from"),
        ("--timeout=nan", "is not from"),
        ("--retries=-1", "is not from"),
        ("--neowise-batch=0", "is not from"),
        ("--irsa-url=127.0.0.1/irsa", "base address"),
        ("--irsa-url=http://127..0.1/irsa", "base address"),
        ("--irsa-url=http://me:secret@127.0.0.1/irsa", "no login"),
    ],
)
def test_bad_options_are_refused(option, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_arguments(["fetch", "data", option])


def test_an_empty_variable_does_not_fall_back_to_the_live_service(monkeypatch):
    monkeypatch.setenv("VIEWRANK_IRSA_URL", "")
    with pytest.raises(InputError, match="argument --irsa-url"):
        parse_arguments(["fetch", "data"])
