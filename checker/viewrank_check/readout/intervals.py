"""How much a gain depends on the tiles used: the bootstrap of format 1, and the sign flips of format 2.

As in the verdict, each clause is followed as it is written, in exact fractions.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from ..audit import Audit
from ..custody.archives import saved_arrays
from ..findings import Code
from ..reading.cells import Bools, Ints
from ..spec.protocol import exact
from ..spec.study import Study
from .reviews import Json
from .tallies import Tally, endpoint, positives

Interval = list[Fraction] | None


@dataclass(frozen=True)
class Bootstrap:
    """C14 (Efron 1979, Annals of Statistics 7, 1), with whole tiles as its units."""

    tiles: list[Tally]
    draws: Ints  # each row indexes the tiles
    seed: int
    level: Fraction

    def retained(self) -> Iterator[list[Tally]]:
        for draw in self.draws:
            drawn = [self.tiles[index] for index in draw.tolist()]
            if any(tile.positives for tile in drawn):
                yield drawn

    def interval(self, method: str, others: list[str]) -> Interval:
        """Of the least of a method's gains over some others."""
        values = sorted(endpoint(drawn, method, others) for drawn in self.retained())
        if not values:
            return None
        return [quantile(values, (1 - self.level) / 2), quantile(values, (1 + self.level) / 2)]

    def record(self) -> Json:
        return _record(self.seed, len(self.draws), sum(1 for _ in self.retained()))


def quantile(ascending: list[Fraction], share: Fraction) -> Fraction:
    """Linear between the order statistics on either side."""
    position = share * (len(ascending) - 1)
    below, above = math.floor(position), math.ceil(position)
    return ascending[below] + (position - below) * (ascending[above] - ascending[below])


def subsets_holding(block: int, seed: int, draws: int) -> Bools:
    """For each subset of U15, whether this block is in it."""
    output = hashlib.shake_256(f"{seed}:{block}".encode("ascii")).digest(math.ceil(draws / 8))
    return np.unpackbits(np.frombuffer(output, np.uint8), count=draws, bitorder="big").astype(bool)


@dataclass(frozen=True)
class SignFlips:
    """U15 (Hartigan 1969, Journal of the American Statistical Association 64, 1303): gains in random halves."""

    tiles: list[Tally]
    draws: int
    seed: int
    level: Fraction

    @cached_property
    def subsets(self) -> list[tuple[int, dict[str, int]]]:
        """Each subset's positives, and those that each method recovered."""
        methods = list(self.tiles[0].recovered) if self.tiles else []
        totals = np.zeros((self.draws, 1 + len(methods)), np.int64)
        for tile in self.tiles:
            if tile.positives:
                counts = [tile.positives, *(tile.recovered[method] for method in methods)]
                totals[subsets_holding(tile.number, self.seed, self.draws)] += counts
        return [(total, dict(zip(methods, found, strict=True))) for total, *found in totals.tolist()]

    def interval(self, method: str, others: list[str]) -> Interval:
        """The least lower limit and the least upper limit of a method's gains over some others."""
        if not positives(self.tiles):
            return None
        lowers, uppers = zip(*(self._limits(method, other) for other in others), strict=True)
        return [min(lowers), min(uppers)]

    def _limits(self, method: str, other: str) -> tuple[Fraction, Fraction]:
        k = math.floor((self.draws + 1) * (1 - self.level) / 2)
        gains = sorted(Fraction(found[method] - found[other], total) for total, found in self.subsets if total)
        empty = self.draws - len(gains)
        # No gain lies outside -1 to +1, so both lists are in order.
        return ([Fraction(-1)] * empty + gains)[k - 1], (gains + [Fraction(1)] * empty)[-k]

    def record(self) -> Json:
        return _record(self.seed, self.draws, sum(total > 0 for total, _ in self.subsets))


def _record(seed: int, draws: int, retained: int) -> Json:
    return {"seed": seed, "draws": draws, "retained": retained, "discarded": draws - retained}


Resamples = Bootstrap | SignFlips


def resample(audit: Audit, folder: str, seed: int, tiles: list[Tally]) -> Resamples:
    """The draws of the attempt's format. Format 1 saves its own, and they are compared."""
    rules = audit.study.protocol.bootstrap
    if audit.study.format > 1:
        return SignFlips(tiles, rules.draws, seed, exact(rules.level))
    draws = np.random.default_rng(seed).integers(0, len(tiles), (rules.draws, len(tiles)))
    with saved_arrays(audit, f"{folder}/draws.npz") as saved:
        saved.compare(Code.DRAWS, "tiles", np.array([tile.number for tile in tiles]), dtype="int64")
        saved.compare(Code.DRAWS, "draws", draws, dtype="int16")
    return Bootstrap(tiles, draws, seed, exact(rules.level))


def require_known_random_stream(study: Study) -> None:
    """NumPy does not promise a stable stream. Under another, every honest attempt would seem wrong (R4)."""
    known = study.artifacts["random_stream"]
    generator, size = np.random.default_rng(known["seed"]), known["size"]
    drawn = generator.integers(0, size, (2, size)).ravel().tolist(), generator.permutation(size).tolist()
    if drawn != (known["integers"], known["permutation"]):
        raise RuntimeError(f"NumPy {np.__version__} does not give the random stream that the spec relies on")
