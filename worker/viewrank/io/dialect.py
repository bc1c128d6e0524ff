"""Delimited text: how its first lines say it is laid out, and which of its rows are data. Light to import."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from viewrank.errors import InputError
from viewrank.io.formats import CutShort, SeveralTables, explained, open_text
from viewrank.io.layout import Layout
from viewrank.io.notation import has_decimal_commas, is_unstated, looks_numeric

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


NumberedRow = tuple[int, list[str]]
BLANK = "blank"
_TOTALS = {"total", "totals", "total:", "totals:", "grand total"}
_NEW_TABLE = re.compile(r"#(Table(\t|$)|RESOURCE=)")  # as VizieR starts one
_TRUNCATED = re.compile(r"#INFO.*(OVERFLOW|truncated result)")


def data_rows(path: Path, dialect: Dialect, set_aside: Counter[str]) -> Iterator[NumberedRow]:
    """Each with the line that it starts on. Totals are set aside only as the last row, and the only one so named."""
    _check_preamble(path, dialect, set_aside)
    totals: NumberedRow | None = None
    totals_are_data = False
    for row in _full_rows(path, dialect, set_aside):
        if totals:
            yield totals
            totals, totals_are_data = None, True
        if is_totals(row[1]) and not totals_are_data:
            totals = row
        else:
            yield row
    if totals:
        set_aside["totals"] += 1


def is_totals(cells: list[str]) -> bool:
    return cells[0].strip().lower() in _TOTALS


def other_than_data(cells: list[str], dialect: Dialect) -> str | None:
    """What a row is, if it is not data."""
    stripped = [cell.strip() for cell in cells]
    if not any(stripped):
        return BLANK if len(cells) == dialect.width else "white space"
    if stripped[0].startswith(("#", "```")) and (len(cells) != dialect.width or not any(stripped[1:])):
        return "comment"
    if stripped in (dialect.names, dialect.units) or is_dashes(stripped):
        return "repeated header"
    return None


def _check_preamble(path: Path, dialect: Dialect, set_aside: Counter[str]) -> None:
    if sum(line.startswith("#Table\t") for line in dialect.preamble) > 1:
        raise SeveralTables(path, "more than one #Table line")
    for line in dialect.preamble:
        _refuse_truncation(path, line)
        if line.strip(dialect.separator + " \r\n") and not line.startswith("#"):
            set_aside["above the header"] += 1


def _refuse_truncation(path: Path, comment: str) -> None:
    if _TRUNCATED.match(comment):
        raise CutShort(path, " ".join(comment.split()))


def _full_rows(path: Path, dialect: Dialect, set_aside: Counter[str]) -> Iterator[NumberedRow]:
    width, named = dialect.width, len(dialect.names)
    doubtful = {"", "#", "-", ":", "`"}  # first characters that call for a closer look
    header_starts = {dialect.names[0], *dialect.units[:1]}
    rows = _numbered_rows(path, dialect)
    for line, cells in rows:
        first = cells[0].strip()
        if len(cells) != width or first[:1] in doubtful or first in header_starts:
            if _NEW_TABLE.match(first):
                raise SeveralTables(path, f"another starts on line {line:,}")
            if kind := other_than_data(cells, dialect):
                _refuse_truncation(path, " ".join(cells))
                set_aside[kind] += 1
                continue
        if len(cells) != width or (width > named and any(map(str.strip, cells[named:]))):
            raise _ragged(path, line, cells, dialect, is_last=next(rows, None) is None)
        yield line, cells


def _numbered_rows(path: Path, dialect: Dialect) -> Iterator[NumberedRow]:
    with explained(path), open_text(path) as file:
        done = above = dialect.last_header_line
        reader = csv.reader(islice(file, above, None), delimiter=dialect.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if cells:
                    yield done + 1, cells
                done = above + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{path}, line {done + 1:,}: a quoted cell never ends, or has text after its quote ({error}). "
                "Close its quote, or remove the quote."
            ) from None


def _ragged(path: Path, line: int, cells: list[str], dialect: Dialect, *, is_last: bool) -> InputError:
    if len(cells) > 1 and not is_last and all(re.match(r"\s*[A-Za-z_]", cell) for cell in cells):
        return SeveralTables(path, f"line {line:,} looks like another header")
    if is_last and len(cells) < dialect.width:
        remedy = "The file seems to be cut off there; download or save it again. If that line is a note, delete it."
    else:
        remedy = f"Mend that line: a cell that holds {dialect.separator!r} needs quotes, and a note needs a leading #."
    expected = f"the header has {len(dialect.names)}"
    if dialect.width != len(dialect.names):
        expected += f" and most rows have {dialect.width}"
    return InputError(f"{path}, line {line:,}: {len(cells)} cells, but {expected}. {remedy}")
