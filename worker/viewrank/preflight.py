"""What a run would read, match and cost, worked out without a label."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import structs

from viewrank.arrays import count
from viewrank.cohort.inputs import Inputs
from viewrank.cohort.records import Joins, JoinSummary
from viewrank.cohort.source import Measurements
from viewrank.custody.budgets import Forecast
from viewrank.forecasts import outlook, require_room_to_read
from viewrank.io.layout import locate_columns
from viewrank.io.reader import read_header
from viewrank.opening import narrow, open_source
from viewrank.records import Record, SourceKind
from viewrank.spec import Spec
from viewrank.study.cohort import Population
from viewrank.study.strata import view_coverage
from viewrank.surveys.records import Screens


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


def preflight(inputs: Inputs, spec: Spec, out: Path) -> Preflight:
    inputs = narrow(inputs, spec)
    source = open_source(inputs, spec)
    spec = spec.with_views(source.views)
    protocol, population = spec.protocol, source.population
    require_room_to_read(population, spec, out)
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
        **outlook(population, measurements, spec, out)._asdict(),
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
