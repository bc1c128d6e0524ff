"""Tables that are text: delimited, ECSV and IPAC. All are streamed, and each cell keeps its spelling.

Astropy's readers would hold the whole file, and turn `11.10` into `11.1`.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.dialect import Dialect, data_rows, find_dialect, read_head
from viewrank.io.formats import Format, SeveralTables, explained, heed_comment, text_lines
from viewrank.io.layout import Layout
from viewrank.io.notation import about_frame, is_unstated, spells
from viewrank.io.raw import Batch, Choice, RawTable, batch_rows, text_array, without

_BATCH_CHARACTERS = 2**21
_KEYWORD = re.compile(r"\\(\w+)\s*=\s*(.*)")
_NUMBERS_SUBTYPE = re.compile(r"(u?int|float|bool)\w*\[")


def delimited_tables(path: Path, layout: Layout | None, no_values: Collection[str]) -> list[Choice]:
    """A layout helps to find the header. VizieR puts several tables in one file, each under a `#Table` line."""
    head = read_head(text_lines(path))
    starts = _vizier_tables(path) if any(line.startswith("#Table\t") for line in head) else {}

    def opened(start: int, stop: int | None) -> RawTable:
        def lines() -> Iterator[str]:
            return islice(text_lines(path), start, stop)

        dialect = find_dialect(path, read_head(lines()), layout, no_values, done=start)
        table = table_of_text(path, "delimited", dialect, lines, start)
        return replace(table, frame=table.frame or about_frame(head[: min(starts, default=0)]))

    if len(starts) < 2:
        return [Choice("", partial(opened, 0, None))]
    stops = [*list(starts)[1:], None]
    return [Choice(starts[start], partial(opened, start, stop)) for start, stop in zip(starts, stops, strict=True)]


def _vizier_tables(path: Path) -> dict[int, str]:
    """Each one's name, by the lines above it. An error anywhere puts them all in doubt."""
    names: dict[int, str] = {}
    for done, line in enumerate(text_lines(path)):
        if line.startswith("#Table\t"):
            names[done] = line.removeprefix("#Table").strip()
        elif line.startswith("#Name:") and done - 1 in names:
            names[done - 1] = line.removeprefix("#Name:").strip()
        elif line.startswith("#"):
            heed_comment(path, line, below_header=False)
    return names


def table_of_text(
    path: Path, kind: Format, dialect: Dialect, lines: Callable[[], Iterable[str]], done: int = 0
) -> RawTable:
    set_aside = Counter[str]()

    def batches(positions: Sequence[int]) -> Iterator[Batch]:
        rows = data_rows(path, lines(), dialect, set_aside, done)
        while chunk := list(islice(rows, batch_rows(dialect.width, 2**16))):
            places, columns = [row.line for row in chunk], list(zip(*(row.cells for row in chunk), strict=True))
            columns += [("",) * len(chunk)] * (len(dialect.names) - len(columns))
            yield Batch(places, [text_array(path, columns[at], places) for at in positions])

    return RawTable(
        path,
        kind,
        dialect.names,
        _units(path, dialect),
        batches,
        counted_in="line",
        catalogue=" ".join(line[6:].strip() for line in dialect.preamble if line.startswith("#Name:")),
        frame=about_frame(dialect.preamble),
        separator=dialect.separator,
        header_line=dialect.header_line,
        units_line=dialect.units_line,
        decimal_comma=dialect.decimal_comma,
        row_names=dialect.row_names,
        set_aside=set_aside,
    )


def _units(path: Path, dialect: Dialect) -> list[str]:
    """People put brackets round every unit, as in `[deg]`, whereas CDS puts them round logarithms only."""
    padded = [*dialect.units, *[""] * len(dialect.names)][: len(dialect.names)]
    units = [re.sub(r"^\((.*)\)$", r"\1", unit) for unit in padded]
    bare = [re.sub(r"^\[(.*)\]$", r"\1", unit) for unit in units]
    bracketed = [inner for unit, inner in zip(units, bare, strict=True) if unit != inner and not is_unstated(inner)]
    if any(spells(inner, "deg", "hms", "dms") for inner in bracketed):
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

    lines = read_head(text_lines(path))
    above = next((at for at, line in enumerate(lines) if line.strip() and not line.startswith("#")), None)
    if above is None:
        raise InputError(f"{path}: the file ends within its ECSV header. If it is cut off, fetch it again.")
    with explained(path, meta.YamlParseError, KeyError, TypeError, ValueError, AttributeError, csv.Error):
        header = meta.get_header_from_yaml(line[1:].rstrip() for line in lines[:above] if not line.startswith("##"))
        columns, separator = {str(own["name"]): own for own in header["datatype"]}, header.get("delimiter", " ")
        names = next(csv.reader([lines[above].strip()], delimiter=separator, skipinitialspace=True))
    if names != list(columns):
        raise InputError(
            f"{path}, line {above + 1:,}: these are not the columns that the ECSV header declares. Make the two agree."
        )
    dialect = Dialect(separator, names, above + 1, above + 1, len(names), may_have_totals=False)
    return replace(
        table_of_text(path, "ecsv", dialect, partial(text_lines, path)),
        units=[str(own.get("unit") or "") for own in columns.values()],
        vectors={at for at, own in enumerate(columns.values()) if _NUMBERS_SUBTYPE.match(str(own.get("subtype")))},
        frame=about_frame(lines[:above]),
    )


@dataclass(frozen=True)
class _IpacHeader:
    keywords: dict[str, str]
    names: list[str]
    numeric: list[bool]
    units: list[str]
    nulls: list[str]
    bars: list[int]
    first_line: int
    last_line: int


def open_ipac(path: Path) -> RawTable:
    header = _ipac_header(path)
    return RawTable(
        path,
        "ipac",
        header.names,
        header.units,
        partial(_ipac_batches, path, header),
        counted_in="line",
        catalogue=header.keywords.get("database", ""),
        frame=about_frame(f"{key} = {value}" for key, value in header.keywords.items()),
        header_line=header.first_line,
    )


def _ipac_header(path: Path) -> _IpacHeader:
    """Keywords and comments, then up to four rows between bars: names, types, units and nulls."""
    keywords, barred = {}, dict[int, str]()
    for number, line in enumerate(map(str.rstrip, text_lines(path)), 1):
        if line.startswith("|") and len(barred) <= 4:
            barred[number] = line
        elif barred or line[:1] not in ("", "\\"):
            break
        elif keyword := _KEYWORD.match(line):
            heed_comment(path, line, below_header=False)
            keywords[keyword[1].lower()] = keyword[2].strip("'\" ")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in barred.values()]
    if not 1 <= len(rows) <= 4 or not rows[0] or any(len(row) != len(rows[0]) for row in rows):
        raise InputError(
            f"{path}: an IPAC table needs one to four header rows, each with the same columns between bars. "
            "If it is damaged or cut off, fetch it again."
        )
    names, types, units, nulls = rows + [[""] * len(rows[0])] * (4 - len(rows))
    numeric = [not own.strip(" -").lower().startswith(("c", "da")) for own in types]  # all but char and date
    bars = [at for at, character in enumerate(barred[min(barred)]) if character == "|"]
    names = [name.strip(" -") for name in names]
    return _IpacHeader(keywords, names, numeric, units, nulls, bars, min(barred), max(barred))


def _ipac_batches(path: Path, header: _IpacHeader, positions: Sequence[int]) -> Iterator[Batch]:
    done, rows, spans = header.last_line, 0, list(pairwise(header.bars))
    remaining = islice(text_lines(path), done, None)
    while chunk := _some_lines(remaining):
        numbers = np.arange(done + 1, done + len(chunk) + 1)
        done += len(chunk)
        _refuse_cut_off(path, chunk[-1], done, header)
        lines, places = _data_lines(path, chunk, numbers)
        rows += len(places)
        columns = [_cells(path, lines, places, header.names[at], *spans[at]) for at in positions]
        declared = zip(positions, columns, strict=True)
        yield Batch(places, [without(cells, header.nulls[at], numeric=header.numeric[at]) for at, cells in declared])
    _require_declared_rows(path, header, rows)


def _some_lines(lines: Iterator[str]) -> list[str]:
    chunk, size = [], 0
    for line in lines:
        chunk.append(line)
        if (size := size + len(line) + 64) > _BATCH_CHARACTERS:
            break
    return chunk


def _data_lines(path: Path, chunk: list[str], numbers: pa.Array) -> tuple[pa.Array, list[int]]:
    """A byte that is not UTF-8 takes one character's place, and is refused only in a column that is used."""
    if "".join(chunk).isascii():
        lines = pa.array(chunk, pa.binary())  # which is cut without counting characters
    else:
        lines = pa.array([re.sub("[\udc80-\udcff]", "\N{REPLACEMENT CHARACTER}", line) for line in chunk])
    if (at := pc.index(pc.starts_with(lines, "|"), True).as_py()) >= 0:
        raise SeveralTables(path, f"another header is on line {numbers[at]:,}")
    is_comment = pc.starts_with(lines, "\\")
    for comment in pc.indices_nonzero(is_comment).to_pylist():
        heed_comment(path, chunk[comment], below_header=True)
    is_data = pc.invert(pc.or_(pc.ascii_is_space(lines.cast(pa.string())), is_comment))
    return lines.filter(is_data), numbers[is_data.to_numpy(zero_copy_only=False)].tolist()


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
    cells = cut(lines, left + 1, right).cast(pa.string())
    if lines.type != pa.binary() and (at := pc.index(pc.match_substring(cells, "\ufffd"), True).as_py()) >= 0:
        raise InputError(f"{path}, line {places[at]:,}, column `{name}`: not UTF-8 text. Save the file as UTF-8.")
    return cells


def _refuse_cut_off(path: Path, line: str, number: int, header: _IpacHeader) -> None:
    if line.strip() and line[0] != "\\" and not line.endswith(("\n", "\r")) and len(line) < header.bars[-1]:
        raise InputError(
            f"{path}, line {number:,}: the last row is short and has no line end. "
            "The file seems to be cut off there; download or save it again."
        )


def _require_declared_rows(path: Path, header: _IpacHeader, rows: int) -> None:
    declared = header.keywords.get("rowsretrieved", "")
    if declared.isdecimal() and rows < int(declared):
        raise InputError(
            f"{path}: has {rows:,} rows, but its header says RowsRetrieved = {declared}, so it seems to be cut off. "
            "Download it again or, if you removed rows, delete that header line."
        )
