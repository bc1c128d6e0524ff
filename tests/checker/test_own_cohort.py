"""A finished format-2 attempt whose cohort is altered, with fresh hashes, must be caught at that place."""

import gzip

import pyarrow.parquet as parquet
import pytest

from checker.attempts import REGISTRATION, Attempt
from checker.test_alterations import altered, distinct_fields, missed, with_cell, with_field
from support import read_json

LEDGERS = "comparison/ledgers/"
SPLITS = "registration/splits.csv.gz"
TABLES = {
    "comparison/positions.parquet": ("glat", "population", "L1"),
    "comparison/features.parquet": ("reason_colour", "feature", "E5"),
    "comparison/sources.parquet": ("label", "label", "L3"),
    f"{LEDGERS}join_survey.parquet": ("separation_arcsec", "join", "J7"),
    f"{LEDGERS}join_spectra.parquet": ("row", "join", "J7"),
    f"{LEDGERS}inputs.parquet": ("input_blue", "ledger", "E6"),
}


@pytest.fixture
def attempt(standard_run, tmp_path):
    return Attempt.copy(standard_run, tmp_path)


def first_finding(attempt, name, content, *words):
    with attempt.replaced(name, content):
        finding = attempt.findings(*words)[0]
    return finding["code"], finding["clause"]


def with_last_split(attempt, column):
    header, *rows = (line.split(",") for line in gzip.decompress((attempt.path / SPLITS).read_bytes()).decode().split())
    rows[-1][header.index(column)] = altered(rows[-1][header.index(column)])
    return gzip.compress("".join(",".join(row) + "\n" for row in [header, *rows]).encode())


def test_the_attempt_verifies_with_or_without_its_inputs(attempt):
    assert attempt.codes() == attempt.codes("--without-inputs") == []


@pytest.mark.parametrize("name", TABLES)
def test_a_wrong_cell_is_reported_under_its_clause(attempt, name):
    column, code, clause = TABLES[name]
    assert first_finding(attempt, name, with_cell(parquet.read_table(attempt.path / name), column)) == (code, clause)


def test_without_inputs_the_splits_positions_and_names_must_still_follow_from_the_spec(attempt):
    positions, registration = "comparison/positions.parquet", read_json(attempt.path / REGISTRATION)
    for name, content, expected in (
        (SPLITS, with_last_split(attempt, "train_1"), ("split", "U7")),
        (positions, with_cell(parquet.read_table(attempt.path / positions), "glon"), ("population", "L1")),
        (REGISTRATION, with_field(registration, ["views", "optical", 1], altered), ("registration", "K7")),
    ):
        assert first_finding(attempt, name, content, "--without-inputs") == expected


@pytest.mark.sweep
@pytest.mark.parametrize("name", [name for name in TABLES if name != "comparison/sources.parquet"])
def test_each_column(attempt, name):
    table = parquet.read_table(attempt.path / name)
    is_null_text = {"counterpart"} if name.endswith("survey.parquet") else set()  # `altered` gives no text for a null
    contents = [(column, with_cell(table, column)) for column in table.column_names if column not in is_null_text]
    assert missed(attempt, name, contents) == []


@pytest.mark.sweep
def test_each_column_of_the_split_file(attempt):
    columns = ("designation", "tile", "fold", "group", "train_0", "train_1")
    assert missed(attempt, SPLITS, [(column, with_last_split(attempt, column)) for column in columns]) == []


@pytest.mark.sweep
@pytest.mark.parametrize("name", [f"{LEDGERS}joins.json", f"{LEDGERS}features.json", REGISTRATION])
def test_each_field(attempt, name):
    document = read_json(attempt.path / name)
    fields = list(distinct_fields(document))
    if name == REGISTRATION:
        fields = [keys for keys in fields if keys[0] in ("views", "features", "requested", "simulated")]
    assert missed(attempt, name, [(keys, with_field(document, keys, altered)) for keys in fields]) == []
