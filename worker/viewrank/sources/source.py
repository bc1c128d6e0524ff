"""What every source of data offers, in the order in which it may be asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa

from viewrank.catalogues.screens import Screens
from viewrank.sources.measured import Measured
from viewrank.study.cohort import Codes, Floats, Population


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
