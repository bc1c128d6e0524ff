"""VOTables, streamed: TABLEDATA, BINARY and BINARY2 (IVOA VOTable 1.4, section 5).

Astropy's reader would hold the whole table, turn `11.10` into `11.1`, and silently drop a last row that is cut off.
"""

import base64
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.formats import CutShort, ServiceError, SeveralTables, explained, open_bytes
from viewrank.io.raw import Batch, RawTable, without

_BLOCK_BYTES = 2**16
_BOOLEANS = {"t": "true", "1": "true", "true": "true", "f": "false", "0": "false", "false": "false"}


def open_votable(path: Path) -> RawTable:
    for document, is_whole in _growing(path, TreeBuilder()):
        if is_whole or any(document.find(f".//{{*}}{tag}") is not None for tag in ("TABLEDATA", "STREAM")):
            break
    table = _the_table(path, document)
    fields = table.findall("{*}FIELD")
    return RawTable(
        path,
        "votable",
        [field.get("name") or field.get("ID", "") for field in fields],
        [field.get("unit", "") for field in fields],
        _reader(path, table, fields),
        catalogue=table.get("name", ""),
        datatypes=[field.get("datatype", "") if field.get("arraysize", "1") == "1" else "" for field in fields],
    )


def _reader(path: Path, table: Element, fields: list[Element]) -> Callable[[Sequence[int]], Iterator[Batch]]:
    stream = table.find(".//{*}STREAM")
    if stream is None:
        return partial(_text_batches, path, fields)
    if "href" in stream.attrib or table.find(".//{*}FITS") is not None:
        raise InputError(f"{path}: its rows are kept elsewhere, or as FITS. Save it as TABLEDATA or BINARY2.")
    return partial(_binary_batches, path, fields, table.find(".//{*}BINARY2") is not None)


def _growing(path: Path, builder: TreeBuilder) -> Iterator[tuple[Element, bool]]:
    """The document as far as it has been parsed, block by block, and whether that is all of it.

    Taking rows out of the tree as it grows is several times faster than an event for each cell.
    """
    document, parser = builder.start("document", {}), XMLParser(target=builder)
    with explained(path, ParseError, LookupError, ValueError), open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            parser.feed(block)
            yield document, False
        parser.close()
    yield document, True


def _the_table(path: Path, document: Element) -> Element:
    """Called again at the end of the file, since a second table or an overflow can follow the rows."""
    _check_status(path, document)
    tables = document.findall(".//{*}TABLE")
    tables = [table for table in tables if table.find("{*}DATA") is not None] or tables
    if len(tables) > 1:
        raise SeveralTables(path, ", ".join(table.get("name", "unnamed") for table in tables))
    if not tables:
        raise InputError(f"{path}: this VOTable has no table. Check the query, and download it again.")
    return tables[0]


def _check_status(path: Path, document: Element) -> None:
    for info in document.iterfind(".//{*}INFO"):
        name, value = info.get("name", "").upper(), info.get("value", "")
        status = value.upper() if name == "QUERY_STATUS" else "OK"
        if status == "OVERFLOW" or "truncated result" in value:
            raise CutShort(path, value)
        if status != "OK":
            raise ServiceError(path, " ".join((info.text or "").split()))


def _text_batches(path: Path, fields: list[Element], positions: Sequence[int]) -> Iterator[Batch]:
    done, held = 0, None
    for document, is_whole in _growing(path, TreeBuilder()):
        if held is None:
            held = document.find(".//{*}TABLEDATA")
        if held is not None and (rows := held[: None if is_whole else -1]):  # the last may be unfinished
            del held[: len(rows)]
            places = range(done + 1, done + len(rows) + 1)
            done += len(rows)
            _require_full_rows(path, rows, places, len(fields))
            columns = [pa.array([row[at].text for row in rows], pa.string()) for at in positions]
            yield _batch(places, columns, [fields[at] for at in positions])
    _the_table(path, document)


def _require_full_rows(path: Path, rows: list[Element], places: range, width: int) -> None:
    for row, place in zip(rows, places, strict=True):
        if len(row) != width:
            raise InputError(
                f"{path}, row {place:,}: {len(row)} cells, but the table has {width} fields. Mend that row."
            )


def _binary_batches(
    path: Path, fields: list[Element], has_null_flags: bool, positions: Sequence[int]
) -> Iterator[Batch]:
    builder, done = _StreamDiverter(), 0
    with explained(path, ValueError):
        decoder = RowDecoder(fields, positions, has_null_flags=has_null_flags)
        for document, is_whole in _growing(path, builder):
            if is_whole:
                _the_table(path, document)
            rows, columns = decoder.decode(builder.take_bytes())
            if rows:
                yield _batch(range(done + 1, done + rows + 1), columns, [fields[at] for at in positions])
            done += rows
        if decoder.unread:
            raise ValueError(f"its stream ends within row {done + 1:,}")


class _StreamDiverter(TreeBuilder):
    """Keeps the base64 of the first STREAM out of the tree."""

    def __init__(self) -> None:
        super().__init__()
        self._streams, self._within, self._pieces = 0, False, list[str]()

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self._within = tag.rpartition("}")[2] == "STREAM"
        self._streams += self._within
        return super().start(tag, attrs)

    def end(self, tag: str, /) -> Element:
        self._within = False
        return super().end(tag)

    def data(self, data: str, /) -> None:
        if not self._within:
            super().data(data)
        elif self._streams == 1:
            self._pieces.append(data)

    def take_bytes(self) -> bytes:
        text = "".join("".join(self._pieces).split())
        whole = len(text) - len(text) % 4
        self._pieces = [text[whole:]]
        return base64.b64decode(text[:whole], validate=True)


def _batch(places: range, columns: list[pa.Array], fields: list[Element]) -> Batch:
    return Batch(places, list(map(_as_declared, columns, fields)))


def _as_declared(text: pa.Array, field: Element) -> pa.Array:
    if field.get("datatype") in ("boolean", "bit"):
        known = pc.index_in(pc.ascii_lower(pc.ascii_trim_whitespace(text)), pa.array(list(_BOOLEANS)))
        return pa.array(list(_BOOLEANS.values())).take(known)
    values = field.find("{*}VALUES")
    return text if values is None else without(text, values.get("null"))


_NUMBERS = {"unsignedByte": "B", "short": "h", "int": "i", "long": "q", "float": "f", "double": "d"}
_BITS = {"bit": 1, "boolean": 8, "char": 8, "unicodeChar": 16, "floatComplex": 64, "doubleComplex": 128} | {
    name: 8 * struct.calcsize(f">{code}") for name, code in _NUMBERS.items()
}
_ENCODINGS = {"char": "utf-8", "unicodeChar": "utf-16-be", "boolean": "ascii"}


@dataclass(frozen=True)
class _Run:
    """Fields of fixed size and then, unless `item_bits` is 0, one whose length comes before it."""

    fixed: struct.Struct
    item_bits: int = 0
    is_wanted: bool = False


class RowDecoder:
    """Raises ValueError for what the standard does not allow."""

    def __init__(self, fields: Sequence[Element], positions: Sequence[int], *, has_null_flags: bool) -> None:
        self._fields, self._positions = fields, positions
        self._runs = _runs(fields, set(positions), math.ceil(len(fields) / 8) * has_null_flags)
        self.unread = b""

    def decode(self, fresh: bytes) -> tuple[int, list[pa.Array]]:
        """How many rows these bytes complete, and their columns as text."""
        rows = self._whole_rows(self.unread + fresh)
        if not rows:
            return 0, []
        flags, *columns = zip(*rows, strict=True)
        stored = dict(zip(sorted(self._positions), columns, strict=True))
        return len(rows), [_as_text(_unless_flagged(stored[at], flags, at), self._fields[at]) for at in self._positions]

    def _whole_rows(self, stream: bytes) -> list[list[Any]]:
        rows, end = [], 0
        try:
            while True:
                start, row = end, list[Any]()
                for run in self._runs:
                    row += run.fixed.unpack_from(stream, end)
                    end += run.fixed.size
                    if run.item_bits:
                        first, end = end, end + (row.pop() * run.item_bits + 7) // 8
                        if run.is_wanted:
                            row.append(stream[first:end])
                rows.append(row)
        except struct.error:  # the rest of this row is still to come
            pass
        self.unread = stream[start:]
        return rows


def _runs(fields: Sequence[Element], wanted: set[int], flag_bytes: int) -> list[_Run]:
    """The last run is of fixed size, if only of no bytes, so unpacking it shows that the row is whole."""
    runs, codes = [], f">{flag_bytes}s"
    for at, field in enumerate(fields):
        datatype, size = field.get("datatype", ""), field.get("arraysize", "1")
        if datatype not in _BITS or ("*" in size and "x" in size):
            raise ValueError(f"field {field.get('name')} is {datatype}[{size}]; save the table as TABLEDATA")
        if "*" in size:
            runs.append(_Run(struct.Struct(codes + "I"), _BITS[datatype], at in wanted))
            codes = ">"
        elif at in wanted and size == "1" and datatype in _NUMBERS:
            codes += _NUMBERS[datatype]
        else:
            length = math.ceil(math.prod(map(int, size.split("x"))) * _BITS[datatype] / 8)
            codes += f"{length}{'s' if at in wanted else 'x'}"
    if not runs and not struct.calcsize(codes):
        raise ValueError("its rows have no fields")
    return [*runs, _Run(struct.Struct(codes))]


def _unless_flagged(cells: Sequence[Any], flags: Sequence[bytes], at: int) -> Sequence[Any]:
    byte, bit = at // 8, 0x80 >> at % 8
    if not any(own and own[byte] & bit for own in set(flags)):
        return cells
    return [None if own[byte] & bit else cell for cell, own in zip(cells, flags, strict=True)]


def _as_text(cells: Sequence[Any], field: Element) -> pa.Array:
    datatype, is_single = field.get("datatype", ""), field.get("arraysize", "1") == "1"
    if is_single and datatype in _NUMBERS:
        kind = {"float": pa.float32(), "double": pa.float64()}.get(datatype, pa.int64())
        return pa.array(cells, kind, from_pandas=True).cast(pa.string())  # from_pandas only means "NaN is null"
    return pa.array([None if cell is None else _spelt(cell, datatype, is_single) for cell in cells], pa.string())


def _spelt(cell: bytes, datatype: str, is_single: bool) -> str:
    if datatype in _ENCODINGS:
        return cell.decode(_ENCODINGS[datatype]).partition("\0")[0]
    return str(int(any(cell))) if datatype == "bit" and is_single else f"(array of {datatype})"
