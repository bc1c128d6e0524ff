"""Which files in DATA make up a catalogue (I1, I2, I7; F1 to F3, F13)."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..paths import exists, is_dir, is_file
from ..spec.columns import Columns

PARQUET_ENDINGS = (".parquet", ".parq", ".pq")
PARTITION = re.compile(r"(.*/)?Norder=(\d+)/(Dir=\d+/)?Npix=(\d+)[./].*", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class Folder:
    """DATA, or an imported copy."""

    path: Path
    rules: Columns

    def _error(self, clause: str, problem: str) -> InputError:
        return InputError(clause if self.rules.version > 1 else "I1", problem)

    def _visible(self, folder: Path) -> list[Path]:
        if not is_dir(folder):
            raise self._error("F2", f"{folder} is not a folder")
        shown = (path for path in folder.iterdir() if not re.match(self.rules.ignored_names, path.name.lower()))
        return sorted(shown, key=lambda path: path.name)

    def starting_with(self, *words: str) -> list[Path]:
        return [path for path in self._visible(self.path) if path.name.lower().startswith(words)]

    def all_named(self, name: str) -> list[Path]:
        return [path for path in self._visible(self.path) if stem(path) == name]

    def named(self, name: str) -> Path:
        return self.only(self.all_named(name), name)

    def only(self, entries: list[Path], name: str) -> Path:
        if len(entries) != 1:
            raise self._error("F2", f"{self.path} must have one entry for {name}, and has {len(entries)}")
        return entries[0]

    def at(self, file: str) -> Path | None:
        """The entry that a spec's `file` gives, if it is there."""
        path = Path(file)
        if self.rules.version > 1:
            if path.is_absolute() or ".." in path.parts:
                raise InputError("F2", f"{file} is not within DATA")
            if any(re.match(self.rules.ignored_names, name.lower()) for name in path.parts):
                return None
        return self.path / path if exists(self.path / path) else None

    def files(self, entry: Path) -> list[Path]:
        """Every file in or below an entry, in order of path."""
        if is_file(entry):
            return [entry]
        inside = self._visible(entry)
        if self.rules.version == 1 and not all(is_file(path) for path in inside):
            raise InputError("I1", f"{entry} must be a file, or a folder that holds files and nothing else")
        return [file for path in inside for file in self.files(path)]

    def parts(self, entry: Path) -> list[Path]:
        files = self.files(entry)
        if not files:
            raise self._error("F3", f"{entry} holds no file")
        partitions = {file: match for file in files if (match := partition(file, entry))}
        if len({match[1] for match in partitions.values()}) > 1:
            raise InputError("F3", f"{entry} is a collection of HATS catalogues")
        nested = any(file != entry and file.parent != entry for file in files)
        if nested and not partitions and not all(map(is_parquet, files)):
            raise InputError("F3", f"{entry} has subfolders, and files that are not Parquet")
        return list(partitions) or files

    def recorded(self, file: Path) -> str:
        return os.fsencode(file.relative_to(self.path).as_posix()).decode(errors="backslashreplace")


def stem(path: Path) -> str:
    return path.name.partition(".")[0].lower()


def is_parquet(path: Path) -> bool:
    return path.name.lower().endswith(PARQUET_ENDINGS)


def is_flux_file(path: Path) -> bool:
    return stem(path).startswith("higal") and stem(path).endswith("_fir") and is_file(path)


def partition(file: Path, entry: Path) -> re.Match[str] | None:
    return PARTITION.fullmatch(file.relative_to(entry).as_posix()) if is_parquet(file) else None
