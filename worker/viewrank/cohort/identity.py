"""Requested rows need an ID of their own and a place on the sky (A1, T1)."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.arrays import Floats, Ints, blocks
from viewrank.errors import InputError
from viewrank.io.cells import Rows, as_flags
from viewrank.io.reader import Catalogue

_LIMITS = {"glon": 360, "ra": 360, "glat": 90, "dec": 90}


def identified_rows(
    rows: Rows, id_column: str, axes: Mapping[str, str], optional: Collection[str] = ()
) -> tuple[Rows, pa.Array, dict[str, Floats]]:
    """The rows that are not blank, with their IDs and coordinates. `axes` maps glon, glat, ra or dec to its column."""
    ids = rows.text(id_column)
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
                f"{catalogue}, column `{column}`: {name!r} is a duplicate, in data rows {first_row[name]:,} and "
                f"{row:,}. Remove the repeated rows (overlapping downloads cause them), or give each its own name."
            )
