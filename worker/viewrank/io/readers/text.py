"""Tables that are text: delimited, ECSV and IPAC. All are streamed, and each cell keeps its spelling.

Astropy's readers would hold the whole file, and turn `11.10` into `11.1`.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.dialect import Dialect, data_rows, find_dialect, read_head
from viewrank.io.formats import Format, SeveralTables, explained, open_text
from viewrank.io.layout import Layout
from viewrank.io.notation import agrees, is_sexagesimal, is_unstated
from viewrank.io.raw import Batch, RawTable, text_array, text_batches, without


def open_delimited(path: Path, layout: Layout | None) -> RawTable:
    dialect = find_dialect(path, layout)
    return table_of_text(path, "delimited", dialect, _units(path, dialect))


def table_of_text(path: Path, kind: Format, dialect: Dialect, units: list[str]) -> RawTable:
    set_aside = Counter[str]()
    return RawTable(
        path,
        kind,
        dialect.names,
        units,
        lambda positions: text_batches(path, data_rows(path, dialect, set_aside), dialect.width, positions),
        counted_in="line",
        catalogue=" ".join(line[6:].strip() for line in dialect.preamble if line.startswith("#Name:")),
        separator=dialect.separator,
        header_line=dialect.header_line,
        decimal_comma=dialect.decimal_comma,
        set_aside=set_aside,
    )


def _units(path: Path, dialect: Dialect) -> list[str]:
    """People put brackets round every unit, as in `[deg]`, whereas CDS puts them round logarithms only."""
    padded = (dialect.units + [""] * len(dialect.names))[: len(dialect.names)]
    units = [re.sub(r"^\((.*)\)$", r"\1", unit) for unit in padded]
    bare = [re.sub(r"^\[(.*)\]$", r"\1", unit) for unit in units]
    bracketed = [inner for unit, inner in zip(units, bare, strict=True) if unit != inner and not is_unstated(inner)]
    if any(agrees(inner, "deg") or is_sexagesimal(inner) for inner in bracketed):
        return bare
    is_vizier = any(line.startswith("#Column\t") for line in dialect.preamble)
    if bracketed and not is_vizier and len(bracketed) == sum(not is_unstated(unit) for unit in bare):
        raise InputError(
            f"{path}: the unit [{bracketed[0]}] may mean {bracketed[0]} or its logarithm. "
            f"Write {bracketed[0]} or dex({bracketed[0]})."
        )
    return units


def open_ecsv(path: Path) -> RawTable:
    """Astropy reads the YAML header, and the rows are streamed as the text that they are."""
    from astropy.table import meta

    lines = read_head(path)
    above = next((at for at, line in enumerate(lines) if line.strip() and not line.startswith("#")), None)
    if above is None:
        raise InputError(f"{path}: the file ends within its ECSV header. If it is cut off, fetch it again.")
    with explained(path, meta.YamlParseError, KeyError, TypeError, csv.Error):
        header = meta.get_header_from_yaml(line[1:].rstrip() for line in lines[:above] if not line.startswith("##"))
        units = {str(column["name"]): str(column.get("unit") or "") for column in header["datatype"]}
        separator = header.get("delimiter", " ")
        names = next(csv.reader([lines[above].strip()], delimiter=separator, skipinitialspace=True))
    if names != list(units):
        raise InputError(
            f"{path}, line {above + 1:,}: these are not the columns that the ECSV header declares. Make the two agree."
        )
    dialect = Dialect(separator, names, above + 1, above + 1, len(names), units=[], preamble=[])
    return table_of_text(path, "ecsv", dialect, list(units.values()))


_BATCH_CHARACTERS = 2**21
_KEYWORD = re.compile(r"\\(\w+)\s*=\s*(.*)")


@dataclass(frozen=True)
class _Header:
    keywords: dict[str, str]
    names: list[str]
    units: list[str]
    nulls: list[str]
    bars: list[int]
    first_line: int
    last_line: int


def open_ipac(path: Path) -> RawTable:
    header = _read_header(path)
    return RawTable(
        path,
        "ipac",
        header.names,
        header.units,
        partial(_batches, path, header),
        counted_in="line",
        catalogue=header.keywords.get("database", ""),
        header_line=header.first_line,
    )


def _read_header(path: Path) -> _Header:
    """Keywords and comments, then up to four rows between bars: names, types, units and nulls."""
    keywords, barred = {}, {}
    with explained(path), open_text(path) as file:
        for number, line in enumerate(map(str.rstrip, file), 1):
            if line.startswith("|"):
                barred[number] = line
            elif barred or line[:1] not in ("", "\\"):
                break
            elif keyword := _KEYWORD.match(line):
                keywords[keyword[1].lower()] = keyword[2].strip("'\" ")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in barred.values()]
    if not 1 <= len(rows) <= 4 or any(len(row) != len(rows[0]) for row in rows):
        raise InputError(
            f"{path}: an IPAC table needs one to four header rows, each with the same columns between bars. "
            "If it is damaged or cut off, fetch it again."
        )
    names, _, units, nulls = rows + [[""] * len(rows[0])] * (4 - len(rows))
    bars = [at for at, character in enumerate(barred[min(barred)]) if character == "|"]
    return _Header(keywords, [name.strip(" -") for name in names], units, nulls, bars, min(barred), max(barred))


def _batches(path: Path, header: _Header, positions: Sequence[int]) -> Iterator[Batch]:
    done, rows, spans = header.last_line, 0, list(pairwise(header.bars))
    with explained(path), open_text(path) as file:
        remaining = islice(file, done, None)
        while chunk := list(islice(remaining, 1 + _BATCH_CHARACTERS // (header.bars[-1] + 1))):
            numbers = range(done + 1, done + len(chunk) + 1)
            done += len(chunk)
            _refuse_cut_off(path, chunk[-1], done, header)
            lines, places = _data_lines(path, text_array(path, chunk, numbers), np.array(numbers))
            rows += len(places)
            cut = partial(_cells, path, lines, places)
            yield Batch(places, [without(cut(header.names[at], *spans[at]), header.nulls[at]) for at in positions])
    _require_declared_rows(path, header, rows)


def _data_lines(path: Path, lines: pa.Array, numbers: pa.Array) -> tuple[pa.Array, list[int]]:
    if (at := pc.index(pc.starts_with(lines, "|"), True).as_py()) >= 0:
        raise SeveralTables(path, f"another header is on line {numbers[at]:,}")
    is_data = pc.invert(pc.or_(pc.ascii_is_space(lines), pc.starts_with(lines, "\\")))
    lines = lines.filter(is_data)
    if pc.all(pc.string_is_ascii(lines)).as_py():
        lines = lines.cast(pa.binary())  # which is cut without counting characters
    return lines, numbers[is_data.to_numpy(zero_copy_only=False)].tolist()


def _cells(path: Path, lines: pa.Array, places: list[int], name: str, left: int, right: int) -> pa.Array:
    """What lies between two bars. A character under a bar could belong to either side, so it is refused."""
    cut = pc.binary_slice if lines.type == pa.binary() else pc.utf8_slice_codeunits
    for bar in (left, right):
        is_clear = pc.is_in(cut(lines, bar, bar + 1), pa.array(["", " ", "\r", "\n"], lines.type))
        if (at := pc.index(is_clear, False).as_py()) >= 0:
            raise InputError(
                f"{path}, line {places[at]:,}, column `{name}`: text lies under a bar of the header, at character "
                f"{bar + 1}. Line the row up with the header, using spaces."
            )
    return cut(lines, left + 1, right).cast(pa.string())


def _refuse_cut_off(path: Path, line: str, number: int, header: _Header) -> None:
    if line.strip() and not line.endswith(("\n", "\r")) and len(line) < header.bars[-1]:
        raise InputError(
            f"{path}, line {number:,}: the last row is short and has no line end. "
            "The file seems to be cut off there; download or save it again."
        )


def _require_declared_rows(path: Path, header: _Header, rows: int) -> None:
    declared = header.keywords.get("rowsretrieved", "")
    if declared.isdecimal() and rows < int(declared):
        raise InputError(
            f"{path}: has {rows:,} rows, but its header says RowsRetrieved = {declared}, so it seems to be cut off. "
            "Download it again or, if you removed rows, delete that header line."
        )
