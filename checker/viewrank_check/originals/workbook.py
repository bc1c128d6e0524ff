"""The sheets of a workbook, as calamine reads them (F15)."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..guard import MIB
from ..reading.cells import EXACT_BITS
from ..reading.source import Source, library_errors
from ..spec.values import WHITE_SPACE
from .delimited import COMMENT, Row, open_rows
from .original import Original, Table

LIBRARY_BYTES = 16 * MIB
BYTES_PER_XML_BYTE, BYTES_PER_XLS_BYTE = 4, 12


def workbook_tables(original: Original) -> list[Table]:
    original.afford(LIBRARY_BYTES + _forecast(original))
    from python_calamine import CalamineWorkbook

    with original.open() as stream, library_errors():
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
    return [Table(sheet.name, partial(_open_sheet, original, sheet)) for sheet in sheets if sheet.height]


def _forecast(original: Original) -> int:
    with original.open() as stream:
        if not zipfile.is_zipfile(stream):
            return BYTES_PER_XLS_BYTE * original.unpacked_bytes()
        with zipfile.ZipFile(stream) as archive:
            return BYTES_PER_XML_BYTE * sum(member.file_size for member in archive.infolist())


def _open_sheet(original: Original, sheet: Any) -> Source:
    def rows(keep_first: bool) -> Iterator[Row]:
        for number, values in enumerate(sheet.iter_rows(), 1):
            cells = list(map(_text, values))
            is_comment = bool(COMMENT.match(cells[0])) and not (keep_first and number == 1)
            yield Row(number, [cells[0].lstrip(" #"), *cells[1:]] if is_comment else cells, is_comment)

    def lines() -> Iterator[str]:
        return ("\t".join(map(_text, values)) for values in sheet.iter_rows())

    return open_rows(original, rows, lines, "\t")


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2 ** EXACT_BITS[64]:
        return str(int(value))
    return re.sub("[\t\r\n]", " ", str(value)).strip(WHITE_SPACE)
