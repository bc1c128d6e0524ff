"""A table as a file states it, whatever its format, the ways into Arrow that all readers share, and two ways out."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.csv import WriteOptions, write_csv

from viewrank.errors import InputError
from viewrank.io.cells import NULL, is_list
from viewrank.io.formats import Format
from viewrank.io.layout import Layout
from viewrank.io.notation import DECIMAL, equinox_of, spellings_of


@dataclass(frozen=True)
class Batch:
    places: Sequence[int]  # each row's line or row in the file
    columns: list[pa.Array]  # text, or stored with a type


@dataclass(frozen=True)
class RawTable:
    path: Path
    format: Format
    names: list[str]
    units: list[str]  # one for each name; empty where none is stated
    batches: Callable[[Sequence[int]], Iterator[Batch]]  # of the columns at these positions
    counted_in: Literal["line", "row"] = "row"
    catalogue: str = ""  # what the file calls itself
    vectors: Collection[int] = ()  # the columns with several numbers in a cell
    lengths: Sequence[int] = ()  # of the columns, where each is an array by itself
    datatypes: Sequence[str] = ()  # of a VOTable's fields; empty for one that holds an array
    frame: str = ""  # what the file says of its coordinates
    frames: Mapping[int, str] = field(default_factory=dict)  # and of single columns
    separator: str | None = None
    header_line: int | None = None
    units_line: int | None = None
    decimal_comma: bool = False
    row_names: bool = False
    set_aside: Counter[str] = field(default_factory=Counter)  # filled as the batches are read

    def mask_of(self, at: int) -> int | None:
        """Astropy can keep a column's mask in a second column, and leave values under it."""
        return self._positions.get(f"{self.names[at]}.mask")

    def equinox(self, ra: int, layout: Layout) -> str | None:
        return equinox_of(self.path, layout, self.names[ra], self.frames.get(ra, ""), self.frame)

    def require_equal_lengths(self, positions: Iterable[int]) -> None:
        rows = {self.lengths[at]: self.names[at] for at in positions} if self.lengths else {}
        if len(rows) > 1:
            counts = " and ".join(f"`{name}` has {count:,}" for count, name in rows.items())
            raise InputError(f"{self.path}: its arrays differ in their rows: {counts}. Give each one row to an object.")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}


class Choice(NamedTuple):
    """One of a file's tables, which is opened only if it is needed."""

    name: str
    open: Callable[[], RawTable]


def batch_rows(cells_in_row: float, cells: int = 2**20) -> int:
    return max(1, min(2**15, int(cells // max(1, cells_in_row))))


def text_array(path: Path, cells: Sequence[str], lines: Sequence[int]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError as error:
        line = lines[cells.index(error.object)]
        raise InputError(f"{path}, line {line:,}: not UTF-8 text. Save the file as UTF-8.") from None


def without(cells: pa.Array, token: str | None, *, numeric: bool = False) -> pa.Array:
    """Nulls in place of what a file declares to mean null, however a number spells it (F18)."""
    if not token or not (token := token.strip()):
        return cells
    text = pc.ascii_trim_whitespace(cells)
    is_null = pc.equal(text, token.encode(errors="replace").decode())
    if numeric and DECIMAL.fullmatch(token):
        values = pc.if_else(pc.match_substring_regex(text, f"^{DECIMAL.pattern}$"), text, NULL).cast(pa.float64())
        is_equal = pc.is_in(pc.add(values, 0.0), pa.array([own + 0.0 for own in spellings_of((float(token),))]))
        if token.lstrip("+-").isdecimal() and abs(int(token)) >= 2**24:  # whose neighbours a float would take for it
            is_whole = pc.match_substring_regex(text, "^[+-]?[0-9]+$")
            is_equal = pc.if_else(is_whole, pc.match_substring_regex(text, _any_spelling(int(token))), is_equal)
        is_null = pc.or_(is_null, is_equal)
    return pc.if_else(is_null, NULL, cells)


def _any_spelling(integer: int) -> str:
    return f"^{'-' if integer < 0 else '[+]?'}0*{abs(integer)}$"


def elements_of(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The offsets and elements of lists, or of text that lists numbers between spaces, commas or brackets."""
    if not is_list(cells.type):
        spaced = pc.ascii_trim_whitespace(pc.replace_substring_regex(cells, r"[][,]", " "))
        cells = pc.ascii_split_whitespace(pc.if_else(pc.equal(spaced, ""), NULL, spaced))
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    return pa.array(np.append(0, np.cumsum(lengths)), pa.int32()), cells.flatten()


def is_vector(dtype: np.dtype[Any], shape: Sequence[int]) -> bool:
    """`shape` is that of one cell."""
    return dtype.kind in "biuf" and math.prod(shape) > 1


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """A column whose first axis is the rows. Raises TypeError for what is no text, number or vector of numbers."""
    missing, size = getattr(values, "mask", None), math.prod(values.shape[1:])
    values = np.asarray(values)
    if values.dtype.kind == "O" and size == 1:  # of varying length
        cells = [_native(np.asarray(cell)) if isinstance(cell, np.ndarray) else cell for cell in values.reshape(-1)]
        return pa.array(cells)
    is_number = values.dtype.kind in "biuf" and values.dtype.itemsize <= 8
    if not size or not (is_number or (values.dtype.kind in "SU" and size == 1)):
        raise TypeError(f"cells of type {values.dtype} and shape {values.shape[1:]}")
    flat = pa.array(
        _native(values), mask=np.array(missing).reshape(-1) if missing is not None and missing.any() else None
    )
    return flat if size == 1 else pa.FixedSizeListArray.from_arrays(flat, size)


def _native(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("=")).reshape(-1)


def array_batches(path: Path, names: Sequence[str], blocks: Iterable[Sequence[Any]]) -> Iterator[Batch]:
    """Each block has an array of Arrow or NumPy, perhaps masked, for each name."""
    done = 0
    for block in blocks:
        columns = []
        for name, values in zip(names, block, strict=True):
            try:
                columns.append(values if isinstance(values, pa.Array) else from_numpy(values))
            except TypeError as error:
                raise InputError(f"{path}, column `{name}`: holds {error}. Save it as numbers or text.") from None
        yield Batch(range(done + 1, done + len(block[0]) + 1), columns)
        done += len(block[0])


def csv_rows(cells: pa.Table | pa.RecordBatch) -> bytes:
    """No header, and no quotes unless some cell needs them: Arrow would quote all text, which is slower to read."""

    def written(quoting: str) -> bytes:
        sink = pa.BufferOutputStream()
        write_csv(cells, sink, WriteOptions(include_header=False, quoting_style=quoting))
        return bytes(sink.getvalue())

    try:
        bare = written("none")
    except pa.ArrowInvalid:
        return written("needed")
    return written("needed") if bare.startswith(b"#") or b"\n#" in bare else bare  # which would pass for a comment


def with_tabledata(header: bytes, rows: Iterable[Iterable[str]]) -> bytes:
    """A VOTable with no rows, given these rows of escaped cells.

    Astropy 8.0 would overrun its buffer on any row of exactly 256 bytes, and takes ten times as long over the rows.
    """
    lines = "".join(f"<TR><TD>{'</TD><TD>'.join(row)}</TD></TR>\n" for row in rows)
    return header.replace(b"</TABLE>", f"<DATA><TABLEDATA>\n{lines}</TABLEDATA></DATA></TABLE>".encode())
