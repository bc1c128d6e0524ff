"""Simulated Hi-GAL clumps. One hidden `activity` drives every survey, so that the views share something to find."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viewrank.arrays import Floats
from viewrank.cohort.sky import ARCSEC_PER_DEGREE, rotate
from viewrank.spec.protocol import Protocol
from viewrank.surveys.simulation.plan import Counts

Columns = dict[str, Any]
_NAME_STEPS_PER_DEGREE = 10_000
_STRIPE_STEPS = 50_000
_NULL = -999.0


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
    return (longitude + degrees * np.cos(angle) / np.cos(np.radians(latitude))) % 360, latitude + degrees * np.sin(
        angle
    )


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
