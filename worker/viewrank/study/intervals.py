"""How sure a gain is. Selections stay fixed, and only the tiles are drawn again."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor

import numpy as np

from viewrank.arrays import Arrays, Ints, blocks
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
    def totals(self, per_tile: Ints) -> Ints:
        """A count's sum in each draw."""

    def record(self, positives: Ints) -> Bootstrap:
        retained = int(np.count_nonzero(self.totals(positives)))
        return Bootstrap(self.seed, self.rule.draws, retained, self.rule.draws - retained)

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
        """Counts are exact in floats, where the product is fast."""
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

    def save(self) -> Arrays:
        return {"tiles": self.tiles, "draws": self.draws.astype(np.int16)}


class SignFlips(Resampling):
    """The sign-flip test over blocks, inverted: order statistics of the gain in random halves (U15; Hartigan 1969).

    Unlike the bootstrap it keeps its promise with few or uneven blocks.
    """

    def __init__(self, tiles: Ints, seed: int, rule: BootstrapRule) -> None:
        super().__init__(tiles, seed, rule)
        size = ceil(rule.draws / 8)
        digests = b"".join(hashlib.shake_256(f"{seed}:{tile}".encode()).digest(size) for tile in tiles.tolist())
        self._bits = np.frombuffer(digests, np.uint8).reshape(len(tiles), size)

    def totals(self, per_tile: Ints) -> Ints:
        tiles, totals = np.flatnonzero(per_tile), np.zeros(self.rule.draws)
        for some in blocks(len(tiles), self.rule.draws):
            totals += per_tile[tiles[some]].astype(float) @ np.unpackbits(self._bits[tiles[some]], 1, self.rule.draws)
        return totals.astype(np.int64)

    def interval(self, gains: Sequence[Ints], positives: Ints) -> ExactInterval | None:
        if not positives.any():
            return None
        drawn, totals = self.totals(positives), [self.totals(gain) for gain in gains]
        return min(self._lower(own, drawn) for own in totals), min(-self._lower(-own, drawn) for own in totals)

    def save(self) -> Arrays:
        return {}

    def _lower(self, gains: Ints, positives: Ints) -> Fraction:
        """A subset without a positive says nothing, so it counts as the worst."""
        gains, positives = np.where(positives, gains, -1), np.maximum(positives, 1)
        at = np.argsort(gains / positives)[floor((self.rule.draws + 1) * self.tail) - 1]
        return Fraction(int(gains[at]), int(positives[at]))


_RULES: dict[str, type[Resampling]] = {"percentile": TileBootstrap, "sign_flip": SignFlips}


def resampling_of(tiles: Ints, seed: int, rule: BootstrapRule) -> Resampling:
    return _RULES[rule.interval](tiles, seed, rule)


def as_floats(interval: ExactInterval | None) -> Interval | None:
    return None if interval is None else (float(interval[0]), float(interval[1]))
