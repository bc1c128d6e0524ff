"""`viewrank simulate`."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.data import default_survey
from viewrank.errors import InputError
from viewrank.io.files import FolderTaken, whole_folder
from viewrank.spec import load_spec

_SMALLEST_SCALE, _LARGEST_SCALE = 0.01, 100.0


def main(arguments: Namespace) -> None:
    scales = [arguments.scale if own is None else own for own in (None, arguments.label_scale, arguments.neowise_scale)]
    if arguments.seed < 0 or not all(_SMALLEST_SCALE <= scale <= _LARGEST_SCALE for scale in scales):
        raise InputError(f"the seed must be 0 or more, and each scale from {_SMALLEST_SCALE} to {_LARGEST_SCALE:g}.")
    if scales[2] < scales[0] / 4:
        raise InputError("--neowise-scale must be at least a quarter of --scale, to give every anchor its exposures.")
    folder = arguments.folder or default_survey(arguments.out)
    if not arguments.folder and (arguments.seed, *scales) != (0, 1, 1, 1):
        folder = folder.with_name("-".join([folder.name, f"seed{arguments.seed}", *(f"{scale:g}" for scale in scales)]))

    from viewrank.surveys.simulation.survey import simulate_survey

    try:
        with whole_folder(folder) as unfinished:
            simulate_survey(unfinished, load_spec().protocol, arguments.seed, *scales)
    except FolderTaken:
        if arguments.folder:  # a default folder is named after its settings, so it holds this same survey
            raise
    if arguments.json:
        say_json({"folder": str(folder), "simulated": True})
    else:
        say(f"A SIMULATED survey is in {folder}", f"Run it with: viewrank run {folder}")
