"""Whether a run would fit its budgets and this machine, before anyone knows how many rows are labelled."""

from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple

import numpy as np

from viewrank.arrays import count
from viewrank.cohort.source import Measurements
from viewrank.custody.budgets import Demand, Forecast, demands, free_bytes, refuse
from viewrank.spec import Spec
from viewrank.spec.settings import GIB, MIB
from viewrank.study import cost
from viewrank.study.cohort import Population
from viewrank.surveys.records import Screens

_BYTES_PER_EXPOSURE = 64  # that a NEOWISE row adds to the peak, if it is near an anchor and passes the screen


class Outlook(NamedTuple):
    assumed_training_labels: int  # in the largest fold
    most_training_labels: int  # that fit
    forecasts: list[Forecast]


def require_room_to_read(population: Population, spec: Spec, out: Path) -> None:
    """Otherwise the system could kill `inspect` before it could say why."""
    if spec.protocol.format == 1:
        return cost.require_memory(len(population), 0, spec.protocol, spec.budgets.memory_mib)
    memory, *_ = wanted = demands(cost.needs_of(population.splits, 0, spec.protocol, ablation=False), spec, out)
    if memory.predicted > memory.on_machine:
        refuse(wanted)


def outlook(population: Population, measurements: Measurements, spec: Spec, out: Path) -> Outlook:
    possible = cost.largest_training_set(population.splits, population.can_have_label)
    if spec.protocol.format == 2:
        return _as_sized(population, possible, spec, out)
    most = cost.most_references(len(population), spec.protocol, spec.budgets.memory_mib)
    assumed = min(possible, most) if population.can_have_label.all() else possible
    return Outlook(assumed, most, _against_fixed_budgets(measurements, assumed, spec, out))


def _as_sized(population: Population, possible: int, spec: Spec, out: Path) -> Outlook:
    """By the very demands that `run` enforces, for as many labels as fit."""

    def wanted(references: int) -> list[Demand]:
        return demands(cost.needs_of(population.splits, references, spec.protocol, ablation=True), spec, out)

    too_many = bisect_left(range(possible + 1), True, key=lambda n: any(own.shortfalls() for own in wanted(n)))
    assumed = too_many - 1 if too_many > 1 else possible
    return Outlook(assumed, max(too_many - 1, 0), [demand.forecast for demand in wanted(assumed)])


def _against_fixed_budgets(measurements: Measurements, references: int, spec: Spec, out: Path) -> list[Forecast]:
    protocol, budgets, features = spec.protocol, spec.budgets, measurements.features
    rows = len(features)
    comparison, ablation = cost.predicted_output_mib(rows, count(~np.isnan(features)), references, protocol)
    comparison += sum(ledger.nbytes for ledger in measurements.ledgers.values()) / MIB / 3  # as they compress
    exposures = sum(own.neowise.passed for own in measurements.records.values() if isinstance(own, Screens))
    memory = cost.predicted_memory_mib(rows, references, protocol) + exposures * _BYTES_PER_EXPOSURE / MIB
    predicted = {
        "memory, MiB": (memory, budgets.memory_mib),
        "fitting, s": (cost.predicted_seconds(rows, references, protocol), budgets.ablation.seconds),
        "comparison output, MiB": (comparison, budgets.comparison.output_mib),
        "ablation output, MiB": (ablation, budgets.ablation.output_mib),
        "combined output, MiB": (comparison + ablation, budgets.combined_output_mib),
        "free disk needed, GiB": (budgets.reserve_gib + (comparison + ablation) * MIB / GIB, free_bytes(out) / GIB),
    }
    return [
        Forecast(name, round(need, 1), round(budget, 1), need <= budget) for name, (need, budget) in predicted.items()
    ]
