"""The shape of a study spec, with the ranges of S1. Values come from the shared specs, never from here."""

from fractions import Fraction
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

FULL_CIRCLE = 360
Count = Annotated[int, Meta(ge=1)]
Seed = Annotated[int, Meta(ge=0)]
Rank = Annotated[int, Meta(ge=1, le=200)]
Amount = Annotated[float, Meta(gt=0, le=1e12)]
Name = Annotated[str, Meta(pattern=r"\A(?!all_)[a-z][a-z0-9_]*\Z")]
Transform = Literal["log10", "ln", "asinh", "none"]
LabelValues = Annotated[list[str | bool | int | float], Meta(min_length=1)]


def exact(number: float) -> Fraction:
    """The decimal as written, so that 0.05 is 1/20."""
    return Fraction(str(number))


class Strict(Struct, frozen=True, forbid_unknown_fields=True):
    """A record that takes no key but its own."""


class FeatureRule(Strict, frozen=True):
    name: str
    rule: str
    of: list[str]


class View(Strict, frozen=True):
    name: str
    features: list[FeatureRule]


class Sky(Strict, frozen=True):
    slack_arcsec: float
    converted_decimals: int
    icrs_to_galactic: list[list[float]]


class Parent(Strict, frozen=True):
    evol_flag: int
    max_distance_kpc: float


class Molecular(Strict, frozen=True):
    radius_arcsec: float
    inner_radius_arcsec: float
    fit_forms: list[int]
    withheld: list[str]
    detected: str
    not_detected: str


class Anchor(Strict, frozen=True):
    radius_arcsec: float
    bands: list[str]
    min_snr: float


class Temporal(Strict, frozen=True):
    radius_arcsec: float
    band: str
    min_snr: float
    visit_gap_days: float
    min_visit_rows: int
    min_visits: int
    min_span_days: float
    error_floor_mag: float
    days_per_year: float


class Catalogues(Strict, frozen=True):
    parent: Parent
    molecular: Molecular
    anchor: Anchor
    temporal: Temporal


def count_strips(width_deg: float, folds: int) -> int:
    strips, rest = divmod(FULL_CIRCLE, exact(width_deg))
    if rest:
        raise ValueError(f"tile_width_deg must divide {FULL_CIRCLE}")
    if folds > strips:
        raise ValueError(f"{folds} folds are more than the {strips} tiles")
    return strips


class Folds(Strict, frozen=True):
    folds: Annotated[int, Meta(ge=2)]


class SplitRules(Folds, frozen=True):
    tile_width_deg: Annotated[float, Meta(ge=0.1, le=FULL_CIRCLE)]
    buffer_deg: Annotated[float, Meta(ge=0, le=FULL_CIRCLE / 2)]

    @property
    def tiles(self) -> int:
        return count_strips(self.tile_width_deg, self.folds)

    def __post_init__(self) -> None:
        count_strips(self.tile_width_deg, self.folds)


class Scaling(Strict, frozen=True):
    clip: float
    min_spread: float


class Embedding(Strict, frozen=True):
    rank: Rank
    iterations: int
    encoder_ridge: float
    noise_ratio: float


class Kernel(Strict, frozen=True):
    ridge: float
    min_squared_distance: float


class Logistic(Strict, frozen=True):
    penalty: float
    max_iterations: int
    gradient_tolerance: float
    certificate: float


class Review(Strict, frozen=True):
    fraction: Annotated[float, Meta(gt=0, le=1)]


class Gates(Strict, frozen=True):
    min_gain: Annotated[float, Meta(ge=0, le=1)]
    min_positives: Count
    min_negatives: Count
    min_tiles: Count
    min_retained_draws: Count
    min_training_positives: Count
    min_training_negatives: Count


class Bootstrap(Strict, frozen=True):
    draws: Annotated[int, Meta(ge=1, le=100_000)]
    level: float


class Seeds(Strict, frozen=True):
    comparison: Seed
    ablation: Seed


class MethodRow(Strict, frozen=True):
    name: Name
    latent: list[str] = []
    values: list[str] = []
    masks: list[str] = []
    presence: list[str] = []
    rank: Rank | None = None
    ranker: Literal["kernel", "logistic", "trees", "given"] = "kernel"
    ridge: Amount | None = None
    role: str = "contrast"
    curves: bool = False


class Comparison(Strict, frozen=True):
    methods: list[MethodRow]


class Ablation(Strict, frozen=True):
    curve_fractions: list[float]
    permutations: int
    methods: list[MethodRow]


class Diagnosis(Strict, frozen=True):
    fold_share: float
    large_gap: float
    held_out_gain: float
    curve_gap_reduction: float
    low_auc: float
    capacity_gain: float
    capacity_gap_increase: float


class Caveat(Strict, frozen=True):
    study: str
    about: str
    text: str
    catalogues_only: bool = False


class TableLabel(Strict, frozen=True):
    column: str
    positive: LabelValues
    negative: LabelValues
    role: str


class TableFeature(Strict, frozen=True):
    column: str
    transform: Transform = "none"


class Table(Strict, frozen=True):
    id: str
    label: TableLabel
    views: Annotated[dict[Name, Annotated[list[str | TableFeature], Meta(min_length=1)]], Meta(min_length=1)]
    longitude: str | None = None
    latitude: str | None = None
    ra: str | None = None
    dec: str | None = None
    bypass: list[str] = []
    groups: list[str] = []
    forbidden: list[str] = []
    missing_values: list[float] = field(default_factory=lambda: [-999.0])
    file: str | None = None

    @property
    def coordinates(self) -> dict[str, str]:
        """The column of each coordinate that the spec names."""
        named = {"glon": self.longitude, "glat": self.latitude, "ra": self.ra, "dec": self.dec}
        return {coordinate: column for coordinate, column in named.items() if column is not None}


class Protocol(Strict, frozen=True):
    """What the two formats share."""

    format: int
    name: str
    question: str
    label_role: str
    simulated_prefix: str
    bypass: list[str]
    stratify_by: list[str]
    departures: list[str]
    reasons: dict[str, int]
    views: list[View]
    sky: Sky
    catalogues: Catalogues
    splits: Folds
    scaling: Scaling
    embedding: Embedding
    kernel: Kernel
    logistic: Logistic
    review: Review
    gates: Gates
    bootstrap: Bootstrap
    seeds: Seeds
    comparison: Comparison
    ablation: Ablation
    diagnosis: Diagnosis
    caveats: list[Caveat]
    published_population: dict[str, int]


class StripProtocol(Protocol, frozen=True):
    """Format 1."""

    splits: SplitRules
    table: Table | None = None

    def __post_init__(self) -> None:
        if self.gates.min_retained_draws > self.bootstrap.draws:
            raise ValueError("gates.min_retained_draws is more than bootstrap.draws")


class StageBudget(Strict, frozen=True):
    seconds: Amount
    output_mib: Amount


class CheckerBudget(Strict, frozen=True):
    comparison_seconds: Amount
    ablation_seconds: Amount
    output_mib: Amount


class Budgets(Strict, frozen=True):
    memory_mib: Amount
    reserve_gib: Annotated[float, Meta(ge=0, le=1e12)]
    combined_output_mib: Amount
    cumulative_seconds: Amount
    controls: StageBudget
    comparison: StageBudget
    ablation: StageBudget
    checker: CheckerBudget


class Tolerances(Strict, frozen=True):
    version: int
    feature: float
    separation: float
    visit_time: float
    model: float
    kernel_score: float
    linear_score: float
    replay: float
    statistic: float
    # Version 1 has none of these.
    landmark_score: float = 0.0
    leaf: float = 0.0
    split_gain: float = 0.0
