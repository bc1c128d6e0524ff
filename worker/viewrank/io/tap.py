"""A client for synchronous queries by the IVOA's Table Access Protocol.

PyVO composes a request, and this bounds it in time, in rows and in where it may go. Replies are VOTables because only
they can show that they are whole: CSV cut off at a line end looks complete. Our own reader takes their cells as text,
since PyVO's would hold every cell as an object, and follow a link to any address.
"""

import html
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from textwrap import shorten
from typing import IO, Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.compute as pc
import requests
from astropy.table import Table
from pyvo.dal import TAPQuery
from pyvo.utils.http import create_session

from viewrank import __version__
from viewrank.errors import InputError
from viewrank.io.cells import NULL
from viewrank.io.formats import CutShort, ServiceError
from viewrank.io.raw import with_tabledata
from viewrank.io.readers.votable import open_votable
from viewrank.progress import log

_CONNECT_SECONDS, _LONGEST_WAIT_SECONDS = 30.0, 300.0
_CHUNK_BYTES = 2**16
_WRONG_ADDRESS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_TOO_SLOW = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.GATEWAY_TIMEOUT)
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_ABOUT_OUTAGE = re.compile(r"TransientFault|waiting for pool")  # IRSA's words, which may go on to say "timed out"
_ABOUT_TIME = re.compile(r"time[d -]*out|time limit", re.IGNORECASE)


class Fault(Exception):
    """A failure that may pass. Even "bad query" is one: IRSA has said that of valid ADQL during an outage."""

    remedy = "If the service is down, try again later."

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Outage(Fault):
    """The service says that it is busy or down. Asking for less would only add to its load."""


class TooLarge(Fault):
    """A smaller request may succeed."""


class TimedOut(TooLarge):
    remedy = "Try again later, or raise --timeout."


class Truncated(TooLarge):
    remedy = "Raise --maxrec. If the limit is the service's own, download this catalogue by hand."


@dataclass(frozen=True)
class Reply:
    cells: pa.Table
    units: dict[str, str]


@dataclass(frozen=True)
class Service:
    url: str
    scratch: Path
    timeout: float
    maxrec: int
    retries: int
    retry_wait: float

    def ask(self, query: str, uploads: dict[str, Table] | None = None) -> Reply:
        """The whole answer, or a `Fault`."""
        files = {name: _as_votable(table) for name, table in (uploads or {}).items()}
        with NamedTemporaryFile(dir=self.scratch) as body, _Session(self.url) as session:
            request = TAPQuery(self.url, query, maxrec=self.maxrec, uploads=files, session=session)
            response = self._receive(request, body)
            body.flush()
            self._require_ok(response, Path(body.name))
            reply = read_reply(Path(body.name))
        if len(reply.cells) >= self.maxrec:  # not every service says OVERFLOW
            raise Truncated(f"the reply reached the limit of {self.maxrec:,} rows (MAXREC)")
        return reply

    def insist[T](self, subject: str, request: Callable[[], T]) -> T:
        """Repeats a request that cannot be made smaller, for as long as the retries last."""
        retries = Retries(subject, self)
        while True:
            try:
                return request()
            except Fault as fault:
                retries.wait_after(fault)

    def _receive(self, query: TAPQuery, body: IO[bytes]) -> requests.Response:
        response: requests.Response
        try:
            with _deadline(self.timeout), query.submit() as response:
                body.writelines(response.iter_content(_CHUNK_BYTES))
        except requests.RequestException as error:
            raise Fault(f"the connection to {self.url} failed ({_first_cause(error)})") from None
        return response

    def _require_ok(self, response: requests.Response, body: Path) -> None:
        if response.status_code == HTTPStatus.OK:
            return
        reason = f"HTTP {response.status_code} from {self.url}: {_words_of(body)}"
        if response.status_code in _WRONG_ADDRESS:
            raise InputError(f"{reason}\nCheck that this is the base address of a TAP service, without /sync.")
        if response.status_code in _TOO_SLOW:
            raise TimedOut(reason)
        retry_after = response.headers.get("Retry-After", "")
        fault = Outage if response.status_code in _BUSY or _ABOUT_OUTAGE.search(reason) else Fault
        raise fault(reason, float(retry_after) if retry_after.isdecimal() else 0.0)


class Retries:
    """The failures of one request."""

    def __init__(self, subject: str, service: Service) -> None:
        self._subject, self._service = subject, service
        self.failures = self.outages = 0

    def wait_after(self, fault: Fault) -> None:
        """Returns when it is time to try again, or gives up. An outage lasts minutes, so it gets twice the retries."""
        self.failures += 1
        self.outages += isinstance(fault, Outage)
        retries, first_wait = self._service.retries, self._service.retry_wait
        if self.failures - self.outages / 2 > retries or isinstance(fault, Truncated):
            tries = f"{self.failures} tries" if self.failures > 1 else "1 try"
            raise InputError(f"{self._subject}: gave up after {tries}: {fault}\n{fault.remedy}") from None
        backoff = first_wait * 2 ** (self.failures - 1)
        seconds = min(max(backoff, fault.retry_after), max(_LONGEST_WAIT_SECONDS, first_wait))
        log.warning(f"{self._subject}: {fault} (retry {self.failures} in {seconds:g} s)")
        time.sleep(seconds)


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


def _as_votable(table: Table) -> BytesIO:
    """Given the table itself, PyVO would have Astropy write the rows."""
    table[:0].write(header := BytesIO(), format="votable")
    rows = ([html.escape(str(cell)) for cell in row] for row in table.iterrows())
    return BytesIO(with_tabledata(header.getvalue(), rows))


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


def read_reply(body: Path) -> Reply:
    """Raises a `Fault` unless the reply is one whole table, and the service calls it so."""
    try:
        return _read(body)
    except CutShort:
        raise Truncated("the service cut the reply short (OVERFLOW)") from None
    except ServiceError as error:
        fault = Outage if _ABOUT_OUTAGE.search(error.words) else TimedOut if _ABOUT_TIME.search(error.words) else Fault
        raise fault(f"the service says ERROR: {_brief(error.words)}") from None
    except (InputError, pa.ArrowInvalid) as error:
        if "VOTABLE" not in _head(body):
            raise Fault(f"the reply is not a VOTable: {_words_of(body)}") from None
        cause = str(error).removeprefix(str(body)).lstrip(":, ").partition(". ")[0]  # its remedy is for a user's file
        raise Fault(f"the reply is cut off or damaged: {cause}") from None


def _words_of(body: Path) -> str:
    """What an error page says, without its markup."""
    page = re.sub(r"<!\[CDATA\[|]]>", "", _head(body))
    return _brief(html.unescape(re.sub(r"(?is)<(style|script).*?</\1>|<[/?!a-z][^<>]*>", " ", page)))


def _head(body: Path) -> str:
    with body.open("rb") as file:
        return file.read(_CHUNK_BYTES).decode(errors="replace")


def _brief(text: str) -> str:
    return shorten(text, 500, placeholder=" ...") or "(no explanation)"


def _read(body: Path) -> Reply:
    table = open_votable(body)
    batches = list(table.batches(range(len(table.names))))
    columns = [
        _tidied(pa.chunked_array([batch.columns[at] for batch in batches], pa.string()), datatype)
        for at, datatype in enumerate(table.datatypes)
    ]
    units = {name: unit for name, unit in zip(table.names, table.units, strict=True) if unit}
    return Reply(pa.table(columns, table.names), units)


def _tidied(column: pa.ChunkedArray, datatype: str) -> pa.ChunkedArray:
    """Stripped, with every kind of null as a null, and a float32 as its shortest decimal."""
    text = pc.ascii_trim_whitespace(column)
    text = pc.if_else(pc.is_in(text, pa.array(["", "NaN"] if datatype in ("float", "double") else [""])), NULL, text)
    return text.cast(pa.float32()).cast(pa.string()) if datatype == "float" else text
