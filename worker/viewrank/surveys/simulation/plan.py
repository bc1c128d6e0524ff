"""How many of everything a simulated survey has."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from math import ceil

_PIECES_AT_FULL_SIZE = 8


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
