"""Geometry for the splits: HEALPix cells, and distances between sets of points."""

import numpy as np
from scipy.spatial import KDTree

from viewrank.arrays import Floats, Ints


def healpix_cells(longitude: Floats, latitude: Floats, order: int) -> Ints:
    """Nested indices, by section 4 of Górski et al. (2005). A test holds this to astropy-healpix, which needs 24 MiB.

    >>> healpix_cells(np.array([45.0, 1.0, 315.0]), np.array([60.0, 1.0, -60.0]), 0).tolist()
    [0, 4, 11]
    """
    side, quarters, z = 2**order, longitude % 360.0 / 90.0, np.sin(np.radians(latitude))
    # Near the equator, count the cell edges that run up and down to the east.
    up, down = ((side * (0.5 + quarters + sign * 0.75 * z)).astype(np.int64) for sign in (-1, 1))
    up_face, down_face = up >> order, down >> order
    belt_face = np.select(
        [up_face == down_face, up_face < down_face], [up_face % 4 + 4, up_face % 4], down_face % 4 + 8
    )
    belt = belt_face, down % side, side - 1 - up % side
    # In a polar cap, count them from the pole. This form of sqrt(3 (1 - |z|)) keeps its precision there.
    quarter = np.minimum(quarters.astype(np.int64), 3)
    reach = side * np.sqrt(6.0) * np.sin(np.radians(90.0 - np.abs(latitude)) / 2)
    east, west = (
        np.minimum(share * reach, side - 1).astype(np.int64) for share in (quarters - quarter, 1 + quarter - quarters)
    )
    cap = np.where(z > 0, (quarter, side - 1 - west, side - 1 - east), (quarter + 8, east, west))
    face, x, y = np.where(np.abs(z) <= 2 / 3, belt, cap)
    cells: Ints = face << 2 * order | _spread_bits(x) | _spread_bits(y) << 1
    return cells


def cell_side_deg(order: int) -> float:
    return float(np.degrees(np.sqrt(np.pi / 3))) / (1 << order)


def unit_vectors(longitude: Floats, latitude: Floats) -> Floats:
    lon, lat = np.radians(longitude), np.radians(latitude)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


class Neighbourhood:
    """Some points, to which others' great-circle distances are asked."""

    def __init__(self, vectors: Floats) -> None:
        self._tree = KDTree(vectors, balanced_tree=False, compact_nodes=False)

    def distances_deg(self, vectors: Floats, up_to_deg: float) -> Floats:
        """To the nearest point. Past `up_to_deg` it may be infinite, which is far quicker to find."""
        bound = 2 * np.sin(np.radians(min(up_to_deg, 180.0)) / 2) + 1e-9
        chords: Floats = np.asarray(self._tree.query(vectors, distance_upper_bound=bound)[0])
        return np.where(np.isinf(chords), np.inf, np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1.0))))


def _spread_bits(values: Ints) -> Ints:
    """Puts a zero between each two bits."""
    for shift, mask in (
        (16, 0x0000FFFF0000FFFF),
        (8, 0x00FF00FF00FF00FF),
        (4, 0x0F0F0F0F0F0F0F0F),
        (2, 0x3333333333333333),
        (1, 0x5555555555555555),
    ):
        values = (values | values << shift) & mask
    return values
