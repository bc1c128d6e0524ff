"""Runs a command in a process of its own, which reports back as data: one JSON event to a line, down a pipe."""

import json
import logging
import os
import signal
import subprocess
import sys
from typing import Any

import msgspec

from viewrank.errors import BudgetError, InputError, ViewrankError
from viewrank.progress import PROGRESS, log

PIPE_VARIABLE = "VIEWRANK_PARENT_PIPE"
_ERRORS: dict[int, type[ViewrankError]] = {kind.exit_code: kind for kind in (InputError, BudgetError)}


class Logged(msgspec.Struct, tag=True):
    level: int
    text: str
    share: float | None


class Done(msgspec.Struct, tag=True):
    result: Any
    text: str


class Failed(msgspec.Struct, tag=True):
    exit_code: int
    reason: str
    notes: list[str]


Event = Logged | Done | Failed


def call(*words: str) -> Any:
    """What `viewrank WORDS --json` would print. Its notices pass as progress, and are the caller's to give."""
    return converse(*words, notices=PROGRESS).result


def converse(*words: str, notices: int = logging.WARNING) -> Done:
    """The child's memory is no part of this process's peak, and its settings do not touch this process."""
    ending: Done | Failed | None = None
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as events:
        try:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "viewrank", *words],
                stdin=subprocess.DEVNULL,
                pass_fds=[writing],
                env=os.environ | {PIPE_VARIABLE: str(writing)},
            )
        finally:
            os.close(writing)
        with child:
            try:
                for line in events:
                    event = msgspec.convert(json.loads(line), Event)
                    if isinstance(event, Logged):
                        log.log(min(event.level, notices), event.text, extra={"share": event.share})
                    else:
                        ending = event
            except BaseException:
                child.terminate()
                events.read()  # its last words, which it must be able to write
                raise
    if isinstance(ending, Done):
        return ending
    raise _failure(ending, words[0], child.returncode)


def _failure(failed: Failed | None, command: str, status: int) -> ViewrankError:
    if failed is None:
        if status == -signal.SIGKILL:
            return BudgetError(
                f"`viewrank {command}` was killed, most likely for want of memory. Run it where there is more."
            )
        return ViewrankError(f"`viewrank {command}` ended with status {status}, and gave no reason.")
    error = _ERRORS.get(failed.exit_code, ViewrankError)(failed.reason)
    error.exit_code = failed.exit_code
    for note in failed.notes:
        error.add_note(note)
    return error
