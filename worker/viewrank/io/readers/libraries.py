"""Formats that a library reads for us: FITS, CDS and SExtractor by Astropy, HDF5 by h5py, workbooks by calamine."""

import math
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.dialect import find_dialect, read_head
from viewrank.io.formats import Format, explained, open_bytes, readme_of, text_lines
from viewrank.io.layout import Layout
from viewrank.io.notation import about_frame
from viewrank.io.raw import Batch, Choice, RawTable, array_batches, batch_rows, from_numpy, is_vector, without
from viewrank.io.readers.stored import units_in_yaml
from viewrank.io.readers.text import table_of_text

_ASTROPY_META = "__table_column_meta__"


def fits_tables(path: Path) -> list[Choice]:
    with _fits_file(path) as (primary, hdus):
        if not hdus:
            raise InputError(f"{path}: this FITS file has no table. Give the catalogue, not an image.")
        frame = _fits_frame(primary.header)
        return [Choice(hdu.name, partial(_open_fits, path, at, frame)) for at, hdu in enumerate(hdus)]


def _open_fits(path: Path, index: int, primary_frame: str) -> RawTable:
    with _fits_file(path) as (_, hdus):
        hdu = hdus[index]
        return RawTable(
            path,
            "fits",
            [own.name or "" for own in hdu.columns],
            [str(own.unit or "") for own in hdu.columns],
            partial(_fits_batches, path, index),
            catalogue=hdu.name,
            vectors={at for at, own in enumerate(hdu.columns) if _is_fits_vector(own.format)},
            frame=_fits_frame(hdu.header) or primary_frame,
        )


def _fits_frame(header: Any) -> str:
    return " ".join(f"{key} = {header[key]}" for key in ("RADESYS", "RADECSYS", "EQUINOX") if key in header)


def _is_fits_vector(form: Any) -> bool:
    if form.format in ("P", "Q"):
        return form.p_format in "LBIJKED"
    return form.format in "LXBIJKED" and getattr(form, "repeat", 1) > 1


@contextmanager
def _fits_file(path: Path) -> Iterator[tuple[Any, list[Any]]]:
    """The primary HDU, and the tables."""
    from astropy.io import fits

    faults = (OSError, ValueError, TypeError, LookupError, AttributeError, AssertionError, fits.VerifyError, Warning)
    with explained(path, *faults), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "File may have been truncated|Error validating header")
        hdus = fits.open(file, lazy_load_hdus=False)
        # Only the file is closed: closing `hdus` would first copy every column into memory.
        yield hdus[0], [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]


def _fits_batches(path: Path, index: int, positions: Sequence[int]) -> Iterator[Batch]:
    with _fits_file(path) as (_, hdus):
        hdu = hdus[index]
        stored: Any = np.asarray(hdu.data)  # before scaling, which is what TNULL refers to
        fields = [stored[stored.dtype.names[at]] for at in positions]
        size = batch_rows(sum(math.prod(field.shape[1:]) for field in fields), 2**18)
        starts = (slice(start, start + size) for start in range(0, len(stored), size))
        read = _ascii_cells if hdu.header["XTENSION"] == "TABLE" else _binary_cells
        blocks = (
            [read(hdu, at, rows, own[rows]) for at, own in zip(positions, fields, strict=True)] for rows in starts
        )
        yield from array_batches(path, [hdu.columns[at].name for at in positions], blocks)


def _binary_cells(hdu: Any, at: int, rows: slice, stored: Any) -> Any:
    column = hdu.columns[at]
    if stored.dtype.kind == "S":
        return stored
    if column.format.format == "L":
        return np.ma.array(stored == ord("T"), mask=~np.isin(stored, (ord("T"), ord("F"))))
    values = np.asarray(hdu.data.field(at)[rows])
    if column.format.p_format == "A":
        return np.array(["".join(cell) for cell in values])
    if column.null in (None, ""):
        return values
    if values.dtype.kind == "O":
        return pa.array([np.where(cell == column.null, np.nan, cell) for cell in values])
    # Astropy writes an unsigned column's TNULL as the value, where the standard has the stored integer.
    is_null = (stored == column.null).reshape(values.shape) | ((values == column.null) & (values.dtype.kind == "u"))
    return np.ma.array(values, mask=is_null)


def _ascii_cells(hdu: Any, at: int, rows: slice, stored: Any) -> Any:
    """The text itself, since Astropy reads the blank that VizieR writes for a missing integer as 0."""
    column, blank = hdu.columns[at], np.char.strip(stored) == b""
    text, is_number = from_numpy(np.ma.array(stored, mask=blank)).cast(pa.string()), column.format.format != "A"
    text = pc.replace_substring(text, "D", "E") if is_number else text  # Fortran's exponent
    text = without(text, None if column.null is None else str(column.null), numeric=is_number)
    if column.bscale in (None, "", 1) and column.bzero in (None, "", 0):
        return text
    return np.ma.array(hdu.data.field(at)[rows], mask=text.is_null().to_numpy(zero_copy_only=False))


def open_by_astropy(path: Path, kind: Format) -> RawTable:
    """A CDS or SExtractor table, which Astropy holds whole."""
    from astropy.io import ascii

    lines = [line.rstrip("\r\n") for line in text_lines(path)]
    has_own_header = any(line.startswith("Byte-by-byte Description") for line in lines)
    with explained(path, ValueError, LookupError, TypeError, AttributeError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        reader = ascii.get_reader(ascii.Cds if kind == "cds" else ascii.SExtractor)
        if kind == "cds" and not has_own_header and (readme := readme_of(path)):
            reader.header.readme = readme.read_text(errors="replace").splitlines()
            reader.data.table_name = path.name.removesuffix(".gz")
        columns = dict(reader.read(lines).columns)
    columns |= _positions_in_degrees(columns)
    names, arrays = list(columns), list(columns.values())
    return RawTable(
        path,
        kind,
        names,
        [str(own.unit or "") for own in arrays],
        lambda positions: array_batches(path, [names[at] for at in positions], [[arrays[at] for at in positions]]),
        frames={at: own.description or "" for at, own in enumerate(arrays) if kind == "cds"},
    )


def _positions_in_degrees(columns: dict[str, Any]) -> dict[str, Any]:
    """CDS tables give each of hours, minutes, seconds and the sign a column of its own."""
    from astropy.table import MaskedColumn

    if not {"RAh", "RAm", "DE-", "DEd", "DEm"} <= columns.keys() or {"RAdeg", "DEdeg"} & columns.keys():
        return {}

    def angle(whole: str, minutes: str, seconds: str) -> Any:
        parts: list[Any] = [np.ma.array(columns.get(name, 0), float, subok=False) for name in (whole, minutes, seconds)]
        return parts[0] + parts[1] / 60 + parts[2].filled(0) / 3600

    sign = np.where(np.ma.filled(columns["DE-"], "+") == "-", -1, 1)
    return {
        "RAdeg": MaskedColumn(15 * angle("RAh", "RAm", "RAs"), unit="deg", description=columns["RAh"].description),
        "DEdeg": MaskedColumn(sign * angle("DEd", "DEm", "DEs"), unit="deg"),
    }


def hdf5_tables(path: Path) -> list[Choice]:
    """Each compound dataset is a table, and so is each group of plain datasets."""
    with _hdf5_file(path) as file:
        items = {"/": file}
        file.visititems(lambda name, item: items.update({f"/{name}": item}))  # which follows only hard links
        names = sorted(name for name, item in items.items() if _hdf5_columns(item))
    if not names:
        raise InputError(f"{path}: this HDF5 file has no table. Save a compound dataset, or a dataset for each column.")
    return [Choice(name, partial(_open_hdf5, path, name)) for name in names]


@contextmanager
def _hdf5_file(path: Path) -> Iterator[Any]:
    import h5py

    with explained(path, OSError, LookupError, RuntimeError, ValueError, TypeError):  # noqa: SIM117
        with open_bytes(path) as stream, h5py.File(stream) as file:
            yield file


def _hdf5_columns(item: Any) -> dict[str, Any]:
    """The dataset that holds each column."""
    import h5py

    def is_data(own: Any) -> bool:
        return isinstance(own, h5py.Dataset) and bool(own.shape) and not own.name.endswith(_ASTROPY_META)

    if not isinstance(item, h5py.Group):
        return dict.fromkeys(item.dtype.names or (), item) if is_data(item) and item.ndim == 1 else {}
    held = {name: item[name] for name in item if isinstance(item.get(name, getlink=True), h5py.HardLink)}
    return {name: own for name, own in held.items() if is_data(own) and not own.dtype.names}


def _open_hdf5(path: Path, table: str) -> RawTable:
    import h5py

    with _hdf5_file(path) as file:
        columns, meta = _hdf5_columns(file[table]), f"{table}.{_ASTROPY_META}"
        has_meta = isinstance(file.get(meta, getlink=True), h5py.HardLink)
        yaml = b"\n".join(file[meta][()]).decode() if has_meta else ""
        stated, kinds = units_in_yaml(yaml), [_hdf5_cell(name, own) for name, own in columns.items()]
        return RawTable(
            path,
            "hdf5",
            list(columns),
            [stated.get(name, "") if own.dtype.names else _unit_attribute(own) for name, own in columns.items()],
            partial(_hdf5_batches, path, table),
            vectors={
                at
                for at, (dtype, shape) in enumerate(kinds)
                if is_vector(dtype, shape) or h5py.check_vlen_dtype(dtype) not in (None, str, bytes)
            },
            lengths=[len(own) for own in columns.values()],
            frame=about_frame(yaml.splitlines()),
        )


def _hdf5_cell(name: str, dataset: Any) -> tuple[np.dtype[Any], tuple[int, ...]]:
    dtype = dataset.dtype[name] if dataset.dtype.names else dataset.dtype
    return dtype.base, dataset.shape[1:] + dtype.shape


def _unit_attribute(dataset: Any) -> str:
    unit = dataset.attrs.get("unit", dataset.attrs.get("units", ""))
    return unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)


def _hdf5_batches(path: Path, table: str, positions: Sequence[int]) -> Iterator[Batch]:
    with _hdf5_file(path) as file:
        columns = _hdf5_columns(file[table])
        names = [list(columns)[at] for at in positions]
        if any(columns[name].external or columns[name].is_virtual for name in names):
            raise InputError(f"{path}: its data are kept in other files. Save them within it.")
        first = columns[names[0]]
        size = batch_rows(sum(math.prod(_hdf5_cell(name, columns[name])[1]) for name in names))

        def block(rows: slice) -> list[Any]:
            if not first.dtype.names:
                return [columns[name][rows] for name in names]
            records = first.fields(sorted(set(names)))[rows]
            return [records[name] for name in names]

        yield from array_batches(path, names, (block(slice(at, at + size)) for at in range(0, len(first), size)))


def workbook_sheets(path: Path, layout: Layout | None, no_values: Collection[str]) -> list[Choice]:
    """Sheets are laid out as freely as delimited text, with titles, units and totals, so they are read as such."""
    from python_calamine import CalamineError, CalamineWorkbook

    _require_room_to_unpack(path)
    try:
        with open_bytes(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of a default for merged cells, which we do not use
            book = CalamineWorkbook.from_filelike(file)
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{path}: a zip archive, or a workbook that is damaged ({error}). Unpack it, or save it again."
        ) from None

    def opened(rows: list[list[Any]]) -> RawTable:
        lines = ["\t".join(map(_sheet_cell, row)) + "\n" for row in rows]
        dialect = find_dialect(path, read_head(lines), layout, no_values, separators="\t")
        return table_of_text(path, "workbook", dialect, lambda: lines)

    if not any(sheets.values()):
        raise InputError(f"{path}: every sheet is empty. To declare a view absent, give it a header and no rows.")
    return [Choice(name, partial(opened, rows)) for name, rows in sheets.items() if rows]


def _require_room_to_unpack(path: Path) -> None:
    """A workbook is held whole. What is no sound zip archive is left for calamine to judge."""
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError, OSError), zipfile.ZipFile(path) as archive:
        size, memory = sum(member.file_size for member in archive.infolist()), psutil.virtual_memory().total
        if size > memory:
            raise InputError(
                f"{path}: unpacks to {size / 2**20:,.0f} MiB, and there is {memory / 2**20:,.0f} MiB of memory. "
                "Save the table as CSV or Parquet, which are streamed."
            )


def _sheet_cell(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    text = str(cell).replace("\t", " ").replace("\r", " ").replace("\n", " ")
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
