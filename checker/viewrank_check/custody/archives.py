"""The attempt's NumPy archives. An array's header is checked before its data is read, and nothing is unpickled."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audit import Audit
from ..findings import Code
from ..site import Site

HEADER_READERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


class SavedArrays:
    def __init__(self, audit: Audit, path: str, fold: int | None) -> None:
        self.audit, self.path, self.fold = audit, path, fold
        content = audit.folder.read(path)
        with audit.folder.decoding(path):
            self.archive = zipfile.ZipFile(io.BytesIO(content))
        self.unread = self.archive.namelist()

    def at(self, code: Code) -> Site:
        return self.audit.at(code, self.path, self.fold)

    def take(self, code: Code, name: str, shape: tuple[int, ...], dtype: str = "float64") -> NDArray[Any]:
        """An array of this shape and type. One that is absent or of another shape is reported under `code`."""
        member = f"{name}.npy"
        if member not in self.unread:
            raise self.at(code).halt(f"the array {name} is missing")
        self.unread.remove(member)
        with self.audit.folder.decoding(self.path), self.archive.open(member) as file:
            saved_shape, is_fortran, saved_type = HEADER_READERS[np.lib.format.read_magic(file)](file)
            if saved_type != np.dtype(dtype):
                raise ValueError(f"{name} is of type {saved_type}, not {dtype}")
            if saved_shape != shape:
                raise self.at(code).halt(f"the array {name} has the wrong shape", saved_shape, shape)
            content = file.read(math.prod(shape) * saved_type.itemsize + 1)  # one more, to notice a longer array
            values = np.frombuffer(content, saved_type).reshape(shape, order="F" if is_fortran else "C")
            if not np.isfinite(values).all():
                raise ValueError(f"{name} holds NaN or an infinity")
        return values

    def compare(
        self,
        code: Code,
        name: str,
        expected: NDArray[Any] | float,
        tolerance: float | None = None,
        dtype: str = "float64",
    ) -> NDArray[Any]:
        """Compare an array with the checker's own, and return the saved one."""
        saved = self.take(code, name, np.shape(expected), dtype)
        self.at(code).agree(name, saved, expected, tolerance)
        return saved


@contextmanager
def saved_arrays(audit: Audit, path: str, fold: int | None = None) -> Iterator[SavedArrays]:
    """Open an archive. On leaving, any array that was not called for is a finding."""
    arrays = SavedArrays(audit, path, fold)
    arrays.compare(Code.FILE_MALFORMED, "format_version", audit.study.artifacts["version"], dtype="int64")
    yield arrays
    for member in arrays.unread:
        arrays.at(Code.FILE_MALFORMED).report(f"{member} has no place in this archive")
