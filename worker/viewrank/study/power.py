"""The chance of each verdict, by running the real review rule, interval and gates on simulated scores.

A simulated ranker is binormal: a unit Gaussian with a part that all share, shifted for positives to give its AUC.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs
from scipy.special import ndtri

from viewrank.arrays import Flags, Floats, Ints, count
from viewrank.records import Record
from viewrank.spec.protocol import Protocol
from viewrank.study.cohort import Splits
from viewrank.study.folds import are_enough
from viewrank.study.intervals import resampling_of
from viewrank.study.reviews import Tally, pools_of, select
from viewrank.study.verdict import Support, judge

Spread = Literal["even", "clustered", "as given", "pilot"]
CLUSTERING = 2.0  # the scatter between blocks in the log odds of a positive; a tenth of them then hold about half
_LABELS_AT_ONCE = 2**16
_NO_GAIN = "candidate without a gain"  # no method can have this name


class Chance(Record, frozen=True):
    estimate: float
    error: float  # one Monte Carlo standard error


class Scenario(Record, frozen=True):
    positives: int
    negatives: int
    review_fraction: float
    labels: Spread
    baseline_aucs: list[float]
    supported: Chance
    no_gain_demonstrated: Chance
    insufficient_evidence: Chance
    gate_in_reach: Chance  # a perfect ranker would meet the gain gate against these baselines
    false_support: Chance  # "supported", were the candidate only as good as the best baseline, its sole rival


class Drawn(NamedTuple):
    """The labelled rows of one simulated study, positives first."""

    sites: Ints
    baselines: Floats
    shared: Floats  # the unit Gaussian that a candidate's score is correlated with
    no_gain: Floats  # the scores of a candidate that is just as good as the best baseline


@dataclass(frozen=True)
class Setting(ABC):
    """Where labels fall, and how good the baselines are."""

    splits: Splits
    positives: int
    negatives: int
    baseline_aucs: Sequence[float]
    spread: Spread

    @abstractmethod
    def draw(self, random: np.random.Generator, correlation: float) -> Drawn: ...

    @cached_property
    def is_positive(self) -> Flags:
        return np.arange(self.positives + self.negatives) < self.positives

    @cached_property
    def best(self) -> int:
        return int(np.argmax(self.baseline_aucs))


@dataclass(frozen=True)
class Assumed(Setting):
    sites: Ints  # where labels may fall; or, `as given`, where they do, positives first

    def draw(self, random: np.random.Generator, correlation: float) -> Drawn:
        aucs, size = [*self.baseline_aucs, max(self.baseline_aucs)], self.positives + self.negatives
        shared = random.standard_normal(size)
        scores = binormal(aucs, self.is_positive, shared, sqrt(correlation), random)
        return Drawn(self._place(random, size), scores[:-1], shared, scores[-1])

    def _place(self, random: np.random.Generator, size: int) -> Ints:
        """More labels than sites means more sites like these."""
        if self.spread == "as given":
            return np.repeat(self.sites, size // len(self.sites))
        sites = random.choice(self.sites, size, replace=size > len(self.sites))
        if self.spread == "even":
            return sites
        tiles, tile = np.unique(self.splits.tile[sites], return_inverse=True)
        return sites[np.argsort(CLUSTERING * random.standard_normal(len(tiles))[tile] + random.logistic(size=size))]


@dataclass(frozen=True)
class LikePilot(Setting):
    """A pilot's labelled rows, drawn again within each class, with the held-out scores that its baselines gave them."""

    positive_rows: Ints
    negative_rows: Ints
    scores: Floats  # baselines x rows

    def draw(self, random: np.random.Generator, correlation: float) -> Drawn:
        sites = np.append(
            random.choice(self.positive_rows, self.positives), random.choice(self.negative_rows, self.negatives)
        )
        baselines, kind = self.scores[:, sites], 2 * self.splits.fold[sites] + self.is_positive
        # Within a fold and class, the shared part and the best baseline put the rows in the same order.
        order, shared = _ascending_within(kind, baselines[self.best]), np.empty(len(sites))
        noise = random.standard_normal(len(sites))
        shared[order] = noise[_ascending_within(kind, noise)]
        no_gain, (rival,) = np.empty(len(sites)), binormal([0.5], self.is_positive, shared, correlation, random)
        no_gain[_ascending_within(kind, rival)] = baselines[self.best, order]
        return Drawn(
            sites,
            baselines,
            sqrt(correlation) * shared + sqrt(1 - correlation) * random.standard_normal(len(sites)),
            no_gain,
        )


def _ascending_within(kind: Ints, values: Floats) -> Ints:
    """As np.lexsort but for ties, and quicker. There are at most 100 folds, so a kind fits a byte."""
    order = np.argsort(values)
    return order[np.argsort(kind[order].astype(np.uint8), kind="stable")]


def binormal(
    aucs: Sequence[float], positive: Flags, shared: Floats, loading: float, random: np.random.Generator
) -> Floats:
    """A row of scores for each AUC."""
    own = sqrt(1 - loading**2) * random.standard_normal((len(aucs), len(shared)))
    return np.asarray(loading * shared + own + (sqrt(2) * ndtri(aucs))[:, None] * positive)


def plain_tiles(tiles: int, folds: int) -> Splits:
    """Consecutive tiles, with nothing lost to a buffer."""
    tile = np.arange(tiles)
    return Splits(tile, tile % folds, tile, tile % folds != np.arange(folds)[:, None])


def chances(
    setting: Setting, auc: float, correlation: float, protocol: Protocol, simulations: int, seed: int
) -> Scenario:
    simulator, random = _Simulator(setting, auc, correlation, protocol), np.random.default_rng(seed)
    at_once = max(1, _LABELS_AT_ONCE // len(setting.is_positive))
    batches = (min(at_once, simulations - done) for done in range(0, simulations, at_once))
    events = Counter(event for studies in batches for event in simulator.events(studies, random))
    found = (_chance(events[field.name], simulations) for field in structs.fields(Scenario) if field.type is Chance)
    fraction, aucs = protocol.review.fraction, list(setting.baseline_aucs)
    return Scenario(setting.positives, setting.negatives, fraction, setting.spread, aucs, *found)


def _chance(events: int, simulations: int) -> Chance:
    """The error comes from Laplace's estimate, so that none in a thousand is not reported as a certainty."""
    smoothed = (events + 1) / (simulations + 2)
    return Chance(events / simulations, sqrt(smoothed * (1 - smoothed) / simulations))


class _Simulator:
    def __init__(self, setting: Setting, auc: float, correlation: float, protocol: Protocol) -> None:
        self._setting, self._auc, self._correlation, self._protocol = setting, auc, correlation, protocol
        self._baselines, self._positive = protocol.named("baseline"), setting.is_positive
        self._pool, self._populated = pools_of(setting.splits, protocol.review), np.unique(setting.splits.fold)
        seed, rule = protocol.seeds.comparison, protocol.bootstrap
        self._resampling = cache(lambda tiles: resampling_of(np.arange(tiles), seed, rule))

    def events(self, studies: int, random: np.random.Generator) -> Iterator[str]:
        """What happens in each of so many studies. Their reviews are selected together, as pools of one large study."""
        sites, scores, ties = map(np.array, zip(*(self._draw(random) for _ in range(studies)), strict=True))
        pool = self._pool[sites] + (self._pool.max() + 1) * np.arange(studies)[:, None]
        everyone, rule = np.ones(pool.size, bool), self._protocol.review
        selected = select(np.hstack(list(scores)), pool.ravel(), everyone, rule, ties.ravel())
        for own in zip(sites, np.hsplit(selected, studies), self._invalid_folds(sites), strict=True):
            yield from self._judged(*own)

    def _draw(self, random: np.random.Generator) -> tuple[Ints, Floats, Ints]:
        """One study's labelled rows, each method's scores, and an order for ties."""
        drawn = self._setting.draw(random, self._correlation)
        candidate = binormal([self._auc], self._positive, drawn.shared, sqrt(self._correlation), random)
        return drawn.sites, np.vstack([candidate, drawn.no_gain, drawn.baselines]), random.permutation(candidate.size)

    def _judged(self, sites: Ints, selected: Flags, invalid_folds: int) -> Iterator[str]:
        """By the names of a scenario's fields."""
        protocol, tile, pool = self._protocol, self._setting.splits.tile[sites], self._pool[sites]
        tally = Tally.of([protocol.candidate, _NO_GAIN, *self._baselines], selected, tile, pool, self._positive)
        support = Support(
            positives=self._setting.positives,
            negatives=self._setting.negatives,
            labelled_tiles=len(tally.tiles),
            unscored_labelled=0,
            invalid_populated_folds=invalid_folds,
            positive_tiles=count(tally.positives > 0),
            observed_features=1,
        )
        resampling = self._resampling(len(tally.tiles))

        judgement = judge(tally, support, resampling, protocol)
        yield judgement.verdict
        if judgement.attainable.reaches_gate:
            yield "gate_in_reach"
        # The worst case for the gate: a second baseline that is weaker, or moves with the first, adds no hurdle.
        rivals = dict.fromkeys(self._baselines, tally.recovered[self._baselines[self._setting.best]])
        no_gain = replace(tally, recovered=rivals | {protocol.candidate: tally.recovered[_NO_GAIN]})
        if judge(no_gain, support, resampling, protocol).verdict == "supported":
            yield "false_support"

    def _invalid_folds(self, sites: Ints) -> list[int]:
        """In each study."""
        train, gates = self._setting.splits.train[self._populated[:, None, None], sites], self._protocol.gates
        positives, negatives = (train[..., rows].sum(axis=-1) for rows in (self._positive, ~self._positive))
        return list(map(count, ~are_enough(positives, negatives, gates).T))
