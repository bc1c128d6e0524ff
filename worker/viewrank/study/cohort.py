"""The two types that every source of data supplies, and all that the studies see of it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viewrank.arrays import Codes, Flags, Floats, Ints
from viewrank.study.summaries import Blocks

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1


def hash_order(ids: Sequence[str]) -> Ints:
    """An order that is fixed, yet knows nothing of the labels, as IDs often do (U8).

    >>> hash_order(["a", "b", "c"]).tolist()
    [2, 1, 0]
    """
    digests = np.fromiter((hashlib.sha256(name.encode()).digest() for name in ids), "S32", len(ids))
    return np.argsort(digests, kind="stable")


def galactic_position(sky: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """A table that gives no latitude lies on the plane."""
    return sky["glon"], np.nan_to_num(sky.get("glat", np.zeros(len(sky["glon"]))))


@dataclass(frozen=True)
class Splits:
    tile: Ints
    fold: Ints
    group: Ints  # the index of the group's first row
    train: Flags  # folds x rows
    blocks: Blocks | None = None  # how a user's study was laid out


@dataclass(frozen=True)
class Population:
    """What may be known before the readout. Rows are in order of ID."""

    ids: list[str]
    coordinates: dict[str, Floats]  # glon, and any of glat, ra and dec
    splits: Splits
    can_have_label: Flags

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def hash_rank(self) -> Ints:
        """Each row's place in hash order."""
        return np.argsort(hash_order(self.ids))

    def group_names(self) -> list[str]:
        return [self.ids[first] for first in self.splits.group.tolist()]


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
