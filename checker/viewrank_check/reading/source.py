"""One table of a file, in the same form whatever its format, and what its metadata say (F18 to F20)."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError, is_out_of_memory

BLOCK_BYTES = 2**20
BLOCK_ROWS = 2**14
BLOCK_CELLS = 2**19
FRAME_WORDS = re.compile("coosys|radesys|equinox|frame:", re.IGNORECASE)

Opener = Callable[[], IO[bytes]]
Blocks = Iterator[list[pa.Array]]


class TooLarge(Exception):
    """Reading an original would take this many more bytes of memory, which are not to be had."""

    def __init__(self, extra_bytes: int) -> None:
        self.extra_bytes = extra_bytes


@dataclass
class Field:
    name: str
    unit: str = ""
    null: str | None = None  # the declared null
    numeric: bool = False  # whether the file declares it so
    integer: bool = False
    frame: str = ""  # F20's first statement
    tolerance: float = 0.0  # of a column that was worked out from sexagesimal ones


@dataclass
class Source:
    fields: list[Field]
    read: Callable[[Sequence[int]], Blocks]  # the columns at these places, a block of rows at a time
    frame: str = ""  # F20's third statement
    facts: dict[str, Any] = field(default_factory=dict)  # what a record of it must say (F14)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.fields]


@contextmanager
def library_errors() -> Iterator[None]:
    """For calls into a library that raises errors of any class on bad bytes."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | ImportError | TooLarge) or is_out_of_memory(error):
            raise
        raise ValueError(f"{type(error).__name__}: {error}") from error


def rows_per_block(cells_per_row: int) -> int:
    return max(1, min(BLOCK_ROWS, BLOCK_CELLS // max(1, cells_per_row)))


def held(cells: pa.Array) -> pa.Array:
    """The cells in the type that theirs holds, with binary as text (F8). The text may not be UTF-8."""
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        return held(cells.storage)
    if pa.types.is_dictionary(kind):
        return held(cells.dictionary).take(cells.indices)
    texts = (pa.binary(), pa.large_binary(), pa.binary_view(), pa.large_string(), pa.string_view())
    if kind in texts or pa.types.is_fixed_size_binary(kind):
        return cells.cast(pa.binary()).view(pa.string())
    return cells


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    """Bytes that were not UTF-8 go back to what they were, since they matter only where they are used."""
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        return held(pa.array([text and text.encode(errors="surrogateescape") for text in texts], pa.binary()))


def from_array(values: NDArray[Any], nulls: NDArray[np.bool_] | None = None) -> pa.Array:
    """A column whose first axis is the rows: a scalar with one element to a row, and otherwise a vector (F4)."""
    kind, size = values.dtype.kind, int(np.prod(values.shape[1:]))
    flat, mask = values.reshape(-1), None if nulls is None else nulls.reshape(-1)
    if kind in "SUO" and size == 1:
        texts = [text.encode(errors="surrogatepass") if isinstance(text, str) else text for text in flat.tolist()]
        return held(pa.array(texts, pa.binary(), mask=mask))
    if kind not in "biuf" or values.dtype.itemsize > np.dtype(float).itemsize:
        raise ValueError(f"a column of the type {values.dtype} and the shape {values.shape[1:]} cannot be read")
    elements = pa.array(flat.astype(flat.dtype.newbyteorder("=")), mask=mask)
    return elements if size == 1 else pa.ListArray.from_arrays(np.arange(len(values) + 1) * size, elements)


def from_vectors(vectors: Sequence[Any]) -> pa.Array:
    return pa.array([np.asarray(vector, dtype=float) for vector in vectors], pa.list_(pa.float64()))


def frame_lines(lines: Iterable[str]) -> str:
    return "\n".join(filter(FRAME_WORDS.search, lines))


def yaml_columns(lines: list[str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Astropy's YAML and its columns. This loader builds only texts, lists and mappings, whatever the tags say."""
    import yaml  # type: ignore[import-untyped]

    with library_errors():
        document = dict(yaml.load("\n".join(lines), yaml.BaseLoader))
        return document, [dict(column, name=str(column["name"])) for column in document.get("datatype", [])]


def describe_from_yaml(source: Source, lines: list[str]) -> None:
    units = {column["name"]: str(column.get("unit", "")) for column in yaml_columns(lines)[1]}
    for column in source.fields:
        column.unit = column.unit or units.get(column.name, "")
    source.frame += "\n" + frame_lines(lines)


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def frame_statement(system: object, equinox: object) -> str:
    return f"{system or ''} equinox {equinox}" if equinox else str(system or "")


def coosys_statement(coosys: Element) -> str:
    return frame_statement(coosys.get("system"), coosys.get("equinox"))
