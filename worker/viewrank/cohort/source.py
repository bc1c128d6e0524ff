"""What every source of data offers, and what each needs of its rows: an ID and a place on the sky."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.arrays import Codes, Flags, Floats, Ints, blocks
from viewrank.errors import InputError
from viewrank.io.cells import Rows, as_flags
from viewrank.io.reader import Catalogue
from viewrank.records import Record
from viewrank.spec.protocol import Reasons
from viewrank.spec.table_study import View
from viewrank.study.cohort import Population

_LIMITS = {"glon": 360, "ra": 360, "glat": 90, "dec": 90}


@dataclass(frozen=True)
class Measured:
    values: Floats  # NaN where missing
    reasons: Codes
    codes: Reasons

    @classmethod
    def of(cls, values: Floats, codes: Reasons) -> Measured:
        return cls(values, np.where(np.isnan(values), codes.absent, codes.observed).astype(np.int8), codes)

    def unless(self, rejected: Flags, reason: int | Codes) -> Measured:
        """The first reason given for a value is the one that it keeps."""
        newly = rejected & (self.reasons == self.codes.observed)
        reasons = np.where(newly, reason, self.reasons).astype(np.int8)
        return Measured(np.where(newly, np.nan, self.values), reasons, self.codes)

    def apply(self, function: Callable[[Floats], Floats]) -> Measured:
        with np.errstate(all="ignore"):
            values = np.where(np.isnan(self.values), np.nan, function(self.values))
        return Measured(values, self.reasons, self.codes).unless(~np.isfinite(values), self.codes.failed_quality)

    def needing(self, *others: Measured) -> Measured:
        """Missing wherever another is, for that one's reason."""
        return reduce(lambda own, other: own.unless(np.isnan(other.values), other.reasons), others, self)

    def minus(self, other: Measured) -> Measured:
        return self.needing(other).apply(lambda values: values - other.values)

    def spread(self, rows: Ints, size: int) -> Measured:
        """These values at `rows` of a longer column, whose other rows are absent."""
        longer = Measured.of(np.full(size, np.nan), self.codes)
        longer.values[rows], longer.reasons[rows] = self.values, self.reasons
        return longer

    def at(self, indices: Ints) -> Measured:
        return Measured(self.values[indices], self.reasons[indices], self.codes)


@dataclass(frozen=True)
class Measurements:
    features: Floats
    reasons: Codes
    ledgers: dict[str, pa.Table] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)  # saved beside the ledgers, as NAME.json

    @classmethod
    def of(cls, columns: Sequence[Measured]) -> Measurements:
        features = np.column_stack([column.values for column in columns])
        return cls(features, np.column_stack([column.reasons for column in columns]))


class Source(Protocol):
    """Opening a source reads IDs and positions. Measurements and labels are read only when asked for."""

    population: Population
    views: tuple[View, ...]

    def measure(self) -> Measurements: ...

    def labels(self) -> Codes: ...


def identified_rows(
    rows: Rows, id_column: str, axes: Mapping[str, str], optional: Collection[str] = (), *, as_keys: bool = False
) -> tuple[Rows, pa.Array, dict[str, Floats]]:
    """The rows that are not blank, with their IDs and coordinates. `axes` maps glon, glat, ra or dec to its column."""
    ids = rows.keys(id_column) if as_keys else rows.text(id_column)
    position = {axis: rows.angles(column, _LIMITS[axis]) for axis, column in axes.items()}
    unnamed, unplaced = as_flags(ids.is_null()), {axis: np.isnan(values) for axis, values in position.items()}
    blank = np.all([unnamed, *unplaced.values()], axis=0)
    rows.refuse(unnamed & ~blank, id_column, "cannot name a row. Give the row an ID, or remove it.")
    for axis, column in axes.items():
        if axis not in optional:
            rows.refuse(unplaced[axis] & ~blank, column, "is no position. Fill it in, or remove the row.")
    if not blank.any():
        return rows, ids, position
    kept = np.flatnonzero(~blank)
    return rows.take(kept), ids.take(kept), {axis: values[kept] for axis, values in position.items()}


def order_of_ids(ids: pa.Array) -> Ints:
    """Arrow sorts UTF-8 by its bytes, which is code-point order."""
    order: Ints = pc.sort_indices(ids).to_numpy().astype(np.int64)
    return order


def refuse_repeats(ids: pa.Array, numbered: Ints, catalogue: Catalogue, column: str) -> None:
    # Distinct hashes settle the usual case, in a tenth of the memory of a hash table.
    named = ids.drop_null()
    hashes = (hash(name) for rows in blocks(len(named), 8) for name in named[rows].to_numpy(zero_copy_only=False))
    if np.diff(np.sort(np.fromiter(hashes, np.int64, len(named)))).all():
        return
    first_row: dict[str, int] = {}
    for name, row in zip(ids.to_pylist(), numbered.tolist(), strict=True):
        if name is not None and first_row.setdefault(name, row) != row:
            raise InputError(
                f"{catalogue}, column `{column}`: {name!r} is a duplicate, in "
                f"{catalogue.place(first_row[name], row)}. "
                "Remove the repeated rows (overlapping downloads cause them), or give each its own name."
            )
