"""The inputs in DATA against those registered, without the worker's word for what is there (V1, V7, U22, P1)."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..audit import Audit
from ..errors import Halt, InputError, UsageError
from ..findings import Code
from ..originals.confirm import confirm_copy
from ..originals.record import Import, OlderImport, read_import, readmes
from ..paths import exists, is_file
from ..reading.discovery import IMPORT_RECORD, Data
from ..reading.entries import Folder
from ..reading.files import InputTable
from .folder import is_plain_name, sha256_of
from .records import (
    ATTEMPT,
    AWAITED,
    REGISTRATION,
    AnyRegistration,
    AttemptRecord,
    Awaited,
    CatalogueFile,
    InputFile,
    RegistrationV2,
    Source,
)

FEATURE_ARRAYS, SAVED_SPLITS, PREDICTIONS = "features.npz", "splits.csv.gz", "predictions.npz"
GIVEN_A_COPY = (
    "The inputs are an imported copy, so its conversion from the original files was not checked. "
    "To have that checked, run on the originals and give them with --data."
)
OLDER_COPY = (
    "An earlier release imported the inputs, and its conversion of the original files cannot be checked. "
    "To have that checked, run the study again with this release."
)


@dataclass(frozen=True)
class Inputs:
    source: Source
    parts: dict[str, list[Path]] = field(default_factory=dict)  # by entry; empty with --without-inputs
    tables: dict[str, InputTable] = field(default_factory=dict)  # by catalogue
    stamps: dict[Path, tuple[int, ...]] = field(default_factory=dict)


class Found(NamedTuple):
    file: Path
    folder: Folder
    catalogue: str = ""
    copied: bool | None = None  # None where the run's own copy is given as DATA


@contextmanager
def refusing_bad_inputs(audit: Audit) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise audit.at(Code.INPUT_REFUSED, clause=error.clause).halt(str(error)) from error


def check_inputs(audit: Audit, record: AttemptRecord, registered: AnyRegistration) -> Inputs:
    site = audit.at(Code.REGISTRATION, REGISTRATION)
    awaited = registered.awaited if isinstance(registered, RegistrationV2) else []
    if audit.request.without_inputs:
        audit.checked_from = "saved_arrays"
        _late_inputs(audit, registered, awaited)
        audit.unconfirmed.append("registration/registration.json: source, inputs and originals")
        if (registered.source == "table") != Data(Path(), audit.study).is_users:
            raise site.halt("source does not fit the spec", registered.source)
        return Inputs(registered.source)
    data = Data(_data_path(audit, record), audit.study, awaited)
    source = _source(data)
    audit.checked_from = "input_arrays" if source == "arrays" else "imported_copies" if data.is_copy else "raw_inputs"
    listed = [*_in_order(audit, registered.inputs, REGISTRATION), *_late_inputs(audit, registered, awaited)]
    site.match("source", registered.source, source)
    with refusing_bad_inputs(audit):
        if source == "arrays":
            return _check_arrays(audit, data, registered)
        return _check_catalogues(audit, data, record.imported_copy, listed, registered.originals)


def check_untouched(audit: Audit, inputs: Inputs) -> None:
    """The bytes that were parsed must be the bytes that were hashed."""
    for path, stamp in inputs.stamps.items():
        if not exists(path) or _stamp(path) != stamp:
            raise audit.at(Code.INPUT_CHANGED, path.name).halt("the file changed during the check")


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _data_path(audit: Audit, record: AttemptRecord) -> Path:
    if audit.request.data:
        return audit.request.data
    if record.data is None or not Path(record.data).is_absolute():
        raise audit.at(Code.ATTEMPT_RECORD, ATTEMPT).halt("data is not an absolute path", record.data)
    if not exists(Path(record.data)):
        raise UsageError(f"the recorded inputs, {record.data}, are not there; give --data PATH, or --without-inputs")
    return Path(record.data)


def _source(data: Data) -> Source:
    return "table" if data.is_users else "arrays" if is_file(data.path / FEATURE_ARRAYS) else "catalogues"


def _late_inputs(audit: Audit, registered: AnyRegistration, awaited: list[str]) -> list[CatalogueFile]:
    """The files of the awaited joins, which came after the registration (U22)."""
    if not awaited:
        return []
    allowed = [name for name, layout in audit.study.layouts.items() if layout.may_be_awaited and name in awaited]
    site = audit.at(Code.REGISTRATION, REGISTRATION, clause="U22")
    if awaited != allowed:
        raise site.halt("awaited is not a list of joins that may be awaited", awaited, allowed)
    late = audit.folder.record(AWAITED, Awaited).inputs
    early = {file.catalogue for file in registered.inputs if isinstance(file, CatalogueFile)}
    if early & set(awaited) or {file.catalogue for file in late} != set(awaited):
        raise site.halt(f"the files of the awaited joins, and no others, must be in {AWAITED}")
    _in_order(audit, late, AWAITED)
    return late


def _key(file: InputFile) -> tuple[str, str]:
    return file.catalogue if isinstance(file, CatalogueFile) else "", file.path


def _in_order(audit: Audit, files: Sequence[InputFile], artifact: str) -> Sequence[InputFile]:
    keys = list(map(_key, files))
    if keys != sorted(set(keys)):
        raise audit.at(Code.REGISTRATION, artifact).halt("the registered files are repeated or out of order")
    return files


def _check_arrays(audit: Audit, data: Data, registered: AnyRegistration) -> Inputs:
    names = (FEATURE_ARRAYS, SAVED_SPLITS, PREDICTIONS, IMPORT_RECORD)
    parts = {name: [data.path / name] for name in names if is_file(data.path / name)}
    if SAVED_SPLITS not in parts:
        raise InputError("P1", f"{data.path} has {FEATURE_ARRAYS} but no {SAVED_SPLITS}")
    stamps = _check_files(audit, "data", [Found(file, data.folder) for [file] in parts.values()], registered.inputs)
    _match_originals(audit, registered.originals, read_import(data.path) if data.is_copy else None)
    return Inputs("arrays", parts, stamps=stamps)


def _check_catalogues(
    audit: Audit, data: Data, copy_name: str | None, listed: list[InputFile], originals: list[InputFile]
) -> Inputs:
    copy = None if copy_name is None or data.is_copy else _imported_copy(audit, copy_name)
    if copy_name is not None and data.is_copy:
        _require_whole_copy(data, listed)
    with_record = copy or (data.folder if data.is_copy else None)
    imported = read_import(with_record.path) if with_record else None
    copied = _copied_catalogues(data, imported) if copy else []
    stamps = {}
    if copy:
        files = data.originals(copied) + (readmes(data, imported) if isinstance(imported, Import) else [])
        stamps = _check_files(audit, "original", [Found(file, data.folder) for file in files], originals)
    tables = data.tables(copy, copied)
    in_data = None if data.is_copy and copy_name else False
    found = [
        Found(part, copy, name, True) if copy and name in copied else Found(part, data.folder, name, in_data)
        for name, table in tables.items()
        for part in table.parts
    ]
    if with_record:
        found.append(Found(with_record.path / IMPORT_RECORD, with_record, IMPORT_RECORD, True if copy else in_data))
    stamps |= _check_files(audit, "data", found, listed)
    _match_originals(audit, originals, imported)
    if imported:
        _confirm(audit, data, copy, imported)
    if audit.study.columns.version > 1:
        _check_plain_parts(data, tables, copied)
    return Inputs(_source(data), {name: table.parts for name, table in tables.items()}, tables, stamps)


def _imported_copy(audit: Audit, name: str) -> Folder:
    copy = audit.request.run.parent.parent / "inputs" / name
    if not is_plain_name(name) or copy.is_symlink() or any(path.is_symlink() for path in copy.rglob("*")):
        raise audit.at(Code.FILE_UNSAFE, ATTEMPT, clause="I7").halt("imported_copy leads out of inputs/", name)
    if not is_file(copy / IMPORT_RECORD):
        raise audit.at(Code.INPUT_SET, ATTEMPT).halt(f"there is no imported copy at {copy}")
    return Folder(copy, audit.study.columns)


def _require_whole_copy(data: Data, listed: list[InputFile]) -> None:
    for file in listed:
        if isinstance(file, CatalogueFile) and not file.copied and not exists(data.path / file.path):
            raise UsageError(f"the run read {file.path} in place, so it is not in this copy; give --data the originals")


def _copied_catalogues(data: Data, imported: Import | OlderImport | None) -> list[str]:
    if not (isinstance(imported, Import) and data.is_users):
        return list(data.layouts)
    named = {part.catalogue for part in imported.files}
    return [name for name in data.layouts if name in named and name not in data.awaited]


def _match_originals(audit: Audit, registered: list[InputFile], imported: Import | OlderImport | None) -> None:
    recorded = msgspec.to_builtins(imported.originals if imported else [])
    audit.at(Code.REGISTRATION, REGISTRATION).match("originals", msgspec.to_builtins(registered), recorded)


def _confirm(audit: Audit, data: Data, copy: Folder | None, imported: Import | OlderImport) -> None:
    if copy is None:
        limits = [GIVEN_A_COPY]
    elif isinstance(imported, Import) and audit.study.columns.version > 1:
        limits = confirm_copy(audit, data, copy, imported, _copied_catalogues(data, imported))
    else:
        limits = [OLDER_COPY]
    if limits:
        audit.checked_from = "imported_copies"
        audit.limits.extend(limits)
        audit.unconfirmed.append("import.json: the conversion of the originals")


def _check_plain_parts(data: Data, tables: dict[str, InputTable], copied: Collection[str]) -> None:
    for name, table in tables.items():
        table.check_headers()
        if name not in copied and not data.is_copy:
            table.refuse_unconverted(frozen=not data.is_users)
            if data.is_users:
                table.refuse_doubtful_angles()


def _check_files(
    audit: Audit, kind: str, files: list[Found], listed: Sequence[InputFile]
) -> dict[Path, tuple[int, ...]]:
    """Compare the files that the checker found with those registered. No registered path is ever opened."""
    by_catalogue = any(isinstance(file, CatalogueFile) for file in listed)
    found = {(item.catalogue if by_catalogue else "", item.folder.recorded(item.file)): item for item in files}
    registered = {_key(file): file for file in listed}
    stamps = {item.file: _stamp(item.file) for item in files}
    before = audit.findings.seen.total()
    for key in sorted(found.keys() ^ registered.keys()):
        problem = "is there, but was not registered" if key in found else "was registered, but is not there"
        audit.at(Code.INPUT_SET, f"{kind}/{key[1]}").report(f"this input {problem}")
    for key in sorted(found.keys() & registered.keys()):
        item, file, name = found[key], registered[key], f"{kind}/{key[1]}"
        site = audit.at(Code.INPUT_CHANGED, name)
        digest = audit.input_digests[name] = sha256_of(item.file)
        if site.has_hash("the hash", file.sha256, digest):
            site.match("the registered size", file.bytes, item.file.stat().st_size)
        if isinstance(file, CatalogueFile) and item.copied is not None:
            site.under(Code.REGISTRATION, "U22").match("copied", file.copied, item.copied)
    if len(registered) < len(listed):
        audit.at(Code.REGISTRATION, REGISTRATION).report("the registered files are repeated")
    if audit.findings.seen.total() > before:
        raise Halt
    return stamps
