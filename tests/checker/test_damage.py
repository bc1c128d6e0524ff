"""A damaged or misleading attempt gives a finding: never a traceback, and nothing in it is run or followed."""

import io
import os
import pickle
import shutil
import sys
import zipfile
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from checker.attempts import REGISTRATION, Attempt, archive_bytes, sha256
from support import SMALL

MODEL, SOURCES, SUMMARY = "comparison/models/fold_0.npz", "comparison/sources.parquet", "comparison/summary.json"
_watches = []
sys.addaudithook(lambda event, details: event == "open" and _watches and _watches[-1].append(str(details[0])))


@contextmanager
def never_opening(path):
    _watches.append(opened := [])
    try:
        yield
    finally:
        _watches.pop()
    assert opened
    assert [name for name in opened if os.path.realpath(name).startswith(str(path.resolve()))] == []


def first_finding(attempt, name, content):
    with attempt.replaced(name, content):
        finding = attempt.findings()[0]
    return finding["code"], finding["artifact"]


@pytest.mark.sweep
@pytest.mark.parametrize("kept", [0, 0.5])
def test_each_file_truncated(attempt, kept):
    for name in attempt.files():
        if name != "log.txt" and not name.endswith((".toml", "fold_1.npz")):
            content = (attempt.path / name).read_bytes()
            assert first_finding(attempt, name, content[: int(kept * len(content))]) == ("file-malformed", name)


@pytest.mark.sweep
@pytest.mark.parametrize("name", [MODEL, SOURCES])
def test_scrambled_bytes_never_crash_the_checker(attempt, name):
    content, generator, caught = (attempt.path / name).read_bytes(), np.random.default_rng(0), 0
    for start in [*range(0, 120, 20), *range(len(content) - 1200, len(content), 200)]:  # headers and footers
        with attempt.replaced(name, content[:start] + generator.bytes(20) + content[start + 20 :]):
            caught += bool(attempt.findings())  # some bytes, such as a zip's dates, mean nothing
    assert caught >= 6


@pytest.mark.parametrize(
    "content",
    [b"[]", b"null", b"\xff{}", b'{"endpoint": NaN}', b'{"verdict": 1, "verdict": 2}', b"[" * 100_000],
    ids=["list", "null", "not UTF-8", "NaN", "repeated key", "deep"],
)
def test_malformed_json(attempt, content):
    assert first_finding(attempt, SUMMARY, content) == ("file-malformed", SUMMARY)


@pytest.mark.parametrize("depth", [2000, 48_000])
def test_json_that_can_be_decoded_but_is_too_deep_to_handle(attempt, depth):
    with attempt.editing(SUMMARY) as summary:
        summary["endpoint"] = "DEEP"
    content = (attempt.path / SUMMARY).read_bytes().replace(b'"DEEP"', b'{"a":' * depth + b"1" + b"}" * depth)
    assert first_finding(attempt, SUMMARY, content) == ("file-malformed", SUMMARY)


def test_a_copied_spec_may_differ_in_comments_only(attempt):
    name = "registration/specs/tolerances.v1.toml"
    content = (attempt.path / name).read_bytes()
    assert first_finding(attempt, name, content.replace(b"1e-4", b"1e-1")) == ("spec-mismatch", name)
    assert first_finding(attempt, name, content + b"[") == ("file-malformed", name)
    with attempt.replaced(name, content + b"# a comment\n"):
        assert attempt.codes() == []


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda arrays: arrays | {"median": arrays["median"][:-1]}, "scaling"),
        (lambda arrays: arrays | {"embedding.basis": arrays["embedding.basis"].T}, "completion"),
        (lambda arrays: arrays | {"median": arrays["median"].astype(np.float32)}, "file-malformed"),
        (lambda arrays: arrays | {"embedding.alpha": arrays["embedding.alpha"] * np.nan}, "file-malformed"),
        (lambda arrays: arrays | {"linear.coefficients": arrays["linear.coefficients"] * 1e300}, "logistic-fit"),
        (lambda arrays: arrays | {"embedding.basis": arrays["embedding.basis"] * 1e300}, "completion"),
        (lambda arrays: arrays | {"extra": np.zeros(1)}, "file-malformed"),
        (lambda arrays: {name: values for name, values in arrays.items() if name != "scale"}, "scaling"),
    ],
)
def test_wrongly_shaped_archives(attempt, change, code):
    assert first_finding(attempt, MODEL, archive_bytes(change(attempt.arrays(MODEL)))) == (code, MODEL)


def test_a_header_that_claims_a_huge_array_is_not_believed(attempt):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive, archive.open("format_version.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<i8", "fortran_order": False, "shape": (2**50,)})
    assert first_finding(attempt, MODEL, content.getvalue()) == ("file-malformed", MODEL)


def with_column(table, name, values):
    return table.set_column(table.column_names.index(name), name, values)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda table: table.slice(1), "population"),
        (lambda table: table.slice(0, 0), "population"),
        (lambda table: table.drop_columns("label"), "file-malformed"),
        (lambda table: table.append_column("extra", table["label"]), "file-malformed"),
        (lambda table: table.replace_schema_metadata({"format_version": "2"}), "file-malformed"),
        (lambda table: with_column(table, "label", table["label"].cast("double")), "file-malformed"),
        (lambda table: with_column(table, "tile", pa.nulls(len(table), pa.int64())), "file-malformed"),
        (lambda table: with_column(table, "score_linear", pa.array([np.nan] * len(table))), "file-malformed"),
        (lambda table: with_column(table, "score_linear", pa.nulls(len(table), pa.float64())), "score"),
    ],
)
def test_wrongly_shaped_tables(attempt, change, code):
    content = io.BytesIO()
    parquet.write_table(change(parquet.read_table(attempt.path / SOURCES)), content)
    assert first_finding(attempt, SOURCES, content.getvalue()) == (code, SOURCES)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickle_is_never_loaded(attempt, tmp_path):
    marker = MakesAFolder(tmp_path / "unpickled")
    in_an_archive = archive_bytes(attempt.arrays(MODEL) | {"median": np.array([marker])})
    for content in (pickle.dumps(marker), in_an_archive):
        assert first_finding(attempt, MODEL, content) == ("file-malformed", MODEL)
    assert not marker.path.exists()


@pytest.mark.parametrize("name", ["attempt.json", SUMMARY, MODEL, "registration", "ablation/models"])
def test_a_symbolic_link_is_not_followed(attempt, tmp_path, name):
    outside = (attempt.path / name).rename(tmp_path / "outside")
    (attempt.path / name).symlink_to(outside)
    with never_opening(outside):
        assert [(finding["code"], finding["artifact"]) for finding in attempt.findings()] == [("file-unsafe", name)]


def test_a_pipe_is_not_opened(attempt):
    (attempt.path / SUMMARY).unlink()
    os.mkfifo(attempt.path / SUMMARY)
    assert attempt.codes() == ["file-unsafe"]


@pytest.fixture(params=["absolute", "relative"])
def outside(request, attempt, tmp_path):
    """A file outside the run and data folders, and a function that names it as seen from a folder."""
    path = tmp_path / "outside"
    path.write_text("no part of the attempt")
    return path, lambda start: str(path) if request.param == "absolute" else os.path.relpath(path, start)


def test_a_manifest_cannot_point_outside(attempt, outside):
    path, seen_from = outside
    with attempt.editing("manifest.json") as manifest:
        manifest["files"][seen_from(attempt.path)] = sha256(path)
    attempt.seal(after="manifest.json")
    with never_opening(path):
        assert attempt.codes() == ["file-missing"]


def test_a_registered_input_cannot_point_outside(attempt, outside):
    path, seen_from = outside
    with attempt.editing(REGISTRATION) as registration:
        entry = {"path": seen_from(SMALL / "data"), "bytes": path.stat().st_size, "sha256": sha256(path)}
        registration["inputs"].insert(0, entry)
    attempt.seal(after=REGISTRATION)
    with never_opening(path):
        assert attempt.codes() == ["input-set"]


def test_an_imported_copy_cannot_point_outside(attempt, outside):
    path, seen_from = outside
    with attempt.editing("attempt.json") as record:
        record["imported_copy"] = seen_from(attempt.out / "inputs")
    with never_opening(path):
        assert attempt.codes() == ["file-unsafe"]


def test_an_origin_cannot_point_outside(later_run, tmp_path):
    attempt = Attempt.copy(later_run, tmp_path)
    with attempt.editing("origin.json") as origin:
        elsewhere = (attempt.path.parent / origin["id"]).rename(tmp_path / "elsewhere")
        origin["id"] = os.path.relpath(elsewhere, attempt.path.parent)
    attempt.seal()
    with never_opening(elsewhere):
        assert attempt.codes() == ["file-unsafe"]


@pytest.mark.parametrize("sealed", [False, True])
@pytest.mark.parametrize("name", ["comparison/notes.txt", "ablation/models/fold_2.npz"])
def test_an_extra_file(attempt, name, sealed):
    (attempt.path / name).write_text("extra")
    if sealed:
        attempt.seal()
    assert attempt.codes()[0] == "file-unexpected"


@pytest.mark.parametrize(("name", "code"), [(SUMMARY, "file-missing"), (MODEL, "fold")])
def test_a_missing_file(attempt, name, code):
    (attempt.path / name).unlink()
    assert attempt.codes() == ["file-missing"]
    attempt.seal()
    assert attempt.codes() == [code]


def test_stale_hashes(attempt):
    with attempt.editing(SUMMARY):
        pass  # the same values, in another layout
    assert attempt.codes()[0] == "hash-mismatch"


def test_changed_and_added_inputs(attempt, tmp_path):
    data = shutil.copytree(SMALL / "data", tmp_path / "data")
    with (data / "neowise.csv.gz").open("ab") as file:
        file.write(b"\0")
    assert attempt.codes("--data", data) == ["input-changed"]
    (data / "neowise.csv.gz").rename(data / "NEOWISE.csv.gz")
    assert attempt.codes("--data", data) == ["input-set", "input-set"]
    (data / "NEOWISE.csv.gz").unlink()
    assert attempt.codes("--data", data) == ["input-refused"]
