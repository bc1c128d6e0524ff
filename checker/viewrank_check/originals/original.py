"""An original file, with what a reader of its format needs to know."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from typing import IO, NamedTuple, cast

from msgspec.structs import replace

from ..guard import MIB
from ..reading.header import Header
from ..reading.source import Blocks, Source, TooLarge, from_texts, rows_per_block
from ..spec.columns import Column, Columns, Kind

MAX_LINE = 8 * MIB  # the worker takes no longer one (F22)
UNPACKERS = {b"\x1f\x8b": gzip.GzipFile, b"BZh": bz2.BZ2File, b"\xfd7zXZ\0": lzma.LZMAFile}


class Table(NamedTuple):
    """One of a file's tables, which is not read until it is opened."""

    name: str
    open: Callable[[], Source]


@dataclass(frozen=True)
class Original:
    path: Path
    columns: Mapping[str, Column]  # those wanted
    rules: Columns
    has_room: Callable[[int], bool]  # whether so many more bytes of memory are to be had
    separator: str | None = None
    kinds: Mapping[str, Kind] | None = None  # from the record, for a user's catalogue (F14)
    shares_columns: bool = False  # a Hi-GAL part and its flux file each have only some

    def open(self) -> IO[bytes]:
        return unpacked(self.path)

    def lines(self) -> Iterator[str]:
        return lines_of(self.path)

    def afford(self, extra_bytes: int) -> None:
        """Give up in good time, and before the system ends the process."""
        if not self.has_room(extra_bytes):
            raise TooLarge(extra_bytes)

    def unpacked_bytes(self) -> int:
        with self.open() as stream:
            return stream.seek(0, io.SEEK_END)

    def header(self, names: Iterable[str]) -> Header:
        return Header(self.path.name, names)

    def wanted(self, header: Header) -> dict[int, Column]:
        wanted = header.wanted(self.columns)
        for place, column in wanted.items():
            kind = (self.kinds or {}).get(header.names[place], "unread")
            if kind != "unread" and column.kind != "unread" and not column.axis:
                wanted[place] = replace(column, kind=kind)
        return wanted


def unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(max(map(len, UNPACKERS)))
    unpacker = next((unpacker for magic, unpacker in UNPACKERS.items() if start.startswith(magic)), None)
    return cast(IO[bytes], unpacker(path)) if unpacker else path.open("rb")


def lines_of(path: Path) -> Iterator[str]:
    with io.TextIOWrapper(unpacked(path), "utf-8-sig", "surrogateescape", newline="") as text:
        yield from iter(partial(text.readline, MAX_LINE + len("\r\n")), "")


def in_blocks(rows: Iterable[Sequence[str | None]], width: int) -> Blocks:
    """Rows of text as blocks of columns. Texts are costly in Python, so the blocks are small."""
    for block in batched(rows, rows_per_block(16 * width), strict=False):
        yield [from_texts(column) for column in zip(*block, strict=True)]
