"""Whether files can be read as they are (F4, F5), judged by how they start and end. Light to import for CSV."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.copies import Selection
from viewrank.io.dialect import (
    BLANK,
    HEAD_LINES,
    Dialect,
    data_rows,
    find_dialect,
    is_totals,
    other_than_data,
    read_head,
    rows_of,
)
from viewrank.io.formats import Endless, compression_of, explained, format_of, open_bytes, plain_format, text_lines
from viewrank.io.layout import Column, Layout, by_position, find_columns
from viewrank.io.notation import DECIMAL, Notation, Unreadable, equinox_of, unit_to_convert

_TAIL_BYTES = 2**14
_SEARCHED_MIB = 32
_STRAY = re.compile(rb"\n(?: *#|[ \t]+\r?\n|(?i:(?:grand )?totals?:?),.*\n?\Z)")


def needing_import(selection: Selection) -> list[str]:
    """The catalogues that are not plain. Of a HATS tree, whose partitions share a schema, the first speaks for all."""
    no_values = selection.conventions.no_values
    return [
        name
        for name, parts in selection.parts.items()
        if selection.renames
        or not all(
            _is_plain(part.path, selection.layouts[name], no_values) for part in (parts[:1] if parts[0].cell else parts)
        )
    ]


def _is_plain(path: Path, layout: Layout, no_values: Collection[str]) -> bool:
    """A file that is faulty goes to the importer, which knows more causes."""
    promised = plain_format(path)
    if not promised or compression_of(path) != ("gzip" if path.suffix.lower() == ".gz" else None):
        return False
    try:
        if format_of(path) != promised:
            return False
        return _is_plain_csv(path, layout, no_values) if promised == "delimited" else _is_plain_stored(path, layout)
    except Endless:
        raise
    except InputError, Unreadable, csv.Error:
        return False


def _is_plain_stored(path: Path, layout: Layout) -> bool:
    from viewrank.io.readers.stored import open_plain

    table = open_plain(path)
    return not any(
        (column.kind != "unread" and table.mask_of(at) is not None)
        or unit_to_convert(column, layout, table.units[at])
        or (column.axis == "ra" and table.equinox(at, layout))
        for at, column in by_position(find_columns(table.names, layout, path), layout).items()
    )


def _is_plain_csv(path: Path, layout: Layout, no_values: Collection[str]) -> bool:
    head, set_aside = read_head(text_lines(path)), Counter[str]()
    dialect = find_dialect(path, head, layout, no_values)
    if not _starts_as_plain_csv(path, head, dialect, layout):
        return False
    wanted = by_position(find_columns(dialect.names, layout, path), layout)
    rows = list(islice(data_rows(path, text_lines(path), dialect, set_aside), HEAD_LINES))
    return (
        set_aside.keys() <= {BLANK}
        and all(_numbers_are_plain([row.cells[at] for row in rows], column) for at, column in wanted.items())
        and not any(unit_to_convert(column, layout, "") for column in wanted.values())
        and not any(equinox_of(path, layout, dialect.names[at]) for at in wanted if wanted[at].axis == "ra")
        and (path.suffix.lower() == ".gz" or _ends_with_data(path, dialect))
        and not (layout.by_user and _has_stray_lines(path, head[0]))
    )


def _starts_as_plain_csv(path: Path, head: list[str], dialect: Dialect, layout: Layout) -> bool:
    if dialect.separator != "," or dialect.width != len(dialect.names) or head[0].endswith("\r"):
        return False
    reader = csv.reader(head)
    find_columns(next(reader), layout, path)  # which fails if a comment's mark is part of a wanted name
    if dialect.header_line != 1 or reader.line_num != dialect.last_header_line:
        return False
    # In plain CSV a quote after a space opens no cell, though whoever wrote `a, "b"` meant it to.
    return not any(cell.startswith(" ") and cell.lstrip().startswith('"') for cells in reader for cell in cells)


def _numbers_are_plain(cells: list[str], column: Column) -> bool:
    notation = Notation(axis=column.axis)
    return column.kind != "number" or all(
        DECIMAL.fullmatch(cell) or notation.plain(cell) == cell for cell in map(str.strip, cells)
    )


def _has_stray_lines(path: Path, header: str) -> bool:
    """Comments, repeated headers and the like in the body. Further in, the plain reader refuses them by their line."""
    repeated = b"\n" + header.encode(errors="surrogateescape")
    with explained(path), open_bytes(path) as file:
        file.readline(len(repeated) + 3)  # the header, and any byte-order mark
        for _ in range(_SEARCHED_MIB):
            block = b"\n" + file.read(2**20) + file.readline(2**20)
            if _STRAY.search(block) or repeated in block or "\N{MINUS SIGN}".encode() in block:
                return True
    return False


def _ends_with_data(path: Path, dialect: Dialect) -> bool:
    start = path.stat().st_size - _TAIL_BYTES
    with path.open("rb") as file:
        file.seek(max(0, start))
        lines = [line.decode(errors="replace") for line in file.read().splitlines(keepends=True)[1:]]
    if any(line.count('"') % 2 for line in lines):  # a cell spans lines, so rows cannot be told from the end
        return True
    kinds = [(row, other_than_data(path, row, dialect)) for row in rows_of(path, lines, ",")]
    has_totals = [is_totals(row) for row, kind in kinds if kind is None]
    return all(kind in (None, BLANK) for _, kind in kinds) and not (sum(has_totals) == 1 and has_totals[-1])
