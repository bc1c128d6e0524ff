"""What every kind of ranker is given, and what it must give back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..custody.archives import SavedArrays
from ..findings import Code
from ..reading.cells import Floats, Ints, Texts
from ..rebuild.cohort import POSITIVE, Labels
from ..site import Site
from ..spec.study import Study


def class_weights(labels: Labels) -> Floats:
    """C8."""
    return np.asarray(len(labels) / (2 * np.bincount(labels)[labels]))


def signs(labels: Labels) -> Floats:
    return np.where(labels == POSITIVE, 1.0, -1.0)


@dataclass(frozen=True)
class References:
    """The rows that a ranker is fitted on, in row order."""

    design: Floats
    names: Texts
    places: Ints  # in hash order

    def __len__(self) -> int:
        return len(self.design)

    def subset(self, rows: Ints) -> References:
        return References(self.design[rows], self.names[rows], self.places[rows])


@dataclass(frozen=True)
class SavedFit:
    """The arrays `<name>.*` of an archive, which claim to be fitted to these labels of the references."""

    archive: SavedArrays
    name: str
    labels: Labels
    code: Code | None = None  # every fault of a refit is reported under one code

    def at(self, code: Code, clause: str | None = None) -> Site:
        return self.archive.at(code).under(self.code or code, clause or code.clause)

    def take(
        self, code: Code, array: str, shape: tuple[int, ...], dtype: str = "float64", *, infinite: bool = False
    ) -> NDArray[Any]:
        return self.archive.take(self.code or code, f"{self.name}.{array}", shape, dtype, infinite=infinite)

    def compare(self, code: Code, array: str, expected: float, tolerance: float) -> None:
        self.archive.compare(self.code or code, f"{self.name}.{array}", expected, tolerance)


@dataclass(frozen=True)
class Scores:
    """What the saved scores of some rows are held to."""

    replayed: Floats | None  # from the saved model, where there is one
    own: Floats | None = None  # from the checker's own fit, where it makes one
    tolerance: float = 0  # against `own`
    clause: str | None = None

    def of(self, rows: Ints | slice) -> Scores:
        replayed, own = (None if scores is None else scores[rows] for scores in (self.replayed, self.own))
        return Scores(replayed, own, self.tolerance, self.clause)


class Ranker(ABC):
    def __init__(self, references: References, ridge: float, study: Study) -> None:
        self.references, self.ridge, self.study = references, ridge, study
        self.protocol, self.tolerances = study.protocol, study.tolerances

    @abstractmethod
    def confirm(self, fits: list[SavedFit], others: Floats) -> list[Scores]:
        """Report each way in which a fit is not this ranker's, and score the references and then the other rows.

        Fits of the same references come together, so that they can share what does not depend on the labels.
        """
