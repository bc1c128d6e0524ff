"""What the cells of an input mean (I5; F8 to F11). A column is converted only when it is asked for."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..spec.columns import Columns
from ..spec.protocol import FULL_CIRCLE
from ..spec.values import WHITE_SPACE

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Texts = NDArray[Any]  # of str, or None for null
POLE = 90
EXACT_BITS = {16: 11, 32: 24, 64: 53}  # a float of this width holds every whole number below 2 to this power
DECIMAL = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?"
NOT_FINITE = r"[+-]?(inf|infinity|nan(\([0-9a-z_]*\))?)"
KEY_WITH_POINT = r"-?(0|[1-9][0-9]*)\.0*"
KEY_WITH_EXPONENT = r"-?[1-9](\.[0-9]+[eE]\+?|[eE]\+)[0-9]{1,2}"


@dataclass(frozen=True)
class Cells:
    """Some rows of one input file, as they were written."""

    file: str
    columns: Mapping[str, pa.Array]
    rows: Ints  # their numbers (I6, F3)
    rules: Columns
    missing_values: list[float]
    picked: Ints | None = None  # where those rows are in `columns`, if they are not all of them

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: Ints) -> Cells:
        return replace(self, rows=self.rows[indices], picked=indices if self.picked is None else self.picked[indices])

    def where(self, keep: Bools) -> Cells:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def _raw(self, name: str) -> pa.Array:
        return self.columns[name] if self.picked is None else self.columns[name].take(self.picked)

    def stripped(self, name: str) -> pa.Array:
        try:
            text = as_text(self._raw(name))
            text.validate(full=True)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise self._error("F8", name, "has a cell that is not UTF-8 text") from error
        return pc.ascii_trim(text, WHITE_SPACE)

    def text(self, name: str) -> pa.Array:
        return without(self.stripped(name), self.rules.null_tokens)

    def texts(self, name: str) -> Texts:
        return np.asarray(self.text(name).to_numpy(zero_copy_only=False))

    def numbers(self, name: str) -> Floats:
        """Doubles, with NaN for null."""
        cells = self._raw(name)
        is_stored = is_number(cells.type) and (self.rules.version > 1 or cells.type != pa.bool_())
        return self._present(widened(cells if is_stored else self._parse(name, cells)))

    def _present(self, values: Floats) -> Floats:
        absent, declared = ~np.isfinite(values), self.missing_values
        if declared and self.rules.version > 1:
            absent |= is_missing(values, declared)
        elif declared:
            absent |= np.isin(values, declared)
        return np.where(absent, np.nan, values) if absent.any() else values

    def _parse(self, name: str, cells: pa.Array) -> pa.Array:
        # Most cells need no cleaning, which would cost more than the conversion.
        doubles = self._as_doubles(cells) if cells.type == pa.string() else None
        if doubles is None:
            doubles = self._as_doubles(self._number_text(name))
        if doubles is None:
            raise self._error("F9" if self.rules.version > 1 else "I5", name, "has a cell that is not a number")
        return doubles

    def _number_text(self, name: str) -> pa.Array:
        if self.rules.version == 1:
            return self.text(name)
        text = pc.ascii_lower(without(self.text(name), self.rules.placeholders))
        return pc.if_else(pc.equal(text, "true"), "1", pc.if_else(pc.equal(text, "false"), "0", text))

    def _as_doubles(self, text: pa.Array) -> pa.Array | None:
        """Arrow takes just the forms of F9 for numbers. I5 has them all but the spellings of NaN."""
        with suppress(pa.ArrowInvalid):
            doubles = text.cast(pa.float64())
            if self.rules.version > 1 or not pc.is_nan(doubles).true_count:
                return doubles
        return None

    def no_number(self, name: str) -> Bools:
        """Where F9 would read the text as null."""
        text = without(self.text(name), self.rules.placeholders)
        return is_null(text) | np.isinf(lenient_doubles(text)) | matches(text, f"(?i){NOT_FINITE}")

    def vectors(self, name: str, size: int) -> Floats:
        """Rows by elements, with NaN for null."""
        cells, values = self._raw(name), np.full((len(self), size), np.nan)
        if cells.type != pa.null():
            sizes = vector_sizes(cells, f"{self.file}: {name}")
            self.refuse((sizes != 0) & (sizes != size), "F10", f"{name} does not have {size} elements")
            values[sizes > 0] = widened(cells.flatten()).reshape(-1, size)
        return self._present(values)

    def keys(self, name: str) -> pa.Array:
        """Text, in which a whole number that was written as a float has become its digits (F11)."""
        cells, text = self._raw(name), without(self.text(name), self.rules.placeholders)
        if pa.types.is_floating(cells.type):
            values = widened(cells)
            too_large = np.isfinite(values) & (np.abs(values) >= 2.0 ** EXACT_BITS[cells.type.bit_width])
            self.refuse(too_large, "F11", f"{name} is a float that may have lost digits")
            is_whole = np.isfinite(values) & (values == np.floor(values))
            digits = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
            return pc.if_else(is_whole, digits, pc.if_else(np.isfinite(values), text, None))
        as_float = matches(text, f"{KEY_WITH_POINT}|{KEY_WITH_EXPONENT}")
        keys = [self._key(name, key) for key in text.filter(as_float).to_pylist()]
        return pc.replace_with_mask(text, pa.array(as_float), pa.array(keys, pa.string()))

    def _key(self, name: str, text: str) -> str:
        value = Decimal(text)
        if value != int(value):
            return text
        rounded = re.search(r"\.([0-9]{4,})[eE]\+?([0-9]+)", text)
        if abs(value) >= 2 ** EXACT_BITS[64] or (rounded and int(rounded[2]) > len(rounded[1])):
            raise self._error("F11", name, f"has {text}, a float that may have lost digits")
        return str(int(value))

    def position(self, longitude: str, latitude: str) -> tuple[Floats, Floats]:
        return self.angles(longitude, FULL_CIRCLE), self.angles(latitude, POLE)

    def angles(self, name: str, limit: float) -> Floats:
        values = self.numbers(name)
        clause = "F9" if self.rules.version > 1 else "I5"
        self.refuse(np.abs(values) > limit, clause, f"{name} is outside -{limit} to {limit}")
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

    def _error(self, clause: str, name: str, problem: str) -> InputError:
        span = f", in rows {self.rows.min()} to {self.rows.max()}" if len(self) else ""
        return InputError(clause, f"{self.file}: {name} {problem}{span}")


def is_missing(values: Floats, missing_values: Iterable[float]) -> Bools:
    """Where a value is one of F9's spellings of a missing value."""
    missing = np.zeros(values.shape, dtype=bool)
    for value in missing_values:
        with np.errstate(over="ignore", under="ignore"):
            single = np.float32(value)
            roundings = {float(single), float(str(single))}
        for spelling in {value} | (roundings - {0.0}):
            missing |= values == spelling
    return missing


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def vector_sizes(cells: pa.Array, what: str) -> Ints:
    """The number of elements in each cell, and 0 for a null."""
    if not (is_list(cells.type) and is_number(cells.type.value_type)):
        raise InputError("F10", f"{what} is not a vector of numbers")
    return np.asarray(pc.list_value_length(cells).fill_null(0), dtype=np.int64)


def as_text(cells: pa.Array) -> pa.Array:
    return (cells.cast(pa.float64()) if cells.type == pa.float16() else cells).cast(pa.string())


def widened(numbers: pa.Array) -> Floats:
    return np.asarray(numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def lenient_doubles(text: pa.Array) -> Floats:
    """The value of each text that is a number, and NaN for any other."""
    try:
        return widened(text)
    except pa.ArrowInvalid:
        return widened(pc.if_else(matches(text, f"(?i){DECIMAL}|{NOT_FINITE}"), text, None))


def matches(text: pa.Array, pattern: str) -> Bools:
    found = pc.match_substring_regex(text, f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False).to_numpy(zero_copy_only=False))


def without(text: pa.Array, tokens: list[str]) -> pa.Array:
    """The text, with null for each of the tokens in any case."""
    is_token = pc.is_in(pc.ascii_lower(text), pa.array(tokens, pa.string()))
    return pc.if_else(is_token, None, text) if is_token.true_count else text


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
