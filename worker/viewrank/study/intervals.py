"""How sure a gain is. Selections stay fixed, and only the tiles are drawn again."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor

import numpy as np

from viewrank.arrays import Arrays, Ints
from viewrank.spec.protocol import BootstrapRule, exact
from viewrank.study.summaries import Bootstrap, Interval

ExactInterval = tuple[Fraction, Fraction]


class Resampling(ABC):
    """One set of draws of the tiles, shared by every method so that differences are paired."""

    def __init__(self, tiles: Ints, seed: int, rule: BootstrapRule) -> None:
        self.tiles, self.seed, self.rule = tiles, seed, rule
        self.tail = (1 - exact(rule.level)) / 2

    @abstractmethod
    def interval(self, gains: Sequence[Ints], positives: Ints) -> ExactInterval | None:
        """For the least of these gains, each counted by tile. Exact, since rounding could decide the gate."""

    @abstractmethod
    def record(self, positives: Ints) -> Bootstrap: ...

    @abstractmethod
    def save(self) -> Arrays:
        """The draws, unless anyone can make them again."""


class TileBootstrap(Resampling):
    """The percentile bootstrap of Efron (1979), over tiles (C14)."""

    def __init__(self, tiles: Ints, seed: int, rule: BootstrapRule) -> None:
        super().__init__(tiles, seed, rule)
        self.draws = np.random.default_rng(seed).integers(0, len(tiles), (rule.draws, len(tiles)))
        cells = self.draws + len(tiles) * np.arange(rule.draws)[:, None]
        self._copies = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)

    def totals(self, per_tile: Ints) -> Ints:
        """A count's sum in each draw. Counts are exact in floats, where the product is fast."""
        return np.asarray(self._copies @ per_tile, np.int64)

    def interval(self, gains: Sequence[Ints], positives: Ints) -> ExactInterval | None:
        least, drawn = np.min([self.totals(gain) for gain in gains], axis=0), self.totals(positives)
        least, drawn = least[drawn > 0], drawn[drawn > 0]
        if not len(drawn):
            return None
        order = np.argsort(least / drawn)

        def quantile(share: Fraction) -> Fraction:
            place = share * (len(order) - 1)
            below, above = (Fraction(int(least[i]), int(drawn[i])) for i in order[[floor(place), ceil(place)]])
            return below + (above - below) * (place % 1)

        return quantile(self.tail), quantile(1 - self.tail)

    def record(self, positives: Ints) -> Bootstrap:
        retained = int(np.count_nonzero(self.totals(positives)))
        return Bootstrap(self.seed, len(self.draws), retained, len(self.draws) - retained)

    def save(self) -> Arrays:
        return {"tiles": self.tiles, "draws": self.draws.astype(np.int16)}


_RULES: dict[str, type[Resampling]] = {"percentile": TileBootstrap}


def resampling_of(tiles: Ints, seed: int, rule: BootstrapRule) -> Resampling:
    return _RULES[rule.interval](tiles, seed, rule)


def as_floats(interval: ExactInterval | None) -> Interval | None:
    return None if interval is None else (float(interval[0]), float(interval[1]))
