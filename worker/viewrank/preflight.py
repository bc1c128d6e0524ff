"""What a run would read, match and cost, worked out without a label."""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs

from viewrank.arrays import count
from viewrank.cohort.inputs import Inputs
from viewrank.cohort.records import Joins, JoinSummary
from viewrank.cohort.source import Measurements
from viewrank.custody.budgets import Demand, Forecast, demands, free_bytes, refuse
from viewrank.io.layout import locate_columns
from viewrank.io.reader import read_header
from viewrank.opening import narrow, open_source
from viewrank.records import Record, SourceKind
from viewrank.spec import Spec
from viewrank.spec.settings import GIB, MIB
from viewrank.study import cost
from viewrank.study.cohort import Population
from viewrank.study.strata import view_coverage
from viewrank.surveys.records import Screens

_BYTES_PER_EXPOSURE = 64  # that a NEOWISE row adds to the peak, if it is near an anchor and passes the screen


class FileRead(Record, frozen=True):
    path: str
    bytes: int
    renamed: dict[str, str]  # the columns found under an alias


class Coverage(Record, frozen=True):
    view: str
    rows: int
    can_have_label: int


class FeatureCoverage(Record, frozen=True):
    name: str
    view: str
    rows: int
    missing: dict[str, int]  # by reason


class FoldSize(Record, frozen=True):
    fold: int
    held_out: int
    training: int
    buffered: int
    held_out_can_have_label: int
    training_can_have_label: int


class Preflight(Record, frozen=True):
    source: SourceKind
    simulated: bool
    files: list[FileRead]
    screens: Screens | None
    requested: int
    can_have_label: int
    coverage: list[Coverage]
    folds: list[FoldSize]
    assumed_training_labels: int
    most_training_labels: int
    forecasts: list[Forecast]
    joins: list[JoinSummary]  # but those that the label reads, and those whose files are awaited
    features: list[FeatureCoverage]


class _Outlook(NamedTuple):
    assumed_training_labels: int  # in the largest fold
    most_training_labels: int  # that fit
    forecasts: list[Forecast]


def preflight(inputs: Inputs, spec: Spec, out: Path) -> Preflight:
    inputs = narrow(inputs, spec)
    source = open_source(inputs, spec)
    spec = spec.with_views(source.views)
    protocol, population = spec.protocol, source.population
    _require_room_to_read(population, spec, out)
    measurements, eligible = source.measure(), population.can_have_label
    return Preflight(
        source=inputs.kind,
        simulated=spec.columns.is_simulated(population.ids),
        files=list(_files(inputs, spec)),
        screens=_screens(measurements),
        requested=len(population),
        can_have_label=count(eligible),
        coverage=[
            Coverage(view, count(present), count(present & eligible))
            for view, present in view_coverage(measurements.features, protocol).items()
        ],
        folds=list(_folds(population)),
        **_outlook(population, measurements, spec, out)._asdict(),
        joins=[join for record in measurements.records.values() if isinstance(record, Joins) for join in record.joins],
        features=list(_features(measurements, spec)),
    )


def _features(measurements: Measurements, spec: Spec) -> Iterator[FeatureCoverage]:
    codes = structs.asdict(spec.protocol.reasons)
    counts = {reason: np.count_nonzero(measurements.reasons == code, axis=0).tolist() for reason, code in codes.items()}
    observed = counts.pop("observed")
    named = ((feature.name, view.name) for view in spec.protocol.views for feature in view.features)
    for at, (name, view) in enumerate(named):
        yield FeatureCoverage(name, view, observed[at], {reason: own[at] for reason, own in counts.items() if own[at]})


def _screens(measurements: Measurements) -> Screens | None:
    return next((record for record in measurements.records.values() if isinstance(record, Screens)), None)


def _files(inputs: Inputs, spec: Spec) -> Iterator[FileRead]:
    layouts = {} if spec.protocol.table else spec.columns.catalogues  # a user's columns have no aliases
    for name, parts in inputs.parts.items():
        for part in parts:
            renamed = {}
            if name in layouts:
                header = read_header(part.path)
                found = {column: header[at] for column, at in locate_columns(header, layouts[name], part.path).items()}
                renamed = {column: title for column, title in found.items() if title.strip().lower() != column.lower()}
            yield FileRead(part.name, part.path.stat().st_size, renamed)


def _folds(population: Population) -> Iterator[FoldSize]:
    eligible = population.can_have_label
    for fold, train in enumerate(population.splits.train):
        held = population.splits.fold == fold
        yield FoldSize(
            fold, count(held), count(train), count(~held & ~train), count(held & eligible), count(train & eligible)
        )


def _require_room_to_read(population: Population, spec: Spec, out: Path) -> None:
    """Otherwise the system could kill `inspect` before it could say why."""
    if spec.protocol.format == 1:
        return cost.require_memory(len(population), 0, spec.protocol, spec.budgets.memory_mib)
    memory, *_ = wanted = demands(cost.needs_of(population.splits, 0, spec.protocol, ablation=False), spec, out)
    if memory.predicted > memory.on_machine:
        refuse(wanted)


def _outlook(population: Population, measurements: Measurements, spec: Spec, out: Path) -> _Outlook:
    possible = cost.largest_training_set(population.splits, population.can_have_label)
    if spec.protocol.format == 2:
        return _as_sized(population, possible, spec, out)
    most = cost.most_references(len(population), spec.protocol, spec.budgets.memory_mib)
    assumed = min(possible, most) if population.can_have_label.all() else possible
    return _Outlook(assumed, most, _against_fixed_budgets(measurements, assumed, spec, out))


def _as_sized(population: Population, possible: int, spec: Spec, out: Path) -> _Outlook:
    """By the very demands that `run` enforces, for as many labels as fit."""

    def wanted(references: int) -> list[Demand]:
        return demands(cost.needs_of(population.splits, references, spec.protocol, ablation=True), spec, out)

    too_many = bisect_left(range(possible + 1), True, key=lambda n: any(own.shortfalls() for own in wanted(n)))
    assumed = too_many - 1 if too_many > 1 else possible
    return _Outlook(assumed, max(too_many - 1, 0), [demand.forecast for demand in wanted(assumed)])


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
