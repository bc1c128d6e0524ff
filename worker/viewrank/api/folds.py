"""A study's folds as a scikit-learn splitter, and a user's estimator fitted within them."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.api.staging import Tabular, is_a
from viewrank.arrays import Floats, Ints, cells_of
from viewrank.errors import InputError
from viewrank.spec.protocol import Gates
from viewrank.study.cohort import POSITIVE, Cohort, Population
from viewrank.study.folds import has_enough_labels


class Estimator(Protocol):
    """It also has `decision_function` or `predict_proba`."""

    def fit(self, X: Any, y: Any, /) -> object: ...


class Folds:
    """`split` gives each fold's training rows, which leave out the buffer, and its held-out rows."""

    def __init__(self, population: Population, id_column: str, in_file_order: Ints, index: Any = None) -> None:
        self._ids, self._splits, self._id_column = pa.array(population.ids), population.splits, id_column
        self._in_file_order, self._index = in_file_order, index

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return len(self._splits.train)

    def split(self, X: Tabular, y: object = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Positions in `X`. Its rows are known by the IDs in `groups`, its ID column, its index, or else its order."""
        rows = self._rows_of(X, groups)
        for fold, train in enumerate(self._splits.train):
            yield np.flatnonzero(train[rows]), np.flatnonzero(self._splits.fold[rows] == fold)

    def __repr__(self) -> str:
        return f"Folds({self.get_n_splits()} folds of {len(self._ids):,} rows)"

    def _rows_of(self, table: Tabular, ids: Any) -> Ints:
        names, is_frame = (
            getattr(table, "column_names", getattr(table, "columns", ())),
            is_a(table, "pandas", "DataFrame"),
        )
        if ids is None and self._id_column in list(names):
            ids = table[self._id_column]
        elif ids is None and is_frame and table.index.name == self._id_column:
            ids = table.index
        if ids is not None:
            return self._rows_named(ids)
        size, whole = table.shape[0] if hasattr(table, "shape") else len(table), len(self._in_file_order)
        if is_frame and not np.array_equal(table.index, np.arange(size)):  # a selection that remembers its rows
            original = type(table)(index=range(whole)).index if self._index is None else self._index
            if original.is_unique and (places := original.get_indexer(table.index)).min(initial=0) >= 0:
                return np.asarray(self._in_file_order[places])
        elif size == whole:
            return self._in_file_order
        raise InputError(
            f"these {size:,} rows cannot be matched to the study's {whole:,}. Keep the column `{self._id_column}`, "
            "or pass the IDs as `groups`."
        )

    def _rows_named(self, ids: Any) -> Ints:
        names = pc.ascii_trim_whitespace(pa.array(np.asarray(ids).tolist()).cast(pa.string()))
        rows = pc.index_in(names, self._ids)
        if rows.null_count:
            unknown = names.filter(rows.is_null())[0].as_py()
            raise InputError(f"{unknown!r} is not an ID in this study. `groups`, if given, must be the rows' IDs.")
        return np.asarray(rows, np.int64)


def out_of_fold_scores(estimator: Estimator, cohort: Cohort, columns: list[int], gates: Gates) -> Floats:
    """A fresh copy in each fold sees only that fold's labelled training rows. An invalid fold's rows get NaN."""
    from sklearn.base import clone

    scores = np.full(len(cohort.labels), np.nan)
    for fold in range(len(cohort.population.splits.train)):
        training, held_out = cohort.references(fold), cohort.held_out(fold)
        if len(held_out) and has_enough_labels(cohort.labels[training], gates):
            model = clone(estimator, safe=False)
            model.fit(cells_of(cohort.features, training, columns), cohort.labels[training].astype(int))
            scores[held_out] = _scores(model, cells_of(cohort.features, held_out, columns))
    return scores


def require_estimator(estimator: object) -> None:
    if not (
        hasattr(estimator, "fit") and (hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba"))
    ):
        raise InputError(f"{type(estimator).__name__} needs `fit`, and `decision_function` or `predict_proba`.")


def _scores(model: Any, rows: Floats) -> Floats:
    scores = np.asarray(
        model.decision_function(rows) if hasattr(model, "decision_function") else model.predict_proba(rows), float
    )
    if scores.shape == (len(rows), 2):
        scores = scores[:, list(getattr(model, "classes_", (0, 1))).index(POSITIVE)]
    if scores.size != len(rows) or not np.isfinite(scores).all():
        raise InputError(
            f"{type(model).__name__} must give one finite score for each of {len(rows):,} rows, and did not."
        )
    return scores.ravel()
