"""VOTables (F15). Their descriptions and TABLEDATA are streamed as XML, and binary ones are read by Astropy."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, iterparse

import numpy as np
import pyarrow as pa

from ..guard import MIB
from ..reading.source import (
    Blocks,
    Field,
    Source,
    coosys_statement,
    from_array,
    from_texts,
    from_vectors,
    library_errors,
    tag_of,
)
from .original import Original, Table, in_blocks

ASTROPY_BYTES = 48 * MIB
BYTES_PER_FILE_BYTE = 12
INTEGERS = ("unsignedByte", "short", "int", "long")
TEXTS = ("char", "unicodeChar")
HEXADECIMAL = re.compile("[+-]?0[xX][0-9a-fA-F]+")
TRUTHS = {"t": "true", "true": "true", "1": "true", "f": "false", "false": "false", "0": "false", "?": ""}


@dataclass
class _Table:
    number: int  # among all of the file's, from 0
    attributes: dict[str, str]
    fields: list[Element] = field(default_factory=list)
    frame: str = ""
    has_data: bool = False
    is_binary: bool = False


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
            tables[-1].is_binary = True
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

    def read_text(places: Sequence[int]) -> Blocks:
        rows = ([row[place].text if place < len(row) else None for place in places] for row in _rows(original, table))
        for block in in_blocks(rows, sum(_size(elements[place]) for place in places)):
            yield [_decoded(cells, elements[at], fields[at]) for at, cells in zip(places, block, strict=True)]

    return Source(
        fields, partial(_read_binary, original, table, elements) if table.is_binary else read_text, table.frame
    )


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


def _rows(original: Original, table: _Table) -> Iterator[Element]:
    number = -1
    for event, tag, element in _events(original):
        number += event == "start" and tag == "TABLE"
        if number == table.number and event == "end" and tag == "TR":
            yield element


def _in_decimal(text: str) -> str:
    return str(int(text, 16)) if HEXADECIMAL.fullmatch(text.strip()) else text


def _decoded(cells: pa.Array, element: Element, column: Field) -> pa.Array:
    datatype = element.get("datatype")
    if _is_vector(element):
        return from_vectors([_vector(text or "", datatype, column.null) for text in cells.to_pylist()])
    if datatype in INTEGERS:
        return from_texts([text and _in_decimal(text) for text in cells.to_pylist()])
    if datatype in ("boolean", "bit"):
        return from_texts([text and TRUTHS.get(text.strip().lower(), text) for text in cells.to_pylist()])
    return cells


def _vector(text: str, datatype: str | None, null: str | None) -> list[float]:
    words = list("".join(text.split())) if datatype == "bit" else text.replace(",", " ").split()
    if datatype in ("boolean", "bit"):
        return [{"true": 1.0, "false": 0.0}.get(TRUTHS.get(word.lower(), ""), np.nan) for word in words]
    return [np.nan if word == null else float(word) for word in map(_in_decimal, words)]


def _read_binary(original: Original, table: _Table, elements: list[Element], places: Sequence[int]) -> Blocks:
    from astropy.io import votable

    with original.open() as stream, library_errors():
        rows = list(votable.parse(stream, verify="ignore").iter_tables())[table.number].array
    columns = [(rows[rows.dtype.names[place]], _is_vector(elements[place])) for place in places] if len(rows) else []
    if columns:
        yield [
            from_vectors([np.ma.filled(np.ma.asarray(cell, float), np.nan).ravel() for cell in column])
            if is_vector
            else from_array(column.data, np.ma.getmaskarray(column))
            for column, is_vector in columns
        ]
