"""`make bench`: every speed and memory target, side by side with its yardstick in one run. Exits 1 if one is missed."""

import argparse
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench_frozen import REAL_SURVEY, FrozenBench
from bench_own import OwnBench
from measuring import Row

GROUPS = ("frozen", "quasars", "joins", "wide", "long", "everyday")


def rows_of(group: str, scratch: Path, given: argparse.Namespace) -> Iterator[Row]:
    if group == "frozen":
        return FrozenBench(scratch, given.seed, given.rounds).rows(given.real)
    rows: Iterator[Row] = getattr(OwnBench(scratch, given.seed), group)()
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="(default: a new one each time)")
    parser.add_argument("--rounds", type=int, default=3, help="for the frozen study; longer work is timed once")
    parser.add_argument("--real", type=Path, default=REAL_SURVEY, help="the DATA folder of a real survey")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    given = parser.parse_args()
    print(f"Simulated inputs of seed {given.seed}; whole processes on one CPU.")
    print(f"{'work':<40}{'s':>7} {'MiB':>5}  {'result':<24}target")
    missed = False
    for group in given.only:
        with tempfile.TemporaryDirectory() as scratch:
            for row in rows_of(group, Path(scratch), given):
                print(row, flush=True)
                missed |= row.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
