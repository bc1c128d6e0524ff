"""The ways a request fails, and how long to bear with them."""

import time
from collections.abc import Callable
from typing import TypeVar

from viewrank.errors import InputError
from viewrank.progress import log
from viewrank.surveys.download.record import Options

T = TypeVar("T")
_LONGEST_WAIT_SECONDS = 300.0


class Fault(Exception):
    """A failure that may pass. Even "bad query" is one: IRSA has said that of valid ADQL during an outage."""

    remedy = "If the service is down, try again later."

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class TooLarge(Fault):
    """A smaller request may succeed."""


class TimedOut(TooLarge):
    remedy = "Try again later, or raise --timeout."


class Truncated(TooLarge):
    remedy = "Raise --maxrec. If the limit is the service's own, download this catalogue by hand."


class Retries:
    """The failures of one request."""

    def __init__(self, subject: str, options: Options) -> None:
        self._subject, self._options = subject, options
        self.failures = 0

    def wait_after(self, fault: Fault) -> None:
        """Returns when it is time to try again, or gives up."""
        self.failures += 1
        if self.failures > self._options.retries or isinstance(fault, Truncated):
            tries = f"{self.failures} tries" if self.failures > 1 else "1 try"
            raise InputError(f"{self._subject}: gave up after {tries}: {fault}\n{fault.remedy}") from None
        backoff = self._options.retry_wait * 2 ** (self.failures - 1)
        seconds = min(max(backoff, fault.retry_after), max(_LONGEST_WAIT_SECONDS, self._options.retry_wait))
        log.warning(f"{self._subject}: {fault} (retry {self.failures} of {self._options.retries} in {seconds:g} s)")
        time.sleep(seconds)

    def until_done(self, request: Callable[[], T]) -> T:
        while True:
            try:
                return request()
            except Fault as fault:
                self.wait_after(fault)
