"""The two kinds of download, each a row of steps that can be asked for in ranges of any length.

Ranges never share a row, and each comes back sorted, so a file's bytes do not depend on how it was split.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table

from viewrank.arrays import Flags, Floats, Ints
from viewrank.cohort.sky import ARCSEC_PER_DEGREE, SkyIndex, separation
from viewrank.io.tap import Fault, Reply, Retries, Service, TooLarge, Truncated
from viewrank.progress import log, progress
from viewrank.spec.protocol import Sky

_MARGIN_ARCSEC = 0.05  # so that the service's rounding at a cone's edge loses nothing
DEGREES = 360
UPLOAD = "targets"
KEY, TARGET_RA, TARGET_DEC = "target_key", "target_ra", "target_dec"
_DELIMITED = r'"(?:[^"]|"")+"'
_DELIMITED_TABLE = re.compile(rf"(?:(?:{_DELIMITED}|[A-Za-z]\w*)\.)*{_DELIMITED}")


@dataclass(frozen=True)
class Piece:
    query: str
    rows_received: int
    cells: pa.Table
    units: dict[str, str]


class Selection(Protocol):
    service: Service
    table: str
    header: list[str]
    steps: int
    batch: int  # the most steps to ask for at once
    step_name: str

    def get(self, start: int, stop: int) -> Piece: ...


def pieces(name: str, selection: Selection, start: int) -> Iterator[tuple[range, Piece]]:
    """Whole answers for consecutive ranges of steps, from `start` to the end."""
    batch, retries = _Batch(selection.batch), Retries(name, selection.service)
    while start < selection.steps:
        # A service that is out of time may only hang up, so a request that keeps failing unexplained shrinks too.
        size = max(1, min(batch.size, selection.steps - start) >> max(0, retries.failures - retries.outages - 1))
        progress(f"{name}: asking for {selection.step_name} {start + 1:,} to {start + size:,} of {selection.steps:,}")
        try:
            piece = selection.get(start, start + size)
        except Fault as fault:
            if isinstance(fault, TooLarge) and size > 1:
                batch.failed(size)
                log.warning(f"{name}: {fault}; splitting into requests of {batch.size:,} {selection.step_name}")
            else:
                retries.wait_after(fault)
        else:
            yield range(start, start + size), piece
            batch.succeeded()
            start, retries = start + size, Retries(name, selection.service)
            del piece  # or it would be held while the next one is read


class _Batch:
    """How many steps to ask for: half after a request proves too large, and twice after a run of successes.

    Each growth that fails doubles the run that the next one needs, so a lasting limit is seldom tried again.
    """

    def __init__(self, most: int) -> None:
        self.size = self._most = most
        self._successes, self._needed, self._on_trial = 0, 2, False

    def failed(self, size: int) -> None:
        self._needed *= 2 if self._on_trial else 1
        self.size, self._successes, self._on_trial = size // 2, 0, False

    def succeeded(self) -> None:
        self._successes += 1
        self._on_trial = self._successes >= self._needed and self.size < self._most
        if self._on_trial:
            self.size = min(2 * self.size, self._most)


class WholeTable:
    """Every row, by degrees of Galactic longitude."""

    steps = batch = DEGREES
    step_name = "degrees of longitude"

    def __init__(self, service: Service, table: str, columns: Mapping[str, str], longitude: str) -> None:
        """`columns` maps each name in the file to its ADQL, and `longitude` is one of those names."""
        self.table, self.header = table, list(columns)
        self.service, self._columns, self._longitude = service, columns, longitude

    def count(self, where: str = "") -> int:
        cells = self.service.ask(f"SELECT COUNT(*) AS n FROM {self.table}{where}").cells
        if cells.shape != (1, 1):
            raise Fault("the reply to COUNT(*) is not one number")
        return int(_numbers(cells[0], pa.int64())[0])

    def get(self, start: int, stop: int) -> Piece:
        where = longitude_range(self._columns[self._longitude], start, stop)
        query = f"SELECT {', '.join(self._columns.values())} FROM {self.table}{where}"
        cells, units = _named(self.service.ask(query), self.header)
        expected = self.count(where)  # a service may apply a row limit of its own, and not say so
        if len(cells) != expected:
            fault = Truncated if len(cells) < expected else Fault
            raise fault(f"the reply has {len(cells):,} rows, but the service counts {expected:,}")
        longitude = np.nan_to_num(_numbers(cells[self._longitude], pa.float64()), nan=-np.inf)
        return Piece(query, len(cells), _sorted(cells, longitude), units)


class Cones:
    """The rows within a radius of any of the given positions."""

    step_name = "positions"

    def __init__(
        self,
        service: Service,
        table: str,
        header: list[str],
        centres: tuple[Floats, Floats],
        radius: float,
        sky: Sky,
        batch: int,
    ) -> None:
        self.table, self.header, self.steps, self.batch = table, header, len(centres[0]), batch
        self.service, (self._ra, self._dec), self._radius = service, centres, radius
        self._index = SkyIndex(*centres, radius, sky)

    def get(self, start: int, stop: int) -> Piece:
        query = cone_join(self.table, self.header, (self._radius + _MARGIN_ARCSEC) / ARCSEC_PER_DEGREE)
        # The key is an integer because IRSA rejects the unicodeChar that Astropy writes for text.
        targets = Table(
            [np.arange(start, stop, dtype=np.int32), self._ra[start:stop], self._dec[start:stop]],
            names=[KEY, TARGET_RA, TARGET_DEC],
        )
        cells, units = _named(self.service.ask(query, {UPLOAD: targets}), [KEY, *self.header])
        key = _numbers(cells[KEY], pa.int64()).astype(np.int64)
        ra, dec = (_numbers(cells[axis], pa.float64()) for axis in ("ra", "dec"))
        if not (((start <= key) & (key < stop)).all() and self._in_cone(key, ra, dec).all()):
            raise Fault("the reply has rows that are not near the positions that were sent")
        kept = self._first_cone(ra, dec) == key
        return Piece(query, len(cells), _sorted(cells.select(self.header).filter(kept), key[kept]), units)

    def _in_cone(self, key: Ints, ra: Floats, dec: Floats) -> Flags:
        return separation(ra, dec, self._ra[key], self._dec[key]) <= self._radius + 2 * _MARGIN_ARCSEC

    def _first_cone(self, ra: Floats, dec: Floats) -> Ints:
        """A row comes once for each cone that holds it, perhaps in different replies. Only the first cone keeps it."""
        pairs, first = self._index.pairs(ra, dec), np.full(len(ra), self.steps)
        np.minimum.at(first, pairs.point, pairs.target)
        return first


def _named(reply: Reply, names: list[str]) -> tuple[pa.Table, dict[str, str]]:
    """TAP returns the columns in the order that they were selected, though perhaps not under the same names."""
    given = reply.cells.column_names
    if len(given) != len(names) or _misplaced(given, names):
        raise Fault(f"the reply has the columns {', '.join(given)}, not {', '.join(names)}")
    units = {name: reply.units[title] for name, title in zip(names, given, strict=True) if title in reply.units}
    return reply.cells.rename_columns(names), units


def _misplaced(given: Iterable[str], names: list[str]) -> bool:
    wanted = [name.lower() for name in names]
    return any(title.lower() in wanted and title.lower() != name for title, name in zip(given, wanted, strict=True))


def _numbers(column: pa.ChunkedArray, kind: pa.DataType) -> Floats:
    """NaN for a null, which only a column of floats may hold."""
    try:
        numbers = column.cast(pa.float64()).cast(kind)  # a count may be written 94604.0
    except pa.ArrowInvalid as error:
        raise Fault(f"the reply has text where a number belongs ({error})") from None
    if numbers.null_count and pa.types.is_integer(kind):
        raise Fault("the reply has an empty cell where a whole number belongs")
    values: Floats = numbers.to_numpy()
    return values


def _sorted(cells: pa.Table, first: Floats | Ints) -> pa.Table:
    keyed = cells.add_column(0, "order", pa.array(first))
    return cells.take(pc.sort_indices(keyed, [(name, "ascending") for name in keyed.column_names]))


def quoted(name: str) -> str:
    """A name that stays a name, whatever it holds.

    >>> print(quoted('a" FROM b --'))
    "a"" FROM b --"
    """
    return '"' + name.replace('"', '""') + '"'


def quoted_table(name: str) -> str:
    """TAP_SCHEMA may list a table bare, in double quotes or, as VizieR does, in single ones.

    >>> print(*map(quoted_table, ["II/328/allwise", '"II/328/allwise"', "'II/328/allwise'"]))
    "II/328/allwise" "II/328/allwise" "II/328/allwise"
    """
    if name.startswith("'") and name.endswith("'"):
        return quoted(name[1:-1])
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
