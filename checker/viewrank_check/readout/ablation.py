"""The ablation, rebuilt whole: models, contrasts, label curves, permutations and diagnosis (B1 to B9, U20)."""

from dataclasses import dataclass, field

import numpy as np

from ..audit import Audit
from ..custody.archives import saved_arrays
from ..custody.tables import SavedTable
from ..errors import Halt
from ..findings import Code
from ..models.comparison import Fitted, saved_scores
from ..models.fold import Fit, Fold
from ..reading.cells import Floats
from ..rebuild.cohort import Cohort
from ..spec.methods import Method
from .comparison import largest_difference
from .diagnosis import diagnose
from .intervals import Resamples, resample
from .metrics import macro
from .refits import Refits
from .reviews import Json, Reviews, check_reviews
from .summaries import check_summary, common_fields
from .tallies import difference, positives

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
    resamples = resample(audit, "ablation", protocol.seeds.ablation, reviews.tallies(reviews.tile))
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
        fold = Fold(audit, cohort, number, valid.groundwork)
        by_fold.assessments.append(_check_models(audit, fold, valid.fits, refits, methods, scores))
        subjects = [refits.subject(fold, method, valid.fits[method.name]) for method in refits.methods]
        del fold  # the refits need its memory
        by_fold.label_curves += refits.check_curves(subjects)
        by_fold.permutations += refits.check_permutations(subjects)
        by_fold.tile_diversity += refits.tile_diversity()
    return by_fold


def _check_models(
    audit: Audit, fold: Fold, compared: dict[str, Fit], refits: Refits, methods: list[Method], scores: Floats
) -> list[Json]:
    """Check every method's model and scores in one fold, and return its assessments."""
    study, number, assessments = audit.study, fold.number, []
    fold.complete(methods)
    site, split = audit.at(Code.SCORE, SOURCES, number), len(fold.references)
    with saved_arrays(audit, f"ablation/models/fold_{number}.npz", number) as saved:
        for method, held_out in zip(methods, scores[fold.held_out].T, strict=True):
            if method.latent and method.name not in compared:
                fold.check_embedding(method, saved)
            fit = compared.get(method.name) or fold.check_method(method, saved)
            name, column = f"{method.name}.train_scores", f"score_{method.name}"
            train = saved.take(Code.SCORE, name, (split,))
            fit.of(slice(split)).check_scores(saved.at(Code.SCORE), name, train, study)
            fit.of(slice(split, None)).check_scores(site, column, held_out, study)
            fit.check_ties(site, column, np.concatenate([train, held_out]))
            assessments.append(refits.assess(fold.labels, train, held_out[refits.is_tested]))
    return assessments


def _contrasts(reviews: Reviews, resamples: Resamples, assessments: list[list[Json]]) -> dict[str, Json]:
    """B5."""
    [candidate], tiles, contrasts = reviews.with_role("candidate"), resamples.tiles, {}
    for index, load in enumerate(reviews.loads()):
        folds = [by_method[index] for by_method in assessments]
        contrasts[load["name"]] = {
            "name": load["name"],
            "load": load,
            "difference": difference(tiles, load["name"], candidate) if positives(tiles) else None,
            "interval": resamples.interval(load["name"], [candidate]),
            "folds": folds,
            "macro": macro(folds),
        }
    return contrasts
