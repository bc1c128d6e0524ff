"""Imported copies: what is selected for one, where it lies, and its record `import.json` (F13). Light to import."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from viewrank import __version__
from viewrank.errors import InputError
from viewrank.io.files import InputFile, hash_files, json_bytes, read_json, sha256_of
from viewrank.io.formats import Format, readme_of
from viewrank.io.layout import Conventions, Kind, Layout
from viewrank.io.notation import is_logarithmic
from viewrank.io.parts import Origin, Part, files_below, name_within
from viewrank.progress import log
from viewrank.records import Record

IMPORT_RECORD = "import.json"
IMPORT_VERSION: Literal[2] = 2


@dataclass(frozen=True)
class Supplement:
    """A second file that holds, by key, the columns which a catalogue's own files lack."""

    path: Path
    key: str


@dataclass(frozen=True)
class Lookalike:
    """Another catalogue with the same column names, told by what its files call themselves."""

    title: re.Pattern[str]
    description: str
    right_one: str


@dataclass(frozen=True)
class Selection:
    """The files to import, by catalogue, and the entries of `root` that are recorded as their originals."""

    root: Path
    layouts: dict[str, Layout]
    conventions: Conventions
    parts: dict[str, list[Part]]
    entries: dict[str, list[Path]]
    supplements: dict[str, Supplement] = field(default_factory=dict)
    lookalikes: dict[str, Lookalike] = field(default_factory=dict)
    renames: bool = False  # so even plain files must be copied

    def only(self, names: Collection[str]) -> Selection:
        kept = [name for name in self.parts if name in names]
        return replace(
            self,
            layouts={name: self.layouts[name] for name in kept},
            parts={name: self.parts[name] for name in kept},
            entries={name: self.entries[name] for name in kept},
        )

    def originals(self) -> dict[str, Path]:
        files = [path for own in self.entries.values() for entry in own for path in files_below(entry)]
        readmes = [readme for parts in self.parts.values() for part in parts if (readme := readme_of(part.path))]
        return {name_within(self.root, path): path for path in files + readmes}

    def notice_unread(self, joined: Collection[str] = ()) -> None:
        read = {part.name for parts in self.parts.values() for part in parts}.union(joined)
        for entry in (entry for own in self.entries.values() if len(own) > 1 for entry in own):
            if read.isdisjoint(name_within(self.root, path) for path in files_below(entry)):
                log.warning(
                    f"{name_within(self.root, entry)} is not read. If it is part of a catalogue, "
                    "put all the parts in one folder named after the catalogue."
                )


class ColumnRead(Record, frozen=True):
    name: str
    unit: str | None
    converted_to: str | None
    kind: Kind


class FileRead(Record, frozen=True):
    catalogue: str
    path: str
    copy: str
    joined_on: str | None
    format: Format
    gzip: bool
    separator: str | None
    header_line: int | None
    decimal_comma: bool
    counted_in: Literal["line", "row"]
    columns: list[ColumnRead]
    rows: int
    set_aside: dict[str, int]
    table: int | None
    units_line: int | None
    row_names: bool
    equinox: str | None

    @property
    def place_column(self) -> str:
        """The copy's column that says where in this file each row came from."""
        return f"({'joined' if self.joined_on else 'original'} {self.counted_in})"

    def origin(self, root: Path) -> Origin:
        units = {own.name: own.converted_to or own.unit for own in self.columns}
        return Origin(root / self.path, self.counted_in, self.place_column, units)

    def notices(self) -> Iterator[str]:
        """Whatever was done to the data beyond copying it."""
        if self.table:
            yield f"of its several tables, number {self.table} was read"
        if self.set_aside:
            yield f"rows set aside: {', '.join(f'{count:,} {kind}' for kind, count in self.set_aside.items())}"
        if self.row_names:
            yield "each row has one cell more than the header, so the first was taken for R's row number"
        if self.decimal_comma:
            yield "commas in numbers were read as decimal marks"
        if self.equinox:
            yield f"positions were converted from equinox {self.equinox} to ICRS"
        for column in self.columns:
            if column.converted_to:
                yield f"`{column.name}` was converted from {column.unit} to {column.converted_to}"
            elif column.unit and is_logarithmic(column.unit):
                yield f"`{column.name}` is in {column.unit}, a logarithm, so it needs no log transform"


class Import(Record, frozen=True):
    format_version: Literal[2]
    worker_version: str
    originals: list[InputFile]
    copies: list[InputFile]
    files: list[FileRead]

    def with_origins(self, part: Part, root: Path) -> Part:
        """A part of this copy, knowing the files in `root` that it was made from."""
        return replace(part, origins=tuple(file.origin(root) for file in self.files if file.copy == part.name))

    def notices(self) -> Iterator[str]:
        return (f"{file.path}: {notice}" for file in self.files for notice in file.notices())


class AnyImport(msgspec.Struct):
    """The one field of `import.json` that a run relies on, in every version."""

    originals: list[InputFile]


def default_copy(out: Path, selection: Selection, originals: list[InputFile]) -> Path:
    entries = {name: [part.name for part in parts] for name, parts in selection.parts.items()}
    digest = sha256_of(json_bytes([originals, entries, selection.layouts, __version__, IMPORT_VERSION]))
    return out / "inputs" / f"imported-{digest[:16]}"


def intact_record(folder: Path, originals: list[InputFile]) -> Import:
    """An altered copy is refused and not replaced, since it may hold someone's edits."""
    files = {name_within(folder, path): path for path in files_below(folder)}
    try:
        record = read_json(files.pop(IMPORT_RECORD), Import)
        if record.originals == originals and record.copies == hash_files(files):
            return record
    except KeyError, InputError:
        pass
    raise InputError(
        f"{folder}: this imported copy has been altered. Make any corrections in the originals, "
        "then delete this folder so that they are imported again."
    )


def announce(selection: Selection, record: Import) -> None:
    selection.notice_unread({file.path for file in record.files})
    for notice in record.notices():
        log.warning(notice)
