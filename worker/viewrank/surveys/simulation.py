"""A seeded, simulated survey in the four catalogues' own layouts and quirks. It tests software, not astronomy.

One hidden `activity` of each clump drives every catalogue, so that the views share something to find.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from viewrank.arrays import Flags, Floats, Ints
from viewrank.cohort.sky import ARCSEC_PER_DEGREE, SkyIndex, rotate
from viewrank.errors import InputError
from viewrank.io.files import FolderTaken, whole_folder
from viewrank.io.raw import csv_rows
from viewrank.progress import progress
from viewrank.spec import load_spec
from viewrank.spec.protocol import Protocol

Columns = dict[str, Any]
_NAME_STEPS_PER_DEGREE = 10_000
_STRIPE_STEPS = 50_000
_NULL = -999.0
_SMALLEST_SCALE, _LARGEST_SCALE = 0.01, 100.0
_PIECES_AT_FULL_SIZE = 8
_ROWS_PER_SOURCE = 250  # about 20 visits of a dozen exposures
_VISITS, _FIRST_MJD, _DAYS_BETWEEN_VISITS = 20, 56_700, 182.6
_SOURCES_PER_BATCH = 200
_DIRTY_FLAGS = ["hh00", "dd00", "0H00", "hhPD", "DD0p", "0o00"]


@dataclass(frozen=True)
class Counts:
    clumps: int
    parents: int
    anchors: int
    light_curves: int  # anchors whose NEOWISE rows are good enough for the temporal view
    exposures: int
    positions: int  # of MALT90 records
    second_records: int  # a second velocity at a position
    positives: int
    negatives: int
    marginal: int
    ambiguous: int


def planned(scale: float, label_scale: float, neowise_scale: float) -> Counts:
    """At scale 1, the published study's size and sparsity."""
    sky = (round(count * scale) for count in (94_604, 19_328, 1_231, 761))
    molecular = (round(count * label_scale) for count in (3_246, 310, 27, 235, 14, 32))
    return Counts(*[*sky, round(1_250_385 * neowise_scale), *molecular])


def pieces(total: Counts, scale: float) -> Iterator[tuple[int, int, Counts]]:
    """A survey is made in pieces that each cover the whole sky, so that memory does not grow with its size."""
    number = ceil(_PIECES_AT_FULL_SIZE * scale)
    for piece in range(number):
        yield piece, number, Counts(*(n * (piece + 1) // number - n * piece // number for n in astuple(total)))


def simulate(
    folder: Path | None,
    default: Path,
    seed: int = 0,
    scale: float = 1,
    label_scale: float | None = None,
    neowise_scale: float | None = None,
) -> Path:
    """Writes a survey to `folder`, or else beside `default` under a name that gives its settings."""
    scales = [scale if own is None else own for own in (scale, label_scale, neowise_scale)]
    if seed < 0 or not all(_SMALLEST_SCALE <= own <= _LARGEST_SCALE for own in scales):
        raise InputError(f"the seed must be 0 or more, and each scale from {_SMALLEST_SCALE} to {_LARGEST_SCALE:g}.")
    if scales[2] < scale / 4:
        raise InputError("--neowise-scale must be at least a quarter of --scale, to give every anchor its exposures.")
    if (seed, *scales) != (0, 1, 1, 1):
        default = default.with_name("-".join([default.name, f"seed{seed}", *(f"{own:g}" for own in scales)]))
    try:
        with whole_folder(folder or default) as unfinished:
            simulate_survey(unfinished, load_spec().protocol, seed, *scales)
    except FolderTaken:
        if folder:  # a default folder is named after its settings, so it holds this same survey
            raise
    return folder or default


def simulate_survey(
    folder: Path, protocol: Protocol, seed: int, scale: float, label_scale: float, neowise_scale: float
) -> None:
    written = Counter[str]()

    def append(name: str, columns: Columns) -> None:
        table = pa.table({title: pa.array(column, from_pandas=True) for title, column in columns.items()})
        with (folder / f"{name}.csv").open("ab") as file:
            if not file.tell():
                file.write(",".join(columns).encode() + b"\n")
            file.write(csv_rows(table))
        written[name] += len(table)
        progress(f"simulating: {written['higal']:,} clumps, {written['neowise']:,} NEOWISE rows")

    for piece, number, counts in pieces(planned(scale, label_scale, neowise_scale), scale):
        random = np.random.default_rng([seed, piece])
        sky = scatter_clumps(random, counts.clumps, piece, number, protocol)
        append("higal", higal_rows(random, sky, counts, protocol))
        append("malt90", malt90_rows(random, sky, counts, piece, protocol))
        sources = place_sources(random, sky, counts)
        append("allwise", allwise_rows(random, sources, piece, protocol))
        for batch in neowise_batches(random, sky, sources, counts):
            append("neowise", batch)


@dataclass(frozen=True)
class Sky:
    """The parents come first."""

    glon: Floats
    glat: Floats
    ra: Floats
    dec: Floats
    activity: Floats


def scatter_clumps(random: np.random.Generator, size: int, piece: int, pieces: int, protocol: Protocol) -> Sky:
    """Each piece has its own slice of every 5-degree stripe, so that pieces share no name and few neighbours."""
    inner = random.random(size) < 0.75
    longitude = np.where(inner, random.normal(-8, 38, size), random.uniform(0, 360, size)) % 360
    width = _STRIPE_STEPS // pieces
    steps = longitude * _NAME_STEPS_PER_DEGREE // _STRIPE_STEPS * _STRIPE_STEPS
    steps += piece * width + random.integers(0, width, size)
    latitude = random.normal(0, 0.45, size).clip(-1.2, 1.2).round(4)
    while len(first := np.unique(steps + 1j * latitude, return_index=True)[1]) < size:
        latitude[np.setdiff1d(np.arange(size), first)] += 0.01
        latitude = latitude.round(4)
    glon = (steps + random.uniform(0, 0.4, size)) / _NAME_STEPS_PER_DEGREE
    glat = latitude + random.uniform(0, 0.4, size) / _NAME_STEPS_PER_DEGREE
    ra, dec = rotate(glon, glat, np.array(protocol.sky.icrs_to_galactic).T)
    return Sky(glon.round(6), glat.round(6), (ra % 360).round(6), dec.round(6), random.normal(size=size))


def nearby(random: np.random.Generator, longitude: Floats, latitude: Floats, arcsec: Floats) -> tuple[Floats, Floats]:
    """Positions that far away, in a random direction."""
    angle, degrees = random.uniform(0, 2 * np.pi, len(longitude)), arcsec / ARCSEC_PER_DEGREE
    east, north = degrees * np.cos(angle) / np.cos(np.radians(latitude)), degrees * np.sin(angle)
    return (longitude + east) % 360, latitude + north


def higal_rows(random: np.random.Generator, sky: Sky, counts: Counts, protocol: Protocol) -> Columns:
    size, rule = counts.clumps, protocol.catalogues.parent
    is_parent = np.arange(size) < counts.parents
    stage = np.where(is_parent, rule.evol_flag, random.integers(0, 3, size))
    near = is_parent | ((stage != rule.evol_flag) & (random.random(size) < 0.4))
    limit = rule.max_distance_kpc
    distance = np.where(near, random.uniform(0.3, limit, size), random.uniform(limit + 0.01, 15, size)).round(2)
    no_distance = ~is_parent & (random.random(size) < 0.2)
    sign = np.where(no_distance, -1, 1)  # Hi-GAL negates the sizes and masses of clumps without a distance

    surface_density = 10 ** (-0.9 + 0.3 * sky.activity + random.normal(0, 0.25, size))
    diameter = distance * 0.1 * random.lognormal(0, 0.35, size)
    temperature = (12 + 0.8 * sky.activity + random.normal(0, 1.8, size)).clip(7)
    f250 = surface_density * 80 * (temperature / 12) ** 3 * random.lognormal(0, 0.3, size)

    def flux(colour: float, power: float, missing: float) -> Floats:
        measured = (f250 * colour * (temperature / 12) ** power * random.lognormal(0, 0.2, size)).round(3)
        return np.where(random.random(size) < missing, random.choice([0.0, _NULL, np.nan], size), measured)

    columns: Columns = {
        "designation": [f"{protocol.simulated_prefix}{x:.4f}{y:+.4f}" for x, y in zip(sky.glon, sky.glat, strict=True)],
        **{axis: getattr(sky, axis) for axis in ("ra", "dec", "glon", "glat")},
        "dist": np.where(no_distance, random.choice([_NULL, np.nan], size), distance),
        "mass": sign * (3760 * surface_density * diameter**2).round(1),
        "temp": temperature.round(1),
        "surf_dens": surface_density.round(2),
        "diam": sign * diameter.round(2),
        "evol_flag": stage,
        "f160": flux(0.7, 2.5, 0.45),
        "df160": flux(0.07, 2.5, 0.02),
        "f250": flux(1.0, 0.0, 0.02),
        "df250": flux(0.08, 0.0, 0.01),
        "fsc350": flux(0.6, -0.8, 0.03),
        "fsc500": flux(0.25, -1.3, 0.2),
    }
    order = random.permutation(size)
    return {name: np.asarray(column)[order] for name, column in columns.items()}


def malt90_rows(random: np.random.Generator, sky: Sky, counts: Counts, piece: int, protocol: Protocol) -> Columns:
    rule = protocol.catalogues.molecular
    clump, labelled = _targets(random, sky, counts, protocol)
    glon, glat = nearby(random, sky.glon[clump], sky.glat[clump], random.rayleigh(7, len(clump)).clip(max=25))
    # A second velocity at a position makes its clump ambiguous.
    doubled = np.arange(labelled, min(len(clump), labelled + counts.second_records))
    position = np.concatenate([np.arange(len(clump)), doubled])
    size, activity = len(position), sky.activity[clump[position]]
    suffix = np.select([np.arange(size) >= len(clump), np.isin(position, doubled)], ["B", "A"], "S")
    columns: Columns = {
        "ID": [f"{protocol.simulated_prefix}{piece}-{number}" for number in range(size)],
        "Name": [
            f"{protocol.simulated_prefix}{glon[at]:07.3f}{glat[at]:+07.3f}_{end}"
            for at, end in zip(position, suffix, strict=True)
        ],
        "GLON": glon[position].round(4),
        "GLAT": glat[position].round(4),
    }
    for feature in protocol.features:
        if feature.rule == "line_strength":
            columns |= _line(random, feature.of[0].removeprefix("NG"), activity)

    richness = activity + random.normal(0, 0.45, size)
    rich = richness > 1.2
    order = np.argsort(-richness[:labelled])
    rich[order] = np.arange(labelled) < counts.positives
    flags = np.where(rich & (random.random((len(rule.withheld), size)) < 0.5), rule.detected, rule.not_detected)
    flags[0, rich] = rule.detected
    flags[-1, order[counts.positives : counts.positives + counts.marginal]] = "M"
    return columns | dict(zip(rule.withheld, flags, strict=True))


def _targets(random: np.random.Generator, sky: Sky, counts: Counts, protocol: Protocol) -> tuple[Ints, int]:
    """The clumps observed: parents that will be unambiguous (and how many), ambiguous parents, then other clumps."""
    in_survey = (sky.glon >= 300) & (sky.glon < 357) | (sky.glon >= 3) & (sky.glon < 20)
    reach = 2 * protocol.catalogues.molecular.radius_arcsec
    neighbours = SkyIndex(sky.glon, sky.glat, reach, protocol.sky).pairs(sky.glon, sky.glat)
    eligible = np.flatnonzero(in_survey & (np.bincount(neighbours.point, minlength=len(in_survey)) == 1))
    brightest = eligible[np.argsort(-(sky.activity[eligible] + random.normal(0, 2.0, len(eligible))))]
    labelled = counts.positives + counts.negatives + counts.marginal
    parents = random.permutation(brightest[brightest < counts.parents][: labelled + counts.ambiguous])
    others = brightest[brightest >= counts.parents][: max(0, counts.positions - len(parents))]
    return np.concatenate([parents, others]), min(labelled, len(parents))


def _line(random: np.random.Generator, line: str, activity: Floats) -> Columns:
    size = len(activity)
    area, error = np.exp(0.55 * activity + random.normal(0.3, 0.4, size)), random.uniform(0.15, 0.3, size)
    width = np.exp(0.9 + 0.15 * activity + random.normal(0, 0.25, size))
    fitted = area > 3.5 * error
    return {
        f"NG{line}": np.where(fitted, random.choice(["1.0", "2.0", "3.0"], size), "-1.0"),
        f"II{line}": np.where(fitted, area.round(2), 0.0),  # no fit is written as zeros
        f"e_II{line}": np.where(fitted, error.round(2), 0.0),
        f"FWHM{line}": np.where(fitted, np.where(random.random(size) < 0.03, np.nan, width.round(2)), 0.0),
    }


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
