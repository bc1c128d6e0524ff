"""What a copy's cells must be, given the original's (F18, F19, F21)."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..reading.cells import (
    POLE,
    Bools,
    Cells,
    Floats,
    as_text,
    is_list,
    is_missing,
    is_null,
    is_number,
    lenient_doubles,
    matches,
    vector_sizes,
    widened,
    without,
)
from ..reading.source import Field
from ..reading.units import Conversion
from ..spec.columns import Column, Columns
from ..spec.protocol import FULL_CIRCLE
from ..spec.values import WHITE_SPACE
from .numbers import ANGLE_TOLERANCE, in_plain_notation, sexagesimal_degrees, to_icrs

CONVERSION_TOLERANCE = 1e-12  # of a number's size


@dataclass
class Scalars:
    """Each cell must be its number, within its tolerance; or, where that is NaN, its text."""

    text: pa.Array
    numbers: Floats
    tolerance: Floats
    as_written: pa.Array  # which will do as well, where the text is no number
    null_tokens: list[str]

    def agree(self, copy: pa.Array) -> Bools:
        if pa.types.is_nested(copy.type):
            return np.zeros(len(copy), dtype=bool)
        text, by_value = stripped_text(copy, self.null_tokens), ~np.isnan(self.numbers)
        same = _equal(text, self.text)
        if not same.all():
            same |= _equal(text, self.as_written) & np.isnan(lenient_doubles(self.text))
        if not by_value.any():
            return same
        found = widened(copy) if is_number(copy.type) else lenient_doubles(text)
        gap = np.abs(found - self.numbers)
        gap = np.where(self.tolerance == ANGLE_TOLERANCE, np.minimum(gap, np.abs(gap - FULL_CIRCLE)), gap)
        return np.where(by_value, (found == self.numbers) | (gap <= self.tolerance), same)

    def values(self) -> Floats:
        return np.where(np.isnan(self.numbers), lenient_doubles(self.text), self.numbers)

    def shown(self, row: int) -> object:
        return shown(self.text, row) if np.isnan(self.numbers[row]) else float(self.numbers[row])


@dataclass
class Vectors:
    elements: Floats  # rows by the greatest size, with NaN for null
    sizes: Floats

    @classmethod
    def of(cls, cells: pa.Array) -> Vectors:
        sizes = vector_sizes(cells, "a column")
        filled = np.arange(sizes.max(initial=0)) < sizes[:, None]
        elements = np.full(filled.shape, np.nan)
        elements[filled] = widened(cells.flatten())
        return cls(elements, sizes.astype(float))

    def agree(self, copy: pa.Array) -> Bools:
        """A cell that is null in every element may be written either way (F10)."""
        if not (is_list(copy.type) and is_number(copy.type.value_type)):
            return np.zeros(len(copy), dtype=bool)
        other = Vectors.of(copy)
        width = max(self.elements.shape[1], other.elements.shape[1])
        ours, theirs = (_padded(vectors.elements, width) for vectors in (self, other))
        equal = ((ours == theirs) | (np.isnan(ours) & np.isnan(theirs))).all(axis=1)
        return np.asarray(equal & ((self.sizes == other.sizes) | (self.sizes * other.sizes == 0)))

    def shown(self, row: int) -> object:
        return str(self.elements[row].tolist())


@dataclass(frozen=True)
class CopyRule:
    """How one wanted column of an original becomes a column of the copy."""

    field: Field
    column: Column
    unit: Conversion
    rules: Columns
    missing_values: list[float]
    decimal_comma: bool
    widens: bool  # whether a float32 number is widened, as it would be in place

    def expected(self, cells: pa.Array, mask: pa.Array | None) -> Scalars | Vectors:
        if self.column.kind == "unread":
            return self._scalars(pa.nulls(len(cells), pa.string()))
        if is_list(cells.type):
            return self._vectors(cells, mask)
        if mask is not None:
            cells = pc.if_else(_is_set(mask), None, cells)
        if pa.types.is_floating(cells.type):
            expected = self._stored_floats(cells)
        else:
            expected = self._texts(stripped_text(cells, self.rules.null_tokens))
        if self.column.kind == "number":
            self._convert(expected)
        return expected

    def _scalars(self, text: pa.Array, as_written: pa.Array | None = None) -> Scalars:
        numbers, tolerance = np.full(len(text), np.nan), np.full(len(text), self.field.tolerance)
        return Scalars(text, numbers, tolerance, text if as_written is None else as_written, self.rules.null_tokens)

    def _vectors(self, cells: pa.Array, mask: pa.Array | None) -> Vectors:
        vectors = Vectors.of(cells)
        if mask is not None:
            width = vectors.elements.shape[1]
            vectors.elements[
                _padded(Vectors.of(mask).elements, width) == 1 if is_list(mask.type) else _is_set(mask)
            ] = np.nan
        if self.field.null:
            vectors.elements[is_missing(vectors.elements, lenient_doubles(pa.array([self.field.null])))] = np.nan
        return vectors

    def _stored_floats(self, cells: pa.Array) -> Scalars:
        cells = pc.if_else(self._is_declared_null(as_text(cells)), None, cells)
        if self.column.kind == "key":
            block = Cells("the original", {self.field.name: cells}, np.arange(len(cells)), self.rules, [])
            return self._scalars(block.keys(self.field.name))
        expected = self._scalars(pa.nulls(len(cells), pa.string()))
        is_shortest = cells.type == pa.float32() and not (self.widens and self.column.kind == "number")
        expected.numbers = widened(as_text(cells) if is_shortest else cells).copy()
        return expected

    def _texts(self, text: pa.Array) -> Scalars:
        text = pc.if_else(self._is_declared_null(text), None, text)
        if self.column.kind != "number":
            return self._scalars(text)
        plain = without(in_plain_notation(text, self.decimal_comma), self.rules.null_tokens)
        return self._scalars(plain, text)

    def _is_declared_null(self, text: pa.Array) -> Bools:
        null = (self.field.null or "").strip(WHITE_SPACE)
        if not null:
            return np.zeros(len(text), dtype=bool)
        found = _equal(text, pa.array([null] * len(text), pa.string()))
        [number] = lenient_doubles(pa.array([null]))
        if not self.field.numeric or np.isnan(number):
            return found
        alike = is_missing(lenient_doubles(in_plain_notation(text, False)), [number])
        integers = alike & matches(text, "[+-]?[0-9]+") & self.field.integer
        alike[integers] = [int(cell) == Decimal(null) for cell in text.filter(integers).to_pylist()]
        return found | alike

    def _convert(self, expected: Scalars) -> None:
        if not (self.unit.changes or self.column.axis):
            return
        values = expected.values()
        is_decimal = ~np.isnan(values) & ~is_missing(values, self.missing_values)
        if self.unit.sexagesimal_only and (is_decimal & np.isfinite(values)).any():
            raise InputError("F19", f"{self.field.name} is stated to be sexagesimal, and has a decimal")
        if self.unit.changes:
            with np.errstate(over="ignore"):
                converted = self.unit.factor * (10.0**values if self.unit.logarithm else values)[is_decimal]
            expected.numbers[is_decimal] = converted
            expected.tolerance[is_decimal] = CONVERSION_TOLERANCE * np.where(np.isinf(converted), 0, np.abs(converted))
        if self.column.axis:
            others = np.isnan(values) & ~is_null(expected.text)
            texts = (
                text.decode(errors="replace") for text in expected.text.filter(others).view(pa.binary()).to_pylist()
            )
            expected.numbers[others] = [
                sexagesimal_degrees(text, self.unit, self.column.axis == "ra") for text in texts
            ]
            expected.tolerance[others] = ANGLE_TOLERANCE


def precess(ra: Scalars, dec: Scalars, equinox: str) -> None:
    along, up = ra.values(), dec.values()
    rows = (np.abs(along) <= FULL_CIRCLE) & (np.abs(up) <= POLE)
    ra.numbers[rows], dec.numbers[rows] = to_icrs(along[rows], up[rows], equinox)
    ra.tolerance[rows] = dec.tolerance[rows] = ANGLE_TOLERANCE


def stripped_text(cells: pa.Array, null_tokens: list[str]) -> pa.Array:
    """A null token means to every reader what an empty cell does (F8), so the two are not told apart."""
    return without(pc.ascii_trim(as_text(cells), WHITE_SPACE), null_tokens)


def shown(cells: pa.Array, row: int) -> object:
    if cells.type == pa.string() and cells[row].is_valid:
        return cells.view(pa.binary())[row].as_py().decode(errors="backslashreplace")
    return str(cells[row].as_py()) if cells[row].is_valid else None


def _equal(first: pa.Array, second: pa.Array) -> Bools:
    equal = pc.equal(first, second).fill_null(False).to_numpy(zero_copy_only=False)
    return np.asarray(equal | (is_null(first) & is_null(second)))


def _is_set(mask: pa.Array) -> Bools:
    return matches(stripped_text(mask, []), "(?i)true|1")


def _padded(elements: Floats, width: int) -> Floats:
    return np.pad(elements, ((0, 0), (0, max(0, width - elements.shape[1]))), constant_values=np.nan)[:, :width]
