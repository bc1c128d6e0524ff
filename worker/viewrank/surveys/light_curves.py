"""From retained exposures to visits, and from supported visits to four statistics (A6, A9)."""

from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Flags, Floats, Ints
from viewrank.spec.protocol import TemporalRule
from viewrank.surveys.neowise import Exposures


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
