"""`viewrank inspect`."""

from argparse import Namespace

from viewrank.commands.data import resolve_data
from viewrank.spec import load_spec
from viewrank.tables.files import find_inputs
from viewrank.terminal import say, say_json


def main(arguments: Namespace) -> None:
    spec = load_spec(arguments.spec)
    data = resolve_data(arguments, spec)

    from viewrank.preflight import preflight
    from viewrank.printing.inspection import inspection_text

    with data.traced():
        found = preflight(find_inputs(data.plain, spec), spec, arguments.out)
    if arguments.json:
        say_json(found)
    else:
        say(inspection_text(found, data, spec))
