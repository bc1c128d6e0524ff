"""FITS through Astropy, HDF5 through h5py, and Arrow files, each a block of rows at a time (F15)."""

import io
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..guard import MIB
from ..reading.cells import widened, without
from ..reading.plain import describe_from_schema
from ..reading.source import (
    Blocks,
    Field,
    Source,
    describe_from_yaml,
    frame_statement,
    from_array,
    from_vectors,
    held,
    library_errors,
    rows_per_block,
)
from ..spec.values import WHITE_SPACE
from .original import Original, Table

FITS_BYTES, HDF5_BYTES = 72 * MIB, 48 * MIB  # for the library and the blocks in hand, as measured
FITS_BLOCK_BYTES, FITS_RECORD = 2 * MIB, 2880
COPIES_HELD = 4  # of data that must be read whole
COLUMN_META = "__table_column_meta__"


def fits_tables(original: Original) -> list[Table]:
    original.afford(FITS_BYTES)
    units = list(_header_units(original))
    return [
        Table(str(header.get("EXTNAME", "")), partial(_open_fits, original, header, units[0][0], start))
        for header, start in units
        if header.get("XTENSION") in ("BINTABLE", "TABLE", "A3DTABLE")
    ]


def _header_units(original: Original) -> Iterator[tuple[Any, int]]:
    """Each header, and where its data start."""
    from astropy.io import fits

    with original.open() as stream, library_errors():
        while stream.read(8) in (b"SIMPLE  ", b"XTENSION"):
            stream.seek(-8, io.SEEK_CUR)
            records = [stream.read(FITS_RECORD)]
            while records[-1] and not any(records[-1][at : at + 8] == b"END     " for at in range(0, FITS_RECORD, 80)):
                records.append(stream.read(FITS_RECORD))
            header = fits.Header.fromstring(b"".join(records).decode("ascii", "replace").replace("\ufffd", "?"))
            yield header, stream.tell()
            stream.seek(max(0, header.data_size_padded), io.SEEK_CUR)


def _open_fits(original: Original, header: Any, primary: Any, start: int) -> Source:
    with library_errors():
        numbers = range(1, header["TFIELDS"] + 1)
        fields = [Field(str(header.get(f"TTYPE{n}", "")), str(header.get(f"TUNIT{n}", ""))) for n in numbers]
        frame = _fits_frame(header) or _fits_frame(primary)
    return Source(fields, partial(_read_fits, original, header, start), frame)


def _fits_frame(header: Any) -> str:
    systems = " ".join(str(header[key]) for key in ("RADESYS", "RADECSYS") if header.get(key))
    return frame_statement(systems, header.get("EQUINOX"))


def _read_fits(original: Original, header: Any, start: int, places: Sequence[int]) -> Blocks:
    """Each block is given to Astropy as a table of its own. Arrays of variable length need the whole."""
    from astropy.io import fits

    with original.open() as stream, library_errors():
        is_ascii, width, rows = header["XTENSION"] == "TABLE", header["NAXIS1"], header["NAXIS2"]
        needs_heap = any({"P", "Q"} & set(header[f"TFORM{place + 1}"].upper()) for place in places)
        original.afford(COPIES_HELD * header.data_size if needs_heap else 0)
        step = max(1, rows if needs_heap else FITS_BLOCK_BYTES // width)
        block = header.copy()
        block.update({f"TTYPE{place + 1}": f"c{place}" for place in range(header["TFIELDS"])})  # names may repeat
        stream.seek(start)
        for first in range(0, rows, step):
            block.update(NAXIS2=min(step, rows - first), PCOUNT=header["PCOUNT"] if needs_heap else 0)
            content = stream.read(block.data_size)
            if len(content) < block.data_size:
                raise ValueError("it is cut off")
            if is_ascii:
                yield [_ascii_column(content, block, place + 1) for place in places]
            else:
                unit = block.tostring().encode() + content.ljust(block.data_size_padded, b"\0")
                data = fits.BinTableHDU.fromstring(unit, uint=True).data
                yield [_binary_column(data, place) for place in places]


def _binary_column(data: Any, place: int) -> pa.Array:
    column, stored = data.columns[place], np.ndarray.view(data, np.ndarray)[f"c{place}"]
    if column.format.format in "PQ":
        if column.format.p_format == "A":
            return from_array(np.array(["".join(cell) for cell in data.field(place)], dtype=object))
        return from_vectors([np.where(cell == column.null, np.nan, cell).ravel() for cell in data.field(place)])
    if column.format.format == "A":
        return from_array(np.array([text.partition(b"\0")[0] for text in stored.tolist()], dtype=object))
    if column.format.format == "L":
        return from_array(stored == ord("T"), ~np.isin(stored, [ord("T"), ord("F")]))
    values = np.asarray(data.field(place))
    if column.null is None or stored.dtype.kind not in "iu" or column.format.format == "X":
        return from_array(values)
    is_unsigned = values.dtype.kind == "u"
    return from_array(values, (stored == column.null) | (is_unsigned & (values == column.null)))


def _ascii_column(content: bytes, header: Any, number: int) -> pa.Array:
    """Astropy reads a blank as 0, so the fields are cut out as text."""
    form, first = header[f"TFORM{number}"].strip(), header[f"TBCOL{number}"] - 1
    last = first + int(form[1:].partition(".")[0])
    cells = [content[row + first : row + last] for row in range(0, len(content), header["NAXIS1"])]
    text = pc.ascii_trim(from_array(np.array(cells, dtype=object)), WHITE_SPACE)
    text = without(text, ["", str(header.get(f"TNULL{number}", "")).strip().lower()])
    scale, zero = header.get(f"TSCAL{number}", 1), header.get(f"TZERO{number}", 0)
    if form[0] == "A" or (scale, zero) == (1, 0):
        return text
    return pa.array(widened(pc.replace_substring(pc.ascii_upper(text), "D", "E")) * scale + zero)


def hdf5_tables(original: Original) -> list[Table]:
    original.afford(HDF5_BYTES)
    import h5py

    columns: dict[str, list[tuple[str, str | None]]] = {}  # by table: each one's dataset, and its field in that

    def visit(path: str, group: Any) -> None:
        if not isinstance(group, h5py.Group):
            return
        for name in group:
            node = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
            if isinstance(node, h5py.Dataset) and node.ndim and not name.endswith(COLUMN_META):
                member = f"{path}/{name}"
                if node.ndim == 1 and node.dtype.names:
                    columns[member] = [(member, field) for field in node.dtype.names]
                else:
                    columns.setdefault(path or "/", []).append((member, None))

    with original.open() as stream, library_errors(), h5py.File(stream) as file:
        visit("", file)
        file.visititems(lambda path, node: visit(f"/{path}", node))
    return [Table(path, partial(_open_hdf5, original, path, columns[path])) for path in sorted(columns)]


def _open_hdf5(original: Original, table: str, columns: list[tuple[str, str | None]]) -> Source:
    import h5py

    def read(places: Sequence[int]) -> Blocks:
        with original.open() as stream, library_errors(), h5py.File(stream) as file:
            wanted = [(file[columns[place][0]], columns[place][1]) for place in places]
            if len({len(dataset) for dataset, _ in wanted}) > 1:
                raise ValueError("its columns are not equally long")
            shapes = (dataset.dtype[field].shape if field else dataset.shape[1:] for dataset, field in wanted)
            step = rows_per_block(sum(map(math.prod, shapes)))
            readers = [dataset.fields(field) if field else dataset for dataset, field in wanted]
            for first in range(0, len(wanted[0][0]), step):
                yield [from_array(reader[first : first + step]) for reader in readers]

    with original.open() as stream, library_errors(), h5py.File(stream) as file:
        fields = [
            Field(field) if field else Field(path.rpartition("/")[2], _unit_attribute(file[path].attrs))
            for path, field in columns
        ]
        source = Source(fields, read)
        if isinstance(file.get(meta := f"{table}.{COLUMN_META}", getlink=True), h5py.HardLink):
            describe_from_yaml(source, list(map(_decoded, file[meta][()])))
    return source


def _unit_attribute(attributes: Any) -> str:
    stated: NDArray[Any] = np.ravel(attributes.get("unit", attributes.get("units", "")))
    return _decoded(stated[0]) if len(stated) else ""


def _decoded(text: object) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def open_arrow(original: Original) -> Source:
    def read(places: Sequence[int]) -> Blocks:
        kept = sorted(set(places))
        options = pa.ipc.IpcReadOptions(included_fields=kept, use_threads=False)
        with original.open() as stream:
            file = pa.ipc.open_file(stream, options=options)
            original.afford(2 * COPIES_HELD * original.unpacked_bytes() // max(1, file.num_record_batches))
            for batch in map(file.get_batch, range(file.num_record_batches)):
                step = rows_per_block(batch.nbytes // max(1, 8 * batch.num_rows))
                for first in range(0, batch.num_rows, step):
                    yield [held(batch.column(kept.index(place)).slice(first, step)) for place in places]

    with original.open() as stream:
        schema = pa.ipc.open_file(stream).schema
    source = Source([Field(name) for name in schema.names], read)
    describe_from_schema(source, schema, schema.metadata or {})
    return source
