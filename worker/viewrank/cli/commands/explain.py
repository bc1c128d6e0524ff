"""`viewrank explain`."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.report.cards import explain


def main(arguments: Namespace) -> None:
    explanation = explain(arguments.ids, arguments.run, arguments.out)
    if arguments.json:
        say_json(explanation.record())
    else:
        say(explanation.text())
