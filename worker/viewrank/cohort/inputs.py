"""Which files of a DATA folder are inputs (I1, I2). Light to import, so that a bad path is refused at once."""

from dataclasses import dataclass
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.copies import IMPORT_RECORD
from viewrank.io.parts import Part, entries, parts_of, require_data, stem_of
from viewrank.records import SourceKind
from viewrank.spec import Spec

FETCH_RECORD = "fetch.json"
TABLE = "table"
FEATURES, SPLITS, PREDICTIONS = "features.npz", "splits.csv.gz", "predictions.npz"


@dataclass(frozen=True)
class Inputs:
    """The files that a run reads, as lists of parts by the name of what they hold."""

    kind: SourceKind
    root: Path
    parts: dict[str, list[Part]]

    def by_path(self) -> dict[str, Path]:
        """Every file, in order of its path within `root`."""
        return dict(sorted((part.name, part.path) for own in self.parts.values() for part in own))


def source_kind(data: Path, spec: Spec) -> SourceKind:
    require_data(data)
    if spec.protocol.table:
        return "table"
    if not data.is_dir():
        raise InputError(
            f"{data}: DATA must be a folder with {', '.join(spec.columns.catalogues)} in it. "
            "For a single table, make a spec with `viewrank init` and pass it as --spec."
        )
    return "arrays" if (data / FEATURES).exists() else "catalogues"


def find_inputs(data: Path, spec: Spec) -> Inputs:
    kind = source_kind(data, spec)
    if not data.is_dir():
        return Inputs(kind, data.parent, {TABLE: [Part(data, data.name)]})
    if table := spec.protocol.table:
        named = [entry for entry in entries(data) if entry.name == table.file]
        parts = {TABLE: parts_of(named[0])} if named else _find_each([TABLE], data, also=table.file)
    elif kind == "arrays":
        if not (data / SPLITS).exists():
            raise InputError(f"{data}: has {FEATURES} but no {SPLITS}. Saved arrays need the splits saved with them.")
        parts = {name: [data / name] for name in (FEATURES, SPLITS, PREDICTIONS) if (data / name).exists()}
    else:
        parts = _find_each(list(spec.columns.catalogues), data)
    if kind != "arrays" and (data / IMPORT_RECORD).exists():
        parts[IMPORT_RECORD] = [data / IMPORT_RECORD]
    named_parts = {name: [Part(path, path.relative_to(data).as_posix()) for path in own] for name, own in parts.items()}
    return Inputs(kind, data, named_parts)


def _find_each(names: list[str], data: Path, also: str | None = None) -> dict[str, list[Path]]:
    present = entries(data)
    found = {name: [entry for entry in present if stem_of(entry) == name] for name in names}
    if missing := [f"{name}.*" for name, own in found.items() if not own]:
        remedy = (
            "Give the table's own path as DATA, or name it as `file` under [table]."
            if names == [TABLE]
            else "Each is a file or a folder of parts; a file with a header and no rows declares a view absent."
        )
        if (data / FETCH_RECORD).exists():
            remedy = "This download is unfinished: run `viewrank fetch` on it again to resume."
        raise InputError(f"{data}: has no {f'{also} or ' if also else ''}{', '.join(missing)}. {remedy}")
    for name, own in found.items():
        if len(own) > 1:
            raise InputError(
                f"{data}: {' and '.join(entry.name for entry in own)} could each be {name}. "
                f"Keep one, or if they are parts, put them in a folder named {name}."
            )
    return {name: parts_of(own[0]) for name, own in found.items()}
