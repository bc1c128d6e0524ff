"""A table as a file states it, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from viewrank.errors import InputError
from viewrank.intake.formats import Format

_BATCH_CELLS = 2**16
NULL = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Batch:
    places: Sequence[int]  # each row's line or row in the file
    columns: list[pa.Array]


@dataclass(frozen=True)
class RawTable:
    path: Path
    format: Format
    names: list[str]
    units: list[str]  # one for each name; empty where none is stated
    batches: Callable[[Sequence[int]], Iterator[Batch]]  # of the columns at these positions
    counted_in: Literal["line", "row"] = "row"
    catalogue: str = ""  # what the file calls itself
    separator: str | None = None
    header_line: int | None = None
    decimal_comma: bool = False
    set_aside: Counter[str] = field(default_factory=Counter)  # filled as the batches are read


def batch_rows(columns: int) -> int:
    return max(1, _BATCH_CELLS // max(1, columns))


def row_ranges(rows: int, columns: int) -> Iterator[tuple[slice, range]]:
    """Slices of a table that is already an array, with their row numbers."""
    size = batch_rows(columns)
    for start in range(0, rows, size):
        yield slice(start, start + size), range(start + 1, min(start + size, rows) + 1)


def text_batches(
    path: Path, rows: Iterable[tuple[int, Sequence[str]]], width: int, positions: Sequence[int]
) -> Iterator[Batch]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, batch_rows(width))):
        places, cells = zip(*chunk, strict=True)
        columns = list(zip(*cells, strict=True))
        yield Batch(
            places, [text_array(path, columns[at] if at < width else [""] * len(places), places) for at in positions]
        )


def text_array(path: Path, cells: Sequence[str], lines: Sequence[int]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError as error:
        line = lines[cells.index(error.object)]
        raise InputError(f"{path}, line {line:,}: not UTF-8 text. Save the file as UTF-8.") from None


def array_as_text(values: NDArray[Any], missing: NDArray[np.bool_]) -> pa.Array:
    """A float is written as the shortest decimal that gives it back, so a float32 0.1 is 0.1."""
    if values.ndim > 1 and values[0].size == 1:
        values, missing = values.reshape(-1), missing.reshape(-1)
    if values.ndim > 1 or values.dtype.kind not in "biufSU":
        return pa.array(
            [None if np.all(gone) else str(cell) for cell, gone in zip(values, missing, strict=True)], "str"
        )
    native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return pa.array(native, mask=missing | (native != native)).cast(pa.string())


def without(cells: pa.Array, token: str | None) -> pa.Array:
    """Nulls in place of the text that a file declares to mean null."""
    return pc.if_else(pc.equal(pc.ascii_trim_whitespace(cells), token.strip()), NULL, cells) if token else cells
