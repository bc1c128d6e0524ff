"""`viewrank import`."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from viewrank.cli.terminal import say, say_json, table
from viewrank.cohort.selection import Selection, select
from viewrank.errors import InputError
from viewrank.io.copies import announce, default_copy, intact_record
from viewrank.io.files import FolderTaken, hash_files
from viewrank.io.plain import is_plain
from viewrank.io.record import Import
from viewrank.spec import load_spec


def main(arguments: Namespace) -> None:
    """Without DIR, it does just what `run` would: nothing for plain files, and nothing twice."""
    if not arguments.data:
        raise InputError("SRC is an empty path. Give a folder of catalogues or, with a table's spec, the table.")
    source = Path(arguments.data)
    selection = select(source, load_spec(arguments.spec))
    if not selection.parts or (not arguments.folder and is_plain(selection)):
        selection.notice_unread()
        if arguments.json:
            say_json({"folder": str(source), "imported": False, "files": []})
        else:
            say(f"{source} can be read as it is, so nothing was imported.")
        return
    folder, record = _imported(selection, arguments.folder, arguments.out)
    announce(selection, record)
    if arguments.json:
        say_json({"folder": str(folder), "imported": True, "files": record.files})
        return
    rows = [(file.path, file.format, file.rows, sum(file.set_aside.values())) for file in record.files]
    spec = f" --spec {arguments.spec}" if arguments.spec else ""
    say(
        table(["file", "format", "rows", "set aside"], rows),
        f"The plain copy is in {folder}",
        f"Run it with: viewrank run {folder}{spec}" if arguments.folder else f"A run on {source} will use it.",
    )


def _imported(selection: Selection, named: Path | None, out: Path) -> tuple[Path, Import]:
    from viewrank.io.importer import import_files

    originals = hash_files(selection.originals())
    if named:
        return named, import_files(selection, originals, named)
    folder = default_copy(out, selection, originals)
    with suppress(FolderTaken):  # by an earlier import of the same originals, or by one that won a race
        return folder, import_files(selection, originals, folder)
    return folder, intact_record(folder, originals)
