"""`import.json`: the worker's account of a copy (I7, F13)."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ..custody.folder import DAMAGE
from ..custody.records import InputFile
from ..errors import InputError
from ..reading.discovery import IMPORT_RECORD, Data
from ..spec.columns import Kind
from ..spec.protocol import Strict
from .described import readme_of

Format = Literal[
    "arrow", "cds", "delimited", "ecsv", "fits", "hdf5", "ipac", "npz", "parquet", "sextractor", "votable", "workbook"
]


class ColumnRead(Strict, frozen=True):
    name: str
    unit: str | None
    converted_to: str | None
    kind: Kind


class FileRead(Strict, frozen=True):
    catalogue: str
    path: str
    copy: str
    joined_on: str | None
    format: Format
    gzip: bool
    separator: Literal[",", "\t", ";", "|", " "] | None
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


class Import(Strict, frozen=True, tag_field="format_version", tag=2):
    worker_version: str
    originals: list[InputFile]
    copies: list[InputFile]
    files: list[FileRead]


class OlderImport(Struct, frozen=True, tag_field="format_version", tag=1):
    originals: list[InputFile]


def read_import(copy: Path) -> Import | OlderImport:
    try:
        record: Import | OlderImport = msgspec.json.decode(
            (copy / IMPORT_RECORD).read_bytes(), type=Import | OlderImport
        )
    except (msgspec.MsgspecError, *DAMAGE) as error:
        raise InputError("I7", f"{IMPORT_RECORD} cannot be read: {error}") from error
    return record


def readmes(data: Data, imported: Import) -> list[Path]:
    """The `ReadMe` files that describe originals, and so are originals too."""
    described = {(part.catalogue, part.path) for part in imported.files if part.format == "cds"}
    found = []
    for name in data.layouts.keys() & {catalogue for catalogue, _ in described}:
        for file in (*data.folder.parts(data.original_entry(name)), data.flux_file(name)):
            with suppress(*DAMAGE):  # reported when the file is read
                if file and (name, data.folder.recorded(file)) in described and (readme := readme_of(file)):
                    found.append(readme)
    return found
