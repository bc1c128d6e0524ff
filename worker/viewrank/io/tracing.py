"""Rewords an error that was found in an imported copy, so that it points into the original."""

import csv
import re
from functools import partial
from itertools import islice
from pathlib import Path

from viewrank.io.record import FileRead, Import

_ROWS = re.compile(r"data rows? (\d[\d,]*\d|\d)(?: and (\d[\d,]*\d|\d))?")


def in_original_terms(message: str, record: Import, copy: Path, root: Path) -> str:
    """The plain reader starts its messages with a part or a folder of parts, and counts data rows within that."""
    for name in sorted({name for file in record.files for name in (file.copy, file.copy.partition("/")[0])})[::-1]:
        if message.startswith((f"{copy / name},", f"{copy / name}:")):
            rest = message.removeprefix(str(copy / name))
            files = _sources(record, name, rest)
            original = root / files[0].path
            rest = _ROWS.sub(partial(_places, files, copy), rest, count=1)
            return f"{original if len(files) == 1 else original.parent}{rest}"
    return message


def _sources(record: Import, name: str, message: str) -> list[FileRead]:
    """The originals of a copy, or the file joined to it if the message is about one of that file's columns."""
    files = [file for file in record.files if name in (file.copy, file.copy.partition("/")[0])]
    for file in files:
        joined = [column.name for column in file.columns if column.name.lower() != file.joined_on]
        if file.joined_on and any(f"column `{title}`" in message for title in joined):
            return [file]
    return [file for file in files if not file.joined_on]


def _places(files: list[FileRead], copy: Path, rows: re.Match[str]) -> str:
    return " and ".join(_place(int(row.replace(",", "")), files, copy) for row in rows.groups() if row)


def _place(row: int, files: list[FileRead], copy: Path) -> str:
    for file in files:
        if row <= file.rows or file is files[-1]:
            break
        row -= file.rows
    with (copy / file.copy).open(encoding="utf-8", newline="") as lines:
        place = int(next(islice(csv.DictReader(lines), row - 1, None))[file.place_column])
    return f"{file.counted_in} {place:,}" + f" of {Path(file.path).name}" * (len(files) > 1)
