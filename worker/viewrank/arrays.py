"""The array types, and the few operations on them that every layer uses."""

import itertools
from collections.abc import Iterable, Iterator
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


def columns_of(matrix: NDArray[Any], columns: list[int]) -> NDArray[Any]:
    """Not a copy, if the columns lie side by side."""
    in_a_run = columns and columns == list(range(columns[0], columns[-1] + 1))
    return matrix[:, columns[0] : columns[-1] + 1] if in_a_run else matrix[:, columns]


def distinct_rows(matrix: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first copy of each distinct row, and for every row which of those it is. Rows are compared by their bytes.

    >>> [part.tolist() for part in distinct_rows(np.array([[7, 1], [2, 2], [7, 1]]))]
    [[0, 1], [0, 1, 0]]
    """
    first = first_copies([matrix])
    is_first = first == np.arange(len(first))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]


def first_copies(parts: Iterable[NDArray[Any]]) -> Ints:
    """For each row of a matrix that comes in parts, the first row with the same bytes."""
    first_copy: dict[bytes, int] = {}
    packed = (np.ascontiguousarray(part).view(f"V{part.shape[1] * part.itemsize}").ravel().tolist() for part in parts)
    return np.fromiter(map(first_copy.setdefault, itertools.chain.from_iterable(packed), itertools.count()), np.int64)
