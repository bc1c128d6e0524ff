"""Tiles, groups, folds and buffers (C1 to C3), the split file (R3), and hash order (U8)."""

import gzip
import hashlib
import io
import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from ..reading.cells import Bools, Floats, Ints, Texts
from ..spec.protocol import FULL_CIRCLE, Folds, SplitRules, exact
from .cohort import Splits

Link = tuple[Ints, Ints]  # rows, and a key for each: rows that share a key are linked


def make_splits(longitude: Floats, links: Iterable[Link], rules: SplitRules) -> Splits:
    tile = tiles_of(longitude, rules.tile_width_deg)
    group = first_linked_row(len(longitude), links)
    fold = tile[group] % rules.folds
    return Splits(tile, fold, group, trains=other_folds(fold, rules) & clear_of_buffers(longitude, rules))


def tiles_of(longitude: Floats, width_deg: float) -> Ints:
    """C1: the last tile that starts at or below each longitude. One that is in no tile gets -1."""
    width = exact(width_deg)
    starts = [float(t * width) for t in range(int(FULL_CIRCLE / width))]
    return np.where(longitude < FULL_CIRCLE, np.searchsorted(starts, longitude, side="right") - 1, -1)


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


def other_folds(fold: Ints, rules: SplitRules) -> Bools:
    """Rows by folds: whether the row's fold is not that one."""
    return np.column_stack([fold != k for k in range(rules.folds)])


def clear_of_buffers(longitude: Floats, rules: SplitRules) -> Bools:
    """C3, as rows by folds: whether the row is outside the buffered interval of every tile of that fold."""
    clear = np.ones((len(longitude), rules.folds), dtype=bool)
    for t in range(rules.tiles):
        for shift in (-FULL_CIRCLE, 0, FULL_CIRCLE):
            clear[_within_buffer(longitude, t, shift, rules), t % rules.folds] = False
    return clear


def clear_of_published_buffers(longitude: Floats, rules: SplitRules, period: int) -> Bools:
    """The same under the published rule (P3), where fold k has tile k alone, repeated with the period."""
    clear = np.ones((len(longitude), rules.folds), dtype=bool)
    repeats = math.ceil((FULL_CIRCLE + rules.buffer_deg) / period)  # no further copy reaches [0, 360)
    for k in range(rules.folds):
        for repeat in range(-repeats, repeats + 1):
            clear[_within_buffer(longitude, k, repeat * period, rules), k] = False
    return clear


def _within_buffer(longitude: Floats, t: int, shift: int, rules: SplitRules) -> Bools:
    """Whether each longitude is in the closed interval around tile t. Its bounds are exact until rounded here."""
    width, buffer = exact(rules.tile_width_deg), exact(rules.buffer_deg)
    start, end = t * width - buffer + shift, (t + 1) * width + buffer + shift
    return (float(start) <= longitude) & (longitude <= float(end))


def parse_split_file(content: bytes, rules: Folds, max_bytes: int) -> tuple[Texts, Splits]:
    """The designations and splits of a file in the layout of R3. Any other content raises an exception."""
    masks = [f"train_{fold}" for fold in range(rules.folds)]
    types = {"designation": pa.string(), "tile": pa.int64(), "fold": pa.int64(), "group": pa.string()}
    types |= dict.fromkeys(masks, pa.bool_())
    text = bytearray()
    with gzip.open(io.BytesIO(content)) as stream:
        while piece := stream.read(io.DEFAULT_BUFFER_SIZE):
            text += piece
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


def hash_places(texts: Iterable[str]) -> Ints:
    """Each text's place, from 0, in ascending order of the SHA-256 digests (U8, B6).

    This order owes nothing to how objects were named or listed.
    """
    digests = np.fromiter((hashlib.sha256(text.encode()).digest() for text in texts), "S32")
    places = np.empty(len(digests), np.int64)
    places[np.argsort(digests, kind="stable")] = np.arange(len(digests))
    return places
