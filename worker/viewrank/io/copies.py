"""Imported copies: what is selected for one, where it lies, and its record `import.json`. Light to import."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from viewrank import __version__
from viewrank.errors import InputError
from viewrank.io.files import InputFile, files_in, hash_files, json_bytes, read_json, sha256_of
from viewrank.io.formats import Format
from viewrank.io.layout import Layout
from viewrank.io.notation import is_logarithmic
from viewrank.io.parts import Origin, Part, files_below
from viewrank.progress import log
from viewrank.records import Record, Version

IMPORT_RECORD = "import.json"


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
    parts: dict[str, list[Path]]
    original_entries: list[Path]
    supplements: dict[str, Supplement] = field(default_factory=dict)
    lookalikes: dict[str, Lookalike] = field(default_factory=dict)
    renames: bool = False  # so even plain files must be copied

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def originals(self) -> dict[str, Path]:
        return {self.name_of(path): path for entry in self.original_entries for path in files_below(entry)}

    def notice_unread(self, joined: Collection[Path] = ()) -> None:
        read = {part for parts in self.parts.values() for part in parts}.union(joined)
        for entry in self.original_entries:
            if read.isdisjoint(files_below(entry)):
                log.warning(
                    f"{entry} is not read. If it is part of a catalogue, "
                    "put all the parts in one folder named after the catalogue."
                )


class ColumnRead(Record, frozen=True):
    name: str
    unit: str | None
    converted_to: str | None


class FileRead(Record, frozen=True):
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

    @property
    def place_column(self) -> str:
        """The copy's column that says where in this file each row came from."""
        return f"({'joined' if self.joined_on else 'original'} {self.counted_in})"


class Import(Record, frozen=True):
    format_version: Version
    worker_version: str
    originals: list[InputFile]
    copies: list[InputFile]
    files: list[FileRead]

    def with_origins(self, part: Part, root: Path) -> Part:
        """A part of this copy, knowing the files in `root` that it was made from."""
        origins = tuple(
            Origin(root / file.path, file.counted_in, file.place_column, frozenset(own.name for own in file.columns))
            for file in self.files
            if file.copy == part.name
        )
        return replace(part, copied=True, origins=origins)

    def notices(self) -> Iterator[str]:
        """Whatever was done to the data beyond copying it."""
        for file in self.files:
            if file.set_aside:
                counts = ", ".join(f"{count:,} {kind}" for kind, count in file.set_aside.items())
                yield f"{file.path}: rows set aside: {counts}"
            if file.decimal_comma:
                yield f"{file.path}: commas in numbers were read as decimal marks"
            for column in file.columns:
                if column.converted_to:
                    yield f"{file.path}: `{column.name}` was converted from {column.unit} to {column.converted_to}"
                elif column.unit and is_logarithmic(column.unit):
                    yield f"{file.path}: `{column.name}` is in {column.unit}, a logarithm, so it needs no log transform"


def default_copy(out: Path, selection: Selection, originals: list[InputFile]) -> Path:
    digest = sha256_of(json_bytes([originals, selection.layouts, __version__]))
    return out / "inputs" / f"imported-{digest[:16]}"


def intact_record(folder: Path, originals: list[InputFile]) -> Import:
    """An altered copy is refused and not replaced, since it may hold someone's edits."""
    files = {name: path for name, path in files_in(folder).items() if not path.name.startswith(".")}
    try:
        record = read_json(files.pop(IMPORT_RECORD), Import)
        if record.originals == originals and record.copies == hash_files(files):
            return record
    except (KeyError, InputError):
        pass
    raise InputError(
        f"{folder}: this imported copy has been altered. Make any corrections in the originals, "
        "then delete this folder so that they are imported again."
    )


def announce(selection: Selection, record: Import) -> None:
    selection.notice_unread({selection.root / file.path for file in record.files})
    for notice in record.notices():
        log.warning(notice)
