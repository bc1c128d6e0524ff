"""What every source of inputs is turned into."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import Bools, Floats, Ints, Texts

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1
Labels = NDArray[np.int8]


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

    def references(self, fold: int) -> Ints:
        return np.flatnonzero(self.splits.trains[:, fold] & (self.labels != UNKNOWN))

    def held_out(self, fold: int) -> Ints:
        return np.flatnonzero(self.splits.fold == fold)

    def identity_columns(self) -> dict[str, NDArray[Any]]:
        return {"tile": self.splits.tile, "fold": self.splits.fold, "group": self.designations[self.splits.group]}


@dataclass(frozen=True)
class Ledgers:
    """The evidence behind a cohort from catalogues: tables by name, and the counts of screened rows (A11, A12)."""

    tables: dict[str, dict[str, NDArray[Any]]] = field(default_factory=dict)
    screens: dict[str, dict[str, Any]] = field(default_factory=dict)


def count(chosen: NDArray[Any]) -> int:
    return int(np.count_nonzero(chosen))


def spread(values: NDArray[Any], index: Ints) -> Floats:
    """`values[index]`, with NaN where the index is -1."""
    return np.asarray(np.append(values, np.nan)[index], dtype=np.float64)
