"""How a run on saved arrays compares with the program that saved them (P4)."""

from typing import Literal

from viewrank.records import Record, Version

BufferRule = Literal["circle", "published"]


class PredictionDifference(Record, frozen=True):
    method: str
    max_difference: float | None
    tolerance: float
    within: bool


class PublishedComparison(Record, frozen=True):
    format_version: Version
    buffer_rule: BufferRule
    predictions: list[PredictionDifference]
    is_published_study: bool
