"""The shape of a format-2 spec: a user's cohort (K1 to K5), and the rules of `study.v2.toml` (U1)."""
# ruff: noqa: RUF012  (msgspec copies an empty default for each record)

from typing import Annotated, Literal

from msgspec import Meta, field

from .columns import Axis, ReadingKeys
from .protocol import (
    FULL_CIRCLE,
    Bootstrap,
    Embedding,
    Folds,
    Name,
    Protocol,
    Review,
    Strict,
    Transform,
    count_strips,
)
from .values import Value

Values = Annotated[list[Value], Meta(min_length=1)]


class Entry(Strict, frozen=True):
    column: str | None = None
    value: str | None = None
    name: str | None = None
    transform: Transform = "none"
    where: str | None = None
    missing_values: list[float] | None = None
    real_values: list[float] | None = None

    def __post_init__(self) -> None:
        if (self.column is None) == (self.value is None):
            raise ValueError("an entry has exactly one of column and value")
        if self.value is not None and self.name is None:
            raise ValueError("an entry with a value needs a name")


Entries = Annotated[list[str | Entry], Meta(min_length=1)]


class Label(Strict, frozen=True):
    role: str
    column: str | None = None
    positive: Values | None = None
    negative: Values | Literal["other"] | None = None
    positive_if: str | None = None
    negative_if: str | None = None
    missing_values: list[Value] | None = None
    real_values: list[Value] | None = None

    def __post_init__(self) -> None:
        listed, conditions = (self.column, self.positive, self.negative), (self.positive_if, self.negative_if)
        if not ((all(listed) and not any(conditions)) or (all(conditions) and not any(listed))):
            raise ValueError("a label has column, positive and negative, or else positive_if and negative_if")


class Group(Strict, frozen=True):
    column: str
    missing_values: list[Value] = []
    real_values: list[Value] = []


class CatalogueKeys(ReadingKeys, frozen=True, kw_only=True):
    """What the table and a join have in common: where the file is, and how its coordinates are read."""

    file: str | None = None
    longitude: str | None = None
    latitude: str | None = None
    ra: str | None = None
    dec: str | None = None

    @property
    def coordinates(self) -> dict[Axis, str]:
        """The column of each coordinate that the spec names."""
        named: dict[Axis, str | None] = {"glon": self.longitude, "glat": self.latitude, "ra": self.ra, "dec": self.dec}
        return {coordinate: column for coordinate, column in named.items() if column is not None}


class OwnTable(CatalogueKeys, frozen=True, kw_only=True):
    id: str
    label: Label
    views: Annotated[dict[Name, Entries], Meta(min_length=1)]
    bypass: list[str] = []
    groups: list[str | Group] = []
    forbidden: list[str] = []
    missing_values: list[float] = field(default_factory=lambda: [-999.0])
    real_values: list[float] = []

    def __post_init__(self) -> None:
        if (self.ra is None) != (self.dec is None) or (self.longitude is None and self.ra is None):
            raise ValueError("table needs longitude, or both ra and dec")


class Join(CatalogueKeys, frozen=True, kw_only=True):
    radius_arcsec: Annotated[float, Meta(gt=0, le=3600)] | None = None
    id: str | None = None
    key: str | None = None
    on: str | None = None
    missing_keys: list[Value] | None = None
    real_keys: list[Value] | None = None

    def __post_init__(self) -> None:
        kinds = (
            ({"ra", "dec", "radius_arcsec"}, {"id"}),
            ({"longitude", "latitude", "radius_arcsec"}, {"id"}),
            ({"key"}, {"on", "missing_keys", "real_keys"}),
        )
        given = {key for required, optional in kinds for key in required | optional if getattr(self, key) is not None}
        if not any(required <= given <= required | optional for required, optional in kinds):
            raise ValueError("a join has the keys of one kind: ra and dec, longitude and latitude, or key")


class Supplied(Strict, frozen=True):
    """A candidate or a rival that the user brings."""

    trained_on: str
    embedding: Entries | None = None
    scores: str | Entry | None = None
    ranker: Literal["kernel", "logistic", "trees"] | None = None

    def __post_init__(self) -> None:
        if (self.embedding is None) == (self.scores is None):
            raise ValueError("give exactly one of embedding and scores")
        if self.scores is not None and self.ranker is not None:
            raise ValueError("scores take no ranker")

    @property
    def entries(self) -> list[str | Entry]:
        return [self.scores] if self.scores is not None else self.embedding or []


class SkySplitRules(Folds, frozen=True):
    folds: Annotated[int, Meta(ge=2, le=100)]
    rule: Literal["sky"]
    healpix_order: Annotated[int, Meta(ge=0)] | None = None
    tile_width_deg: Annotated[float, Meta(ge=0.1, le=FULL_CIRCLE)] | None = None
    buffer_deg: Annotated[float, Meta(ge=0, le=FULL_CIRCLE / 2)] | None = None

    def __post_init__(self) -> None:
        if self.tile_width_deg is not None:
            if self.healpix_order is not None:
                raise ValueError("healpix_order and tile_width_deg cannot both be set")
            count_strips(self.tile_width_deg, self.folds)


class BlockRules(Strict, frozen=True):
    min_cells: int
    largest_cell_one_in: int
    max_order: int
    buffers_per_side: int
    max_buffer_deg: float
    nudge_longitude_deg: float
    nudge_latitude_deg: float


class OwnEmbedding(Embedding, frozen=True):
    tie_ratio: float


class Landmarks(Strict, frozen=True):
    past: int
    count: int
    jitter: float


class Trees(Strict, frozen=True):
    rounds: int
    depth: int
    rate: float
    penalty: float
    min_leaf_rows: int
    min_leaf_curvature: float
    bins: int


class OwnReview(Review, frozen=True):
    within: Literal["fold"]
    ties: Literal["hash"]


class SignFlips(Bootstrap, frozen=True):
    draws: Annotated[int, Meta(ge=1000, le=100_000)]
    interval: Literal["sign_flip"]


class Cautions(Strict, frozen=True):
    chance_auc: float
    chance_deviations: float
    leak_auc: float


class OwnProtocol(Protocol, frozen=True, kw_only=True):
    table: OwnTable
    splits: SkySplitRules
    blocks: BlockRules
    embedding: OwnEmbedding
    landmarks: Landmarks
    trees: Trees
    review: OwnReview
    bootstrap: SignFlips
    cautions: Cautions
    join: dict[Name, Join] = {}
    candidate: Supplied | None = None
    baselines: dict[Name, Supplied] = {}

    def __post_init__(self) -> None:
        if (self.splits.healpix_order or 0) > self.blocks.max_order:
            raise ValueError(f"splits.healpix_order is over {self.blocks.max_order}")

    @property
    def supplied(self) -> dict[str, Supplied]:
        """By the name of the view that each owns, in order."""
        return ({"embedding": self.candidate} if self.candidate else {}) | self.baselines
