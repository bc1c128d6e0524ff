"""`viewrank import`."""

from argparse import Namespace
from pathlib import Path

from viewrank.cli.terminal import say, say_json, table
from viewrank.data import import_data
from viewrank.spec import load_spec


def main(arguments: Namespace) -> None:
    imported = import_data(arguments.data, load_spec(arguments.spec), arguments.out, arguments.folder)
    source = Path(arguments.data)
    if arguments.json:
        folder, files = (imported.folder, imported.record.files) if imported else (source, [])
        say_json({"folder": str(folder), "imported": bool(imported), "files": files})
    elif not imported:
        say(f"{source} can be read as it is, so nothing was imported.")
    else:
        rows = [(file.path, file.format, file.rows, sum(file.set_aside.values())) for file in imported.record.files]
        run = f"viewrank run {imported.folder}" + (f" --spec {arguments.spec}" if arguments.spec else "")
        say(
            table(["file", "format", "rows", "set aside"], rows),
            f"The plain copy is in {imported.folder}",
            f"Run it with: {run}" if arguments.folder else f"A run on {source} will use it.",
        )
