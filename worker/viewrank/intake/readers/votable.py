"""VOTables. TABLEDATA is streamed, which keeps each cell's text (A5); Astropy decodes the binary forms."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.intake.formats import SeveralTables, astropy, cut_short, explained, open_bytes
from viewrank.intake.raw import Batch, RawTable, array_as_text, row_ranges, without

_BLOCK_BYTES = 2**18
_BOOLEANS = {"t": "true", "1": "true", "true": "true", "f": "false", "0": "false", "false": "false"}


def open_votable(path: Path) -> RawTable:
    for document, is_whole in _growing(path):
        if is_whole or document.find(".//{*}DATA") is not None:
            break
    _check_status(path, document)
    table = _the_table(path, document)
    fields = table.findall("{*}FIELD")
    return RawTable(
        path,
        "votable",
        [field.get("name") or field.get("ID", "") for field in fields],
        [field.get("unit", "") for field in fields],
        partial(_batches, path, fields),
        catalogue=table.get("name", ""),
    )


def _growing(path: Path) -> Iterator[tuple[Element, bool]]:
    """The document as far as it has been parsed, block by block, and whether that is all of it.

    Taking rows out of the tree as it grows is several times faster than an event for each cell.
    """
    builder = TreeBuilder()
    document, parser = builder.start("document", {}), XMLParser(target=builder)
    with explained(path, ParseError, LookupError, ValueError), open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            parser.feed(block)
            yield document, False
        parser.close()
    yield document, True


def _the_table(path: Path, document: Element) -> Element:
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
        if (name, value) == ("QUERY_STATUS", "OVERFLOW") or "truncated result" in value:
            raise cut_short(path, value)
        if (name, value) == ("QUERY_STATUS", "ERROR"):
            words = " ".join((info.text or "").split())
            raise InputError(f"{path}: the service reported an error: {words!r}. Repeat the query.")


def _batches(path: Path, fields: list[Element], positions: Sequence[int]) -> Iterator[Batch]:
    done, held = 0, None
    for document, is_whole in _growing(path):
        if held is None:
            held = document.find(".//{*}TABLEDATA")
        if held is not None and (rows := held[: None if is_whole else -1]):  # the last may be unfinished
            del held[: len(rows)]
            places = range(done + 1, done + len(rows) + 1)
            done += len(rows)
            _require_full_rows(path, rows, places, len(fields))
            yield Batch(places, [_column([row[at].text for row in rows], fields[at]) for at in positions])
    _check_status(path, document)
    stream = _the_table(path, document).find(".//{*}STREAM")
    if stream is not None:
        if "href" in stream.attrib:  # which Astropy would download
            raise InputError(f"{path}: its rows are kept elsewhere ({stream.get('href')}). Save it with them inside.")
        stream.clear()
        yield from _binary_batches(path, positions)


def _require_full_rows(path: Path, rows: list[Element], places: range, width: int) -> None:
    for row, place in zip(rows, places, strict=True):
        if len(row) != width:
            raise InputError(
                f"{path}, row {place:,}: {len(row)} cells, but the table has {width} fields. Mend that row."
            )


def _column(cells: list[str | None], field: Element) -> pa.Array:
    text = pa.array(cells, pa.string())
    if field.get("datatype") in ("boolean", "bit"):
        known = pc.index_in(pc.ascii_lower(pc.ascii_trim_whitespace(text)), pa.array(list(_BOOLEANS)))
        return pa.array(list(_BOOLEANS.values())).take(known)
    values = field.find("{*}VALUES")
    return text if values is None else without(text, values.get("null"))


def _binary_batches(path: Path, positions: Sequence[int]) -> Iterator[Batch]:
    if not positions:
        return
    votable = astropy("io.votable", f"{path}: reading a binary VOTable")
    with explained(path, ValueError, NotImplementedError), open_bytes(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the standard's finer points, which archives often miss
        table = max(votable.parse(file.read, columns=sorted(positions)).iter_tables(), key=lambda own: len(own.array))
    columns = [table.array[table.all_fields[at].ID] for at in positions]
    for rows, places in row_ranges(len(table.array), len(positions)):
        yield Batch(places, [array_as_text(own[rows].data, np.ma.getmaskarray(own[rows])) for own in columns])
