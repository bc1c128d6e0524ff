"""Predicts a study's memory, so that a job that cannot fit is refused before the kernel kills it."""

from math import ceil

from viewrank.errors import BudgetError
from viewrank.spec.protocol import Protocol
from viewrank.spec.settings import MIB
from viewrank.study.cohort import Flags, Splits, count

_DOUBLE = 8
_LIBRARIES = 140 * MIB
_BYTES_PER_ID = 200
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


def require_memory(rows: int, references: int, protocol: Protocol, budget_mib: float) -> None:
    needed = predicted_memory_mib(rows, references, protocol)
    if needed > budget_mib:
        labels = f" and {references:,} training labels" if references else ""
        raise BudgetError(
            f"{rows:,} rows with {len(protocol.features)} features{labels} need about {needed:,} MiB, and the budget "
            f"is {budget_mib:g} MiB. Set `budgets.memory_mib = {needed}` in a --spec file; that makes no new study."
        )
