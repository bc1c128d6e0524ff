"""The attempt's NumPy archives. An array's header is checked before its data is read, and nothing is unpickled."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..audit import Audit
from ..findings import Code
from ..site import Site

ENCRYPTED = 0x1  # among the flags of a zip member
HEADER_READERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    member = archive.getinfo(name)
    if member.flag_bits & ENCRYPTED or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is not packed as NumPy packs an array")
    return archive.open(member)


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """An array's shape, whether it is in Fortran order, and its type."""
    version = np.lib.format.read_magic(file)
    if version not in HEADER_READERS:
        raise ValueError(f"an array is in the unknown format {version}")
    try:
        return HEADER_READERS[version](file)
    except (TypeError, IndexError) as error:  # NumPy evaluates the header as a Python literal
        raise ValueError(f"an array's header is damaged: {error}") from error


def read_values(file: IO[bytes], shape: tuple[int, ...], is_fortran: bool, dtype: np.dtype[Any]) -> NDArray[Any]:
    content = file.read(math.prod(shape) * dtype.itemsize + 1)  # one more, to notice a longer array
    return np.frombuffer(content, dtype).reshape(shape, order="F" if is_fortran else "C")


class SavedArrays:
    def __init__(self, audit: Audit, path: str, fold: int | None, file: IO[bytes]) -> None:
        self.audit, self.path, self.fold = audit, path, fold
        with audit.folder.decoding(path):
            self.archive = zipfile.ZipFile(file)
        self.unread = self.archive.namelist()

    def at(self, code: Code) -> Site:
        return self.audit.at(code, self.path, self.fold)

    def take(
        self, code: Code, name: str, shape: tuple[int, ...], dtype: str = "float64", *, infinite: bool = False
    ) -> NDArray[Any]:
        """An array of this shape and type. One that is absent or of another shape is reported under `code`."""
        member = f"{name}.npy"
        if member not in self.unread:
            raise self.at(code).halt(f"the array {name} is missing")
        self.unread.remove(member)
        with self.audit.folder.decoding(self.path), open_member(self.archive, member) as file:
            saved_shape, is_fortran, saved_type = read_header(file)
            if saved_type != np.dtype(dtype):
                raise ValueError(f"{name} is of type {saved_type}, not {dtype}")
            if saved_shape != shape:
                raise self.at(code).halt(f"the array {name} has the wrong shape", saved_shape, shape)
            values = read_values(file, shape, is_fortran, saved_type)
            if (np.isnan(values) if infinite else ~np.isfinite(values)).any():
                raise ValueError(f"{name} holds NaN or an infinity")
        return values

    def compare(
        self,
        code: Code,
        name: str,
        expected: NDArray[Any] | float,
        tolerance: float | None = None,
        dtype: str = "float64",
        *,
        relative: bool = False,
    ) -> NDArray[Any]:
        """Compare an array with the checker's own, and return the saved one."""
        saved = self.take(code, name, np.shape(expected), dtype)
        self.at(code).agree(name, saved, expected, tolerance, relative=relative)
        return saved


@contextmanager
def saved_arrays(audit: Audit, path: str, fold: int | None = None) -> Iterator[SavedArrays]:
    """Open an archive. On leaving, any array that was not called for is a finding."""
    arrays = SavedArrays(audit, path, fold, audit.folder.open(path))
    arrays.compare(Code.FILE_MALFORMED, "format_version", audit.study.artifacts["version"], dtype="int64")
    yield arrays
    audit.folder.close(path)
    for member in arrays.unread:
        arrays.at(Code.FILE_MALFORMED).report(f"{member} has no place in this archive")
