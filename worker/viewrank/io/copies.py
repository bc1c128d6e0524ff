"""Where the imported copy of some originals lies, and whether it can be used again. Light to import."""

from pathlib import Path

from viewrank import __version__
from viewrank.cohort.inputs import IMPORT_RECORD
from viewrank.cohort.selection import Selection
from viewrank.errors import InputError
from viewrank.io.files import InputFile, files_in, hash_files, json_bytes, read_json, sha256_of
from viewrank.io.record import Import
from viewrank.progress import log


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
