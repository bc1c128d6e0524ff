"""The shape of `protocol.toml`."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, field

from viewrank.records import Section
from viewrank.spec.table_study import Contender, Feature, Join, Name, OwnData, TableStudy, Text, View

Count = Annotated[int, Meta(ge=1)]
Rank = Annotated[int, Meta(ge=1, le=200)]
Seed = Annotated[int, Meta(ge=0)]
Ridge = Annotated[float, Meta(gt=0, le=1e300)]
StudyName = Literal["comparison", "ablation"]
Role = Literal["candidate", "baseline", "diagnostic", "contrast", "more_capacity", "less_capacity"]
_MOST_FOLDS = 100


@cache
def exact(number: float) -> Fraction:
    """A spec's number as it was written, which the nearest float is not.

    >>> 3 / 20 - 1 / 20 >= 0.10, Fraction(3 - 1, 20) >= exact(0.10)
    (False, True)
    """
    return Fraction(str(number))


class Reasons(Section, frozen=True):
    observed: int
    absent: int
    censored: int
    failed_quality: int
    ambiguous: int
    unrecorded: int


class Sky(Section, frozen=True):
    slack_arcsec: float
    converted_decimals: int
    icrs_to_galactic: tuple[tuple[float, float, float], ...]


class ParentRule(Section, frozen=True):
    evol_flag: int
    max_distance_kpc: float


class MolecularRule(Section, frozen=True):
    radius_arcsec: float
    inner_radius_arcsec: float
    fit_forms: tuple[int, ...]
    withheld: tuple[str, ...]
    detected: str
    not_detected: str


class AnchorRule(Section, frozen=True):
    radius_arcsec: float
    bands: tuple[str, ...]
    min_snr: float


class TemporalRule(Section, frozen=True):
    radius_arcsec: float
    band: str
    min_snr: float
    visit_gap_days: float
    min_visit_rows: int
    min_visits: int
    min_span_days: float
    error_floor_mag: float
    days_per_year: float


class CatalogueRules(Section, frozen=True):
    parent: ParentRule
    molecular: MolecularRule
    anchor: AnchorRule
    temporal: TemporalRule


class SplitRule(Section, frozen=True):
    """`strips` is the frozen study's rule (C1 to C3), and `sky` a user's (U4 to U7)."""

    tile_width_deg: Annotated[float, Meta(ge=0.1, le=180)] | None = None
    folds: Annotated[int, Meta(ge=2)] = 5
    buffer_deg: Annotated[float, Meta(ge=0, le=180)] | None = None
    healpix_order: Annotated[int, Meta(ge=0, le=24)] | None = None
    rule: Literal["strips", "sky"] = "strips"

    def __post_init__(self) -> None:
        if self.healpix_order is not None and (self.tile_width_deg or self.rule != "sky"):
            raise ValueError("healpix_order needs [table], and does not go with tile_width_deg")
        if self.rule == "sky" and self.folds > _MOST_FOLDS:
            raise ValueError(f"folds = {self.folds} is over the limit of {_MOST_FOLDS}")
        if self.tile_width_deg and 360 % self.width:
            raise ValueError(f"tile_width_deg = {self.tile_width_deg:g} must divide 360")
        if self.tile_width_deg and self.folds > self.tiles:
            raise ValueError(f"{self.folds} folds need as many tiles, but there are {self.tiles}; use narrower tiles")

    @property
    def width(self) -> Fraction:
        assert self.tile_width_deg
        return exact(self.tile_width_deg)

    @property
    def tiles(self) -> int:
        """How many there could be."""
        return 360 // self.width if self.tile_width_deg else 12 * 4**24


class BlockRule(Section, frozen=True):
    min_cells: int
    largest_cell_one_in: int
    max_order: int
    buffers_per_side: int
    max_buffer_deg: float
    nudge_longitude_deg: float
    nudge_latitude_deg: float


class ScalingRule(Section, frozen=True):
    clip: float
    min_spread: float


class EmbeddingRule(Section, frozen=True):
    rank: Rank
    iterations: int
    encoder_ridge: float
    noise_ratio: float
    tie_ratio: float | None = None


class KernelRule(Section, frozen=True):
    ridge: float
    min_squared_distance: float


class LogisticRule(Section, frozen=True):
    penalty: float
    max_iterations: int
    gradient_tolerance: float
    certificate: float


class LandmarkRule(Section, frozen=True):
    past: int
    count: int
    jitter: float


class TreeRule(Section, frozen=True):
    rounds: int
    depth: int
    rate: float
    penalty: float
    min_leaf_rows: int
    min_leaf_curvature: float
    bins: int


class CautionRule(Section, frozen=True):
    chance_auc: float
    chance_deviations: float
    leak_auc: float


class ReviewRule(Section, frozen=True):
    fraction: Annotated[float, Meta(gt=0, le=1)]
    within: Literal["tile", "fold"] = "tile"
    ties: Literal["id", "hash"] = "id"


class Gates(Section, frozen=True):
    min_gain: Annotated[float, Meta(ge=0, le=1)]
    min_positives: Count
    min_negatives: Count
    min_tiles: Count
    min_retained_draws: Count
    min_training_positives: Count
    min_training_negatives: Count


class BootstrapRule(Section, frozen=True):
    draws: Annotated[int, Meta(ge=1, le=100_000)]
    level: float
    interval: Literal["percentile", "sign_flip"] = "percentile"


class Seeds(Section, frozen=True):
    comparison: Seed
    ablation: Seed


class Method(Section, frozen=True):
    """A row of data, never a branch. `latent`, `values`, `masks` and `presence` name views, `all` or `bypass`."""

    name: Name
    role: Role = "contrast"
    latent: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    rank: Rank | None = None
    presence: tuple[str, ...] = ()
    ranker: Literal["kernel", "logistic", "trees", "given"] = "kernel"
    ridge: Ridge | None = None
    curves: bool = False


class ComparisonRule(Section, frozen=True):
    methods: tuple[Method, ...]


class AblationRule(Section, frozen=True):
    curve_fractions: tuple[float, ...]
    permutations: int
    methods: tuple[Method, ...]


class DiagnosisRule(Section, frozen=True):
    fold_share: float
    large_gap: float
    held_out_gain: float
    curve_gap_reduction: float
    low_auc: float
    capacity_gain: float
    capacity_gap_increase: float


class Caveat(Section, frozen=True):
    study: StudyName
    about: str
    text: str
    catalogues_only: bool = False


class PublishedPopulation(Section, frozen=True):
    requested: int
    positive: int
    negative: int


class Protocol(Section, frozen=True):
    """Any study. The frozen one is the preset in `protocol.toml`, and keeps the defaults of the rules named here."""

    format: Literal[1, 2]
    name: Text
    question: Text
    label_role: str
    simulated_prefix: str
    bypass: tuple[str, ...]
    stratify_by: tuple[str, ...]
    departures: tuple[str, ...]
    reasons: Reasons
    views: tuple[View, ...]
    sky: Sky
    catalogues: CatalogueRules
    splits: SplitRule
    scaling: ScalingRule
    embedding: EmbeddingRule
    kernel: KernelRule
    logistic: LogisticRule
    review: ReviewRule
    gates: Gates
    bootstrap: BootstrapRule
    seeds: Seeds
    comparison: ComparisonRule
    ablation: AblationRule
    diagnosis: DiagnosisRule
    caveats: tuple[Caveat, ...]
    published_population: PublishedPopulation
    blocks: BlockRule
    trees: TreeRule
    cautions: CautionRule
    landmarks: LandmarkRule | None = None
    table: TableStudy | None = None
    join: dict[Name, Join] = field(default_factory=dict)
    candidate_spec: Contender | None = field(default=None, name="candidate")
    baselines: dict[Name, Contender] = field(default_factory=dict)

    @property
    def own_data(self) -> OwnData | None:
        return OwnData(self.table, self.join, self.candidate_spec, self.baselines) if self.table else None

    @property
    def features(self) -> list[Feature]:
        return [feature for view in self.views for feature in view.features]

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def methods(self) -> tuple[Method, ...]:
        return self.comparison.methods + self.ablation.methods

    def named(self, role: Role) -> list[str]:
        return [method.name for method in self.methods if method.role == role]

    @property
    def candidate(self) -> str:
        return self.named("candidate")[0]

    def columns(self, selectors: Sequence[str]) -> list[int]:
        """The indices of the features that view names, `all` and `bypass` stand for."""
        bypass = self.bypass if "bypass" in selectors else ()
        listed = ((view, feature.name) for view in self.views for feature in view.features)
        return [
            index
            for index, (view, feature) in enumerate(listed)
            if view.name in selectors or ("all" in selectors and not view.owner) or feature in bypass
        ]

    def rank_of(self, method: Method) -> int:
        return (method.rank or self.embedding.rank) if method.latent else 0

    def ridge_of(self, method: Method) -> float:
        return method.ridge or self.kernel.ridge
