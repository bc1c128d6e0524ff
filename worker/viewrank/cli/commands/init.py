"""`viewrank init`."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.cohort.starter import starter_spec
from viewrank.errors import InputError
from viewrank.io.files import write_bytes
from viewrank.spec import load_spec
from viewrank.spec.table_study import TO_DO


def main(arguments: Namespace) -> None:
    if not arguments.table.is_file():
        raise InputError(f"{arguments.table}: no such file. Give the table's own path.")
    if arguments.spec.exists():
        raise InputError(f"{arguments.spec} already exists, and is not overwritten. Name another file with --spec.")

    from viewrank.io.preview import preview_table

    frozen, preview = load_spec(), preview_table(arguments.table)
    sample = {
        name.strip(): [
            text
            for cell in column.to_pylist()
            if (text := (cell or "").strip()).lower() not in frozen.columns.null_tokens
        ]
        for name, column in zip(preview.column_names, preview.columns, strict=True)
        if name.strip()
    }
    write_bytes(arguments.spec, starter_spec(arguments.table.name, sample, frozen.protocol).encode())
    if arguments.json:
        say_json({"spec": str(arguments.spec)})
    else:
        say(f'Wrote {arguments.spec}. Choose the label and the views where it says "{TO_DO}".')
