"""A finished attempt's summaries and rows, read back as they were saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from viewrank.arrays import Flags, Floats, Ints
from viewrank.custody.artifacts import read_table
from viewrank.custody.records import Registration
from viewrank.custody.stored import read_comparison, registered_spec
from viewrank.errors import InputError
from viewrank.io.files import read_json
from viewrank.report.standing import REGISTRATION, Standing
from viewrank.spec import Spec
from viewrank.spec.protocol import Protocol
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN
from viewrank.study.reviews import rows_by_tile
from viewrank.study.summaries import AblationSummary, ReviewLoad, Tile

T = TypeVar("T")
LABELS = {POSITIVE: "positive", NEGATIVE: "negative", UNKNOWN: "unknown"}
PHYSICAL_STATUS = "unknown"  # neither a label nor a rank says what an object is


class Unreadable(InputError):
    """An attempt matches its manifest, yet its files are not those of a finished study."""


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, ValueError, KeyError, BadZipFile, pa.ArrowException) as error:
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


class Results:
    def __init__(self, folder: Path, spec: Spec) -> None:
        self.folder, self.spec, both = folder, spec, (folder / "ablation").exists()
        with reading("comparison/summary.json"):
            self.comparison = read_comparison(folder)
        self.ablation = _read(folder, "ablation/summary.json", AblationSummary) if both else None
        self.sources = Columns(folder, f"{'ablation' if both else 'comparison'}/sources.parquet")
        self.positions = Columns(folder, "comparison/positions.parquet")

    @property
    def protocol(self) -> Protocol:
        return self.spec.protocol

    @property
    def loads(self) -> list[ReviewLoad]:
        return [contrast.load for contrast in self.ablation.methods] if self.ablation else self.comparison.methods

    @property
    def labelled_tiles(self) -> list[Tile]:
        return [tile for tile in self.comparison.tiles if tile.counts.positive + tile.counts.negative]

    @cached_property
    def ids(self) -> list[str]:
        return list(self.sources["designation"])

    def optional(self, name: str, shape: type[T]) -> T | None:
        """A record that only some kinds of attempt have."""
        return _read(self.folder, name, shape) if (self.folder / name).exists() else None


def load_results(standing: Standing) -> Results:
    folder = standing.folder
    with reading("the registered spec"):
        spec = registered_spec(folder)
    results = Results(folder, spec)
    for record in (_read(folder, REGISTRATION, Registration), results.comparison.study):
        if (record.protocol_sha256, record.frozen) != (spec.protocol_sha256, spec.frozen):
            raise Unreadable("the study that it names is not the one that its spec gives in this version of viewrank")
    if spec.columns.is_simulated(results.ids) and not standing.simulated:
        raise Unreadable("its rows are SIMULATED, but its registration says otherwise")
    return results


def ranks_in_tile(scores: Floats, tile: Ints, among: Flags) -> Ints:
    """Each row's place in its tile from 1, and 0 for rows not `among`. Ties go to the earlier row, as in C12.

    >>> scores = np.array([0.2, 0.9, 0.2, np.nan, 0.1])
    >>> ranks_in_tile(scores, np.array([7, 7, 7, 7, 8]), np.isfinite(scores)).tolist()
    [2, 1, 3, 0, 1]
    """
    ranks = np.zeros(len(scores), np.int64)
    for _, rows in rows_by_tile(tile, among):
        ranks[rows[np.argsort(-scores[rows], kind="stable")]] = np.arange(1, len(rows) + 1)
    return ranks


def plain_values(values: NDArray[Any]) -> list[Any]:
    """
    >>> plain_values(np.array([1.5, np.nan]))
    [1.5, None]
    """
    return [None if value != value else value for value in values.tolist()]


def _read(attempt: Path, name: str, shape: type[T]) -> T:
    with reading(name):
        return read_json(attempt / name, shape)
