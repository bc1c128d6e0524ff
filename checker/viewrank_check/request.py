"""The command line, and the attempt that it points to."""

import argparse
import os
import re
from dataclasses import dataclass
from pathlib import Path

from . import __version__
from .errors import UsageError
from .paths import exists, is_dir

REQUIREMENTS = (
    "real-data",
    "raw-inputs",
    "frozen-study",
    "published-population",
    "both-studies",
    "supported",
    "standard-rules",
    "refitted",
    "published-inputs",
)
EXIT_CODES = (
    "exit codes: 0 verified, whatever the verdict; 1 not verified; 2 bad usage; 3 budget exceeded; "
    "4 --require not met; 70 internal error"
)


@dataclass(frozen=True)
class Request:
    run: Path
    receipts: Path
    data: Path | None
    without_inputs: bool
    required: list[str]
    expected_registration: str | None


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="viewrank-check",
        description="Rebuild an attempt from its raw inputs, say whether it stands, and write a receipt.",
        epilog=EXIT_CODES,
    )
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help="an attempt's folder or id (default: the newest, even if it failed)")
    add("--out", type=_path, metavar="DIR", help="holds runs/ and receipts/ (default: out, or X for X/runs/<id>)")
    inputs = parser.add_mutually_exclusive_group().add_argument
    inputs("--data", type=_path, metavar="PATH", help="the inputs (default: the path that the attempt recorded)")
    inputs("--without-inputs", action="store_true", help="start from the saved features and labels")
    add("--spec", type=_path, metavar="FILE", help="the study spec, if the run was made with one")
    add("--json", action="store_true", help="print the receipt")
    add("--junit", type=_path, metavar="FILE", help="also write the result as JUnit XML")
    add(
        "--require",
        type=_requirements,
        action="extend",
        default=[],
        metavar="NAME",
        help=f"exit 4 unless this holds; repeat it, or use commas: {', '.join(REQUIREMENTS)}",
    )
    add("--expect-registration", type=_sha256, metavar="SHA256", help="fail unless registration.json has this hash")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    return parser.parse_args(argv)


def junit_path(argv: list[str] | None) -> Path | None:
    """The report that a refused command line asks for, wherever in the line it stands."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--junit", "--juni", "--jun", "--ju", nargs="?")  # not --j, which may mean --json
    text = parser.parse_known_args(argv)[0].junit
    return Path(text) if text else None


def _path(text: str) -> Path:
    if not text:  # an unset shell variable must not stand for the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def _requirements(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in REQUIREMENTS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(REQUIREMENTS)}")
    return names


def _sha256(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not 64 hexadecimal digits")
    return text.lower()


def make_request(arguments: argparse.Namespace) -> Request:
    if arguments.data and not exists(arguments.data):
        raise UsageError(f"--data {arguments.data} does not exist")
    out = arguments.out or Path("out")
    run = Path(os.path.normpath(_find_attempt(arguments.run, out / "runs").absolute()))
    if arguments.out is None and run.parent.name == "runs":
        out = run.parent.parent
    return Request(
        run=run,
        receipts=out.absolute() / "receipts" / run.name,
        data=arguments.data,
        without_inputs=arguments.without_inputs,
        required=list(dict.fromkeys(arguments.require)),
        expected_registration=arguments.expect_registration,
    )


def _find_attempt(run: str | None, runs: Path) -> Path:
    if run is None:
        if attempts := list(filter(is_dir, attempts_in(runs))):
            return attempts[-1]
        raise UsageError(f"there is no attempt in {runs}; make one with `viewrank run`, or give --out or RUN")
    for folder in (Path(run), runs / run):
        if run and is_dir(folder):
            if is_dir(folder / "runs") and not exists(folder / "attempt.json"):
                raise UsageError(f"{folder} is an output folder, not an attempt; give it as --out")
            return folder
    raise UsageError(f"{run!r} is neither a folder nor the id of an attempt in {runs}")


def is_litter(name: str) -> bool:
    """Whether a file is one that a desktop leaves in any folder that it shows (V5)."""
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


def attempts_in(runs: Path) -> list[Path]:
    """The entries of a folder that may be attempts, oldest first."""
    return sorted(runs.glob("[!.]*"))
