"""Tells a file's format by its content, and refuses one that is damaged, endless or no table. Light to import."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from itertools import groupby, islice, repeat
from lzma import LZMAError
from pathlib import Path
from typing import BinaryIO, Literal, cast

from viewrank.errors import InputError, ViewrankError

Format = Literal[
    "delimited", "workbook", "ecsv", "ipac", "votable", "fits", "hdf5", "cds", "sextractor", "parquet", "arrow", "npz"
]
PLAIN_ENDINGS: dict[Format, tuple[str, ...]] = {
    "delimited": (".csv", ".csv.gz"),
    "parquet": (".parquet", ".parq", ".pq"),
    "npz": (".npz",),
}
LONGEST_LINE = 2**23
MOST_IDLE = 2**26  # characters in succession that hold no data, with each line counted as at least:
IDLE_LINE = 60  # which allows for all the 2**20 rows of a spreadsheet
NO_DATA = ' \t\r\n,;|"'  # the characters of a row whose cells are all empty

_HEAD_BYTES = 2**16
_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d(1AY|\x17rE)", "lzma": rb"\xfd7zXZ"}
_SIGNATURES: dict[Format, bytes] = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1",
    "fits": rb"SIMPLE  =",
    "hdf5": rb"\x89HDF",
    "npz": rb"PK\x03\x04(?s:.{26})[^\x00]*?\.npy",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "ecsv": rb"# %ECSV",
    "votable": rb"\s*(?=<)(?s:.*?)<(\w+:)?VOTABLE",
    # Keywords, or a row of names between bars that is followed by their types or by data.
    "ipac": rb"\s*(\\|\|.*\|\s*\n([^|]|\|[ -]*(c|char|d|date|double|f|float|i|int|l|long|r|real)[ -]*\|))",
    "cds": rb"((?s:.*)\n)?Byte-by-byte Description",
    "sextractor": rb"#   1 [A-Z].*\n(#.*\n)+[-+.\deE ]+\r?\n",
}
_NO_TABLES = {
    rb"\s*\Z": "the file is empty. To declare a view absent, give it a header and no rows.",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or other XML, not a VOTable. If a download failed, repeat it.",
    rb"\[struct stat=": "an error reply from IRSA, not a table. Repeat the query.",
    rb"\x28\xb5\x2f\xfd|(?s:.{257})ustar": "a tar or Zstandard archive. Unpack it.",
    rb"\x93NUMPY": "a lone .npy array, which has no IDs. Save it with them: np.savez(path, ids=ids, embedding=array).",
    rb"\x80[\x02-\x05]": "a pickle, which is never opened since it could run code. Save the table as Parquet.",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text, not UTF-8. Save it as UTF-8 (in Excel, as CSV UTF-8, or as a workbook).",
    rb"[^\x00]*\x00": "has NUL bytes, so it is not UTF-8 text, nor any known table. Save it as UTF-8 without them.",
}
_DESCRIBED = re.compile(r"^\s*Byte-by-byte Description of file: (.+)", re.IGNORECASE | re.MULTILINE)
_CUT_SHORT = re.compile(r"(INFO|QUERY_STATUS)\b.*(OVERFLOW|truncated)", re.IGNORECASE)
_FAILED = re.compile(
    r"(INFO\s+(Error|Fatal)\w*|ERROR)\s*=|(INFO\s+)?QUERY_STATUS\W+(?!OK\b)\w|\*{4}\w|\+{3,}\s*Error", re.IGNORECASE
)
_ALARMING = re.compile(r"\b(error|fatal|overflow|truncated|incomplete|aborted|time[d -]*out|time limit)\b", re.I)


class SeveralTables(InputError):
    def __init__(self, path: Path, evidence: str, remedy: str = "Save the one that you mean by itself.") -> None:
        super().__init__(f"{path}: holds more than one table ({evidence}). {remedy}")


class CutShort(InputError):
    def __init__(self, path: Path, evidence: str) -> None:
        super().__init__(
            f"{path}: the service cut this table short ({evidence}). Download it again with no limit on the rows."
        )


class ServiceError(InputError):
    def __init__(self, path: Path, words: str, remedy: str = "Repeat the query.") -> None:
        super().__init__(f"{path}: the service reported an error: {words!r}. {remedy}")
        self.words = words


class Endless(InputError):
    def __init__(self, path: Path, evidence: str) -> None:
        super().__init__(f"{path}: has {evidence}, which no table has. Check that it is the right file, and is whole.")


def plain_format(path: Path) -> Format | None:
    """What a file's name promises (F4)."""
    return next((kind for kind, endings in PLAIN_ENDINGS.items() if path.name.lower().endswith(endings)), None)


def format_of(path: Path) -> Format:
    with explained(path), open_bytes(path) as file:
        head = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return name
    for pattern, complaint in _NO_TABLES.items():
        if re.match(pattern, head):
            raise InputError(f"{path}: {complaint}")
    return "cds" if readme_of(path) else "delimited"


def readme_of(path: Path) -> Path | None:
    """The CDS `ReadMe` that lies beside a file and describes its bytes."""
    readme = path.with_name("ReadMe")
    if not readme.is_file() or plain_format(path) or ".tsv" in path.suffixes:
        return None
    patterns = " ".join(_DESCRIBED.findall(readme.read_text(errors="replace"))).replace(",", " ").split()
    return readme if any(fnmatch(path.name.removesuffix(".gz"), pattern) for pattern in patterns) else None


def compression_of(path: Path) -> str | None:
    """The name of the module that unpacks it."""
    with path.open("rb") as file:
        head = file.read(8)
    return next((module for module, signature in _COMPRESSIONS.items() if re.match(signature, head)), None)


def open_bytes(path: Path) -> BinaryIO:
    module = compression_of(path)
    return cast("BinaryIO", import_module(module).open(path, "rb")) if module else path.open("rb")


def text_lines(path: Path) -> Iterator[str]:
    """Bytes that are not UTF-8 pass as surrogates, to be refused only in a column that is used."""
    idle = 0
    with explained(path, OSError), io.TextIOWrapper(open_bytes(path), "utf-8-sig", "surrogateescape", "") as file:
        for line, same in groupby(iter(partial(file.readline, LONGEST_LINE), "")):
            if len(line) == LONGEST_LINE:
                raise Endless(path, "a line of over 8 MiB")
            if line[0] not in "#\\" and line.strip(NO_DATA):
                idle = 0
                yield from same
                continue
            cost = max(len(line), IDLE_LINE)
            times = sum(1 for _ in islice(same, MOST_IDLE // cost + 1))  # counted before anyone has to parse them
            if (idle := idle + times * cost) > MOST_IDLE:
                raise Endless(path, "an endless run of lines with no data")
            yield from repeat(line, times)


def heed_comment(path: Path, comment: str, *, below_header: bool) -> None:
    """Archives report trouble in comments. Above the header people write of errors too, so only set forms count."""
    words = comment.lstrip(" #\\")
    if _CUT_SHORT.match(words):
        raise CutShort(path, " ".join(words.split()))
    if _FAILED.match(words) or (below_header and not words.startswith("Column\t") and _ALARMING.search(words)):
        remedy = "Repeat the query or, if that comment is your own and the table is whole, delete it."
        raise ServiceError(path, " ".join(words.split()), remedy)


@contextmanager
def explained(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Turns what a decompressor, or a library that raises `faults`, says of a damaged file into a refusal."""
    damage: tuple[type[Exception], ...] = (gzip.BadGzipFile, EOFError, zlib.error, LZMAError, *faults)
    try:
        yield
    except damage as error:
        if isinstance(error, MemoryError | ViewrankError | PermissionError):
            raise
        raise InputError(f"{path}: cannot be read ({error}). If it is damaged or cut off, fetch it again.") from None
