"""Predicts what a study will cost, so that a job that cannot fit is refused before the kernel kills it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from viewrank.arrays import Flags, count
from viewrank.errors import BudgetError
from viewrank.spec.protocol import Method, Protocol
from viewrank.spec.settings import MIB
from viewrank.study.cohort import Splits
from viewrank.study.design import NUMBERS_SCORED_AT_ONCE

_DOUBLE = 8
_LIBRARIES = 140 * MIB
_BYTES_PER_ID = 200
_NUMBERS_NAMING_A_ROW = 12  # its coordinates, and its compressed name in each table
_OPERATIONS_PER_SECOND = 2e10
_FEATURE_COPIES = 6  # the cohort, a fold's standardised rows, their latent columns, and three during completion
_KERNEL_COPIES = 2.75  # a kernel, and beside it a label subset's kernel with its distances or its factor

_OWN_LIBRARIES = 190 * MIB  # with scikit-learn, and the batches being read
_OWN_OPERATIONS_PER_SECOND = 4e10
_BYTES_PER_ROW = 300  # its ID, position, splits and place in each ledger
_BYTES_PER_KEY = 60  # of a row in the search for its copies
_BYTES_PER_FOREST = 270_000


def largest_training_set(splits: Splits, labelled: Flags) -> int:
    return max(count(train & labelled) for train in splits.train)


def predicted_memory_mib(rows: int, references: int, protocol: Protocol) -> int:
    """The peak for `rows` requested rows, if the largest fold trains on `references` labels."""
    latent = sum(protocol.rank_of(method) for method in protocol.comparison.methods)
    per_row = _FEATURE_COPIES * len(protocol.features) + 2 * len(protocol.methods) + latent
    draws = 3 * protocol.bootstrap.draws * min(protocol.splits.tiles, 2 * references)
    numbers = rows * per_row + _KERNEL_COPIES * references**2 + draws
    return ceil((_LIBRARIES + rows * _BYTES_PER_ID + numbers * _DOUBLE) / MIB)


def most_references(rows: int, protocol: Protocol, budget_mib: float) -> int:
    """How many training labels a fold may have within the budget."""
    return max(0, bisect_right(range(10**7), budget_mib, key=lambda n: predicted_memory_mib(rows, n, protocol)) - 1)


def predicted_output_mib(rows: int, observed: int, references: int, protocol: Protocol) -> tuple[float, float]:
    """The comparison's and the ablation's, without ledgers. It assumes that no number compresses."""
    first, folds = protocol.comparison.methods, protocol.splits.folds
    draws = protocol.bootstrap.draws * min(protocol.splits.tiles, 2 * references) / 4
    latent = sum(map(protocol.rank_of, first))
    comparison = observed + rows * (len(first) + latent + _NUMBERS_NAMING_A_ROW) + folds * references * len(first)
    refits = sum(method.curves for method in first) * (2 * len(protocol.ablation.curve_fractions) + 3)
    ablation = rows * (len(protocol.methods) + 2) + folds * references * (2 * len(protocol.methods) + refits)
    return (comparison + draws) * _DOUBLE / MIB, (ablation + draws) * _DOUBLE / MIB


def predicted_seconds(rows: int, references: int, protocol: Protocol) -> float:
    """The fitting of both studies, to an order of magnitude."""
    features, methods, ablation = len(protocol.features), protocol.methods, protocol.ablation
    completions = len({(protocol.rank_of(method), method.latent) for method in methods if method.latent})
    fits = len(methods) + sum(method.curves for method in methods) * (
        ablation.permutations + len(ablation.curve_fractions)
    )
    per_fold = (
        2 * completions * protocol.embedding.iterations * rows * features**2
        + fits * references**3 / 3
        + len(methods) * references**2 * 4 * features
    )
    return (protocol.splits.folds * per_fold + len(methods) * rows * references * 4 * features) / _OPERATIONS_PER_SECOND


def require_memory(rows: int, references: int, protocol: Protocol, budget_mib: float) -> None:
    needed = predicted_memory_mib(rows, references, protocol)
    if needed > budget_mib:
        labels = f" and {references:,} training labels" if references else ""
        raise BudgetError(
            f"{rows:,} rows with {len(protocol.features)} features{labels} need about {needed:,} MiB, and the budget "
            f"is {budget_mib:g} MiB. Set `budgets.memory_mib = {needed}` in a --spec file; that makes no new study."
        )


@dataclass(frozen=True)
class Needs:
    """What a user's study is forecast to need. Memory was checked against measured runs; times are rough."""

    class Stage(NamedTuple):
        seconds: float
        output_mib: float

    memory_mib: float
    comparison: Stage
    ablation: Stage


def needs_of(splits: Splits, references: int, protocol: Protocol, *, ablation: bool, jobs: int = 1) -> Needs:
    """If no fold trains on more than `references` labels."""
    work = _Work(len(splits.fold), int(np.bincount(splits.fold).max()), references, protocol)
    first, every = protocol.comparison.methods, protocol.methods if ablation else protocol.comparison.methods
    later = Needs.Stage(work.seconds(every, refits=True), work.output_mib(every, refits=True))
    return Needs(
        memory_mib=work.memory_mib(every, jobs),
        comparison=Needs.Stage(work.seconds(first, refits=False), work.output_mib(first, refits=False)),
        ablation=later if ablation else Needs.Stage(0.0, 0.0),
    )


@dataclass(frozen=True)
class _Work:
    rows: int
    held_out: int  # in the largest fold
    references: int
    protocol: Protocol

    def memory_mib(self, methods: Sequence[Method], jobs: int) -> float:
        protocol, features = self.protocol, len(self.protocol.features)
        coordinates = sum(map(protocol.rank_of, protocol.comparison.methods))
        kept = self.rows * (_BYTES_PER_ROW + 9 * features + 20 * len(methods) + 16 * coordinates)
        kept += protocol.splits.folds * (
            self.references * _DOUBLE * len(methods) + _BYTES_PER_FOREST * self._forests(methods)
        )
        reading = self.rows * features * _DOUBLE
        completing = 3 * _DOUBLE * self.rows * max(len(protocol.columns(method.latent)) for method in methods)
        in_fold, columns = self.references + self.held_out, max(map(self._columns, methods))
        fold = in_fold * (9 * features + _BYTES_PER_KEY)
        design = _DOUBLE * (2.5 * self.references * columns + 4 * min(in_fold * columns, NUMBERS_SCORED_AT_ONCE))
        fitting = fold + design + self._kernel_bytes()
        # With several jobs, the next fold is made ready while the others fit.
        busiest = max(reading, completing + (jobs - 1) * fitting, jobs * fitting + (jobs > 1) * fold)
        return (_OWN_LIBRARIES + kept + busiest) / MIB

    def seconds(self, methods: Sequence[Method], *, refits: bool) -> float:
        """To within a factor of about three."""
        protocol, centres = self.protocol, self._centres(self.references)
        scored = self.held_out + self.references * refits
        operations = 0.0
        for method in methods:
            columns, fits = self._columns(method), 1 + 2 * (refits and method.curves)
            if method.ranker == "trees":
                fits += protocol.ablation.permutations * (refits and method.curves)
                operations += fits * (2e10 + 4e4 * self.references * columns + 2e8 * columns) + 2e5 * scored
            elif method.ranker == "kernel":
                per_pair = 2 * columns + 200
                operations += fits * self.references * centres * (centres + per_pair) + scored * centres * per_pair
            operations += 4e3 * self.rows * len(protocol.columns(method.latent))
        reading = 0 if refits else self.rows * (2e5 + 1e4 * len(protocol.features))
        return 1 + (protocol.splits.folds * operations + reading) / _OWN_OPERATIONS_PER_SECOND

    def output_mib(self, methods: Sequence[Method], *, refits: bool) -> float:
        """It assumes that no number compresses."""
        protocol, rule = self.protocol, self.protocol.ablation
        curves = [method for method in methods if method.curves and refits]
        models = [*methods, *curves * (len(rule.curve_fractions) + rule.permutations)]
        per_row = (
            len(methods)
            + _NUMBERS_NAMING_A_ROW
            + (0 if refits else 2.2 * len(protocol.features) + protocol.embedding.rank)
        )
        per_fold = len(models) * min(self.references, self._exact_up_to) + self.references
        if refits:
            per_fold += self.references * (len(methods) + 2 + len(curves) * (2 * len(rule.curve_fractions) + 4))
        summary = 3000 * len(methods) * (protocol.splits.folds + min(self.rows, 5 * protocol.blocks.min_cells) / 8)
        numbers = self.rows * per_row + protocol.splits.folds * per_fold
        return (numbers * _DOUBLE + protocol.splits.folds * self._forests(models) * _BYTES_PER_FOREST + summary) / MIB

    def _columns(self, method: Method) -> int:
        protocol = self.protocol
        return protocol.rank_of(method) + sum(len(protocol.columns(own)) for own in (method.values, method.masks)) + 1

    def _kernel_bytes(self) -> float:
        """The exact kernel's pairs and factor, with a label subset's beside them; or the landmarks' sums and block."""
        exact = min(self.references, self._exact_up_to)
        return _DOUBLE * max(2.3 * exact**2, 6.0 * self._centres(self.references) ** 2 * (self.references > exact))

    def _centres(self, references: int) -> int:
        landmarks = self.protocol.landmarks
        return landmarks.count if landmarks and references > landmarks.past else references

    @property
    def _exact_up_to(self) -> int:
        return self.protocol.landmarks.past if self.protocol.landmarks else self.references

    @staticmethod
    def _forests(methods: Sequence[Method]) -> int:
        return sum(method.ranker == "trees" for method in methods)
