"""Nothing goes unchecked: each field, column and array is altered in turn, with fresh hashes, and must be caught."""

import copy
import csv
import gzip
import io
import json
import re
import tomllib
from functools import reduce
from operator import getitem

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from checker.attempts import REGISTRATION, Attempt, archive_bytes
from support import ROOT, SMALL, read_json

ARTIFACTS = tomllib.loads((ROOT / "shared_specs/artifacts.v1.toml").read_text())
OWN = tomllib.loads((ROOT / "shared_specs/artifacts.v2.toml").read_text())
# The origin has one layout in both formats, and test_own_cohort.py alters the ledgers, features, positions and splits.
ELSEWHERE = r"origin\.json|log\.txt|.*/(specs/.*|ledgers/.*|features\.parquet|positions\.parquet|splits\.csv\.gz)"
OWN_FILES = [name for kind in ("json", "tables", "arrays") for name in OWN[kind] if not re.fullmatch(ELSEWHERE, name)]
NUDGE = 1e-5  # small, yet over the tolerance of every real number that is stored
SEALS = {"hash-mismatch", "budget-record"}  # these would only show that the test left a stale hash or size
# Only the worker can know these, and a receipt says so. They are held to their types and budgets alone.
WORKER_REPORTED = {
    "attempt.json": r"data|limits\..*|stages\.(seconds|cpu_seconds|.*peak_bytes|min_free_bytes)"
    r"|budgets\.(.*_mib|.*\..*seconds)",  # those that the worker sized
    REGISTRATION: r"build\..*",
    "origin.json": r"build\..*",
}
# Times, and the id of an origin that is not beside the attempt, can only be held to their order.
IMPOSSIBLE_YEARS = {"started_at": "9999", "ended_at": "1999", "id": "9999"}


def swept(kind, suffix):
    """Each file of a kind, with the fixture of an attempt that has it: in format 1, and then in format 2."""
    special = {"origin.json": "later_run", "comparison/published.json": "arrays_run"}
    cases = [(special.get(name, "brief_run"), name) for name in ARTIFACTS[kind]]
    cases += [("own_run", name) for name in OWN_FILES if name.endswith(suffix)]
    return pytest.mark.parametrize(("sound", "name"), cases, indirect=["sound"])


@pytest.fixture(scope="module")
def seen_to_verify():
    return set()


@pytest.fixture
def sound(request, tmp_path, seen_to_verify):
    attempt = Attempt.copy(request.getfixturevalue(request.param), tmp_path)
    if request.param not in seen_to_verify:
        assert attempt.codes() == []
        seen_to_verify.add(request.param)
    return attempt


def altered(value):
    match value:
        case bool():
            return not value
        case int():
            return value + 1
        case float():
            return value + NUDGE
        case str():
            return value[:-1] + ("1" if value.endswith("0") else "0")
        case list():
            return value[:-1] if value else [0]
        case dict():
            return value | {"extra": 0}
    return 0


def fields(value, keys=()):
    """The keys that lead to each value in a document."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*keys, key)
        yield from fields(child, (*keys, key))


def distinct_fields(document):
    """The last instance of each path, where all items of a list count as one, and a null is the last resort."""
    by_nullness = sorted(fields(document), key=lambda keys: reduce(getitem, keys, document) is not None)
    return {tuple(key if isinstance(key, str) else None for key in keys): keys for keys in by_nullness}.values()


def with_field(document, keys, change):
    document = copy.deepcopy(document)
    holder = reduce(getitem, keys[:-1], document)
    holder[keys[-1]] = change(holder[keys[-1]])
    return json.dumps(document).encode()


def missed(attempt, name, contents, *words):
    """The labels of the contents that are not caught when each takes the file's place."""
    assert contents
    irrelevant = set() if name in ("attempt.json", "manifest.json", REGISTRATION) else SEALS
    passed = []
    for label, content in contents:
        with attempt.replaced(name, content):
            if not set(attempt.codes(*words)) - irrelevant:
                passed.append(label)
    return passed


def test_fresh_hashes_alone_raise_no_alarm(attempt):
    for name in ("registration/splits.csv.gz", REGISTRATION, "comparison/summary.json"):
        with attempt.replaced(name, (attempt.path / name).read_bytes()):
            assert attempt.codes() == []


@pytest.mark.sweep
def test_the_sweeps_know_every_file_of_a_users_study(own_run):
    files = {
        re.sub(r"fold_\d", "fold_<k>", name) for name in Attempt(own_run).files() if not re.fullmatch(ELSEWHERE, name)
    }
    assert files == set(OWN_FILES)


@pytest.mark.sweep
@swept("json", ".json")
def test_each_field(sound, name):
    document, checkable, reported = read_json(sound.path / name), [], []
    for keys in distinct_fields(document):
        label = ".".join(key for key in keys if isinstance(key, str))
        if re.fullmatch(WORKER_REPORTED.get(name, ""), label):
            reported.append((label, with_field(document, keys, lambda value: [value])))
        elif label in IMPOSSIBLE_YEARS:
            year = IMPOSSIBLE_YEARS[label]
            checkable.append((label, with_field(document, keys, lambda time, year=year: year + time[4:])))
        elif label == "cpus" and document["format_version"] == 2:
            checkable.append((label, with_field(document, keys, lambda _: 0)))
        else:
            checkable.append((label, with_field(document, keys, altered)))
    assert missed(sound, name, checkable + reported) == []


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        (["endpoint"], "endpoint"),
        (["interval", 0], "interval"),
        (["adequacy", 0, "met"], "adequacy"),
        (["verdict"], "verdict"),
    ],
)
def test_each_step_to_the_verdict_has_its_own_code(attempt, keys, code):
    name = "comparison/summary.json"
    with attempt.replaced(name, with_field(read_json(attempt.path / name), keys, altered)):
        assert attempt.codes() == [code]


def with_cell(table, column):
    values = table[column].to_pylist()
    row = max((row for row, value in enumerate(values) if value is not None), default=0)
    values[row] = altered(values[row])
    field, sink = table.schema.field(column), io.BytesIO()
    parquet.write_table(table.set_column(table.column_names.index(column), field, pa.array(values, field.type)), sink)
    return sink.getvalue()


@pytest.mark.sweep
@swept("tables", ".parquet")
def test_each_column(sound, name):
    table = parquet.read_table(sound.path / name)
    assert missed(sound, name, [(column, with_cell(table, column)) for column in table.column_names]) == []


@pytest.mark.sweep
def test_each_column_of_the_split_file(attempt):
    name = "registration/splits.csv.gz"
    *rows, last = csv.reader(gzip.decompress((attempt.path / name).read_bytes()).decode().splitlines())
    contents = []
    for index, column in enumerate(rows[0]):
        changed = [*last[:index], altered(last[index]), *last[index + 1 :]]
        contents.append((column, gzip.compress("".join(",".join(row) + "\n" for row in [*rows, changed]).encode())))
    assert missed(attempt, name, contents) == []


@pytest.mark.sweep
@swept("arrays", ".npz")
def test_each_array(sound, name):
    name = name.replace("<k>", "1")
    arrays, contents = sound.arrays(name), []
    for key in {re.sub(r"\.\d+\.", ".", key): key for key in arrays}.values():  # the last of each run of refits
        # A tree's last node is seldom in use, so its root is altered too; but U13 may leave that side for gaps free.
        for place in (0, -1) if key in ("trees.feature", "trees.threshold", "trees.value") else (-1,):
            changed = np.array(arrays[key])
            changed.flat[place] = altered(changed.flat[place].item())
            contents.append((f"{key}[{place}]", archive_bytes(arrays | {key: changed})))
    assert missed(sound, name, contents) == []


def test_coefficients_inside_the_certificate_must_still_be_at_the_optimum(attempt):
    name = "comparison/models/fold_0.npz"
    arrays = attempt.arrays(name)
    with attempt.replaced(name, archive_bytes(arrays | {"linear.intercept": arrays["linear.intercept"] + 1.5e-4})):
        findings = attempt.findings()
    assert findings[0]["code"] == "logistic-fit"
    assert not any("gradient" in finding["message"] for finding in findings)


def test_wrong_coordinates_are_reported_before_the_design_made_from_them(attempt):
    model, table = "comparison/models/fold_1.npz", "comparison/coordinates.parquet"
    arrays, coordinates = attempt.arrays(model), parquet.read_table(attempt.path / table)
    shifted = pa.array(np.array(coordinates["embedding_0"]) + NUDGE)
    parquet.write_table(coordinates.set_column(2, "embedding_0", shifted), attempt.path / table)
    with attempt.replaced(model, archive_bytes(arrays | {"embedding.mean": arrays["embedding.mean"] + NUDGE})):
        assert attempt.codes() == ["encoding", "encoding", "design"]


def test_a_finding_locates_the_fault(attempt):
    name = "comparison/features.parquet"
    table = parquet.read_table(attempt.path / name)
    row = table.filter(table["mask_temperature"]).to_pylist()[-1]
    with attempt.replaced(name, with_cell(table, "temperature")):
        [finding] = attempt.findings("--data", SMALL / "data")
    del finding["message"]
    assert finding == {
        "code": "feature",
        "stage": "cohort",
        "clause": "A8",
        "artifact": name,
        "fold": None,
        "designation": row["designation"],
        "found": row["temperature"] + NUDGE,
        "expected": row["temperature"],
        "tolerance": 1e-9,
    }
