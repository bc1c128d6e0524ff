"""From the DATA that a user names to plain files that the guarded stages can read."""

import subprocess
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from viewrank.errors import INTERNAL_ERROR, InputError, ViewrankError
from viewrank.spec import Spec
from viewrank.tables.files import find_inputs
from viewrank.terminal import log


@dataclass(frozen=True)
class Data:
    given: Path
    imported_copy: Path | None = None

    @property
    def plain(self) -> Path:
        return self.imported_copy or self.given


def resolve_data(arguments: Namespace, spec: Spec) -> Data:
    """Only when DATA is not given at all is the simulated survey used."""
    if arguments.data is None:
        return Data(_simulated_survey(arguments.out, spec))
    if not arguments.data:
        raise InputError("DATA is an empty path. Give a folder, or leave DATA out to use the simulated survey.")
    given = Path(arguments.data)
    find_inputs(given, spec)
    return Data(given)


def default_survey(out: Path) -> Path:
    return out / "inputs" / "simulated"


def _simulated_survey(out: Path, spec: Spec) -> Path:
    if spec.protocol.table:
        raise InputError("this spec describes a table, so give that table as DATA.")
    folder = default_survey(out)
    if not folder.exists():
        _in_own_process("simulate", f"--out={out}")
    log.info(f"no DATA given: using the SIMULATED survey in {folder}")
    return folder


def _in_own_process(*words: str) -> Any:
    """Runs another command, whose memory then is no part of this one's peak, and returns its JSON."""
    command = [sys.executable, "-m", "viewrank", words[0], "--json", *words[1:]]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        error = ViewrankError(f"`viewrank {words[0]}` failed.")
        error.exit_code = done.returncode if done.returncode > 0 else INTERNAL_ERROR
        raise error
    return msgspec.json.decode(done.stdout)
