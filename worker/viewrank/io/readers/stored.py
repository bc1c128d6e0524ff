"""Columns that are stored with their types and need only Arrow or NumPy: Parquet, Feather and `.npz`."""

import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet
from numpy.lib import format as npy
from numpy.typing import NDArray

from viewrank.errors import InputError
from viewrank.io.cells import is_list
from viewrank.io.formats import LONGEST_LINE, Endless, Format, explained, open_bytes, plain_format
from viewrank.io.notation import about_frame
from viewrank.io.raw import Batch, RawTable, array_batches, batch_rows, is_vector
from viewrank.io.readers.votable import stated_frames

# Astropy's YAML gives a column's name and then its unit. Whether a file is plain must be known without Astropy.
_SCALAR = r"""('(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|[^,}\n]+)"""
_NAME_AND_UNIT = re.compile(rf"^- \{{?name: {_SCALAR},?\s+unit: {_SCALAR}", re.MULTILINE)
_ARROW_FAULTS = (pa.ArrowException, OSError, UnicodeError, ElementTree.ParseError)


def open_plain(path: Path) -> RawTable:
    if not (kind := plain_format(path)):
        raise InputError(f"{path}: not a .csv, .csv.gz, .parquet or .npz file. Convert it with `viewrank import`.")
    return open_npz(path) if kind == "npz" else open_parquet(path)


def open_parquet(path: Path) -> RawTable:
    with _parquet_file(path) as file:
        schema = file.schema_arrow
        return _described(
            path, "parquet", schema, file.metadata.metadata, partial(_parquet_batches, path, schema.names)
        )


def open_arrow(path: Path) -> RawTable:
    with explained(path, *_ARROW_FAULTS), open_bytes(path) as file:
        schema = pa.ipc.open_file(file).schema
        return _described(path, "arrow", schema, schema.metadata, partial(_arrow_batches, path))


def units_in_yaml(yaml: str) -> dict[str, str]:
    return {_unquoted(name): _unquoted(unit) for name, unit in _NAME_AND_UNIT.findall(yaml)}


def _unquoted(scalar: str) -> str:
    if scalar.startswith("'"):
        return scalar[1:-1].replace("''", "'")
    return scalar[1:-1].encode().decode("unicode_escape") if scalar.startswith('"') else scalar


def _described(path: Path, kind: Format, schema: pa.Schema, metadata: Any, batches: Any) -> RawTable:
    """With the units and frames that Astropy and the IVOA keep in the metadata."""
    yaml = (metadata or {}).get(b"table_meta_yaml", b"").decode()
    stated, frame, frames = units_in_yaml(yaml), about_frame(yaml.splitlines()), {}
    if votable := (metadata or {}).get(b"IVOA.VOTable-Parquet.content"):
        document = ElementTree.fromstring(votable)
        fields = document.findall(".//{*}FIELD")
        stated = {field.get("name", ""): field.get("unit", "") for field in fields}
        frame, by_field = stated_frames(document, fields)
        frames = {schema.get_field_index(fields[at].get("name", "")): own for at, own in by_field.items()}
    units = [stated.get(own.name) or (own.metadata or {}).get(b"unit", b"").decode() for own in schema]
    vectors = {at for at, own in enumerate(schema.types) if _holds_lists(own)}
    return RawTable(path, kind, schema.names, units, batches, vectors=vectors, frame=frame, frames=frames)


@contextmanager
def _parquet_file(path: Path) -> Iterator[parquet.ParquetFile]:
    with explained(path, *_ARROW_FAULTS), open_bytes(path) as file:
        yield parquet.ParquetFile(file, buffer_size=2**18, pre_buffer=False)


def _parquet_batches(path: Path, names: list[str], positions: Sequence[int]) -> Iterator[Batch]:
    """A row group at a time, since Arrow keeps what it has read of all the groups that it was asked for."""
    titles = [names[at] for at in positions]
    distinct = list(dict.fromkeys(titles))
    with _parquet_file(path) as file:
        size = batch_rows(_cells_in_row(file, distinct))
        batches = (
            batch
            for group in range(file.num_row_groups)
            for batch in file.iter_batches(size, [group], distinct, use_threads=False)
        )
        yield from _numbered([batch[title] for title in titles] for batch in batches)


def _cells_in_row(file: parquet.ParquetFile, titles: list[str]) -> int:
    """Lists are judged by their first rows, or taken for long ones if those are null."""
    schema = file.schema_arrow
    nested = [title for title in titles if _holds_lists(schema.field(title).type)]
    first = next(file.iter_batches(64, columns=nested, use_threads=False), None) if nested else None
    lengths = (pc.max(pc.list_value_length(_ordinary(cells))).as_py() for cells in (first.columns if first else []))
    return len(titles) + sum(length or 1024 for length in lengths)


def _holds_lists(kind: pa.DataType) -> bool:
    return is_list(getattr(kind, "storage_type", kind))


def _arrow_batches(path: Path, positions: Sequence[int]) -> Iterator[Batch]:
    with explained(path, *_ARROW_FAULTS), open_bytes(path) as file:
        reader = pa.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
        yield from _numbered([_validated(batch[at]) for at in positions] for batch in batches)


def _validated(cells: pa.Array) -> pa.Array:
    """Arrow trusts the offsets in its own format."""
    cells.validate(full=True)
    return cells


def _numbered(batches: Iterable[list[pa.Array]]) -> Iterator[Batch]:
    done = 0
    for columns in batches:
        yield Batch(range(done + 1, done + len(columns[0]) + 1), list(map(_ordinary, columns)))
        done += len(columns[0])


def _ordinary(cells: pa.Array) -> pa.Array:
    """In a type that all of Arrow's functions take. Text is left as bytes, to be validated if it is used."""
    if isinstance(cells, pa.ExtensionArray):
        return _ordinary(cells.storage)
    if pa.types.is_dictionary(cells.type):
        return _ordinary(cells.dictionary).take(cells.indices)
    is_text = cells.type in (pa.string(), pa.large_string(), pa.string_view(), pa.large_binary(), pa.binary_view())
    return cells.cast(pa.binary()) if is_text else cells


def open_npz(path: Path) -> RawTable:
    with _archive(path) as archive:
        names = [member.removesuffix(".npy") for member in archive.namelist() if member.endswith(".npy")]
        headers = [_npy_header(archive.open(f"{name}.npy")) for name in names]
    return RawTable(
        path,
        "npz",
        names,
        [""] * len(names),
        lambda positions: _npz_batches(path, [names[at] for at in positions]),
        vectors={at for at, (shape, _, dtype) in enumerate(headers) if is_vector(dtype, shape[1:])},
        lengths=[shape[0] if shape else 0 for shape, _, _ in headers],
    )


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Each way of packing has its own exception for damage, and NumPy's header parser has several more."""
    with explained(path, Exception), open_bytes(path) as file, zipfile.ZipFile(file) as archive:
        yield archive


def _npy_header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first_version = npy.read_magic(member) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(member)


def _npz_batches(path: Path, names: list[str]) -> Iterator[Batch]:
    """`np.load` would hold each array whole. Bytes are only ever viewed as numbers or text, so nothing is unpickled."""
    with _archive(path) as archive:
        members = [archive.open(f"{name}.npy") for name in names]
        headers = list(map(_npy_header, members))
        for name, (shape, _, dtype) in zip(names, headers, strict=True):
            if dtype.hasobject or not shape:
                raise InputError(
                    f"{path}, array `{name}`: holds {'objects, which are never unpickled' if shape else 'no rows'}. "
                    f"Save it as an array of numbers or text, as in `np.savez(path, {name}=np.asarray(values, str))`."
                )
        row_bytes = sum(math.prod(shape[1:]) * dtype.itemsize for shape, _, dtype in headers)
        if row_bytes > LONGEST_LINE:
            raise Endless(path, "rows of over 8 MiB")
        size = batch_rows(row_bytes / 4)
        blocks = (_npy_blocks(member, *header, size) for member, header in zip(members, headers, strict=True))
        yield from array_batches(path, names, zip(*blocks, strict=True))


def _npy_blocks(
    member: IO[bytes], shape: tuple[int, ...], is_fortran: bool, dtype: np.dtype[Any], size: int
) -> Iterator[NDArray[Any]]:
    def read(own: tuple[int, ...]) -> NDArray[Any]:
        return np.frombuffer(member.read(math.prod(own) * dtype.itemsize), dtype).reshape(own)

    whole = read(shape[::-1]).T if is_fortran else None  # whose rows are scattered through the file
    for start in range(0, shape[0], size):
        yield read((min(size, shape[0] - start), *shape[1:])) if whole is None else whole[start : start + size]
