"""`viewrank init`."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.cohort.starter import write_starter_spec
from viewrank.spec.table_study import TO_DO


def main(arguments: Namespace) -> None:
    write_starter_spec(arguments.table, arguments.spec)
    if arguments.json:
        say_json({"spec": str(arguments.spec)})
    else:
        say(f'Wrote {arguments.spec}. Choose the label and the views where it says "{TO_DO}".')
