"""Delimited text: how its first lines say it is laid out, and which of its rows are data (F17). Light to import."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from viewrank.errors import InputError
from viewrank.io.formats import SeveralTables, heed_comment
from viewrank.io.layout import Header, Layout, by_position
from viewrank.io.notation import has_decimal_commas, is_unstated, looks_numeric

HEAD_LINES = 100
BLANK = "blank"
SEPARATORS = ",\t|; "
_MOST_COMMENTS = 20_000
_COMMENT_MARKS = ("#", "```")
_TOTALS = {"total", "totals", "total:", "totals:", "grand total"}
_NEW_TABLE = re.compile(r"#(Table(\t|\s*$)|RESOURCE=)")  # as VizieR starts one
_DASHES = re.compile(r":?-+:?")


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]  # not yet stripped
    comment: str = ""  # the whole line, if it is one

    def stripped(self) -> list[str]:
        return [cell.strip() for cell in self.cells]


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    header_line: int
    last_header_line: int  # which may be a row of units or dashes
    width: int  # cells in a data row, which trailing separators can make more or fewer than the names
    units: Sequence[str] = ()
    units_line: int | None = None
    preamble: Sequence[str] = ()
    decimal_comma: bool = False
    row_names: bool = False  # R starts each row with a cell that has no name
    may_have_totals: bool = True


def read_head(lines: Iterable[str]) -> list[str]:
    """The first lines, not counting comments, of which VizieR writes one for each column."""
    head, counted = [], 0
    for line in islice(lines, _MOST_COMMENTS):
        head.append(line)
        counted += not _is_comment(line)
        if counted == HEAD_LINES:
            break
    return head


def rows_of(path: Path, lines: Iterable[str], separator: str, done: int = 0, *, strict: bool = False) -> Iterator[Row]:
    """Every row and comment but empty lines. `done` lines lie above these."""
    remaining = iter(lines)
    if separator == " ":
        remaining = (line.strip().replace("\t", " ") + "\n" for line in remaining)
    for line in remaining:
        done += 1
        if line[0] in "# `" and _is_comment(line):
            yield Row(done, done, _cells_of_comment(line.lstrip(" #"), separator), line)
        elif '"' in line or separator == " ":
            reader = csv.reader(chain([line], remaining), delimiter=separator, skipinitialspace=True, strict=strict)
            try:
                cells = next(reader)
            except csv.Error as error:
                if not strict:
                    return
                raise InputError(
                    f"{path}, line {done:,}: a quoted cell never ends, or has text after its quote ({error}). "
                    "Close its quote, or remove the quote."
                ) from None
            first, done = done, done + reader.line_num - 1
            if cells:
                yield Row(first, done, cells)
        elif line[0] not in "\r\n":
            yield Row(done, done, line.split(separator))


def _is_comment(line: str) -> bool:
    return line.lstrip(" ").startswith(_COMMENT_MARKS)


def _cells_of_comment(text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True)) or [""]
    except csv.Error:
        return [text]


def find_dialect(
    path: Path,
    head: list[str],
    layout: Layout | None,
    no_values: Collection[str] = (),
    *,
    done: int = 0,
    separators: str = SEPARATORS,
) -> Dialect:
    """`no_values` are the spellings of a missing cell."""
    separator, header = _find_header(path, head, layout, done, separators)
    rows = [row for row in rows_of(path, head, separator, done) if any(map(str.strip, row.cells))]
    names, below = header.stripped(), [row for row in rows if row.line > header.last_line]
    numeric, others = _number_columns(names, layout, below)
    _refuse_data_above(path, [row for row in rows if row.line < header.line], header, numeric)
    has_position = not layout or any(column.axis for column in layout.columns.values())
    units = _units_row(names, below, numeric, None if has_position else others, no_values)
    ruled = [header, *([units] if units else [])]
    ruled += [row for row in below[len(ruled) - 1 :][:1] if _is_dashes(row.stripped())]
    data = [row.stripped() for row in below[len(ruled) - 1 :] if not row.comment]
    row_names = _has_row_names(names, data)
    return Dialect(
        separator=separator,
        names=names,
        header_line=header.line,
        last_header_line=ruled[-1].last_line,
        width=len(names) + 1 if row_names else _width(names, data),
        units=units.stripped() if units else [],
        units_line=units.line if units else None,
        preamble=head[: header.line - done - 1],
        decimal_comma=has_decimal_commas(cell for cells in data for cell in _picked(cells[row_names:], numeric)),
        row_names=row_names,
    )


def _find_header(path: Path, head: list[str], layout: Layout | None, done: int, separators: str) -> tuple[str, Row]:
    """The first row with all the layout's names; failing that with most of them, or with most words."""
    if layout:
        nearest, fewest = None, len(Header([]).lacks(layout))
        for separator, row in _possible_headers(path, head, done, separators):
            if not (lacking := len(Header(row.cells).lacks(layout))):
                return separator, row
            if lacking < fewest - (nearest is None):  # a single name is too likely a chance
                nearest, fewest = (separator, row), lacking
        if nearest:
            return nearest
    parsed = {mark: [row for row in rows_of(path, head, mark, done) if any(row.stripped())] for mark in separators}
    separator = max(separators, key=lambda mark: (_regularity(parsed[mark], mark), mark != ","))
    if not _regularity(parsed[separator], separator):
        separator = separators[0]
    rows = [row for row in parsed[separator] if not row.comment]
    if not rows:
        raise InputError(f"{path}: has no header in its first {HEAD_LINES} lines. Start it with a row of names.")
    last_comment = [row for row in parsed[separator] if row.line < rows[0].line][-1:]
    fitting = [row for row in last_comment if len(row.cells) == len(rows[0].cells) and "#Column" not in row.comment]
    if not any(map(looks_numeric, rows[0].cells)):  # then it is no data, and needs no header from a comment
        fitting = []
    return separator, max(
        fitting + rows, key=lambda row: sum(1 for cell in row.stripped() if cell and not looks_numeric(cell))
    )


def _possible_headers(path: Path, head: list[str], done: int, separators: str) -> Iterator[tuple[str, Row]]:
    """Rows, and then the comments above them from the last up, since `numpy.savetxt` writes its header as one."""
    for separator in separators:
        yield from ((separator, row) for row in rows_of(path, head, separator, done) if not row.comment)
    above = next((at for at, line in enumerate(head) if line.strip() and not _is_comment(line)), len(head))
    for separator in separators:
        yield from ((separator, row) for row in reversed(list(rows_of(path, head[:above], separator, done))))
        yield separator, Row(done + 1, done + 1, _cells_of_comment(head[0], separator))


def _regularity(rows: list[Row], separator: str) -> float:
    """How many rows it cuts into equally many cells. Spaces do so in any file, so they are the last resort."""
    widths = Counter(len(row.cells) for row in rows if not row.comment)
    most = max((count for width, count in widths.items() if width > 1), default=0)
    if 2 * most <= widths[1]:
        return 0
    return 0.5 if separator == " " else most


def _number_columns(names: list[str], layout: Layout | None, below: list[Row]) -> tuple[list[int], list[int]]:
    """And the other wanted columns."""
    if layout is None:
        data = [row for row in below if not row.comment]
        return sorted({at for row in data for at, cell in enumerate(row.cells) if looks_numeric(cell)}), []
    header = Header(names)
    wanted = by_position({name: header.find(name, column) for name, column in layout.columns.items()}, layout)
    numeric = [at for at, column in wanted.items() if column.kind == "number"]
    return numeric, sorted(wanted.keys() - numeric)


def _picked(cells: list[str], positions: list[int]) -> list[str]:
    return [cells[at] for at in positions if at < len(cells)]


def _is_dashes(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) >= max(2, len(cells) - 2) and all(map(_DASHES.fullmatch, filled))


def _refuse_data_above(path: Path, above: list[Row], header: Row, numeric: list[int]) -> None:
    for row in above:
        if not row.comment and sum(map(looks_numeric, _picked(row.cells, numeric))) > max(1, len(numeric) / 2):
            raise SeveralTables(path, f"line {row.line} has data, above the header on line {header.line}")


def _units_row(
    names: list[str], below: list[Row], numeric: list[int], keys: list[int] | None, no_values: Collection[str]
) -> Row | None:
    """A row of data has a position or, where there are `keys` instead, one of those."""
    if not below or _is_dashes(cells := below[0].stripped()) or cells == names:
        return None
    stated = [cell.lower() for cell in _picked(cells, numeric)]
    if any(looks_numeric(cell) or cell in ("true", "false") for cell in stated):
        return None
    if below[0].comment and len(cells) != len(names):
        return None
    if any(_is_dashes(row.stripped()) for row in below[1:2]):
        return below[0]
    says_something = any(cell not in no_values and not is_unstated(cell) for cell in stated)
    if keys is None:
        return below[0] if says_something or "-" in stated else None
    return below[0] if says_something and all(cell.lower() in no_values for cell in _picked(cells, keys)) else None


def _has_row_names(names: list[str], data: list[list[str]]) -> bool:
    """Only R's own, which are row numbers. Anything else in front of the named cells may be a stray separator."""
    numbered = all(len(cells) == len(names) + 1 and cells[0].isdecimal() for cells in data)
    return numbered and len({cells[0] for cells in data}) == len(data) and any(cells[-1] for cells in data)


def _width(names: list[str], data: list[list[str]]) -> int:
    """Trailing separators count only if most rows have them, since one stray separator shifts a row's cells."""
    named = max(at for at, name in enumerate(names, 1) if name or at == 1)
    widths = Counter(len(cells) for cells in data if len(cells) >= named and not any(cells[len(names) :]))
    return max(widths, key=lambda width: (widths[width], width == len(names)), default=len(names))


def data_rows(
    path: Path, lines: Iterable[str], dialect: Dialect, set_aside: Counter[str], done: int = 0
) -> Iterator[Row]:
    """Totals are set aside only as the last row, and the only one so named."""
    for line in dialect.preamble:
        if _is_comment(line):
            heed_comment(path, line, below_header=False)
        elif line.strip(dialect.separator + " \r\n"):
            set_aside["above the header"] += 1
    below = islice(lines, dialect.last_header_line - done, None)
    rows = rows_of(path, below, dialect.separator, dialect.last_header_line, strict=True)
    totals, totals_are_data = None, not dialect.may_have_totals
    for row in _full_rows(path, rows, dialect, set_aside):
        if totals:
            yield totals
            totals, totals_are_data = None, True
        if is_totals(row) and not totals_are_data:
            totals = row
        else:
            yield row
    if totals:
        set_aside["totals"] += 1


def is_totals(row: Row) -> bool:
    return row.cells[0].strip().lower() in _TOTALS


def other_than_data(path: Path, row: Row, dialect: Dialect) -> str | None:
    """What a row is, if it is not data."""
    if not row.comment and not "".join(row.cells).strip():
        return BLANK if len(row.cells) == dialect.width else "white space"
    cells = row.stripped()
    if cells in (dialect.names, dialect.units) or _is_dashes(cells):
        return "repeated header"
    if not row.comment:
        return None
    heed_comment(path, row.comment, below_header=True)
    extra = len(cells) - len(dialect.names)
    if (extra == 0 if dialect.separator == " " else extra >= 0) and sum(map(looks_numeric, cells)) > 1:
        raise InputError(
            f"{path}, line {row.line:,}: starts with # like a comment, but has the cells of a row of data. "
            "Delete the line or, if it is data, put its first cell in double quotes."
        )
    return "comment"


def _full_rows(path: Path, rows: Iterator[Row], dialect: Dialect, set_aside: Counter[str]) -> Iterator[Row]:
    width, named = dialect.width, len(dialect.names) + dialect.row_names
    header_starts = {dialect.names[0], *dialect.units[:1]}
    for row in rows:
        cells = row.cells
        first = cells[0].strip()
        if len(cells) != width or row.comment or first[:1] in "-:" or first in header_starts:
            if _NEW_TABLE.match(row.comment):
                if following := next((own for own in rows if other_than_data(path, own, dialect) is None), None):
                    raise SeveralTables(path, f"another starts on line {following.line:,}")
                return
            if kind := other_than_data(path, row, dialect):
                set_aside[kind] += 1
                continue
        if len(cells) != width or (width > named and any(map(str.strip, cells[named:]))):
            raise _ragged(path, row, dialect, is_last=next(rows, None) is None)
        yield row._replace(cells=cells[1:]) if dialect.row_names else row


def _ragged(path: Path, row: Row, dialect: Dialect, *, is_last: bool) -> InputError:
    cells = row.cells
    if len(cells) > 1 and not is_last and all(re.match(r"\s*[A-Za-z_]", cell) for cell in cells):
        return SeveralTables(path, f"line {row.line:,} looks like another header")
    if dialect.separator == " ":
        remedy = "Where spaces part the cells, a missing one needs `nan`, and one that holds a space needs quotes."
    elif is_last and len(cells) < dialect.width:
        remedy = "The file seems to be cut off there; download or save it again. If that line is a note, delete it."
    else:
        remedy = f"Mend that line: a cell that holds {dialect.separator!r} needs quotes, and a note needs a leading #."
    expected = f"the header has {len(dialect.names)}"
    if dialect.width != len(dialect.names):
        expected += f" and most rows have {dialect.width}"
    return InputError(f"{path}, line {row.line:,}: {len(cells)} cells, but {expected}. {remedy}")
