"""A feature's values, each with the reason why it is missing if it is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .cells import Bools, Floats

Objection = tuple[Bools, str]  # the rows to which a reason applies, and its name
TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "none": np.positive,
    "positive": np.positive,
    "log10": np.log10,
    "ln": np.log,
    "asinh": np.arcsinh,
}


@dataclass(frozen=True)
class Measure:
    values: Floats
    objections: list[Objection]  # the first that applies is the reason

    @property
    def reasons(self) -> list[Objection]:
        return [*self.objections, (~np.isfinite(self.values), "failed_quality")]

    def __sub__(self, other: "Measure") -> "Measure":
        return Measure(self.values - other.values, self.reasons + other.reasons)


def transformed(values: Floats, rule: str) -> Measure:
    censored = [(values <= 0, "censored")] if rule in ("positive", "log10", "ln") else []
    return Measure(TRANSFORMS[rule](values), [(np.isnan(values), "absent"), *censored])


def tabulate(measures: list[Measure], codes: dict[str, int]) -> tuple[Floats, NDArray[np.int8]]:
    """Features and reason codes, as rows by features."""
    shape = len(measures[0].values), len(measures)
    features, reasons = np.empty(shape, order="F"), np.empty(shape, np.int8, order="F")
    for index, measure in enumerate(measures):
        applies, names = zip(*measure.reasons, strict=True)
        reasons[:, index] = np.select(applies, [codes[name] for name in names], codes["observed"])
        features[:, index] = np.where(reasons[:, index] == codes["observed"], measure.values, np.nan)
    return features, reasons
