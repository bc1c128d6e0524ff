"""The only way into an attempt's folder. It opens regular files that it listed itself, and follows no link."""

import csv
import hashlib
import json
import os
import stat
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import pyarrow as pa

from ..errors import is_out_of_memory
from ..findings import Code, Findings
from ..guard import MIB
from ..request import is_litter
from ..site import Site
from ..spec.protocol import Budgets

MAX_DEPTH = 1000  # of JSON. The decoder goes as deep as the stack allows, which is deeper than can be printed.
# What the decoders of JSON, TOML, CSV, gzip, zip, NumPy and Parquet raise on bad bytes.
# Anything else is a fault in the checker, which must never pass for a finding (V4).
DAMAGE = (
    ValueError,
    OSError,
    EOFError,
    OverflowError,
    RecursionError,
    NotImplementedError,
    SyntaxError,
    csv.Error,
    msgspec.DecodeError,
    pa.ArrowCapacityError,
    pa.ArrowIndexError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_plain_name(name: str) -> bool:
    """Whether a name from a record can only mean an entry of the folder that it is joined to."""
    return name not in ("", ".", "..") and "/" not in name and name.isprintable()


class AttemptFolder:
    def __init__(self, root: Path, findings: Findings, budgets: Budgets) -> None:
        self.root = root
        self.findings = findings
        self.max_bytes = int(budgets.combined_output_mib * MIB)
        self.max_unpacked_bytes = int(budgets.memory_mib * MIB)
        self.sizes: dict[str, int] = {}
        self.unsafe: list[str] = []
        self.accounted: set[str] = set()  # files that some clause has called for
        self.stamps: dict[str, tuple[int, ...]] = {}
        self.opened: dict[str, IO[bytes]] = {}
        self._list()
        self.total_bytes = sum(self.sizes.values())
        hashed = self.sizes if self.total_bytes <= self.max_bytes else {}
        self.digests = {path: sha256_of(root / path) for path in hashed}

    def _list(self) -> None:
        folders = [self.root]
        while folders:
            for path in sorted(path for path in folders.pop().iterdir() if not is_litter(path.name)):
                status, name = path.lstat(), path.relative_to(self.root).as_posix()
                if stat.S_ISDIR(status.st_mode):
                    folders.append(path)
                elif stat.S_ISREG(status.st_mode):
                    self.sizes[name], self.stamps[name] = status.st_size, _stamp(status)
                else:
                    self.unsafe.append(name)

    def digests_in(self, prefix: str) -> dict[str, str]:
        return {path.removeprefix(prefix): digest for path, digest in self.digests.items() if path.startswith(prefix)}

    def account_for(self, path: str) -> None:
        if path not in self.sizes:
            raise Site(self.findings, Code.FILE_MISSING, path).halt("the attempt must have this file")
        self.accounted.add(path)

    def open(self, path: str) -> IO[bytes]:
        """A file to be read in pieces. It stays open until `close`, which sees that it is the one that was hashed."""
        self.account_for(path)
        if self.sizes[path] > self.max_bytes:
            site = Site(self.findings, Code.FILE_OVERSIZED, path)
            raise site.halt("the file is over budgets.combined_output_mib", self.sizes[path], self.max_bytes)
        if path not in self.opened:
            self.opened[path] = os.fdopen(os.open(self.root / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
        self.opened[path].seek(0)
        return self.opened[path]

    def close(self, *paths: str) -> None:
        for path in paths:
            with self.opened.pop(path) as file:
                if _stamp(os.fstat(file.fileno())) != self.stamps[path]:
                    Site(self.findings, Code.HASH_MISMATCH, path).report("the file changed during the check")

    def read(self, path: str) -> bytes:
        file = self.open(path)
        self.limit_unpacked(path, self.sizes[path])
        content = file.read(self.sizes[path])
        self.digests.setdefault(path, hashlib.sha256(content).hexdigest())
        self.close(path)
        return content

    def limit_unpacked(self, path: str, size: int) -> None:
        if size > self.max_unpacked_bytes:
            site = Site(self.findings, Code.FILE_OVERSIZED, path)
            raise site.halt("unpacked, the file is over budgets.memory_mib", size, self.max_unpacked_bytes)

    @contextmanager
    def decoding(self, path: str) -> Iterator[None]:
        """Make a finding of what a decoder raises on damaged bytes. Any other error is the checker's own."""
        try:
            yield
        except DAMAGE as error:
            if is_out_of_memory(error):
                raise
            raise Site(self.findings, Code.FILE_MALFORMED, path).halt(f"cannot be read: {error}") from error

    def json(self, path: str) -> dict[str, Any]:
        content = self.read(path)
        with self.decoding(path):
            document = json.loads(content.decode(), object_pairs_hook=_unique_keys, parse_constant=_refuse_constant)
            _refuse_deep(document)
            return msgspec.convert(document, dict[str, Any])

    def record[Record](self, path: str, kind: type[Record]) -> Record:
        with self.decoding(path):
            return msgspec.convert(self.json(path), kind)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """What any write to a file changes, even one that sets its time of modification back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Readers differ on which of two equal keys counts, so a file could show each of them another verdict."""
    document = dict(pairs)
    if len(document) < len(pairs):
        raise ValueError("a key is repeated")
    return document


def _refuse_deep(document: object) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        holders = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [inner for holder in holders for inner in holder]):
            return
    raise ValueError("it is nested too deeply")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
