"""Where each study's results go in an attempt, and how the ablation reads the comparison's back."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet

from viewrank.arrays import Arrays, Codes, Floats, prefixed
from viewrank.cohort.inputs import SPLITS
from viewrank.cohort.source import Measurements
from viewrank.cohort.split_file import read_split_file
from viewrank.custody.artifacts import read_arrays, read_table, write_arrays, write_table
from viewrank.custody.stored import read_comparison
from viewrank.io.files import write_json
from viewrank.records import Format
from viewrank.spec import Spec
from viewrank.spec.protocol import Protocol
from viewrank.study.ablation import Ablation, SavedComparison
from viewrank.study.cohort import Cohort, Population
from viewrank.study.comparison import Comparison
from viewrank.study.intervals import Resampling
from viewrank.study.refits import ShuffleScores, SubsetScores
from viewrank.study.reviews import Reviews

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
        protocol.format,
        split_bytes=protocol.format == 2,  # a user's may hold a wide embedding
    )
    sky = {axis: population.coordinates.get(axis, nowhere) for axis in AXES}
    write_table(
        folder / "positions.parquet", ids | sky | {"can_have_label": population.can_have_label}, protocol.format
    )
    for name, ledger in measurements.ledgers.items():
        write_table(
            folder / "ledgers" / f"{name}.parquet",
            dict(zip(ledger.column_names, ledger.columns, strict=True)),
            protocol.format,
        )
    for name, record in measurements.records.items():
        write_json(folder / "ledgers" / f"{name}.json", record)


def save_comparison(folder: Path, population: Population, comparison: Comparison) -> None:
    form = comparison.summary.format_version
    _save_readout(folder, population, comparison.reviews, comparison.resampling, form)
    coordinates: dict[str, Any] = {"designation": population.ids, "fold": population.splits.fold}
    for name, latent in comparison.fitted.coordinates.items():
        coordinates |= {f"{name}_{axis}": values for axis, values in enumerate(latent.T)}
    write_table(folder / "coordinates.parquet", coordinates, form)
    for index, models in comparison.fitted.models.items():
        write_arrays(_fold_file(folder / "models", index), models, form)
    write_json(folder / "summary.json", comparison.summary)


def save_ablation(folder: Path, population: Population, ablation: Ablation, protocol: Protocol) -> None:
    form = protocol.format
    _save_readout(folder, population, ablation.reviews, ablation.resampling, form)
    for index, fold in ablation.folds.items():
        models = {
            key: own for method in protocol.ablation.methods for key, own in fold.methods[method.name].model.items()
        }
        apparent = {f"{name}.train_scores": own.train_scores for name, own in fold.methods.items()}
        curves: Arrays = {}
        shuffles: Arrays = {"labels": fold.shuffled_labels}
        for name, own in fold.methods.items():
            curves |= prefixed(name, _curve_arrays(own.curve, form))
            shuffles |= prefixed(name, _shuffle_arrays(own.shuffles, form)) if own.shuffles else {}
        for kind, arrays in {"models": models | apparent, "label_curves": curves, "permutations": shuffles}.items():
            write_arrays(_fold_file(folder / kind, index), arrays, form)
    write_json(folder / "summary.json", ablation.summary)


def load_comparison(attempt: Path, spec: Spec) -> SavedComparison:
    folder, names, summary = attempt / "comparison", spec.protocol.feature_names, read_comparison(attempt)
    population, labels, scores = load_scored(attempt, spec)
    order: Literal["C", "F"] = "F" if spec.protocol.table else "C"  # as when they were measured
    features, reasons = (
        _load_matrix(folder / "features.parquet", [prefix + name for name in names], len(labels), kind, order)
        for prefix, kind in (("", np.float64), ("reason_", np.int8))
    )
    models = {
        fold.fold: read_arrays(_fold_file(folder / "models", fold.fold)) for fold in summary.folds if not fold.invalid
    }
    return SavedComparison(summary.study, Cohort(population, features, reasons, labels), models, scores)


def load_scored(attempt: Path, spec: Spec) -> tuple[Population, Codes, Floats]:
    """The comparison's rows, their labels and each method's scores, without the features."""
    folder, methods = attempt / "comparison", spec.protocol.comparison.methods
    ids, splits = read_split_file(attempt / "registration" / SPLITS, spec)
    positions = _load_columns(folder / "positions.parquet", [*AXES, "can_have_label"])
    labels, *scores = _load_columns(folder / "sources.parquet", ["label", *(f"score_{m.name}" for m in methods)])
    return Population(ids, dict(zip(AXES, positions, strict=False)), splits, positions[-1]), labels, np.array(scores)


def _save_readout(folder: Path, population: Population, reviews: Reviews, resampling: Resampling, form: Format) -> None:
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
        form,
    )
    if draws := resampling.save():
        write_arrays(folder / "draws.npz", draws, form)


def _columns(prefix: str, names: Sequence[str], arrays: Iterable[Any]) -> dict[str, Any]:
    return {prefix + name: values for name, values in zip(names, arrays, strict=True)}


def _load_columns(path: Path, names: list[str]) -> list[Any]:
    table = read_table(path, names)
    return [table[name].to_numpy() for name in names]


def _load_matrix(path: Path, names: list[str], rows: int, kind: type, order: Literal["C", "F"]) -> Any:
    """A column at a time, so that a large table is not held twice."""
    matrix: Any = np.empty((rows, len(names)), kind, order)
    with parquet.ParquetFile(path) as file:
        for name, column in zip(names, matrix.T, strict=True):
            column[:] = file.read([name], use_threads=False)[0].to_numpy()
    return matrix


def _fold_file(folder: Path, fold: int) -> Path:
    return folder / f"fold_{fold}.npz"


def _curve_arrays(curve: Sequence[SubsetScores | None], form: Format) -> Arrays:
    """Format 2 keeps each refit's model, so that a large one can be confirmed without fitting it again."""
    arrays: Arrays = {}
    for place, point in enumerate(curve):
        if point:
            model = point.model if form == 2 else {"width": point.model["width"]}
            scores = {"train_scores": point.train_scores, "test_scores": point.test_scores}
            arrays |= prefixed(str(place), {"rows": point.rows} | model | scores)
    return arrays


def _shuffle_arrays(shuffles: ShuffleScores, form: Format) -> Arrays:
    arrays: Arrays = {"test_scores": shuffles.test_scores}
    for draw, model in enumerate(shuffles.models if form == 2 else []):
        arrays |= prefixed(str(draw), model)
    return arrays
