"""Rows whose cells stay as they were stored until a column is asked for, as text, numbers or keys (F8 to F11)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from viewrank.arrays import Flags, Floats, Ints
from viewrank.errors import InputError
from viewrank.io.layout import Conventions, Layout
from viewrank.io.notation import DECIMAL, spellings_of
from viewrank.io.parts import Part

CLEAN_BY_IMPORT = "or clean the file with `viewrank import DATA DIR`."
NOT_TEXT = "it does not hold UTF-8 text or single values. Save the file as UTF-8, with one value in each cell."
LOST_DIGITS = "is a float that may have lost digits, so it cannot serve as a key. Save keys as integers or text."
_NUMBER = rf"^({DECIMAL.pattern}|[+-]?(inf|infinity|nan(\([0-9a-z_]*\))?))$"
_WHOLE_AS_FLOAT = r"^-?((0|[1-9][0-9]*)\.0*|[1-9](\.[0-9]+[eE]\+?|[eE]\+)[0-9]{1,2})$"
_EXACT_BITS = {16: 11, 32: 24, 64: 53}  # of a float of each width
NULL = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Opened:
    """One part, and how its cells are to be read."""

    part: Part
    rows_before: int
    titles: dict[str, str]  # each column's name as this file spells it
    size_of: Callable[[str], int | None]  # a vector's elements; None for a scalar
    layout: Layout
    conventions: Conventions


@dataclass(frozen=True)
class Rows:
    file: Opened
    numbered: Ints  # from 1, straight through a catalogue's parts
    cells: pa.RecordBatch

    def __len__(self) -> int:
        return len(self.numbered)

    def take(self, indices: Ints, columns: Sequence[str] | None = None) -> Rows:
        cells = self.cells if columns is None else self.cells.select(columns)
        return replace(self, numbered=self.numbered[indices], cells=cells.take(indices))

    def place(self, index: int, name: str) -> str:
        part, title = self.file.part, self.file.titles.get(name, name)
        row = int(self.numbered[index]) - self.file.rows_before
        return f"{part.source(title)}, {part.place(row, title)}, column `{title}`"

    def spelling(self, name: str) -> pa.Array:
        """The cells as stripped text, null tokens and all."""
        if name not in self.file.titles:
            return pa.nulls(len(self), pa.string())
        cells = self.cells[name]
        try:
            return as_text(cells)
        except pa.ArrowException:
            if is_list(cells.type):
                raise self._misused(name, "holds vectors, where single values are needed") from None
            first = next((at for at in range(len(cells)) if not _is_text(cells.slice(at, 1))), 0)
            raise InputError(f"{self.place(first, name)}: {NOT_TEXT}") from None

    def text(self, name: str) -> pa.Array:
        return _unless_among(self.spelling(name), self.file.conventions.null_tokens)

    def keys(self, name: str) -> pa.Array:
        """Text in which a whole number has one spelling, however it was stored or written."""
        cells = self.cells[name]
        if pa.types.is_integer(cells.type):
            return cells.cast(pa.string())
        if pa.types.is_floating(cells.type):
            keys, lost = keys_of_floats(cells)
        else:
            keys, lost = _keys_of_text(_unless_among(self.spelling(name), self.file.conventions.no_values))
        self.refuse(lost, name, LOST_DIGITS)
        return keys

    def numbers(self, name: str, missing_values: Sequence[float] | None = None) -> Floats:
        """NaN for a null."""
        cells = self.cells[name]
        try:
            is_direct = is_numeric(cells.type) or pa.types.is_binary(cells.type)
            parsed = cells.cast(pa.float64(), safe=False) if is_direct else self._parse_text(name)
        except pa.ArrowException:  # padding or a null token, unless it is a real fault
            parsed = self._parse_text(name)
        return self._without_missing(parsed, missing_values)

    def matrix(self, name: str, missing_values: Sequence[float] | None = None) -> Floats:
        """A row for each row, and a column for each element of a scalar or a vector."""
        size = self.file.size_of(name)
        return self._vectors(name, size, missing_values) if size else self.numbers(name, missing_values)[:, None]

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

    def _misused(self, name: str, complaint: str) -> InputError:
        title = self.file.titles[name]
        return InputError(f"{self.file.part.source(title)}, column `{title}`: {complaint}. Name another column.")

    def _parse_text(self, name: str) -> pa.Array:
        text = _unless_among(self.spelling(name), self.file.conventions.no_values)
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            text = booleans_as_digits(text)
        faulty = ~as_flags(pc.match_substring_regex(pc.ascii_lower(text), _NUMBER).fill_null(True))
        repeats = as_flags(pc.equal(pc.ascii_lower(text), self.file.titles[name].lower()).fill_null(False))
        self.refuse(repeats & faulty, name, f"repeats the header. Delete that row, {CLEAN_BY_IMPORT}")
        self.refuse(faulty, name, "is not a number. Write it with a decimal point, or leave the cell empty.")
        return text.cast(pa.float64())

    def _vectors(self, name: str, size: int, missing_values: Sequence[float] | None) -> Floats:
        cells = self.cells[name]
        if not is_list(cells.type) or not is_numeric(cells.type.value_type):
            raise self._misused(name, f"does not hold vectors of {size} numbers in every part")
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        if (odd := np.flatnonzero((lengths != size) & (lengths > 0))).size:
            raise InputError(
                f"{self.place(int(odd[0]), name)}: has {lengths[odd[0]]:,} elements, but the first cell has {size:,}. "
                "Give every vector the same length."
            )
        present = self._without_missing(cells.flatten().cast(pa.float64(), safe=False), missing_values)
        if lengths.all():
            return present.reshape(-1, size)
        values = np.full((len(self), size), np.nan)
        values[lengths > 0] = present.reshape(-1, size)
        return values

    def _without_missing(self, parsed: pa.Array, listed: Sequence[float] | None) -> Floats:
        values: Floats = parsed.to_numpy(zero_copy_only=False, writable=True)
        missing = missing_spellings(self.file.layout.missing_values if listed is None else listed)
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        for value in (-np.inf, np.inf, *missing):
            if low <= value <= high:  # which spares most columns every comparison
                values[values == value] = np.nan
        return values


def missing_spellings(listed: Sequence[float]) -> list[float]:
    """The doubles that these missing values may have become, in a float32 column or on the way from one."""
    return sorted(spellings_of(tuple(listed)))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_numeric(kind: pa.DataType) -> bool:
    return any(
        test(kind) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
    )


def as_flags(booleans: pa.Array) -> Flags:
    flags: Flags = booleans.to_numpy(zero_copy_only=False)
    return flags


def as_text(cells: pa.Array) -> pa.Array:
    widened = cells.cast(pa.float64()) if pa.types.is_float16(cells.type) else cells
    return pc.ascii_trim_whitespace(widened.cast(pa.string()))


def concatenated(pieces: Sequence[pa.Array]) -> pa.Array:
    """Text, of which there may be no piece."""
    return pa.chunked_array(pieces, pa.string()).combine_chunks()


def booleans_as_digits(text: pa.Array) -> pa.Array:
    return pc.coalesce(pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"])).cast(pa.string()), text)


def keys_of_floats(cells: pa.Array) -> tuple[pa.Array, Flags]:
    """And which of them are too large for their width to have kept every digit."""
    values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    finite = np.isfinite(values)
    lost = finite & (np.abs(values) >= 2.0 ** _EXACT_BITS[cells.type.bit_width])
    whole = finite & ~lost & (values == np.floor(values))
    digits = pa.array(np.where(whole, values, 0).astype(np.int64), mask=~finite).cast(pa.string())
    return pc.if_else(whole | ~finite, digits, as_text(cells)), lost


def _keys_of_text(text: pa.Array) -> tuple[pa.Array, Flags]:
    as_floats = pc.match_substring_regex(text, _WHOLE_AS_FLOAT).fill_null(False)
    lost = np.zeros(len(text), bool)
    if not as_floats.true_count:
        return text, lost
    keys = [_key_of_float_text(cell) for cell in text.filter(as_floats).to_pylist()]
    lost[as_flags(as_floats)] = [key is None for key in keys]
    return pc.replace_with_mask(text, as_floats, pa.array(keys, pa.string())), lost


def _key_of_float_text(cell: str) -> str | None:
    """None if digits may be lost. R writes 12000000 as 1.2e+07, whereas a spreadsheet rounds to six digits.

    >>> [_key_of_float_text(cell) for cell in ("12.0", "1.2e+07", "9.31684428e8", "9.31684E+11", "1.25e+01")]
    ['12', '12000000', '931684428', None, '1.25e+01']
    """
    value = Decimal(cell)
    if value != int(value):
        return cell
    _, digits, implied_zeros = value.as_tuple()
    return None if abs(int(value)) >= 2**53 or (len(digits) > 4 and int(implied_zeros) > 0) else str(int(value))


def _unless_among(text: pa.Array, tokens: Sequence[str]) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(tokens)), NULL, text)


def _is_text(cells: pa.Array) -> bool:
    try:
        as_text(cells)
    except pa.ArrowException:
        return False
    return True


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
