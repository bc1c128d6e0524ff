"""From the DATA that a user names to plain files that the guarded stages can read."""

import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from viewrank.cohort.inputs import Inputs, find_inputs
from viewrank.cohort.selection import Selection, select
from viewrank.errors import INTERNAL_ERROR, BudgetError, InputError, ViewrankError
from viewrank.io.copies import announce, default_copy, intact_record
from viewrank.io.files import FolderTaken, hash_files, require_unchanged
from viewrank.io.plain import is_plain
from viewrank.io.record import Import
from viewrank.progress import log, progress
from viewrank.spec import Spec

_FAILURE = "viewrank: "
_KILLED = -9


@dataclass(frozen=True)
class Imported:
    folder: Path
    record: Import
    spec: Spec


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
        return find_inputs(self.plain, self.spec)

    def require_unchanged(self) -> None:
        """The originals of an imported copy. The plain files are hashed by the stages that read them."""
        if self.imported:
            require_unchanged(self.imported.record.originals, select(self.given, self.imported.spec).originals())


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
    return Imported(folder, record, spec)


def default_survey(out: Path) -> Path:
    return out / "inputs" / "simulated"


def _simulated_survey(out: Path, spec: Spec) -> Path:
    if spec.protocol.table:
        raise InputError("this spec describes a table, so give that table as DATA.")
    folder = default_survey(out)
    if not folder.exists():
        _in_own_process("simulate", f"--out={out}")
    log.info(f"no DATA given: using the SIMULATED survey in {folder}")
    return folder


def _imported(selection: Selection, data: Path, spec: Spec, spec_path: Path | None, out: Path) -> Imported:
    originals = hash_files(selection.originals())
    folder = default_copy(out, selection, originals)
    if not folder.exists():
        own_spec = [f"--spec={spec_path}"] if spec_path else []
        _in_own_process("import", f"--out={out}", *own_spec, "--", str(data))
        if not folder.exists():  # it was made under another name
            require_unchanged(originals, select(data, spec).originals())
    record = intact_record(folder, originals)
    announce(selection, record)
    log.info(f"reading {', '.join(_sizes(record))} from the imported copy in {folder}")
    return Imported(folder, record, spec)


def _sizes(record: Import) -> list[str]:
    """Each entry of DATA with its rows, the parts of a folder together."""
    rows: dict[str, int] = {}
    for file in record.files:
        entry = file.path.partition("/")[0]
        rows[entry] = rows.get(entry, 0) + file.rows
    return [f"{entry} ({count:,} rows)" for entry, count in rows.items()]


def _in_own_process(*words: str) -> None:
    """Runs another command, whose memory then is no part of this one's peak. Its failure becomes this one's."""
    command, reason = [sys.executable, "-m", "viewrank", *words], ""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace") as child:
        assert child.stderr is not None
        try:
            for line in child.stderr:
                if line.startswith((_FAILURE, "Traceback")):
                    reason = (line.removeprefix(_FAILURE) + child.stderr.read()).rstrip()
                elif not line.startswith("notice: "):  # the caller gives those, from what was written
                    progress(line.rstrip())
        except BaseException:
            child.terminate()
            raise
    if child.returncode == _KILLED:
        raise BudgetError(
            f"`viewrank {words[0]}` was killed, most likely for want of memory. Run it where there is more."
        )
    if child.returncode:
        error = ViewrankError(reason or f"`viewrank {words[0]}` failed.")
        error.exit_code = child.returncode if child.returncode > 0 else INTERNAL_ERROR
        raise error
