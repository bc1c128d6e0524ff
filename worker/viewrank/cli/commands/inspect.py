"""`viewrank inspect`."""

from argparse import Namespace

from viewrank.cli.terminal import say, say_json
from viewrank.cohort.inputs import find_inputs
from viewrank.data import resolve_data
from viewrank.spec import load_spec


def main(arguments: Namespace) -> None:
    spec = load_spec(arguments.spec)
    data = resolve_data(arguments.data, spec, arguments.spec, arguments.out)

    from viewrank.cli.printing.inspection import inspection_text
    from viewrank.preflight import preflight

    found = preflight(find_inputs(data.plain, spec), spec, arguments.out)
    if arguments.json:
        say_json(found)
    else:
        say(inspection_text(found, data, spec))
