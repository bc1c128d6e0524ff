"""The chance of each verdict under assumed AUCs, by running the real review rule, bootstrap and gates.

Scores are binormal: unit Gaussians that share a common part, shifted for positives by what gives each ranker its AUC.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from math import sqrt

import numpy as np
from scipy.special import ndtri

from viewrank.arrays import Codes, Flags, Ints, count
from viewrank.progress import progress
from viewrank.records import Record
from viewrank.spec.protocol import Protocol, ReviewRule, exact
from viewrank.study.cohort import NEGATIVE, POSITIVE, Population, Splits
from viewrank.study.folds import has_enough_labels
from viewrank.study.intervals import resampling_of
from viewrank.study.reviews import Tally, select
from viewrank.study.verdict import Support, judge

_WHAT_IF = (2, 4)
_NO_GAIN = "candidate without a gain"  # no method can have this name


@dataclass(frozen=True)
class Assumptions:
    auc: float
    baseline_aucs: Sequence[float]
    correlation: float


@dataclass(frozen=True)
class Placement:
    """Where labels may fall: on `sites` at random, or on those that `fixed` lists, positives first."""

    positives: int
    negatives: int
    splits: Splits
    sites: Ints
    fixed: bool = False

    @classmethod
    def among(cls, population: Population, positives: int, negatives: int) -> "Placement":
        return cls(positives, negatives, population.splits, np.flatnonzero(population.can_have_label))

    @classmethod
    def over_tiles(cls, tiles: int, positives: int, negatives: int, folds: int) -> "Placement":
        """Consecutive tiles, with nothing lost to a buffer."""
        tile = np.arange(tiles)
        return cls(
            positives, negatives, Splits(tile, tile % folds, tile, tile % folds != np.arange(folds)[:, None]), tile
        )

    @classmethod
    def per_tile(cls, counts: Sequence[tuple[int, int]], folds: int) -> "Placement":
        positives, negatives = np.array(counts).T
        spread = cls.over_tiles(len(counts), int(positives.sum()), int(negatives.sum()), folds)
        return replace(spread, sites=np.repeat(np.tile(spread.sites, 2), np.append(positives, negatives)), fixed=True)

    def draw(self, random: np.random.Generator, times: int) -> Ints:
        """More labels than sites means more sites like these."""
        if self.fixed:
            return np.repeat(self.sites, times)
        size = times * (self.positives + self.negatives)
        return random.choice(self.sites, size, replace=size > len(self.sites))


class Chance(Record, frozen=True):
    estimate: float
    error: float  # one Monte Carlo standard error


class Scenario(Record, frozen=True):
    positives: int
    negatives: int
    review_fraction: float
    supported: Chance
    no_gain_demonstrated: Chance
    insufficient_evidence: Chance
    gate_in_reach: Chance  # a perfect ranker would meet the gain gate against these baselines
    false_support: Chance  # "supported", were the candidate only as good as the best baseline, its sole rival


def power_table(
    placement: Placement,
    assumed: Assumptions,
    protocol: Protocol,
    simulations: int,
    seed: int,
) -> Iterator[Scenario]:
    """As assumed, then with more labels, then with a larger review fraction."""
    fraction = exact(protocol.review.fraction)
    larger = sorted({min(Fraction(1), factor * fraction) for factor in _WHAT_IF} - {fraction})
    simulator = _Simulator(placement, assumed, protocol)
    for times, share in [
        (1, fraction),
        *((factor, fraction) for factor in _WHAT_IF),
        *((1, share) for share in larger),
    ]:
        progress(f"power: {times * placement.positives:,} positives, reviewing {float(share):.0%}")
        random, rule = np.random.default_rng(seed), ReviewRule(float(share))
        events = Counter(event for _ in range(simulations) for event in simulator.study(random, times, rule))
        chances = {event: _chance(events[event], simulations) for event in Scenario.__struct_fields__[3:]}
        yield Scenario(times * placement.positives, times * placement.negatives, rule.fraction, **chances)


def _chance(events: int, simulations: int) -> Chance:
    """The error comes from Laplace's estimate, so that none in a thousand is not reported as a certainty."""
    smoothed = (events + 1) / (simulations + 2)
    return Chance(events / simulations, sqrt(smoothed * (1 - smoothed) / simulations))


class _Simulator:
    def __init__(self, placement: Placement, assumed: Assumptions, protocol: Protocol) -> None:
        self._placement, self._protocol, self._correlation = placement, protocol, assumed.correlation
        self._methods = [protocol.candidate, _NO_GAIN, *protocol.named("baseline")]
        self._shifts = sqrt(2) * ndtri([assumed.auc, max(assumed.baseline_aucs), *assumed.baseline_aucs])
        self._best_baseline = protocol.named("baseline")[int(np.argmax(assumed.baseline_aucs))]
        self._resampling = cache(
            lambda tiles: resampling_of(np.arange(tiles), protocol.seeds.comparison, protocol.bootstrap)
        )
        self._populated = np.unique(placement.splits.fold)

    def study(self, random: np.random.Generator, times: int, rule: ReviewRule) -> Iterator[str]:
        """What happens in one simulated study, by the names of a scenario's fields."""
        protocol, sites = self._protocol, self._placement.draw(random, times)
        tile, positive = self._placement.splits.tile[sites], np.arange(len(sites)) < times * self._placement.positives
        noise = random.standard_normal((1 + len(self._methods), len(sites)))
        scores = sqrt(self._correlation) * noise[0] + sqrt(1 - self._correlation) * noise[1:]
        scores += np.outer(self._shifts, positive)
        tally = Tally.of(self._methods, select(scores, tile, np.ones(len(tile), bool), rule), tile, tile, positive)
        support = Support(count(positive), count(~positive), len(tally.tiles), 0, self._invalid_folds(sites, positive))
        resampling = self._resampling(len(tally.tiles))

        judgement = judge(tally, support, resampling, protocol)
        yield judgement.verdict
        if judgement.attainable.reaches_gate:
            yield "gate_in_reach"
        # The worst case for the gate: a second baseline that is weaker, or moves with the first, adds no hurdle.
        rivals = dict.fromkeys(protocol.named("baseline"), tally.recovered[self._best_baseline])
        no_gain = replace(tally, recovered=rivals | {protocol.candidate: tally.recovered[_NO_GAIN]})
        if judge(no_gain, support, resampling, protocol).verdict == "supported":
            yield "false_support"

    def _invalid_folds(self, sites: Ints, positive: Flags) -> int:
        labels: Codes = np.where(positive, POSITIVE, NEGATIVE).astype(np.int8)
        train = self._placement.splits.train[:, sites]
        return sum(not has_enough_labels(labels[train[fold]], self._protocol.gates) for fold in self._populated)
