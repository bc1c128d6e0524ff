"""`splits.csv.gz`, in the published study's layout (R3)."""

import csv
import gzip
import io
from itertools import pairwise
from pathlib import Path

import numpy as np

from viewrank.arrays import Ints
from viewrank.errors import InputError
from viewrank.io.cells import Gathered, Rows
from viewrank.io.layout import Column, Layout
from viewrank.io.parts import Part
from viewrank.io.reader import Catalogue
from viewrank.spec import Spec
from viewrank.study.cohort import Population, Splits


def split_file_bytes(population: Population) -> bytes:
    splits, text = population.splits, io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["designation", "tile", "fold", "group", *_training_columns(len(splits.train))])
    columns = splits.tile.tolist(), splits.fold.tolist(), population.group_names(), *splits.train.astype(int).tolist()
    writer.writerows(zip(population.ids, *columns, strict=True))
    return gzip.compress(text.getvalue().encode(), compresslevel=1, mtime=0)


def read_split_file(path: Path, spec: Spec) -> tuple[list[str], Splits]:
    rule = spec.protocol.splits
    training = _training_columns(rule.folds)
    columns = {name: Column() for name in ("designation", "group", "tile", "fold", *training)}
    rows = Gathered(
        list(Catalogue([Part(path)], Layout(columns, "Use the file as it was saved."), spec.columns).stream())
    )
    ids = [name or "" for name in rows.text("designation")]
    if not ids or not all(before < after for before, after in pairwise(["", *ids])):
        raise InputError(f"{path}: designations must be present, distinct and in order. Use the file as it was saved.")
    place: dict[str | None, int] = {name: row for row, name in enumerate(ids)}

    def group(batch: Rows) -> Ints:
        first = np.array([place.get(name, -1) for name in batch.text("group").to_pylist()], np.int64)
        batch.refuse(first < 0, "group", "is not a designation in this file.")
        return first

    def whole_numbers(name: str, below: int) -> Ints:
        def read(batch: Rows) -> Ints:
            values = batch.numbers(name)
            batch.refuse(
                ~((values >= 0) & (values < below) & (values % 1 == 0)),
                name,
                f"is not a whole number from 0 to {below - 1}.",
            )
            return values.astype(np.int64)

        return rows.collect(read, int)

    train = np.array([whole_numbers(name, 2) for name in training], bool)
    return ids, Splits(
        whole_numbers("tile", rule.tiles), whole_numbers("fold", rule.folds), rows.collect(group, int), train
    )


def _training_columns(folds: int) -> list[str]:
    return [f"train_{fold}" for fold in range(folds)]
