"""Selections from the saved scores, and what they hold (C12)."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from ..audit import Audit
from ..custody.tables import SavedTable
from ..findings import Code
from ..rebuild.cells import Bools, Floats, Ints
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Labels, count
from ..spec.protocol import exact
from ..spec.study import Method

Json = dict[str, Any]
Rows = Ints | slice
ALL_ROWS = slice(None)


def ratio(part: int | Fraction | float, whole: int) -> Fraction | None:
    return Fraction(part) / whole if whole else None


def rows_by_tile(tile: Ints, chosen: Bools) -> dict[int, Ints]:
    """The chosen rows of each tile that has any, with tiles and rows ascending."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(tile[rows], kind="stable")]
    tiles, starts = np.unique(tile[rows], return_index=True)
    return dict(zip(tiles.tolist(), np.split(rows, starts)[1:], strict=True))


def select(scores: Floats, tile: Ints, eligible: Bools, fraction: Fraction) -> Bools:
    """Rows by methods. Each tile takes all above its cut-off score, and then the earliest rows at it."""
    selected = np.zeros(scores.shape, dtype=bool)
    for rows in rows_by_tile(tile, eligible).values():
        budget, block = math.ceil(fraction * len(rows)), scores[rows]
        cutoff = np.partition(block, -budget, axis=0)[-budget]
        above, level = block > cutoff, block == cutoff
        selected[rows] = above | (level & (level.cumsum(axis=0) <= budget - above.sum(axis=0)))
    return selected


@dataclass(frozen=True)
class Reviews:
    methods: list[Method]
    tile: Ints
    labels: Labels
    scored: Bools
    of_cohort: Bools  # rows by methods
    of_all: Bools

    @cached_property
    def cohort_tiles(self) -> dict[int, Ints]:
        return rows_by_tile(self.tile, self.scored & (self.labels != UNKNOWN))

    def with_role(self, role: str) -> list[int]:
        return [index for index, method in enumerate(self.methods) if method.role == role]

    def positives(self, rows: Rows = ALL_ROWS) -> int:
        """The cohort's positives."""
        return count(self.scored[rows] & (self.labels[rows] == POSITIVE))

    def recovered(self, rows: Rows = ALL_ROWS) -> list[int]:
        return _totals(self.of_cohort[rows], self.labels[rows] == POSITIVE)

    def census(self, rows: Rows = ALL_ROWS) -> Json:
        labels = self.labels[rows]
        return {
            "requested": len(labels),
            "positive": count(labels == POSITIVE),
            "negative": count(labels == NEGATIVE),
            "unknown": count(labels == UNKNOWN),
            "unscored": count(~self.scored[rows]),
        }

    def loads(self, rows: Rows = ALL_ROWS) -> list[Json]:
        labels, of_cohort, of_all, positives = (
            self.labels[rows],
            self.of_cohort[rows],
            self.of_all[rows],
            self.positives(rows),
        )
        recovered = self.recovered(rows)
        columns: dict[str, list[Any]] = {
            "name": [method.name for method in self.methods],
            "reviews": of_cohort.sum(axis=0).tolist(),
            "recovered": recovered,
            "negative": _totals(of_cohort, labels == NEGATIVE),
            "recovery": [ratio(found, positives) for found in recovered],
            "all_reviews": of_all.sum(axis=0).tolist(),
            "all_positive": _totals(of_all, labels == POSITIVE),
            "all_negative": _totals(of_all, labels == NEGATIVE),
            "all_unknown": _totals(of_all, labels == UNKNOWN),
        }
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def fractions(self) -> Json:
        """Every method reviews as many rows as the first."""
        return {
            "cohort": ratio(count(self.of_cohort[:, 0]), count(self.scored & (self.labels != UNKNOWN))),
            "all_requested": ratio(count(self.of_all[:, 0]), count(self.scored)),
        }


def _totals(selected: Bools, among: Bools) -> list[int]:
    return list(selected[among].sum(axis=0).tolist())


def check_reviews(
    audit: Audit, sources: SavedTable, cohort: Cohort, methods: list[Method], scores: Floats, scored: Bools
) -> Reviews:
    fraction, tile = exact(audit.study.protocol.review.fraction), cohort.splits.tile
    of_cohort = select(scores, tile, scored & (cohort.labels != UNKNOWN), fraction)
    of_all = select(scores, tile, scored, fraction)
    for prefix, selected in (("review", of_cohort), ("review_all", of_all)):
        columns = {f"{prefix}_{method.name}": column for method, column in zip(methods, selected.T, strict=True)}
        sources.compare(audit.at(Code.SELECTION, sources.path), cohort.designations, columns)
    return Reviews(methods, tile, cohort.labels, scored, of_cohort, of_all)
