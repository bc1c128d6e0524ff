"""From the DATA that a user names to plain files that the guarded stages can read."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from viewrank import child
from viewrank.cohort.inputs import TABLE, Inputs, find_inputs, source_kind
from viewrank.errors import InputError
from viewrank.io.copies import Import, Selection, announce, default_copy, intact_record
from viewrank.io.files import FolderTaken, hash_files, require_unchanged
from viewrank.io.plain import is_plain
from viewrank.progress import log
from viewrank.spec import Spec
from viewrank.spec.cohort_plan import table_layout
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

    def inputs(self) -> Inputs:
        """The plain files, looked up afresh. Those of a copy know their originals."""
        inputs = find_inputs(self.plain, self.spec)
        if not self.imported:
            return inputs
        record, root = self.imported.record, self.given if self.given.is_dir() else self.given.parent
        traced = {name: [record.with_origins(part, root) for part in own] for name, own in inputs.parts.items()}
        return replace(inputs, parts=traced)

    def require_unchanged(self) -> None:
        """The originals of an imported copy. The plain files are hashed by the stages that read them."""
        if self.imported:
            require_unchanged(self.imported.record.originals, select(self.given, self.spec).originals())


def resolve_data(data: str | None, spec: Spec, spec_path: Path | None, out: Path) -> Data:
    """Only when DATA is not given at all is the simulated survey used."""
    if data is None:
        return Data(_simulated_survey(out, spec), spec)
    if not data:
        raise InputError("DATA is an empty path. Give a folder, or leave DATA out to use the simulated survey.")
    given = Path(data)
    selection = select(given, spec)
    if is_plain(selection):
        selection.notice_unread()
        return Data(given, spec)
    return Data(given, spec, _imported(selection, given, spec, spec_path, out))


def import_data(data: str, spec: Spec, out: Path, folder: Path | None = None) -> Imported | None:
    """Without `folder`, it does just what a run would: nothing for plain files, and nothing twice."""
    if not data:
        raise InputError("SRC is an empty path. Give a folder of catalogues or, with a table's spec, the table.")
    selection = select(Path(data), spec)
    if not selection.parts or (not folder and is_plain(selection)):
        selection.notice_unread()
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
    """What an import would read. Saved arrays have no layouts, so there is nothing to import in them."""
    if source_kind(data, spec) == "catalogues":
        return select_catalogues(data, spec)
    inputs, table = find_inputs(data, spec), spec.protocol.table
    if table is None:
        return Selection(data, {}, {}, [])
    layout = msgspec.structs.replace(table_layout(table), missing_values=table.missing_values)
    parts = [part.path for part in inputs.parts[TABLE]]
    entry = parts[0] if parts[0].parent == inputs.root else parts[0].parent
    return Selection(inputs.root, {TABLE: layout}, {TABLE: parts}, [entry])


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
            require_unchanged(originals, select(data, spec).originals())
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
