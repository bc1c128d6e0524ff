"""An imported copy against its originals, cell by cell (F13, F14, V7)."""

import lzma
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from ..audit import Audit
from ..custody.folder import DAMAGE, sha256_of
from ..custody.records import InputFile
from ..errors import Halt, InputError, is_out_of_memory
from ..findings import Code
from ..guard import MIB
from ..reading.cells import refuse_repeats
from ..reading.discovery import IMPORT_RECORD, Data
from ..reading.entries import Folder
from ..reading.files import open_plain
from ..reading.header import JOINED_PLACES, PLACES
from ..reading.source import Blocks, TooLarge
from ..site import Site
from ..spec.columns import CatalogueColumns, Columns
from .expected import shown, stripped_text
from .original import Original
from .part import Expected, Part
from .record import FileRead, Import

JOINED_ON = "designation"
BYTES_PER_FLUX_BYTE = 3


def confirm_copy(audit: Audit, data: Data, copy: Folder, imported: Import, copied: list[str]) -> list[str]:
    """Halt at a difference. Return a sentence for each reason why some original could not be read here."""
    site, before = audit.at(Code.IMPORT, IMPORT_RECORD, clause="F14"), audit.findings.seen.total()
    _check_listing(site, copy, imported)
    limits: dict[str, str] = {}
    for pair in _pairs(site, data, imported, copied):
        try:
            confirm_part(pair, copy.path / pair.record.copy, audit.guard.has_room, site)
        except (ImportError, MemoryError, TooLarge) as lack:
            limits.setdefault(type(lack).__name__, _limit(pair.record.path, lack))
    if audit.findings.seen.total() > before:
        raise Halt
    return list(limits.values())


@dataclass(frozen=True)
class Pair:
    """An original and the record of its copy, with those of a flux file if one is joined to it."""

    path: Path
    record: FileRead
    layout: CatalogueColumns
    rules: Columns
    is_users: bool
    flux_path: Path | None = None
    flux_record: FileRead | None = None


def _limit(path: str, lack: Exception) -> str:
    if isinstance(lack, ImportError) and not is_out_of_memory(lack):
        cause, remedy = f"the library {lack.name} is not installed", "Install it"
    else:
        more = f"about {math.ceil(lack.extra_bytes / MIB)} MiB" if isinstance(lack, TooLarge) else "much"
        cause = f"reading it would take {more} more memory, which this check does not have"
        remedy = "Give the check more (in its container, and in budgets.memory_mib if that is what holds it)"
    return f"The imported copy was not compared with its original {path}: {cause}. {remedy}, and check again."


def _check_listing(site: Site, copy: Folder, imported: Import) -> None:
    files = {copy.recorded(file): file for file in copy.files(copy.path) if file != copy.path / IMPORT_RECORD}
    found = {InputFile(name, file.stat().st_size, sha256_of(file)) for name, file in files.items()}
    if found != set(imported.copies) or files.keys() != {record.copy for record in imported.files}:
        raise site.halt("copies and files must list the other files of the copy", sorted(files))


def _pairs(site: Site, data: Data, imported: Import, copied: list[str]) -> Iterator[Pair]:
    if {record.catalogue for record in imported.files} != set(copied):
        raise site.halt("files does not name the catalogues that can be copied", expected=copied)
    for name in copied:
        parts, flux = data.folder.parts(data.original_entry(name)), data.flux_file(name)
        records = [record for record in imported.files if record.catalogue == name]
        for number, path in enumerate(parts, 1):
            stem = name if len(parts) == 1 else f"{name}/{number:0{len(str(len(parts)))}}"
            own = records.pop(0) if records else None
            if own is None or (own.path, own.joined_on) != (data.folder.recorded(path), None):
                raise site.halt(f"files has no record, in its place, of {data.folder.recorded(path)}")
            if own.copy not in (f"{stem}.csv", f"{stem}.parquet"):
                raise site.halt(f"the copy of {own.path} has the wrong name", own.copy, f"{stem}.csv")
            joined = flux and (data.folder.recorded(flux), own.copy, JOINED_ON)
            is_joined = records and (records[0].path, records[0].copy, records[0].joined_on) == joined
            flux_record = records.pop(0) if is_joined else None
            yield Pair(path, own, data.layouts[name], data.study.columns, data.is_users, flux, flux_record)
        if records:
            raise site.halt(f"files has a record of {records[0].path}, which is no part of {name}")


def confirm_part(pair: Pair, copy: Path, has_room: Callable[[int], bool], site: Site) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # the libraries' remarks on the files are not findings
            _compare(pair, copy, has_room, site)
    except InputError as error:
        site.under(Code.IMPORT, error.clause).report(f"{pair.record.path} does not give its copy: {error}")
    except (*DAMAGE, lzma.LZMAError, pa.ArrowTypeError) as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        site.report(f"{pair.record.path}, as {pair.record.format}, or its copy cannot be read: {error}")


def _compare(pair: Pair, copy_path: Path, has_room: Callable[[int], bool], site: Site) -> None:
    part = _open(pair, pair.path, pair.record, has_room)
    _match_record(site, pair.record, part)
    flux = _Flux(_open(pair, pair.flux_path, pair.flux_record, has_room), part) if pair.flux_record else None
    lacking = [name for name in pair.layout.columns if not (part.has(name) or (flux and flux.part.has(name)))]
    if any(not pair.layout.columns[name].optional for name in lacking):
        raise InputError("F7", f"it has no column {lacking[0]}")
    copy = _Copy(copy_path, pair.rules, part.names, flux.names if flux else None)
    convert = part.converter()
    for block in part.blocks():
        expected = convert(block) | (flux.joined_to(block) if flux else {})
        if not copy.agrees(site, expected, len(next(iter(block.values())))):
            return
    if copy.has_more():
        raise InputError("F14", f"the copy has more than its {copy.rows} rows")
    site.match(f"the rows of {pair.record.path}", pair.record.rows, copy.rows)
    if flux and pair.flux_record:
        _match_record(site, pair.flux_record, flux.part)
        site.match(f"the rows of {pair.flux_record.path}", pair.flux_record.rows, flux.partnered)


def _open(pair: Pair, path: Path | None, record: FileRead, has_room: Callable[[int], bool]) -> Part:
    shared = pair.flux_path is not None
    columns = {
        name: replace(column, optional=True) if shared and name != JOINED_ON else column
        for name, column in pair.layout.columns.items()
    }
    kinds = {column.name: column.kind for column in record.columns} if pair.is_users else None
    original = Original(path or pair.path, columns, pair.rules, has_room, record.separator, kinds, shared)
    return Part(original, record.format, pair.layout)


def _match_record(site: Site, record: FileRead, part: Part) -> None:
    columns = [[column.name, column.converted_to] for column in record.columns]
    for name, derived in part.facts().items():
        site.match(f"the {name} of {record.path}", columns if name == "columns" else getattr(record, name), derived)


class _Flux:
    """The columns that a Hi-GAL part lacks, from the flux file (F13)."""

    def __init__(self, flux: Part, part: Part) -> None:
        [self.key_in_part], [key] = part.header.named(JOINED_ON), flux.header.named(JOINED_ON)
        lacking = {name: column for name, column in flux.original.columns.items() if not part.has(name)}
        kept = {key, *flux.header.wanted(lacking)}
        flux.wanted = {place: column for place, column in flux.wanted.items() if place in kept}
        flux.original.afford(BYTES_PER_FLUX_BYTE * flux.original.unpacked_bytes())
        blocks = list(flux.blocks()) or [dict.fromkeys(kept, pa.nulls(0, pa.string()))]
        self.cells = {place: pa.concat_arrays([block[place] for block in blocks]) for place in blocks[0]}
        self.part, self.convert, self.partnered = flux, flux.converter(), 0
        self.names = [flux.header.names[place] for place in flux.wanted if place != key]
        self.keys = stripped_text(self.cells[key], [""])
        refuse_repeats(self.keys, "F13", "flux file's designation")

    def joined_to(self, block: dict[int, pa.Array]) -> Expected:
        partners = pc.index_in(stripped_text(block[self.key_in_part], [""]), self.keys, skip_nulls=True)
        self.partnered += len(partners) - partners.null_count
        expected = self.convert({place: cells.take(partners) for place, cells in self.cells.items()})
        return {name: expected[name] for name in self.names}


class _Copy:
    """A file of the copy, read in step with its original."""

    def __init__(self, path: Path, rules: Columns, names: list[str], joined: list[str] | None) -> None:
        source, self.file, self.rows = open_plain(path, rules), path.name, 0
        found = [
            PLACES if name in PLACES else JOINED_PLACES if name in JOINED_PLACES else name for name in source.names
        ]
        if found != [*names, PLACES, *([] if joined is None else [*joined, JOINED_PLACES])]:
            raise InputError("F13", f"the copy must have the columns {names + (joined or [])}, not {source.names}")
        self.names = names + (joined or [])
        self.blocks: Blocks = source.read([source.names.index(name) for name in self.names])
        self.unused: list[pa.Array] = []

    def has_more(self) -> bool:
        while not (self.unused and len(self.unused[0])):
            self.unused = next(self.blocks, [])
            if not self.unused:
                return False
        return True

    def _take(self, count: int) -> list[pa.Array]:
        pieces = []
        while count:
            if not self.has_more():
                raise InputError("F14", "the copy has fewer rows")
            pieces.append([cells[:count] for cells in self.unused])
            self.unused, count = [cells[count:] for cells in self.unused], count - len(pieces[-1][0])
        return [pa.concat_arrays(column) for column in zip(*pieces, strict=True)]

    def agrees(self, site: Site, expected: Expected, count: int) -> bool:
        """Whether the next rows are these. The first cell that is not is reported."""
        for name, cells in zip(self.names, self._take(count), strict=bool(count)):
            same = expected[name].agree(cells)
            if not same.all():
                row = int(np.argmin(same))
                message = f"in row {self.rows + row + 1} of the copy {self.file}, {name} is not the original's"
                site.under(Code.IMPORT, "F21").report(message, shown(cells, row), expected[name].shown(row))
                return False
        self.rows += count
        return True
