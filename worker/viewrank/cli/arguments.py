"""The command line. It imports nothing heavy, so that `--help` answers at once."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from viewrank import __version__
from viewrank.errors import InputError

DATA_VARIABLE = "VIEWRANK_DATA"
_DATA = "a folder with higal.*, malt90.*, allwise.* and neowise.*, or with saved arrays; with a table's spec, the table"
_SERVICES = {"irsa": "https://irsa.ipac.caltech.edu/TAP", "vizier": "https://tapvizier.cds.unistra.fr/TAPVizieR/tap"}


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # No colour, since the usage line becomes part of an error, which is escaped and stored.
        options.update(color=False, suggest_on_error=True)
        super().__init__(**options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\n{self.format_usage().strip()}")


def parse_arguments(words: Sequence[str]) -> Namespace:
    try:
        arguments = _parser().parse_args(words)
    except InputError as refusal:
        if list(words[:1]) != ["run"]:
            raise
        # Even a mistyped option must leave a failed attempt, or an older one would pass the gate.
        lenient = _Parser(prog="viewrank run", add_help=False, allow_abbrev=False)
        _out(lenient)
        return Namespace(command="run", out=lenient.parse_known_args(words)[0].out, refusal=refusal)
    reads_no_data = any(
        getattr(arguments, option, None) is not None for option in ("earlier", "like", "tiles", "per_tile")
    )
    if getattr(arguments, "data", "") is None and not reads_no_data:
        arguments.data = os.environ.get(DATA_VARIABLE)
    return arguments


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="viewrank",
        description="Tests whether a label-free embedding of several surveys ranks better than plain baselines.",
        epilog="Exit codes: 0 done; 2 bad usage or input; 3 budget exceeded; 70 internal error.",
    )
    parser.add_argument("--version", action="version", version=f"viewrank {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose, declare in (
        ("run", "run the controls, registration, comparison and ablation in a new attempt", _run),
        ("register", "freeze the hashes and splits, before any label is read", _register),
        ("inspect", "show what would be read and matched, and whether the run fits its budgets", _data),
        ("power", "simulate the chance of each verdict, before the labels are spent", _power),
        ("init", "write a starter spec for a table or catalogues of your own", _init),
        ("simulate", "write a seeded, simulated survey", _simulate),
        ("import", "convert files in other formats to plain CSV or Parquet", _import),
        ("fetch", "download the four catalogues from IRSA and VizieR", _fetch),
        ("report", "turn an attempt and its receipt into one offline page", _report),
        ("explain", "show the evidence behind a row's features and ranks", _explain),
        ("score", "rank a new table with a verified attempt's models", _score),
        ("list", "list the attempts, with their study, verdict and standing", _out),
        ("compare", "show how attempts differ in inputs, settings and results", _compare),
    ):
        command = commands.add_parser(
            name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".", allow_abbrev=False
        )
        declare(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(command=name + "_" * (name in ("import", "list")))
    return parser


def _out(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="output folder (default: out)")


def _spec(command: ArgumentParser) -> None:
    command.add_argument("--spec", type=Path, metavar="FILE", help="a study spec, laid over the frozen one")


def _data(command: ArgumentParser, *, required: bool = False, metavar: str = "DATA") -> None:
    """DATA stays text, since an empty path must not turn into the current folder."""
    default = f" (default: ${DATA_VARIABLE}{'' if required else ' if it is set, or else the simulated survey'})"
    nargs = None if required and DATA_VARIABLE not in os.environ else "?"
    command.add_argument("data", nargs=nargs, metavar=metavar, help=_DATA + default)
    _spec(command)
    _out(command)


def _run(command: ArgumentParser) -> None:
    command.set_defaults(refusal=None)
    _data(command)
    command.add_argument("--registration", type=Path, metavar="FILE", help="stop if anything has drifted from this")
    command.add_argument("--only", choices=["comparison", "ablation"], help="run one study; the ablation needs --from")
    command.add_argument("--from", dest="earlier", metavar="RUN", help="the verified attempt that the ablation follows")
    _jobs(command)


def _jobs(command: ArgumentParser) -> None:
    purpose = "CPUs for a study of your own; the results are the same (default: 1)"
    command.add_argument("--jobs", type=_number(int, 1, 256), default=1, metavar="N", help=purpose)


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


def _power(command: ArgumentParser) -> None:
    command.add_argument("data", nargs="?", metavar="DATA", help="labels are spread over its rows that can have one")
    command.add_argument("--like", metavar="RUN", help="instead of DATA: take labels and baselines from this pilot")
    command.add_argument("--positives", type=int, metavar="N", help="assumed number of positives")
    command.add_argument("--negatives", type=int, metavar="N", help="assumed number of negatives")
    command.add_argument("--tiles", type=int, metavar="N", help="without DATA: spread them at random over N tiles")
    command.add_argument(
        "--per-tile", nargs="+", metavar="P:N", help="instead of all those: the positives and negatives of each tile"
    )
    command.add_argument("--auc", type=float, default=0.95, help="the embedding's assumed AUC (default: 0.95)")
    command.add_argument(
        "--baseline-auc",
        type=float,
        nargs="+",
        metavar="AUC",
        help="one, or one each (default: 0.8, 0.95 and 0.99 in turn)",
    )
    command.add_argument("--correlation", type=float, default=0.5, help="of the scores within a class (default: 0.5)")
    command.add_argument(
        "--simulations", type=int, metavar="N", help="for each row (default: 1000; fewer past 1000 labels)"
    )
    command.add_argument("--seed", type=int, default=0, help="(default: 0)")
    _spec(command)
    _out(command)


def _init(command: ArgumentParser) -> None:
    command.add_argument("data", type=Path, metavar="DATA", help="a table, or a folder of catalogues, in any format")
    command.add_argument("--table", metavar="NAME", help="which catalogue in the folder has the objects to be ranked")
    command.add_argument(
        "--spec", type=Path, default=Path("study.toml"), metavar="FILE", help="the file to write (default: study.toml)"
    )


def _import(command: ArgumentParser) -> None:
    _data(command, required=True, metavar="SRC")
    command.add_argument("folder", type=Path, nargs="?", metavar="DIR", help="a new folder (default: in OUT/inputs)")


def _report(command: ArgumentParser) -> None:
    command.add_argument("run", nargs="?", metavar="RUN", help="an attempt's folder or id (default: the newest)")
    command.add_argument(
        "--card", nargs="+", action="extend", default=[], metavar="ID", help="rows to show evidence cards for"
    )
    command.add_argument("--bundle", type=Path, metavar="FILE", help="also pack a verified attempt into this .zip")
    _out(command)


def _explain(command: ArgumentParser) -> None:
    command.add_argument("ids", nargs="+", metavar="ID", help="designations")
    command.add_argument("--run", metavar="RUN", help="an attempt's folder or id (default: the newest)")
    _out(command)


def _score(command: ArgumentParser) -> None:
    command.add_argument("run", metavar="RUN", help="a verified attempt's folder or id")
    named = os.environ.get(DATA_VARIABLE)
    command.add_argument(
        "table",
        type=_path,
        nargs="?" if named else None,
        default=named,
        metavar="DATA",
        help="the new table, or a folder laid out as the study's",
    )
    command.add_argument("--joins", type=_path, metavar="DIR", help="the catalogues to join (default: beside DATA)")
    command.add_argument("--output", type=_path, metavar="FILE", help="a new .parquet or .csv (default: in OUT/scores)")
    _out(command)


def _compare(command: ArgumentParser) -> None:
    command.add_argument("runs", nargs="+", metavar="RUN", help="attempts' folders or ids")
    _out(command)


def _fetch(command: ArgumentParser) -> None:
    command.add_argument("folder", type=_path, metavar="DIR", help="a new DATA folder, or an unfinished download")
    for service, address in _SERVICES.items():
        variable = f"VIEWRANK_{service.upper()}_URL"
        command.add_argument(
            f"--{service}-url",
            type=_address,
            default=os.environ.get(variable, address),
            metavar="URL",
            help=f"the TAP service (default: ${variable}, or {address})",
        )
    command.add_argument("--malt90-table", metavar="NAME", help="its name at VizieR (default: looked up)")
    seconds, several = _number(float, 0.001, 86_400), _number(int, 1, 10**9)
    for option, kind, default, metavar, purpose in (
        ("--timeout", seconds, 330, "SECONDS", "the longest that one request may take"),  # IRSA stops at 300
        ("--retries", _number(int, 0, 100), 5, "N", "how often a failed request is tried again"),
        ("--retry-wait", seconds, 5, "SECONDS", "the first wait, which then doubles"),
        ("--maxrec", _number(int, 2, 10**9), 250_000, "N", "a request that reaches this many rows is split"),
        ("--allwise-batch", several, 4000, "N", "positions in one AllWISE request"),
        ("--neowise-batch", several, 200, "N", "positions in one NEOWISE request"),
    ):
        command.add_argument(
            option, type=kind, default=default, metavar=metavar, help=f"{purpose} (default: {default})"
        )


def _path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(text)


def _address(text: str) -> str:
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        usable = False
    # The address goes into fetch.json, which people share, so it must hold no password or token.
    if not usable or parts.username or parts.password or parts.query or parts.fragment:
        raise ArgumentTypeError("give the service's base address, as http(s)://HOST/PATH, with no login or query")
    return text.rstrip("/")


def _number(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise ArgumentTypeError(f"{text} is not from {least:,} to {most:,}")
        return kind(text)

    return number
