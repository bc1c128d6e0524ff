"""Streaming CSV and Parquet inputs, a block at a time, so that memory does not grow with them (I3, I4, I6)."""

import csv
import gzip
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..custody.folder import DAMAGE
from ..errors import InputError
from ..spec.columns import CatalogueColumns, Column, Columns
from .cells import Cells

BLOCK_BYTES = 2**20
BLOCK_ROWS = 2**14
# A quoted cell, with its closing quote if it has one. A quote inside an unquoted cell opens nothing. Once opened it
# always matches, so it never backtracks and needs no possessive quantifiers, which Python before 3.11.5 gets wrong.
QUOTED_CELL = re.compile(rb'"(?<![^,\n]")[^"]*(?:""[^"]*)*(?P<closing>"?)')

Stream = io.BufferedIOBase
Blocks = Iterator[tuple[dict[str, str], pa.RecordBatch]]  # each with the file's name for every column it has


@dataclass(frozen=True)
class InputTable:
    parts: list[Path]
    layout: CatalogueColumns
    rules: Columns

    def blocks(self) -> Iterator[Cells]:
        """The rows in order. An empty block comes first, so that a table without rows is no special case."""
        yield self._cells("", {}, pa.record_batch([]), 1)
        first_row = 1
        for part in self.parts:
            try:
                for headings, batch in self._read(part):
                    yield self._cells(part.name, headings, batch, first_row)
                    first_row += batch.num_rows
            except DAMAGE as error:
                raise InputError("I3", f"{part.name} cannot be read: {error}") from error

    def _cells(self, file: str, headings: dict[str, str], batch: pa.RecordBatch, first_row: int) -> Cells:
        columns = {
            name: batch.column(headings[name]) if name in headings else pa.nulls(batch.num_rows, pa.string())
            for name in self.layout.columns
        }
        rows = np.arange(first_row, first_row + batch.num_rows)
        return Cells(file, columns, rows, self.rules, self.layout.missing_values)

    def _read(self, part: Path) -> Blocks:
        name = part.name.lower()
        if name.endswith(".parquet"):
            return self._read_parquet(part)
        if name.endswith((".csv", ".csv.gz")):
            return self._read_csv(part)
        raise InputError("I3", f"{part.name} is not CSV or Parquet, so a run can only have read an imported copy")

    def _read_parquet(self, part: Path) -> Blocks:
        with pq.ParquetFile(part, pre_buffer=False, buffer_size=BLOCK_BYTES) as file:
            headings = _find_columns(part, file.schema_arrow.names, self.layout.columns)
            for batch in file.iter_batches(BLOCK_ROWS, columns=sorted(set(headings.values())), use_threads=False):
                yield headings, batch

    def _read_csv(self, part: Path) -> Blocks:
        with gzip.open(part) if part.name.lower().endswith(".gz") else part.open("rb") as stream:
            header = next(filter(None, csv.reader(line.decode("utf-8-sig", "replace") for line in stream)), [])
            headings = _find_columns(part, header, self.layout.columns)
            wanted = dict.fromkeys(headings.values(), pa.string())
            convert = arrow_csv.ConvertOptions(
                include_columns=list(wanted),
                column_types=wanted,
                null_values=self.rules.null_tokens,
                strings_can_be_null=True,
            )
            for block in whole_rows(stream):
                read = arrow_csv.ReadOptions(column_names=header, use_threads=False, block_size=len(block) + 1)
                for batch in arrow_csv.read_csv(pa.BufferReader(block), read, convert_options=convert).to_batches():
                    yield headings, batch


def whole_rows(stream: Stream, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Blocks of CSV that end where a row does, and never at a line break inside quotes."""
    while block := stream.read(size) + stream.readline():
        pieces = [block]
        still_open = _ends_inside_quotes(block)
        while still_open and (line := stream.readline()):
            pieces.append(line)
            still_open = _ends_inside_quotes(b'"' + line)  # reopen the cell, so that nothing is scanned twice
        yield b"".join(pieces)


def _ends_inside_quotes(text: bytes) -> bool:
    last = deque(QUOTED_CELL.finditer(text), maxlen=1)
    return bool(last) and not last[0]["closing"]


def _find_columns(part: Path, header: list[str], columns: Mapping[str, Column]) -> dict[str, str]:
    plain = [heading.strip().lower() for heading in header]
    headings = {}
    for name, column in columns.items():
        spellings = (spelling.strip().lower() for spelling in (name, *column.aliases))
        match = next((spelling for spelling in spellings if spelling in plain), None)
        if match is None and column.optional:
            continue
        if match is None or plain.count(match) > 1:
            raise InputError("I4", f"{part.name} must have exactly one column {name}")
        headings[name] = header[plain.index(match)]
    return headings


def gather(blocks: Iterable[Cells], convert: Callable[[Cells], dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Convert each block to named arrays, and join them end to end.

    They grow in place. Small pieces kept between the blocks would stop the blocks' memory from being used again.
    """
    gathered: dict[str, NDArray[Any]] = {}
    for cells in blocks:
        for name, piece in convert(cells).items():
            whole = gathered.setdefault(name, np.empty(0, piece.dtype))
            start = len(whole)
            whole.resize(start + len(piece), refcheck=False)
            np.copyto(whole[start:], piece, casting="safe")
    return gathered
