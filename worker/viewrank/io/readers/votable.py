"""VOTables, streamed: TABLEDATA, BINARY and BINARY2 (IVOA VOTable 1.4, section 5).

Astropy's reader would hold the whole table, turn `11.10` into `11.1`, and silently drop a last row that is cut off.
"""

import base64
import math
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.formats import LONGEST_LINE, CutShort, Endless, ServiceError, SeveralTables, explained, open_bytes
from viewrank.io.raw import Batch, Choice, RawTable, elements_of, without

_BLOCK_BYTES = 2**16
_BLOCKS_IN_BATCH = 32
_TABLE_TAG = re.compile(rb"TABLE(?<=[<:]TABLE)[\s>]")
_FLAGS = ("boolean", "bit")
_BOOLEANS = {"t": "true", "1": "true", "true": "true", "f": "false", "0": "false", "false": "false"}
_HEXADECIMAL = r"0[xX][0-9a-fA-F]+"
_NUMBERS = {"unsignedByte": "B", "short": "h", "int": "i", "long": "q", "float": "f", "double": "d"}
_BITS = {"bit": 1, "boolean": 8, "char": 8, "unicodeChar": 16, "floatComplex": 64, "doubleComplex": 128} | {
    name: 8 * struct.calcsize(f">{code}") for name, code in _NUMBERS.items()
}
_ENCODINGS = {"char": "utf-8", "unicodeChar": "utf-16-be", "boolean": "ascii"}


def open_votable(path: Path) -> RawTable:
    """The only table, without a first pass over the file. A second is refused when the reading reaches it."""
    document = _outline(path, whole=False)
    return _opened(path, document, _only_table(path, document), is_alone=True)


def votables(path: Path) -> list[Choice]:
    if not _may_have_several(path):
        return [Choice("", partial(open_votable, path))]
    document = _outline(path, whole=True)
    return [Choice(own.get("name", ""), partial(_opened, path, document, own)) for own in _tables(path, document)]


def stated_frames(document: Element, fields: Sequence[Element]) -> tuple[str, dict[int, str]]:
    """What all the COOSYS elements say, and what the one that each field refers to says."""
    systems = [
        (own.get("ID"), own.get("system", "") + f" equinox {own.get('equinox')}" * ("equinox" in own.attrib))
        for own in document.iterfind(".//{*}COOSYS")
    ]
    by_id = {name: words for name, words in systems if name}
    by_field = {at: by_id[ref] for at, field in enumerate(fields) if (ref := field.get("ref", "")) in by_id}
    return " ".join(words for _, words in systems), by_field


def _may_have_several(path: Path) -> bool:
    """A quick look at the bytes, which also refuses text that never ends."""
    tables, tail, last_tag, since_tag = 0, b"", b"", 0
    with explained(path, OSError), open_bytes(path) as file:
        while fresh := file.read(2**20):
            block = tail + fresh
            tables += len(_TABLE_TAG.findall(block)) - len(_TABLE_TAG.findall(tail))
            at, tail = block.rfind(b"<"), block[-32:]
            last_tag, since_tag = (block[at : at + 32], 0) if at >= 0 else (last_tag, since_tag + len(fresh))
            if since_tag > LONGEST_LINE and b"STREAM" not in last_tag:
                raise Endless(path, "over 8 MiB of text without a tag")
    return tables > 1


def _growing(path: Path, builder: TreeBuilder, kept: int | None = None) -> Iterator[tuple[Element, Element, bool]]:
    """Block by block: the document so far, the TABLEDATA at index `kept`, and whether that is all. Other rows go.

    Taking rows out of the tree as it grows is several times faster than an event for each cell.
    """
    document, parser = builder.start("document", {}), XMLParser(target=builder)
    with explained(path, ParseError, LookupError, ValueError, OSError), open_bytes(path) as file:
        while True:
            if block := file.read(_BLOCK_BYTES):
                parser.feed(block)
            else:
                parser.close()
            held = Element("TABLEDATA")
            for at, rows in enumerate(_all(document, "TABLEDATA")):
                if at == kept:
                    held = rows
                else:
                    del rows[:]
            yield document, held, not block
            if not block:
                return


def _all(document: Element, tag: str) -> list[Element]:
    """Several times as fast as a search for the tag in any namespace."""
    return list(document.iter("".join(document[0].tag.rpartition("}")[:2]) + tag)) if len(document) else []


def _outline(path: Path, *, whole: bool) -> Element:
    for document, _, _ in _growing(path, TreeBuilder()):
        if not whole and (_all(document, "TABLEDATA") or _all(document, "STREAM")):
            break
    return document


def _tables(path: Path, document: Element) -> list[Element]:
    """Called again at the end of the file, since an error or an overflow can follow the rows."""
    for info in document.iterfind(".//{*}INFO"):
        name, value, text = info.get("name", "").upper(), info.get("value", ""), " ".join((info.text or "").split())
        status = value.upper() if name == "QUERY_STATUS" else "OK"
        if status == "OVERFLOW" or "truncated result" in value:
            raise CutShort(path, value)
        if status != "OK" or name in ("ERROR", "FATAL"):
            raise ServiceError(path, text or value)
    if not (tables := _all(document, "TABLE")):
        raise InputError(f"{path}: this VOTable has no table. Check the query, and download it again.")
    return [table for table in tables if table.find("{*}DATA") is not None] or tables


def _only_table(path: Path, document: Element) -> Element:
    if len(tables := _tables(path, document)) > 1:
        raise SeveralTables(path, ", ".join(table.get("name", "unnamed") for table in tables))
    return tables[0]


def _opened(path: Path, document: Element, table: Element, *, is_alone: bool = False) -> RawTable:
    fields = _referred(document, table).findall("{*}FIELD")
    nulls = [_declared_null(document, field) for field in fields]
    stream, cells = table.find(".//{*}STREAM"), table.find(".//{*}TABLEDATA")
    if (stream is not None and "href" in stream.attrib) or table.find(".//{*}FITS") is not None:
        raise InputError(f"{path}: its rows are kept elsewhere, or as FITS. Save it as TABLEDATA or BINARY2.")
    streams, tabled = _all(document, "STREAM"), _all(document, "TABLEDATA")

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        _refuse_arrays_of_flags(path, [fields[at] for at in positions])
        if stream in streams:
            has_flags = table.find(".//{*}BINARY2") is not None
            blocks = _binary_blocks(path, fields, positions, streams.index(stream), has_null_flags=has_flags)
        else:
            blocks = _text_blocks(path, len(fields), positions, tabled.index(cells) if cells in tabled else None)
        done = 0
        for read, rows, columns in _together(blocks):  # noqa: B007 - the last is the whole document
            if rows:
                declared = [
                    _as_declared(own, fields[at], nulls[at]) for at, own in zip(positions, columns, strict=True)
                ]
                yield Batch(range(done + 1, done + rows + 1), declared)
            done += rows
        (_only_table if is_alone else _tables)(path, read)

    frame, frames = stated_frames(document, fields)
    return RawTable(
        path,
        "votable",
        list(map(_name_of, fields)),
        [field.get("unit", "") for field in fields],
        batches,
        catalogue=table.get("name", ""),
        vectors={at for at, field in enumerate(fields) if _is_vector(field)},
        datatypes=[field.get("datatype", "") if field.get("arraysize", "1") == "1" else "" for field in fields],
        frame=frame,
        frames=frames,
    )


def _name_of(field: Element) -> str:
    return field.get("name") or field.get("ID", "")


def _refuse_arrays_of_flags(path: Path, fields: Sequence[Element]) -> None:
    for field in fields:
        if field.get("datatype") in _FLAGS and field.get("arraysize", "1") != "1":
            raise InputError(
                f"{path}, column `{_name_of(field)}`: holds arrays of `{field.get('datatype')}`, which are not read. "
                "Save them as integers, or the table as FITS or Parquet."
            )


def _referred(document: Element, element: Element) -> Element:
    """The element of the same kind whose ID this one gives as its `ref`; failing that, itself."""
    ref = element.get("ref")
    return next((own for own in document.iter(element.tag) if ref and own.get("ID") == ref), element)


def _declared_null(document: Element, field: Element) -> str | None:
    values = field.find("{*}VALUES")
    null = None if values is None else _referred(document, values).get("null")
    return str(int(null, 16)) if null and _is_integer(field) and re.fullmatch(_HEXADECIMAL, null.strip()) else null


def _is_integer(field: Element) -> bool:
    return _NUMBERS.get(field.get("datatype", ""), "f") not in "fd"


def _is_vector(field: Element) -> bool:
    return field.get("datatype") in _NUMBERS and field.get("arraysize", "1") != "1"


_Block = tuple[Element, int, list[pa.Array]]  # the document so far, and the rows that it has gained


def _together(blocks: Iterator[_Block]) -> Iterator[_Block]:
    """The parser is fastest on small blocks, and Arrow on large ones."""
    while several := list(islice(blocks, _BLOCKS_IN_BATCH)):
        filled = [columns for _, rows, columns in several if rows]
        yield (
            several[-1][0],
            sum(rows for _, rows, _ in several),
            list(map(pa.concat_arrays, zip(*filled, strict=True))),
        )


def _text_blocks(path: Path, width: int, positions: Sequence[int], index: int | None) -> Iterator[_Block]:
    done = 0
    for document, held, is_whole in _growing(path, TreeBuilder(), index):
        rows = held[: None if is_whole else -1]  # the last may be unfinished
        del held[: len(rows)]
        for number, row in enumerate(rows, done + 1):
            if len(row) != width:
                raise InputError(
                    f"{path}, row {number:,}: {len(row)} cells, but the table has {width} fields. Mend that row."
                )
        done += len(rows)
        yield document, len(rows), [pa.array([row[at].text for row in rows], pa.string()) for at in positions]


def _binary_blocks(
    path: Path, fields: list[Element], positions: Sequence[int], index: int, *, has_null_flags: bool
) -> Iterator[_Block]:
    builder, done = _StreamDiverter(index), 0
    with explained(path, ValueError, struct.error, OverflowError):
        decoder = _RowDecoder(fields, positions, has_null_flags=has_null_flags)
        for document, _, _ in _growing(path, builder):
            rows, columns = decoder.decode(builder.take_bytes())
            done += rows
            if len(decoder.unread) > LONGEST_LINE:
                raise Endless(path, "a row of over 8 MiB")
            yield document, rows, columns
        if decoder.unread or builder.unread:
            _tables(path, document)  # which may know why
            raise ValueError(f"its stream ends within row {done + 1:,}")


class _StreamDiverter(TreeBuilder):
    """Keeps base64 out of the tree, and hands over that of one STREAM."""

    def __init__(self, index: int) -> None:
        super().__init__()
        self._to_pass, self._within, self.unread = index + 1, False, list[str]()

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self._within = tag.rpartition("}")[2] == "STREAM"
        self._to_pass -= self._within
        return super().start(tag, attrs)

    def end(self, tag: str, /) -> Element:
        self._within = False
        return super().end(tag)

    def data(self, data: str, /) -> None:
        if not self._within:
            super().data(data)
        elif self._to_pass == 0:
            self.unread.append(data)

    def take_bytes(self) -> bytes:
        text = "".join("".join(self.unread).split())
        whole = len(text) - len(text) % 4
        self.unread = [text[whole:]] if text[whole:] else []
        return base64.b64decode(text[:whole], validate=True)


def _as_declared(text: pa.Array, field: Element, null: str | None) -> pa.Array:
    if field.get("datatype") in _FLAGS:
        known = pc.index_in(pc.ascii_lower(pc.ascii_trim_whitespace(text)), pa.array(list(_BOOLEANS)))
        return pa.array(list(_BOOLEANS.values())).take(known)
    if not _is_vector(field):
        return _scalars(text, field, null)
    offsets, elements = elements_of(text)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, _scalars(elements, field, null).fill_null("NaN")), " ")


def _scalars(text: pa.Array, field: Element, null: str | None) -> pa.Array:
    if _is_integer(field):
        is_hexadecimal = pc.match_substring_regex(text, rf"^\s*{_HEXADECIMAL}\s*$").fill_null(False)
        decimals = [str(int(cell, 16)) for cell in text.filter(is_hexadecimal).to_pylist()]
        text = pc.replace_with_mask(text, is_hexadecimal, pa.array(decimals, pa.string()))
    return without(text, null, numeric=field.get("datatype") in _NUMBERS)


@dataclass(frozen=True)
class _Run:
    """Fields of fixed size and then, unless `item_bits` is 0, one whose length comes before it."""

    fixed: struct.Struct
    item_bits: int = 0
    is_wanted: bool = False


class _RowDecoder:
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
        if datatype not in _BITS or not re.fullmatch(r"[0-9]*\*|[0-9]+(x[0-9]+)*", size):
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
    if datatype in _NUMBERS:
        return " ".join(repr(value) for (value,) in struct.iter_unpack(f">{_NUMBERS[datatype]}", cell))
    return str(int(any(cell))) if datatype == "bit" and is_single else f"(array of {datatype})"
