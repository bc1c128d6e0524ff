"""Selections from the saved scores, by a plain sort, and what they hold (C12)."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ..audit import Audit
from ..custody.tables import SavedTable
from ..findings import Code
from ..reading.cells import Bools, Floats, Ints
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Labels, count
from ..spec.protocol import exact
from ..spec.study import Method

Json = dict[str, Any]
Rows = Ints | slice
ALL_ROWS = slice(None)


def ratio(part: int | Fraction | float, whole: int) -> Fraction | None:
    return Fraction(part) / whole if whole else None


def rows_by_tile(tile: Ints) -> dict[int, Ints]:
    """The rows of each tile that has any, with tiles and rows ascending."""
    return {t: np.flatnonzero(tile == t) for t in sorted(set(tile.tolist()))}


def select(scores: Floats, tile: Ints, eligible: Bools, fraction: Fraction) -> Bools:
    """C12, as rows by methods: sort each tile's eligible rows, and take the first ceil(fraction N)."""
    selected = np.zeros(scores.shape, dtype=bool)
    for in_tile in rows_by_tile(tile).values():
        rows = in_tile[eligible[in_tile]]
        reviews = math.ceil(fraction * len(rows))
        for method in range(scores.shape[1]):
            # Highest score first, then earliest designation, which is the order of the rows.
            ranking = sorted(zip((-scores[rows, method]).tolist(), rows.tolist(), strict=True))
            for _, row in ranking[:reviews]:
                selected[row, method] = True
    return selected


@dataclass(frozen=True)
class Tally:
    """What the reviews of the cohort found in one tile."""

    tile: int
    positives: int
    reviews: int
    recovered: dict[str, int]  # by method


@dataclass(frozen=True)
class Reviews:
    methods: list[Method]
    tile: Ints
    labels: Labels
    scored: Bools
    of_cohort: Bools  # rows by methods
    of_all: Bools

    def with_role(self, role: str) -> list[str]:
        return [method.name for method in self.methods if method.role == role]

    def tallies(self) -> list[Tally]:
        """One for each tile that holds cohort rows, ascending."""
        tallies = []
        for tile, in_tile in rows_by_tile(self.tile).items():
            rows = in_tile[self.scored[in_tile] & (self.labels[in_tile] != UNKNOWN)]
            if len(rows):
                loads = self.loads(rows)
                recovered = {load["name"]: load["recovered"] for load in loads}
                tallies.append(Tally(tile, count(self.labels[rows] == POSITIVE), loads[0]["reviews"], recovered))
        return tallies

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
        """Each method's review load within these rows (C19)."""
        labels, loads = self.labels[rows], []
        cohort_positives = count(self.scored[rows] & (labels == POSITIVE))
        for index, method in enumerate(self.methods):
            reviewed, all_reviewed = labels[self.of_cohort[rows, index]], labels[self.of_all[rows, index]]
            loads.append(
                {
                    "name": method.name,
                    "reviews": len(reviewed),
                    "recovered": count(reviewed == POSITIVE),
                    "negative": count(reviewed == NEGATIVE),
                    "recovery": ratio(count(reviewed == POSITIVE), cohort_positives),
                    "all_reviews": len(all_reviewed),
                    "all_positive": count(all_reviewed == POSITIVE),
                    "all_negative": count(all_reviewed == NEGATIVE),
                    "all_unknown": count(all_reviewed == UNKNOWN),
                }
            )
        return loads

    def fractions(self) -> Json:
        """Every method reviews as many rows as the first."""
        return {
            "cohort": ratio(count(self.of_cohort[:, 0]), count(self.scored & (self.labels != UNKNOWN))),
            "all_requested": ratio(count(self.of_all[:, 0]), count(self.scored)),
        }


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
