"""The ways in which a check can end (V4)."""

import errno
from enum import IntEnum


class Exit(IntEnum):
    VERIFIED = 0
    FAILED = 1
    USAGE = 2
    BUDGET = 3
    UNMET = 4
    INTERNAL = 70
    SIGNALLED = 128  # plus the signal's number


class UsageError(Exception):
    """The command cannot be carried out as given. This says nothing about the attempt."""


class InputError(Exception):
    """The inputs break a rule of the spec, so no run on them should have finished."""

    def __init__(self, clause: str, message: str) -> None:
        super().__init__(message)
        self.clause = clause


class Halt(Exception):
    """A finding, already recorded, leaves nothing sound to check the rest against."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error only says that memory ran out: as Python, the system or the loader of libraries puts it."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or (isinstance(error, ImportError) and "failed to map segment" in str(error))


# These two are raised by signal handlers at any point, so no `except Exception` may take them for a bad file.
class BudgetExceeded(BaseException):
    """The checker itself is over one of its budgets."""


class Signalled(BaseException):
    """The process was asked to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by signal {number}")
        self.number = number
