"""Tables whose cells are stored with their types: FITS, through Astropy, and Parquet."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet
from numpy.typing import NDArray

from viewrank.errors import InputError
from viewrank.io.formats import SeveralTables, explained, open_bytes
from viewrank.io.raw import Batch, RawTable, batch_rows, without


def open_fits(path: Path) -> RawTable:
    with _the_table(path) as hdu:
        names, units = [own.name or "" for own in hdu.columns], [own.unit or "" for own in hdu.columns]
        return RawTable(path, "fits", names, units, partial(_fits_batches, path), catalogue=hdu.name)


@contextmanager
def _the_table(path: Path) -> Iterator[Any]:
    from astropy.io import fits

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


def _fits_batches(path: Path, positions: Sequence[int]) -> Iterator[Batch]:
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


# Astropy's YAML gives a column's name and then its unit. Whether a file is plain must be known without Astropy.
_SCALAR = r"""('(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|[^,}\n]+)"""
_NAME_AND_UNIT = re.compile(rf"^- \{{?name: {_SCALAR},?\s+unit: {_SCALAR}", re.MULTILINE)


def open_parquet(path: Path) -> RawTable:
    with _opened(path) as file:
        schema = file.schema_arrow
        stated = _stated_units(file.metadata.metadata or {})
        units = [stated.get(own.name) or (own.metadata or {}).get(b"unit", b"").decode() for own in schema]
    return RawTable(path, "parquet", schema.names, units, partial(_batches, path, schema.names))


@contextmanager
def _opened(path: Path) -> Iterator[parquet.ParquetFile]:
    with explained(path, pa.ArrowException, OSError, UnicodeError, ElementTree.ParseError), open_bytes(path) as file:
        yield parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)


def _stated_units(metadata: dict[bytes, bytes]) -> dict[str, str]:
    if votable := metadata.get(b"IVOA.VOTable-Parquet.content"):
        fields = ElementTree.fromstring(votable).iterfind(".//{*}FIELD")
        return {field.get("name", ""): field.get("unit", "") for field in fields}
    pairs = _NAME_AND_UNIT.findall(metadata.get(b"table_meta_yaml", b"").decode())
    return {_unquoted(name): _unquoted(unit) for name, unit in pairs}


def _unquoted(scalar: str) -> str:
    if scalar.startswith("'"):
        return scalar[1:-1].replace("''", "'")
    return scalar[1:-1].encode().decode("unicode_escape") if scalar.startswith('"') else scalar


def _batches(path: Path, names: list[str], positions: Sequence[int]) -> Iterator[Batch]:
    titles, done = [names[at] for at in positions], 0
    with _opened(path) as file:
        for batch in file.iter_batches(batch_rows(len(titles)), columns=titles, use_threads=False):
            yield Batch(range(done + 1, done + len(batch) + 1), [batch[title] for title in titles])
            done += len(batch)
