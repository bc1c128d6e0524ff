"""Visits (A6), and the statistics of each anchor position's light curve (A9)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..reading.cells import Bools, Floats, Ints, Texts
from ..spec.protocol import Temporal
from .exposures import Exposures


@dataclass(frozen=True)
class Visits:
    position: Ints
    rows: Ints
    mjd: Floats
    magnitude: Floats
    variance: Floats
    supported: Bools


@dataclass(frozen=True)
class LightCurves:
    """One for each anchor position."""

    visits: Visits
    retained: Ints
    supported_visits: Ints
    span_days: Floats
    supported: Bools
    statistics: dict[str, Floats]


def make_light_curves(exposures: Exposures, rules: Temporal) -> LightCurves:
    positions = len(exposures.belonging)
    visits = _visits(exposures, rules)
    supported_visits = np.bincount(visits.position[visits.supported], minlength=positions)
    span = _extent(exposures.mjd, exposures.position, positions)
    return LightCurves(
        visits=visits,
        retained=np.bincount(exposures.position, minlength=positions),
        supported_visits=supported_visits,
        span_days=span,
        supported=(supported_visits >= rules.min_visits) & (span >= rules.min_span_days),
        statistics=_statistics(visits, supported_visits, rules),
    )


def _visits(exposures: Exposures, rules: Temporal) -> Visits:
    new_position = np.diff(exposures.position, prepend=-1) != 0
    starts = np.flatnonzero(new_position | (np.diff(exposures.mjd, prepend=np.nan) > rules.visit_gap_days))
    rows = np.diff(starts, append=len(exposures.mjd))
    weight = 1 / exposures.error**2
    total = np.add.reduceat(weight, starts)
    return Visits(
        position=exposures.position[starts],
        rows=rows,
        mjd=np.add.reduceat(weight * exposures.mjd, starts) / total,
        magnitude=np.add.reduceat(weight * exposures.magnitude, starts) / total,
        variance=1 / total + rules.error_floor_mag**2,
        supported=rows >= rules.min_visit_rows,
    )


def _statistics(visits: Visits, supported_visits: Ints, rules: Temporal) -> dict[str, Floats]:
    used, positions = visits.supported, len(supported_visits)
    position, magnitude, mjd = visits.position[used], visits.magnitude[used], visits.mjd[used]

    def weighted_sum(values: Floats | float) -> Floats:
        return np.bincount(position, values / visits.variance[used], positions).astype(np.float64)

    mean = weighted_sum(magnitude) / weighted_sum(1)
    residual = magnitude - mean[position]
    elapsed = mjd - (weighted_sum(mjd) / weighted_sum(1))[position]
    return {
        "mean": mean,
        "scatter": np.log1p(weighted_sum(residual**2) / (supported_visits - 1)),
        "range": _extent(magnitude, position, positions),
        "slope": weighted_sum(elapsed * residual) / weighted_sum(elapsed**2) * rules.days_per_year,
    }


def _extent(values: Floats, position: Ints, positions: int) -> Floats:
    """The largest value of each position less its smallest, or NaN. Positions are in order."""
    starts = np.flatnonzero(np.diff(position, prepend=-1))
    extent = np.full(positions, np.nan)
    extent[position[starts]] = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
    return extent


def visit_ledger(visits: Visits, position_of_parent: Ints, designations: Texts) -> dict[str, NDArray[Any]]:
    """A position's visits, once for each parent that is anchored there."""
    first = np.searchsorted(visits.position, position_of_parent, side="left")
    counts = np.searchsorted(visits.position, position_of_parent, side="right") - first
    parent = np.repeat(np.arange(len(designations)), counts)
    number = np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]
    visit = first[parent] + number
    return {
        "designation": designations[parent],
        "visit": number,
        "rows": visits.rows[visit],
        "mjd": visits.mjd[visit],
        "magnitude": visits.magnitude[visit],
        "variance": visits.variance[visit],
        "supported": visits.supported[visit],
    }
