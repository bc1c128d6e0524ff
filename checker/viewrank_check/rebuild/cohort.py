"""What every source of inputs is turned into: rows, splits, labels, and features with their reasons."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..reading.cells import Bools, Floats, Ints, Texts
from ..spec.loosened import SkyBlocks

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1
LEDGERS = "comparison/ledgers/"
Labels = NDArray[np.int8]
Objection = tuple[Bools, str]  # the rows to which a reason applies, and its name
TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "none": np.positive,
    "positive": np.positive,
    "log10": np.log10,
    "ln": np.log,
    "asinh": np.arcsinh,
}


@dataclass(frozen=True)
class Splits:
    tile: Ints
    fold: Ints
    group: Ints  # the first row of each row's group
    trains: Bools  # rows by folds


@dataclass(frozen=True)
class Cohort:
    """The rows, in order of designation. NaN is a missing coordinate or feature."""

    designations: Texts
    positions: dict[str, Floats]  # glon, glat, ra and dec
    can_have_label: Bools
    splits: Splits
    features: Floats  # rows by features
    reasons: NDArray[np.int8]
    labels: Labels
    blocks: SkyBlocks | None = None  # in format 2

    def references(self, fold: int) -> Ints:
        return np.flatnonzero(self.splits.trains[:, fold] & (self.labels != UNKNOWN))

    def held_out(self, fold: int) -> Ints:
        return np.flatnonzero(self.splits.fold == fold)

    def has_any(self, features: Iterable[int]) -> Bools:
        """Whether each row has any of these features."""
        lacks_all = np.ones(len(self.features), bool)
        for feature in features:
            if lacks_all.any():
                lacks_all &= np.isnan(self.features[:, feature])
        return ~lacks_all

    def identity_columns(self) -> dict[str, NDArray[Any]]:
        return {"tile": self.splits.tile, "fold": self.splits.fold, "group": self.designations[self.splits.group]}


@dataclass(frozen=True)
class Ledgers:
    """The evidence behind a cohort from catalogues: tables by name, and the counts of screened rows (A11, A12)."""

    tables: dict[str, dict[str, NDArray[Any]]]
    screens: dict[str, dict[str, Any]]


def count(chosen: NDArray[Any]) -> int:
    return int(np.count_nonzero(chosen))


def quartiles(values: Floats) -> list[float]:
    """`np.quantile` at 1/4, 1/2 and 3/4, to the last bit. It selects one place at a time, which is much the quicker."""
    values, start, found = values.copy(), 0, []
    for quarters in (1, 2, 3):
        place, remainder = divmod((len(values) - 1) * quarters, 4)
        values[start:].partition(place - start)
        below = values[place]
        above, share = values[place + 1 :].min() if remainder else below, remainder / 4
        found.append(float(below + (above - below) * share if share < 0.5 else above - (above - below) * (1 - share)))
        start = place
    return found


def spread(values: NDArray[Any], index: Ints) -> Floats:
    """`values[index]`, with NaN where the index is -1."""
    return np.asarray(np.append(values, np.nan)[index], dtype=np.float64)


@dataclass(frozen=True)
class Measure:
    """A feature's values, each with the reason why it is missing if it is."""

    values: Floats
    objections: list[Objection]  # the first that applies is the reason

    @property
    def reasons(self) -> list[Objection]:
        return [*self.objections, (~np.isfinite(self.values), "failed_quality")]

    def __sub__(self, other: Measure) -> Measure:
        return Measure(self.values - other.values, self.reasons + other.reasons)


def transformed(values: Floats, rule: str) -> Measure:
    censored = [(values <= 0, "censored")] if rule in ("positive", "log10", "ln") else []
    return Measure(TRANSFORMS[rule](values), [(np.isnan(values), "absent"), *censored])


def tabulate(measures: list[Measure], codes: dict[str, int]) -> tuple[Floats, NDArray[np.int8]]:
    """Features and reason codes, as rows by features."""
    shape = len(measures[0].values), len(measures)
    features, reasons = np.empty(shape, order="F"), np.empty(shape, np.int8, order="F")
    for index, measure in enumerate(measures):
        applies, names = zip(*measure.reasons, strict=True)
        reasons[:, index] = np.select(applies, [codes[name] for name in names], codes["observed"])
        features[:, index] = np.where(reasons[:, index] == codes["observed"], measure.values, np.nan)
    return features, reasons
