"""Tiles, groups, folds and buffers (C1 to C3), and the split file (R3)."""

import gzip
import io
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from ..spec.protocol import FULL_CIRCLE, SplitRules, exact
from .cells import Bools, Floats, Ints, Texts
from .cohort import Splits

Link = tuple[Ints, Ints]  # rows, and a key for each: rows that share a key are linked


def make_splits(longitude: Floats, links: Iterable[Link], rules: SplitRules) -> Splits:
    tile, group = tiles_of(longitude, rules), first_linked_row(len(longitude), links)
    fold = tile[group] % rules.folds
    return Splits(tile, fold, group, other_folds(fold, rules) & clear_of_buffers(longitude, rules))


def other_folds(fold: Ints, rules: SplitRules) -> Bools:
    return np.asarray(fold[:, None] != np.arange(rules.folds))


def tiles_of(longitude: Floats, rules: SplitRules) -> Ints:
    width = exact(rules.tile_width_deg)
    return np.searchsorted([float(tile * width) for tile in range(rules.tiles)], longitude, side="right") - 1


def first_linked_row(rows: int, links: Iterable[Link]) -> Ints:
    """Connected components, by union and find. The root of each is its first row."""
    parent = list(range(rows))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for linked, keys in links:
        order = np.argsort(keys)
        shared = np.flatnonzero(np.diff(keys[order]) == 0)
        for one, other in zip(linked[order[shared]].tolist(), linked[order[shared + 1]].tolist(), strict=True):
            first, second = sorted((root(one), root(other)))
            parent[second] = first
    return np.array([root(row) for row in range(rows)], dtype=np.int64)


def clear_of_buffers(longitude: Floats, rules: SplitRules) -> Bools:
    """For each row and fold, whether the row lies outside all of the fold's tiles and their buffers."""
    width = exact(rules.tile_width_deg)
    shifts = (-FULL_CIRCLE, 0, FULL_CIRCLE)
    starts = [
        [tile * width + shift for shift in shifts for tile in range(fold, rules.tiles, rules.folds)]
        for fold in range(rules.folds)
    ]
    return np.column_stack([_outside(longitude, edges, rules) for edges in starts])


def clear_of_published_buffers(longitude: Floats, rules: SplitRules, period: int) -> Bools:
    """The same under the published rule (P3), where tile k repeats with the period."""
    width = exact(rules.tile_width_deg)
    shifts = range(-period, FULL_CIRCLE + period, period)
    starts = [[fold * width % period + shift for shift in shifts] for fold in range(rules.folds)]
    return np.column_stack([_outside(longitude, edges, rules) for edges in starts])


def _outside(longitude: Floats, tile_starts: list[Fraction], rules: SplitRules) -> Bools:
    """A point is outside every closed interval when as many have ended before it as have begun."""
    width, buffer = exact(rules.tile_width_deg), exact(rules.buffer_deg)
    begun = np.searchsorted([float(start - buffer) for start in tile_starts], longitude, side="right")
    ended = np.searchsorted([float(start + width + buffer) for start in tile_starts], longitude, side="left")
    return np.asarray(begun == ended)


def parse_split_file(content: bytes, rules: SplitRules, max_bytes: int) -> tuple[Texts, Splits]:
    """The designations and splits of a file in the layout of R3. Any other content raises an exception."""
    masks = [f"train_{fold}" for fold in range(rules.folds)]
    types = {"designation": pa.string(), "tile": pa.int64(), "fold": pa.int64(), "group": pa.string()}
    types |= dict.fromkeys(masks, pa.bool_())
    with gzip.open(io.BytesIO(content)) as stream:
        text = stream.read(max_bytes + 1)
    if len(text) > max_bytes:
        raise ValueError(f"it unpacks to more than {max_bytes:,} bytes")
    table = arrow_csv.read_csv(
        pa.BufferReader(text),
        arrow_csv.ReadOptions(use_threads=False),
        arrow_csv.ParseOptions(newlines_in_values=True),
        arrow_csv.ConvertOptions(column_types=types, null_values=[], true_values=["1"], false_values=["0"]),
    )
    if table.column_names != list(types):
        raise ValueError(f"its columns must be {', '.join(types)}")
    group = pc.index_in(table["group"], table["designation"].combine_chunks()).fill_null(-1).to_numpy()
    trains = np.column_stack([table[name].to_numpy() for name in masks])
    splits = Splits(table["tile"].to_numpy(), table["fold"].to_numpy(), group.astype(np.int64), trains)
    return table["designation"].to_numpy(), splits


def is_increasing(designations: Texts) -> bool:
    return bool(np.all(designations[:-1] < designations[1:]))
