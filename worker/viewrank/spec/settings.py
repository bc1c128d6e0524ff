"""The shapes of the spec files that are versioned apart from the protocol."""

import re
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from viewrank.io.layout import Conventions, Layout
from viewrank.records import Section

MIB = 2**20
GIB = 2**30
UNLIMITED = 1e12
Amount = Annotated[float, Meta(gt=0, le=UNLIMITED)]


class Columns(Conventions, frozen=True):
    version: int
    simulated_pattern: str
    ignored_names: str
    old_equinoxes: tuple[int, ...]
    unit_spellings: dict[str, set[str]]
    max_median_distance_kpc: float
    catalogues: dict[str, Layout]

    def is_simulated(self, ids: Iterable[str]) -> bool:
        return any(map(re.compile(self.simulated_pattern).match, ids))


class StageBudget(Section, frozen=True):
    seconds: Amount
    output_mib: Amount


class CheckerBudget(Section, frozen=True):
    comparison_seconds: Amount
    ablation_seconds: Amount
    output_mib: Amount


class Budgets(Section, frozen=True):
    memory_mib: Amount
    reserve_gib: Annotated[float, Meta(ge=0, le=1e12)]
    combined_output_mib: Amount
    cumulative_seconds: Amount
    controls: StageBudget
    comparison: StageBudget
    ablation: StageBudget
    checker: CheckerBudget


class Tolerances(Section, frozen=True):
    version: int
    feature: float
    separation: float
    visit_time: float
    model: float
    kernel_score: float
    linear_score: float
    replay: float
    statistic: float
    landmark_score: float | None = None
    leaf: float | None = None
    split_gain: float | None = None


class RandomStream(Section, frozen=True):
    seed: int
    size: int
    integers: list[int]
    permutation: list[int]


class Artifacts(Section, frozen=True):
    version: int
    controls: tuple[str, ...]
    random_stream: RandomStream
    json: dict[str, str]
    tables: dict[str, dict[str, str]]
    arrays: dict[str, dict[str, str]]
    model: dict[str, str]


class PublishedMethod(Section, frozen=True):
    name: str
    recovered: int
    all_unknown: int
    held_out_auc: float


class Published(Section, frozen=True):
    version: int
    buffer_period_deg: float
    coordinates_pattern: str
    verdict: str
    endpoint: str
    interval: tuple[str, str]
    retained_draws: int
    methods: tuple[PublishedMethod, ...]
    sha256: dict[str, str]
