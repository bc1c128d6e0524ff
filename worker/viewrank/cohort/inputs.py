"""Which files of DATA, and of its imported copy, are inputs (F2). Light to import, so a bad path is refused at once."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from viewrank.errors import InputError, suggestion
from viewrank.io.copies import IMPORT_RECORD, AnyImport
from viewrank.io.files import InputFile, read_json
from viewrank.io.layout import Layout
from viewrank.io.parts import Part, entries, parts_of, require_data, stem_of
from viewrank.records import SourceKind
from viewrank.spec import Spec
from viewrank.spec.cohort_plan import layouts_of_plan, plan_of

FETCH_RECORD = "fetch.json"
TABLE = "table"
FEATURES, SPLITS, PREDICTIONS = "features.npz", "splits.csv.gz", "predictions.npz"


@dataclass(frozen=True)
class Inputs:
    """The files that a run reads, as lists of parts by the name of what they hold."""

    kind: SourceKind
    root: Path
    parts: dict[str, list[Part]]
    late: dict[str, list[Part]] = field(default_factory=dict)  # of the awaited joins whose files have come
    awaited: tuple[str, ...] = ()

    def by_path(self) -> dict[str, Path]:
        """Every file but the late ones, in order of its registered path."""
        return dict(sorted((part.name, part.path) for own in self.parts.values() for part in own))

    def originals(self) -> list[InputFile]:
        """What the imported copy was made from, if there is one."""
        return [
            file for part in self.parts.get(IMPORT_RECORD, []) for file in read_json(part.path, AnyImport).originals
        ]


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


def layouts_of(spec: Spec) -> dict[str, Layout]:
    own = spec.protocol.own_data
    return layouts_of_plan(plan_of(own)) if own else spec.columns.catalogues


def root_of(data: Path) -> Path:
    return data if data.is_dir() else data.parent


def is_copy(data: Path) -> bool:
    return (data / IMPORT_RECORD).is_file()


def find_inputs(data: Path, spec: Spec, awaited: Collection[str] = (), copy: Path | None = None) -> Inputs:
    """What is in `copy` is read from there. A join that may wait is awaited if it is named here, or is missing."""
    kind, root, layouts = source_kind(data, spec), root_of(data), layouts_of(spec)
    if kind == "arrays":
        return Inputs(kind, data, _saved_arrays(data))
    copied = {name: entry for name in layouts if copy and (entry := _entry_named(name, copy))}
    in_place = find_entries(data, {name: layout for name, layout in layouts.items() if name not in copied})
    parts, converted = {}, is_copy(data)
    for name in layouts:
        if name in copied:
            parts[name] = [replace(part, copied=True, converted=True) for part in parts_of(copied[name], copy)]
        elif name in in_place:
            parts[name] = [replace(part, converted=converted) for part in parts_of(in_place[name], root)]
    waiting = tuple(name for name, own in layouts.items() if own.may_wait and (name in awaited or name not in parts))
    if unplain := copied.keys() & waiting:
        raise InputError(
            f"{layouts[min(unplain)].section}: a file that comes after the registration cannot be imported. "
            "Save it as plain CSV, Parquet or .npz."
        )
    late = {name: parts.pop(name) for name in waiting if name in parts}
    if copy or converted:
        parts[IMPORT_RECORD] = [Part((copy or data) / IMPORT_RECORD, IMPORT_RECORD, copied=bool(copy))]
    return Inputs(kind, root, parts, late, waiting)


def find_entries(data: Path, layouts: dict[str, Layout]) -> dict[str, Path]:
    """The file or folder of each catalogue. Only one that may wait can be missing."""
    found = {name: entry for name, layout in layouts.items() if (entry := _entry_of(name, layout, data))}
    missing = {name: layout for name, layout in layouts.items() if name not in found and not layout.may_wait}
    if not missing:
        return found
    root = root_of(data)
    files = [own.file if own.file and not is_copy(data) else f"{name}.*" for name, own in missing.items()]
    if (root / FETCH_RECORD).exists():
        remedy = "This download is unfinished: run `viewrank fetch` on it again to resume."
    elif TABLE in missing:
        remedy = "Give the table's own file as DATA; or the folder above its file or parts, with `file` under [table]."
    elif (first := next(iter(missing.values()))).by_user:
        remedy = f"Put it there, or correct `file` under {first.section}."
    else:
        remedy = "Each is a file or a folder of parts; a file with a header and no rows declares a view absent."
    hint = suggestion(files[0], (entry.name for entry in entries(root))) * (not files[0].endswith("*"))
    raise InputError(f"{root}: has no {', '.join(files)}{hint}. {remedy}")


def _entry_of(name: str, layout: Layout, data: Path) -> Path | None:
    root = root_of(data)
    if layout.file and (Path(layout.file).is_absolute() or ".." in Path(layout.file).parts):
        raise InputError(f"`file` under {layout.section} is {layout.file!r}. Give a path within DATA, without `..`.")
    if name == TABLE and not data.is_dir():
        return data
    if is_copy(data) and ((entry := _entry_named(name, root)) or not layout.may_wait):
        return entry
    if layout.file and (root / layout.file).exists():
        return root / layout.file
    return _entry_named(name, root) if name == TABLE or not layout.file else None


def _entry_named(name: str, folder: Path) -> Path | None:
    found = [entry for entry in entries(folder) if stem_of(entry) == name.lower() and entry.name != IMPORT_RECORD]
    if len(found) > 1:
        raise InputError(
            f"{folder}: {' and '.join(entry.name for entry in found)} could each be {name}. "
            f"Keep one, or if they are parts, put them in a folder named {name}."
        )
    return found[0] if found else None


def _saved_arrays(data: Path) -> dict[str, list[Part]]:
    if not (data / SPLITS).exists():
        raise InputError(f"{data}: has {FEATURES} but no {SPLITS}. Saved arrays need the splits saved with them.")
    return {name: [Part(data / name, name)] for name in (FEATURES, SPLITS, PREDICTIONS) if (data / name).exists()}
