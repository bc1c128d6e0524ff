"""Other attempts on the same labelled objects, so that trying many specs cannot pass unseen (V10, V11)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec import Struct

from viewrank.arrays import Flags, Floats, count
from viewrank.cohort.sky import ARCSEC_PER_DEGREE, SkyIndex, separation
from viewrank.custody.artifacts import read_table
from viewrank.custody.attempt import RECORD, REGISTERED, attempts_in
from viewrank.custody.receipts import EARLIER_ATTEMPTS, RelatedAttempt, read_if_sound, stated_verdict
from viewrank.io.files import json_bytes
from viewrank.spec.protocol import Sky
from viewrank.study.cohort import UNKNOWN, Population, galactic_position

_NEAR_ARCSEC, _NAMESAKE_ARCSEC = 1.0, ARCSEC_PER_DEGREE


class _File(Struct):
    sha256: str


class _Registration(Struct):
    """What every format's registration has."""

    name: str
    protocol_sha256: str
    inputs: list[_File]

    @property
    def hashes(self) -> set[str]:
        return {file.sha256 for file in self.inputs}


class _Record(Struct):
    status: str


@dataclass(frozen=True)
class Objects:
    ids: Sequence[str]
    glon: Floats
    glat: Floats

    @classmethod
    def labelled_in(cls, attempt: Path) -> Objects:
        """An attempt that read no label, or cannot be read, has none."""
        try:
            labels = read_table(attempt / "comparison" / "sources.parquet", ["label"])["label"].to_numpy()
            table = read_table(attempt / "comparison" / "positions.parquet", ["designation", "glon", "glat"])
            rows = np.flatnonzero(labels != UNKNOWN)
            ids, glon, glat = (table[name].to_numpy()[rows] for name in ("designation", "glon", "glat"))
            return cls(ids.tolist(), np.nan_to_num(glon.astype(float)), np.nan_to_num(glat.astype(float)))
        except OSError, KeyError, IndexError, ValueError, pa.ArrowException:
            return cls([], np.empty(0), np.empty(0))

    def among(self, others: Objects, sky: Sky) -> Flags:
        """Which of these are one of the others: at its very position, or near it and of the same name."""
        same = np.zeros(len(self.ids), bool)
        if not (self.ids and others.ids):
            return same
        places = np.unique(others.glon + 1j * others.glat)  # or a pile of rows at one place would make every pair
        same[SkyIndex(places.real, places.imag, _NEAR_ARCSEC, sky).pairs(self.glon, self.glat).point] = True
        row_of = {name: row for row, name in enumerate(others.ids)}
        namesake = np.array([row_of.get(name, -1) for name in self.ids])
        apart = separation(self.glon, self.glat, others.glon[namesake], others.glat[namesake])
        return same | ((namesake >= 0) & (apart <= _NAMESAKE_ARCSEC))


def related_attempts(attempt: Path, sky: Sky) -> list[RelatedAttempt]:
    """Those beside it, earlier or later, that share a labelled object with it or have the same inputs."""
    attempt, related = attempt.resolve(), []
    own, objects = _registration_of(attempt), Objects.labelled_in(attempt)
    for other in attempts_in(attempt.parent.parent):
        theirs = _registration_of(other)
        if other.name == attempt.name or not (own and theirs):
            continue
        shared = count(objects.among(Objects.labelled_in(other), sky))
        if shared or own.hashes == theirs.hashes:
            record, when = read_if_sound(other / RECORD, _Record), "earlier" if other.name < attempt.name else "later"
            status, verdict = record.status if record else None, stated_verdict(other)
            related.append(
                RelatedAttempt(other.name, status, theirs.protocol_sha256, verdict, theirs.name, when, shared)
            )
    return related


def disclosure(out: Path, population: Population, sky: Sky) -> dict[str, bytes]:
    """What a registration must attach if an attempt has already reached a verdict on any of its objects."""
    objects = Objects(population.ids, *galactic_position(population.coordinates))
    earlier = [
        other.name
        for other in attempts_in(out)
        if stated_verdict(other) and objects.among(Objects.labelled_in(other), sky).any()
    ]
    return {EARLIER_ATTEMPTS: json_bytes(earlier)} if earlier else {}


def _registration_of(attempt: Path) -> _Registration | None:
    return read_if_sound(attempt / REGISTERED, _Registration)
