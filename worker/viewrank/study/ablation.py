"""The ablation: which inputs matter, and whether the rankers overfit. It is exploratory and names no winner."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np

from viewrank.arrays import Arrays, Codes, Floats
from viewrank.errors import ControlError
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.cohort import UNKNOWN, Cohort
from viewrank.study.diagnosis import diagnose
from viewrank.study.folds import Fold, sharing_designs
from viewrank.study.intervals import Resampling, as_floats, resampling_of
from viewrank.study.jobs import run_tasks
from viewrank.study.metrics import Fit, macro_record, measure
from viewrank.study.refits import (
    ShuffleScores,
    Subset,
    SubsetScores,
    nested_subsets,
    refit_on,
    refit_on_shuffles,
    shuffle_within_tiles,
    tile_diversity,
)
from viewrank.study.reviews import Reviews, as_float, ratio
from viewrank.study.summaries import (
    AblationSummary,
    Contrast,
    CurvePoint,
    Permutation,
    Replay,
    Study,
    caveats_of,
)


@dataclass(frozen=True)
class SavedComparison:
    """What the ablation starts from."""

    study: Study
    cohort: Cohort
    models: dict[int, Arrays]
    scores: Floats


@dataclass(frozen=True)
class Ablated:
    """One method in one fold."""

    model: Arrays
    train_scores: Floats
    held_out_scores: Floats
    curve: list[SubsetScores | None]
    shuffles: ShuffleScores | None


@dataclass(frozen=True)
class AblatedFold:
    shuffled_labels: Codes
    methods: dict[str, Ablated]


@dataclass(frozen=True)
class Ablation:
    folds: dict[int, AblatedFold]
    reviews: Reviews
    resampling: Resampling
    summary: AblationSummary


def ablate(saved: SavedComparison, protocol: Protocol, tolerance: float, jobs: int = 1) -> Ablation:
    cohort, names = saved.cohort, [method.name for method in protocol.methods]
    tile = cohort.population.splits.tile
    subsets = [nested_subsets(cohort, index, protocol) for index in range(protocol.splits.folds)]
    folds = _ablate_folds(saved, protocol, subsets, jobs)
    scores = np.full((len(names), len(tile)), np.nan)
    for index, fold in folds.items():
        scores[:, cohort.held_out(index)] = [fold.methods[name].held_out_scores for name in names]
    replay = list(_replay(names, scores, saved.scores, tolerance))

    reviews = Reviews.of(names, scores, cohort.labels, cohort.population, protocol.review)
    tally = reviews.tally
    resampling = resampling_of(tally.tiles, protocol.seeds.ablation, protocol.bootstrap)
    readout = _Readout(cohort, protocol, folds, subsets)
    fits = {name: readout.fits(name, own) for name, own in zip(names, scores, strict=True)}
    curves = {method.name: readout.curves(method.name) for method in protocol.methods if method.curves}
    summary = AblationSummary(
        format_version=protocol.format,
        study=saved.study,
        counts=reviews.census(),
        review_fractions=reviews.fractions(),
        replay=replay,
        methods=list(_contrasts(reviews, resampling, fits, protocol.candidate)),
        bootstrap=resampling.record(tally.positives),
        label_curves=list(readout.curve_points(curves)),
        permutations=list(readout.permutations(list(curves))),
        tile_diversity=[
            diversity
            for index, rows in ((index, cohort.references(index)) for index in folds)
            for diversity in tile_diversity(index, cohort.labels[rows], tile[rows])
        ],
        diagnosis=[diagnose(name, fits, curve, protocol) for name, curve in curves.items()],
        caveats=caveats_of("ablation", protocol),
    )
    return Ablation(folds, reviews, resampling, summary)


def _ablate_folds(
    saved: SavedComparison, protocol: Protocol, subsets: list[list[Subset]], jobs: int
) -> dict[int, AblatedFold]:
    cohort, folds = saved.cohort, {}
    for index in saved.models:
        rows, seed = cohort.references(index), protocol.seeds.ablation + index
        tile = cohort.population.splits.tile[rows]
        folds[index] = AblatedFold(
            shuffle_within_tiles(cohort.labels[rows], tile, protocol.ablation.permutations, seed), {}
        )

    def work(fold: Fold, sharing: list[Method]) -> tuple[int, dict[str, Ablated]]:
        return fold.index, dict(_ablate_design(fold, sharing, subsets[fold.index], folds[fold.index].shuffled_labels))

    each = (
        Fold(cohort, index, protocol, protocol.methods, models).tasks(work) for index, models in saved.models.items()
    )
    total = len(folds) * len(sharing_designs(protocol.methods, protocol))
    for index, methods in run_tasks("ablation", chain.from_iterable(each), total, jobs):
        folds[index].methods.update(methods)
    return folds


def _ablate_design(
    fold: Fold, sharing: list[Method], subsets: list[Subset], shuffled: Codes
) -> Iterator[tuple[str, Ablated]]:
    design = fold.design(sharing[0])
    for kind in dict.fromkeys(method.ranker for method in sharing):
        methods = [method for method in sharing if method.ranker == kind]
        rankers = [fold.ranker(method, design) for method in methods]
        for method, ranker, scores in zip(methods, rankers, design.scored_by_each(methods[0], rankers), strict=True):
            train, held_out = np.split(scores, [len(fold.references)])
            curve = [refit_on(subset, fold, method, design, ranker, scores) for subset in subsets if method.curves]
            shuffles = refit_on_shuffles(shuffled, fold, method, design) if method.curves else None
            yield method.name, Ablated(fold.save_model(method, ranker), train, held_out, curve, shuffles)


def _replay(names: list[str], scores: Floats, saved: Floats, tolerance: float) -> Iterator[Replay]:
    for name, now, before in zip(names, scores, saved, strict=False):  # the comparison's methods come first
        differences = np.abs(now - before)[~(np.isnan(now) & np.isnan(before))]
        largest = float(differences.max()) if len(differences) else None
        if largest is not None and not largest <= tolerance:
            raise ControlError(f"the saved `{name}` models miss their saved scores by {largest:g}, over {tolerance:g}.")
        yield Replay(name, largest)


def _contrasts(
    reviews: Reviews, resampling: Resampling, fits: Mapping[str, list[Fit]], candidate: str
) -> Iterator[Contrast]:
    tally = reviews.tally
    for load in reviews.loads():
        gain = tally.recovered[load.name] - tally.recovered[candidate]
        yield Contrast(
            name=load.name,
            load=load,
            difference=as_float(ratio(int(gain.sum()), int(tally.positives.sum()))),
            interval=as_floats(resampling.interval([gain], tally.positives)),
            folds=[fit.record() for fit in fits[load.name]],
            macro=macro_record(fits[load.name]),
        )


class _Readout:
    """Turns scores into metrics. An invalid fold or point keeps its counts, and has no metrics."""

    def __init__(
        self, cohort: Cohort, protocol: Protocol, folds: dict[int, AblatedFold], subsets: list[list[Subset]]
    ) -> None:
        self._folds, self._subsets, self._indices = folds, subsets, range(protocol.splits.folds)
        self._test_rows = [rows[cohort.labels[rows] != UNKNOWN] for rows in map(cohort.held_out, self._indices)]
        self._train = [cohort.labels[cohort.references(index)] for index in self._indices]
        self._test = [cohort.labels[rows] for rows in self._test_rows]

    def fits(self, name: str, scores: Floats) -> list[Fit]:
        fits = []
        for index in self._indices:
            fold = self._folds.get(index)
            train, test = (fold.methods[name].train_scores, scores[self._test_rows[index]]) if fold else (None, None)
            fits.append(Fit(measure(self._train[index], train), measure(self._test[index], test)))
        return fits

    def curves(self, name: str) -> list[list[Fit]]:
        return [[self._point(name, index, i) for i in range(len(self._subsets[index]))] for index in self._indices]

    def _point(self, name: str, index: int, place: int) -> Fit:
        point = self._folds[index].methods[name].curve[place] if index in self._folds else None
        train, test = (point.train_scores, point.test_scores) if point else (None, None)
        labels = self._train[index][self._subsets[index][place].kept]
        return Fit(measure(labels, train), measure(self._test[index], test))

    def curve_points(self, curves: Mapping[str, list[list[Fit]]]) -> Iterator[CurvePoint]:
        for index in self._indices:
            for place, subset in enumerate(self._subsets[index]):
                for name, curve in curves.items():
                    fit = curve[index][place]
                    yield CurvePoint(
                        name, index, subset.fraction, subset.groups, fit.train.auc is not None, fit.record()
                    )

    def permutations(self, names: list[str]) -> Iterator[Permutation]:
        for index, fold in self._folds.items():
            for draw in range(len(fold.shuffled_labels)):
                for name in names:
                    shuffles = fold.methods[name].shuffles
                    test = measure(self._test[index], shuffles.test_scores[draw] if shuffles else None)
                    yield Permutation(name, index, draw, test.record())
