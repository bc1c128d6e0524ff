"""`viewrank fetch`: the only command that uses the network."""

import shlex
from argparse import Namespace
from importlib import import_module

from viewrank.cli.terminal import say, say_json, table
from viewrank.errors import InputError
from viewrank.spec import load_spec
from viewrank.surveys.download.record import RECORD, FetchRecord, Options


def main(arguments: Namespace) -> None:
    _require_extra()

    from viewrank.surveys.download.survey import fetch_survey

    options = Options(**{name: getattr(arguments, name) for name in Options.__struct_fields__})
    record = fetch_survey(arguments.folder, options, load_spec())
    if arguments.json:
        files = {name: download.file for name, download in record.catalogues.items()}
        rows = {name: download.rows for name, download in record.catalogues.items()}
        say_json({"folder": str(arguments.folder), "record": RECORD, "rows": rows, "files": files})
    else:
        say(
            _summary(record),
            f"The queries, dates and hashes are in {arguments.folder / RECORD}",
            f"Run it with: viewrank run {shlex.quote(str(arguments.folder))}",
        )


def _require_extra() -> None:
    try:
        import_module("pyvo")
    except ModuleNotFoundError as error:
        raise InputError(
            f"fetch needs {error.name}, which is not installed. In the checkout, run: pip install '.[fetch]'"
        ) from None


def _summary(record: FetchRecord) -> str:
    rows = [(name, download.rows, len(download.parts)) for name, download in record.catalogues.items()]
    return table(["catalogue", "rows", "requests"], rows)
