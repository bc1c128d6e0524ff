"""Rows whose cells stay as they were stored until a column is asked for (I5)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from viewrank.arrays import Flags, Floats, Ints
from viewrank.errors import InputError
from viewrank.io.layout import Conventions, Layout
from viewrank.io.parts import Part

CLEAN_BY_IMPORT = "or clean the file with `viewrank import DATA DIR`."
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


@dataclass(frozen=True)
class Opened:
    """One part, and how its cells are to be read."""

    part: Part
    rows_before: int
    titles: dict[str, str]  # each column's name as this file spells it
    layout: Layout
    conventions: Conventions


@dataclass(frozen=True)
class Rows:
    file: Opened
    numbered: Ints  # from 1, straight through a catalogue's parts
    cells: pa.RecordBatch

    def __len__(self) -> int:
        return len(self.numbered)

    def take(self, indices: Ints, columns: Sequence[str] | None = None) -> "Rows":
        cells = self.cells if columns is None else self.cells.select(columns)
        return replace(self, numbered=self.numbered[indices], cells=cells.take(indices))

    def place(self, index: int, name: str) -> str:
        part, title = self.file.part, self.file.titles.get(name, name)
        row = int(self.numbered[index]) - self.file.rows_before
        return f"{part.source(title)}, {part.place(row, title)}, column `{title}`"

    def text(self, name: str) -> pa.Array:
        stripped = self.spelling(name)
        is_null = pc.is_in(pc.ascii_lower(stripped), pa.array(self.file.conventions.null_tokens))
        return pc.if_else(is_null, pa.scalar(None, pa.string()), stripped)

    def spelling(self, name: str) -> pa.Array:
        """The cells as stripped text, null tokens and all."""
        if name not in self.file.titles:
            return pa.nulls(len(self), pa.string())
        try:
            return pc.ascii_trim_whitespace(self.cells[name].cast(pa.string()))
        except pa.ArrowException:
            raise InputError(
                f"{self.file.part.source()}, column `{self.file.titles[name]}`: "
                "it does not hold UTF-8 text or single values. "
                "Save the file as UTF-8, with one value in each cell."
            ) from None

    def numbers(self, name: str, missing_values: Sequence[float] | None = None) -> Floats:
        """NaN for a null."""
        try:
            parsed = self.cells[name].cast(pa.float64(), safe=False)
        except pa.ArrowException:  # padding or a null token, unless it is a real fault
            parsed = self._parse_text(name)
        values: Floats = parsed.to_numpy(zero_copy_only=False, writable=True)
        values[np.isinf(values)] = np.nan
        for sentinel in self.file.layout.missing_values if missing_values is None else missing_values:
            values[values == sentinel] = np.nan
        return values

    def position(self, longitude: str, latitude: str) -> tuple[Floats, Floats]:
        return self.angles(longitude, 360), self.angles(latitude, 90)

    def angles(self, name: str, limit: int) -> Floats:
        values = self.numbers(name)
        self.refuse(np.abs(values) > limit, name, f"is outside -{limit} to {limit}. Give decimal degrees.")
        return values

    def categories(self, name: str) -> tuple[list[str | None], Ints]:
        """The few distinct values, and which of them each row has."""
        encoded = pc.dictionary_encode(self.text(name), null_encoding="encode")
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def refuse(self, faulty: Flags, name: str, complaint: str) -> None:
        if faulty.any():
            index = int(faulty.argmax())
            value = self.spelling(name)[index].as_py()
            raise InputError(f"{self.place(index, name)}: {repr(value) if value else 'the empty cell'} {complaint}")

    def _parse_text(self, name: str) -> pa.Array:
        text = self.text(name)
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            faulty = ~as_flags(pc.match_substring_regex(text, _NUMBER, ignore_case=True).fill_null(True))
            repeats = as_flags(pc.equal(pc.ascii_lower(text), self.file.titles[name].strip().lower()).fill_null(False))
            self.refuse(repeats, name, f"repeats the header. Delete that row, {CLEAN_BY_IMPORT}")
            self.refuse(faulty, name, "is not a number. Write it with a decimal point, or leave the cell empty.")
            raise


def as_flags(booleans: pa.Array) -> Flags:
    flags: Flags = booleans.to_numpy(zero_copy_only=False)
    return flags


class Gathered:
    """Rows kept from many batches, in the order `order` gives. Cells are converted when they are asked for."""

    def __init__(self, batches: Sequence[Rows], order: Ints | slice = slice(None)) -> None:
        self._batches, self._order = batches, order

    def collect(self, read: Callable[[Rows], NDArray[Any]], dtype: type = float) -> NDArray[Any]:
        return np.concatenate([np.empty(0, dtype), *map(read, self._batches)])[self._order]

    @property
    def numbered(self) -> Ints:
        return self.collect(lambda rows: rows.numbered, int)

    def numbers(self, name: str) -> Floats:
        return self.collect(lambda rows: rows.numbers(name))

    def text(self, name: str) -> list[str | None]:
        cells: list[str | None] = self.collect(lambda rows: rows.text(name).to_numpy(False), object).tolist()
        return cells
