"""`viewrank fetch`: the only command that uses the network."""

import shlex
from argparse import Namespace

from viewrank.cli.terminal import say, say_json, table
from viewrank.cohort.inputs import FETCH_RECORD
from viewrank.surveys.download import FetchRecord, Options, fetch


def main(arguments: Namespace) -> None:
    options = Options(**{name: getattr(arguments, name) for name in Options.__struct_fields__})
    record = fetch(arguments.folder, options)
    if arguments.json:
        files = {name: download.file for name, download in record.catalogues.items()}
        rows = {name: download.rows for name, download in record.catalogues.items()}
        say_json({"folder": str(arguments.folder), "record": FETCH_RECORD, "rows": rows, "files": files})
    else:
        say(
            _summary(record),
            f"The queries, dates and hashes are in {arguments.folder / FETCH_RECORD}",
            f"Run it with: viewrank run {shlex.quote(str(arguments.folder))}",
        )


def _summary(record: FetchRecord) -> str:
    rows = [(name, download.rows, len(download.parts)) for name, download in record.catalogues.items()]
    return table(["catalogue", "rows", "requests"], rows)
