"""Tiles, groups, folds and the buffer: the frozen rule (C1 to C3), and a user's (U4 to U7). Labels play no part."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from viewrank.arrays import Flags, Floats, Ints, blocks
from viewrank.errors import InputError
from viewrank.spec.protocol import BlockRule, Protocol, SplitRule, exact
from viewrank.study.cohort import Splits, galactic_position
from viewrank.study.sphere import Neighbourhood, cell_side_deg, healpix_cells, unit_vectors
from viewrank.study.summaries import Blocks, Frame

Links = tuple[Ints, Ints]  # rows, and a key from 0 for each; rows that share a key stay together


def make_splits(sky: Mapping[str, Floats], links: Iterable[Links], protocol: Protocol) -> Splits:
    """`sky` has `glon`, and any of `glat`, `ra` and `dec`."""
    group = first_of_group(len(sky["glon"]), links)
    return strips(sky, group, protocol.splits) if protocol.splits.rule == "strips" else sky_blocks(sky, group, protocol)


def strips(sky: Mapping[str, Floats], group: Ints, rule: SplitRule) -> Splits:
    tile = tile_of(sky["glon"], rule)
    fold = tile[group] % rule.folds
    train = np.array([(fold != k) & ~in_buffer(sky["glon"], k, rule) for k in range(rule.folds)])
    return Splits(tile, fold, group, train)


def sky_blocks(sky: Mapping[str, Floats], group: Ints, protocol: Protocol) -> Splits:
    """Spatial block cross-validation with a buffer (Roberts et al. 2017)."""
    rule, constants = protocol.splits, protocol.blocks
    frame, longitude, latitude = positions_of(sky)
    finest = finest_cells(longitude, latitude, constants)
    standard = standard_order(finest, constants)
    order = standard if rule.healpix_order is None else rule.healpix_order
    if rule.tile_width_deg:
        order, side, tile = None, rule.tile_width_deg, tile_of(sky["glon"], rule)[group]
    elif order is None:
        raise InputError(
            f"the {len(group):,} rows cannot be laid out in {constants.min_cells} blocks of sky with none holding over "
            f"1/{constants.largest_cell_one_in} of them. Check the coordinates, or set `healpix_order` under [splits]."
        )
    else:
        side, tile = cell_side_deg(order), cells_at(order, finest, constants)[group]

    fold = deal(tile, rule.folds)
    buffer = _buffer_for(side, constants) if rule.buffer_deg is None else rule.buffer_deg
    train, least = beyond_buffer(
        unit_vectors(longitude, latitude), fold, buffer + protocol.sky.slack_arcsec / 3600, rule.folds
    )
    layout = Blocks(
        kind="strips" if order is None else "healpix",
        frame=frame,
        order=order,
        side_deg=side,
        count=len(np.unique(tile)),
        buffer_deg=buffer,
        least_distance_deg=least,
        standard_count=None if standard is None else len(np.unique(cells_at(standard, finest, constants)[group])),
        standard_buffer_deg=None if standard is None else _buffer_for(cell_side_deg(standard), constants),
    )
    return Splits(tile, fold, group, train, layout)


def cells_like(layout: Blocks, sky: Mapping[str, Floats], protocol: Protocol) -> Ints:
    """The cells that other rows have in a study's blocks."""
    if layout.order is None:
        return tile_of(sky["glon"], protocol.splits)
    longitude, latitude = (sky["ra"], sky["dec"]) if layout.frame == "icrs" else galactic_position(sky)
    return cells_at(layout.order, finest_cells(longitude, latitude, protocol.blocks), protocol.blocks)


def positions_of(sky: Mapping[str, Floats]) -> tuple[Frame, Floats, Floats]:
    if "ra" in sky and not np.isnan(sky["ra"] + sky["dec"]).any():
        return "icrs", sky["ra"], sky["dec"]
    return "galactic", *galactic_position(sky)


def finest_cells(longitude: Floats, latitude: Floats, rule: BlockRule) -> Ints:
    """The nudge takes round coordinates off the cells' edges, where rounding would decide."""
    nudged = np.minimum(latitude + rule.nudge_latitude_deg, 90 - rule.nudge_latitude_deg)
    parts = blocks(max(1, len(longitude)), 1)
    return np.concatenate(
        [healpix_cells(longitude[rows] + rule.nudge_longitude_deg, nudged[rows], rule.max_order) for rows in parts]
    )


def cells_at(order: int, finest: Ints, rule: BlockRule) -> Ints:
    """A nested index loses two bits with each order."""
    return finest >> 2 * (rule.max_order - order)


def standard_order(finest: Ints, rule: BlockRule) -> int | None:
    ascending = np.sort(finest)
    for order in range(rule.max_order + 1):
        starts = np.flatnonzero(np.diff(cells_at(order, ascending, rule), prepend=-1))
        largest = np.diff(starts, append=len(finest)).max()
        if len(starts) >= rule.min_cells and largest * rule.largest_cell_one_in <= len(finest):
            return order
    return None


def deal(tile: Ints, folds: int) -> Ints:
    """Largest first, each to the fold with the fewest rows so far.

    >>> deal(np.array([7, 7, 7, 8, 9, 9, 5]), 2).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """
    _, block, sizes = np.unique(tile, return_inverse=True, return_counts=True)
    loads, fold = [0] * folds, np.empty(len(sizes), np.int64)
    for largest in np.argsort(-sizes, kind="stable").tolist():
        fold[largest] = lightest = loads.index(min(loads))
        loads[lightest] += int(sizes[largest])
    return fold[block]


def beyond_buffer(vectors: Floats, fold: Ints, buffer_deg: float, folds: int) -> tuple[Flags, float | None]:
    """Each fold's training rows, and the least distance from one of them to a row that the fold holds out."""
    train, least = fold != np.arange(folds)[:, None], np.inf
    for own in (own for own in train if own.any() and not own.all()):
        held_out, others = Neighbourhood(vectors[~own]), np.flatnonzero(own)
        reach = 1.1 * buffer_deg
        distances = held_out.distances_deg(vectors[others], reach)
        own[others] = kept = distances > buffer_deg
        nearest = distances[kept].min(initial=np.inf)
        while np.isinf(nearest) and own.any() and reach < least:
            reach = max(4 * reach, 1e-3)
            nearest = held_out.distances_deg(vectors[own], reach).min()
        least = min(least, nearest)
    return train, float(least) if np.isfinite(least) else None


def _buffer_for(side_deg: float, rule: BlockRule) -> float:
    return min(rule.max_buffer_deg, side_deg / rule.buffers_per_side)


def on_circle(longitude: Floats) -> Floats:
    """Longitudes in [0, 360). The second modulus is for tiny negatives, which the first rounds to 360."""
    return longitude % 360.0 % 360.0


def tile_of(longitude: Floats, rule: SplitRule) -> Ints:
    return np.searchsorted([float(tile * rule.width) for tile in range(rule.tiles)], longitude, side="right") - 1


def in_buffer(longitude: Floats, fold: int, rule: SplitRule, period: int = 360) -> Flags:
    """Whether each longitude is in one of the fold's tiles, or within the buffer of one.

    With three folds, tile 0 belongs to fold 0 and its buffer reaches back across 0 degrees:

    >>> in_buffer(np.array([358.9, 359.0, 5.0, 11.0, 11.1]), 0, SplitRule(10, 3, 1)).tolist()
    [False, True, True, True, False]
    """
    width, buffer = rule.width, exact(rule.buffer_deg or 0)
    tiles = range(fold, period // width, rule.folds)
    starts = [tile * width + turn for turn in (-period, 0, period) for tile in tiles]
    opened = np.searchsorted([float(start - buffer) for start in starts], longitude, side="right")
    closed = np.searchsorted([float(start + width + buffer) for start in starts], longitude, side="left")
    return opened > closed


def first_of_group(size: int, links: Iterable[Links]) -> Ints:
    """For each row, the first row of its connected component.

    >>> first_of_group(4, [(np.array([1, 3]), np.array([0, 0])), (np.array([3, 2]), np.array([0, 0]))]).tolist()
    [0, 1, 1, 1]
    """
    rows, hubs, nodes = [np.arange(size)], [np.arange(size)], size
    for linked, keys in links:
        rows.append(linked)
        hubs.append(keys + nodes)
        nodes += int(keys.max(initial=-1)) + 1
    ends = np.concatenate(rows), np.concatenate(hubs)
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(nodes, nodes))
    component = connected_components(graph, directed=False)[1][:size]
    _, first, which = np.unique(component, return_index=True, return_inverse=True)
    return first[which]
