"""The process's signals and streams, neither of which may make the exit code untrue."""

import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

from .errors import Signalled


@contextmanager
def handling(number: int, handler: Callable[[int], None]) -> Iterator[None]:
    previous = signal.signal(number, lambda received, _frame: handler(received))
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Turn a request to stop into `Signalled`. A container's first process would otherwise ignore SIGTERM."""

    def stop(number: int) -> None:
        raise Signalled(number)

    with handling(signal.SIGTERM, stop), handling(signal.SIGINT, stop):
        yield


@contextmanager
def printing_at_the_end() -> Iterator[None]:
    """Hold back all that is printed, so that a closed or full stream cannot interrupt the check."""
    out, errors = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(out), redirect_stderr(errors):
            yield
    finally:
        _write(sys.stderr, errors.getvalue())
        _write(sys.stdout, out.getvalue())


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None or not text:
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        with suppress(OSError):  # Python flushes again as it exits, and would make the exit code 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
