"""The files of a catalogue: how a folder lists them, and where an imported one came from (F1, F3). Light to import."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.files import spelt
from viewrank.io.formats import plain_format

IGNORED_NAMES = re.compile(
    r"\.|~\$|__macosx$|thumbs\.db$|desktop\.ini$|readme($|\.)|_success$|_(common_)?metadata$|_(started|committed)_",
    re.IGNORECASE,
)
_PARTITION = re.compile(r"(?P<tree>.*/)?Norder=(?P<order>[0-9]+)/(Dir=[0-9]+/)?Npix=(?P<pixel>[0-9]+)[./].*")


@dataclass(frozen=True)
class Origin:
    """A file that was imported."""

    path: Path
    counted_in: str  # "line" or "row"
    place_column: str  # of the copy: where in this file each row came from
    units: dict[str, str | None]  # of the columns that it gave, as they are in the copy


@dataclass(frozen=True)
class Part:
    path: Path
    name: str = ""  # as registered: its path within the imported copy if `copied`, or else within DATA
    copied: bool = False
    cell: tuple[int, int] | None = None  # the HEALPix order and pixel of a HATS partition
    origins: tuple[Origin, ...] = ()
    converted: bool = False  # it lies in an imported copy, which may be DATA itself

    def source(self, title: str = "") -> Path:
        """The file that the user knows, and in which this column is to be mended."""
        return self._origin(title).path if self.origins else self.path

    def place(self, row: int, title: str = "") -> str:
        """Where a data row, counted from 1, is in that file."""
        if not self.origins:
            return f"data row {row:,}"
        origin = self._origin(title)
        return f"{origin.counted_in} {self._copied_cell(row, origin.place_column):,}"

    def _origin(self, title: str) -> Origin:
        return next((origin for origin in self.origins if title in origin.units), self.origins[0])

    def _copied_cell(self, row: int, column: str) -> int:
        with self.path.open("rb") as file:
            if plain_format(self.path) == "parquet":
                from pyarrow.parquet import ParquetFile

                return int(ParquetFile(file).read([column])[0][row - 1].as_py())
            return int(next(islice(csv.DictReader(map(bytes.decode, file)), row - 1, None))[column])


def require_data(data: Path) -> None:
    try:
        data.stat()  # `exists` would call a path that may not be read a missing one
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{data}: no such file or folder. Check the path given as DATA.") from None


def entries(folder: Path) -> list[Path]:
    return sorted((own for own in folder.iterdir() if not IGNORED_NAMES.match(own.name)), key=lambda own: own.name)


def stem_of(entry: Path) -> str:
    return entry.name.partition(".")[0].lower()


def name_within(root: Path, path: Path) -> str:
    return spelt(path.relative_to(root).as_posix())


def files_below(entry: Path) -> list[Path]:
    return [path for inner in entries(entry) for path in files_below(inner)] if entry.is_dir() else [entry]


def parts_of(entry: Path, root: Path | None = None) -> list[Part]:
    """A file, a folder of files, or a tree of Parquet files. Each is named by its path within `root`."""
    root, files = root or entry.parent, files_below(entry)
    if not files:
        raise InputError(f"{entry}: the folder is empty. Put the catalogue's parts in it, or use one file.")
    for path in files:
        if not path.is_file():
            raise InputError(f"{path}: not a regular file, so it cannot be read twice. Save the table to a file.")
    others = [path for path in files if plain_format(path) != "parquet"]
    partitions = {
        path: match
        for path in files
        if plain_format(path) == "parquet" and (match := _PARTITION.fullmatch(name_within(entry, path)))
    }
    if len(trees := sorted({match["tree"] or "./" for match in partitions.values()})) > 1:
        raise InputError(f"{entry}: holds more than one HATS tree ({', '.join(trees)}). Name the main one's folder.")
    if partitions:
        return [
            Part(path, name_within(root, path), cell=(int(match["order"]), int(match["pixel"])))
            for path, match in partitions.items()
        ]
    if others and any(entry not in (path, path.parent) for path in files):
        raise InputError(
            f"{others[0]}: not Parquet, and only a tree of Parquet files can have subfolders. "
            f"Move all the parts up into {entry.name}/, or remove this file."
        )
    return [Part(path, name_within(root, path)) for path in files]
