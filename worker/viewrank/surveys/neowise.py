"""NEOWISE: streams the exposures, and keeps the good, distinct ones near an anchor (A4, A5)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.arrays import Flags, Floats, Ints, count
from viewrank.cohort.sky import SkyIndex
from viewrank.errors import InputError
from viewrank.io.cells import Rows
from viewrank.io.reader import Catalogue
from viewrank.progress import progress
from viewrank.spec.protocol import Protocol
from viewrank.surveys.anchors import AnchorPositions
from viewrank.surveys.wise_flags import WiseFlags

_IDENTITY = ("mjd", "ra", "dec", "w2mpro", "w2sigmpro")
_TESTS = ("mjd", "w2mpro", "w2sigmpro", "w2snr", "qual_frame", "nb", "cc_flags")


@dataclass(frozen=True)
class Exposures:
    """The retained rows, by anchor position and then time."""

    anchor: Ints
    mjd: Floats
    magnitude: Floats
    error: Floats
    near: Ints  # for each anchor position, its rows before the screen
    counts: Counter[str]
    failed: dict[str, int]


def read_exposures(neowise: Catalogue, anchors: AnchorPositions, protocol: Protocol) -> Exposures:
    radius = protocol.catalogues.temporal.radius_arcsec
    index, screen = SkyIndex(anchors.ra, anchors.dec, radius, protocol.sky), _Screen(neowise, protocol)
    near, counts = np.zeros(len(anchors.ra), np.int64), Counter[str]()
    owners, photometry, spellings = [np.empty(0, np.int64)], [np.empty((3, 0))], []
    for batch in neowise.stream():
        progress(f"NEOWISE: {counts['rows']:,} rows read")
        ra, dec = batch.position("ra", "dec")
        pairs = index.pairs(ra, dec)
        counts.update(rows=len(batch), no_position=count(np.isnan(ra + dec)))
        if not len(pairs.point):
            continue
        belonging, row_of_pair = np.unique(pairs.point, return_inverse=True)
        rows = batch.take(belonging)
        passed, values = screen.apply(rows)
        counts.update(near_anchor=len(rows), passed=count(passed))
        np.add.at(near, pairs.target, 1)
        kept = passed[row_of_pair]
        owners.append(pairs.target[kept])
        photometry.append(values[:, row_of_pair[kept]])
        spellings.append(pc.binary_join_element_wise(*map(rows.spelling, _IDENTITY), ",").take(row_of_pair[kept]))
    screen.flags.finish()
    if len(near) and counts["rows"] > counts["no_position"] and not counts["near_anchor"]:
        raise InputError(
            f'{neowise}: none of its {counts["rows"]:,} rows is within {radius:g}" of an AllWISE anchor. '
            "Check that `ra` and `dec` are the detections' ICRS degrees, or give a header alone to leave the view out."
        )
    anchor, table = np.concatenate(owners), np.concatenate(photometry, axis=1)
    del owners, photometry
    retained = _distinct_in_time_order(anchor, table, pa.chunked_array(spellings, pa.string()))
    del spellings
    counts.update(duplicates=len(anchor) - len(retained), retained=len(retained))
    mjd, magnitude, error = table[:, retained]
    return Exposures(anchor[retained], mjd, magnitude, error, near, counts, screen.failed)


class _Screen:
    def __init__(self, neowise: Catalogue, protocol: Protocol) -> None:
        self._rule = protocol.catalogues.temporal
        self._band = protocol.catalogues.anchor.bands.index(self._rule.band)
        self.flags, self.failed = WiseFlags(neowise), dict.fromkeys(_TESTS, 0)

    def apply(self, rows: Rows) -> tuple[Flags, Floats]:
        """Which rows pass, and every row's time, magnitude and error. A NaN fails any comparison."""
        mjd, magnitude, error = map(rows.numbers, ("mjd", "w2mpro", "w2sigmpro"))
        passes = {
            "mjd": ~np.isnan(mjd),
            "w2mpro": ~np.isnan(magnitude),
            "w2sigmpro": error > 0,
            "w2snr": rows.numbers("w2snr") >= self._rule.min_snr,
            "qual_frame": rows.numbers("qual_frame") > 0,
            "nb": rows.numbers("nb") == 1,
            "cc_flags": self.flags.clean(rows, self._band),
        }
        for test, passed in passes.items():
            self.failed[test] += count(~passed)
        return np.all(list(passes.values()), axis=0), np.array([mjd, magnitude, error])


def _distinct_in_time_order(anchor: Ints, table: Floats, spellings: pa.ChunkedArray) -> Ints:
    """Only rows that share an anchor and a time can be duplicates, so only their text is compared."""
    order = np.argsort(table[0])
    order = order[np.argsort(anchor[order].astype(np.min_scalar_type(anchor.max(initial=0))), kind="stable")]
    same_time = (np.diff(anchor[order]) == 0) & (np.diff(table[0, order]) == 0)
    slots = np.union1d(np.flatnonzero(same_time), np.flatnonzero(same_time) + 1)
    is_suspect = np.zeros(len(order), bool)
    is_suspect[order[slots]] = True
    suspects = np.flatnonzero(is_suspect)
    text = pc.dictionary_encode(spellings.filter(is_suspect).combine_chunks()).indices.to_numpy()
    # Their values settle their order too, so that no sum depends on the order of the file.
    settled = np.lexsort((text, *table[::-1, suspects], anchor[suspects]))
    order[slots] = suspects[settled]
    repeats = (np.diff(text[settled]) == 0) & (np.diff(anchor[order[slots]]) == 0)
    return np.delete(order, slots[1:][repeats])
