"""Reads a reply into columns of text, so that no flag or long integer passes through a float.

Replies are VOTables because only they can show that they are whole: CSV cut off at a line end looks complete.
PyVO's own reader would hold the reply as Python objects, and would follow a link in it to any address.
"""

import html
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import IO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io.votable import parse_single_table

from viewrank.fetching.faults import Fault, TimedOut, Truncated

_ROWS, _ROW = ".//{*}TABLEDATA", pa.list_(pa.string())
_CHUNK_BYTES = 2**17
_QUOTED_BYTES = 2**16
_ABOUT_TIME = re.compile(r"time[d -]*out|time limit", re.IGNORECASE)


@dataclass(frozen=True)
class Reply:
    cells: pa.Table
    units: dict[str, str]


def read_reply(body: IO[bytes]) -> Reply:
    """Raises a `Fault` unless the reply is one whole table, and the service calls it so."""
    try:
        return _read(body)
    except (ParseError, ValueError, LookupError) as error:
        body.seek(0)
        if b"VOTABLE" in body.read(_QUOTED_BYTES):
            raise Fault(f"the reply is cut off or damaged ({error})") from None
        raise Fault(f"the reply is not a VOTable: {words_of(body)}") from None


def words_of(body: IO[bytes]) -> str:
    """What an error page says, without its markup."""
    body.seek(0)
    page = re.sub(r"<!\[CDATA\[|]]>", "", body.read(_QUOTED_BYTES).decode(errors="replace"))
    return _brief(html.unescape(re.sub(r"(?is)<(style|script).*?</\1>|<[/?!a-z][^<>]*>", " ", page)))


def _brief(text: str) -> str:
    return shorten(text, 500, placeholder=" ...") or "(no explanation)"


def _read(body: IO[bytes]) -> Reply:
    document, rows = _parse(body)
    _require_success(document)
    if len(tables := document.findall(".//{*}TABLE")) != 1:
        raise Fault(f"the reply is not one table: {words_of(body)}")
    fields, streams = tables[0].findall("{*}FIELD"), document.findall(".//{*}STREAM")
    if any("href" in stream.attrib for stream in streams):
        raise Fault("the reply holds a link in place of its rows, and links are not followed")
    columns = _binary_columns(body) if streams else _text_columns(rows, len(fields))
    names = [field.get("name", "") for field in fields]
    cells = pa.table([_tidied(column, field) for column, field in zip(columns, fields, strict=True)], names)
    return Reply(cells, {name: unit for name, field in zip(names, fields, strict=True) if (unit := field.get("unit"))})


def _parse(body: IO[bytes]) -> tuple[Element, list[pa.Array]]:
    """The document without its rows, and those rows in blocks. `iterparse` would cost an event for each cell."""
    builder = TreeBuilder()
    document = builder.start("reply", {})  # a handle on the tree while it grows
    parser, blocks, rows = XMLParser(target=builder), [], None
    while chunk := body.read(_CHUNK_BYTES):
        parser.feed(chunk)
        rows = document.find(_ROWS) if rows is None else rows
        if rows is not None:
            blocks.append(_take_rows(rows, slice(-1)))  # the last may be unfinished
    parser.close()
    return document, blocks + [_take_rows(rest, slice(None)) for rest in document.findall(_ROWS)]


def _take_rows(rows: Element, which: slice) -> pa.Array:
    block = pa.array([[cell.text for cell in row] for row in rows[which]], _ROW)
    del rows[which]
    return block


def _require_success(document: Element) -> None:
    """Every status counts, since an error or an overflow can follow an OK and the rows."""
    for info in document.iterfind(".//{*}INFO"):
        status = info.get("value", "").upper()
        if info.get("name", "").upper() != "QUERY_STATUS" or status == "OK":
            continue
        if status == "OVERFLOW":
            raise Truncated("the service cut the reply short (OVERFLOW)")
        words = _brief(info.text or "")
        raise (TimedOut if _ABOUT_TIME.search(words) else Fault)(f"the service says {status}: {words}")


def _text_columns(blocks: Sequence[pa.Array], width: int) -> list[pa.ChunkedArray]:
    rows = pa.chunked_array(blocks, _ROW).cast(pa.list_(pa.string(), width))  # which refuses a ragged row
    return [pc.list_element(rows, place) for place in range(width)]


def _binary_columns(body: IO[bytes]) -> list[pa.Array]:
    body.seek(0)
    with warnings.catch_warnings(action="ignore"):  # about the document's style
        rows = parse_single_table(body.read, verify="ignore").array
    return [_as_text(rows[name]) for name in rows.dtype.names]


def _as_text(column: np.ma.MaskedArray[tuple[int], np.dtype[np.generic]]) -> pa.Array:
    return pa.array([None if cell is np.ma.masked else str(cell) for cell in column], pa.string())


def _tidied(column: pa.Array, field: Element) -> pa.Array:
    """Stripped, with every kind of null as a null, and a float32 as its shortest decimal."""
    datatype = field.get("datatype")
    nulls = ["", *(values.get("null", "") for values in field.iterfind("{*}VALUES"))]
    if datatype in ("float", "double"):
        nulls.append("NaN")
    text = pc.ascii_trim_whitespace(column)
    text = pc.if_else(pc.is_in(text, pa.array(nulls)), None, text)
    if datatype == "float" and field.get("arraysize", "1") == "1":
        return text.cast(pa.float32()).cast(pa.string())
    return text
