"""The comparison: does the embedding recover more positives than every baseline at the same review cost?"""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from msgspec.structs import asdict

from viewrank.arrays import Arrays, Floats, count
from viewrank.spec.loading import loosened_settings
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.cautions import held_out_auc, likely_leaks, loosened_splits, near_chance
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort
from viewrank.study.folds import Fold, has_enough_labels, sharing_designs
from viewrank.study.intervals import Resampling, as_floats, resampling_of
from viewrank.study.jobs import run_tasks
from viewrank.study.methods.base import SolverFailed
from viewrank.study.reviews import Reviews, as_float, rows_by_number
from viewrank.study.strata import covariates, strata
from viewrank.study.summaries import (
    ComparisonSummary,
    FoldCounts,
    InvalidReason,
    OwnComparisonSummary,
    RankerNote,
    Reason,
    Study,
    Tile,
    caveats_of,
)
from viewrank.study.verdict import Support, judge, leads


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


@dataclass(frozen=True)
class _Fitted:
    """What the methods that share one design give in one fold."""

    fold: int
    models: Arrays
    scores: dict[str, Floats] | None  # of the held-out rows; None if a solver failed
    coordinates: dict[str, Floats]


def compare(cohort: Cohort, protocol: Protocol, study: Study, jobs: int = 1) -> Comparison:
    fitted = fit_folds(cohort, protocol, jobs)
    names = [method.name for method in protocol.comparison.methods]
    reviews = Reviews.of(names, fitted.scores, cohort.labels, cohort.population, protocol.review)
    tally = reviews.tally
    resampling = resampling_of(tally.tiles, protocol.seeds.comparison, protocol.bootstrap)
    folds = [_fold_counts(cohort, reviews, fold, fitted.invalid.get(fold)) for fold in range(protocol.splits.folds)]
    judgement = judge(tally, _support(cohort, reviews, folds, protocol), resampling, protocol)
    summary = ComparisonSummary(
        format_version=protocol.format,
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
        tiles=[Tile(tile, reviews.census(rows), reviews.loads(rows)) for tile, rows in rows_by_number(reviews.tile)],
        strata=list(strata(cohort, reviews, protocol)),
        covariates=list(covariates(cohort, protocol)),
        caveats=caveats_of("comparison", protocol),
    )
    if cohort.population.splits.blocks:
        summary = _with_reasons(summary, judgement.reason, cohort, reviews, resampling, protocol)
    return Comparison(fitted, reviews, resampling, summary)


def fit_folds(cohort: Cohort, protocol: Protocol, jobs: int = 1) -> OutOfFold:
    methods, size = protocol.comparison.methods, len(cohort.population)
    fitted = OutOfFold(
        scores=np.full((len(methods), size), np.nan),
        coordinates={m.name: np.full((size, protocol.rank_of(m)), np.nan) for m in methods if m.latent},
        models={},
        invalid={},
    )
    folds, groups = range(protocol.splits.folds), sharing_designs(methods, protocol)
    valid = [index for index in folds if has_enough_labels(cohort.labels[cohort.references(index)], protocol.gates)]
    fitted.invalid.update({index: "too_few_labels" for index in folds if index not in valid})
    tasks = chain.from_iterable(Fold(cohort, index, protocol, methods).tasks(_fit) for index in valid)
    results = list(run_tasks("comparison", tasks, len(valid) * len(groups), jobs))
    fitted.invalid.update({result.fold: "solver_failed" for result in results if result.scores is None})
    for result in (result for result in results if result.fold not in fitted.invalid):
        held_out = cohort.held_out(result.fold)
        fitted.models.setdefault(result.fold, {}).update(result.models)
        for name, scores in (result.scores or {}).items():
            fitted.scores[[method.name for method in methods].index(name), held_out] = scores
        for name, coordinates in result.coordinates.items():
            fitted.coordinates[name][held_out] = coordinates
    return fitted


def _fit(fold: Fold, sharing: list[Method]) -> _Fitted:
    design, models, scores = fold.design(sharing[0]), fold.save(), {}
    for method in sharing:
        try:
            ranker = fold.ranker(method, design)
        except SolverFailed:
            return _Fitted(fold.index, {}, None, {})
        models |= fold.save_model(method, ranker)
        scores[method.name] = design.scored(ranker.score, design.held_out)
    latent = {method.name: fold.coordinates(method)[design.held_out].copy() for method in sharing if method.latent}
    return _Fitted(fold.index, models, scores, latent)


def _with_reasons(
    summary: ComparisonSummary,
    reason: Reason | None,
    cohort: Cohort,
    reviews: Reviews,
    resampling: Resampling,
    protocol: Protocol,
) -> OwnComparisonSummary:
    """A user's verdict comes with why it was reached, and with what could make it mislead (U17)."""
    methods, blocks = protocol.comparison.methods, cohort.population.splits.blocks
    assert blocks
    aucs = {
        name: held_out_auc(own, cohort.labels, reviews.pool)
        for name, own in zip(reviews.methods, reviews.scores, strict=True)
    }
    found = {load.name: load.recovered for load in summary.methods if load.name in protocol.named("baseline")}
    best = max(found, key=found.__getitem__)
    contenders = protocol.own_data.contenders if protocol.own_data else {}
    trained_on = {name: given.trained_on for name, given in contenders.items()}
    return OwnComparisonSummary(
        **asdict(summary),
        reason=reason,
        best_baseline=best,
        leads=list(leads(reviews.tally, resampling, protocol)),
        rankers=[
            RankerNote(
                m.name,
                m.role,
                m.ranker,
                len(protocol.columns(m.latent + m.values)),
                trained_on.get(m.name),
                as_float(aucs[m.name]),
            )
            for m in methods
        ],
        baselines_given={view.name: len(view.features) for view in protocol.views if not view.owner},
        near_chance=near_chance(reviews, found[best], [aucs[name] for name in found], protocol),
        likely_leaks=list(likely_leaks(cohort, protocol)),
        loosened=[*loosened_settings(protocol), *loosened_splits(blocks, protocol.splits)],
        blocks=blocks,
    )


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


def _support(cohort: Cohort, reviews: Reviews, folds: list[FoldCounts], protocol: Protocol) -> Support:
    labelled = reviews.labels != UNKNOWN
    return Support(
        positives=count(reviews.labels == POSITIVE),
        negatives=count(reviews.labels == NEGATIVE),
        labelled_tiles=len(np.unique(reviews.tile[labelled])),
        unscored_labelled=count(labelled & ~reviews.scored),
        invalid_populated_folds=sum(1 for fold in folds if fold.invalid and fold.held_out.requested),
        positive_tiles=len(np.unique(reviews.tile[reviews.labels == POSITIVE])),
        observed_features=sum(not np.isnan(cohort.features[labelled, at]).all() for at in protocol.columns(["all"])),
    )
