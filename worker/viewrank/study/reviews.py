"""The review rule: every method takes the same number of rows from each pool of comparable scores (C12, U14)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from viewrank.arrays import Codes, Flags, Floats, Ints, count
from viewrank.spec.protocol import ReviewRule, exact
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Population, Splits
from viewrank.study.summaries import Census, ReviewFractions, ReviewLoad


def review_budget(rows: int, rule: ReviewRule) -> int:
    """
    >>> [review_budget(rows, ReviewRule(0.05)) for rows in (0, 1, 20, 21, 60)]
    [0, 1, 1, 2, 3]
    """
    fraction = exact(rule.fraction)
    return -(-fraction.numerator * rows // fraction.denominator)  # rounded up, in whole numbers


def highest(scores: Floats, budget: int) -> Flags:
    """The `budget` highest in each row of `scores`. Ties go to the earlier column.

    >>> highest(np.array([[1.0, 2.0, 3.0, 2.0]]), 2).tolist()
    [[False, True, True, False]]
    """
    cutoff = np.partition(scores, -budget, axis=1)[:, -budget, None]
    above, tied = scores > cutoff, scores == cutoff
    selected: Flags = above | (tied & (tied.cumsum(axis=1) <= budget - above.sum(axis=1, keepdims=True)))
    return selected


def rows_by_number(number: Ints, among: Flags | None = None) -> Iterator[tuple[int, Ints]]:
    """The rows of each tile, fold or pool, in ascending order."""
    rows = np.arange(len(number)) if among is None else np.flatnonzero(among)
    rows = rows[np.argsort(number[rows], kind="stable")]
    numbers, starts = np.unique(number[rows], return_index=True)
    return zip(numbers.tolist(), np.split(rows, starts)[1:], strict=True)


def pools_of(splits: Splits, rule: ReviewRule) -> Ints:
    return splits.tile if rule.within == "tile" else splits.fold


def select(scores: Floats, pool: Ints, among: Flags, rule: ReviewRule, tie_rank: Ints | None = None) -> Flags:
    """Ties go to the row of lower `tie_rank`, which is from 0 to the number of rows, or else to the earlier row."""
    selected, rows = np.zeros(scores.shape, bool), np.flatnonzero(among)
    rows = rows[np.argsort(pool[rows] * len(pool) + (rows if tie_rank is None else tie_rank[rows]))]
    starts = np.flatnonzero(np.diff(pool[rows], prepend=-1))
    for size, pools in rows_by_number(np.diff(starts, append=len(rows))):  # pools of one size have one budget
        own = rows[starts[pools, None] + np.arange(size)].ravel()
        selected[:, own] = highest(scores[:, own].reshape(-1, size), review_budget(size, rule)).reshape(-1, len(own))
    return selected


def ratio(part: int, whole: int) -> Fraction | None:
    return Fraction(part, whole) if whole else None


def as_float(value: Fraction | float | None) -> float | None:
    return None if value is None else float(value)


@dataclass(frozen=True)
class Tally:
    """All that the endpoint and its bootstrap need, for each tile that holds cohort rows."""

    tiles: Ints
    positives: Ints
    recovered: dict[str, Ints]
    perfect: int  # what a perfect ranker would recover in all (C17)

    @classmethod
    def of(cls, methods: Sequence[str], selected: Flags, tile: Ints, pool: Ints, positive: Flags) -> Tally:
        tiles = np.unique(tile)
        per_tile, sought_in = partial(np.bincount, minlength=len(tiles)), np.searchsorted(tiles, tile[positive])
        recovered = {name: per_tile(sought_in[own]) for name, own in zip(methods, selected[:, positive], strict=True)}
        looks, sought = (np.bincount(pool, flags) for flags in (selected[0], positive))
        perfect = int(np.minimum(looks, sought).sum())
        return cls(tiles, per_tile(sought_in), recovered, perfect)


@dataclass(frozen=True)
class Reviews:
    """Each method's out-of-fold scores, and what both review rules select. Arrays are methods x rows."""

    methods: Sequence[str]
    scores: Floats
    labels: Codes
    tile: Ints
    pool: Ints
    scored: Flags
    of_cohort: Flags
    of_all: Flags

    @classmethod
    def of(
        cls, methods: Sequence[str], scores: Floats, labels: Codes, population: Population, rule: ReviewRule
    ) -> Reviews:
        scored, pool = np.all(np.isfinite(scores), axis=0), pools_of(population.splits, rule)
        tie_rank = population.hash_rank if rule.ties == "hash" else None
        of_cohort = select(scores, pool, scored & (labels != UNKNOWN), rule, tie_rank)
        of_all = select(scores, pool, scored, rule, tie_rank)
        return cls(methods, scores, labels, population.splits.tile, pool, scored, of_cohort, of_all)

    def census(self, rows: Ints | slice = slice(None)) -> Census:
        labels = self.labels[rows]
        positive, negative, unknown = (count(labels == state) for state in (POSITIVE, NEGATIVE, UNKNOWN))
        return Census(len(labels), positive, negative, unknown, unscored=count(~self.scored[rows]))

    def loads(self, rows: Ints | slice = slice(None)) -> list[ReviewLoad]:
        labels = self.labels[rows]
        positives = count(self.scored[rows] & (labels == POSITIVE))
        loads = []
        for name, of_cohort, of_all in zip(self.methods, self.of_cohort, self.of_all, strict=True):
            reviewed, all_reviewed = labels[of_cohort[rows]], labels[of_all[rows]]
            loads.append(
                ReviewLoad(
                    name=name,
                    reviews=len(reviewed),
                    recovered=count(reviewed == POSITIVE),
                    negative=count(reviewed == NEGATIVE),
                    recovery=as_float(ratio(count(reviewed == POSITIVE), positives)),
                    all_reviews=len(all_reviewed),
                    all_positive=count(all_reviewed == POSITIVE),
                    all_negative=count(all_reviewed == NEGATIVE),
                    all_unknown=count(all_reviewed == UNKNOWN),
                )
            )
        return loads

    def fractions(self) -> ReviewFractions:
        """The shares really reviewed, which rounding up in small tiles lifts above the spec's fraction."""
        return ReviewFractions(
            cohort=as_float(ratio(count(self.of_cohort[0]), count(self.scored & (self.labels != UNKNOWN)))),
            all_requested=as_float(ratio(count(self.of_all[0]), count(self.scored))),
        )

    @cached_property
    def tally(self) -> Tally:
        cohort = self.scored & (self.labels != UNKNOWN)
        positive = self.labels[cohort] == POSITIVE
        return Tally.of(self.methods, self.of_cohort[:, cohort], self.tile[cohort], self.pool[cohort], positive)
