"""Where a command's words go: progress and notices to standard error, and its result to standard output."""

import json
import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TextIO

import msgspec

from viewrank.child import Done, Event, Failed, Logged
from viewrank.errors import printable
from viewrank.progress import PROGRESS

_SECONDS_BETWEEN_PLAIN_LINES = 2.0
_CLEAR_LINE = "\r\x1b[K"


class Output(NamedTuple):
    """A command's result, for a program and for a person."""

    record: object
    text: Callable[[], str]


class Console(logging.Handler):
    """Progress rewrites one line on a terminal; elsewhere it is an occasional plain line."""

    def __init__(self) -> None:
        super().__init__()
        self._last_line = self._job_started = time.monotonic()
        self._clear = _CLEAR_LINE if os.isatty(2) else ""

    def emit(self, record: logging.LogRecord) -> None:
        passing = record.levelno == PROGRESS
        text = ("notice: " if record.levelno == logging.WARNING else "") + printable(record.getMessage())
        if (share := getattr(record, "share", None)) is not None:
            text = self._with_estimate(text, share)
        if self._clear:
            self.write_error(text if passing else text + "\n")
        elif not passing or time.monotonic() - self._last_line >= _SECONDS_BETWEEN_PLAIN_LINES:
            self.write_error(text + "\n")
            self._last_line = time.monotonic()

    def show(self, output: Output, *, as_json: bool) -> None:
        self.write_error("")
        text = json.dumps(msgspec.to_builtins(output.record), indent=2) if as_json else printable(output.text())
        _write(sys.stdout, text + "\n")

    def fail(self, code: int, reason: str, notes: list[str]) -> None:
        self.write_error(printable("\n".join([f"viewrank: {reason}", *notes, ""])))

    def write_error(self, text: str) -> None:
        _write(sys.stderr, self._clear + text)

    def _with_estimate(self, text: str, share: float) -> str:
        if not share:
            self._job_started = time.monotonic()
        elapsed = time.monotonic() - self._job_started
        if elapsed < _SECONDS_BETWEEN_PLAIN_LINES:
            return text
        from tqdm import tqdm

        form = "{desc} {percentage:3.0f}% |{bar:20}| about {remaining} left"
        return tqdm.format_meter(share, 1, elapsed, prefix=text, bar_format=form, ascii=True)


class PipeToParent(Console):
    """The console of a process that `viewrank.child` started."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._pipe = os.fdopen(descriptor, "w")

    def emit(self, record: logging.LogRecord) -> None:
        self._send(Logged(record.levelno, record.getMessage(), getattr(record, "share", None)))

    def show(self, output: Output, *, as_json: bool) -> None:
        self._send(Done(output.record, printable(output.text())))

    def fail(self, code: int, reason: str, notes: list[str]) -> None:
        self._send(Failed(code, reason, notes))

    def _send(self, event: Event) -> None:
        """The standard library's JSON can carry a file name that is not UTF-8."""
        _write(self._pipe, json.dumps(msgspec.to_builtins(event)) + "\n")


def _write(stream: TextIO | None, text: str) -> None:
    """The work is in the output folder, so a reader who has gone away is no reason to stop or to fail."""
    if stream:
        with suppress(OSError):
            print(text, end="", file=stream, flush=True)
