"""Where each study's results go in an attempt, and how the ablation reads the comparison's back."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from viewrank.arrays import Arrays, prefixed
from viewrank.cohort.inputs import SPLITS
from viewrank.cohort.source import Measurements
from viewrank.cohort.split_file import read_split_file
from viewrank.custody.artifacts import read_arrays, read_table, write_arrays, write_table
from viewrank.io.files import read_json, write_json
from viewrank.spec import Spec
from viewrank.spec.protocol import Protocol
from viewrank.study.ablation import Ablation, SavedComparison
from viewrank.study.cohort import Cohort, Population
from viewrank.study.comparison import Comparison
from viewrank.study.intervals import Resampling
from viewrank.study.refits import SubsetScores
from viewrank.study.reviews import Reviews
from viewrank.study.summaries import ComparisonSummary

AXES = ("glon", "glat", "ra", "dec")


def save_cohort(folder: Path, cohort: Cohort, measurements: Measurements, protocol: Protocol) -> None:
    population, names = cohort.population, protocol.feature_names
    ids, nowhere = {"designation": pa.array(population.ids)}, np.full(len(population), np.nan)
    write_table(
        folder / "features.parquet",
        ids
        | _columns("", names, cohort.features.T)
        | _columns("mask_", names, ~np.isnan(cohort.features.T))
        | _columns("reason_", names, cohort.reasons.T),
    )
    sky = {axis: population.coordinates.get(axis, nowhere) for axis in AXES}
    write_table(folder / "positions.parquet", ids | sky | {"can_have_label": population.can_have_label})
    for name, ledger in measurements.ledgers.items():
        write_table(folder / "ledgers" / f"{name}.parquet", dict(zip(ledger.column_names, ledger.columns, strict=True)))
    for name, record in measurements.records.items():
        write_json(folder / "ledgers" / f"{name}.json", record)


def save_comparison(folder: Path, population: Population, comparison: Comparison) -> None:
    _save_readout(folder, population, comparison.reviews, comparison.resampling)
    coordinates: dict[str, Any] = {"designation": population.ids, "fold": population.splits.fold}
    for name, latent in comparison.fitted.coordinates.items():
        coordinates |= {f"{name}_{axis}": values for axis, values in enumerate(latent.T)}
    write_table(folder / "coordinates.parquet", coordinates)
    for index, models in comparison.fitted.models.items():
        write_arrays(_fold_file(folder / "models", index), models)
    write_json(folder / "summary.json", comparison.summary)


def save_ablation(folder: Path, population: Population, ablation: Ablation) -> None:
    _save_readout(folder, population, ablation.reviews, ablation.resampling)
    for index, fold in ablation.folds.items():
        models = {key: values for arrays in fold.models.values() for key, values in arrays.items()}
        apparent = {f"{name}.train_scores": scores for name, scores in fold.train_scores.items()}
        write_arrays(_fold_file(folder / "models", index), models | apparent)
        curves: Arrays = {}
        for name, points in fold.curves.items():
            for place, point in enumerate(points):
                curves |= prefixed(f"{name}.{place}", _curve_arrays(point)) if point else {}
        write_arrays(_fold_file(folder / "label_curves", index), curves)
        shuffled = {f"{name}.test_scores": scores for name, scores in fold.shuffled_scores.items()}
        write_arrays(_fold_file(folder / "permutations", index), {"labels": fold.shuffled_labels} | shuffled)
    write_json(folder / "summary.json", ablation.summary)


def load_comparison(attempt: Path, spec: Spec) -> SavedComparison:
    folder, methods, names = attempt / "comparison", spec.protocol.comparison.methods, spec.protocol.feature_names
    summary = read_json(folder / "summary.json", ComparisonSummary)
    ids, splits = read_split_file(attempt / "registration" / SPLITS, spec)
    positions = _load_columns(folder / "positions.parquet", [*AXES, "can_have_label"])
    population = Population(ids, dict(zip(AXES, positions, strict=False)), splits, positions[-1])
    labels, *scores = _load_columns(folder / "sources.parquet", ["label", *(f"score_{m.name}" for m in methods)])
    features, reasons = (
        np.column_stack(_load_columns(folder / "features.parquet", [prefix + name for name in names]))
        for prefix in ("", "reason_")
    )
    models = {
        fold.fold: read_arrays(_fold_file(folder / "models", fold.fold)) for fold in summary.folds if not fold.invalid
    }
    return SavedComparison(summary.study, Cohort(population, features, reasons, labels), models, np.array(scores))


def _save_readout(folder: Path, population: Population, reviews: Reviews, resampling: Resampling) -> None:
    rows = {
        "designation": population.ids,
        "tile": population.splits.tile,
        "fold": population.splits.fold,
        "group": population.group_names(),
        "label": reviews.labels,
    }
    write_table(
        folder / "sources.parquet",
        rows
        | _columns("score_", reviews.methods, reviews.scores)
        | _columns("review_", reviews.methods, reviews.of_cohort)
        | _columns("review_all_", reviews.methods, reviews.of_all),
    )
    write_arrays(folder / "draws.npz", resampling.save())


def _columns(prefix: str, names: Sequence[str], arrays: Iterable[Any]) -> dict[str, Any]:
    return {prefix + name: values for name, values in zip(names, arrays, strict=True)}


def _load_columns(path: Path, names: list[str]) -> list[Any]:
    table = read_table(path, names)
    return [table[name].to_numpy() for name in names]


def _fold_file(folder: Path, fold: int) -> Path:
    return folder / f"fold_{fold}.npz"


def _curve_arrays(point: SubsetScores) -> Arrays:
    scores = {"train_scores": point.train_scores, "test_scores": point.test_scores}
    return {"rows": point.rows, "width": point.model["width"]} | scores
