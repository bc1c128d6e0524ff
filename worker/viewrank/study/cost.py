"""Predicts what a study will cost, so that a job that cannot fit is refused before the kernel kills it."""

from bisect import bisect_right
from math import ceil

from viewrank.arrays import Flags, count
from viewrank.errors import BudgetError
from viewrank.spec.protocol import Protocol
from viewrank.spec.settings import MIB
from viewrank.study.cohort import Splits

_DOUBLE = 8
_LIBRARIES = 140 * MIB
_BYTES_PER_ID = 200
_NUMBERS_NAMING_A_ROW = 12  # its coordinates, and its compressed name in each table
_OPERATIONS_PER_SECOND = 2e10
_FEATURE_COPIES = 6  # the cohort, a fold's standardised rows, their latent columns, and three during completion
_KERNEL_COPIES = 2.75  # a kernel, and beside it a label subset's kernel with its distances or its factor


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
