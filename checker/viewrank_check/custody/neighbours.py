"""Reading records that are not being checked: other attempts, and earlier receipts. What cannot be read is nothing."""

import hashlib
import json
import os
from pathlib import Path

import msgspec

from .records import REGISTRATION

MAX_RECORD_BYTES = 64 * 2**20


def plain_file(folder: Path, name: str) -> Path | None:
    """A regular file in a folder, unless a link leads to it from there."""
    path = folder.parent.resolve() / folder.name / name
    return path if Path(os.path.realpath(path)) == path and path.is_file() else None


def read_bytes(folder: Path, name: str) -> bytes:
    try:
        path = plain_file(folder, name)
        return path.read_bytes() if path and path.stat().st_size <= MAX_RECORD_BYTES else b""
    except OSError:
        return b""


def read_digest(folder: Path, name: str) -> str:
    return hashlib.sha256(read_bytes(folder, name)).hexdigest()


def read_record[Record](folder: Path, name: str, kind: type[Record]) -> Record | None:
    try:
        return msgspec.convert(json.loads(read_bytes(folder, name)), kind)
    except ValueError, msgspec.ValidationError, RecursionError:
        return None


class _Versioned(msgspec.Struct):
    format_version: int


def attempt_format(run: Path) -> int:
    """The format that an attempt claims, which decides how the spec is read. The check then holds it to that claim."""
    registered = read_record(run, REGISTRATION, _Versioned)
    return 1 if registered and registered.format_version == 1 else 2
