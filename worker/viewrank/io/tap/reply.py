"""A service's reply as columns of text, so that no flag or long integer passes through a float.

Replies are VOTables because only they can show that they are whole: CSV cut off at a line end looks complete.
The importer's reader is used, since PyVO's would hold every cell as an object, and follow a link to any address.
"""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten

import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.formats import CutShort, ServiceError
from viewrank.io.raw import NULL
from viewrank.io.readers.votable import open_votable
from viewrank.io.tap.faults import Fault, TimedOut, Truncated

_QUOTED_BYTES = 2**16
_ABOUT_TIME = re.compile(r"time[d -]*out|time limit", re.IGNORECASE)


@dataclass(frozen=True)
class Reply:
    cells: pa.Table
    units: dict[str, str]


def read_reply(body: Path) -> Reply:
    """Raises a `Fault` unless the reply is one whole table, and the service calls it so."""
    try:
        return _read(body)
    except CutShort:
        raise Truncated("the service cut the reply short (OVERFLOW)") from None
    except ServiceError as error:
        fault = TimedOut if _ABOUT_TIME.search(error.words) else Fault
        raise fault(f"the service says ERROR: {_brief(error.words)}") from None
    except (InputError, pa.ArrowInvalid) as error:
        if "VOTABLE" not in _head(body):
            raise Fault(f"the reply is not a VOTable: {words_of(body)}") from None
        cause = str(error).removeprefix(str(body)).lstrip(":, ").partition(". ")[0]  # its remedy is for a user's file
        raise Fault(f"the reply is cut off or damaged: {cause}") from None


def words_of(body: Path) -> str:
    """What an error page says, without its markup."""
    page = re.sub(r"<!\[CDATA\[|]]>", "", _head(body))
    return _brief(html.unescape(re.sub(r"(?is)<(style|script).*?</\1>|<[/?!a-z][^<>]*>", " ", page)))


def _head(body: Path) -> str:
    with body.open("rb") as file:
        return file.read(_QUOTED_BYTES).decode(errors="replace")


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
