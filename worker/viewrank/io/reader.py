"""Streams plain CSV and Parquet in batches, so that memory does not grow with a file (I3, I6)."""

import csv
import gzip
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

from viewrank.arrays import Ints
from viewrank.errors import InputError
from viewrank.io.cells import CLEAN_BY_IMPORT, Gathered, Opened, Rows
from viewrank.io.formats import explained
from viewrank.io.layout import Conventions, Layout, locate_columns
from viewrank.io.parts import Part

_BLOCK_BYTES = 2**20
_BATCH_ROWS = 2**14
_LONGEST_ROW_BYTES = 2**23
_FAULTS = (pa.ArrowException, OSError, csv.Error)
# A quote opens a cell only at the cell's start. The cell runs to its closing quote, or to the end of the block.
_QUOTED_CELL = re.compile(rb'"(?<![^,\n]")[^"]*(?:""[^"]*)*(?:"|\Z)')


@dataclass(frozen=True)
class Catalogue:
    """The parts of one table, and the columns that it must have."""

    parts: Sequence[Part]
    layout: Layout
    conventions: Conventions

    def __str__(self) -> str:
        first = self.parts[0].source()
        return str(first if len(self.parts) == 1 else first.parent)

    def place(self, *numbered: int) -> str:
        """Where rows are in the user's own files."""
        if not self.parts[0].origins:
            return f"data row{'s' * (len(numbered) > 1)} {' and '.join(f'{number:,}' for number in numbered)}"
        places = {}
        for rows in self.stream(list(self.layout.columns)[:1]):
            part = rows.file.part
            for number in np.intersect1d(rows.numbered, numbered).tolist():
                within = f" of {part.source().name}" * (len(self.parts) > 1)
                places[number] = part.place(number - rows.file.rows_before) + within
        return " and ".join(places[number] for number in numbered)

    def stream(self, names: Sequence[str] | None = None) -> Iterator[Rows]:
        """Only the columns in `names` are read, though the header must have them all."""
        done = 0
        for part in self.parts:
            path = part.path
            with explained(path, *_FAULTS):
                header = read_header(path)
                positions = locate_columns(header, self.layout, path)
                file = Opened(
                    part, done, {name: header[at] for name, at in positions.items()}, self.layout, self.conventions
                )
                wanted = {name: at for name, at in positions.items() if names is None or name in names}
                for cells in (_parquet_batches if is_parquet(path) else _csv_batches)(path, header, wanted):
                    if len(cells):
                        yield Rows(file, np.arange(done + 1, done + len(cells) + 1), cells)
                    done += len(cells)
        pa.default_memory_pool().release_unused()  # the batches that were kept pin the gaps between them

    def gather(self, numbered: Ints, names: Sequence[str] | None = None) -> Gathered:
        """The rows with these numbers, in this order."""
        wanted, order = np.unique(numbered, return_inverse=True)
        return Gathered([rows for _, rows in self.pick(wanted, names)], order)

    def pick(self, wanted: Ints, names: Sequence[str] | None = None) -> Iterator[tuple[slice, Rows]]:
        """Streams the rows with these ascending numbers, each batch with its place in `wanted`."""
        for rows in self.stream(names):
            here = slice(*np.searchsorted(wanted, [rows.numbered[0], rows.numbered[-1] + 1]))
            yield here, rows.take(wanted[here] - rows.numbered[0])


def is_parquet(path: Path) -> bool:
    return path.name.lower().endswith(".parquet")


def is_csv(path: Path) -> bool:
    return path.name.lower().endswith((".csv", ".csv.gz"))


def read_header(path: Path) -> list[str]:
    with explained(path, *_FAULTS):
        if is_parquet(path):
            return list(parquet.read_schema(path).names)
        if not is_csv(path):
            raise InputError(f"{path}: not a .csv, .csv.gz or .parquet file. Convert it with `viewrank import`.")
        with _open_text(path) as lines:
            header = next(csv.reader(lines), None)
    if header is None:
        raise InputError(f"{path}: the file is empty. To declare a view absent, give it a header and no rows.")
    return header


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _open_text(path: Path) -> Iterator[Iterator[str]]:
    with (gzip.open if _is_gzipped(path) else open)(
        path, "rt", encoding="utf-8-sig", errors="replace", newline=""
    ) as file:
        yield file


def _parquet_batches(path: Path, header: list[str], wanted: dict[str, int]) -> Iterator[pa.RecordBatch]:
    titles = [header[at] for at in wanted.values()]
    with parquet.ParquetFile(path, buffer_size=_BLOCK_BYTES, pre_buffer=False) as file:
        for batch in file.iter_batches(_BATCH_ROWS, columns=sorted(set(titles)), use_threads=False):
            yield pa.record_batch([batch[title] for title in titles], names=list(wanted))


def _csv_batches(path: Path, header: list[str], wanted: dict[str, int]) -> Iterator[pa.RecordBatch]:
    keys = [str(at) for at in wanted.values()]  # positions, since other columns' names may repeat
    options = arrow_csv.ConvertOptions(
        include_columns=sorted(set(keys)),
        column_types=dict.fromkeys(keys, pa.binary()),
        null_values=[""],
        strings_can_be_null=True,
    )
    names = [str(at) for at in range(len(header))]
    for number, block in enumerate(_whole_rows(path)):
        reading = arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names)
        try:
            table = arrow_csv.read_csv(pa.BufferReader(block), reading, None, options)
        except pa.ArrowInvalid as error:
            raise _ragged_row(path, len(header)) or error from None
        for batch in table.slice(1 if number == 0 else 0).to_batches():
            yield pa.record_batch([batch[key] for key in keys], names=list(wanted))


def _whole_rows(path: Path) -> Iterator[memoryview]:
    """Blocks that end where a row ends. Arrow's own stream reads dozens of blocks ahead."""
    with pa.input_stream(path, compression="gzip" if _is_gzipped(path) else None) as stream:
        rest = b""
        while fresh := stream.read(_BLOCK_BYTES):
            block = rest + fresh
            end = _end_of_last_row(block)
            rest = block[end:]
            if end:
                yield memoryview(block)[:end]
            if len(rest) > _LONGEST_ROW_BYTES:
                break
        last = rest + b"\n"
        if len(rest) > _LONGEST_ROW_BYTES or _end_of_last_row(last) < len(last):
            start = rest[:60].decode(errors="replace")
            raise InputError(f"{path}: the row that starts {start!r} never ends. Close its quote, or remove the quote.")
        if rest.strip():
            yield memoryview(last)


def _end_of_last_row(block: bytes) -> int:
    end = block.rfind(b"\n") + 1
    quoted = [cell.span() for cell in _QUOTED_CELL.finditer(block)] if b'"' in block else []
    for start, stop in reversed(quoted):
        if start < end <= stop:  # that line break is part of a cell
            end = block.rfind(b"\n", 0, start) + 1
    return end


def _ragged_row(path: Path, cells: int) -> InputError | None:
    with _open_text(path) as lines:
        reader = csv.reader(lines)
        for row in reader:
            if row and len(row) != cells:
                line = reader.line_num
                if not "".join(row).strip() or row[0].startswith("#"):
                    remedy = f"It is a blank or comment line: delete it, {CLEAN_BY_IMPORT}"
                elif len(row) < cells and not any(reader):
                    remedy = "The file seems to be cut off there; download or save it again."
                else:
                    remedy = "Mend that line: a cell that holds a comma needs quotes."
                return InputError(f"{path}, line {line:,}: {len(row)} cells, but the header has {cells}. {remedy}")
    return None
