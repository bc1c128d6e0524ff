"""Hashes, and files and folders that are written whole or not at all. Light to import."""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from viewrank.errors import InputError
from viewrank.records import Record

_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*", re.DOTALL)


class InputFile(Record, frozen=True):
    path: str
    bytes: int
    sha256: str


class FolderTaken(InputError):
    """Something else has already filled a folder that was to be made."""


def spelt(name: str | Path) -> str:
    """A file's name as text that JSON can hold: a byte that is not UTF-8 becomes \\xNN."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def sha256_of(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> dict[str, Path]:
    """Every file below a folder, in order of its path within it, but for what file managers leave behind."""
    files = (path for path in folder.rglob("*") if path.is_file() and not _LITTER.fullmatch(path.name))
    return dict(sorted((path.relative_to(folder).as_posix(), path) for path in files))


def hashes_in(folder: Path) -> dict[str, str]:
    return {name: sha256_of(path) for name, path in files_in(folder).items()}


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_in(folder).values())


def json_bytes(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A hidden file to write, which takes the name of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with whole_file(path) as unfinished:
        unfinished.write_bytes(content)


def write_json(path: Path, record: object) -> None:
    write_bytes(path, json_bytes(record))


def read_json[T](path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: not a valid {shape.__name__} record ({error}).") from None


@contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder to fill, which takes the name of `folder` only once it is complete."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FolderTaken(f"{folder} already exists and is not empty. Name a new folder; nothing is overwritten.")
    folder = folder.resolve()
    unfinished = folder.with_name(f".{folder.name}.{os.urandom(4).hex()}")
    unfinished.mkdir(parents=True)
    try:
        yield unfinished
        try:
            unfinished.rename(folder)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            raise FolderTaken(f"{folder} was filled by another process meanwhile. Name a new folder.") from None
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def hash_files(files: Mapping[str, Path]) -> list[InputFile]:
    return [InputFile(name, path.stat().st_size, sha256_of(path)) for name, path in sorted(files.items())]


def require_unchanged(before: list[InputFile], files: Mapping[str, Path]) -> None:
    require_same(before, hash_files(files))


def require_same(before: Iterable[InputFile], now: Iterable[InputFile]) -> None:
    if changed := sorted({file.path for file in set(before) ^ set(now)}):
        raise InputError(
            f"{', '.join(changed)} changed during the run. Run again when nothing is writing to the inputs."
        )
