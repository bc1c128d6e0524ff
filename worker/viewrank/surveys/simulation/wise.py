"""Simulated AllWISE sources and NEOWISE exposures, under IRSA's column names."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Flags, Floats, Ints
from viewrank.spec.protocol import Protocol
from viewrank.surveys.simulation.clumps import Columns, Sky, nearby
from viewrank.surveys.simulation.plan import Counts

_ROWS_PER_SOURCE = 250  # about 20 visits of a dozen exposures
_VISITS, _FIRST_MJD, _DAYS_BETWEEN_VISITS = 20, 56_700, 182.6
_SOURCES_PER_BATCH = 200
_DIRTY_FLAGS = ["hh00", "dd00", "0H00", "hhPD", "DD0p", "0o00"]


@dataclass(frozen=True)
class Sources:
    """Each is near a parent. The first are its anchors; the others are too far away."""

    parent: Ints
    ra: Floats
    dec: Floats
    w2: Floats
    activity: Floats
    clean: Flags


def place_sources(random: np.random.Generator, sky: Sky, counts: Counts) -> Sources:
    size = min(counts.parents, 3 * counts.anchors)
    parent = np.argsort(-(sky.activity[: counts.parents] + random.normal(0, 3.0, counts.parents)))[:size]
    parent[: counts.anchors] = random.permutation(parent[: counts.anchors])
    offset = np.where(np.arange(size) < counts.anchors, random.uniform(0, 2.9, size), random.uniform(3.5, 10, size))
    ra, dec = nearby(random, sky.ra[parent], sky.dec[parent], offset)
    w2 = 11.5 - 0.4 * sky.activity[parent] + random.normal(0, 1.1, size)
    return Sources(parent, ra.round(7), dec.round(7), w2, sky.activity[parent], np.arange(size) < counts.light_curves)


def allwise_rows(random: np.random.Generator, sources: Sources, piece: int, protocol: Protocol) -> Columns:
    size = len(sources.parent)
    names = [f"{protocol.simulated_prefix}J{piece}-{number}" for number in range(size)]
    columns: Columns = {"designation": names, "ra": sources.ra, "dec": sources.dec}
    for band, colour, limit in (("w1", -0.7, 16.5), ("w2", 0.0, 15.5), ("w3", 1.8, 11.3), ("w4", 4.0, 8.5)):
        magnitude = sources.w2 - colour * (1 + 0.2 * sources.activity + random.normal(0, 0.3, size))
        snr = (2 * 10 ** (0.4 * (limit - magnitude))).clip(max=50) * random.lognormal(0, 0.2, size)
        columns |= {f"{band}mpro": magnitude.round(3), f"{band}snr": snr.round(1)}
    return columns | {
        "cc_flags": np.where(sources.clean | (random.random(size) < 0.3), "0000", random.choice(_DIRTY_FLAGS, size)),
        "ext_flg": np.where(random.random(size) < 0.1, "1.0", "0.0"),
    }


def neowise_batches(random: np.random.Generator, sky: Sky, sources: Sources, counts: Counts) -> Iterator[Columns]:
    """Each anchor's exposures, then those of field stars that no anchor is near."""
    left, start = counts.exposures, 0
    while left > 0 and counts.parents:
        number = start + np.arange(_SOURCES_PER_BATCH)
        anchored = number[number < counts.anchors]
        field = random.integers(0, counts.parents, len(number) - len(anchored))
        ra, dec = nearby(random, sky.ra[field], sky.dec[field], random.uniform(8, 12, len(field)))
        stars = Sources(
            parent=np.concatenate([sources.parent[anchored], field]),
            ra=np.concatenate([sources.ra[anchored], ra]),
            dec=np.concatenate([sources.dec[anchored], dec]),
            w2=np.concatenate([sources.w2[anchored], random.normal(12.5, 1.0, len(field))]),
            activity=np.concatenate([sources.activity[anchored], np.zeros(len(field))]),
            clean=np.concatenate([sources.clean[anchored], np.ones(len(field), bool)]),
        )
        size = min(left, _SOURCES_PER_BATCH * _ROWS_PER_SOURCE)
        yield _exposures(random, sky, stars, size)
        left, start = left - size, start + _SOURCES_PER_BATCH


def _exposures(random: np.random.Generator, sky: Sky, stars: Sources, size: int) -> Columns:
    star, visit = np.arange(size) // _ROWS_PER_SOURCE, random.integers(0, _VISITS, size)  # not in time order
    season = random.uniform(0, _DAYS_BETWEEN_VISITS, len(stars.ra))
    swings = random.normal(size=(len(stars.ra), _VISITS)) * 0.04 * np.exp(0.6 * stars.activity)[:, None]
    error = (0.02 + 0.03 * 10 ** (0.3 * (stars.w2[star] - 12))) * random.lognormal(0, 0.25, size)
    undetected = np.where(random.random(size) < 0.03, np.nan, 0.0)
    ra, dec = nearby(random, stars.ra[star], stars.dec[star], random.rayleigh(0.55, size))
    flagged = ~stars.clean[star] & (visit > 1) | (random.random(size) < 0.05)
    target = stars.parent[star]
    columns = {
        "tid": target,
        "t_ra": sky.ra[target],
        "t_dec": sky.dec[target],
        "ra": ra.round(7),
        "dec": dec.round(7),
        "mjd": (_FIRST_MJD + season[star] + visit * _DAYS_BETWEEN_VISITS + random.uniform(0, 1.5, size)).round(8),
        "w2mpro": (stars.w2[star] + swings[star, visit] + error * random.normal(size=size)).round(3) + undetected,
        "w2sigmpro": error.round(3) + undetected,
        "w2snr": (1.0857 / error).round(1) + undetected,
        "qual_frame": random.choice([0, 5, 10], size, p=[0.04, 0.16, 0.8]),
        "nb": np.where(random.random(size) < 0.05, 2, 1),
        "cc_flags": np.where(flagged, random.choice(_DIRTY_FLAGS, size), "0000"),
    }
    # Overlapping queries return some rows twice.
    rows = np.arange(size) - ((random.random(size) < 0.01) & (np.arange(size) > 0))
    return {name: column[rows] for name, column in columns.items()}
