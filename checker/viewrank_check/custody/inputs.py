"""Finding the inputs in DATA, without the worker's word for what is there (I1, I2, I7, P1, V1)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..audit import Audit
from ..errors import Halt, InputError, UsageError
from ..findings import Code
from ..spec.protocol import Table
from ..spec.study import Study
from .folder import is_plain_name, sha256_of
from .records import ATTEMPT, REGISTRATION, AttemptRecord, InputFile, Registration, Source

IMPORT_RECORD = "import.json"
FEATURE_ARRAYS, SAVED_SPLITS, PREDICTIONS = "features.npz", "splits.csv.gz", "predictions.npz"


@dataclass(frozen=True)
class Inputs:
    source: Source
    parts: dict[str, list[Path]] = field(default_factory=dict)  # by entry; empty with --without-inputs
    stamps: dict[Path, tuple[int, ...]] = field(default_factory=dict)


class ImportRecord(msgspec.Struct):
    originals: list[InputFile]


@contextmanager
def refusing_bad_inputs(audit: Audit) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise audit.at(Code.INPUT_REFUSED, clause=error.clause).halt(str(error)) from error


def check_inputs(audit: Audit, record: AttemptRecord, registered: Registration) -> Inputs:
    site = audit.at(Code.REGISTRATION, REGISTRATION)
    if audit.request.without_inputs:
        audit.checked_from = "saved_arrays"
        audit.unconfirmed.append("registration/registration.json: source, inputs and originals")
        if (registered.source == "table") != bool(audit.study.single_table):
            raise site.halt("source does not fit the spec", registered.source)
        return Inputs(registered.source)
    with refusing_bad_inputs(audit):
        data = _data_path(audit, record)
        if record.imported_copy is not None and not (data / IMPORT_RECORD).exists():
            copy = _imported_copy(audit, record.imported_copy)
            _check_files(audit, "original", data, _originals(data, audit.study), registered.originals)
            data = copy
        source, parts = _discover(data, audit.study)
        files = [path for paths in parts.values() for path in paths]
        stamps = {path: _stamp(path) for path in files}
        _check_files(audit, "data", data, files, registered.inputs)
        originals = _read_originals(data / IMPORT_RECORD) if IMPORT_RECORD in parts else []
    site.match("source", registered.source, source)
    site.match("originals", msgspec.to_builtins(registered.originals), msgspec.to_builtins(originals))
    plain = "imported_copies" if IMPORT_RECORD in parts else "raw_inputs"
    audit.checked_from = "input_arrays" if source == "arrays" else plain
    if IMPORT_RECORD in parts:
        audit.unconfirmed.append("import.json: the conversion of the originals")
    return Inputs(source, parts, stamps)


def check_untouched(audit: Audit, inputs: Inputs) -> None:
    """The bytes that were parsed must be the bytes that were hashed."""
    for path, stamp in inputs.stamps.items():
        if not path.exists() or _stamp(path) != stamp:
            raise audit.at(Code.INPUT_CHANGED, path.name).halt("the file changed during the check")


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _data_path(audit: Audit, record: AttemptRecord) -> Path:
    if audit.request.data:
        return audit.request.data
    if record.data is None or not Path(record.data).is_absolute():
        raise audit.at(Code.ATTEMPT_RECORD, ATTEMPT).halt("data is not an absolute path", record.data)
    if not Path(record.data).exists():
        raise UsageError(f"the recorded inputs, {record.data}, are not there; give --data PATH, or --without-inputs")
    return Path(record.data)


def _imported_copy(audit: Audit, name: str) -> Path:
    copy = audit.request.run.parent.parent / "inputs" / name
    if not is_plain_name(name) or copy.is_symlink() or any(path.is_symlink() for path in copy.rglob("*")):
        raise audit.at(Code.FILE_UNSAFE, ATTEMPT, clause="I7").halt("imported_copy leads out of inputs/", name)
    if not (copy / IMPORT_RECORD).is_file():
        raise audit.at(Code.INPUT_SET, ATTEMPT).halt(f"there is no imported copy at {copy}")
    return copy


def _read_originals(path: Path) -> list[InputFile]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=ImportRecord).originals
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError("I7", f"{path.name} cannot be read: {error}") from error


def _discover(data: Path, study: Study) -> tuple[Source, dict[str, list[Path]]]:
    def present(*names: str) -> dict[str, list[Path]]:
        return {name: [data / name] for name in names if (data / name).is_file()}

    if table := study.single_table:
        return "table", {"table": _parts(_table_entry(data, table))} | present(IMPORT_RECORD)
    if present(FEATURE_ARRAYS):
        if not present(SAVED_SPLITS):
            raise InputError("P1", f"{data} has {FEATURE_ARRAYS} but no {SAVED_SPLITS}")
        return "arrays", present(FEATURE_ARRAYS, SAVED_SPLITS, PREDICTIONS, IMPORT_RECORD)
    return "catalogues", {word: _parts(_entry(data, word)) for word in study.columns.catalogues} | present(
        IMPORT_RECORD
    )


def _originals(data: Path, study: Study) -> list[Path]:
    if table := study.single_table:
        return _parts(_table_entry(data, table))
    words = tuple(study.columns.catalogues)
    return [part for entry in _visible(data) if entry.name.lower().startswith(words) for part in _parts(entry)]


def _visible(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError("I1", f"{folder} is not a folder")
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=lambda path: path.name)


def _entry(data: Path, word: str) -> Path:
    entries = [path for path in _visible(data) if path.name.partition(".")[0].lower() == word]
    if len(entries) != 1:
        raise InputError("I1", f"{data} must have one entry for {word}, and has {len(entries)}")
    return entries[0]


def _table_entry(data: Path, table: Table) -> Path:
    if data.is_file():
        return data
    return data / table.file if table.file and (data / table.file).exists() else _entry(data, "table")


def _parts(entry: Path) -> list[Path]:
    parts = _visible(entry) if entry.is_dir() else [entry]
    if not parts or not all(part.is_file() for part in parts):
        raise InputError("I1", f"{entry} must be a file, or a folder that holds files and nothing else")
    return parts


def _check_files(audit: Audit, kind: str, data: Path, files: list[Path], registered: list[InputFile]) -> None:
    """Compare the files that the checker found with those registered. No registered path is ever opened."""
    found = {path.name if path == data else path.relative_to(data).as_posix(): path for path in files}
    listed = {file.path: file for file in registered}
    before = len(audit.findings.kept)
    for name in sorted(found.keys() ^ listed.keys()):
        problem = "is there, but was not registered" if name in found else "was registered, but is not there"
        audit.at(Code.INPUT_SET, f"{kind}/{name}").report(f"this input {problem}")
    for name in sorted(found.keys() & listed.keys()):
        site = audit.at(Code.INPUT_CHANGED, f"{kind}/{name}")
        digest = audit.input_digests[f"{kind}/{name}"] = sha256_of(found[name])
        if site.match("the registered hash", listed[name].sha256, digest):
            site.match("the registered size", listed[name].bytes, found[name].stat().st_size)
    paths = [file.path for file in registered]
    if len(listed) < len(paths) or (kind == "data" and paths != sorted(paths)):
        audit.at(Code.REGISTRATION, REGISTRATION).report("the registered files are repeated or out of order")
    if len(audit.findings.kept) > before:
        raise Halt
