"""The plain formats, a block at a time, so that memory does not grow with a file (I3, F4)."""

import csv
import math
import re
import zipfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..spec.columns import Columns
from .source import (
    BLOCK_BYTES,
    Blocks,
    Field,
    Opener,
    Source,
    coosys_statement,
    describe_from_yaml,
    from_array,
    held,
    library_errors,
    rows_per_block,
    tag_of,
)

# A quoted cell, with its closing quote if it has one. A quote inside an unquoted cell opens nothing. Once opened it
# always matches, so it never backtracks.
QUOTED_CELL = re.compile(rb'"(?<![^,\n]")[^"]*(?:""[^"]*)*(?P<closing>"?)')


def csv_source(opener: Opener, rules: Columns) -> Source:
    def header_of(stream: IO[bytes]) -> list[str]:
        return next(filter(None, csv.reader(line.decode("utf-8-sig", "replace") for line in stream)), [])

    def read(places: Sequence[int]) -> Blocks:
        with opener() as stream:
            names = [str(place) for place in range(len(header_of(stream)))]
            wanted = dict.fromkeys(map(str, places), pa.string())
            convert = arrow_csv.ConvertOptions(
                include_columns=list(wanted),
                column_types=wanted,
                null_values=rules.null_tokens,
                strings_can_be_null=True,
                check_utf8=rules.version == 1,  # later, only the cells that are used have to be text
            )
            for block in whole_rows(stream):
                if rules.version > 1 and b"#" in block and b"\n#" in b"\n" + QUOTED_CELL.sub(b'""', block):
                    raise ValueError("a row starts with #")
                options = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
                for batch in arrow_csv.read_csv(pa.BufferReader(block), options, convert_options=convert).to_batches():
                    yield [batch.column(str(place)) for place in places]

    with opener() as stream:
        return Source([Field(name) for name in header_of(stream)], read)


def whole_rows(stream: IO[bytes], size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Blocks of CSV that end where a row does, and never at a line break inside quotes."""
    while block := stream.read(size) + stream.readline():
        pieces = [block]
        still_open = ends_inside_quotes(block)
        while still_open and (line := stream.readline()):
            pieces.append(line)
            still_open = ends_inside_quotes(b'"' + line)  # reopen the cell, so that nothing is scanned twice
        yield b"".join(pieces)


def ends_inside_quotes(text: bytes) -> bool:
    last = deque(QUOTED_CELL.finditer(text), maxlen=1) if b'"' in text else None
    return bool(last and not last[0]["closing"])


def parquet_source(opener: Opener, rules: Columns) -> Source:
    def read(places: Sequence[int]) -> Blocks:
        names = [schema.names[place] for place in places]
        with opener() as stream, pq.ParquetFile(stream, pre_buffer=False, buffer_size=BLOCK_BYTES) as file:
            rows = rows_per_block(_cells_per_row(file.metadata, set(names)))
            for group in range(file.num_row_groups):  # asked for them all, Arrow would keep what it has read
                for batch in file.iter_batches(rows, [group], sorted(set(names)), use_threads=False):
                    yield [held(batch.column(name)) for name in names]

    with opener() as stream, pq.ParquetFile(stream) as file:
        schema, metadata = file.schema_arrow, file.metadata.metadata or {}
    source = Source([Field(name) for name in schema.names], read)
    if rules.version > 1:
        describe_from_schema(source, schema, metadata)
    return source


def _cells_per_row(metadata: pq.FileMetaData, names: set[str]) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    first = next((group for group in groups if group.num_rows), None)
    if first is None:
        return 1
    chunks = map(first.column, range(first.num_columns))
    wanted = (chunk for chunk in chunks if {chunk.path_in_schema, chunk.path_in_schema.rsplit(".", 2)[0]} & names)
    return int(sum(chunk.num_values for chunk in wanted) // first.num_rows)


def describe_from_schema(source: Source, schema: pa.Schema, metadata: dict[bytes, bytes]) -> None:
    """Units and frames, from the three places where a Parquet or Arrow file may state them (F19, F20)."""
    for column, stored in zip(source.fields, schema, strict=True):
        column.unit = (stored.metadata or {}).get(b"unit", b"").decode(errors="replace")
    if votable := metadata.get(b"IVOA.VOTable-Parquet.content"):
        elements = list(ElementTree.fromstring(votable).iter())
        frames = [(element.get("ID"), coosys_statement(element)) for element in elements if tag_of(element) == "COOSYS"]
        described = {element.get("name"): element for element in elements if tag_of(element) == "FIELD"}
        source.frame = "\n".join(statement for _, statement in frames)
        for column in source.fields:
            if (element := described.get(column.name)) is not None:
                column.unit = column.unit or element.get("unit", "")
                column.frame = dict(frames).get(element.get("ref", ""), "")
    if yaml := metadata.get(b"table_meta_yaml"):
        describe_from_yaml(source, yaml.decode(errors="replace").splitlines())


def npz_source(opener: Opener, _rules: Columns) -> Source:
    def read(places: Sequence[int]) -> Blocks:
        with opener() as stream, zipfile.ZipFile(stream) as archive, ExitStack() as stack:
            with library_errors():  # each way of packing a member has errors of its own
                arrays = [_NpyStream(stack.enter_context(archive.open(members[place]))) for place in places]
            if len({array.rows for array in arrays}) > 1:
                raise ValueError("its arrays are not equally long")
            step = rows_per_block(sum(array.size for array in arrays))
            for start in range(0, arrays[0].rows, step):
                yield [from_array(array.next_rows(start, step)) for array in arrays]

    with opener() as stream, zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return Source([Field(member.filename.removesuffix(".npy")) for member in members], read)


class _NpyStream:
    """A `.npy` stream, read in order. Only bytes become numbers or text here, so nothing can be unpickled."""

    def __init__(self, stream: IO[bytes]) -> None:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        self.shape, by_column, self.dtype = read_header(stream)
        if not self.shape or self.dtype.kind not in "biufSU":
            raise ValueError(f"an array of the type {self.dtype} and the shape {self.shape} is no column")
        self.stream, self.rows, self.size = stream, self.shape[0], math.prod(self.shape[1:])
        self.whole = self._read(self.rows).reshape(self.shape, order="F") if by_column else None

    def _read(self, rows: int) -> NDArray[Any]:
        with library_errors():
            return np.frombuffer(self.stream.read(rows * self.size * self.dtype.itemsize), self.dtype)

    def next_rows(self, start: int, count: int) -> NDArray[Any]:
        count = min(count, self.rows - start)
        if self.whole is not None:
            return self.whole[start : start + count]
        return self._read(count).reshape(count, *self.shape[1:])
