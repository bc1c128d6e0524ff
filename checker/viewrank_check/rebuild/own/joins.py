"""The pairs of a join, by position or by key, and the links that they make (J1 to J5). The join is streamed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from ...errors import InputError
from ...reading.cells import Bools, Cells, Floats, Ints, Texts
from ...reading.files import InputTable, gather
from ...spec.own_keys import Join
from ...spec.protocol import Sky
from ..cohort import count
from ..sky import (
    ARCSEC_PER_DEGREE,
    chord,
    degrees_between,
    distinct_positions,
    neighbours_together,
    reduce_longitude,
    unit_vectors,
)
from ..splits import Link

FREE_PAIRS, PAIRS_PER_PARENT = 1_000_000, 20


@dataclass(frozen=True)
class Match:
    """One join's pairs, in order of parent and then of row."""

    parent: Ints
    row: Ints
    used: Bools
    ledger: dict[str, NDArray[Any]]  # `counterpart`, `longitude`, `latitude` and `separation_arcsec`
    counterparts: Link  # the parents that have one, and which
    rows: int
    skipped: int

    def matched(self, parents: int) -> Bools:
        return np.bincount(self.parent, minlength=parents) > 0


def join_by_position(file: InputTable, join: Join, directions: Floats, sky: Sky) -> Match:
    """`directions` are the parents' unit vectors in the join's frame."""
    search = _Search(join, directions, sky)
    pairs = gather(file.blocks([*join.coordinates.values(), *filter(None, [join.id])]), search.pairs)
    order = np.lexsort((pairs["row"], pairs["parent"]))
    pairs = {name: values[order] for name, values in pairs.items()}
    parent, row = pairs.pop("parent"), pairs.pop("row")
    longitude, latitude = reduce_longitude(pairs["longitude"]), pairs["latitude"]
    matched, which, chosen = _choose(parent, pairs["separation_arcsec"], longitude, latitude, sky)
    used = (longitude == longitude[chosen][which]) & (latitude == latitude[chosen][which])
    counterparts = matched, distinct_positions(longitude[chosen], latitude[chosen])[2]
    return Match(parent, row, used, pairs, counterparts, search.rows, search.skipped)


def join_by_key(file: InputTable, key: str, keys: Texts, place: Ints) -> Match:
    """`keys` are distinct, and `place` is each parent's among them, or -1 for one that pairs with nothing."""
    held = np.unique(place[place >= 0])
    wanted = dict(zip(keys[held].tolist(), held.tolist(), strict=True))
    row_of_key = np.zeros(len(keys) + 1, dtype=np.int64)  # 0 is no row, and the last is for the place -1
    rows = skipped = 0
    for cells in file.blocks([key]):
        texts = cells.keys(key)
        rows, skipped = rows + len(cells), skipped + texts.null_count
        for number, text in zip(cells.rows.tolist(), texts.to_pylist(), strict=True):
            if (at := wanted.get(text)) is not None:
                if row_of_key[at]:
                    raise InputError("J3", f"{cells.file}, row {number}: a parent's key, {text!r}, is repeated")
                row_of_key[at] = number
    parent = np.flatnonzero(row_of_key[place])
    row, nulls = row_of_key[place[parent]], np.full(len(parent), np.nan)
    ledger = {"counterpart": keys[place[parent]], "longitude": nulls, "latitude": nulls, "separation_arcsec": nulls}
    return Match(parent, row, np.ones(len(parent), dtype=bool), ledger, (parent, row), rows, skipped)


def statistics(match: Match, by_position: bool) -> dict[str, Any]:
    """The counts of J8."""
    _, counterpart = match.counterparts
    _, first_used = np.unique(match.parent[match.used], return_index=True)
    separations = match.ledger["separation_arcsec"][match.used][first_used]
    _, sharers = np.unique(counterpart, return_counts=True)
    return {
        "rows": match.rows,
        "skipped": match.skipped,
        "pairs": len(match.parent),
        "matched": len(counterpart),
        "with_rivals": count(np.bincount(match.parent) > 1),
        "sharing": int(sharers[sharers > 1].sum()),
        "median_separation_arcsec": float(np.median(separations)) if by_position else None,
    }


class _Search:
    """J1, a block at a time, by a k-d tree of the parents' unit vectors. These have no seam and no pole."""

    def __init__(self, join: Join, directions: Floats, sky: Sky) -> None:
        assert join.radius_arcsec is not None
        self.join = join
        order = neighbours_together(directions)
        self.placed = order[~np.isnan(directions[order]).any(axis=1)]
        self.tree = cKDTree(directions[self.placed])
        self.reach = chord((join.radius_arcsec + sky.slack_arcsec) / ARCSEC_PER_DEGREE)
        self.room = FREE_PAIRS + PAIRS_PER_PARENT * len(directions)
        self.rows = self.skipped = 0

    def pairs(self, cells: Cells) -> dict[str, NDArray[Any]]:
        longitude, latitude = cells.position(*self.join.coordinates.values())
        placed = np.flatnonzero(~np.isnan(longitude + latitude))
        self.rows += len(cells)
        self.skipped += len(cells) - len(placed)
        points = unit_vectors(longitude[placed], latitude[placed])
        neighbours = self.tree.query_ball_point(points, self.reach, return_length=True)
        self.room -= int(neighbours.sum())  # counted first, so that too many are never listed
        if self.room < 0:
            raise InputError("J1", f"{cells.file} has too many pairs")
        near = np.flatnonzero(neighbours)
        found = cKDTree(points[near]).sparse_distance_matrix(self.tree, self.reach, output_type="ndarray")
        point, parent = near[found["i"]], found["j"]
        at = placed[point]
        names = np.full(len(at), None)
        if self.join.id is not None:
            names = cells.take(at).keys(self.join.id).to_numpy(zero_copy_only=False)
        return {
            "parent": self.placed[parent],
            "row": cells.rows[at],
            "counterpart": names,
            "longitude": longitude[at],
            "latitude": latitude[at],
            "separation_arcsec": degrees_between(points[point], self.tree.data[parent]) * ARCSEC_PER_DEGREE,
        }


def _choose(parent: Ints, arcsec: Floats, longitude: Floats, latitude: Floats, sky: Sky) -> tuple[Ints, Ints, Ints]:
    """J2: the matched parents, each pair's place among them, and for each of them the pair of its counterpart."""
    matched, start, which = np.unique(parent, return_index=True, return_inverse=True)
    least = np.minimum.reduceat(arcsec, start)
    tied = arcsec <= least[which] + sky.slack_arcsec
    return matched, which, np.lexsort((latitude, longitude, ~tied, parent))[start]
