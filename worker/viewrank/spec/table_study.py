"""The sections of a user's spec that describe data: `[table]`, joins, the candidate and its rivals (K1 to K5)."""

import re
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta

from viewrank.records import Section
from viewrank.spec.expressions import NUMBER

TO_DO = "FILL IN"  # where a starter spec leaves a choice to the user
_DECIMAL = re.compile(rf"[+-]?{NUMBER}(e[+-]?[0-9]{{1,3}})?")
_BOOLEANS = {"true": "1", "false": "0"}

Name = Annotated[str, Meta(pattern=r"^(?!all_)[a-z][a-z0-9_]*\Z")]
Text = Annotated[str, Meta(min_length=1)]
Value = bool | int | float | str
Form = Decimal | str
LabelValues = Annotated[tuple[Value, ...], Meta(min_length=1)]
Transform = Literal["none", "log10", "ln", "asinh"]


class Feature(Section, frozen=True):
    name: str
    rule: str
    of: tuple[str, ...]


class View(Section, frozen=True):
    name: str
    features: tuple[Feature, ...]
    owner: str | None = None  # the one method that may see it; None if it is shared


class TableFeature(Section, frozen=True):
    column: Text | None = None
    value: Text | None = None
    name: Text | None = None
    transform: Transform = "none"
    where: Text | None = None
    missing_values: tuple[float, ...] | None = None
    real_values: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if bool(self.column) == bool(self.value) or (self.value and not self.name):
            raise ValueError("a feature needs either `column`, or both `name` and `value`")


Entries = Annotated[tuple[Text | TableFeature, ...], Meta(min_length=1)]


class TableLabel(Section, frozen=True):
    role: Text
    column: Text | None = None
    positive: LabelValues | None = None
    negative: LabelValues | Literal["other"] | None = None
    positive_if: Text | None = None
    negative_if: Text | None = None
    missing_values: tuple[Value, ...] | None = None
    real_values: tuple[Value, ...] | None = None

    def __post_init__(self) -> None:
        listed, conditions = (self.column, self.positive, self.negative), (self.positive_if, self.negative_if)
        if not ((all(listed) and not any(conditions)) or (all(conditions) and not any(listed))):
            raise ValueError("give either `column`, `positive` and `negative`, or `positive_if` and `negative_if`")


class TableGroup(Section, frozen=True):
    column: Text
    missing_values: tuple[Value, ...] = ()
    real_values: tuple[Value, ...] = ()


class CatalogueKeys(Section, frozen=True, kw_only=True):
    """Where a catalogue is, and how it gives positions."""

    file: Text | None = None
    table_name: Text | Annotated[int, Meta(ge=1)] | None = None
    longitude: Text | None = None
    latitude: Text | None = None
    ra: Text | None = None
    dec: Text | None = None
    ra_unit: Literal["deg", "hourangle", "rad"] | None = None
    longitude_unit: Literal["deg", "rad"] | None = None
    equinox: Annotated[str, Meta(pattern=r"^(ICRS|[BJ][0-9]{4}(\.[0-9]+)?)\Z")] | None = None

    @property
    def coordinates(self) -> dict[str, str]:
        """The columns that give coordinates, by the name that a population knows them by."""
        named = {"glon": self.longitude, "glat": self.latitude, "ra": self.ra, "dec": self.dec}
        return {axis: column for axis, column in named.items() if column}


class TableStudy(CatalogueKeys, frozen=True):
    id: Text
    label: TableLabel
    views: Annotated[dict[Name, Entries], Meta(min_length=1)]
    bypass: tuple[Text, ...] = ()
    groups: tuple[Text | TableGroup, ...] = ()
    forbidden: tuple[Text, ...] = ()
    missing_values: tuple[float, ...] = (-999.0,)
    real_values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.ra) != bool(self.dec) or not (self.longitude or self.ra):
            raise ValueError("give `longitude` (Galactic), or both `ra` and `dec`, to lay out the folds")


class Join(CatalogueKeys, frozen=True):
    radius_arcsec: Annotated[float, Meta(gt=0, le=3600)] | None = None
    id: Text | None = None
    key: Text | None = None
    on: Text | None = None
    missing_keys: tuple[Value, ...] | None = None
    real_keys: tuple[Value, ...] | None = None

    def __post_init__(self) -> None:
        of_position = any((self.coordinates, self.radius_arcsec, self.id))
        of_key = any(own is not None for own in (self.key, self.on, self.missing_keys, self.real_keys))
        by_position = self.radius_arcsec and list(self.coordinates) in (["ra", "dec"], ["glon", "glat"])
        if not ((by_position and not of_key) or (self.key and not of_position)):
            raise ValueError(
                "a join is either by position, with `radius_arcsec` and `ra` and `dec` (or `longitude` and `latitude`) "
                "and perhaps `id`, or by `key`, with perhaps `on`, `missing_keys` and `real_keys`"
            )


class Contender(Section, frozen=True):
    """`[candidate]`, or a rival under `[baselines]`."""

    trained_on: Text
    embedding: Entries | None = None
    scores: Text | TableFeature | None = None
    ranker: Literal["kernel", "logistic", "trees"] | None = None

    def __post_init__(self) -> None:
        if bool(self.embedding) == bool(self.scores) or (self.scores and self.ranker):
            raise ValueError("give either `embedding`, with a `ranker` if you like, or `scores`")


class OwnData(Section, frozen=True):
    table: TableStudy
    join: dict[str, Join]
    candidate: Contender | None
    baselines: dict[str, Contender]

    @property
    def contenders(self) -> dict[str, Contender]:
        """By the name of the view that each owns."""
        return ({"embedding": self.candidate} if self.candidate else {}) | self.baselines


def plain_form(value: Value) -> Form:
    """What a cell and a value in the spec are compared by (L2).

    >>> plain_form("1.0") == plain_form(1) == plain_form(" TRUE"), plain_form(" Yes"), plain_form("1_0")
    (True, 'yes', '1_0')
    """
    text = str(value).strip().lower()
    text = _BOOLEANS.get(text, text)
    return Decimal(text) if _DECIMAL.fullmatch(text) else text
