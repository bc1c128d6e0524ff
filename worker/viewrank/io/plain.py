"""Whether files can be read as they are (I3), judged by how they start and end. Light to import."""

import csv
from collections import Counter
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
)
from viewrank.io.formats import format_of, is_gzipped
from viewrank.io.layout import Column, Layout, locate_columns
from viewrank.io.notation import DECIMAL, Notation, Unreadable, agrees, has_fixed_unit

_TAIL_BYTES = 2**14


def is_plain(selection: Selection) -> bool:
    return not selection.renames and all(
        _is_plain_part(part, selection.layouts[name]) for name, parts in selection.parts.items() for part in parts
    )


def _is_plain_part(path: Path, layout: Layout) -> bool:
    """A file that is faulty goes to the importer, which knows more causes."""
    name = path.name.lower()
    if not name.endswith((".csv", ".csv.gz", ".parquet")) or is_gzipped(path) != name.endswith(".gz"):
        return False
    try:
        if name.endswith(".parquet"):
            return format_of(path) == "parquet" and _is_plain_parquet(path, layout)
        return format_of(path) == "delimited" and _is_plain_csv(path, layout)
    except (InputError, Unreadable):
        return False


def _is_plain_parquet(path: Path, layout: Layout) -> bool:
    from viewrank.io.conversion import mask_position
    from viewrank.io.readers.stored import open_parquet

    table = open_parquet(path)
    return all(
        mask_position(table.names, at) is None and _unit_is_right(table.units[at], layout.columns[name], layout)
        for name, at in locate_columns(table.names, layout, path).items()
    )


def _unit_is_right(stated: str, column: Column, layout: Layout) -> bool:
    return not has_fixed_unit(column, layout) or agrees(stated, column.unit)


def _is_plain_csv(path: Path, layout: Layout) -> bool:
    dialect, set_aside = find_dialect(path, layout), Counter[str]()
    positions = locate_columns(dialect.names, layout, path)
    rows = [cells for _, cells in islice(data_rows(path, dialect, set_aside), HEAD_LINES)]
    return (
        _starts_as_plain_csv(read_head(path), dialect)
        and set_aside.keys() <= {BLANK}
        and all(_numbers_are_plain([row[at] for row in rows], layout.columns[name]) for name, at in positions.items())
        and (is_gzipped(path) or _ends_with_data(path, dialect))
    )


def _starts_as_plain_csv(lines: list[str], dialect: Dialect) -> bool:
    if dialect.separator != "," or dialect.width != len(dialect.names) or lines[0].endswith("\r"):
        return False
    reader = csv.reader(lines)
    if list(map(str.strip, next(reader))) != dialect.names or reader.line_num != dialect.last_header_line:
        return False
    # In plain CSV a quote after a space opens no cell, though whoever wrote `a, "b"` meant it to.
    return not any(cell.startswith(" ") and cell.lstrip().startswith('"') for cells in reader for cell in cells)


def _numbers_are_plain(cells: list[str], column: Column) -> bool:
    notation = Notation(is_angle=column.unit == "deg")
    return column.kind != "number" or all(
        DECIMAL.fullmatch(cell) or notation.plain(cell) == cell for cell in map(str.strip, cells)
    )


def _ends_with_data(path: Path, dialect: Dialect) -> bool:
    start = path.stat().st_size - _TAIL_BYTES
    with path.open("rb") as file:
        file.seek(max(0, start))
        lines = [line.decode(errors="replace") for line in file.read().splitlines()[1:]]
    if any(line.count('"') % 2 for line in lines):  # a cell spans lines, so rows cannot be told from the end
        return True
    kinds = [(cells, other_than_data(cells, dialect)) for cells in csv.reader(lines) if cells]
    data = [cells for cells, kind in kinds if kind is None]
    has_totals = [is_totals(cells) for cells in data]
    return all(kind in (None, BLANK) for _, kind in kinds) and not (sum(has_totals) == 1 and has_totals[-1])
