"""The options of `viewrank fetch`. Light to import."""

from argparse import ArgumentParser
from pathlib import Path


def declare_fetch(command: ArgumentParser) -> None:
    command.add_argument("folder", type=Path, metavar="DIR", help="the DATA folder to fill")
