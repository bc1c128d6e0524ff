"""Whole runs against results that other programs computed."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from support import SMALL, check, newest, read_frame, read_json, run, shared, viewrank, write_spec
from synthetic import FROZEN, SPEC
from viewrank.cohort.inputs import find_inputs
from viewrank.errors import InputError
from viewrank.io.files import sha256_of
from viewrank.report.outcome import outcome_text
from viewrank.surveys.saved_arrays import SavedArrays

METHODS = [method.name for method in FROZEN.methods]


def tolerance(method):
    return 1e-4 if method == "linear" else 1e-7


@pytest.fixture(scope="module", params=["small", "real"])
def case(request, small_run, tmp_path_factory):
    if request.param == "small":
        return small_run, SMALL / "expected"
    folder = shared("real/atlasgal-malt90")
    return run(folder / "data", tmp_path_factory.mktemp("real")), folder / "expected"


def test_rows_features_scores_and_reviews(case):
    attempt, expected = case[0], pd.read_csv(case[1] / "sources.csv.gz")
    splits, sources = (
        pd.read_csv(attempt / "registration/splits.csv.gz"),
        read_frame(attempt / "ablation/sources.parquet"),
    )
    for column in splits:
        assert splits[column].tolist() == expected[column].tolist()
    features = read_frame(attempt / "comparison/features.parquet")
    theirs = expected[[f"x{column}" for column in range(28)]].to_numpy()
    np.testing.assert_allclose(features[FROZEN.feature_names], theirs, rtol=0, atol=1e-9)
    assert (features[[f"mask_{name}" for name in FROZEN.feature_names]].to_numpy() == np.isfinite(theirs)).all()
    for table in (sources, read_frame(attempt / "comparison/sources.parquet")):
        for column in table:
            if column.startswith("score_"):
                np.testing.assert_allclose(table[column], expected[column], rtol=0, atol=tolerance(column[6:]))
            else:
                assert table[column].tolist() == expected[column].tolist(), column


def assert_readout(attempt, expected):
    comparison, ablation = (read_json(attempt / study / "summary.json") for study in ("comparison", "ablation"))
    assert comparison["verdict"] == "no_gain_demonstrated"
    assert comparison["counts"].items() >= {key: expected[key] for key in ("requested", "positive", "negative")}.items()
    assert comparison["endpoint"] == pytest.approx(expected["endpoint"])
    assert comparison["interval"] == pytest.approx(expected["interval"])
    assert comparison["bootstrap"]["retained"] == expected["retained_draws"]
    methods = {method["name"]: method for method in ablation["methods"]}
    assert list(methods) == list(expected["methods"])
    for name, theirs in expected["methods"].items():
        assert methods[name]["interval"] == pytest.approx(theirs.pop("interval_vs_embedding"))
        assert methods[name]["load"].items() >= theirs.items()

    def same_metrics(own, theirs):
        for side in theirs.keys() & {"train", "test"}:
            assert {key: own[side][key] for key in ("auc", "ap")} == pytest.approx(
                theirs[side] or {"auc": None, "ap": None}
            )

    for theirs in expected["folds"]:
        same_metrics(methods[theirs["method"]]["folds"][theirs["fold"]], theirs)
    for own, theirs in zip(ablation["label_curves"], expected["label_curves"], strict=True):
        counts = own["assessment"]["train"] | own
        assert all(
            counts[key] == theirs[key] for key in ("method", "fold", "fraction", "valid", "positive", "negative")
        )
        same_metrics(own["assessment"], theirs)
    for own, theirs in zip(ablation["permutations"], expected["permutations"], strict=True):
        assert all(own[key] == theirs[key] for key in ("method", "fold", "draw"))
        same_metrics(own, theirs)


def test_intervals_metrics_curves_and_permutations(case):
    assert_readout(case[0], read_json(case[1] / "readout.json"))


def test_the_checker_agrees(case):
    assert check(case[0])["verified"]


def test_published_format_gives_the_published_programs_scores_and_selections(tmp_path):
    folder = shared("cases/published-format")
    attempt = run(folder / "data", tmp_path)
    sources = read_frame(attempt / "ablation/sources.parquet")
    with np.load(folder / "expected/ablation_predictions.npz") as theirs:
        for column, method in enumerate(METHODS):
            np.testing.assert_allclose(
                sources[f"score_{method}"], theirs["scores"][:, column], rtol=0, atol=tolerance(method)
            )
            assert (sources[f"review_{method}"] == theirs["primary_selected"][:, column]).all()
            assert (sources[f"review_all_{method}"] == theirs["all_requested_selected"][:, column]).all()
    assert_readout(attempt, read_json(folder / "expected/readout.json"))
    published = read_json(attempt / "comparison/published.json")
    assert (published["buffer_rule"], published["is_published_study"]) == ("published", False)
    assert [entry["within"] for entry in published["predictions"]] == [True] * 4
    assert check(attempt)["checked_from"] == "input_arrays"


@pytest.fixture
def arrays(small_run, tmp_path):
    """The small case, saved as the published program would save it."""
    folder = tmp_path / "arrays"
    folder.mkdir()
    sources = read_frame(small_run / "comparison/sources.parquet")
    features = read_frame(small_run / "comparison/features.parquet")[FROZEN.feature_names].to_numpy()
    np.savez(
        folder / "features.npz",
        features=features,
        mask=np.isfinite(features),
        proxy=sources.label,
        tiles=sources.tile,
        folds=sources.fold,
    )
    np.savez(folder / "predictions.npz", scores=sources.filter(like="score_") + np.array([0, 5e-5, 2e-7, 0]))
    shutil.copy(small_run / "registration/splits.csv.gz", folder)
    return folder


def test_saved_arrays_are_reported_against_their_predictions(arrays, tmp_path):
    printed = viewrank("run", arrays, "--out", tmp_path, "--spec", write_spec(tmp_path)).stdout
    published = read_json(newest(tmp_path) / "comparison/published.json")
    assert published["buffer_rule"] == "circle"
    assert [entry["within"] for entry in published["predictions"]] == [True, True, False, True]
    assert "solvers stop at different points" in printed
    assert "published study's files" not in printed
    assert check(newest(tmp_path))["verified"]


def test_files_with_the_published_hashes_are_shown_beside_the_published_figures(arrays, tmp_path):
    hashes = {path.name: sha256_of(path) for path in arrays.iterdir()}
    spec = replace(SPEC, published=replace(SPEC.published, sha256=hashes))
    assert SavedArrays(find_inputs(arrays, spec), spec).beside_published(np.zeros((4, 966)), hashes).is_published_study
    attempt = run(arrays, tmp_path)
    record = attempt / "comparison/published.json"
    record.write_text(record.read_text().replace('"is_published_study": false', '"is_published_study": true'))
    printed = outcome_text(attempt, spec, None)
    assert "endpoint -1/27" in printed
    assert ["ridge10", "11", "12", "44", "879"] in [line.split()[:5] for line in printed.splitlines()]


@pytest.mark.parametrize(
    ("column", "value", "complaint"),
    [
        ("train_1", 0, "neither the protocol's buffer"),
        ("tile", 7, "tile is not that of its longitude"),
        ("fold", 2, "fold is not its group's"),
        ("group", "nobody", "not a designation in this file"),
        ("designation", "A", "not a designation"),
        ("train_2", 3, "not a whole number from 0 to 1"),
    ],
)
def test_splits_that_follow_neither_rule_are_refused(arrays, column, value, complaint):
    splits = pd.read_csv(arrays / "splits.csv.gz")
    splits.loc[0, column] = value
    (arrays / "splits.csv.gz").write_bytes(gzip.compress(splits.to_csv(index=False).encode()))
    with pytest.raises(InputError, match=complaint):
        SavedArrays(find_inputs(arrays, SPEC), SPEC)


def test_a_cut_off_archive_is_refused(arrays, tmp_path):
    (arrays / "features.npz").write_bytes((arrays / "features.npz").read_bytes()[:5000])
    assert (
        "features.npz: cannot be read"
        in viewrank("run", arrays, "--out", tmp_path, "--spec", write_spec(tmp_path), expect=2).stderr
    )
