"""Pairs parents with the rows of another catalogue, by position or by key, streaming that catalogue (J1 to J8)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.arrays import Flags, Floats, Ints, count
from viewrank.cohort.records import JoinSummary
from viewrank.cohort.sky import ARCSEC_PER_DEGREE, SkyIndex, at_nearest, distinct_positions, rotate, runs
from viewrank.errors import InputError
from viewrank.io.cells import concatenated
from viewrank.io.reader import Catalogue
from viewrank.progress import progress
from viewrank.spec.protocol import Sky
from viewrank.spec.table_study import Join
from viewrank.study.splits import Links, on_circle

_MOST_PAIRS, _MORE_FOR_EACH_PARENT = 1_000_000, 20
_LONG_ROWS = 1_000_000
_KEYS_AT_ONCE = 2**18
_FINER_ORDERS, _DEEPEST_ORDER = 3, 29
_CELL_REACH_DEG = 64  # over 2**order: more than the furthest that a HEALPix cell reaches from its centre
_PARTITIONS_AT_ONCE = 2048


@dataclass(frozen=True)
class Match:
    """Every pair of a parent and a row, by parent and then row."""

    parent: Ints
    numbered: Ints
    used: Flags
    names: pa.Array
    places: Floats | None  # the row's longitude, its latitude and the separation; None by key
    rows: int
    skipped: int

    @property
    def links(self) -> Links:
        """Each parent that has a counterpart, and a number for that counterpart."""
        first = self._first_used()
        if self.places is None:
            return self.parent[first], np.unique(self.numbered[first], return_inverse=True)[1]
        return self.parent[first], distinct_positions(on_circle(self.places[0, first]), self.places[1, first])[2]

    def summary(self, name: str, for_label: bool) -> JoinSummary:
        matched, counterpart = self.links
        return JoinSummary(
            name=name,
            by="key" if self.places is None else "position",
            for_label=for_label,
            rows=self.rows,
            skipped=self.skipped,
            pairs=len(self.parent),
            matched=len(matched),
            with_rivals=count(np.bincount(self.parent) > 1),
            sharing=count(np.bincount(counterpart)[counterpart] > 1),
            median_separation_arcsec=None
            if self.places is None
            else float(np.median(self.places[2, self._first_used()])),
        )

    def ledger(self, ids: pa.Array) -> pa.Table:
        places = np.full((3, len(self.parent)), np.nan) if self.places is None else self.places
        titles = ("longitude", "latitude", "separation_arcsec")
        return pa.table(
            {"designation": ids.take(self.parent), "row": self.numbered, "counterpart": self.names}
            | {title: pa.array(values, mask=np.isnan(values)) for title, values in zip(titles, places, strict=True)}
            | {"used": self.used}
        )

    def _first_used(self) -> Ints:
        used = np.flatnonzero(self.used)
        return used[np.diff(self.parent[used], prepend=-1) > 0]


def positions_for(join: Join, given: Mapping[str, Floats], sky: Sky) -> tuple[Floats, Floats]:
    """The parents' positions in the join's frame; NaN for a parent that has none."""
    nowhere, matrix = np.full(len(next(iter(given.values()))), np.nan), np.array(sky.icrs_to_galactic)
    icrs, galactic = ([given.get(axis, nowhere) for axis in pair] for pair in (("ra", "dec"), ("glon", "glat")))
    own, other, turn = (icrs, galactic, matrix.T) if join.ra else (galactic, icrs, matrix)
    position, lacking = np.array(own), np.isnan(own[0] + own[1])
    position[:, lacking] = rotate(other[0][lacking], other[1][lacking], turn)
    return position[0], position[1]


def match_by_position(name: str, join: Join, catalogue: Catalogue, given: Mapping[str, Floats], sky: Sky) -> Match:
    assert join.radius_arcsec
    position = positions_for(join, given, sky)
    room = _MOST_PAIRS + _MORE_FOR_EACH_PARENT * len(position[0])

    def watch(rows: int, pairs: int) -> None:
        _say_progress(name, rows)
        if pairs > room:
            raise InputError(
                f'{catalogue}: over {room:,} pairs lie within {join.radius_arcsec:g}" of the {len(position[0]):,} '
                f"rows, so the nearest would be a matter of chance. Lower `radius_arcsec` under [join.{name}]."
            )

    return match_near(position, join.radius_arcsec, catalogue, list(join.coordinates.values()), sky, join.id, watch)


def match_near(
    position: tuple[Floats, Floats],
    radius_arcsec: float,
    catalogue: Catalogue,
    axes: Sequence[str],
    sky: Sky,
    named_by: str | None = None,
    watch: Callable[[int, int], None] = lambda *_: None,
) -> Match:
    """`axes` are the catalogue's coordinates. `watch` is told the rows read and the pairs found so far."""
    placed = np.flatnonzero(~np.isnan(position[0] + position[1]))
    index = SkyIndex(position[0][placed], position[1][placed], radius_arcsec, sky)
    found, names, total, skipped, paired = [np.empty((5, 0))], [], 0, 0, 0
    for rows in catalogue.stream([*axes, named_by] if named_by else axes):
        x, y = rows.position(*axes)
        total, skipped = total + len(rows), skipped + count(np.isnan(x + y))
        for pairs in index.pieces(x, y):
            watch(total, paired := paired + len(pairs.point))
            if len(at := pairs.point):
                found.append(np.array([placed[pairs.target], rows.numbered[at], x[at], y[at], pairs.separation]))
                names.append(rows.take(at, [named_by]).keys(named_by) if named_by else pa.nulls(len(at), pa.string()))
    table = np.concatenate(found, axis=1)
    order = np.argsort(table[0], kind="stable")
    (parent, numbered), places = table[:2, order].astype(np.int64), table[2:, order]
    used = at_nearest(parent, on_circle(places[0]), places[1], places[2], sky)
    return Match(parent, numbered, used, concatenated(names).take(order), places, total, skipped)


def match_by_key(name: str, join: Join, catalogue: Catalogue, keys: pa.Array, key_of: Ints) -> Match:
    """`keys` are the parents' distinct keys, and `key_of` says which each has, or -1."""
    assert join.key
    places, numbers, total, skipped = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0, 0
    for cells in _keys_in_bulk(catalogue, join.key, max(_KEYS_AT_ONCE, len(keys))):
        _say_progress(name, total)
        place = pc.index_in(cells, keys).fill_null(-1).to_numpy()
        at = np.flatnonzero(place >= 0)
        places.append(place[at])
        numbers.append(total + 1 + at)
        total, skipped = total + len(cells), skipped + cells.null_count
        if sum(map(len, places)) > len(keys):  # one must repeat, so read no further
            break
    place, numbered = np.concatenate(places), np.concatenate(numbers)
    if len(repeated := np.flatnonzero(np.bincount(place) > 1)):
        key, rows = keys[repeated[0]].as_py(), numbered[place == repeated[0]][:2].tolist()
        raise InputError(
            f"{catalogue}, column `{join.key}`: the key {key!r} is repeated, in {catalogue.place(*rows)}. "
            f"Keep one row for each key or, if that means no key, list it in `missing_keys` under [join.{name}]."
        )
    row_of = np.zeros(len(keys) + 1, np.int64)  # the last is for parents with no key
    row_of[place] = numbered
    parent = np.flatnonzero(row_of[key_of])
    own = key_of[parent]
    return Match(parent, row_of[own], np.ones(len(parent), bool), keys.take(own), None, total, skipped)


def near_partitions(cells: Sequence[tuple[int, int]], join: Join, given: Mapping[str, Floats], sky: Sky) -> Flags:
    """Which HATS partitions, each an order and a nested pixel, may hold a counterpart (J6)."""
    from astropy_healpix import healpix_to_lonlat  # slow to load, and the frozen study has no use for it

    assert join.radius_arcsec
    ra, dec = positions_for(join, given, sky)
    near = np.array([order > _DEEPEST_ORDER - _FINER_ORDERS or pixel >= 12 * 4**order for order, pixel in cells])
    valid, within = np.flatnonzero(~near).tolist(), 4**_FINER_ORDERS
    for order in {cells[at][0] for at in valid}:
        level = np.array([at for at in valid if cells[at][0] == order])
        radius = join.radius_arcsec + _CELL_REACH_DEG / 2 ** (order + _FINER_ORDERS) * ARCSEC_PER_DEGREE
        for some in np.array_split(level, 1 + len(level) // _PARTITIONS_AT_ONCE):
            which, finer = runs(np.array([cells[at][1] for at in some.tolist()]) * within, np.full(len(some), within))
            centres = healpix_to_lonlat(finer, 2 ** (order + _FINER_ORDERS), order="nested")
            for pairs in SkyIndex(centres[0].deg, centres[1].deg, radius, sky).pieces(ra, dec):
                near[some[which[pairs.target]]] = True
    return near


def _keys_in_bulk(catalogue: Catalogue, column: str, rows_at_once: int) -> Iterator[pa.Array]:
    """Each look-up hashes all the parents' keys anew, so it should be given at least as many rows."""
    held, size = [], 0
    for rows in catalogue.stream([column]):
        held.append(rows.keys(column))
        if (size := size + len(rows)) >= rows_at_once:
            yield concatenated(held)
            held, size = [], 0
    yield concatenated(held)


def _say_progress(name: str, rows: int) -> None:
    if rows >= _LONG_ROWS:
        progress(f"{name}: {rows:,} rows read")
