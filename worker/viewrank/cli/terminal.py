"""What people read: progress and notices on standard error, results on standard output."""

import json
import logging
import sys
import time
from collections.abc import Iterable, Sequence

import msgspec

from viewrank.child import Parent
from viewrank.errors import printable
from viewrank.progress import PROGRESS, log

WIDTH = 100
_SECONDS_BETWEEN_PLAIN_LINES = 2.0


class _Console(logging.Handler):
    """Progress rewrites one line on a terminal; elsewhere it is an occasional plain line."""

    def __init__(self) -> None:
        super().__init__()
        self._last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        passing = record.levelno == PROGRESS
        text = ("notice: " if record.levelno == logging.WARNING else "") + printable(record.getMessage())
        if sys.stderr.isatty():
            _clear_progress()
            print(text, end="" if passing else "\n", file=sys.stderr, flush=True)
        elif not passing or time.monotonic() - self._last_line >= _SECONDS_BETWEEN_PLAIN_LINES:
            print(text, file=sys.stderr, flush=True)
            self._last_line = time.monotonic()


def show_log() -> None:
    log.setLevel(PROGRESS)
    log.addHandler(_Console())


def say(*lines: str) -> None:
    _clear_progress()
    print(printable("\n".join(lines)))


def report_to_parent(pipe: int) -> None:
    log.setLevel(PROGRESS)
    log.addHandler(Parent(pipe))


def _parent() -> Parent | None:
    return next((handler for handler in log.handlers if isinstance(handler, Parent)), None)


def say_json(record: object) -> None:
    if parent := _parent():
        return parent.done(record)
    _clear_progress()
    print(json.dumps(msgspec.to_builtins(record), indent=2))


def complain(code: int, reason: str, notes: list[str]) -> None:
    if parent := _parent():
        return parent.failed(code, reason, notes)
    lines = [f"viewrank: {reason}", *notes]
    _clear_progress()
    print(printable("\n".join(lines)), file=sys.stderr, flush=True)


def _clear_progress() -> None:
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, the others to the right.

    >>> print(table(["method", "found"], [["linear", 14], ["embedding", None]]))
    method     found
    linear        14
    embedding      -
    """
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join("  ".join([line[0].ljust(first), *map(str.rjust, line[1:], others)]) for line in lines)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
