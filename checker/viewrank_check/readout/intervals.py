"""How much a gain depends on the tiles used: the bootstrap of format 1, and the sign flips of format 2.

As in the verdict, each clause is followed as it is written, in exact fractions.
"""

import hashlib
import math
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
from .tallies import Tally, positives

Interval = list[Fraction] | None
Ratio = tuple[int, int]  # a numerator, and a denominator above 0
Totals = tuple[int, dict[str, int]]  # the positives of some tiles, and those that each method recovered


def in_order(ratios: list[Ratio]) -> list[Ratio]:
    """Exactly as `Fraction` would sort them, but in whole numbers, which is many times as fast.

    Unequal ratios a/b and c/d differ by at least 1/(bd), so times `scale` their whole parts differ too.
    """
    scale = max((denominator for _, denominator in ratios), default=1) ** 2
    return sorted(ratios, key=lambda ratio: ratio[0] * scale // ratio[1])


@dataclass(frozen=True)
class Bootstrap:
    """C14 (Efron 1979, Annals of Statistics 7, 1), with whole tiles as its units."""

    tiles: list[Tally]
    draws: Ints  # each row indexes the tiles
    seed: int
    level: Fraction

    @cached_property
    def retained(self) -> list[Totals]:
        """Of each draw that has a positive. A tile that is drawn twice counts twice."""
        if not self.tiles:
            return []
        methods = list(self.tiles[0].recovered)
        counts = np.array([[tile.positives, *(tile.recovered[method] for method in methods)] for tile in self.tiles])
        totals = (counts[draw].sum(axis=0).tolist() for draw in self.draws)
        return [(total, dict(zip(methods, found, strict=True))) for total, *found in totals if total]

    def interval(self, method: str, others: list[str]) -> Interval:
        """Of the least of a method's gains over some others."""
        if not self.retained:
            return None
        endpoints = in_order(
            [(min(found[method] - found[other] for other in others), total) for total, found in self.retained]
        )
        return [quantile(endpoints, (1 - self.level) / 2), quantile(endpoints, (1 + self.level) / 2)]

    def record(self) -> Json:
        return _record(self.seed, len(self.draws), len(self.retained))


def quantile(ascending: list[Ratio], share: Fraction) -> Fraction:
    """Linear between the order statistics on either side."""
    position = share * (len(ascending) - 1)
    below, above = Fraction(*ascending[math.floor(position)]), Fraction(*ascending[math.ceil(position)])
    return below + (position - math.floor(position)) * (above - below)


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
    def subsets(self) -> list[Totals]:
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
        gains = in_order([(found[method] - found[other], total) for total, found in self.subsets if total])
        empty = self.draws - len(gains)
        # No gain lies outside -1 to +1, so both lists are in order.
        lower, upper = ([(-1, 1)] * empty + gains)[k - 1], (gains + [(1, 1)] * empty)[-k]
        return Fraction(*lower), Fraction(*upper)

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
