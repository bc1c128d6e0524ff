"""Times whole processes on one CPU, and reads their true peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

Command = Sequence[object]


@dataclass(frozen=True)
class Usage:
    seconds: float
    mib: float


@dataclass(frozen=True)
class Row:
    work: str
    usage: Usage
    result: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {None: "", True: "met", False: "MISSED"}[self.met]
        figures = f"{self.usage.seconds:7.2f} {self.usage.mib:5.0f}"
        return f"{self.work:<40}{figures}  {self.result:<24}{self.target:<20}{verdict}".rstrip()


def worker(*words: object) -> Command:
    return [sys.executable, "-m", "viewrank", *words]


def checker(*words: object) -> Command:
    return [sys.executable, "-m", "viewrank_check", *words]


def measure(command: Command, expect: int = 0, cpus: int = 1) -> Usage:
    """This process stays small, since on Linux a child's peak starts from its parent's."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=environment, preexec_fn=partial(_pin, cpus)
        )
        _, status, resources = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != expect:
            output.seek(0)
            sys.exit(f"{command} exited with {process.returncode}:\n{output.read()}")
    return Usage(seconds, resources.ru_maxrss / (1024 if sys.platform == "linux" else 1024**2))


def _pin(cpus: int) -> None:
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cpus:])


def side_by_side(commands: Mapping[str, Command], rounds: int, expect: int = 0) -> dict[str, Usage]:
    """Takes turns, so that a slow spell hits all alike. Gives the median time and the largest peak."""
    measured = [{name: measure(command, expect) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: Usage(median(each[name].seconds for each in measured), max(each[name].mib for each in measured))
        for name in commands
    }
