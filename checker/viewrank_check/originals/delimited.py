"""Delimited text and sheets: which row is the header, which holds units, and which are data (F17)."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

from ..errors import InputError
from ..reading.header import ColumnMissing
from ..reading.source import Blocks, Field, Source, frame_lines
from ..reading.units import spelt_as
from ..spec.values import WHITE_SPACE
from .numbers import SEXAGESIMAL, WITH_COMMA, WITH_POINT
from .original import MAX_LINE, Original, Table, in_blocks

HEAD_LINES = 100
COMMENT = re.compile(" *(#|```)")
DASH = re.compile(":?-+:?")
NUMERIC = re.compile(
    rf"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+|[dD][+-][0-9]+)?|{SEXAGESIMAL.pattern}"
    r"|[+-]?[0-9]+([.,' ][0-9]+)+"
)
COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
TOTALS = ("total", "totals", "total:", "totals:", "grand total")

Lines = Iterable[tuple[int, str]]  # with their numbers


class Row(NamedTuple):
    line: int
    cells: list[str]
    is_comment: bool


Rows = Callable[[], Iterator[Row]]


def split_rows(lines: Lines, separator: str, keep_first: bool = False) -> Iterator[Row]:
    def cells_of(text: Iterable[str]) -> list[str]:
        if separator == " ":
            text = (line.strip(WHITE_SPACE).replace("\t", " ") + "\n" for line in text)
        row = next(csv.reader(text, delimiter=separator, skipinitialspace=True), [])
        return [cell.strip(WHITE_SPACE) for cell in row]

    csv.field_size_limit(MAX_LINE)
    remaining = iter(lines)
    for number, line in remaining:
        start = line.lstrip(WHITE_SPACE) if separator == " " else line
        if COMMENT.match(start) and not keep_first:
            yield Row(number, cells_of([start.lstrip(" #")]), True)
        else:  # a quoted cell may take further lines
            yield Row(number, cells_of(chain([line], (more for _, more in remaining))), False)
        keep_first = False


def delimited_tables(original: Original) -> list[Table]:
    """One table, or VizieR's several."""
    starts = [
        (number, (following[len("#Name:") :] if following.startswith("#Name:") else line[len("#Table") :]).strip())
        for number, (line, following) in enumerate(pairwise(chain(original.lines(), [""])), 1)
        if line.startswith("#Table\t")
    ]
    starts = starts if len(starts) > 1 else [(1, "")]
    ends: list[int | None] = [*(number - 1 for number, _ in starts[1:]), None]
    return [
        Table(name, partial(_open_delimited, original, first, last))
        for (first, name), last in zip(starts, ends, strict=True)
    ]


def _open_delimited(original: Original, first: int, last: int | None) -> Source:
    if original.separator is None:
        raise InputError("F14", f"the record of {original.path.name} gives no separator")

    def rows(keep_first: bool) -> Iterator[Row]:
        return split_rows(islice(enumerate(original.lines(), 1), first - 1, last), original.separator or "", keep_first)

    return open_rows(original, rows, original.lines, original.separator)


def open_rows(
    original: Original, rows: Callable[[bool], Iterator[Row]], lines: Callable[[], Iterator[str]], separator: str
) -> Source:
    """`rows(True)` has the first line as a row, with any `#` kept."""
    header = _find_header(original, list(head(rows(False))))
    keep_first = header is None
    header = header or _best(original, list(islice(rows(True), 1)))
    if header is None:
        raise ColumnMissing("F17", f"{original.path.name} has no header with the wanted columns")
    source = Body(original, partial(rows, keep_first), header, separator).source()
    above = islice(lines(), header.line - 1)
    source.frame = frame_lines(line for line in above if not line.startswith(("#INFO", "#Column")))
    return source


def head(rows: Iterator[Row]) -> Iterator[Row]:
    """The rows that begin within the first 100 lines that are not comments, and the comments among them."""
    comments, first = 0, None
    for row in rows:
        first = first or row.line
        comments += row.is_comment
        if row.line - first + 1 - comments > HEAD_LINES:
            return
        yield row


def _find_header(original: Original, rows: list[Row]) -> Row | None:
    above = takewhile(lambda row: row.is_comment or not any(row.cells), rows)
    comments = [row for row in above if row.is_comment]
    return _best(original, [row for row in rows if not row.is_comment]) or _best(original, comments[::-1])


def _best(original: Original, rows: list[Row]) -> Row | None:
    """The first row that has every required column; or, where two files share them, the first that has most."""

    def merit(row: Row) -> int:
        header = original.header(row.cells)
        found = {name for name, column in original.columns.items() if header.candidates(name, column)}
        if any(name not in found and not column.optional for name, column in original.columns.items()):
            return 0
        return len(found) if original.shares_columns else 1

    return max(filter(merit, rows), key=merit, default=None)


def is_numeric(cell: str) -> bool:
    return bool(NUMERIC.fullmatch(cell.replace("\N{MINUS SIGN}", "-")))


def is_dashes(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return len(filled) >= max(2, len(cells) - 2) and all(map(DASH.fullmatch, filled))


class Body:
    """What lies below a header. ECSV is `bare`: it has no units row, row names or totals."""

    def __init__(self, original: Original, rows: Rows, header: Row, separator: str, bare: bool = False) -> None:
        self.original, self.rows, self.header, self.separator, self.bare = original, rows, header, separator, bare
        self.wanted = original.wanted(original.header(header.cells))
        self.numbers = [place for place, column in self.wanted.items() if column.kind == "number"]
        self.units = None if bare else self._units_row()
        self.row_names = not bare and self._has_row_names()

    def source(self) -> Source:
        facts = {
            "header_line": self.header.line,
            "units_line": self.units and self.units.line,
            "row_names": self.row_names,
            "decimal_comma": self._has_decimal_comma(),
        }
        units = chain(self._stated_units(), iter(str, None))
        return Source([Field(name, next(units)) for name in self.header.cells], self._read, facts=facts)

    def _below(self) -> Iterator[Row]:
        return (row for row in self.rows() if row.line > self.header.line and any(row.cells))

    def _units_row(self) -> Row | None:
        row, following, *_ = [*islice(self._below(), 2), None, None]
        if row is None or is_dashes(row.cells) or row.cells == self.header.cells:
            return None
        if row.is_comment and len(row.cells) != len(self.header.cells):
            return None
        cells = {place: row.cells[place].lower() for place in self.wanted if place < len(row.cells)}
        numbers = [cell for place, cell in cells.items() if place in self.numbers]
        if any(is_numeric(cell) or cell in ("true", "false") for cell in numbers):
            return None
        if following and is_dashes(following.cells):
            return row
        rules = self.original.rules
        silent = {*rules.null_tokens, *rules.placeholders}
        says_something = any(cell not in silent and not spelt_as(cell, rules, "unstated") for cell in numbers)
        if any(column.axis for column in self.original.columns.values()):
            return row if says_something or "-" in numbers else None
        others = {cell for place, cell in cells.items() if place not in self.numbers}
        return row if says_something and others <= silent else None

    def _stated_units(self) -> list[str]:
        units = [re.sub(r"^\((.*)\)$", r"\1", cell) for cell in (self.units.cells if self.units else [])]
        bare = [re.sub(r"^\[(.*)\]$", r"\1", unit) for unit in units]
        bracketed = (inner for inner, unit in zip(bare, units, strict=True) if inner != unit)
        return bare if any(spelt_as(unit, self.original.rules, "deg", "hms", "dms") for unit in bracketed) else units

    def _remaining(self) -> Iterator[Row]:
        """Step 3, but for the totals."""
        repeats = [self.header.cells, self.units and self.units.cells]
        for row in self._below():
            if row.cells in repeats or is_dashes(row.cells):
                continue
            if row.is_comment:
                self._refuse_if_data(row)
            else:
                yield row

    def _refuse_if_data(self, comment: Row) -> None:
        spare = len(comment.cells) - len(self.header.cells)
        if (spare == 0 or (spare > 0 and self.separator != " ")) and sum(map(is_numeric, comment.cells)) >= 2:
            raise self._error(comment, "is a comment that may be a row of data")

    def _data(self) -> Iterator[Row]:
        seen_total = self.bare
        for row, following in pairwise(chain(self._remaining(), [None])):
            is_total = row is not None and row.cells[0].lower() in TOTALS
            if row and (following or seen_total or not is_total):
                yield row
            seen_total |= is_total

    def _has_row_names(self) -> bool:
        longer = takewhile(lambda row: len(row.cells) == len(self.header.cells) + 1, self._data())
        return any(row.cells[-1] for row in longer)

    def _has_decimal_comma(self) -> bool:
        last = max(row.line for row in head(self.rows()))
        rows = takewhile(lambda row: row.line <= last, self._aligned())
        cells = [row.cells[place].replace("\N{MINUS SIGN}", "-") for row in rows for place in self.numbers]
        telling = [cell for cell in cells if not COULD_BE_THOUSANDS.fullmatch(cell)]
        commas, points = (sum(bool(re.fullmatch(form, cell)) for cell in telling) for form in (WITH_COMMA, WITH_POINT))
        return commas > points

    def _aligned(self) -> Iterator[Row]:
        """Step 4."""
        names, length = self.header.cells, None
        least = max(place for place, name in enumerate(names, 1) if name)
        for row in self._data():
            length = length or len(row.cells)
            cells = row.cells[self.row_names :]
            if len(row.cells) != length or len(cells) < least or any(cells[len(names) :]):
                raise self._error(row, f"has {len(row.cells)} cells, which do not fit the header or the rows above")
            yield Row(row.line, cells, False)

    def _read(self, places: Sequence[int]) -> Blocks:
        return in_blocks(([row.cells[place] for place in places] for row in self._aligned()), len(places))

    def _error(self, row: Row, problem: str) -> InputError:
        return InputError("F17", f"{self.original.path.name}, line {row.line} {problem}")
