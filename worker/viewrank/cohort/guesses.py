"""What the first rows of a catalogue suggest its columns are. Only `init` guesses; a run does as its spec says."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from viewrank.arrays import Floats
from viewrank.io.conversion import PREVIEW_ROWS, preview_table
from viewrank.io.layout import Conventions
from viewrank.spec.table_study import plain_form

_ID = re.compile(r"(^|[^a-z])(ids?|name|designation|source)$|(obj|object|source|target)id$")
_ERROR = re.compile(r"^(e|d|err|sig|sigma|unc)_|(err|error|errors|_unc|_sigma|_ivar)($|_)|sigm")
_MOTION = re.compile(r"(^|_)pm|offset|(^|_)corr")
_LABEL = re.compile(r"class|label|type|kind|target|is_.*")
_SCORE = re.compile(r"score|prob|pred")
_NUMBERED = re.compile(r"(.*?[^0-9])[0-9]+")
# Each way to write the first coordinate in a name, and what would stand there in the second's.
_PAIRS = {
    ("ra", "dec"): (("ra", ("dec", "de", "decl")), ("alpha", ("delta",))),
    ("longitude", "latitude"): (
        ("lon", ("lat",)),
        ("longitude", ("latitude",)),
        ("(?<![a-z])l(?![a-z0-9])", ("b",)),
    ),
}
_GALACTIC = re.compile(r"_?(g|gal_?|galactic_?)(l|lon|longitude)(_?deg)?|l")
_MOST_CELLS = 300_000
_FEW_VALUES = 12
_EMBEDDING_COLUMNS = 8


class Sample:
    def __init__(self, path: Path, conventions: Conventions) -> None:
        preview = preview_table(path)
        width = sum(
            len(column[0].as_py() or [0]) if pa.types.is_nested(column.type) else 1
            for column in preview.columns
            if len(column)
        )
        if len(preview) == PREVIEW_ROWS < _MOST_CELLS // width:  # files are often sorted by class, and fills are rare
            preview = preview_table(path, _MOST_CELLS // width)
        columns = {name.strip(): column for name, column in zip(preview.column_names, preview.columns, strict=True)}
        self.path, self.rows = path, len(preview)
        self.vectors = [name for name, column in columns.items() if pa.types.is_nested(column.type)]
        empty = set(conventions.no_values)
        self.cells = {
            name: [text for cell in column.to_pylist() if (text := (cell or "").strip()).lower() not in empty]
            for name, column in columns.items()
            if name and name not in self.vectors
        }
        self.numbers = {name: values for name, cells in self.cells.items() if len(values := _numbers(cells))}

    @cached_property
    def coordinates(self) -> dict[str, str]:
        """By their keys in a spec."""
        spelt = {name.lower(): name for name in reversed(self.cells)} | {name: name for name in self.cells}
        plausible = [name for name in sorted(self.numbers, key=len) if self._is_angle(name, 360)]
        galactic = [name for name in plausible if _GALACTIC.fullmatch(name.lower())]
        found = {"longitude": galactic[0]} if galactic else {}
        for keys, forms in _PAIRS.items():
            pairs = (
                (name, partner)
                for name in (galactic if "longitude" in keys else plausible)
                for first, seconds in forms
                for place in re.finditer(first, name.lower())
                for second in seconds
                if (partner := spelt.get(name.lower()[: place.start()] + second + name.lower()[place.end() :]))
                and self._is_angle(partner, 90)
            )
            found |= dict(zip(keys, next(pairs, ()), strict=False))
        return found

    @cached_property
    def identifier(self) -> str | None:
        """A column whose cells are all there and all differ: one named like an ID, or else text, or else integers."""
        distinct = [name for name, cells in self.cells.items() if cells and len(set(cells)) == self.rows]
        ranked = [name for name in distinct if _ID.search(name.lower())]
        ranked += [name for name in distinct if name not in self.numbers]
        return next(iter(ranked + [name for name in distinct if all(map(str.isdigit, self.cells[name]))]), None)

    @cached_property
    def embeddings(self) -> list[str]:
        """Vectors, and patterns for long runs of numbered columns."""
        stems = Counter(found[1] for name in self.numbers if (found := _NUMBERED.fullmatch(name)))
        runs = [stem for stem, size in stems.items() if size >= _EMBEDDING_COLUMNS and not _ERROR.search(stem.lower())]
        return self.vectors + [
            f"{stem}*" for stem in runs if sum(own.startswith(stem) for own in self.cells) == stems[stem]
        ]

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """The columns with few values, such as a label has."""
        return {name: sorted(set(cells)) for name, cells in self.cells.items() if 1 < len(set(cells)) <= _FEW_VALUES}

    @property
    def label(self) -> str | None:
        return next((name for name in self.classes if _LABEL.fullmatch(name.lower())), None)

    @property
    def scores(self) -> list[str]:
        return [name for name in self.measurements if _SCORE.search(name.lower())]

    @property
    def other_numbers(self) -> list[str]:
        """The numeric columns that are no ID, coordinate or part of an embedding."""
        stems = tuple(pattern[:-1] for pattern in self.embeddings if pattern not in self.vectors)
        taken = (self.identifier, *self.coordinates.values())
        return [name for name in self.numbers if name not in taken and not name.startswith(stems)]

    @property
    def measurements(self) -> list[str]:
        """Of those, the ones that are not errors, flags or other IDs."""
        return [
            name
            for name in self.other_numbers
            if len(set(self.cells[name])) > min(_FEW_VALUES, self.rows - 1)
            and not _ERROR.search(name.lower())
            and not _ID.search(name.lower())
        ]

    def key_into(self, table: Sample) -> tuple[str, str] | None:
        """This catalogue's ID, and the column of `table` that has the same name or some of the same values."""
        if not (key := self.identifier):
            return None
        own = set(self.cells[key])
        columns = sorted(table.cells, key=lambda name: (name.lower() != key.lower(), name != table.identifier))
        fits = (name for name in columns if name.lower() == key.lower() or not own.isdisjoint(table.cells[name]))
        return (key, on) if (on := next(fits, None)) else None

    def _is_angle(self, name: str, limit: int) -> bool:
        if name not in self.numbers or _ERROR.search(name.lower()) or _MOTION.search(name.lower()):
            return False
        return bool(np.median(np.abs(self.numbers[name])) <= limit)


def _numbers(cells: list[str]) -> Floats:
    """Empty unless every cell is a number."""
    forms = [plain_form(cell) for cell in cells if cell.lower().lstrip("+-") not in ("inf", "infinity")]
    return np.empty(0) if any(isinstance(form, str) for form in forms) else np.array(forms, float)
