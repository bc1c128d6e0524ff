"""Matching on the sphere by a sweep in longitude, and the turn from ICRS to Galactic coordinates."""

from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Floats, Ints
from viewrank.spec.protocol import Sky

ARCSEC_PER_DEGREE = 3600.0


@dataclass(frozen=True)
class Pairs:
    point: Ints
    target: Ints
    separation: Floats


class SkyIndex:
    """Targets sorted by longitude, so that each point is compared only with those in a narrow strip."""

    def __init__(self, longitude: Floats, latitude: Floats, radius_arcsec: float, sky: Sky) -> None:
        self._radius = radius_arcsec + sky.slack_arcsec
        # A circle spans the most longitude at the highest latitude. The margin covers rounding.
        sine = np.sin(np.radians(1.001 * self._radius / ARCSEC_PER_DEGREE))
        cosine = np.cos(np.radians(np.abs(latitude).max(initial=0.0)))
        self._reach = float(np.degrees(np.arcsin(sine / cosine))) if sine < cosine else 180.0
        order = np.argsort(longitude % 360.0)
        turns = np.array([-720.0, -360.0, 0.0, 360.0])  # copies, so that no strip has to wrap
        self._target = np.tile(order, len(turns))
        self._sorted = np.append((turns[:, None] + longitude[order] % 360.0).ravel(), np.inf)
        self._longitude, self._latitude = longitude, latitude

    def pairs(self, longitude: Floats, latitude: Floats) -> Pairs:
        """Every point and target within the radius, in order of point. A point with a NaN matches nothing."""
        start = np.searchsorted(self._sorted[:-1], longitude - self._reach)
        near = np.flatnonzero(self._sorted[start] < longitude + self._reach)
        start = start[near]
        counts = np.minimum(np.searchsorted(self._sorted, longitude[near] + self._reach) - start, len(self._latitude))
        point = np.repeat(near, counts)
        target = self._target[np.arange(len(point)) + np.repeat(start - (np.cumsum(counts) - counts), counts)]
        level = np.abs(latitude[point] - self._latitude[target]) <= 1.001 * self._radius / ARCSEC_PER_DEGREE
        point, target = point[level], target[level]
        apart = separation(longitude[point], latitude[point], self._longitude[target], self._latitude[target])
        within = apart <= self._radius
        return Pairs(point[within], target[within], apart[within])


def separation(longitude: Floats, latitude: Floats, other_longitude: Floats, other_latitude: Floats) -> Floats:
    """In arcseconds, by the haversine, which keeps its precision at small angles.

    >>> separation(np.array([359.995]), np.zeros(1), np.array([0.003]), np.zeros(1)).round(6).tolist()
    [28.8]
    """
    across = np.sin(np.radians(longitude - other_longitude) / 2) ** 2
    along = np.sin(np.radians(latitude - other_latitude) / 2) ** 2
    haversine = along + np.cos(np.radians(latitude)) * np.cos(np.radians(other_latitude)) * across
    arcseconds: Floats = np.degrees(2 * np.arcsin(np.sqrt(haversine))) * ARCSEC_PER_DEGREE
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
