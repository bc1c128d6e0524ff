"""The inputs' hashes, taken before they are read and again afterwards."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from viewrank.custody.files import read_json, sha256_of
from viewrank.custody.records import InputFile
from viewrank.errors import InputError
from viewrank.tables.files import IMPORT_RECORD, Inputs


class ImportRecord(msgspec.Struct):
    """The one field of `import.json` that a run relies on (I7)."""

    originals: list[InputFile]


def hash_files(files: Mapping[str, Path]) -> list[InputFile]:
    return [InputFile(name, path.stat().st_size, sha256_of(path)) for name, path in sorted(files.items())]


def originals_of(inputs: Inputs) -> list[InputFile]:
    return read_json(inputs.root / IMPORT_RECORD, ImportRecord).originals if IMPORT_RECORD in inputs.parts else []


def require_unchanged(before: list[InputFile], files: Mapping[str, Path]) -> None:
    if changed := sorted({file.path for file in set(before) ^ set(hash_files(files))}):
        raise InputError(
            f"{', '.join(changed)} changed during the run. Run again when nothing is writing to the inputs."
        )
