"""A finished attempt's summaries and rows, read back as they were saved, and alike for both formats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet
from numpy.typing import NDArray

from viewrank.arrays import Flags, Floats, Ints
from viewrank.custody.artifacts import read_table
from viewrank.custody.stored import read_comparison, read_registration, registered_spec
from viewrank.errors import InputError
from viewrank.io.files import read_json
from viewrank.spec import Spec
from viewrank.spec.loading import loosened_settings
from viewrank.spec.own_study import Loosened
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, hash_order
from viewrank.study.intervals import TileBootstrap, as_floats
from viewrank.study.reviews import Tally, rows_by_number
from viewrank.study.summaries import AblationSummary, Lead, OwnComparisonSummary, RankerNote, Reason, ReviewLoad
from viewrank.surveys.records import PublishedComparison

LABELS = {POSITIVE: "positive", NEGATIVE: "negative", UNKNOWN: "unknown"}
PHYSICAL_STATUS = "unknown"  # neither a label nor a rank says what an object is


class Unreadable(InputError):
    """An attempt matches its manifest, yet its files are not those of a finished study."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise Unreadable(f"cannot read {name}: {error}") from None


class Columns:
    """A saved table whose columns come as arrays, with NaN for null. Each is read when first asked for."""

    def __init__(self, attempt: Path, name: str) -> None:
        self._path, self._name = attempt / name, name
        self._arrays: dict[str, NDArray[Any]] = {}

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self._arrays:
            with reading(self._name):
                self._arrays[column] = read_table(self._path, [column])[column].to_numpy()
        return self._arrays[column]

    def any_of(self, flags: list[str]) -> Flags:
        with reading(self._name):
            return np.asarray(reduce(np.logical_or, (own.to_numpy() for own in read_table(self._path, flags).columns)))

    def rows_with(self, column: str, values: Sequence[object]) -> list[dict[str, Any]]:
        """Read a column at a time, since a table of embeddings may be far larger than the few rows wanted."""
        with reading(self._name), parquet.ParquetFile(self._path) as file:
            keys = file.read([column], use_threads=False)[column]
            rows = np.flatnonzero(pc.is_in(keys, pa.array(values, keys.type)))
            names = file.schema_arrow.names if len(rows) else []
            return list(pa.table({own: file.read([own], use_threads=False)[0].take(rows) for own in names}).to_pylist())


class Results:
    def __init__(self, folder: Path, spec: Spec) -> None:
        self.folder, self.spec, self.protocol = folder, spec, spec.protocol
        self.table, self.joins = spec.protocol.table, spec.protocol.join
        with reading("comparison/summary.json"):
            self.comparison = read_comparison(folder)
        self.own = self.comparison if isinstance(self.comparison, OwnComparisonSummary) else None
        self.ablation = self.optional("ablation/summary.json", AblationSummary)
        self.published = self.optional("comparison/published.json", PublishedComparison)
        self.sources = Columns(folder, f"{'ablation' if self.ablation else 'comparison'}/sources.parquet")

    def optional[T](self, name: str, shape: type[T]) -> T | None:
        """A record that only some kinds of attempt have."""
        with reading(name):
            return read_json(self.folder / name, shape) if (self.folder / name).exists() else None

    @property
    def loads(self) -> list[ReviewLoad]:
        """Of every method that was run."""
        return [contrast.load for contrast in self.ablation.methods] if self.ablation else self.comparison.methods

    def load_of(self, method: str) -> ReviewLoad:
        return next(load for load in self.loads if load.name == method)

    @property
    def aucs(self) -> dict[str, float | None]:
        if self.ablation:
            return {contrast.name: contrast.macro.test_auc for contrast in self.ablation.methods}
        return {ranker.name: ranker.auc for ranker in self.own.rankers} if self.own else {}

    @property
    def positives(self) -> int:
        """Those that have a score, and so could be found."""
        return sum(fold.held_out.positive for fold in self.comparison.folds if not fold.invalid)

    @property
    def supplied(self) -> list[RankerNote]:
        return [ranker for ranker in self.own.rankers if ranker.trained_on] if self.own else []

    @property
    def given(self) -> list[str]:
        return [ranker.name for ranker in self.supplied if ranker.ranker == "given"]

    @cached_property
    def loosened(self) -> list[Loosened]:
        return self.own.loosened if self.own else [] if self.spec.frozen else loosened_settings(self.protocol)

    @property
    def best_baseline(self) -> str:
        return max(self.comparison.differences, key=lambda name: self.load_of(name).recovered)

    @property
    def reason(self) -> Reason | None:
        """Format 1 records none, so it is read off the summary as U17 says."""
        summary = self.comparison
        if self.own or summary.verdict != "no_gain_demonstrated":
            return self.own.reason if self.own else None
        if (summary.endpoint or 0) < 0:
            return "behind"
        return "too_close" if summary.attainable.reaches_gate else "out_of_reach"

    @cached_property
    def leads(self) -> list[Lead]:
        """Format 1 records only the least gain's interval, so each baseline's comes from the same draws."""
        if self.own:
            return self.own.leads
        draws, positives, gains = self.resampled
        return [
            Lead(name, gain, as_floats(draws.interval([gains[name]], positives)), met=False)
            for name, gain in self.comparison.differences.items()
        ]

    @cached_property
    def resampled(self) -> tuple[TileBootstrap, Ints, dict[str, Ints]]:
        """Format 1's draws, with each tile's positives and its gain over each baseline."""
        labels, candidate, baselines = self.sources["label"], self.protocol.candidate, list(self.comparison.differences)
        rows = self.scored & (labels != UNKNOWN)
        selected = np.array([self.sources[f"review_{name}"][rows] for name in (candidate, *baselines)])
        tally = Tally.of([candidate, *baselines], selected, self.pool[rows], self.pool[rows], labels[rows] == POSITIVE)
        draws = TileBootstrap(tally.tiles, self.comparison.bootstrap.seed, self.protocol.bootstrap)
        return draws, tally.positives, {name: tally.recovered[candidate] - tally.recovered[name] for name in baselines}

    @cached_property
    def ids(self) -> list[str]:
        return list(self.sources["designation"])

    @cached_property
    def sky(self) -> dict[str, Floats]:
        """The coordinates that the inputs gave."""
        positions = Columns(self.folder, "comparison/positions.parquet")
        return {axis: positions[axis] for axis in ("glon", "glat", "ra", "dec") if np.isfinite(positions[axis]).any()}

    @cached_property
    def scored(self) -> Flags:
        return np.asarray(np.isfinite(self.sources[f"score_{self.protocol.candidate}"]))

    @property
    def pool_name(self) -> str:
        """Where scores compete: in a tile or in a fold."""
        return self.protocol.review.within

    @property
    def pool(self) -> Ints:
        return self.sources[self.pool_name]

    @cached_property
    def hash_rank(self) -> Ints:
        return np.argsort(hash_order(self.ids))

    def ranks(self, method: str, among: Flags) -> Ints:
        """Each row's place in its pool from 1, with ties settled as for the reviews; 0 for rows not `among`."""
        scores, ranks = self.sources[f"score_{method}"], np.zeros(len(among), np.int64)
        for _, rows in rows_by_number(self.pool, among):
            ties = self.hash_rank[rows] if self.protocol.review.ties == "hash" else rows
            ranks[rows[np.lexsort((ties, -scores[rows]))]] = np.arange(1, len(rows) + 1)
        return ranks


def load_results(folder: Path) -> Results:
    with reading("the registration"):
        spec, registration = registered_spec(folder), read_registration(folder)
    results = Results(folder, spec)
    for record in (registration, results.comparison.study):
        if (record.protocol_sha256, record.frozen) != (spec.protocol_sha256, spec.frozen):
            raise Unreadable("the study that it names is not the one that its spec gives in this version of viewrank")
    if spec.columns.is_simulated(results.ids) and not registration.simulated:
        raise Unreadable("its rows are SIMULATED, but its registration says otherwise")
    return results


def plain_values(values: NDArray[Any]) -> list[Any]:
    """
    >>> plain_values(np.array([1.5, np.nan]))
    [1.5, None]
    """
    return [None if value != value else value for value in values.tolist()]
