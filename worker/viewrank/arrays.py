"""The array types, and the few operations on them that every layer uses."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int8]
Arrays = dict[str, NDArray[Any]]

_CACHED_NUMBERS = 2**16
_MIN_BLOCK_ROWS = 64


def count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))


def prefixed(name: str, arrays: Arrays) -> Arrays:
    return {f"{name}.{key}": values for key, values in arrays.items()}


def under(name: str, arrays: Arrays) -> Arrays:
    """The arrays that `prefixed` gave this name."""
    return {key.removeprefix(f"{name}."): values for key, values in arrays.items() if key.startswith(f"{name}.")}


def blocks(rows: int, numbers_per_row: int, at_least: int = 0) -> Iterator[slice]:
    step = max(_MIN_BLOCK_ROWS, at_least, _CACHED_NUMBERS // max(1, numbers_per_row))
    return (slice(start, start + step) for start in range(0, rows, step))


def rows_of(matrix: Floats, rows: Ints) -> Floats:
    """A copy in the matrix's own layout. Plain indexing is slow if that is column by column."""
    return matrix.T.take(rows, axis=1).T if matrix.flags.f_contiguous else matrix[rows]


def cells_of(matrix: Floats, rows: Ints, columns: list[int]) -> Floats:
    """Likewise, of some columns alone."""
    span = slice(min(columns, default=0), max(columns, default=0) + 1)
    return columns_of(rows_of(matrix[:, span], rows), [column - span.start for column in columns])


def columns_of(matrix: NDArray[Any], columns: list[int]) -> NDArray[Any]:
    """Not a copy, if the columns lie side by side."""
    in_a_run = columns and columns == list(range(columns[0], columns[-1] + 1))
    return matrix[:, columns[0] : columns[-1] + 1] if in_a_run else matrix[:, columns]


def quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """As np.quantile for ascending shares, but it reorders `values`.

    Selecting one rank at a time is vectorised, and so several times as fast as selecting them together.

    >>> quantiles(np.array([9.0, 1.0, 3.0, 2.0]), [0.25, 0.5, 1.0])
    [1.75, 2.5, 9.0]
    """
    found, settled = [], 0
    for place in (share * (len(values) - 1) for share in shares):
        rank = int(place)
        values[settled:].partition(rank - settled)
        below, settled = float(values[rank]), rank
        found.append(below if place == rank else below + (place - rank) * (float(values[rank + 1 :].min()) - below))
    return found


def quartiles(column: Floats) -> list[float]:
    """Of the observed values; zeros if there are none."""
    gaps = np.isnan(column)
    observed = column[~gaps] if gaps.any() else column.copy()
    return quantiles(observed, [0.25, 0.5, 0.75]) if len(observed) else [0.0] * 3


def distinct_rows(matrix: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first copy of each distinct row, and for every row which of those it is.

    >>> [part.tolist() for part in distinct_rows(np.array([[7, 1], [2, 2], [7, 1]]))]
    [[0, 1], [0, 1, 0]]
    """
    first = first_copies(matrix)
    is_first = first == np.arange(len(first))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]


def first_copies(*matrices: NDArray[Any]) -> Ints:
    """For each row of these matrices, laid side by side, the first row with the same bytes."""
    bits = [matrix.view(f"u{matrix.itemsize}") for matrix in matrices]
    # Equal rows have equal sums, so only the rows whose sum is repeated need to be compared.
    _, which, repeats = np.unique(
        np.sum([own.sum(axis=1, dtype=np.uint64) for own in bits], axis=0), return_inverse=True, return_counts=True
    )
    first, suspects, met = np.arange(len(which)), np.flatnonzero(repeats[which] > 1), dict[bytes, int]()
    for rows in (suspects[some] for some in blocks(len(suspects), sum(own.shape[1] for own in bits))):
        packed = np.hstack([np.ascontiguousarray(own[rows]).view(np.uint8) for own in bits])
        keys = packed.view(f"V{packed.shape[1]}").ravel().tolist()
        first[rows] = list(map(met.setdefault, keys, rows.tolist(), strict=True))
    return first
