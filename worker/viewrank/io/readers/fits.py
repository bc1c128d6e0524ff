"""FITS tables, binary and ASCII, through Astropy."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from viewrank.errors import InputError
from viewrank.io.damage import explained
from viewrank.io.formats import SeveralTables, astropy
from viewrank.io.raw import Batch, RawTable, batch_rows, without


def open_fits(path: Path) -> RawTable:
    with _the_table(path) as hdu:
        names, units = [own.name or "" for own in hdu.columns], [own.unit or "" for own in hdu.columns]
        return RawTable(path, "fits", names, units, partial(_batches, path), catalogue=hdu.name)


@contextmanager
def _the_table(path: Path) -> Iterator[Any]:
    fits = astropy("io.fits", f"{path}: reading FITS")
    faults = (OSError, ValueError, TypeError, KeyError, fits.VerifyError, Warning)
    with explained(path, *faults), path.open("rb") as file:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "File may have been truncated|Error validating header")
            hdus = fits.open(file, lazy_load_hdus=False)
            tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
            if len(tables) > 1:
                raise SeveralTables(path, ", ".join(hdu.name or "unnamed" for hdu in tables))
            if not tables:
                raise InputError(f"{path}: this FITS file has no table. Give the catalogue, not an image.")
            tables[0].data  # noqa: B018 - loaded here, where its warnings are caught
        yield tables[0]  # only the file is closed: closing `hdus` would first copy every column into memory


def _batches(path: Path, positions: Sequence[int]) -> Iterator[Batch]:
    with _the_table(path) as hdu:
        read = _ascii_cells if hdu.header["XTENSION"] == "TABLE" else _binary_cells
        stored: Any = np.asarray(hdu.data)  # before scaling, which is what TNULL refers to
        size = batch_rows(len(positions))
        for start in range(0, len(stored), size):
            rows = slice(start, start + size)
            places = range(1, len(stored) + 1)[rows]
            yield Batch(places, [read(hdu, at, rows, stored[stored.dtype.names[at]][rows]) for at in positions])


def _binary_cells(hdu: Any, at: int, rows: slice, stored: Any) -> pa.Array:
    column = hdu.columns[at]
    if stored.dtype.kind == "S":
        return _as_text(stored, np.zeros(stored.shape, bool))
    if column.format.format == "L":
        return _as_text(stored == ord("T"), stored == 0)
    values = np.asarray(hdu.data.field(at)[rows])
    if column.null in (None, ""):
        return _as_text(values, np.zeros(values.shape, bool))
    # Astropy writes an unsigned column's TNULL as the value, where the standard has the stored integer.
    return _as_text(values, (stored == column.null) | ((values == column.null) & (values.dtype.kind == "u")))


def _ascii_cells(hdu: Any, at: int, rows: slice, stored: Any) -> pa.Array:
    """The text itself, since Astropy reads the blank that VizieR writes for a missing integer as 0."""
    column = hdu.columns[at]
    text = without(_as_text(stored, np.char.strip(stored) == b""), column.null and str(column.null))
    if column.format.format == "A":
        return text
    if column.bscale not in (None, "", 1) or column.bzero not in (None, "", 0):
        return _as_text(np.asarray(hdu.data.field(at)[rows]), text.is_null().to_numpy(zero_copy_only=False))
    return pc.replace_substring(text, "D", "E")  # Fortran's exponent


def _as_text(values: NDArray[Any], missing: NDArray[np.bool_]) -> pa.Array:
    """A float is written as the shortest decimal that gives it back, so a float32 0.1 is 0.1."""
    if values.ndim > 1 and values[0].size == 1:
        values, missing = values.reshape(-1), missing.reshape(-1)
    if values.ndim > 1 or values.dtype.kind not in "biufSU":
        return pa.array(
            [None if np.all(gone) else str(cell) for cell, gone in zip(values, missing, strict=True)], "str"
        )
    native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return pa.array(native, mask=missing | (native != native)).cast(pa.string())
