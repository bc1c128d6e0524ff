"""`viewrank simulate`."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.data import default_survey
from viewrank.surveys.simulation import simulate


def main(arguments: Namespace) -> None:
    settings = arguments.seed, arguments.scale, arguments.label_scale, arguments.neowise_scale
    folder = simulate(arguments.folder, default_survey(arguments.out), *settings)
    if arguments.json:
        say_json({"folder": str(folder), "simulated": True})
    else:
        say(f"A SIMULATED survey is in {folder}", f"Run it with: viewrank run {folder}")
