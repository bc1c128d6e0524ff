"""One synchronous TAP request: PyVO composes it, and this bounds it in time, in rows and in where it may go."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any
from urllib.parse import urlsplit

import requests
from astropy.table import Table
from pyvo.dal import TAPQuery
from pyvo.utils.http import create_session

from viewrank import __version__
from viewrank.errors import InputError
from viewrank.io.tap.faults import Fault, TimedOut, Truncated
from viewrank.io.tap.reply import Reply, read_reply, words_of
from viewrank.surveys.download.record import Options

_CONNECT_SECONDS = 30.0
_CHUNK_BYTES = 2**16
_WRONG_ADDRESS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_TOO_SLOW = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.GATEWAY_TIMEOUT)


@dataclass(frozen=True)
class Service:
    url: str
    options: Options
    scratch: Path

    def ask(self, query: str, uploads: dict[str, Table] | None = None) -> Reply:
        """The whole answer, or a `Fault`."""
        maxrec = self.options.maxrec
        with NamedTemporaryFile(dir=self.scratch) as body, _Session(self.url) as session:
            response = self._receive(TAPQuery(self.url, query, maxrec=maxrec, uploads=uploads, session=session), body)
            body.flush()
            self._require_ok(response, Path(body.name))
            reply = read_reply(Path(body.name))
        if len(reply.cells) >= maxrec:  # not every service says OVERFLOW
            raise Truncated(f"the reply reached the limit of {maxrec:,} rows (MAXREC)")
        return reply

    def _receive(self, query: TAPQuery, body: IO[bytes]) -> requests.Response:
        response: requests.Response
        try:
            with _deadline(self.options.timeout), query.submit() as response:
                body.writelines(response.iter_content(_CHUNK_BYTES))
        except requests.RequestException as error:
            raise Fault(f"the connection to {self.url} failed ({_first_cause(error)})") from None
        return response

    def _require_ok(self, response: requests.Response, body: Path) -> None:
        if response.status_code == HTTPStatus.OK:
            return
        reason = f"HTTP {response.status_code} from {self.url}: {words_of(body)}"
        if response.status_code in _WRONG_ADDRESS:
            raise InputError(f"{reason}\nCheck that this is the base address of a TAP service, without /sync.")
        if response.status_code in _TOO_SLOW:
            raise TimedOut(reason)
        retry_after = response.headers.get("Retry-After", "")
        raise Fault(reason, float(retry_after) if retry_after.isdecimal() else 0.0)


class _Session(requests.Session):
    """PyVO sets no timeout, and follows a redirect to any host."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self.headers["User-Agent"] = f"viewrank/{__version__} {create_session().headers['User-Agent']}"

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        given, target = urlsplit(self._url), urlsplit(request.url or "")
        if target.hostname != given.hostname or target.scheme not in (given.scheme, "https"):
            raise InputError(f"{self._url} redirects to {request.url}. If you trust that service, give its address.")
        options["timeout"] = (_CONNECT_SECONDS, None)  # `_deadline` bounds the rest
        return super().send(request, **options)


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """A socket's timeout starts anew with each byte, so it would never end a reply that trickles."""

    def expire(_number: int, _frame: object) -> None:
        raise TimedOut(f"no complete reply within {seconds:g} s")

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _first_cause(error: BaseException) -> BaseException:
    """Requests wraps "Connection refused" in three layers of its own."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
