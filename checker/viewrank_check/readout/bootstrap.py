"""Resampling sky tiles under fixed selections (C14)."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..audit import Audit
from ..custody.archives import saved_arrays
from ..findings import Code
from ..rebuild.cells import Ints
from ..spec.protocol import exact
from ..spec.study import Study
from .reviews import Json, Reviews


def require_known_random_stream(study: Study) -> None:
    """NumPy does not promise a stable stream. Under another, every honest attempt would seem wrong (R4)."""
    known = study.artifacts["random_stream"]
    generator, size = np.random.default_rng(known["seed"]), known["size"]
    drawn = generator.integers(0, size, (2, size)).ravel().tolist(), generator.permutation(size).tolist()
    if drawn != (known["integers"], known["permutation"]):
        raise RuntimeError(f"NumPy {np.__version__} does not give the random stream that the spec relies on")


@dataclass(frozen=True)
class Resamples:
    """The retained draws."""

    positives: Ints
    recovered: Ints  # draws by methods
    level: Fraction
    record: Json

    def interval(self, gains: Ints) -> list[Fraction] | None:
        """The interval of a difference in recovered positives, as a share of each draw's positives."""
        if not len(gains):
            return None
        order = np.argsort(gains / self.positives)  # division keeps the order of fractions as small as these

        def quantile(share: Fraction) -> Fraction:
            place = share * (len(order) - 1)
            draws = order[math.floor(place)], order[math.ceil(place)]
            below, above = (Fraction(int(gains[draw]), int(self.positives[draw])) for draw in draws)
            return below + (above - below) * (place % 1)

        return [quantile((1 - self.level) / 2), quantile((1 + self.level) / 2)]


def check_draws(audit: Audit, path: str, seed: int, reviews: Reviews) -> Resamples:
    rules, tiles = audit.study.protocol.bootstrap, reviews.cohort_tiles
    draws = np.random.default_rng(seed).integers(0, len(tiles), (rules.draws, len(tiles)))
    with saved_arrays(audit, path) as saved:
        saved.compare(Code.DRAWS, "tiles", np.array(list(tiles)), dtype="int64")
        saved.compare(Code.DRAWS, "draws", draws, dtype="int16")
    times_drawn = np.zeros(draws.shape, dtype=np.int64)
    np.add.at(times_drawn, (np.arange(rules.draws)[:, None], draws), 1)
    by_tile = np.array([[reviews.positives(rows), *reviews.recovered(rows)] for rows in tiles.values()], dtype=np.int64)
    totals = times_drawn @ by_tile.reshape(len(tiles), 1 + len(reviews.methods))
    retained = totals[totals[:, 0] > 0]
    record = {"seed": seed, "draws": rules.draws, "retained": len(retained), "discarded": rules.draws - len(retained)}
    return Resamples(retained[:, 0], retained[:, 1:], exact(rules.level), record)
