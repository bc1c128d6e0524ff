"""A table as a file states it, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from viewrank.errors import InputError
from viewrank.io.formats import Format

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
    datatypes: Sequence[str] = ()  # of a VOTable's fields; empty for one that holds an array
    separator: str | None = None
    header_line: int | None = None
    decimal_comma: bool = False
    set_aside: Counter[str] = field(default_factory=Counter)  # filled as the batches are read


def batch_rows(columns: int) -> int:
    return max(1, _BATCH_CELLS // max(1, columns))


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


def without(cells: pa.Array, token: str | None) -> pa.Array:
    """Nulls in place of the text that a file declares to mean null."""
    return pc.if_else(pc.equal(pc.ascii_trim_whitespace(cells), token.strip()), NULL, cells) if token else cells


def csv_rows(cells: pa.Table | pa.RecordBatch) -> bytes:
    """No header, and no quotes unless some cell needs them: Arrow would quote all text, which is slower to read."""

    def written(quoting: str) -> bytes:
        sink = pa.BufferOutputStream()
        write_csv(cells, sink, WriteOptions(include_header=False, quoting_style=quoting))
        return bytes(sink.getvalue())

    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")
