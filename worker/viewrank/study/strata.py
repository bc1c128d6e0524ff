"""Who has which view, and how the labelled rows differ from the rest (C18, C19)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from viewrank.arrays import Flags, Floats, columns_of
from viewrank.spec.protocol import Protocol
from viewrank.study.cohort import UNKNOWN, Cohort
from viewrank.study.reviews import Reviews
from viewrank.study.summaries import Covariate, Level, Stratum


def view_coverage(features: Floats, protocol: Protocol) -> dict[str, Flags]:
    """For each view, the rows that have any of its features."""
    return {
        view.name: ~np.isnan(columns_of(features, protocol.columns([view.name]))).all(axis=1) for view in protocol.views
    }


def strata(cohort: Cohort, reviews: Reviews, protocol: Protocol) -> Iterator[Stratum]:
    def stratum(kind: Literal["view", "feature"], name: str, level: Level, median: float | None, of: Flags) -> Stratum:
        rows = np.flatnonzero(of)
        return Stratum(kind, name, level, median, reviews.census(rows), reviews.loads(rows))

    for name, present in view_coverage(cohort.features, protocol).items():
        yield stratum("view", name, "present", None, present)
        yield stratum("view", name, "missing", None, ~present)
    for name in protocol.stratify_by:
        values = cohort.features[:, protocol.feature_names.index(name)]
        missing = np.isnan(values)
        median = None if missing.all() else float(np.median(values[~missing]))
        low = values <= (np.nan if median is None else median)
        yield stratum("feature", name, "low", median, low)
        yield stratum("feature", name, "high", median, ~low & ~missing)
        yield stratum("feature", name, "missing", median, missing)


def covariates(cohort: Cohort, protocol: Protocol) -> Iterator[Covariate]:
    unknown = cohort.labels == UNKNOWN
    for name in protocol.bypass:
        values = cohort.features[:, protocol.feature_names.index(name)]
        yield _covariate(name, "labelled", values[~unknown])
        yield _covariate(name, "unknown", values[unknown])


def _covariate(name: str, rows: Literal["labelled", "unknown"], values: Floats) -> Covariate:
    values = values[~np.isnan(values)]
    if not len(values):
        return Covariate(name, rows, 0, None, None, None)
    return Covariate(name, rows, len(values), float(values.mean()), float(values.min()), float(values.max()))
