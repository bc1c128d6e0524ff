"""Whole format-2 attempts of each kind of candidate: honest ones verify, and altered ones are caught at that place."""

import io
from functools import cache

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from checker.attempts import Attempt, archive_bytes
from checker.test_alterations import altered, with_field
from support import read_json, run
from viewrank_check.models import fold

SPEC = """
name = "simulated-candidates"
splits.folds = 2
review.fraction = 0.2
bootstrap.draws = 1000

[table]
file = "stars.parquet"
id = "name"
ra = "ra"
dec = "dec"
bypass = ["size"]
label = { column = "kind", positive = ["rare"], negative = ["common"], role = "a simulated class" }
views = { optical = ["size", "colour"] }

[candidate]
trained_on = "nothing: it is simulated"
"""
CANDIDATES = {ranker: f'embedding = ["a", "b"]\nranker = "{ranker}"' for ranker in ("kernel", "logistic", "trees")}
CANDIDATES["given"] = 'scores = "a"'
SUMMARY, SOURCES = "comparison/summary.json", "comparison/sources.parquet"


def simulate(rows):
    """Coarse values with gaps, so that many rows tie, some only by the sign of a zero."""
    generator = np.random.default_rng(5)
    is_rare = generator.random(rows) < 0.3
    values = (generator.normal(size=(rows, 4)) + is_rare[:, None]).round()
    values[generator.random(values.shape) < 0.3] = np.nan
    return pandas.DataFrame(values, columns=["size", "colour", "a", "b"]).assign(
        name=[f"SIM{row:04}" for row in range(rows)],
        ra=generator.uniform(0, 360, rows),
        dec=generator.uniform(-60, 60, rows),
        kind=np.where(generator.random(rows) < 0.9, np.where(is_rare, "rare", "common"), None),
    )


def run_on(folder, table, spec, *words):
    (folder / "data").mkdir()
    table.to_parquet(folder / "data/stars.parquet")
    return Attempt(run(folder / "data", folder / "out", *words, spec=spec))


@pytest.fixture(scope="module")
def attempt_of(tmp_path_factory):
    @cache
    def attempt(ranker):
        return run_on(tmp_path_factory.mktemp(ranker), simulate(160), SPEC + CANDIDATES[ranker])

    return attempt


def places(attempt, name, content):
    with attempt.replaced(name, content):
        return [(finding["code"], finding["clause"]) for finding in attempt.findings()]


def with_array(attempt, name, key, change):
    arrays = attempt.arrays(name)
    return archive_bytes(arrays | {key: change(arrays[key])})


def with_column(attempt, column, change):
    table, sink = parquet.read_table(attempt.path / SOURCES), io.BytesIO()
    field, values = table.schema.field(column), pa.array(change(table[column].to_numpy().copy()))
    parquet.write_table(table.set_column(table.column_names.index(column), field, values), sink)
    return sink.getvalue()


@pytest.mark.parametrize(
    "ranker", ["logistic", "given", *(pytest.param(name, marks=pytest.mark.sweep) for name in ("kernel", "trees"))]
)
def test_each_kind_of_candidate_verifies_with_its_ablation(attempt_of, ranker):
    _, receipt = attempt_of(ranker).check()
    assert receipt["predicate"]["findings"] == []
    assert receipt["predicate"]["studies"] == {"comparison": "verified", "ablation": "verified"}


@pytest.mark.parametrize("values", [1, 400])  # one column to a part, and two
def test_designs_are_the_same_in_parts_of_any_size(attempt_of, monkeypatch, values):
    monkeypatch.setattr(fold, "PART_VALUES", values)
    assert attempt_of("logistic").codes() == []


def test_given_scores_are_held_to_the_last_bit(attempt_of):
    def lift_the_missing(scores):
        return np.maximum(scores, np.nextafter(scores.min(), np.inf))

    attempt = attempt_of("given")
    assert places(attempt, SOURCES, with_column(attempt, "score_embedding", lift_the_missing))[0] == ("score", "U11")


def test_rows_with_equal_features_must_tie_under_the_trees(attempt_of):
    attempt = attempt_of("given")
    content = with_column(attempt, "score_trees", lambda scores: scores + 1e-12 * np.arange(len(scores)))
    assert places(attempt, SOURCES, content)[0] == ("tie", "C11")


def test_ties_broken_by_designation_are_a_finding(attempt_of):
    attempt = attempt_of("given")
    sources = pandas.read_parquet(attempt.path / SOURCES)
    by_fold = sources.groupby("fold")
    ranks = by_fold["score_embedding"].rank(method="first", ascending=False)
    by_designation = (ranks <= by_fold["review_all_embedding"].transform("sum")).to_numpy()
    content = with_column(attempt, "review_all_embedding", lambda _: by_designation)
    assert places(attempt, SOURCES, content) == [("selection", "U14")]


@pytest.mark.parametrize(
    ("ranker", "archive", "key", "place"),
    [
        ("logistic", "label_curves", "embedding.0.coefficients", ("label-curve", "C10")),
        ("logistic", "permutations", "embedding.9.intercept", ("permutation", "C10")),
        ("given", "permutations", "nonlinear.3.alpha", ("permutation", "C9")),
        pytest.param("trees", "label_curves", "embedding.1.value", ("label-curve", "U13"), marks=pytest.mark.sweep),
        pytest.param("trees", "permutations", "embedding.9.value", ("permutation", "U13"), marks=pytest.mark.sweep),
    ],
)
def test_a_refit_is_confirmed_by_its_own_ranker(attempt_of, ranker, archive, key, place):
    attempt, name = attempt_of(ranker), f"ablation/{archive}/fold_1.npz"
    assert places(attempt, name, with_array(attempt, name, key, lambda values: values * 1.1))[0] == place


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        (["interval", 0], ("interval", "U15")),
        (["leads", -1, "met"], ("interval", "U15")),
        (["adequacy", 2, "value"], ("adequacy", "U16")),
        (["best_baseline"], ("endpoint", "U17")),
        (["near_chance"], ("summary", "U18")),
        (["likely_leaks"], ("summary", "U19")),
    ],
)
def test_a_wrong_field_is_reported_under_its_clause(attempt_of, keys, place):
    attempt = attempt_of("given")
    assert places(attempt, SUMMARY, with_field(read_json(attempt.path / SUMMARY), keys, altered)) == [place]


@pytest.mark.sweep
@pytest.mark.parametrize("positives", [1, 9])
def test_invalid_folds_verify(tmp_path, positives):
    table = simulate(160)
    table.loc[table.index[table["kind"] == "rare"][positives:], "kind"] = None
    attempt = run_on(tmp_path, table, SPEC + CANDIDATES["given"])
    assert any(each["invalid"] for each in read_json(attempt.path / SUMMARY)["folds"])
    assert attempt.codes() == []


@pytest.mark.sweep
def test_leaks_verify(tmp_path):
    table = simulate(160).eval("a = 1.0 * (kind == 'rare')")
    table["b"] = np.where(table["kind"] == "rare", np.nan, 1)
    attempt = run_on(tmp_path, table, SPEC + CANDIDATES["logistic"])
    leaks = read_json(attempt.path / SUMMARY)["likely_leaks"]
    assert [(leak["feature"], leak["by"]) for leak in leaks] == [("a", "value"), ("b", "presence")]
    assert attempt.codes() == []


@pytest.mark.sweep
def test_landmarks_verify_beside_exact_refits_of_fewer_rows(tmp_path):
    attempt = run_on(tmp_path, simulate(5000), "ablation.methods = []\n" + SPEC + CANDIDATES["given"])
    name = "ablation/label_curves/fold_0.npz"
    curves = attempt.arrays(name)
    assert (
        len(curves["nonlinear.0.alpha"]) == len(curves["nonlinear.0.rows"]) > len(curves["nonlinear.2.alpha"]) == 1000
    )
    assert attempt.codes() == []
    nudged = with_array(attempt, name, "nonlinear.2.alpha", lambda alpha: alpha * (1 + 1e-6))
    assert places(attempt, name, nudged)[0] == ("label-curve", "U12")
