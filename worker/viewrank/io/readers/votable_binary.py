"""The BINARY and BINARY2 rows of a VOTable (IVOA VOTable 1.4, sections 5.3 and 5.4), decoded as they arrive.

Astropy holds the whole stream several times over, and silently drops a last row that is cut off.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa

_NUMBERS = {"unsignedByte": "B", "short": "h", "int": "i", "long": "q", "float": "f", "double": "d"}
_BITS = {"bit": 1, "boolean": 8, "char": 8, "unicodeChar": 16, "floatComplex": 64, "doubleComplex": 128} | {
    name: 8 * struct.calcsize(f">{code}") for name, code in _NUMBERS.items()
}
_ENCODINGS = {"char": "utf-8", "unicodeChar": "utf-16-be", "boolean": "ascii"}


@dataclass(frozen=True)
class _Run:
    """Fields of fixed size and then, unless `item_bits` is 0, one whose length comes before it."""

    fixed: struct.Struct
    item_bits: int = 0
    is_wanted: bool = False


class RowDecoder:
    """Raises ValueError for what the standard does not allow."""

    def __init__(self, fields: Sequence[Element], positions: Sequence[int], *, has_null_flags: bool) -> None:
        self._fields, self._positions = fields, positions
        self._runs = _runs(fields, set(positions), math.ceil(len(fields) / 8) * has_null_flags)
        self.unread = b""

    def decode(self, fresh: bytes) -> tuple[int, list[pa.Array]]:
        """How many rows these bytes complete, and their columns as text."""
        rows = self._whole_rows(self.unread + fresh)
        if not rows:
            return 0, []
        flags, *columns = zip(*rows, strict=True)
        stored = dict(zip(sorted(self._positions), columns, strict=True))
        return len(rows), [_as_text(_unless_flagged(stored[at], flags, at), self._fields[at]) for at in self._positions]

    def _whole_rows(self, stream: bytes) -> list[list[Any]]:
        rows, end = [], 0
        try:
            while True:
                start, row = end, list[Any]()
                for run in self._runs:
                    row += run.fixed.unpack_from(stream, end)
                    end += run.fixed.size
                    if run.item_bits:
                        first, end = end, end + (row.pop() * run.item_bits + 7) // 8
                        if run.is_wanted:
                            row.append(stream[first:end])
                rows.append(row)
        except struct.error:  # the rest of this row is still to come
            pass
        self.unread = stream[start:]
        return rows


def _runs(fields: Sequence[Element], wanted: set[int], flag_bytes: int) -> list[_Run]:
    """The last run is of fixed size, if only of no bytes, so unpacking it shows that the row is whole."""
    runs, codes = [], f">{flag_bytes}s"
    for at, field in enumerate(fields):
        datatype, size = field.get("datatype", ""), field.get("arraysize", "1")
        if datatype not in _BITS or ("*" in size and "x" in size):
            raise ValueError(f"field {field.get('name')} is {datatype}[{size}]; save the table as TABLEDATA")
        if "*" in size:
            runs.append(_Run(struct.Struct(codes + "I"), _BITS[datatype], at in wanted))
            codes = ">"
        elif at in wanted and size == "1" and datatype in _NUMBERS:
            codes += _NUMBERS[datatype]
        else:
            length = math.ceil(math.prod(map(int, size.split("x"))) * _BITS[datatype] / 8)
            codes += f"{length}{'s' if at in wanted else 'x'}"
    if not runs and not struct.calcsize(codes):
        raise ValueError("its rows have no fields")
    return [*runs, _Run(struct.Struct(codes))]


def _unless_flagged(cells: Sequence[Any], flags: Sequence[bytes], at: int) -> Sequence[Any]:
    byte, bit = at // 8, 0x80 >> at % 8
    if not any(own and own[byte] & bit for own in set(flags)):
        return cells
    return [None if own[byte] & bit else cell for cell, own in zip(cells, flags, strict=True)]


def _as_text(cells: Sequence[Any], field: Element) -> pa.Array:
    datatype, is_single = field.get("datatype", ""), field.get("arraysize", "1") == "1"
    if is_single and datatype in _NUMBERS:
        kind = {"float": pa.float32(), "double": pa.float64()}.get(datatype, pa.int64())
        return pa.array(cells, kind, from_pandas=True).cast(pa.string())  # from_pandas only means "NaN is null"
    return pa.array([None if cell is None else _spelt(cell, datatype, is_single) for cell in cells], pa.string())


def _spelt(cell: bytes, datatype: str, is_single: bool) -> str:
    if datatype in _ENCODINGS:
        return cell.decode(_ENCODINGS[datatype]).partition("\0")[0]
    return str(int(any(cell))) if datatype == "bit" and is_single else f"(array of {datatype})"
