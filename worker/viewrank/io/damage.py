"""One refusal for a file that a library cannot decode. Light to import."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from viewrank.errors import InputError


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
