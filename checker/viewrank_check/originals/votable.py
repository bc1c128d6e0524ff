"""VOTables (F15). Their descriptions and TABLEDATA are streamed as XML, and binary values are decoded by Astropy."""

import base64
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from typing import Any
from xml.etree.ElementTree import Element, iterparse

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..guard import MIB
from ..reading.source import (
    Blocks,
    Field,
    Source,
    coosys_statement,
    from_texts,
    from_vectors,
    held,
    library_errors,
    rows_per_block,
    tag_of,
)
from .original import Original, Table, in_blocks

ASTROPY_BYTES = 48 * MIB
BYTES_PER_FILE_BYTE = 4  # a binary stream is held as XML, as text and as bytes
INTEGERS = ("unsignedByte", "short", "int", "long")
TEXTS = ("char", "unicodeChar")
BOOLEANS = ("boolean", "bit")
HEXADECIMAL = re.compile("[+-]?0[xX][0-9a-fA-F]+")
TRUTHS = {"t": "true", "true": "true", "1": "true", "f": "false", "false": "false", "0": "false", "?": ""}


@dataclass
class _Table:
    number: int  # among all of the file's, from 0
    attributes: dict[str, str]
    fields: list[Element] = field(default_factory=list)
    frame: str = ""
    has_data: bool = False
    encoding: str | None = None  # unless it is TABLEDATA


def votable_tables(original: Original) -> list[Table]:
    tables: list[_Table] = []
    frames: list[str] = []
    by_id: dict[str, Any] = {}
    for event, tag, element in _events(original):
        if event == "start" and tag == "TABLE":
            tables.append(_Table(len(tables), dict(element.attrib)))
            by_id[element.get("ID", "")] = tables[-1]
        elif event == "start" and tag in ("COOSYS", "VALUES"):
            by_id[element.get("ID", "")] = element
            frames += [coosys_statement(element)] if tag == "COOSYS" else []
        elif tables and event == "start" and tag in ("BINARY", "BINARY2"):
            original.afford(ASTROPY_BYTES + BYTES_PER_FILE_BYTE * original.unpacked_bytes())
            tables[-1].encoding = tag
        elif tables and event == "end" and tag == "FIELD":
            tables[-1].fields.append(element)
        elif tables and tag in ("DATA", "TABLE") and not tables[-1].has_data:
            tables[-1].frame, tables[-1].has_data = "\n".join(frames), tag == "DATA"
    by_id.pop("", None)
    listed = [table for table in tables if table.has_data] or tables
    return [Table(table.attributes.get("name", ""), partial(_open, original, table, by_id)) for table in listed]


def _events(original: Original) -> Iterator[tuple[str, str, Element]]:
    """The start and end of each element but the cells. A row is forgotten once its end has been given."""
    rows = Element("")
    with original.open() as stream:
        for event, element in iterparse(stream, ("start", "end")):
            if element.tag.endswith("TD"):
                continue
            tag = tag_of(element)
            yield event, tag, element
            if tag == "TABLEDATA":
                rows = element
            elif event == "end" and tag in ("TR", "STREAM"):
                (rows if tag == "TR" else element).clear()


def _open(original: Original, table: _Table, by_id: dict[str, Any]) -> Source:
    model = by_id.get(table.attributes.get("ref", ""))
    elements = model.fields if isinstance(model, _Table) else table.fields
    fields = [_field(element, by_id) for element in elements]
    _refuse_boolean_arrays(original, elements, fields)

    def read_text(places: Sequence[int]) -> Blocks:
        elements_of_rows = _ends(original, table, "TR")
        rows = ([row[place].text if place < len(row) else None for place in places] for row in elements_of_rows)
        for block in in_blocks(rows, sum(_size(elements[place]) for place in places)):
            yield [_decoded(cells, elements[at], fields[at]) for at, cells in zip(places, block, strict=True)]

    return Source(
        fields, partial(_read_binary, original, table, elements) if table.encoding else read_text, table.frame
    )


def _refuse_boolean_arrays(original: Original, elements: list[Element], fields: list[Field]) -> None:
    """Such an array may still be a mask, or a column that is not read."""
    for place, column in original.wanted(original.header(each.name for each in fields)).items():
        if column.kind != "unread" and elements[place].get("datatype") in BOOLEANS and _is_vector(elements[place]):
            raise InputError("F15", f"{fields[place].name} is an array of {elements[place].get('datatype')}")


def _field(element: Element, by_id: dict[str, Any]) -> Field:
    values = next((child for child in element if tag_of(child) == "VALUES"), Element(""))
    shared, coosys = by_id.get(values.get("ref", "")), by_id.get(element.get("ref", ""))
    null = values.get("null", shared.get("null") if isinstance(shared, Element) else None)
    datatype = element.get("datatype")
    return Field(
        name=element.get("name") or element.get("ID", ""),
        unit=element.get("unit", ""),
        null=null and (_in_decimal(null) if datatype in INTEGERS else null),
        numeric=datatype in (*INTEGERS, "float", "double"),
        integer=datatype in INTEGERS,
        frame=coosys_statement(coosys) if isinstance(coosys, Element) else "",
    )


def _is_vector(element: Element) -> bool:
    return element.get("datatype") not in TEXTS and ("*" in element.get("arraysize", "") or _size(element) != 1)


def _size(element: Element) -> int:
    lengths = [] if element.get("datatype") in TEXTS else re.findall("[0-9]+", element.get("arraysize", ""))
    return int(np.prod([int(length) for length in lengths]))


def _ends(original: Original, table: _Table, wanted: str) -> Iterator[Element]:
    """The table's elements with this tag, each once it is whole."""
    number = -1
    for event, tag, element in _events(original):
        number += event == "start" and tag == "TABLE"
        if number == table.number and event == "end" and tag == wanted:
            yield element


def _in_decimal(text: str) -> str:
    return str(int(text, 16)) if HEXADECIMAL.fullmatch(text.strip()) else text


def _decoded(cells: pa.Array, element: Element, column: Field) -> pa.Array:
    datatype = element.get("datatype")
    if _is_vector(element):
        return from_vectors([_vector(text or "", datatype, column.null) for text in cells.to_pylist()])
    if datatype in INTEGERS:
        return from_texts([text and _in_decimal(text) for text in cells.to_pylist()])
    if datatype in BOOLEANS:
        return from_texts([text and TRUTHS.get(text.strip().lower(), text) for text in cells.to_pylist()])
    return cells


def _vector(text: str, datatype: str | None, null: str | None) -> list[float]:
    words = list("".join(text.split())) if datatype == "bit" else text.replace(",", " ").split()
    if datatype in BOOLEANS:
        return [{"true": 1.0, "false": 0.0}.get(TRUTHS.get(word.lower(), ""), np.nan) for word in words]
    return [np.nan if word == null else float(word) for word in map(_in_decimal, words)]


def _read_binary(original: Original, table: _Table, elements: list[Element], places: Sequence[int]) -> Blocks:
    """Astropy decodes each value. Its reader of whole tables is not used, since it drops the null flags of texts."""
    [text] = (stream.text or "" for stream in _ends(original, table, "STREAM"))
    content = base64.b64decode(text)
    del text
    with library_errors():
        rows = (
            [row[place] for place in places] for row in _binary_rows(content, elements, table.encoding == "BINARY2")
        )
        for block in batched(rows, rows_per_block(16 * sum(_size(elements[place]) for place in places)), strict=False):
            yield [_column(cells, elements[at]) for at, cells in zip(places, zip(*block, strict=True), strict=True)]


def _binary_rows(content: bytes, elements: list[Element], has_flags: bool) -> Iterator[list[Any]]:
    stream, decoders = io.BytesIO(content), list(map(_decoder, elements))

    def read(count: int) -> bytes:
        if count < 0 or len(piece := stream.read(count)) < count:
            raise ValueError("its binary stream is cut off")
        return piece

    while stream.tell() < len(content):
        flags = read(math.ceil(len(elements) / 8)) if has_flags else bytes(len(elements))
        values = [decode(read) for decode in decoders]
        yield [None if flags[place // 8] & (0x80 >> place % 8) else value for place, value in enumerate(values)]


def _decoder(element: Element) -> Callable[[Callable[[int], bytes]], Any]:
    from astropy.io.votable import tree

    datatype, arraysize = element.get("datatype"), element.get("arraysize")
    length = math.prod(int(side) for side in re.findall("[0-9]+", arraysize or ""))

    def decode_text(read: Callable[[int], bytes]) -> bytes:  # Astropy would refuse all but ASCII, in any column
        count = int.from_bytes(read(4), signed=True) if "*" in (arraysize or "") else length
        text = read(count) if datatype == "char" else read(2 * count).decode("utf-16-be", "replace").encode()
        return text.partition(b"\0")[0]

    if datatype in TEXTS:
        return decode_text
    if datatype == "bit" and not _is_vector(element):  # writers disagree on which bit of the byte it is
        return lambda read: read(1) != b"\0"
    shape = arraysize if _is_vector(element) else None
    parse = tree.Field(
        None, name="c", datatype=datatype, arraysize=shape, config={"verify": "ignore"}
    ).converter.binparse

    def decode(read: Callable[[int], bytes]) -> Any:
        value, is_null = parse(read)
        return np.where(is_null, np.nan, value).ravel() if shape else None if is_null else value

    return decode


def _column(cells: Sequence[Any], element: Element) -> pa.Array:
    if _is_vector(element):
        return from_vectors([[] if cell is None else cell for cell in cells])
    kinds = dict.fromkeys(TEXTS, pa.binary()) | {"float": pa.float32()}
    return held(pa.array(cells, kinds.get(element.get("datatype", ""))))
