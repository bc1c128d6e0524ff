"""Numbers and words that seem to stand for "no measurement", which a run may not take at face value (L8, L9)."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from ...reading.cells import Bools, Floats, Ints
from ...spec.values import Form
from ..cohort import quartiles

NINES = [
    sign * (10.0**a - 10.0**-b)
    for a in range(1, 8)
    for b in range(8 - a)
    for sign in (-1, 1)
    if (sign, a, b) not in ((1, 1, 0), (1, 1, 1))
]
TYPE_LIMITS = [32767, 2**31, 2**63, float(np.finfo(np.float32).max)]
MARKERS = [
    *NINES,
    *(-(10.0**k) for k in range(2, 39)),
    *(10.0**k for k in range(8, 39)),
    *(sign * float(limit) for limit in TYPE_LIMITS for sign in (-1, 1)),
    *(-32768.0, 65535.0, 2.0**32),
]
UNDER_EVERY_MARKER = min(map(abs, MARKERS)) - 1  # in size, and by more than any rounding
EMPTY_WORDS = {
    *("none", "null", "nan", "na", "nil", "nd", "nodata", "novalue", "nomatch", "notavailable", "notapplicable"),
    *("missing", "masked", "blank", "empty", "unknown", "unk", "undefined", "undef", "indef", "inf", "infinity"),
    *("unassigned", "unclassified", "unidentified", "unlabelled", "unlabeled", "tbd"),
}


def suspect_numbers(column: Floats, real_values: Iterable[float]) -> Floats:
    """L8: the distinct values that are suspect and are not declared real. The column has no gaps."""
    numbers = _Numbers(column)
    lines = (numbers.lone_markers, numbers.heaped_nines, numbers.minus_one, numbers.zero, numbers.heaped_ends)
    suspects = np.unique([value for line in lines for value in line()])
    return suspects[~_among(suspects, list(real_values))]


def _among(values: ArrayLike, listed: ArrayLike) -> Bools:
    def single(numbers: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            rounded = np.asarray(numbers, np.float64).astype(np.float32)
        return np.where(np.isfinite(rounded), rounded, np.asarray(numbers, np.float64))

    return np.isin(single(values), single(listed))


class _Numbers:
    """One method for each line of L8's table, giving the values that it finds suspect."""

    def __init__(self, column: Floats) -> None:
        self.values, self.counts = np.unique(column, return_counts=True)
        is_marker = np.abs(self.values) >= UNDER_EVERY_MARKER  # this leaves most columns few values to look up
        is_marker[is_marker] = _among(self.values[is_marker], MARKERS)
        is_ordinary = ~is_marker & (self.values != 0) & (self.values != -1)
        self.markers = self.values[is_marker]
        self.ordinary, self.ordinary_counts = self.values[is_ordinary], self.counts[is_ordinary]
        self.whole = bool(np.all(self.ordinary == np.floor(self.ordinary)))

    def n(self, x: float) -> int:
        at = np.searchsorted(self.values, x)
        return int(self.counts[at]) if at < len(self.values) and self.values[at] == x else 0

    def gap(self, x: float) -> float:
        """0 unless x is outside."""
        return float(max(self.ordinary[0] - x, x - self.ordinary[-1], 0))

    def lone_markers(self) -> list[float]:
        return [
            x
            for x in self.markers
            if not len(self.ordinary)
            or (self.gap(x) > abs(x) / 2 and (self.n(x) >= 2 or abs(x) >= 999 or not self.whole))
        ]

    def heaped_nines(self) -> list[float]:
        def most_beside(x: float) -> int:
            at = int(np.searchsorted(self.ordinary, x))
            return int(self.ordinary_counts[max(at - 5, 0) : at + 5].max())

        nines = self.markers[_among(self.markers, NINES)]
        return [x for x in nines if len(self.ordinary) >= 20 and self.n(x) >= 5 and self.n(x) > 10 * most_beside(x)]

    def minus_one(self) -> list[float]:
        if not (len(self.ordinary) >= 10 and self.ordinary[0] > -0.1 and self.n(-1) >= 2):
            return []
        return [-1] if not self.whole or self.n(-1) > self.counts[self.values > -1][0] else []

    def zero(self) -> list[float]:
        if not (len(self.ordinary) >= 20 and self.gap(0) > 0 and self.n(0) >= 2):
            return []
        spread = interquartile_range(np.repeat(self.ordinary, self.ordinary_counts))
        return [0] if self.gap(0) > max(spread, 10 * np.median(np.diff(self.ordinary))) else []

    def heaped_ends(self) -> list[float]:
        ordinary = self.ordinary
        if len(ordinary) <= 20 or (self.whole and ordinary[0] > 0):
            return []
        return [
            x
            for x, y, furthest in (ordinary[[0, 1, -1]], ordinary[[-1, -2, 0]])
            if self.n(x) >= 5 * self.n(y) and abs(x - y) > abs(furthest - y)
        ]


def interquartile_range(values: Floats) -> float:
    lower, _, upper = quartiles(values)
    return upper - lower


class Forms:
    """L9: the plain forms of a column in some rows. Each method gives those that one line of its table objects to."""

    def __init__(self, forms: list[Form], places: Ints) -> None:
        """`places` has each row's place among `forms`. Missing cells are left out."""
        counts = np.bincount(places, minlength=len(forms)).tolist()
        self.n = {form: count for form, count in zip(forms, counts, strict=True) if count}
        numbers = [form for form in self.n if isinstance(form, Decimal)]
        is_marker = _among([float(number) for number in numbers], MARKERS)
        self.markers = {numbers[at] for at in np.flatnonzero(is_marker)}
        others = [number for number in numbers if number not in self.markers]
        self.largest_size = max((number.copy_abs() for number in others), default=Decimal(0))
        self.negatives = {number for number in others if number < 0}
        self.top_counts = [*sorted(self.n.values(), reverse=True)[:2], 0]

    def as_keys(self) -> list[Form]:
        return [
            form
            for form, n in self.n.items()
            if n >= 2
            and (self._is_placeholder(form) or self._is_lone_minus_one(form) or (form == 0 and self._outnumbers(n, 2)))
        ]

    def as_groups(self, requested: int) -> list[Form]:
        heaps = [form for form, n in self.n.items() if n >= 20 and 10 * n > requested and self._outnumbers(n, 5)]
        return self.as_keys() + heaps

    def as_labels(self) -> list[Form]:
        several = len(self.n) > 1
        return [form for form in self.n if self._is_placeholder(form) or (several and self._is_lone_minus_one(form))]

    def _is_placeholder(self, form: Form) -> bool:
        if isinstance(form, str):
            letters = "".join(filter(str.isalnum, form))
            return not letters or letters in EMPTY_WORDS
        return form in self.markers and (
            form.copy_abs() > 2 * self.largest_size or (form < 0 and all(number >= -1 for number in self.negatives))
        )

    def _is_lone_minus_one(self, form: Form) -> bool:
        return form == -1 and self.negatives == {form}

    def _outnumbers(self, n: int, times: int) -> bool:
        """Whether a form that n rows hold has over so many times the rows of every other."""
        return n == self.top_counts[0] and n > times * self.top_counts[1]
