"""The records of a survey's run: the rows that each catalogue lost (A12), and how saved arrays compare (P4)."""

from typing import Literal

from viewrank.records import Record, Version

BufferRule = Literal["circle", "published"]
VIZIER_DEFAULT_ROWS = 50  # where a download stops unless more rows are asked for


class HigalScreen(Record, frozen=True):
    rows: int
    blank: int
    other_stage: int
    no_distance: int
    too_far: int
    parents: int


class Malt90Screen(Record, frozen=True):
    rows: int
    no_position: int
    positions: int
    edges: int
    parents_with_edge: int
    unambiguous: int


class AllwiseScreen(Record, frozen=True):
    rows: int
    no_position: int
    candidates: int
    anchored: int


class NeowiseScreen(Record, frozen=True):
    rows: int
    no_position: int
    near_anchor: int
    failed: dict[str, int]
    passed: int
    duplicates: int
    retained: int
    supported: int


class Screens(Record, frozen=True):
    format_version: Version
    higal: HigalScreen
    malt90: Malt90Screen
    allwise: AllwiseScreen
    neowise: NeowiseScreen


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
