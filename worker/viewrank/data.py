"""From the DATA that a user names to plain files that the guarded stages can read."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from viewrank import child
from viewrank.cohort.inputs import Inputs, find_entries, find_inputs, is_copy, layouts_of, root_of, source_kind
from viewrank.errors import InputError
from viewrank.io.copies import Import, Selection, announce, default_copy, intact_record
from viewrank.io.files import FolderTaken, hash_files, require_unchanged
from viewrank.io.parts import parts_of
from viewrank.io.plain import needing_import
from viewrank.progress import log
from viewrank.spec import Spec
from viewrank.surveys.originals import select_catalogues


@dataclass(frozen=True)
class Imported:
    folder: Path
    record: Import


@dataclass(frozen=True)
class Data:
    given: Path
    spec: Spec
    imported: Imported | None = None

    @property
    def imported_copy(self) -> Path | None:
        return self.imported.folder if self.imported else None

    @property
    def plain(self) -> Path:
        return self.imported_copy or self.given

    def inputs(self, awaited: Collection[str] = ()) -> Inputs:
        """The plain files, looked up afresh. Those of a copy know their originals."""
        inputs = find_inputs(self.given, self.spec, awaited, self.imported_copy)
        if not self.imported:
            return inputs
        record = self.imported.record
        traced = {
            name: [record.with_origins(part, inputs.root) if part.copied else part for part in own]
            for name, own in inputs.parts.items()
        }
        return replace(inputs, parts=traced)

    def require_unchanged(self) -> None:
        """The originals of an imported copy. The plain files are hashed by the stages that read them."""
        if self.imported:
            record = self.imported.record
            copied = {file.catalogue for file in record.files}
            require_unchanged(record.originals, select(self.given, self.spec).only(copied).originals())


def resolve_data(data: str | None, spec: Spec, spec_path: Path | None, out: Path) -> Data:
    """Only when DATA is not given at all is the simulated survey used."""
    if data is None:
        return Data(_simulated_survey(out, spec), spec)
    if not data:
        raise InputError("DATA is an empty path. Give a folder, or leave DATA out to use the simulated survey.")
    given = Path(data)
    selection = _to_import(given, spec)
    return Data(given, spec, _imported(selection, given, spec, spec_path, out) if selection.parts else None)


def import_data(data: str, spec: Spec, out: Path, folder: Path | None = None) -> Imported | None:
    """Without `folder`, it does just what a run would: nothing for plain files, and nothing twice."""
    if not data:
        raise InputError("SRC is an empty path. Give a folder of catalogues or, with a table's spec, the table.")
    selection = (select if folder else _to_import)(Path(data), spec)
    if not selection.parts:
        return None

    from viewrank.io.importer import import_files

    originals, record = hash_files(selection.originals()), None
    if folder:
        record = import_files(selection, originals, folder)
    else:
        folder = default_copy(out, selection, originals)
        with suppress(FolderTaken):  # by an earlier import of the same originals, or by one that won a race
            record = import_files(selection, originals, folder)
    record = record or intact_record(folder, originals)
    announce(selection, record)
    return Imported(folder, record)


def select(data: Path, spec: Spec) -> Selection:
    """Every catalogue that DATA has. Saved arrays are none."""
    kind, root = source_kind(data, spec), root_of(data)
    if kind == "catalogues":
        selection = select_catalogues(data, spec)
    else:
        layouts = layouts_of(spec) if kind == "table" else {}
        found = find_entries(data, layouts)
        parts = {name: parts_of(entry, root) for name, entry in found.items()}
        selection = Selection(root, layouts, spec.columns, parts, {name: [entry] for name, entry in found.items()})
    if is_copy(data):
        return replace(selection, layouts={name: layout.as_imported() for name, layout in selection.layouts.items()})
    return selection


def _to_import(data: Path, spec: Spec) -> Selection:
    """Of a user's catalogues, only those that are not plain; of the frozen study's, all or none."""
    selection = select(data, spec)
    needed = [] if is_copy(data) else needing_import(selection)
    if not needed:
        selection.notice_unread()
    return selection if needed and not spec.protocol.table else selection.only(needed)


def default_survey(out: Path) -> Path:
    return out / "inputs" / "simulated"


def _simulated_survey(out: Path, spec: Spec) -> Path:
    if spec.protocol.table:
        raise InputError("this spec describes a table, so give that table as DATA.")
    folder = default_survey(out)
    if not folder.exists():
        child.call("simulate", f"--out={out}")
    log.info(f"no DATA given: using the SIMULATED survey in {folder}")
    return folder


def _imported(selection: Selection, data: Path, spec: Spec, spec_path: Path | None, out: Path) -> Imported:
    originals = hash_files(selection.originals())
    folder = default_copy(out, selection, originals)
    if not folder.exists():
        own_spec = [f"--spec={spec_path}"] if spec_path else []
        child.call("import", f"--out={out}", *own_spec, "--", str(data))
        if not folder.exists():  # it was made under another name
            require_unchanged(originals, _to_import(data, spec).originals())
    record = intact_record(folder, originals)
    announce(selection, record)
    log.info(f"reading {', '.join(_sizes(record))} from the imported copy in {folder}")
    return Imported(folder, record)


def _sizes(record: Import) -> list[str]:
    """Each entry of DATA with its rows, the parts of a folder together."""
    rows: dict[str, int] = {}
    for file in record.files:
        entry = file.path.partition("/")[0]
        rows[entry] = rows.get(entry, 0) + file.rows
    return [f"{entry} ({count:,} rows)" for entry, count in rows.items()]
