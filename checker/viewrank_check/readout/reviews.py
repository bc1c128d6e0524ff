"""Selections from the saved scores, by a plain sort, and what they hold (C12, U14)."""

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
from ..rebuild.splits import hash_places
from ..spec.methods import Method
from ..spec.protocol import exact
from .tallies import Tally

Json = dict[str, Any]
Rows = Ints | slice
ALL_ROWS = slice(None)


def ratio(part: int | Fraction | float, whole: int) -> Fraction | None:
    return Fraction(part) / whole if whole else None


def rows_by(number: Ints) -> dict[int, Ints]:
    """The rows of each tile or fold that has any, with numbers and rows ascending."""
    order = np.argsort(number, kind="stable")
    numbers, starts = np.unique(number[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(order, starts)[1:], strict=True))


def select(scores: Floats, pool: Ints, precedence: Ints, eligible: Bools, fraction: Fraction) -> Bools:
    """As rows by methods: sort each pool's eligible rows by score and then precedence, and take ceil(fraction N)."""
    selected = np.zeros(scores.shape, dtype=bool)
    for in_pool in rows_by(pool).values():
        rows = in_pool[eligible[in_pool]]
        rows = rows[np.argsort(precedence[rows])]
        reviews = math.ceil(fraction * len(rows))
        for method in range(scores.shape[1]):
            highest_first = rows[np.argsort(-scores[rows, method], kind="stable")]
            selected[highest_first[:reviews], method] = True
    return selected


@dataclass(frozen=True)
class Reviews:
    methods: list[Method]
    tile: Ints
    pool: Ints  # within which rows compete for reviews: their tile in format 1, and their fold in format 2
    labels: Labels
    scored: Bools
    of_cohort: Bools  # rows by methods
    of_all: Bools

    def with_role(self, role: str) -> list[str]:
        return [method.name for method in self.methods if method.role == role]

    def tallies(self, by: Ints) -> list[Tally]:
        """One for each tile or pool that holds cohort rows, ascending."""
        tallies, names = [], [method.name for method in self.methods]
        for number, members in rows_by(by).items():
            rows = members[self.scored[members] & (self.labels[members] != UNKNOWN)]
            if len(rows):
                positive = rows[self.labels[rows] == POSITIVE]
                recovered = dict(zip(names, self.of_cohort[positive].sum(axis=0).tolist(), strict=True))
                tallies.append(Tally(number, len(rows), len(positive), count(self.of_cohort[rows, 0]), recovered))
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
    if audit.study.format == 1:
        clause, pool, precedence = "C12", cohort.splits.tile, np.arange(len(scores))  # rows are in order of designation
    else:
        clause, pool, precedence = "U14", cohort.splits.fold, hash_places(cohort.designations)
    fraction = exact(audit.study.protocol.review.fraction)
    of_cohort = select(scores, pool, precedence, scored & (cohort.labels != UNKNOWN), fraction)
    of_all = select(scores, pool, precedence, scored, fraction)
    for prefix, selected in (("review", of_cohort), ("review_all", of_all)):
        columns = {f"{prefix}_{method.name}": column for method, column in zip(methods, selected.T, strict=True)}
        sources.compare(audit.at(Code.SELECTION, sources.path, clause=clause), cohort.designations, columns)
    return Reviews(methods, cohort.splits.tile, pool, cohort.labels, scored, of_cohort, of_all)
