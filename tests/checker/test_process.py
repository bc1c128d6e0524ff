"""The exit code tells the truth, whatever the state of the streams, the memory or the names of files."""

import errno
import os
import resource
import subprocess
import sys

import pytest

from checker.attempts import REGISTRATION, Attempt, sha256
from support import SMALL, check
from viewrank_check import guard
from viewrank_check.custody import archives
from viewrank_check.models import comparison
from viewrank_check.rebuild.own import population

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and file names")


def exit_code(*words, **options):
    return subprocess.run([sys.executable, "-m", "viewrank_check", *map(str, words)], **options).returncode


@pytest.fixture(params=["broken", "closed"])
def bad_streams(request):
    reader, writer = os.pipe()
    os.close(reader)
    closed = {"preexec_fn": lambda: os.closerange(1, 3)}
    yield {"stdout": writer, "stderr": writer} if request.param == "broken" else closed
    os.close(writer)


@pytest.mark.sweep
def test_a_closed_or_broken_stream_does_not_change_the_exit_code(attempt, bad_streams):
    assert exit_code(attempt.path, "--spec", attempt.spec, **bad_streams) == 0
    assert len(attempt.receipts()) == 1
    assert exit_code(attempt.path, "--json", **bad_streams) == 1
    assert exit_code(attempt.path / "nowhere", **bad_streams) == 2
    assert exit_code("--unknown", **bad_streams) == 2
    assert exit_code("--help", **bad_streams) == 0


def test_a_users_study_in_a_new_interpreter(standard_run, tmp_path):
    """There Astropy looks for the libraries that the checker does without."""
    imports = Attempt.copy(standard_run, tmp_path).command(env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "pyarrow.parquet" in imports and "pandas.core" not in imports


def test_a_terminal_without_unicode(attempt):
    (attempt.path / "étoile").touch()
    assert "\\xe9toile" in attempt.command(expect=1, env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize(
    "error",
    [MemoryError(), OSError(errno.ENOMEM, "no memory"), ImportError("x.so: failed to map segment from shared object")],
)
def test_exhausted_memory_is_not_a_finding(attempt, monkeypatch, error):
    def exhausted(*_):
        raise error

    monkeypatch.setattr(archives, "read_values", exhausted)
    assert attempt.check() == (3, None)


@linux_only
@pytest.mark.parametrize(("mib", "expect"), [(100, 3), (250, 3), (400, 3), (1024, 0)])
def test_a_limit_on_the_address_space(attempt, mib, expect):
    attempt.command(expect=expect, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (mib * 2**20,) * 2))


def test_a_users_study_is_limited_by_the_machine_alone(own_run, tmp_path, monkeypatch, capsys):
    attempt = Attempt.copy(own_run, tmp_path)
    monkeypatch.setattr(guard, "peak_bytes", lambda: 2**33)
    monkeypatch.setattr(guard, "machine_memory", lambda: 2**34)
    assert attempt.codes() == []
    monkeypatch.setattr(guard, "machine_memory", lambda: 2**33)
    assert attempt.check() == (3, None)
    assert "this machine or container can spare" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("module", "name", "huge", "what"),
    [
        (population, "BYTES_PER_CELL", 2**40, "features would take"),
        (comparison, "design_width", lambda _: 2**40, "a design of"),
        (comparison, "completion_bytes", lambda *_: 2**50, "a completion of"),
    ],
)
def test_what_would_not_fit_is_refused_before_it_is_made(
    standard_run, tmp_path, monkeypatch, capsys, module, name, huge, what
):
    monkeypatch.setattr(module, name, huge)
    assert Attempt.copy(standard_run, tmp_path).check() == (3, None)
    assert what in capsys.readouterr().err


@pytest.mark.sweep
def test_a_large_attempt_is_neither_refused_nor_held_in_memory(standard_run, tmp_path):
    attempt, size = Attempt.copy(standard_run, tmp_path), 300 * 2**20
    (attached := attempt.path / "registration/attached").mkdir(exist_ok=True)
    with (attached / "large").open("wb") as file:
        file.truncate(size)  # sparse, so it needs no disk space
    with attempt.editing(REGISTRATION) as registration:
        registration["attached"]["large"] = sha256(attached / "large")
    with attempt.editing("attempt.json") as record:
        record["budgets"]["combined_output_mib"] = record["budgets"]["comparison"]["output_mib"] = 400
    attempt.seal(after=REGISTRATION)
    assert check(attempt.path, cold=True)["checker"]["peak_bytes"] < size


@linux_only
def test_file_names_that_are_not_utf8(brief_run, tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    attempt = Attempt.copy(brief_run, tmp_path / odd)
    (attempt.path.parent / odd).mkdir()
    (data := tmp_path / odd / "data").symlink_to(SMALL / "data")
    assert attempt.command("--data", data, "--junit", tmp_path / "junit.xml").stdout.startswith("VERIFIED")
    (attempt.path / odd).touch()
    assert {(each["code"], each["artifact"]) for each in attempt.findings()} == {("file-unexpected", "caf\\udce9")}


def test_what_a_desktop_leaves_behind_is_ignored(attempt):
    for name in (".DS_Store", "comparison/Thumbs.db", "comparison/models/._fold_0.npz", "ablation/desktop.ini"):
        (attempt.path / name).write_text("litter")
    assert attempt.codes() == []
