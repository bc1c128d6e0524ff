"""`viewrank report`."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.report.writing import make_report


def main(arguments: Namespace) -> None:
    report = make_report(arguments.run, arguments.out, arguments.card, arguments.bundle)
    if arguments.json:
        say_json(report.record())
    else:
        say(report.text())
