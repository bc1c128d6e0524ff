"""The data rows of a delimited file, with a count of the rows that are something else. Light to import."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.damage import explained
from viewrank.io.dialect import Dialect, is_dashes
from viewrank.io.formats import CutShort, SeveralTables, open_text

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
