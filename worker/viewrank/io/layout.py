"""Which columns are wanted of a catalogue, and where a header has them (F7). Light to import."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from viewrank.errors import InputError, suggestion
from viewrank.records import Section

Kind = Literal["number", "key", "flags", "text", "unread"]
Axis = Literal["ra", "dec", "glon", "glat"]
_PRECEDENCE = ("unread", "pattern", "text", "flags", "key", "number", "axis")  # among several uses of one column
_NOT_DATA = re.compile(r"|.*\.mask|\((original|joined) (line|row)\)", re.DOTALL)


class Column(Section, frozen=True):
    kind: Kind = "number"
    aliases: tuple[str, ...] = ()
    unit: str | None = None
    optional: bool = False
    axis: Axis | None = None


class Layout(Section, frozen=True):
    """The columns to read from a catalogue, what the user has said about its file, and what to say of a fault."""

    columns: dict[str, Column]
    remedy: str
    missing_values: tuple[float, ...] = ()
    by_user: bool = False  # the names were typed into a spec, so one may be misspelt, or a pattern
    section: str = "[table]"  # of that spec
    file: str | None = None
    table_name: str | int | None = None
    ra_unit: str | None = None
    longitude_unit: str | None = None
    equinox: str | None = None
    may_wait: bool = False  # its file may come after the registration

    def name_of(self, axis: Axis) -> str | None:
        return next((name for name, column in self.columns.items() if column.axis == axis), None)

    def unit_given(self, axis: Axis | None) -> str | None:
        """What the spec says that a coordinate is in."""
        unit = self.ra_unit if axis in ("ra", "dec") else self.longitude_unit
        return unit if axis in ("ra", "glon") or (axis and unit == "rad") else None

    def as_imported(self) -> Layout:
        """For a copy, in which every conversion has been made."""
        return replace(self, table_name=None, ra_unit="deg", longitude_unit="deg", equinox="ICRS")


class Conventions(Section, frozen=True):
    """How cells are spelt in every catalogue."""

    null_tokens: tuple[str, ...]
    placeholders: tuple[str, ...]
    clean_flags: str
    doubt_min_rows: int

    @property
    def no_values(self) -> tuple[str, ...]:
        return self.null_tokens + self.placeholders


class Header:
    """A row of names, indexed so that thousands can be sought in it."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [name.strip() for name in names]
        self._folded: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            self._folded.setdefault(name.lower(), []).append(at)

    def named(self, name: str) -> list[int]:
        alike = self._folded.get(name.lower(), [])
        return [at for at in alike if self.names[at] == name] or alike

    def is_pattern(self, name: str) -> bool:
        return "*" in name and not self.named(name)

    def matches(self, name: str) -> list[int]:
        """The positions of the columns that a name or a pattern finds.

        >>> header = Header(["b", "B", "Z_0", "z_1"])
        >>> header.matches("B"), header.matches("z_*")
        ([1], [2, 3])
        """
        if not self.is_pattern(name):
            return self.named(name)
        pieces = name.lower().split("*")
        return [at for at, own in enumerate(self.names) if _fits(own.lower(), pieces) and not _NOT_DATA.fullmatch(own)]

    def find(self, name: str, column: Column) -> list[int]:
        return next((found for spelling in (name, *column.aliases) if (found := self.matches(spelling))), [])

    def lacks(self, layout: Layout) -> list[str]:
        return [name for name, column in layout.columns.items() if not column.optional and not self.find(name, column)]


def find_columns(names: Sequence[str], layout: Layout, path: Path) -> dict[str, list[int]]:
    """The positions of each column or pattern that is there. Every missing one is named in one error."""
    header = Header(names)
    found = {name: own for name, column in layout.columns.items() if (own := header.find(name, column))}
    for name, positions in found.items():
        titles = [header.names[at] for at in positions]
        if len(titles) > (len(set(titles)) if header.is_pattern(name) else 1):
            repeated = max(titles, key=titles.count)
            raise InputError(
                f"{path}: more than one column is named `{repeated}`. Remove or rename all but the right one."
            )
        if re.search("[\udc80-\udcff]", "".join(titles)):
            raise InputError(f"{path}: a name that `{name}` finds is not UTF-8 text. Save the file as UTF-8.")
    if missing := header.lacks(layout):
        used = {at for positions in found.values() for at in positions}
        unused = [name for at, name in enumerate(header.names) if layout.by_user and at not in used]
        listed = ", ".join(
            " or ".join(f"`{own}`" for own in (name, *layout.columns[name].aliases)) + suggestion(name, unused)
            for name in missing
        )
        raise InputError(f"{path}: missing column{'s' * (len(missing) > 1)} {listed}. {layout.remedy}")
    return found


def locate_columns(names: Sequence[str], layout: Layout, path: Path) -> dict[str, int]:
    """As `find_columns`, for a layout with no patterns."""
    return {name: positions[0] for name, positions in find_columns(names, layout, path).items()}


def by_position(found: Mapping[str, Sequence[int]], layout: Layout) -> dict[int, Column]:
    """In the file's order. Of two uses of one column, the more demanding decides how it is imported."""

    def demand(name: str) -> int:
        column = layout.columns[name]
        is_pattern = "*" in name and column.kind != "unread"
        return _PRECEDENCE.index("axis" if column.axis else "pattern" if is_pattern else column.kind)

    columns = {at: layout.columns[name] for name in sorted(found, key=demand) for at in found[name]}
    return dict(sorted(columns.items()))


def _fits(name: str, pieces: list[str]) -> bool:
    """Whether a name is these pieces with anything between them. A regular expression could take for ever."""
    first, *middle, last = pieces
    if not name.startswith(first):
        return False
    rest = name[len(first) :]
    for piece in middle:
        if piece not in rest:
            return False
        rest = rest[rest.index(piece) + len(piece) :]
    return rest.endswith(last)
