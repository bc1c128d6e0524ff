"""The options of `viewrank fetch`. Light to import."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

_SERVICES = {"irsa": "https://irsa.ipac.caltech.edu/TAP", "vizier": "https://tapvizier.cds.unistra.fr/TAPVizieR/tap"}


def declare_fetch(command: ArgumentParser) -> None:
    command.add_argument("folder", type=_folder, metavar="DIR", help="a new DATA folder, or an unfinished download")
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


def _folder(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty; name a new folder")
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
