"""Positions on the sphere, and their neighbours: by k-d tree over unit vectors, where longitude has no seam."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..reading.cells import POLE, Bools, Floats, Ints
from ..spec.protocol import FULL_CIRCLE, Sky

ARCSEC_PER_DEGREE = 3600
LIMITS = {"glon": FULL_CIRCLE, "glat": POLE, "ra": FULL_CIRCLE, "dec": POLE}  # of each coordinate's size
COORDINATES = tuple(LIMITS)


class Pairs(NamedTuple):
    point: Ints
    target: Ints
    arcsec: Floats


def unit_vectors(longitude: Floats, latitude: Floats) -> Floats:
    along, up = np.radians(longitude), np.radians(latitude)
    across = np.cos(up)
    return np.column_stack([across * np.cos(along), across * np.sin(along), np.sin(up)])


def chord(degrees: float) -> float:
    """The straight distance between two unit vectors at this angle."""
    return float(2 * np.sin(np.radians(degrees) / 2))


def degrees_between(ones: Floats, others: Floats) -> Floats:
    """The great-circle distance of unit vectors, in the form that is accurate at every angle."""
    sine, cosine = np.linalg.norm(np.cross(ones, others), axis=1), np.sum(ones * others, axis=1)
    return np.asarray(np.degrees(np.arctan2(sine, cosine)))


def neighbours_together(points: Floats) -> Ints:
    """An order of unit vectors in which a k-d tree is built and searched with few trips to main memory."""
    return np.lexsort((points[:, 0], points[:, 1].round(2), points[:, 2].round(2)))


def reduce_longitude(longitude: Floats) -> Floats:
    """To [0, 360). The second reduction is for a tiny negative angle, which the first rounds to 360."""
    return longitude % FULL_CIRCLE % FULL_CIRCLE


def to_galactic(ra: Floats, dec: Floats, sky: Sky) -> tuple[Floats, Floats]:
    x, y, z = np.array(sky.icrs_to_galactic) @ unit_vectors(ra, dec).T
    longitude, latitude = np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))
    return longitude.round(sky.converted_decimals), latitude.round(sky.converted_decimals)


def complete_positions(named: Mapping[str, Floats], sky: Sky) -> dict[str, Floats]:
    """All four coordinates, from those that a table's spec names (T2)."""
    nulls = np.full(len(next(iter(named.values()))), np.nan)
    positions = {axis: named.get(axis, nulls) for axis in COORDINATES}
    if "glon" not in named:
        positions["glon"], positions["glat"] = to_galactic(named["ra"], named["dec"], sky)
    return positions | {"glon": reduce_longitude(positions["glon"])}


def directions(named: Mapping[str, Floats], in_icrs: bool, sky: Sky) -> Floats:
    """J1: unit vectors in one frame, from the coordinates that a spec names. A row with neither pair whole has NaN."""
    nulls = np.full(len(next(iter(named.values()))), np.nan)
    icrs = unit_vectors(named.get("ra", nulls), named.get("dec", nulls))
    galactic = unit_vectors(named.get("glon", nulls), named.get("glat", nulls))
    rotation = np.array(sky.icrs_to_galactic)
    own, turned = (icrs, galactic @ rotation) if in_icrs else (galactic, icrs @ rotation.T)
    return np.where(np.isnan(own).any(axis=1, keepdims=True), turned, own)


def distinct_positions(longitude: Floats, latitude: Floats) -> tuple[Floats, Floats, Ints]:
    """The distinct positions, and the index of each given one among them."""
    distinct, index = np.unique(longitude + 1j * latitude, return_inverse=True)
    return distinct.real, distinct.imag, index


class Targets:
    """Fixed positions, against which any number of points can be matched a block at a time."""

    def __init__(self, longitude: Floats, latitude: Floats, radius_arcsec: float, sky: Sky) -> None:
        self.radius_arcsec = radius_arcsec + sky.slack_arcsec
        self.tree = _tree(longitude, latitude)
        reach = self.radius_arcsec * 1.001 / ARCSEC_PER_DEGREE  # wider than needed: the exact test comes last
        self.chord = chord(reach)
        at_pole = np.abs(latitude) + reach >= POLE
        sine = np.minimum(np.sin(np.radians(reach)) / np.cos(np.radians(latitude)), 1)
        self.meridians = _Strips(longitude, np.where(at_pole, FULL_CIRCLE / 2, np.degrees(np.arcsin(sine))), reach)
        self.parallels = _Strips(latitude, np.full(len(latitude), reach), reach)

    def pairs(self, longitude: Floats, latitude: Floats) -> Pairs:
        """Every point and target within the radius. A point without a position matches nothing."""
        near = np.flatnonzero(~np.isnan(longitude + latitude))
        near = near[self.parallels.hold(latitude[near])]
        near = near[self.meridians.hold(longitude[near])]
        points = _tree(longitude[near], latitude[near])
        found = points.sparse_distance_matrix(self.tree, self.chord, output_type="ndarray")
        arcsec = np.degrees(2 * np.arcsin(found["v"] / 2)) * ARCSEC_PER_DEGREE
        within = arcsec <= self.radius_arcsec
        return Pairs(near[found["i"][within]], found["j"][within], arcsec[within])


class _Strips:
    """A table of the thin strips of one angle that some target reaches. It spares the tree most points."""

    def __init__(self, centres: Floats, half_widths: Floats, width: float) -> None:
        self.count = int(FULL_CIRCLE / width)
        first, last = self._strip(centres - half_widths), self._strip(centres + half_widths)
        lengths = np.minimum(last - first + 1, self.count)
        self.reached = np.zeros(self.count, dtype=bool)
        for length in np.unique(lengths):
            self.reached[(first[lengths == length, None] + np.arange(length)) % self.count] = True

    def _strip(self, angles: Floats) -> Ints:
        return np.floor(angles * (self.count / FULL_CIRCLE)).astype(np.int64)

    def hold(self, angles: Floats) -> Bools:
        return self.reached.take(self._strip(angles), mode="wrap")


def _tree(longitude: Floats, latitude: Floats) -> cKDTree:
    return cKDTree(unit_vectors(longitude, latitude), balanced_tree=False)
