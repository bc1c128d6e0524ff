"""What is read from a catalogue, and how: `columns.v*.toml`, and the same for a user's catalogues (reading.md)."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

Axis = Literal["ra", "dec", "glon", "glat"]
Kind = Literal["number", "text", "flags", "key", "unread"]


class ReadingKeys(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The keys that reading.md adds to `[table]` and to each join."""

    ra_unit: Literal["deg", "hourangle", "rad"] | None = None
    longitude_unit: Literal["deg", "rad"] | None = None
    equinox: Annotated[str, Meta(pattern=r"\A(ICRS|[BJ][0-9]{4}(\.[0-9]+)?)\Z")] | None = None
    table_name: Annotated[int, Meta(ge=1)] | Annotated[str, Meta(min_length=1)] | None = None


class Column(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Kind = "number"
    aliases: list[str] = []
    optional: bool = False
    unit: str | None = None
    axis: Axis | None = None


class CatalogueColumns(Struct, frozen=True, forbid_unknown_fields=True):
    """A catalogue's wanted columns. A user's are under their names or patterns, as the spec writes them."""

    columns: dict[str, Column]
    remedy: str = ""
    missing_values: list[float] = []
    file: str | None = None
    keys: ReadingKeys = ReadingKeys()
    radius_arcsec: float | None = None  # of a join by position
    may_be_awaited: bool = False

    def on_axis(self, axis: Axis) -> str | None:
        return next((name for name, column in self.columns.items() if column.axis == axis), None)


class Columns(Struct, frozen=True, forbid_unknown_fields=True):
    version: int
    null_tokens: list[str]
    clean_flags: str
    max_median_distance_kpc: float
    catalogues: dict[str, CatalogueColumns]
    # Version 1 has none of these.
    placeholders: list[str] = []
    simulated_pattern: str | None = None
    ignored_names: str = r"\."
    doubt_min_rows: int = 0
    old_equinoxes: list[int] = []
    unit_spellings: dict[str, list[str]] = {}

    def is_simulated(self, designations: Iterable[str], prefix: str) -> bool:
        """F12; or I8, which goes by the protocol's prefix."""
        return any(map(re.compile(self.simulated_pattern or re.escape(prefix)).match, designations))
