"""The command line. It imports nothing heavy, so that `--help` answers at once."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from viewrank import __version__

_DATA = "a folder with higal.*, malt90.*, allwise.* and neowise.*, or with saved arrays; with a table's spec, the table"


def parse_arguments(words: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="viewrank",
        description="Tests whether a label-free embedding of several surveys ranks better than plain baselines.",
        epilog="Exit codes: 0 done; 2 bad usage or input; 3 budget exceeded; 70 internal error.",
    )
    parser.add_argument("--version", action="version", version=f"viewrank {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module, purpose, declare in (
        ("run", "run", "run the controls, registration, comparison and ablation in a new attempt", _run),
        ("register", "register", "freeze the hashes and splits, before any label is read", _register),
        ("simulate", "simulate", "write a seeded, simulated survey", _simulate),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose.capitalize() + ".", allow_abbrev=False)
        declare(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(module=module)
    return parser.parse_args(words)


def _out(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="output folder (default: out)")


def _spec(command: ArgumentParser) -> None:
    command.add_argument("--spec", type=Path, metavar="FILE", help="a study spec, laid over the frozen one")


def _data(command: ArgumentParser, *, required: bool = False) -> None:
    """DATA stays text, since an empty path must not turn into the current folder."""
    default = "" if required else " (default: the simulated survey)"
    command.add_argument("data", nargs=None if required else "?", metavar="DATA", help=_DATA + default)
    _spec(command)
    _out(command)


def _run(command: ArgumentParser) -> None:
    _data(command)
    command.add_argument("--registration", type=Path, metavar="FILE", help="stop if anything has drifted from this")
    command.add_argument("--only", choices=["comparison", "ablation"], help="run one study; the ablation needs --from")
    command.add_argument("--from", dest="earlier", metavar="RUN", help="the verified attempt that the ablation follows")


def _register(command: ArgumentParser) -> None:
    _data(command, required=True)
    command.add_argument(
        "--attach", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help="documents to freeze too"
    )


def _simulate(command: ArgumentParser) -> None:
    command.add_argument("folder", type=Path, nargs="?", metavar="DIR", help="a new folder (default: in OUT/inputs)")
    command.add_argument("--seed", type=int, default=0, help="(default: 0)")
    command.add_argument("--scale", type=float, default=1.0, help="size, relative to the published study (default: 1)")
    command.add_argument("--label-scale", type=float, help="the same for the MALT90 records alone (default: --scale)")
    command.add_argument(
        "--neowise-scale",
        type=float,
        help="the same for the NEOWISE rows; extra ones are unanchored (default: --scale)",
    )
    _out(command)
