"""Ranks a new table with a verified attempt's saved models: the same joins and features, streamed, and no refitting."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from viewrank.arrays import Flags, Floats, Ints
from viewrank.cohort.catalogues import Catalogues, Parents
from viewrank.cohort.features import Examiner, measure
from viewrank.cohort.inputs import TABLE, find_entries, layouts_of
from viewrank.cohort.table import parents_in, with_galactic
from viewrank.custody.results import load_comparison
from viewrank.custody.stored import read_comparison, registered_spec
from viewrank.data import Data, import_data
from viewrank.errors import InputError
from viewrank.io.cells import Rows
from viewrank.io.reader import picked
from viewrank.opening import narrow
from viewrank.report.standing import Standing
from viewrank.spec import Spec
from viewrank.spec.cohort_plan import plan_of
from viewrank.spec.expressions import joins_read
from viewrank.spec.table_study import TableLabel
from viewrank.study.cohort import galactic_position
from viewrank.study.folds import Fold, Model
from viewrank.study.metrics import percentile_among
from viewrank.study.sphere import unit_vectors
from viewrank.study.splits import cells_like
from viewrank.study.strata import view_coverage
from viewrank.study.summaries import OwnComparisonSummary

UNCHECKED = "scores not checked"
_NUMBERS_AT_ONCE, _MOST_ROWS_AT_ONCE = 2**22, 2**17
_ROUNDING = 1e-10  # a score's last bits depend on the rows scored with it, and must not decide a tie
_SAME_PLACE_RAD = np.radians(1 / 3600)


@dataclass(frozen=True)
class _FoldModels:
    models: list[Model]
    held_out: Floats  # each method's held-out scores, sorted


class Scorer:
    """A new object is scored by the fold that holds out its block of sky: no label near it trained the model."""

    def __init__(self, standing: Standing) -> None:
        if standing.state != "verified":
            raise standing.refusal("only an attempt that `viewrank-check` has passed can score new objects")
        summary, self._spec = read_comparison(standing.folder), registered_spec(standing.folder)
        if not isinstance(summary, OwnComparisonSummary):
            raise InputError(f"{standing.folder}: only a study of your own, run by this release, can score a table.")
        protocol, saved = self._spec.protocol, load_comparison(standing.folder, self._spec)
        if not saved.models:
            raise InputError(f"{standing.folder}: no fold could be fitted, so there is no model to score with.")
        fitted = [method for method in protocol.comparison.methods if method.ranker != "given"]
        self.methods, self.simulated, self._out = [method.name for method in fitted], standing.simulated, standing.out
        assert protocol.table and standing.record
        self.id_column, self.data = protocol.table.id, Path(standing.record.data or ".")
        self._in_degrees = not standing.record.imported_copy
        self._blocks, population = summary.blocks, saved.cohort.population
        self._scores = saved.scores[[method in fitted for method in protocol.comparison.methods]]
        self._ids, self._fold = pa.array(population.ids), population.splits.fold
        self._vectors = unit_vectors(*galactic_position(population.coordinates))
        self._tiles, first = np.unique(population.splits.tile, return_index=True)
        self._fold_of_tile, self._folds = self._fold[first], {}
        for index, arrays in saved.models.items():
            fold = Fold(saved.cohort, index, protocol, fitted, arrays)
            self._folds[index] = _FoldModels(list(map(fold.model, fitted)), np.sort(self._scores[:, fold.held_out]))

    def score(self, data: Path, joins: Path | None = None) -> Iterator[pa.Table]:
        """Some rows at a time, in the file's order. The joined catalogues are in `joins`, or else beside the table."""
        spec = _without_labels(self._spec)
        if self._in_degrees:  # as the study's columns of the same names were, though a small field could pass for hours
            spec = structs.replace(spec, columns=structs.replace(spec.columns, doubt_min_rows=sys.maxsize))
        with _gathered(data, joins, spec) as (folder, spec):
            found = Data(folder, spec, import_data(str(folder), spec, self._out))
            catalogues = Catalogues(narrow(found.inputs(), spec), spec)
            columns, table = self._columns_of(catalogues), catalogues.plan.own.table
            for batches in _chunks(
                catalogues[None].stream(), min(_MOST_ROWS_AT_ONCE, _NUMBERS_AT_ONCE // len(columns))
            ):
                if parents := parents_in(batches, table, partial(_pick, batches)):
                    features = np.full((len(parents), len(self._spec.protocol.features)), np.nan)
                    features[:, columns] = _measure(catalogues, parents)
                    yield self._ranked(parents, features).take(np.argsort(parents.numbered))

    def empty(self) -> pa.Table:
        """What `score` gives, with no rows."""
        assert self._spec.protocol.table
        nobody = parents_in([], self._spec.protocol.table, partial(_pick, []))
        return self._ranked(nobody, np.empty((0, len(self._spec.protocol.features))))

    def _columns_of(self, catalogues: Catalogues) -> list[int]:
        """Where each of the new table's features lies among the study's, whatever the order of its columns."""
        protocol, names = self._spec.protocol, [formula.name for formula in catalogues.plan.formulas]
        given = [method.name for method in protocol.methods if method.ranker == "given"]
        wanted = [feature.name for view in protocol.views if view.name not in given for feature in view.features]
        if odd := sorted(set(names) ^ set(wanted)):
            side = "lacks" if odd[0] in wanted else "has"
            raise InputError(
                f"{catalogues[None]}: it {side} the feature `{odd[0]}`. Give the columns that the study had."
            )
        places = {name: place for place, name in enumerate(protocol.feature_names)}
        return [places[name] for name in names]

    def _ranked(self, parents: Parents, features: Floats) -> pa.Table:
        protocol = self._spec.protocol
        sky = with_galactic(parents.position, protocol.sky)
        known, row = self._in_study(parents.ids, sky)
        fold = np.where(known, self._fold[row], self._folds_for(sky))
        scores, percentile = np.full((2, len(self.methods), len(fold)), np.nan)
        scores[:, known] = self._scores[:, row[known]]
        for index, own in self._folds.items():
            rows, new = fold == index, np.flatnonzero((fold == index) & ~known)
            if len(new):
                scores[:, new] = [model.score(features[new]) for model in own.models]
            beside = zip(scores[:, rows], own.held_out, strict=True)
            percentile[:, rows] = [percentile_among(these, held_out, slack=_ROUNDING) for these, held_out in beside]
        views = view_coverage(features, protocol)
        columns = {"designation": parents.ids, **parents.position, "fold": fold, "in_study": known}
        for kind, values in (("score", scores), ("percentile", percentile)):
            columns |= {
                f"{kind}_{name}": pa.array(own, from_pandas=True)
                for name, own in zip(self.methods, values, strict=True)
            }
        columns |= {
            f"has_{view.name}": views[view.name] for view in protocol.views if view.owner in (None, *self.methods)
        }
        return pa.table(columns | {"standing": pa.repeat("SIMULATED; " * self.simulated + UNCHECKED, len(fold))})

    def _in_study(self, ids: pa.Array, sky: dict[str, Floats]) -> tuple[Flags, Ints]:
        """Its name and its place must both agree, since two catalogues may each number their rows from 1."""
        row = pc.index_in(ids, self._ids).fill_null(-1).to_numpy()
        apart = np.linalg.norm(unit_vectors(*galactic_position(sky)) - self._vectors[row], axis=1)
        return (row >= 0) & (apart <= _SAME_PLACE_RAD), row

    def _folds_for(self, sky: dict[str, Floats]) -> Ints:
        """Blocks that the study did not reach, or whose fold has no model, are dealt in turn."""
        cell, valid = cells_like(self._blocks, sky, self._spec.protocol), np.array(list(self._folds))
        at = np.searchsorted(self._tiles, cell).clip(max=len(self._tiles) - 1)
        own = self._fold_of_tile[at]
        return np.where((self._tiles[at] == cell) & np.isin(own, valid), own, valid[cell % len(valid)])


def _without_labels(spec: Spec) -> Spec:
    """A new table needs no label, group, forbidden column or supplied score, nor a join that only those read."""
    protocol, own = spec.protocol, spec.protocol.own_data
    assert own
    plan = plan_of(own)
    needed = joins_read(
        *(tree for formula in plan.formulas if not plan.is_scores(formula) for tree in (formula.value, formula.where))
    )
    stand_in = TableLabel("none", own.table.id, (1,), "other")  # never read
    table = structs.replace(own.table, label=stand_in, groups=(), forbidden=(), table_name=None)
    protocol = structs.replace(
        protocol,
        table=table,
        join={name: join for name, join in own.join.items() if name in needed},
        candidate_spec=own.candidate if own.candidate and own.candidate.embedding else None,
        baselines={name: rival for name, rival in own.baselines.items() if rival.embedding},
    )
    return structs.replace(spec, protocol=protocol)


@contextmanager
def _gathered(data: Path, joins: Path | None, spec: Spec) -> Iterator[tuple[Path, Spec]]:
    """One DATA folder, of links if the table and the joined catalogues lie apart."""
    if joins is None or not spec.protocol.join:
        yield data, spec
        return
    assert spec.protocol.table
    layouts = layouts_of(spec)
    table = find_entries(data, {TABLE: layouts.pop(TABLE)})[TABLE]
    entries = {TABLE: table} | find_entries(joins, layouts)
    names = {name: f"{name}.{entry.name}" for name, entry in entries.items()}
    with TemporaryDirectory(prefix="viewrank-") as folder:
        for name, entry in entries.items():
            Path(folder, names[name]).symlink_to(entry.absolute())
        protocol = structs.replace(
            spec.protocol,
            table=structs.replace(spec.protocol.table, file=names[TABLE]),
            join={name: structs.replace(join, file=names[name]) for name, join in spec.protocol.join.items()},
        )
        yield Path(folder), structs.replace(spec, protocol=protocol)


def _measure(catalogues: Catalogues, parents: Parents) -> Floats:
    examiner = Examiner(catalogues)
    found = {join: catalogues.match(parents, join) for join in catalogues.plan.own.join}
    features = measure(catalogues, parents, found, examiner).features
    examiner.refuse_fill_values()
    return features


def _chunks(batches: Iterator[Rows], rows: int) -> Iterator[list[Rows]]:
    chunk: list[Rows] = []
    for batch in batches:
        chunk.append(batch)
        if sum(map(len, chunk)) >= rows:
            yield chunk
            chunk = []
    yield chunk


def _pick(batches: Sequence[Rows], wanted: Ints, _names: Sequence[str]) -> Iterator[Rows]:
    return picked(batches, wanted)
