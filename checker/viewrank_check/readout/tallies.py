"""What the reviews found, and the gains that follow (C12, C13), in exact fractions."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Tally:
    """What the reviews of the cohort found in one tile or fold."""

    number: int
    rows: int
    positives: int
    reviews: int  # of the first method; within a pool of reviews, every method has as many
    recovered: dict[str, int]  # by method


def positives(tallies: list[Tally]) -> int:
    return sum(tally.positives for tally in tallies)


def recovered(tallies: list[Tally], method: str) -> int:
    """A tally that is listed twice counts twice."""
    return sum(tally.recovered[method] for tally in tallies)


def difference(tallies: list[Tally], method: str, other: str) -> Fraction:
    """One method's recovery less another's. There must be a positive."""
    return Fraction(recovered(tallies, method) - recovered(tallies, other), positives(tallies))


def endpoint(tallies: list[Tally], candidate: str, baselines: list[str]) -> Fraction:
    return min(difference(tallies, candidate, baseline) for baseline in baselines)
