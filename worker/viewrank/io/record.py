"""`import.json`: what was read, and how. Light to import."""

from collections.abc import Iterator
from typing import Literal

from viewrank.io.files import InputFile
from viewrank.io.formats import Format
from viewrank.io.units import is_logarithmic
from viewrank.records import Record, Version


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
