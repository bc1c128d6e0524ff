"""The comparison: does the embedding recover more positives than both baselines at the same review cost?"""

from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Arrays, Floats, count
from viewrank.progress import progress
from viewrank.records import FORMAT_VERSION
from viewrank.spec.protocol import Protocol
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort
from viewrank.study.folds import Fold, has_enough_labels
from viewrank.study.intervals import Resampling, as_floats, resampling_of
from viewrank.study.methods.base import SolverFailed
from viewrank.study.reviews import Reviews, as_float, rows_by_tile
from viewrank.study.strata import covariates, strata
from viewrank.study.summaries import ComparisonSummary, FoldCounts, InvalidReason, Study, Tile, caveats_of
from viewrank.study.verdict import Support, judge


@dataclass(frozen=True)
class OutOfFold:
    """Each row's scores and coordinates under the fold that holds it out; NaN if that fold is invalid."""

    scores: Floats  # methods x rows
    coordinates: dict[str, Floats]
    models: dict[int, Arrays]
    invalid: dict[int, InvalidReason]


@dataclass(frozen=True)
class Comparison:
    fitted: OutOfFold
    reviews: Reviews
    resampling: Resampling
    summary: ComparisonSummary


def compare(cohort: Cohort, protocol: Protocol, study: Study) -> Comparison:
    fitted = fit_folds(cohort, protocol)
    names = [method.name for method in protocol.comparison.methods]
    reviews = Reviews.of(names, fitted.scores, cohort.labels, cohort.population, protocol.review)
    tally = reviews.tally
    resampling = resampling_of(tally.tiles, protocol.seeds.comparison, protocol.bootstrap)
    folds = [_fold_counts(cohort, reviews, fold, fitted.invalid.get(fold)) for fold in range(protocol.splits.folds)]
    judgement = judge(tally, _support(reviews, folds), resampling, protocol)
    summary = ComparisonSummary(
        format_version=FORMAT_VERSION,
        study=study,
        verdict=judgement.verdict,
        endpoint=as_float(judgement.endpoint),
        interval=as_floats(judgement.interval),
        differences={name: as_float(difference) for name, difference in judgement.differences.items()},
        gate=judgement.gate,
        attainable=judgement.attainable,
        adequacy=judgement.adequacy,
        bootstrap=judgement.bootstrap,
        counts=reviews.census(),
        methods=reviews.loads(),
        review_fractions=reviews.fractions(),
        folds=folds,
        tiles=[Tile(tile, reviews.census(rows), reviews.loads(rows)) for tile, rows in rows_by_tile(reviews.tile)],
        strata=list(strata(cohort, reviews, protocol)),
        covariates=list(covariates(cohort, protocol)),
        caveats=caveats_of("comparison", protocol),
    )
    return Comparison(fitted, reviews, resampling, summary)


def fit_folds(cohort: Cohort, protocol: Protocol) -> OutOfFold:
    methods, size = protocol.comparison.methods, len(cohort.population)
    fitted = OutOfFold(
        scores=np.full((len(methods), size), np.nan),
        coordinates={m.name: np.full((size, protocol.rank_of(m)), np.nan) for m in methods if m.latent},
        models={},
        invalid={},
    )
    for index in range(protocol.splits.folds):
        progress(f"comparison: fold {index + 1} of {protocol.splits.folds}")
        if not has_enough_labels(cohort.labels[cohort.references(index)], protocol.gates):
            fitted.invalid[index] = "too_few_labels"
            continue
        try:
            _fit_fold(Fold(cohort, index, protocol, methods), fitted)
        except SolverFailed:
            fitted.invalid[index] = "solver_failed"
    return fitted


def _fit_fold(fold: Fold, fitted: OutOfFold) -> None:
    """Records nothing until every method is fitted, so that a failed fold leaves no scores."""
    held_out, saved, scores = slice(len(fold.references), None), fold.save(), {}
    for design, sharing in fold.by_design():
        for method in sharing:
            ranker = fold.ranker(method, design)
            saved |= design.save(method, ranker)
            scores[method.name] = design.scored(ranker.score, held_out)
    fitted.models[fold.index] = saved
    for row, method in enumerate(fold.methods):
        fitted.scores[row, fold.held_out] = scores[method.name]
        if method.latent:
            fitted.coordinates[method.name][fold.held_out] = fold.coordinates(method)[held_out]


def _fold_counts(cohort: Cohort, reviews: Reviews, fold: int, invalid: InvalidReason | None) -> FoldCounts:
    held_out, training = cohort.held_out(fold), cohort.labels[cohort.population.splits.train[fold]]
    return FoldCounts(
        fold=fold,
        held_out=reviews.census(held_out),
        training=len(training),
        buffered=len(cohort.population) - len(held_out) - len(training),
        training_positive=count(training == POSITIVE),
        training_negative=count(training == NEGATIVE),
        invalid=invalid,
    )


def _support(reviews: Reviews, folds: list[FoldCounts]) -> Support:
    labelled = reviews.labels != UNKNOWN
    return Support(
        positives=count(reviews.labels == POSITIVE),
        negatives=count(reviews.labels == NEGATIVE),
        labelled_tiles=len(np.unique(reviews.tile[labelled])),
        unscored_labelled=count(labelled & ~reviews.scored),
        invalid_populated_folds=sum(1 for fold in folds if fold.invalid and fold.held_out.requested),
    )
