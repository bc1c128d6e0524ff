"""Finds numbers and words that stand for "no measurement" and were about to be taken at face value (L8, L9)."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from viewrank.arrays import Flags, Floats, Ints, count
from viewrank.cohort.lookup import Words
from viewrank.spec.table_study import Form, Value, plain_form

_SIZES = [10.0**a - 10.0**-b for a in range(1, 8) for b in range(8 - a)]
_NINES = np.array([*(-size for size in _SIZES), *(size for size in _SIZES if size > 9.95)], np.float32)
_LIMITS = [sign * size for size in (32767, 2.0**31, 2.0**63, float(np.finfo(np.float32).max)) for sign in (-1, 1)]
_POWERS = [*(-(10.0**k) for k in range(2, 39)), *(10.0**k for k in range(8, 39))]
_MARKERS = np.array([*_NINES, *_POWERS, *_LIMITS, -32768, 65535, 2.0**32], np.float32)
_MANY = 20  # distinct values, past which a column is taken for a measurement rather than a flag
_PILE = 5  # rows
_NO_VALUE = frozenset((
    "none", "null", "nan", "na", "nil", "nd", "nodata", "novalue", "nomatch", "notavailable", "notapplicable",
    "missing", "masked", "blank", "empty", "unknown", "unk", "undefined", "undef", "indef", "inf", "infinity",
    "unassigned", "unclassified", "unidentified", "unlabelled", "unlabeled", "tbd", "",
))  # fmt: skip


def suspect_numbers(values: Floats, real_values: Iterable[Value] = ()) -> dict[float, int]:
    """The values that look like fill values, with the rows that have each. `values` holds no NaN.

    >>> magnitudes, counts = np.linspace(15, 25, 50), np.arange(50.0) // 3
    >>> suspect_numbers(np.r_[magnitudes, 99, 0, 0]), suspect_numbers(np.r_[counts, np.zeros(99)])
    ({0.0: 2, 99.0: 1}, {})
    """
    if not _could_be_suspect(values):  # which spares most columns a sort
        return {}
    distinct, rows = np.unique(values, return_counts=True)
    is_marker = _among(distinct, _MARKERS)
    special = is_marker | (distinct == 0) | (distinct == -1)
    rest = _Ordinary(distinct[~special], rows[~special])
    found = dict(rest.lone_piles())
    for at in np.flatnonzero(special):
        value, pile = float(distinct[at]) + 0.0, int(rows[at])
        if is_marker[at]:
            suspect = rest.remote_from(value, pile) or (np.float32(value) in _NINES and rest.dwarfed_by(value, pile))
        elif value == 0:
            suspect = pile >= 2 and rest.far_from_zero()
        else:
            suspect = pile >= 2 and rest.stop_short_of_minus_one() and (not rest.whole() or pile > int(rows[at + 1]))
        if suspect:
            found[value] = pile
    real = [float(value) for value in real_values if not isinstance(value, str | bool)]
    return {value: found[value] for value in sorted(found) if _single(value) not in map(_single, real)}


def suspect_groups(words: Words, rows: Flags, real_values: Iterable[Value], *, any_name: bool) -> dict[str, int]:
    """Names that look like "no group" or "no key". With `any_name`, so does one that dwarfs all the others."""
    census = _Census(words, rows)
    ranked = [*census.rows.most_common(2), ("", 0), ("", 0)]
    (largest, most), (_, next_most) = ranked[:2]
    dwarfs = any_name and most >= _MANY and 10 * most > len(rows) and most > 5 * next_most
    dominant = dwarfs or (largest == 0 and most > 2 * next_most)
    suspects = (
        form
        for form, pile in census.rows.items()
        if pile >= 2
        and (census.is_placeholder(form) or census.is_lone_minus_one(form) or (dominant and form == largest))
    )
    return census.spelt(suspects, real_values)


def suspect_labels(words: Words, rows: Flags, real_values: Iterable[Value]) -> dict[str, int]:
    """Values that look like "not known". -1 does not if it is the only one, as in labels of 1 and -1."""
    census = _Census(words, rows)
    several = len(census.rows) > 1
    suspects = (
        form for form in census.rows if census.is_placeholder(form) or (several and census.is_lone_minus_one(form))
    )
    return census.spelt(suspects, real_values)


def in_rows(found: dict[float, int] | dict[str, int]) -> str:
    """
    >>> in_rows({-9.0: 1200, 0.0: 1})
    '-9 in 1,200 rows and 0 in 1 row'
    """
    return " and ".join(f"{toml(value)} in {rows:,} row{'s' * (rows > 1)}" for value, rows in found.items())


def both_ways(place: str, form: str, found: Collection[Value], missing: Sequence[Value], real: Sequence[Value]) -> str:
    """The two lines of a spec that would settle a doubt. In `form`, KEY is missing or real, and LIST is its values."""
    before, _, after = form.rpartition("KEY")
    missing_line, real_line = (
        before + key + after.replace("LIST", toml([*listed, *found]))
        for key, listed in (("missing", missing), ("real", real))
    )
    return (
        f"If that means there is no value, write {place}:\n    {missing_line}\n"
        f"If it is a real value, write:\n    {real_line}"
    )


def toml(value: Value | Sequence[Value]) -> str:
    """A value as a spec would write it.

    >>> print(toml([-999.0, float(np.float32(-99.9)), 1e20, 'a "b"', True]))
    [-999, -99.9, 1e+20, "a \\"b\\"", true]
    """
    if isinstance(value, float):
        short = float(str(np.float32(value))) if _single(value) == value and not value.is_integer() else value
        return repr(short).removesuffix(".0")
    if isinstance(value, str | int):  # a JSON string is a TOML string, once DEL is escaped too
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return f"[{', '.join(map(toml, value))}]"


def _could_be_suspect(values: Floats) -> bool:
    """Every suspect is a marker, or lies beyond the ordinary values, or is piled up at their end."""
    if not len(values):
        return False
    low, high = ends = np.array([values.min(), values.max()])
    with np.errstate(over="ignore"):
        spans_a_marker = ((np.float32(low) <= _MARKERS) & (np.float32(high) >= _MARKERS)).any()
    return bool(spans_a_marker) or any(end in (0, -1) or count(values == end) >= _PILE for end in ends)


class _Ordinary:
    """A column's distinct values other than markers, 0 and -1, in order, and the rows that have each."""

    def __init__(self, values: Floats, rows: Ints) -> None:
        self._values, self._rows = values, rows

    def whole(self) -> bool:
        return bool(np.all(self._values == np.floor(self._values)))

    def remote_from(self, marker: float, pile: int) -> bool:
        if not len(self._values):
            return True
        return self._gap(marker) > abs(marker) / 2 and (pile >= 2 or abs(marker) >= 999 or not self.whole())

    def dwarfed_by(self, value: float, pile: int) -> bool:
        at = int(np.searchsorted(self._values, value))
        nearby = self._rows[max(0, at - 5) : at + 5]
        return len(self._values) >= _MANY and pile >= _PILE and pile > 10 * int(nearby.max())

    def stop_short_of_minus_one(self) -> bool:
        return len(self._values) >= _MANY // 2 and bool(self._values[0] > -0.1)

    def far_from_zero(self) -> bool:
        if len(self._values) < _MANY or (gap := self._gap(0)) <= 0:
            return False
        low, high = np.quantile(np.repeat(self._values, self._rows), [0.25, 0.75])
        return bool(gap > high - low and gap > 10 * np.median(np.diff(self._values)))

    def lone_piles(self) -> Iterator[tuple[float, int]]:
        """Any value at all that is piled up far beyond the others, unless these could be counts or flags."""
        if len(self._values) > _MANY:
            for values, rows in ((self._values, self._rows), (self._values[::-1], self._rows[::-1])):
                end, nearest, other_end = values[[0, 1, -1]].tolist()
                piled = rows[0] >= _PILE * rows[1] and abs(end - nearest) > abs(nearest - other_end)
                if piled and not (self._values[0] > 0 and self.whole()):
                    yield end, int(rows[0])

    def _gap(self, value: float) -> float:
        """Negative for a value within their range."""
        return max(float(self._values[0]) - value, value - float(self._values[-1]))


class _Census:
    """The plain forms in some rows of a column, and how many rows have each."""

    def __init__(self, words: Words, rows: Flags) -> None:
        self._words, self.rows = words, Counter[Form]()
        for form, pile in zip(words.forms, np.bincount(words.which[rows]).tolist(), strict=False):
            if pile:
                self.rows[form] += pile
        numbers = np.sort([float(form) for form in self.rows if isinstance(form, Decimal)])
        is_marker = _among(numbers, _MARKERS)
        self._markers, others = set(numbers[is_marker].tolist()), numbers[~is_marker]
        self._widest, self._lowest = np.abs(others).max(initial=0), others.min(initial=0)
        self._negatives = np.count_nonzero(others < 0)

    def is_placeholder(self, form: Form) -> bool:
        if isinstance(form, str):
            return "".join(filter(str.isalnum, form)) in _NO_VALUE
        number = float(form)
        return number in self._markers and bool(abs(number) > 2 * self._widest or (number < 0 and self._lowest >= -1))

    def is_lone_minus_one(self, form: Form) -> bool:
        return form == -1 and self._negatives == 1

    def spelt(self, suspects: Iterable[Form], real_values: Iterable[Value]) -> dict[str, int]:
        real = set(map(plain_form, real_values))
        texts, forms = self._words.texts, self._words.forms
        return {texts[forms.index(form)].as_py(): self.rows[form] for form in suspects if form not in real}


def _single(value: float) -> float:
    with np.errstate(over="ignore"):
        rounded = float(np.float32(value))
    return value if np.isinf(rounded) else rounded


def _among(ascending: Floats, markers: np.typing.NDArray[np.float32]) -> Flags:
    with np.errstate(over="ignore"):
        single = ascending.astype(np.float32)
    found = np.zeros(len(single), bool)
    starts, stops = np.searchsorted(single, markers), np.searchsorted(single, markers, side="right")
    for start, stop in zip(starts[starts < stops], stops[starts < stops], strict=True):
        found[start:stop] = True
    return found
