"""What every source of data offers, in the order in which it may be asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa

from viewrank.arrays import Codes, Flags, Floats, Ints
from viewrank.spec.protocol import Reasons
from viewrank.study.cohort import Population
from viewrank.surveys.screens import Screens


@dataclass(frozen=True)
class Measured:
    values: Floats  # NaN where missing
    reasons: Codes
    codes: Reasons

    @classmethod
    def of(cls, values: Floats, codes: Reasons) -> "Measured":
        return cls(values, np.where(np.isnan(values), codes.absent, codes.observed).astype(np.int8), codes)

    def unless(self, rejected: Flags, reason: int | Codes) -> "Measured":
        """The first reason given for a value is the one that it keeps."""
        newly = rejected & (self.reasons == self.codes.observed)
        reasons = np.where(newly, reason, self.reasons).astype(np.int8)
        return Measured(np.where(newly, np.nan, self.values), reasons, self.codes)

    def apply(self, function: Callable[[Floats], Floats]) -> "Measured":
        with np.errstate(all="ignore"):
            values = function(self.values)
        return Measured(values, self.reasons, self.codes).unless(~np.isfinite(values), self.codes.failed_quality)

    def minus(self, other: "Measured") -> "Measured":
        return self.unless(np.isnan(other.values), other.reasons).apply(lambda values: values - other.values)

    def spread(self, rows: Ints, size: int) -> "Measured":
        """These values at `rows` of a longer column, whose other rows are absent."""
        longer = Measured.of(np.full(size, np.nan), self.codes)
        longer.values[rows], longer.reasons[rows] = self.values, self.reasons
        return longer

    def at(self, indices: Ints) -> "Measured":
        return Measured(self.values[indices], self.reasons[indices], self.codes)


TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "none": np.positive,
    "positive": np.positive,
    "log10": np.log10,
    "ln": np.log,
    "asinh": np.arcsinh,
}


def transformed(values: Floats, rule: str, codes: Reasons) -> Measured:
    """A value that has to be positive and is not is censored, never taken as zero."""
    measured = Measured.of(values, codes)
    if rule in ("positive", "log10", "ln"):
        measured = measured.unless(values <= 0, codes.censored)
    return measured.apply(TRANSFORMS[rule])


@dataclass(frozen=True)
class Measurements:
    features: Floats
    reasons: Codes
    ledgers: dict[str, pa.Table] = field(default_factory=dict)
    screens: Screens | None = None

    @classmethod
    def of(
        cls, columns: Sequence[Measured], ledgers: dict[str, pa.Table] | None = None, screens: Screens | None = None
    ) -> "Measurements":
        features = np.column_stack([column.values for column in columns])
        return cls(features, np.column_stack([column.reasons for column in columns]), ledgers or {}, screens)


class Source(Protocol):
    """Opening a source reads IDs and positions. Measurements and labels are read only when asked for."""

    population: Population

    def measure(self) -> Measurements: ...

    def labels(self) -> Codes: ...
