"""Matching on the sphere, and the turn between ICRS and Galactic coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from viewrank.arrays import Flags, Floats, Ints
from viewrank.spec.protocol import Sky

ARCSEC_PER_DEGREE = 3600.0
_RADII_PER_CELL = 8
_SLOTS_PER_CELL, _MOST_HASH_BITS = 32, 24
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Knuth's multiplicative hash
_PIECE = 2**18  # pairs that are measured at once


@dataclass(frozen=True)
class Pairs:
    point: Ints
    target: Ints
    separation: Floats


class SkyIndex:
    """Finds the targets within a radius of each point, as comparing every `separation` would.

    The sky is cut into zones of latitude (Gray, Nieto-Santisteban and Szalay 2007, "The Zones Algorithm") and each zone
    into cells, fewer towards the poles. A target is filed under every cell that its circle may touch, so a point need
    look only in its own cell. A table of the filled cells' hashes turns most points away before any search.
    """

    def __init__(self, longitude: Floats, latitude: Floats, radius_arcsec: float, sky: Sky) -> None:
        self._longitude, self._latitude = longitude, latitude
        self._radius = radius_arcsec + sky.slack_arcsec
        self._reach = 1.001 * self._radius / ARCSEC_PER_DEGREE + 1e-11  # in degrees, with a margin for rounding
        self._zones = ceil(180 / max(_RADII_PER_CELL * self._reach, 1 / ARCSEC_PER_DEGREE))
        target, cell = self._cells_touched()
        order = np.argsort(cell)
        self._target, cell = target[order], cell[order]
        first = np.flatnonzero(np.diff(cell, prepend=-1))
        self._cell = np.append(cell[first], np.iinfo(np.int64).max)  # so that every search lands on something
        self._start = np.append(first, len(cell))
        self._hash_bits = min(_MOST_HASH_BITS, (_SLOTS_PER_CELL * len(cell) + 1).bit_length())
        self._filled = np.zeros(2**self._hash_bits, bool)
        self._filled[self._hashed(cell)] = True

    def pairs(self, longitude: Floats, latitude: Floats) -> Pairs:
        """Every point and target within the radius, in order of point. A point with a NaN matches nothing."""
        found = [(pairs.point, pairs.target, pairs.separation) for pairs in self.pieces(longitude, latitude)]
        return Pairs(*map(np.concatenate, zip(*found, strict=True)))

    def pieces(self, longitude: Floats, latitude: Floats) -> Iterator[Pairs]:
        """The same in at least one piece, each of bounded size however crowded the sky."""
        with np.errstate(invalid="ignore"):
            zone, turn = self._zone(latitude), longitude / 360
            cells = self._cells_in(zone)
            cell = zone << 32 | np.minimum(((turn - np.floor(turn)) * cells).astype(np.int64), cells - 1)
        near = np.flatnonzero(self._filled.take(self._hashed(cell)))
        place = np.searchsorted(self._cell[:-1], cell[near])
        filled = self._cell[place] == cell[near]
        near, start = near[filled], self._start[place[filled]]
        counts = self._start[place[filled] + 1] - start
        cuts = np.searchsorted(np.cumsum(counts), np.arange(_PIECE, counts.sum(), _PIECE))
        for low, high in pairwise([0, *cuts, len(near)]):
            which, at = runs(start[low:high], counts[low:high])
            point, target = near[low:high][which], self._target[at]
            apart = separation(longitude[point], latitude[point], self._longitude[target], self._latitude[target])
            within = apart <= self._radius
            yield Pairs(point[within], target[within], apart[within])

    def _cells_touched(self) -> tuple[Ints, Ints]:
        lowest, highest = self._zone(self._latitude - self._reach), self._zone(self._latitude + self._reach)
        target, zone = runs(lowest, highest - lowest + 1)
        sine = np.sin(np.radians(self._reach)) / np.cos(np.radians(self._latitude))
        holds_pole = np.abs(self._latitude) + self._reach >= 90
        half_width = np.where(holds_pole, 180, np.degrees(np.arcsin(sine.clip(0, 1))))
        cells = self._cells_in(zone)
        west, east = (
            np.floor((self._longitude + side * half_width)[target] / 360 * cells).astype(np.int64) for side in (-1, 1)
        )
        which, column = runs(west, np.minimum(east - west + 1, cells))
        return target[which], zone[which] << 32 | column % cells[which]

    def _zone(self, latitude: Floats) -> Ints:
        return ((latitude + 90) * (self._zones / 180)).clip(0, self._zones - 1).astype(np.int64)

    def _cells_in(self, zone: Ints) -> Ints:
        """Four more in each zone from a pole, which keeps the cells nearly square with no trigonometry."""
        cells: Ints = 4 * np.minimum(zone, self._zones - 1 - zone) + 1
        return cells

    def _hashed(self, cell: Ints) -> Ints:
        return (cell.view(np.uint64) * _GOLDEN >> np.uint64(64 - self._hash_bits)).view(np.int64)


def runs(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """For runs of consecutive integers laid end to end: which run each belongs to, and the integers.

    >>> [part.tolist() for part in runs(np.array([5, 9, 2]), np.array([2, 0, 1]))]
    [[0, 0, 2], [5, 6, 2]]
    """
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (starts - np.cumsum(lengths) + lengths)[which]


def at_nearest(owner: Ints, longitude: Floats, latitude: Floats, apart: Floats, sky: Sky) -> Flags:
    """Which pairs, given in order of owner, are at their owner's nearest position. Coordinates settle a tie."""
    _, first, own = np.unique(owner, return_index=True, return_inverse=True)
    tied = apart <= np.minimum.reduceat(apart, first)[own] + sky.slack_arcsec
    best = np.lexsort((latitude, longitude, ~tied, owner))[first][own]
    chosen: Flags = (longitude == longitude[best]) & (latitude == latitude[best])
    return chosen


def separation(longitude: Floats, latitude: Floats, other_longitude: Floats, other_latitude: Floats) -> Floats:
    """In arcseconds, by the haversine, which keeps its precision at small angles.

    >>> separation(np.array([359.995]), np.zeros(1), np.array([0.003]), np.zeros(1)).round(6).tolist()
    [28.8]
    """
    across = np.sin(np.radians(longitude - other_longitude) / 2) ** 2
    along = np.sin(np.radians(latitude - other_latitude) / 2) ** 2
    haversine = along + np.cos(np.radians(latitude)) * np.cos(np.radians(other_latitude)) * across
    arcseconds: Floats = np.degrees(2 * np.arcsin(np.sqrt(np.minimum(haversine, 1)))) * ARCSEC_PER_DEGREE
    return arcseconds


def rotate(longitude: Floats, latitude: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """The same directions in another frame, with longitude from -180 to 180."""
    lon, lat = np.radians(longitude), np.radians(latitude)
    x, y, z = matrix @ np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def distinct_positions(longitude: Floats, latitude: Floats) -> tuple[Floats, Floats, Ints]:
    """The distinct coordinate pairs, and which of them each given pair is."""
    distinct, which = np.unique(longitude + 1j * latitude, return_inverse=True)
    return distinct.real, distinct.imag, which
