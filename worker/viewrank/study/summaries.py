"""What the two studies report (C19, B9, U17). None stands for what cannot be computed."""

from typing import Literal

from viewrank.records import Format, Record, SourceKind
from viewrank.spec.own_study import Loosened
from viewrank.spec.protocol import Protocol, Role, StudyName

Verdict = Literal["supported", "no_gain_demonstrated", "insufficient_evidence"]
InvalidReason = Literal["too_few_labels", "solver_failed"]
DiagnosisResult = Literal["consistent_with_overfit", "consistent_with_underfit", "mixed", "inconclusive"]
Level = Literal["present", "missing", "low", "high"]
Reason = Literal["behind", "out_of_reach", "too_close"]
Frame = Literal["icrs", "galactic"]
Interval = tuple[float, float]


class Study(Record, frozen=True):
    name: str
    question: str
    label_role: str
    protocol_sha256: str
    frozen: bool
    source: SourceKind
    simulated: bool
    registration_sha256: str


class Census(Record, frozen=True):
    requested: int
    positive: int
    negative: int
    unknown: int
    unscored: int


class FoldCounts(Record, frozen=True):
    fold: int
    held_out: Census
    training: int
    buffered: int
    training_positive: int
    training_negative: int
    invalid: InvalidReason | None


class ReviewLoad(Record, frozen=True):
    name: str
    reviews: int
    recovered: int
    negative: int
    recovery: float | None
    all_reviews: int
    all_positive: int
    all_negative: int
    all_unknown: int


class ReviewFractions(Record, frozen=True):
    cohort: float | None
    all_requested: float | None


class Tile(Record, frozen=True):
    tile: int
    counts: Census
    methods: list[ReviewLoad]


class Bootstrap(Record, frozen=True):
    seed: int
    draws: int
    retained: int
    discarded: int


class Attainable(Record, frozen=True):
    recovered: int
    endpoint: float | None
    reaches_gate: bool | None


class AdequacyCheck(Record, frozen=True):
    check: str
    value: int
    limit: int
    met: bool


class Gate(Record, frozen=True):
    min_gain: float
    gain_met: bool
    interval_met: bool


class Stratum(Record, frozen=True):
    kind: Literal["view", "feature"]
    name: str
    level: Level
    median: float | None
    counts: Census
    methods: list[ReviewLoad]


class Covariate(Record, frozen=True):
    feature: str
    rows: Literal["labelled", "unknown"]
    observed: int
    mean: float | None
    minimum: float | None
    maximum: float | None


class Caveat(Record, frozen=True):
    about: str
    text: str


def caveats_of(study: StudyName, protocol: Protocol) -> list[Caveat]:
    return [Caveat(caveat.about, caveat.text) for caveat in protocol.caveats if caveat.study == study]


class ComparisonSummary(Record, frozen=True):
    format_version: Format
    study: Study
    verdict: Verdict
    endpoint: float | None
    interval: Interval | None
    differences: dict[str, float | None]
    gate: Gate
    attainable: Attainable
    adequacy: list[AdequacyCheck]
    bootstrap: Bootstrap
    counts: Census
    methods: list[ReviewLoad]
    review_fractions: ReviewFractions
    folds: list[FoldCounts]
    tiles: list[Tile]
    strata: list[Stratum]
    covariates: list[Covariate]
    caveats: list[Caveat]


class Lead(Record, frozen=True):
    baseline: str
    gain: float | None
    interval: Interval | None
    met: bool


class RankerNote(Record, frozen=True):
    name: str
    role: Role
    ranker: str
    features: int
    trained_on: str | None
    auc: float | None


class Leak(Record, frozen=True):
    feature: str
    by: Literal["value", "presence"]
    auc: float


class Blocks(Record, frozen=True):
    kind: Literal["healpix", "strips"]
    frame: Frame
    order: int | None
    side_deg: float
    count: int
    buffer_deg: float
    least_distance_deg: float | None
    standard_count: int | None
    standard_buffer_deg: float | None


class OwnComparisonSummary(ComparisonSummary, frozen=True):
    format_version: Literal[2]
    reason: Reason | None
    best_baseline: str
    leads: list[Lead]
    rankers: list[RankerNote]
    baselines_given: dict[str, int]
    near_chance: bool
    likely_leaks: list[Leak]
    loosened: list[Loosened]
    blocks: Blocks


class Discrimination(Record, frozen=True):
    positive: int
    negative: int
    prevalence: float | None
    auc: float | None
    ap: float | None


class Assessment(Record, frozen=True):
    train: Discrimination
    test: Discrimination
    auc_gap: float | None
    ap_gap: float | None


class Macro(Record, frozen=True):
    folds: int
    train_auc: float | None
    test_auc: float | None
    auc_gap: float | None
    train_ap: float | None
    test_ap: float | None
    ap_gap: float | None


class Contrast(Record, frozen=True):
    name: str
    load: ReviewLoad
    difference: float | None
    interval: Interval | None
    folds: list[Assessment]
    macro: Macro


class Replay(Record, frozen=True):
    method: str
    max_difference: float | None


class CurvePoint(Record, frozen=True):
    method: str
    fold: int
    fraction: float
    groups: int
    valid: bool
    assessment: Assessment


class Permutation(Record, frozen=True):
    method: str
    fold: int
    draw: int
    test: Discrimination


class TileDiversity(Record, frozen=True):
    fold: int
    tile: int
    positive: int
    negative: int
    mixed: bool


class Clause(Record, frozen=True):
    clause: str
    probe: str | None
    value: float | None
    limit: float
    met: bool


class Diagnosis(Record, frozen=True):
    method: str
    result: DiagnosisResult
    clauses: list[Clause]


class AblationSummary(Record, frozen=True):
    format_version: Format
    study: Study
    counts: Census
    review_fractions: ReviewFractions
    replay: list[Replay]
    methods: list[Contrast]
    bootstrap: Bootstrap
    label_curves: list[CurvePoint]
    permutations: list[Permutation]
    tile_diversity: list[TileDiversity]
    diagnosis: list[Diagnosis]
    caveats: list[Caveat]
