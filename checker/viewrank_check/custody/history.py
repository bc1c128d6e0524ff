"""The attempts beside this one that are other tries on the same labels (V10, V11)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct
from scipy.spatial import cKDTree

from ..audit import Audit
from ..reading.cells import Bools, Floats
from ..rebuild.cohort import UNKNOWN
from ..rebuild.sky import chord, unit_vectors
from ..request import attempts_in
from .folder import DAMAGE
from .neighbours import plain_file, read_digest, read_record
from .records import (
    ATTEMPT,
    COMPARISON_SUMMARY,
    POSITIONS,
    REGISTRATION,
    SOURCES,
    Status,
    Summary,
    Verdict,
)

SAME_PLACE_DEG, SAME_NAME_DEG = 1 / 3600, 1
BATCH_ROWS = 2**16
EARLIER_ATTEMPTS = "registration/attached/earlier-attempts.json"


@dataclass(frozen=True)
class Related:
    """Another attempt, as it reports itself."""

    id: str
    name: str
    status: Status
    protocol_sha256: str
    verdict: Verdict | None
    when: Literal["earlier", "later"]
    shared_labels: int


class _Input(Struct):
    sha256: str


class _Study(Struct):
    name: str
    protocol_sha256: str
    inputs: list[_Input]

    @property
    def hashes(self) -> set[str]:
        return {file.sha256 for file in self.inputs}


class _Outcome(Struct):
    status: Status


def related_attempts(run: Path) -> list[Related]:
    """V10."""
    own, labelled, related = read_record(run, REGISTRATION, _Study), LabelledRows(run), []
    for other in attempts_in(run.parent):
        if other.name == run.name or not (theirs := read_record(other, REGISTRATION, _Study)):
            continue
        shared = labelled.shared_with(other)
        if shared or (own and own.hashes == theirs.hashes):
            outcome, summary = read_record(other, ATTEMPT, _Outcome), read_record(other, COMPARISON_SUMMARY, Summary)
            related.append(
                Related(
                    id=other.name,
                    name=theirs.name,
                    status=outcome.status if outcome else "running",
                    protocol_sha256=theirs.protocol_sha256,
                    verdict=summary.verdict if summary else None,
                    when="earlier" if other.name < run.name else "later",
                    shared_labels=shared,
                )
            )
    return related


def why_not_prior(audit: Audit, related: list[Related]) -> list[str]:
    """What shows that the labels had been used before this attempt was registered (V11)."""
    own, runs = audit.folder.digests.get(REGISTRATION), audit.request.run.parent
    judged = [other for other in related if other.when == "earlier" and other.verdict]
    others = [other.id for other in judged if read_digest(runs / other.id, REGISTRATION) != own]
    reasons = []
    if EARLIER_ATTEMPTS in audit.folder.sizes:
        reasons.append("It was made after a run on these labels, which its earlier-attempts.json names.")
    if others:
        reasons.append(f"The earlier attempt {others[0]} reached a verdict on these labels under another registration.")
    return reasons


class _Rows(NamedTuple):
    designations: list[str]
    directions: Floats


class LabelledRows:
    """An attempt's labelled rows, against which another's are matched a batch at a time."""

    def __init__(self, run: Path) -> None:
        self.run = run

    def shared_with(self, other: Path) -> int:
        """How many of these rows are the same object as a labelled row of the other attempt."""
        try:
            is_shared = np.zeros(len(self._numbers), dtype=bool)
            for theirs in _labelled_rows(other):
                is_shared |= self._same_objects(theirs)
        except (*DAMAGE, KeyError, TypeError, pa.ArrowTypeError):  # these tables have not been held to a layout
            return 0
        return int(is_shared.sum())

    def _same_objects(self, theirs: _Rows) -> Bools:
        nearest, _ = cKDTree(theirs.directions).query(self._directions, distance_upper_bound=2 * chord(SAME_PLACE_DEG))
        same = np.asarray(nearest) <= chord(SAME_PLACE_DEG)
        namesakes = np.array([self._numbers.get(name, -1) for name in theirs.designations])
        rows = namesakes[namesakes >= 0]
        apart = np.linalg.norm(self._directions[rows] - theirs.directions[namesakes >= 0], axis=1)
        same[rows[apart <= chord(SAME_NAME_DEG)]] = True
        return same

    @cached_property
    def _batches(self) -> list[_Rows]:
        return list(_labelled_rows(self.run))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(chain(*(batch.designations for batch in self._batches)))}

    @cached_property
    def _directions(self) -> Floats:
        return np.concatenate([np.empty((0, 3)), *(batch.directions for batch in self._batches)])


def _labelled_rows(run: Path) -> Iterator[_Rows]:
    positions, sources = plain_file(run, POSITIONS), plain_file(run, SOURCES)
    if not (positions and sources):
        return
    with sources.open("rb") as file:
        is_labelled = pq.ParquetFile(file).read(["label"], use_threads=False)["label"].to_numpy() != UNKNOWN
    with positions.open("rb") as file:
        start = 0
        for batch in pq.ParquetFile(file).iter_batches(BATCH_ROWS, columns=["designation", "glon", "glat"]):
            rows = np.flatnonzero(is_labelled[start : start + len(batch)])
            start += len(batch)
            names, longitude, latitude = (
                batch[name].to_numpy(zero_copy_only=False)[rows] for name in ("designation", "glon", "glat")
            )
            if len(rows):
                yield _Rows(list(names), unit_vectors(longitude, np.nan_to_num(latitude)))
