"""The folder of a download. Parts wait in a hidden folder, and a catalogue gets its name only when it is whole.

A file is always written before the record that mentions it, so the process can die between any two lines here.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

from viewrank import __version__
from viewrank.cohort.inputs import FETCH_RECORD
from viewrank.errors import InputError
from viewrank.io.files import InputFile, hash_files, read_json, write_bytes, write_json
from viewrank.io.parts import entries, stem_of
from viewrank.io.raw import csv_rows
from viewrank.records import FORMAT_VERSION
from viewrank.surveys.download import Download, FetchRecord, Part, Settings
from viewrank.surveys.download.selections import Piece

_LOCK, _UNFINISHED = ".fetch-lock", ".fetch-parts"
_PART_REMEDY = "Without this file, its rows are downloaded again."


class Folder:
    def __init__(self, path: Path, record: FetchRecord) -> None:
        self.path, self.record, self.unfinished = path, record, path / _UNFINISHED

    def file(self, name: str) -> Path:
        return self.path / f"{name}.csv"

    def has(self, name: str) -> bool:
        return name in self.record.catalogues and self.record.catalogues[name].file is not None

    def begin(self, name: str, table: str) -> Download:
        """The catalogue's download so far."""
        download = self.record.catalogues.get(name)
        if download is None or not download.parts:
            download = self.record.catalogues[name] = Download(table)
        require_same(self.path, f"{name} table", download.table, table)
        return download

    def add_part(self, name: str, steps: range, piece: Piece, maxrec: int) -> None:
        path = self.unfinished / f"{name}-{steps.start}-{steps.stop}.rows"
        write_bytes(path, csv_rows(piece.cells))
        counts = piece.rows_received, len(piece.cells)
        download = self.record.catalogues[name]
        download.parts.append(Part(steps.start, steps.stop, piece.query, maxrec, _now(), *counts, _hashed(path)))
        download.units |= piece.units
        self.save()

    def join_parts(self, name: str, header: list[str]) -> None:
        download, joined = self.record.catalogues[name], self.unfinished / self.file(name).name
        with joined.open("wb") as file:
            file.write(",".join(header).encode() + b"\n")
            for part in download.parts:
                _require_unchanged(self.unfinished, part.file, _PART_REMEDY)
                with (self.unfinished / part.file.path).open("rb") as rows:
                    shutil.copyfileobj(rows, file)
            file.flush()
            os.fsync(file.fileno())
        download.file = _hashed(joined)
        self.save()
        self._reveal(name)

    def finish(self) -> None:
        if not self.record.finished:
            self.record.finished = _now()
            self.save()
        shutil.rmtree(self.unfinished, ignore_errors=True)

    def save(self) -> None:
        for download in self.record.catalogues.values():
            download.rows = sum(part.rows_kept for part in download.parts)
        write_json(self.path / FETCH_RECORD, self.record)

    def take_stock(self) -> None:
        """Holds the files to the record, before anything is added to them."""
        for name in self.record.settings.columns:
            download = self.record.catalogues.get(name)
            if download and download.file:
                if (self.unfinished / download.file.path).exists():
                    self._reveal(name)
                _require_unchanged(self.path, download.file, "Restore it, or fetch into a new folder.")
                continue
            self._require_free(name)
            if download:
                download.parts = list(takewhile(self._is_kept, download.parts))

    def _is_kept(self, part: Part) -> bool:
        if not (self.unfinished / part.file.path).exists():
            return False
        _require_unchanged(self.unfinished, part.file, _PART_REMEDY)
        return True

    def _reveal(self, name: str) -> None:
        self._require_free(name)
        (self.unfinished / self.file(name).name).rename(self.file(name))

    def _require_free(self, name: str) -> None:
        for entry in entries(self.path):
            if stem_of(entry) == name:
                raise InputError(f"{entry} is not from this download. Move it away; nothing is overwritten.")


@contextmanager
def open_folder(path: Path, settings: Settings) -> Iterator[Folder]:
    """A new download or an earlier one with the same settings, for this process alone."""
    if path.exists() and not (path.is_dir() and (not entries(path) or (path / FETCH_RECORD).exists())):
        raise InputError(f"{path} already exists and is not a download. Name a new folder; nothing is overwritten.")
    _earlier_record(path / FETCH_RECORD)  # someone else's fetch.json is refused before the lock file is made
    path.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        folder = Folder(path, _record_for(path, settings))
        folder.take_stock()
        if not folder.record.finished:
            folder.save()
            folder.unfinished.mkdir(exist_ok=True)
        yield folder


def require_same(path: Path, setting: str, before: object, given: object) -> None:
    if before != given:
        raise InputError(
            f"{path} was begun with {setting} {before}, not {given}. Resume it as it was begun, or name a new folder."
        )


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The kernel drops the lock when its process ends, so it cannot go stale."""
    with (path / _LOCK).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another `viewrank fetch` is writing to {path}. Wait for it, or stop it.") from None
        yield


def _record_for(path: Path, settings: Settings) -> FetchRecord:
    earlier = _earlier_record(path / FETCH_RECORD)
    if earlier is None or not any(download.parts for download in earlier.catalogues.values()):
        # With nothing saved there is nothing to mix, so a mistyped address can be corrected.
        software = {"viewrank": __version__} | {name: version(name) for name in ("pyvo", "astropy")}
        return FetchRecord(FORMAT_VERSION, software, _now(), None, settings, {})
    for name in Settings.__struct_fields__:
        if name != "vizier_url" or "malt90" in earlier.catalogues:
            require_same(path, name, getattr(earlier.settings, name), getattr(settings, name))
    earlier.settings = settings
    return earlier


def _earlier_record(path: Path) -> FetchRecord | None:
    try:
        return read_json(path, FetchRecord) if path.exists() else None
    except InputError as error:
        raise InputError(f"{error} Restore it, or fetch into a new folder.") from None


def _require_unchanged(within: Path, file: InputFile, remedy: str) -> None:
    path = within / file.path
    if not path.is_file() or _hashed(path) != file:
        raise InputError(f"{path} has been changed or removed since it was downloaded. {remedy}")


def _hashed(path: Path) -> InputFile:
    return hash_files({path.name: path})[0]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
