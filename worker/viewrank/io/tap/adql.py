"""The text of the queries."""

import re
from collections.abc import Iterable

DEGREES = 360
UPLOAD = "targets"
KEY, TARGET_RA, TARGET_DEC = "target_key", "target_ra", "target_dec"

_DELIMITED = r'"(?:[^"]|"")+"'
_DELIMITED_TABLE = re.compile(rf"(?:(?:{_DELIMITED}|[A-Za-z]\w*)\.)*{_DELIMITED}")


def quoted(name: str) -> str:
    """A name that stays a name, whatever it holds.

    >>> print(quoted('a" FROM b --'))
    "a"" FROM b --"
    """
    return '"' + name.replace('"', '""') + '"'


def quoted_table(name: str) -> str:
    """TAP_SCHEMA may list a table with its quotes or without.

    >>> print(quoted_table("II/328/allwise"), quoted_table('"II/328/allwise"'))
    "II/328/allwise" "II/328/allwise"
    """
    return name if _DELIMITED_TABLE.fullmatch(name) else quoted(name)


def longitude_range(column: str, start: int, stop: int) -> str:
    """A WHERE clause. The outer ranges are open and the first takes the nulls, so every row is in exactly one.

    >>> [longitude_range("l", *ends) for ends in [(0, 360), (0, 90), (90, 180), (180, 360)]]
    ['', ' WHERE l < 90 OR l IS NULL', ' WHERE l >= 90 AND l < 180', ' WHERE l >= 180']
    """
    if start == 0:
        return "" if stop == DEGREES else f" WHERE {column} < {stop} OR {column} IS NULL"
    return f" WHERE {column} >= {start}" + ("" if stop == DEGREES else f" AND {column} < {stop}")


def cone_join(table: str, columns: Iterable[str], radius_deg: float) -> str:
    """The form of join that IRSA is known to accept."""
    return (
        f"SELECT t.{KEY}, {', '.join(f'c.{column}' for column in columns)} "
        f"FROM TAP_UPLOAD.{UPLOAD} AS t, {table} AS c "
        "WHERE CONTAINS(POINT('ICRS', c.ra, c.dec), "
        f"CIRCLE('ICRS', t.{TARGET_RA}, t.{TARGET_DEC}, {radius_deg:.10f})) = 1"
    )
