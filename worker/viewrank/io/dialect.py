"""Works out from its first lines how a delimited file is laid out. Light to import."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from viewrank.errors import InputError
from viewrank.io.damage import explained
from viewrank.io.formats import SeveralTables, open_text
from viewrank.io.layout import Layout
from viewrank.io.numbers import has_decimal_commas, looks_numeric
from viewrank.io.units import is_unstated

HEAD_LINES = 100
_MOST_COMMENTS = 20_000
_SEPARATORS = "\t|;,"  # the rarer in ordinary text, the earlier


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    header_line: int  # from 1
    last_header_line: int  # which may be a row of units or dashes
    width: int  # cells in a data row, which trailing separators can make more or fewer than the names
    units: list[str]  # the row of units, if there is one
    preamble: list[str]
    decimal_comma: bool = False


class _Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def find_dialect(path: Path, layout: Layout | None) -> Dialect:
    """The header is the row with most of the layout's names or, failing that, with most words."""
    lines, kinds = read_head(path), _kinds_by_name(layout)
    separator, rows, at = _find_header(path, lines, kinds)
    header, below = rows[at], rows[at + 1 :]
    names = _without_comment_mark(header.cells, kinds)
    numeric = _number_columns(names, kinds, below)
    _refuse_data_above(path, rows[:at], header, numeric)
    units, ruled = _units_and_dashes(below, numeric)
    data = [row.cells for row in below[len(ruled) :]]
    return Dialect(
        separator=separator,
        names=names,
        header_line=header.first_line,
        last_header_line=[header, *ruled][-1].last_line,
        width=_width(names, data),
        units=units,
        preamble=lines[: header.first_line - 1],
        decimal_comma=has_decimal_commas(cell for cells in data for cell in _picked(cells, numeric) if cell),
    )


def read_head(path: Path) -> list[str]:
    """The first lines, not counting comments, of which VizieR writes one for each column."""
    lines, counted = [], 0
    with explained(path), open_text(path) as file:
        for line in file:
            lines.append(line)
            counted += not line.startswith("#")
            if counted > HEAD_LINES or len(lines) > _MOST_COMMENTS:
                break
    return lines


def is_dashes(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) >= max(2, len(cells) - 2) and all(re.fullmatch(r":?-+:?", cell) for cell in filled)


def _kinds_by_name(layout: Layout | None) -> dict[str, str]:
    columns = layout.columns if layout else {}
    return {spelt.lower(): column.kind for name, column in columns.items() for spelt in (name, *column.aliases)}


def _find_header(path: Path, lines: list[str], kinds: dict[str, str]) -> tuple[str, list[_Row], int]:
    parsed = {mark: _parse(path, lines, mark) for mark in _SEPARATORS if any(mark in line for line in lines)}
    parsed = {mark: rows for mark, rows in parsed.items() if any(len(row.cells) > 1 for row in rows)}
    known = {
        mark: [len(kinds.keys() & map(str.lower, _without_comment_mark(row.cells, kinds))) for row in rows]
        for mark, rows in parsed.items()
    }
    best = max(known, key=lambda mark: max(known[mark]), default=None)
    if best and max(known[best]) > 1:
        return best, parsed[best], known[best].index(max(known[best]))
    regular = {mark: _regular_rows(rows) for mark, rows in parsed.items()}
    best = max(regular, key=regular.__getitem__, default=None)
    if not best or (regular[best] == 1 and len(parsed[best]) > 2):
        raise InputError(
            f"{path}: no columns separated by commas, tabs, semicolons or bars. "
            "If spaces separate them, save the table as CSV, ECSV or IPAC."
        )
    words = [sum(1 for cell in row.cells if cell and not looks_numeric(cell)) for row in parsed[best]]
    return best, parsed[best], words.index(max(words))


def _parse(path: Path, lines: list[str], separator: str) -> list[_Row]:
    """The rows that are not blank. Of the comments only the last before the table is kept: it may be the header."""
    first = next((at for at, line in enumerate(lines) if line.strip() and not line.startswith("#")), len(lines))
    may_be_header = first > 0 and not re.match(r"#(Column|INFO)\t", lines[first - 1])
    kept = ["" if line.startswith("#") else line for line in lines]
    if may_be_header:
        kept[first - 1] = lines[first - 1]
    reader, rows, done = csv.reader(kept, delimiter=separator, skipinitialspace=True), [], 0
    with explained(path, csv.Error):
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))):
                rows.append(_Row(done + 1, reader.line_num, stripped))
            done = reader.line_num
    return rows


def _regular_rows(rows: list[_Row]) -> int:
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values())


def _without_comment_mark(cells: list[str], kinds: dict[str, str]) -> list[str]:
    """`numpy.savetxt` writes its header as a comment."""
    bare = cells[0].lstrip("# ")
    is_marked = cells[0].lower() not in kinds and (bare.lower() in kinds or (bare and not kinds))
    return [bare, *cells[1:]] if is_marked else cells


def _number_columns(names: list[str], kinds: dict[str, str], below: list[_Row]) -> list[int]:
    if kinds:
        return [at for at, name in enumerate(names) if kinds.get(name.lower()) == "number"]
    return sorted({at for row in below for at, cell in enumerate(row.cells) if looks_numeric(cell)})


def _picked(cells: list[str], positions: list[int]) -> list[str]:
    return [cells[at] for at in positions if at < len(cells)]


def _refuse_data_above(path: Path, above: list[_Row], header: _Row, numeric: list[int]) -> None:
    for row in above:
        numbers = sum(map(looks_numeric, _picked(row.cells, numeric)))
        if numbers > max(1, len(numeric) / 2) and not row.cells[0].startswith("#"):
            raise SeveralTables(path, f"line {row.first_line} has data, above the header on line {header.first_line}")


def _units_and_dashes(below: list[_Row], numeric: list[int]) -> tuple[list[str], list[_Row]]:
    """The units, and the rows between the names and the data."""
    dashes = [is_dashes(row.cells) for row in below[:2]]
    if not below or dashes[0]:
        return [], below[:1]
    cells = _picked(below[0].cells, numeric)
    states_some = dashes[-1] or any(cell == "-" or not is_unstated(cell) for cell in cells)
    if states_some and not any(map(looks_numeric, cells)):
        return below[0].cells, below[: 1 + dashes[-1]]
    return [], []


def _width(names: list[str], data: list[list[str]]) -> int:
    """Trailing separators count only if most rows have them, since one stray separator shifts a row's cells."""
    named = max(at for at, name in enumerate(names, 1) if name or at == 1)
    widths = Counter(len(cells) for cells in data if len(cells) >= named and not any(cells[len(names) :]))
    return max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))
