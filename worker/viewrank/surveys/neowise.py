"""NEOWISE: from the exposures near an anchor to visits, and from visits to four statistics (A4 to A6, A9)."""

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
from viewrank.spec.protocol import Protocol, TemporalRule
from viewrank.surveys.allwise import AnchorPositions, WiseFlags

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


@dataclass(frozen=True)
class Visits:
    """By anchor position and then time."""

    anchor: Ints
    rows: Ints
    mjd: Floats
    magnitude: Floats
    variance: Floats
    supported: Flags


@dataclass(frozen=True)
class LightCurves:
    """One entry for each anchor position, but for `visits`."""

    visits: Visits
    near: Ints
    retained: Ints
    span_days: Floats
    supported_visits: Ints
    supported: Flags
    statistics: dict[str, Floats]  # NaN where the curve is not supported


def light_curves(exposures: Exposures, rule: TemporalRule) -> LightCurves:
    anchors = len(exposures.near)
    with np.errstate(all="ignore"):  # an absurd error overflows its weight, and that feature is then missing
        visits = _visits(exposures, rule)
        span = _range(exposures.anchor, exposures.mjd, anchors)
        supported_visits = np.bincount(visits.anchor[visits.supported], minlength=anchors)
        supported = (supported_visits >= rule.min_visits) & (span >= rule.min_span_days)
        statistics = _statistics(visits, visits.supported & supported[visits.anchor], anchors, rule)
    retained = np.bincount(exposures.anchor, minlength=anchors)
    return LightCurves(visits, exposures.near, retained, span, supported_visits, supported, statistics)


def _visits(exposures: Exposures, rule: TemporalRule) -> Visits:
    new_anchor = np.diff(exposures.anchor, prepend=-1) != 0
    starts = np.flatnonzero(new_anchor | (np.diff(exposures.mjd, prepend=0.0) > rule.visit_gap_days))
    rows, weight = np.diff(starts, append=len(exposures.mjd)), exposures.error**-2
    total = np.add.reduceat(weight, starts)
    return Visits(
        anchor=exposures.anchor[starts],
        rows=rows,
        mjd=np.add.reduceat(weight * exposures.mjd, starts) / total,
        magnitude=np.add.reduceat(weight * exposures.magnitude, starts) / total,
        variance=1 / total + rule.error_floor_mag**2,
        supported=rows >= rule.min_visit_rows,
    )


def _statistics(visits: Visits, used: Flags, anchors: int, rule: TemporalRule) -> dict[str, Floats]:
    anchor, weight, magnitude = visits.anchor[used], 1 / visits.variance[used], visits.magnitude[used]

    def weighted_sum(values: Floats | float) -> Floats:
        return np.bincount(anchor, weight * values, minlength=anchors).astype(float)

    mean = weighted_sum(magnitude) / weighted_sum(1.0)
    residual = magnitude - mean[anchor]
    time = visits.mjd[used] - (weighted_sum(visits.mjd[used]) / weighted_sum(1.0))[anchor]
    freedom = np.where(np.isnan(mean), np.nan, np.bincount(anchor, minlength=anchors) - 1)
    return {
        "mean": mean,
        "scatter": np.log1p(weighted_sum(residual**2) / freedom),
        "range": _range(anchor, magnitude, anchors),
        "slope": weighted_sum(time * residual) / weighted_sum(time**2) * rule.days_per_year,
    }


def _range(anchor: Ints, values: Floats, anchors: int) -> Floats:
    starts, ranges = np.flatnonzero(np.diff(anchor, prepend=-1)), np.full(anchors, np.nan)
    ranges[anchor[starts]] = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
    return ranges
