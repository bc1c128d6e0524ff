"""What the cells of an input mean (I5). A column is converted only when it is asked for."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..spec.columns import Columns
from ..spec.protocol import FULL_CIRCLE
from ..spec.single_table import WHITE_SPACE

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Texts = NDArray[Any]  # of str, or None for null
POLE = 90


@dataclass(frozen=True)
class Cells:
    """Some rows of one input file, as they were written."""

    file: str
    columns: Mapping[str, pa.Array]
    rows: Ints  # their numbers (I6)
    rules: Columns
    missing_values: list[float]
    picked: Ints | None = None  # where those rows are in `columns`, if they are not all of them

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: Ints) -> "Cells":
        return replace(self, rows=self.rows[indices], picked=indices if self.picked is None else self.picked[indices])

    def where(self, keep: Bools) -> "Cells":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def _raw(self, name: str) -> pa.Array:
        return self.columns[name] if self.picked is None else self.columns[name].take(self.picked)

    def stripped(self, name: str) -> pa.Array:
        return pc.ascii_trim(self._raw(name).cast(pa.string()), WHITE_SPACE)

    def text(self, name: str) -> pa.Array:
        cells = self.stripped(name)
        is_null = pc.is_in(pc.ascii_lower(cells), pa.array(self.rules.null_tokens))
        return pc.if_else(is_null, None, cells) if is_null.true_count else cells

    def texts(self, name: str) -> Texts:
        return np.asarray(self.text(name).to_numpy(zero_copy_only=False))

    def numbers(self, name: str) -> Floats:
        """Doubles, with NaN for null."""
        cells = self._raw(name)
        is_numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        doubles = cells.cast(pa.float64(), safe=False) if is_numeric else self._parse(name, cells)
        values: Floats = doubles.to_numpy(zero_copy_only=False)
        present = np.isfinite(values)
        for missing in self.missing_values:
            present &= values != missing
        return values if present.all() else np.where(present, values, np.nan)

    def _parse(self, name: str, cells: pa.Array) -> pa.Array:
        # Most cells need no cleaning, which would cost more than the conversion.
        doubles = _as_doubles(cells) if cells.type == pa.string() else None
        if doubles is None:
            doubles = _as_doubles(self.text(name))
        if doubles is None:
            span = f"rows {self.rows.min()} to {self.rows.max()}"
            raise InputError("I5", f"{self.file}: {name} has a cell that is not a number, in {span}")
        return doubles

    def position(self, longitude: str, latitude: str) -> tuple[Floats, Floats]:
        return self.angles(longitude, FULL_CIRCLE), self.angles(latitude, POLE)

    def angles(self, name: str, limit: float) -> Floats:
        values = self.numbers(name)
        self.refuse(np.abs(values) > limit, "I5", f"{name} is outside -{limit} to {limit}")
        return values

    def flags(self, name: str) -> tuple[Texts, Ints]:
        """The distinct flags, and each row's index into them."""
        encoded = self.text(name).dictionary_encode(null_encoding="encode")
        distinct = [
            self.rules.clean_flags if flags and re.fullmatch(r"0+(\.0*)?", flags) else flags
            for flags in encoded.dictionary.to_pylist()
        ]
        return np.array(distinct, dtype=object), encoded.indices.to_numpy()

    def row_flags(self, name: str) -> Texts:
        distinct, index = self.flags(name)
        return distinct[index]

    def refuse(self, bad: Bools, clause: str, problem: str) -> None:
        if bad.any():
            raise InputError(clause, f"{self.file}, row {self.rows[np.argmax(bad)]}: {problem}")


def is_clean(flags: Texts, bands: list[str], band: str) -> Bools:
    at = bands.index(band)
    return np.array([text is not None and len(text) == len(bands) and text[at] == "0" for text in flags], dtype=bool)


def is_null(text: pa.Array) -> Bools:
    return np.asarray(text.is_null().to_numpy(zero_copy_only=False))


def refuse_repeats(names: pa.Array | pa.ChunkedArray, clause: str, what: str) -> None:
    counts = names.drop_null().value_counts()
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(repeated):
        raise InputError(clause, f"the {what} {repeated[0].as_py()!r} is repeated")


def _as_doubles(text: pa.Array) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        doubles = text.cast(pa.float64())
        if not pc.is_nan(doubles).true_count:  # Arrow takes `-nan` and `nan(1)` for numbers, and I5 does not
            return doubles
    return None
