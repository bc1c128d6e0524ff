"""Blocks of sky, their folds, and the buffer by true distance (U4 to U7)."""

import heapq
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ...errors import InputError
from ...reading.cells import POLE, Bools, Floats, Ints
from ...spec.loosened import SkyBlocks
from ...spec.own_keys import BlockRules, OwnProtocol
from ...spec.protocol import FULL_CIRCLE
from ..cohort import Splits
from ..sky import (
    ARCSEC_PER_DEGREE,
    chord,
    degrees_between,
    distinct_positions,
    neighbours_together,
    reduce_longitude,
    unit_vectors,
)
from ..splits import Link, first_linked_row, tiles_of


@dataclass(frozen=True)
class Frame:
    name: str
    longitude: Floats
    latitude: Floats


def make_blocks(
    positions: Mapping[str, Floats], links: Iterable[Link], protocol: OwnProtocol
) -> tuple[Splits, SkyBlocks]:
    splits, rules = protocol.splits, protocol.blocks
    frame = choose_frame(positions)
    group = first_linked_row(len(frame.longitude), links)
    standard = standard_order(frame, rules)
    if splits.tile_width_deg is not None:
        order, side, cell = None, splits.tile_width_deg, tiles_of(positions["glon"], splits.tile_width_deg)
    else:
        order = standard if splits.healpix_order is None else splits.healpix_order
        if order is None:
            raise InputError("U5", "the positions have no standard order, and the spec sets no blocks of its own")
        side, cell = side_deg(order), cells_of(frame, order, rules)
    tile = cell[group]
    fold = deal(tile, splits.folds)
    buffer = default_buffer(side, rules) if splits.buffer_deg is None else splits.buffer_deg
    trains, least = training_rows(frame, fold, splits.folds, buffer + protocol.sky.slack_arcsec / ARCSEC_PER_DEGREE)
    blocks = SkyBlocks(
        kind="strips" if order is None else "healpix",
        frame=frame.name,
        order=order,
        side_deg=side,
        count=len(np.unique(tile)),
        buffer_deg=buffer,
        least_distance_deg=least,
        standard_count=None if standard is None else len(np.unique(cells_of(frame, standard, rules)[group])),
        standard_buffer_deg=None if standard is None else default_buffer(side_deg(standard), rules),
    )
    return Splits(tile, fold, group, trains), blocks


def choose_frame(positions: Mapping[str, Floats]) -> Frame:
    """U4."""
    if not np.isnan(positions["ra"] + positions["dec"]).any():
        return Frame("icrs", positions["ra"], positions["dec"])
    return Frame("galactic", positions["glon"], np.nan_to_num(positions["glat"]))


def cells_of(frame: Frame, order: int, rules: BlockRules) -> Ints:
    """U5: nested HEALPix cells (Górski et al. 2005), at the nudged positions."""
    from astropy.units import deg  # here, since the frozen study has no memory to spare for Astropy
    from astropy_healpix import lonlat_to_healpix

    longitude = reduce_longitude(frame.longitude + rules.nudge_longitude_deg)
    latitude = np.minimum(frame.latitude + rules.nudge_latitude_deg, POLE - rules.nudge_latitude_deg)
    return np.asarray(lonlat_to_healpix(longitude * deg, latitude * deg, 2**order, order="nested"), dtype=np.int64)


def side_deg(order: int) -> float:
    return math.degrees(math.sqrt(math.pi / 3) / 2**order)


def default_buffer(side: float, rules: BlockRules) -> float:
    return min(rules.max_buffer_deg, side / rules.buffers_per_side)


def standard_order(frame: Frame, rules: BlockRules) -> int | None:
    for order in range(rules.max_order + 1):
        _, rows = np.unique(cells_of(frame, order, rules), return_counts=True)
        if len(rows) >= rules.min_cells and rows.max() * rules.largest_cell_one_in <= rows.sum():
            return order
    return None


def deal(tile: Ints, folds: int) -> Ints:
    """U6: each row's fold. The largest block left goes to the fold with the fewest rows so far."""
    blocks, block_of_row, rows = np.unique(tile, return_inverse=True, return_counts=True)
    fold_of_block = np.empty(len(blocks), dtype=np.int64)
    loads = [(0, fold) for fold in range(folds)]  # a heap, so the emptiest and then lowest fold comes first
    for block in np.lexsort((blocks, -rows)):
        load, fold = loads[0]
        fold_of_block[block] = fold
        heapq.heapreplace(loads, (load + int(rows[block]), fold))
    return fold_of_block[block_of_row]


def training_rows(frame: Frame, fold: Ints, folds: int, beyond_deg: float) -> tuple[Bools, float | None]:
    """U7, as rows by folds; and the least distance from a training row to a held-out row of its fold."""
    points = unit_vectors(frame.longitude, frame.latitude)
    order = neighbours_together(points)
    trains, least = np.zeros((len(fold), folds), dtype=bool), math.inf
    for k in range(folds):
        held_out, others = fold == k, order[fold[order] != k]
        # Each position once: a tree cannot divide a heap of equal points.
        longitude, latitude, _ = distinct_positions(frame.longitude[held_out], frame.latitude[held_out])
        tree = cKDTree(unit_vectors(longitude, latitude))
        # Few rows lie near the fold, so look further only if the nearest training row is not yet found.
        for reach in (2 * beyond_deg, FULL_CIRCLE):
            distance = _distance_to_nearest(points[others], tree, reach)
            clear = distance > beyond_deg
            least = min(least, distance[clear].min(initial=math.inf))
            if least <= reach:
                break
        trains[others, k] = clear
    return trains, float(least) if math.isfinite(least) else None


def _distance_to_nearest(points: Floats, tree: cKDTree, reach_deg: float) -> Floats:
    """In degrees. It may be infinite where it is over `reach_deg`."""
    bound = chord(reach_deg) if reach_deg < POLE else math.inf
    length, nearest = tree.query(points, distance_upper_bound=bound)
    found, distance = np.isfinite(length), np.full(len(points), np.inf)
    distance[found] = degrees_between(points[found], tree.data[np.asarray(nearest)[found]])
    return distance
