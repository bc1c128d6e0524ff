"""The ablation, rebuilt whole: its models, contrasts, label curves, permutations and diagnosis (B1 to B9)."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..audit import Audit
from ..custody.archives import saved_arrays
from ..custody.tables import SavedTable
from ..errors import Halt
from ..findings import Code
from ..models.comparison import Fitted, ValidFold, check_scores, saved_scores
from ..models.fold import Fold, check_ties
from ..reading.cells import Floats
from ..rebuild.cohort import Cohort
from ..spec.study import Method
from .comparison import largest_difference
from .diagnosis import diagnose
from .metrics import macro
from .refits import Refits
from .reviews import Json, Reviews, check_reviews
from .summaries import check_summary, common_fields
from .verdict import Resamples, check_draws, difference, positives

SOURCES = "ablation/sources.parquet"
CODES = {
    "replay": Code.SCORE_REPLAY,
    "bootstrap": Code.INTERVAL,
    "methods": Code.CONTRAST,
    "label_curves": Code.LABEL_CURVE,
    "permutations": Code.PERMUTATION,
    "tile_diversity": Code.PERMUTATION,
    "diagnosis": Code.DIAGNOSIS,
}


@dataclass
class _ByFold:
    """The summary's lists that run over the folds."""

    assessments: list[list[Json]] = field(default_factory=list)  # folds by methods
    label_curves: list[Json] = field(default_factory=list)
    permutations: list[Json] = field(default_factory=list)
    tile_diversity: list[Json] = field(default_factory=list)


def check_ablation(audit: Audit, cohort: Cohort, fitted: Fitted, source: str) -> None:
    study, protocol = audit.study, audit.study.protocol
    methods = study.comparison_methods + study.ablation_methods
    sources = _check_sources(audit, cohort, methods)
    scores = saved_scores(audit, sources, cohort, methods, fitted.scored)
    replay = _check_replay(audit, cohort, fitted, scores)
    by_fold = _check_folds(audit, cohort, fitted, methods, scores)
    reviews = check_reviews(audit, sources, cohort, methods, scores, fitted.scored)
    resamples = check_draws(audit, "ablation/draws.npz", protocol.seeds.ablation, reviews.tallies())
    contrasts = _contrasts(reviews, resamples, by_fold.assessments)
    diagnosed = [method for method in methods if method.curves]
    summary = common_fields(audit, "ablation", source, reviews) | {
        "replay": replay,
        "bootstrap": resamples.record(),
        "methods": list(contrasts.values()),
        "label_curves": by_fold.label_curves,
        "permutations": by_fold.permutations,
        "tile_diversity": by_fold.tile_diversity,
        "diagnosis": [diagnose(method, methods, contrasts, by_fold.label_curves, protocol) for method in diagnosed],
    }
    check_summary(audit, "ablation/summary.json", summary, CODES, "B9")


def _check_sources(audit: Audit, cohort: Cohort, methods: list[Method]) -> SavedTable:
    sources = SavedTable(audit, SOURCES, {"<method>": [method.name for method in methods]})
    if not sources.has_rows(Code.POPULATION, cohort.designations):
        raise Halt
    sources.compare(audit.at(Code.SPLIT, SOURCES), cohort.designations, cohort.identity_columns())
    sources.compare(audit.at(Code.LABEL, SOURCES), cohort.designations, {"label": cohort.labels})
    return sources


def _check_replay(audit: Audit, cohort: Cohort, fitted: Fitted, scores: Floats) -> list[Json]:
    site, names, replay = audit.at(Code.SCORE_REPLAY, SOURCES), cohort.designations[fitted.scored], []
    for index, method in enumerate(audit.study.comparison_methods):
        again, before = scores[fitted.scored, index], fitted.saved_scores[fitted.scored, index]
        site.agree(f"the repeated score_{method.name}", again, before, audit.study.tolerances.replay, names=names)
        replay.append({"method": method.name, "max_difference": largest_difference(again, before)})
    return replay


def _check_folds(audit: Audit, cohort: Cohort, fitted: Fitted, methods: list[Method], scores: Floats) -> _ByFold:
    by_fold = _ByFold()
    for number in range(audit.study.protocol.splits.folds):
        refits, valid = Refits(audit, cohort, number), fitted.valid.get(number)
        if valid is None:
            by_fold.assessments.append([refits.assess(refits.labels) for _ in methods])
            by_fold.label_curves += refits.invalid_curves()
            continue
        by_fold.assessments.append(_check_models(audit, cohort, valid, refits, methods, scores))
        by_fold.label_curves += refits.check_curves(valid.fits)
        by_fold.permutations += refits.check_permutations(valid.fits)
        by_fold.tile_diversity += refits.tile_diversity()
    return by_fold


def _check_models(
    audit: Audit, cohort: Cohort, valid: ValidFold, refits: Refits, methods: list[Method], scores: Floats
) -> list[Json]:
    """Check every method's model and scores in one fold, and return its assessments."""
    study, number, assessments = audit.study, refits.number, []
    fold = Fold(audit, cohort, number, valid.median, valid.scale, valid.decompositions)
    fold.complete(methods)
    site, split = audit.at(Code.SCORE, SOURCES, number), len(fold.references)
    with saved_arrays(audit, f"ablation/models/fold_{number}.npz", number) as saved:
        for method, held_out in zip(methods, scores[fold.held_out].T, strict=True):
            fit = valid.fits.get(method.name) or fold.check_method(method, saved)
            name = f"{method.name}.train_scores"
            train = saved.take(Code.SCORE, name, (split,))
            check_scores(saved.at(Code.SCORE), name, train, fit, slice(split), method, study)
            check_scores(site, f"score_{method.name}", held_out, fit, slice(split, None), method, study)
            check_ties(site, f"score_{method.name}", np.concatenate([train, held_out]), fit.equals, fit.names)
            assessments.append(refits.assess(fold.labels, train, held_out[refits.is_tested]))
    return assessments


def _contrasts(reviews: Reviews, resamples: Resamples, assessments: list[list[Json]]) -> dict[str, Json]:
    """B5."""
    [candidate], tiles, contrasts = reviews.with_role("candidate"), resamples.tiles, {}
    for index, load in enumerate(reviews.loads()):
        contrast = partial(difference, method=load["name"], other=candidate)
        folds = [by_method[index] for by_method in assessments]
        contrasts[load["name"]] = {
            "name": load["name"],
            "load": load,
            "difference": contrast(tiles) if positives(tiles) else None,
            "interval": resamples.interval(contrast),
            "folds": folds,
            "macro": macro(folds),
        }
    return contrasts
