"""The ways a command stops on purpose, each with its exit code."""

import difflib
import signal
from collections.abc import Iterable

INTERNAL_ERROR = 70
_SIGNS_OF_NO_MEMORY = ("Cannot allocate memory", "failed to map segment", "can't start new thread", "bad_alloc")


class ViewrankError(Exception):
    """A failure that is reported by its message alone, with no traceback."""

    exit_code = INTERNAL_ERROR


class InputError(ViewrankError):
    """Bad usage or input. The message names the place, the value and the remedy."""

    exit_code = 2


class BudgetError(ViewrankError):
    """A budget was exceeded, or would be."""

    exit_code = 3


class ControlError(ViewrankError):
    """The program failed a test of itself, so nothing that it computes can be trusted."""


class Stopped(KeyboardInterrupt):
    """A signal asked the program to stop. Like Ctrl-C, it passes through libraries that catch `Exception`."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_code = 128 + number


def outcome(error: BaseException) -> tuple[int, str]:
    """The exit code and the one-line reason for any exception."""
    if isinstance(error, ViewrankError | Stopped):
        return error.exit_code, str(error)
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY):
        return BudgetError.exit_code, "out of memory. Raise the limit, or use a machine with more."
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return InputError.exit_code, place + error.strerror
    return INTERNAL_ERROR, f"internal error: {error!r}"


def printable(text: str) -> str:
    """Text from a user's file must not reach a terminal as control codes."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def suggestion(name: str, known: Iterable[str]) -> str:
    """
    >>> suggestion("Mas", ["mass", "temp"]), suggestion("flux", ["mass", "temp"])
    (' (did you mean `mass`?)', '')
    """
    spelt = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), spelt, n=1, cutoff=0.75)
    return f" (did you mean `{spelt[close[0]]}`?)" if close else ""
