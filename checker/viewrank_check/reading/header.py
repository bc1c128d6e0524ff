"""Finding columns among the names of a header (I4, F7)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from ..errors import InputError
from ..spec.columns import Column
from ..spec.values import WHITE_SPACE

MASK = ".mask"
PLACES = ("(original line)", "(original row)")
JOINED_PLACES = ("(joined line)", "(joined row)")


class ColumnMissing(InputError):
    """A wanted column is not there. Of a file's several tables, that only rules one out (F16)."""


class Header:
    def __init__(self, file: str, names: Iterable[str], version: int = 2) -> None:
        self.file, self.version = file, version
        self.clause = "F7" if version > 1 else "I4"
        self.names = [self._strip(name) for name in names]
        self._in_lower_case = defaultdict(list)
        for place, name in enumerate(self.names):
            self._in_lower_case[name.lower()].append(place)

    def _strip(self, name: str) -> str:
        return name.strip(WHITE_SPACE if self.version > 1 else None)

    def named(self, name: str) -> list[int]:
        name = self._strip(name)
        in_any_case = self._in_lower_case.get(name.lower(), [])
        exactly = [place for place in in_any_case if self.names[place] == name and self.version > 1]
        return exactly or in_any_case

    def matching(self, pattern: str) -> list[int]:
        glob = self._strip(pattern).lower().replace("[", "[[]").replace("?", "[?]")
        return [
            place
            for place, name in enumerate(self.names)
            if name and not name.endswith(MASK) and name not in PLACES + JOINED_PLACES
            if fnmatchcase(name.lower(), glob)
        ]

    def is_pattern(self, name: str) -> bool:
        return self.version > 1 and "*" in name and not self.named(name)

    def candidates(self, name: str, column: Column) -> list[int]:
        """All that a wanted column's name, alias or pattern finds."""
        if self.is_pattern(name):
            return self.matching(name)
        return next(filter(None, map(self.named, (name, *column.aliases))), [])

    def places(self, name: str, column: Column) -> list[int]:
        """The same, once it is seen to be no error."""
        found = self.candidates(name, column)
        if not found and not column.optional:
            raise ColumnMissing(self.clause, f"{self.file} has no column {name}")
        if len(found) > (len({self.names[place] for place in found}) if self.is_pattern(name) else 1):
            raise InputError(self.clause, f"{self.file} has more than one column {name}")
        return found

    def wanted(self, columns: Mapping[str, Column]) -> dict[int, Column]:
        """The wanted columns by place, in order. One that several names find is read for the most exacting."""
        found = [(place, column) for name, column in columns.items() for place in self.places(name, column)]
        return dict(sorted(found, key=lambda item: (item[0], item[1].axis is not None, item[1].kind != "unread")))

    def mask_of(self, place: int) -> int | None:
        mask = self.names[place] + MASK
        return next((other for other in self.named(mask) if self.names[other] == mask), None)
