"""Tells a file's format by its content, and refuses one that is damaged or no table. Light to import."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

from viewrank.errors import InputError

Format = Literal["delimited", "ecsv", "ipac", "votable", "fits", "parquet"]

_HEAD_BYTES = 2**16
_SIGNATURES: dict[Format, re.Pattern[bytes]] = {
    "parquet": re.compile(rb"PAR1[\x00-\x1f]"),
    "fits": re.compile(rb"SIMPLE  ="),
    "ecsv": re.compile(rb"# %ECSV"),
    "votable": re.compile(rb"\s*(?=<).*?<(\w+:)?VOTABLE", re.DOTALL),
    # Keywords, or a row of names between bars that is followed by their types or by data.
    "ipac": re.compile(rb"\s*(\\|\|.*\|\s*\n([^|]|\|[ -]*(c|char|d|date|double|f|float|i|int|l|long|r|real)[ -]*\|))"),
}
_NO_TABLES = {
    rb"\s*\Z": "the file is empty. To declare a view absent, give it a header and no rows.",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or other XML, not a VOTable. If a download failed, repeat it.",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or zip archive. Unpack it, or save the sheet as CSV (UTF-8).",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|(?s:.{257})ustar": "packed with something other than gzip. Unpack it.",
    rb"[^\x00]*\x00": "has NUL bytes, so it is not UTF-8 text, nor any known table. Save it as UTF-8 without them.",
}


def format_of(path: Path) -> Format:
    with explained(path), open_bytes(path) as file:
        head = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
    for name, signature in _SIGNATURES.items():
        if signature.match(head):
            return name
    for pattern, complaint in _NO_TABLES.items():
        if re.match(pattern, head):
            raise InputError(f"{path}: {complaint}")
    return "delimited"


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(path) if is_gzipped(path) else path.open("rb")


def open_text(path: Path) -> TextIO:
    """Bytes that are not UTF-8 are refused only in a column that is used (I4)."""
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="surrogateescape", newline="")


class SeveralTables(InputError):
    def __init__(self, path: Path, evidence: str) -> None:
        super().__init__(f"{path}: holds more than one table ({evidence}). Save the one that you mean by itself.")


class CutShort(InputError):
    def __init__(self, path: Path, evidence: str) -> None:
        super().__init__(
            f"{path}: the service cut this table short ({evidence}). Download it again with no limit on the rows."
        )


class ServiceError(InputError):
    def __init__(self, path: Path, words: str) -> None:
        super().__init__(f"{path}: the service reported an error: {words!r}. Repeat the query.")
        self.words = words


@contextmanager
def explained(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Turns what gzip, or a library that raises `faults`, says of a damaged file into a refusal."""
    damage: tuple[type[Exception], ...] = (gzip.BadGzipFile, EOFError, zlib.error, *faults)
    try:
        yield
    except damage as error:
        if isinstance(error, MemoryError):
            raise
        raise InputError(f"{path}: cannot be read ({error}). If it is damaged or cut off, fetch it again.") from None
