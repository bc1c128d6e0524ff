"""The paired tile bootstrap (C14). Selections stay fixed; only the tiles are drawn again."""

from fractions import Fraction
from math import ceil, floor

import numpy as np

from viewrank.arrays import Ints
from viewrank.spec.protocol import BootstrapRule, exact
from viewrank.study.summaries import Bootstrap, Interval

ExactInterval = tuple[Fraction, Fraction]


class Resampling:
    """One set of draws of `tiles` tiles, shared by every method so that differences are paired."""

    def __init__(self, tiles: int, seed: int, rule: BootstrapRule) -> None:
        self.draws = np.random.default_rng(seed).integers(0, tiles, (rule.draws, tiles))
        self._seed, self._tail = seed, (1 - exact(rule.level)) / 2
        cells = self.draws + tiles * np.arange(rule.draws)[:, None]
        self._copies = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)

    def totals(self, per_tile: Ints) -> Ints:
        """A count's sum in each draw. Counts are exact in floats, where the product is fast."""
        return np.asarray(self._copies @ per_tile, np.int64)

    def interval(self, gains: Ints, positives: Ints) -> ExactInterval | None:
        """Percentiles of gain over positives, among the draws that have a positive.

        They are exact, since the gate asks whether one is above zero and rounding could decide that.
        """
        gains, positives = gains[positives > 0], positives[positives > 0]
        if not len(gains):
            return None
        order = np.argsort(gains / positives)

        def quantile(share: Fraction) -> Fraction:
            place = share * (len(order) - 1)
            below, above = (Fraction(int(gains[i]), int(positives[i])) for i in order[[floor(place), ceil(place)]])
            return below + (above - below) * (place % 1)

        return quantile(self._tail), quantile(1 - self._tail)

    def record(self, positives: Ints) -> Bootstrap:
        retained = int(np.count_nonzero(positives))
        return Bootstrap(self._seed, len(self.draws), retained, len(self.draws) - retained)


def as_floats(interval: ExactInterval | None) -> Interval | None:
    return None if interval is None else (float(interval[0]), float(interval[1]))
