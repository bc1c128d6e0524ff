"""From the tiles' tallies to the verdict (C13 to C17): each clause as it is written, in exact fractions.

Nothing here is tuned. This is the second opinion on the result, and a short cut could be the worker's mistake again.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..audit import Audit
from ..custody.archives import saved_arrays
from ..findings import Code
from ..models.comparison import Fitted
from ..reading.cells import Ints
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, count
from ..spec.protocol import Gates, exact
from ..spec.study import Study
from .reviews import Json, Reviews, Tally

Statistic = Callable[[list[Tally]], Fraction]  # of some tiles, which hold a positive between them


def judge(audit: Audit, cohort: Cohort, fitted: Fitted, reviews: Reviews) -> Json:
    """The verdict, with every field of the comparison's summary that leads to it."""
    protocol, tiles = audit.study.protocol, reviews.tallies()
    min_gain = exact(protocol.gates.min_gain)
    [candidate], baselines = reviews.with_role("candidate"), reviews.with_role("baseline")
    defined = positives(tiles) > 0
    gain = endpoint(tiles, candidate, baselines) if defined else None
    resamples = check_draws(audit, "comparison/draws.npz", protocol.seeds.comparison, tiles)
    interval = resamples.interval(lambda drawn: endpoint(drawn, candidate, baselines))
    bootstrap = resamples.record()
    checks = adequacy(cohort, fitted, bootstrap["retained"], protocol.gates)
    return {
        "differences": {name: difference(tiles, candidate, name) if defined else None for name in baselines},
        "endpoint": gain,
        "interval": interval,
        "bootstrap": bootstrap,
        "attainable": attainable(tiles, baselines, min_gain),
        "adequacy": checks,
    } | decide(gain, interval, checks, min_gain)


def positives(tiles: list[Tally]) -> int:
    return sum(tile.positives for tile in tiles)


def recovery(tiles: list[Tally], method: str) -> Fraction:
    """C12. A tile that is listed twice counts twice."""
    return Fraction(sum(tile.recovered[method] for tile in tiles), positives(tiles))


def difference(tiles: list[Tally], method: str, other: str) -> Fraction:
    return recovery(tiles, method) - recovery(tiles, other)


def endpoint(tiles: list[Tally], candidate: str, baselines: list[str]) -> Fraction:
    """C13."""
    return min(difference(tiles, candidate, baseline) for baseline in baselines)


@dataclass(frozen=True)
class Resamples:
    """The bootstrap of C14 (Efron 1979, Annals of Statistics 7, 1), with whole tiles as its units."""

    tiles: list[Tally]
    draws: Ints  # each row indexes the tiles
    seed: int
    level: Fraction

    def retained(self) -> Iterator[list[Tally]]:
        for draw in self.draws:
            drawn = [self.tiles[index] for index in draw.tolist()]
            if any(tile.positives for tile in drawn):
                yield drawn

    def interval(self, statistic: Statistic) -> list[Fraction] | None:
        values = sorted(statistic(drawn) for drawn in self.retained())
        if not values:
            return None
        return [quantile(values, (1 - self.level) / 2), quantile(values, (1 + self.level) / 2)]

    def record(self) -> Json:
        draws, retained = len(self.draws), sum(1 for _ in self.retained())
        return {"seed": self.seed, "draws": draws, "retained": retained, "discarded": draws - retained}


def quantile(ascending: list[Fraction], share: Fraction) -> Fraction:
    """Linear between the order statistics on either side."""
    position = share * (len(ascending) - 1)
    below, above = math.floor(position), math.ceil(position)
    return ascending[below] + (position - below) * (ascending[above] - ascending[below])


def check_draws(audit: Audit, path: str, seed: int, tiles: list[Tally]) -> Resamples:
    """Make the draws of C14, and compare the saved ones with them."""
    bootstrap = audit.study.protocol.bootstrap
    draws = np.random.default_rng(seed).integers(0, len(tiles), (bootstrap.draws, len(tiles)))
    with saved_arrays(audit, path) as saved:
        saved.compare(Code.DRAWS, "tiles", np.array([tally.tile for tally in tiles]), dtype="int64")
        saved.compare(Code.DRAWS, "draws", draws, dtype="int16")
    return Resamples(tiles, draws, seed, exact(bootstrap.level))


def require_known_random_stream(study: Study) -> None:
    """NumPy does not promise a stable stream. Under another, every honest attempt would seem wrong (R4)."""
    known = study.artifacts["random_stream"]
    generator, size = np.random.default_rng(known["seed"]), known["size"]
    drawn = generator.integers(0, size, (2, size)).ravel().tolist(), generator.permutation(size).tolist()
    if drawn != (known["integers"], known["permutation"]):
        raise RuntimeError(f"NumPy {np.__version__} does not give the random stream that the spec relies on")


def adequacy(cohort: Cohort, fitted: Fitted, retained_draws: int, gates: Gates) -> list[Json]:
    """The table of C15."""

    def at_least(check: str, value: int, limit: int) -> Json:
        return {"check": check, "value": value, "limit": limit, "met": value >= limit}

    def at_most(check: str, value: int, limit: int) -> Json:
        return {"check": check, "value": value, "limit": limit, "met": value <= limit}

    labelled = cohort.labels != UNKNOWN
    return [
        at_least("positives", count(cohort.labels == POSITIVE), gates.min_positives),
        at_least("negatives", count(cohort.labels == NEGATIVE), gates.min_negatives),
        at_least("labelled_tiles", len(set(cohort.splits.tile[labelled].tolist())), gates.min_tiles),
        at_least("retained_draws", retained_draws, gates.min_retained_draws),
        at_most("unscored_labelled", count(labelled & ~fitted.scored), 0),
        at_most("invalid_populated_folds", sum(len(cohort.held_out(fold)) > 0 for fold in fitted.invalid), 0),
    ]


def decide(gain: Fraction | None, interval: list[Fraction] | None, checks: list[Json], min_gain: Fraction) -> Json:
    """C16."""
    gain_met = gain is not None and gain >= min_gain
    interval_met = interval is not None and interval[0] > 0
    if not all(check["met"] for check in checks):
        verdict = "insufficient_evidence"
    elif gain_met and interval_met:
        verdict = "supported"
    else:
        verdict = "no_gain_demonstrated"
    return {"gate": {"min_gain": min_gain, "gain_met": gain_met, "interval_met": interval_met}, "verdict": verdict}


def attainable(tiles: list[Tally], baselines: list[str], min_gain: Fraction) -> Json:
    """C17: what a perfect ranker would have scored."""
    recovered = sum(min(tile.reviews, tile.positives) for tile in tiles)
    if not positives(tiles):
        return {"recovered": recovered, "endpoint": None, "reaches_gate": None}
    most = Fraction(recovered, positives(tiles)) - max(recovery(tiles, baseline) for baseline in baselines)
    return {"recovered": recovered, "endpoint": most, "reaches_gate": most >= min_gain}
