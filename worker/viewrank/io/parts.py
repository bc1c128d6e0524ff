"""The files of a catalogue: how a folder lists them, and where an imported one came from. Light to import."""

import csv
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from viewrank.errors import InputError


@dataclass(frozen=True)
class Origin:
    """A file that was imported."""

    path: Path
    counted_in: str  # "line" or "row"
    place_column: str  # of the copy: where in this file each row came from
    titles: frozenset[str]  # the columns that it gave


@dataclass(frozen=True)
class Part:
    path: Path
    name: str = ""  # as registered: its path within the imported copy if `copied`, or else within DATA
    copied: bool = False
    cell: tuple[int, int] | None = None  # the HEALPix order and pixel of a HATS partition
    origins: tuple[Origin, ...] = ()

    def source(self, title: str = "") -> Path:
        """The file that the user knows, and in which this column is to be mended."""
        return self._origin(title).path if self.origins else self.path

    def place(self, row: int, title: str = "") -> str:
        """Where a data row, counted from 1, is in that file."""
        if not self.origins:
            return f"data row {row:,}"
        origin = self._origin(title)
        with self.path.open(encoding="utf-8", newline="") as lines:
            cells = next(islice(csv.DictReader(lines), row - 1, None))
        return f"{origin.counted_in} {int(cells[origin.place_column]):,}"

    def _origin(self, title: str) -> Origin:
        return next((origin for origin in self.origins if title in origin.titles), self.origins[0])


def require_data(data: Path) -> None:
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Check the path given as DATA.")


def entries(folder: Path) -> list[Path]:
    return sorted((entry for entry in folder.iterdir() if not entry.name.startswith(".")), key=lambda entry: entry.name)


def stem_of(entry: Path) -> str:
    return entry.name.partition(".")[0].lower()


def files_below(entry: Path) -> list[Path]:
    return [path for inner in entries(entry) for path in files_below(inner)] if entry.is_dir() else [entry]


def parts_of(entry: Path) -> list[Path]:
    if not entry.is_dir():
        return [entry]
    parts = entries(entry)
    if not parts:
        raise InputError(f"{entry}: the folder is empty. Put the catalogue's parts in it, or use one file.")
    for part in parts:
        if part.is_dir():
            raise InputError(f"{part}: a folder of parts cannot hold a folder. Move its files up into {entry.name}/.")
    return parts
