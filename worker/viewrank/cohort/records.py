"""The records of a user's cohort: each feature's formula (E6), and how each join fared. Light to import."""

from typing import Literal

from viewrank.records import Record, Version


class FeatureFormula(Record, frozen=True):
    name: str
    value: str
    transform: str
    where: str | None
    inputs: list[str]


class Features(Record, frozen=True):
    format_version: Version
    features: list[FeatureFormula]
    units: dict[str, str]


class JoinSummary(Record, frozen=True):
    name: str
    by: Literal["position", "key"]
    for_label: bool
    rows: int
    skipped: int
    pairs: int
    matched: int
    with_rivals: int
    sharing: int
    median_separation_arcsec: float | None


class Joins(Record, frozen=True):
    format_version: Version
    joins: list[JoinSummary]
