"""The two types that every source of data supplies, and all that the studies see of it."""

from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Codes, Flags, Floats, Ints

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1


@dataclass(frozen=True)
class Splits:
    tile: Ints
    fold: Ints
    group: Ints  # the index of the group's first row
    train: Flags  # folds x rows


@dataclass(frozen=True)
class Population:
    """What may be known before the readout. Rows are in order of ID, which is how ties are broken."""

    ids: list[str]
    coordinates: dict[str, Floats]  # glon, and any of glat, ra and dec
    splits: Splits
    can_have_label: Flags

    def __len__(self) -> int:
        return len(self.ids)

    def group_names(self) -> list[str]:
        return [self.ids[first] for first in self.splits.group.tolist()]

    def is_simulated(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.ids)


@dataclass(frozen=True)
class Cohort:
    """A population after the readout."""

    population: Population
    features: Floats  # rows x features, NaN where missing
    reasons: Codes  # why each is missing
    labels: Codes

    def references(self, fold: int) -> Ints:
        """The labelled rows that train a fold."""
        return np.flatnonzero(self.population.splits.train[fold] & (self.labels != UNKNOWN))

    def held_out(self, fold: int) -> Ints:
        return np.flatnonzero(self.population.splits.fold == fold)
