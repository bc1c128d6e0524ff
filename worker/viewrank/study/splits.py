"""Tiles, groups, folds and the circular buffer (C1 to C3). Labels play no part."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from viewrank.arrays import Flags, Floats, Ints
from viewrank.spec.protocol import SplitRule, exact
from viewrank.study.cohort import Splits

Links = tuple[Ints, Ints]  # rows, and a key from 0 for each; rows that share a key stay together


def make_splits(sky: Mapping[str, Floats], links: Iterable[Links], rule: SplitRule) -> Splits:
    """`sky` has `glon`, and any of `glat`, `ra` and `dec`."""
    return _RULES[rule.rule](sky, first_of_group(len(sky["glon"]), links), rule)


def strips(sky: Mapping[str, Floats], group: Ints, rule: SplitRule) -> Splits:
    tile = tile_of(sky["glon"], rule)
    fold = tile[group] % rule.folds
    train = np.array([(fold != k) & ~in_buffer(sky["glon"], k, rule) for k in range(rule.folds)])
    return Splits(tile, fold, group, train)


_RULES = {"strips": strips}


def on_circle(longitude: Floats) -> Floats:
    """Longitudes in [0, 360). The second modulus is for tiny negatives, which the first rounds to 360."""
    return longitude % 360.0 % 360.0


def tile_of(longitude: Floats, rule: SplitRule) -> Ints:
    width = exact(rule.tile_width_deg)
    return np.searchsorted([float(tile * width) for tile in range(rule.tiles)], longitude, side="right") - 1


def in_buffer(longitude: Floats, fold: int, rule: SplitRule, period: int = 360) -> Flags:
    """Whether each longitude is in one of the fold's tiles, or within the buffer of one.

    With three folds, tile 0 belongs to fold 0 and its buffer reaches back across 0 degrees:

    >>> in_buffer(np.array([358.9, 359.0, 5.0, 11.0, 11.1]), 0, SplitRule(10, 3, 1)).tolist()
    [False, True, True, True, False]
    """
    width, buffer = exact(rule.tile_width_deg), exact(rule.buffer_deg)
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
