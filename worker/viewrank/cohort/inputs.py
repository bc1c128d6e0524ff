"""Which files of a DATA folder are inputs (I1, I2). Light to import, so that a bad path is refused at once."""

from dataclasses import dataclass
from pathlib import Path

from viewrank.errors import InputError
from viewrank.records import SourceKind
from viewrank.spec import Spec

IMPORT_RECORD = "import.json"
FETCH_RECORD = "fetch.json"
TABLE = "table"
FEATURES, SPLITS, PREDICTIONS = "features.npz", "splits.csv.gz", "predictions.npz"


@dataclass(frozen=True)
class Inputs:
    """The files that a run reads, as lists of parts by the name of what they hold."""

    kind: SourceKind
    root: Path
    parts: dict[str, list[Path]]

    def by_path(self) -> dict[str, Path]:
        """Every file, in order of its path within `root`."""
        return dict(
            sorted((part.relative_to(self.root).as_posix(), part) for own in self.parts.values() for part in own)
        )


def require_data(data: Path) -> None:
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Check the path given as DATA.")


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
        return Inputs(kind, data.parent, {TABLE: [data]})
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
    return Inputs(kind, data, parts)


def entries(folder: Path) -> list[Path]:
    return sorted((entry for entry in folder.iterdir() if not entry.name.startswith(".")), key=lambda entry: entry.name)


def stem_of(entry: Path) -> str:
    return entry.name.partition(".")[0].lower()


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
