"""The ablation: which inputs matter, and whether the rankers overfit. It is exploratory and names no winner."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Arrays, Codes, Floats
from viewrank.errors import ControlError
from viewrank.progress import progress
from viewrank.records import FORMAT_VERSION
from viewrank.spec.protocol import Protocol
from viewrank.study.cohort import UNKNOWN, Cohort
from viewrank.study.diagnosis import diagnose
from viewrank.study.folds import Fold
from viewrank.study.intervals import Resampling, as_floats, resampling_of
from viewrank.study.metrics import Fit, macro_record, measure
from viewrank.study.refits import (
    Subset,
    SubsetScores,
    nested_subsets,
    permuted_scores,
    refit_on,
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
class AblatedFold:
    models: dict[str, Arrays]  # of the ablation's own methods
    train_scores: dict[str, Floats]
    curves: dict[str, list[SubsetScores | None]]
    shuffled_labels: Codes
    shuffled_scores: dict[str, Floats]


@dataclass(frozen=True)
class Ablation:
    folds: dict[int, AblatedFold]
    reviews: Reviews
    resampling: Resampling
    summary: AblationSummary


def ablate(saved: SavedComparison, protocol: Protocol, tolerance: float) -> Ablation:
    cohort, names = saved.cohort, [method.name for method in protocol.methods]
    tile = cohort.population.splits.tile
    subsets = [nested_subsets(cohort, index, protocol) for index in range(protocol.splits.folds)]
    scores, folds = np.full((len(names), len(tile)), np.nan), {}
    for index, models in saved.models.items():
        progress(f"ablation: fold {index + 1} of {protocol.splits.folds}")
        folds[index] = _ablate_fold(
            Fold(cohort, index, protocol, protocol.methods, models), cohort, subsets[index], scores
        )
    replay = list(_replay(names, scores, saved.scores, tolerance))

    reviews = Reviews.of(names, scores, cohort.labels, cohort.population, protocol.review)
    tally = reviews.tally
    resampling = resampling_of(tally.tiles, protocol.seeds.ablation, protocol.bootstrap)
    readout = _Readout(cohort, protocol, folds, subsets)
    fits = {name: readout.fits(name, own) for name, own in zip(names, scores, strict=True)}
    curves = {method.name: readout.curves(method.name) for method in protocol.methods if method.curves}
    summary = AblationSummary(
        format_version=FORMAT_VERSION,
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


def _ablate_fold(fold: Fold, cohort: Cohort, subsets: list[Subset], scores: Floats) -> AblatedFold:
    """Also fills in the held-out rows of `scores`."""
    protocol, tile = fold.protocol, cohort.population.splits.tile[fold.references]
    seed = protocol.seeds.ablation + fold.index
    shuffled = shuffle_within_tiles(fold.labels, tile, protocol.ablation.permutations, seed)
    result = AblatedFold({method.name: {} for method in protocol.ablation.methods}, {}, {}, shuffled, {})
    for design, sharing in fold.by_design():
        for method in sharing:
            name, ranker = method.name, fold.ranker(method, design)
            if name in result.models:
                result.models[name] = design.save(method, ranker)
            train, held_out = np.split(design.scored(ranker.score), [len(fold.references)])
            result.train_scores[name], scores[protocol.methods.index(method), fold.held_out] = train.copy(), held_out
            if method.curves:
                result.curves[name] = [refit_on(subset, fold, method, design, ranker) for subset in subsets]
                result.shuffled_scores[name] = permuted_scores(result.shuffled_labels, fold, method, design)
    return result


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
            train, test = (fold.train_scores[name], scores[self._test_rows[index]]) if fold else (None, None)
            fits.append(Fit(measure(self._train[index], train), measure(self._test[index], test)))
        return fits

    def curves(self, name: str) -> list[list[Fit]]:
        return [[self._point(name, index, i) for i in range(len(self._subsets[index]))] for index in self._indices]

    def _point(self, name: str, index: int, place: int) -> Fit:
        point = self._folds[index].curves[name][place] if index in self._folds else None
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
                    test = measure(self._test[index], fold.shuffled_scores[name][draw])
                    yield Permutation(name, index, draw, test.record())
