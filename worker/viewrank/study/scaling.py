"""Robust scaling, learnt from training rows alone (C4)."""

from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Floats
from viewrank.spec.protocol import ScalingRule


@dataclass(frozen=True)
class Scaling:
    median: Floats
    scale: Floats


def fit_scaling(training: Floats, rule: ScalingRule) -> Scaling:
    low, median, high = np.array([quartiles(column) for column in training.T]).T
    return Scaling(median, np.where(high - low < rule.min_spread, 1.0, high - low))


def standardise(features: Floats, scaling: Scaling, rule: ScalingRule) -> Floats:
    """Overwrites `features` with clipped standard scores, and 0 for what is missing."""
    with np.errstate(over="ignore"):  # an overflow is clipped like any other outlier
        z = np.subtract(features, scaling.median, out=features)
        z /= scaling.scale
    z.clip(-rule.clip, rule.clip, out=z)
    z[np.isnan(z)] = 0.0
    return z


def quartiles(column: Floats) -> Floats:
    """Of the observed values; zeros if there are none."""
    observed = column[~np.isnan(column)]
    if not len(observed):
        return np.zeros(3)
    # A plain sort is vectorised, and several times as fast as np.quantile's selection.
    ranks = np.arange(len(observed))
    return np.asarray(np.interp(np.array([0.25, 0.5, 0.75]) * ranks[-1], ranks, np.sort(observed)))
