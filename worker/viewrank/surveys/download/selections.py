"""The two kinds of download, each a row of steps that can be asked for in ranges of any length.

Ranges never share a row, and each comes back sorted, so a file's bytes do not depend on how it was split.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table

from viewrank.arrays import Flags, Floats, Ints
from viewrank.cohort.sky import ARCSEC_PER_DEGREE, SkyIndex, separation
from viewrank.io.tap import adql
from viewrank.io.tap.faults import Fault, Truncated
from viewrank.io.tap.reply import Reply
from viewrank.io.tap.service import Service
from viewrank.spec.protocol import Sky

_MARGIN_ARCSEC = 0.05  # so that the service's rounding at a cone's edge loses nothing


@dataclass(frozen=True)
class Piece:
    query: str
    rows_received: int
    cells: pa.Table
    units: dict[str, str]


class Selection(Protocol):
    table: str
    header: list[str]
    steps: int
    batch: int  # the most steps to ask for at once
    step_name: str

    def get(self, start: int, stop: int) -> Piece: ...


class WholeTable:
    """Every row, by degrees of Galactic longitude."""

    steps = batch = adql.DEGREES
    step_name = "degrees of longitude"

    def __init__(self, service: Service, table: str, columns: Mapping[str, str], longitude: str) -> None:
        """`columns` maps each name in the file to its ADQL, and `longitude` is one of those names."""
        self.table, self.header = table, list(columns)
        self._service, self._columns, self._longitude = service, columns, longitude

    def count(self, where: str = "") -> int:
        cells = self._service.ask(f"SELECT COUNT(*) AS n FROM {self.table}{where}").cells
        if cells.shape != (1, 1):
            raise Fault("the reply to COUNT(*) is not one number")
        return int(_numbers(cells[0], pa.int64())[0])

    def get(self, start: int, stop: int) -> Piece:
        where = adql.longitude_range(self._columns[self._longitude], start, stop)
        query = f"SELECT {', '.join(self._columns.values())} FROM {self.table}{where}"
        cells, units = _named(self._service.ask(query), self.header)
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
        self._service, (self._ra, self._dec), self._radius = service, centres, radius
        self._index = SkyIndex(*centres, radius, sky)

    def get(self, start: int, stop: int) -> Piece:
        query = adql.cone_join(self.table, self.header, (self._radius + _MARGIN_ARCSEC) / ARCSEC_PER_DEGREE)
        # The key is an integer because IRSA rejects the unicodeChar that Astropy writes for text.
        targets = Table(
            [np.arange(start, stop, dtype=np.int32), self._ra[start:stop], self._dec[start:stop]],
            names=[adql.KEY, adql.TARGET_RA, adql.TARGET_DEC],
        )
        cells, units = _named(self._service.ask(query, {adql.UPLOAD: targets}), [adql.KEY, *self.header])
        key = _numbers(cells[adql.KEY], pa.int64()).astype(np.int64)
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
        numbers = column.cast(kind)
    except pa.ArrowInvalid as error:
        raise Fault(f"the reply has text where a number belongs ({error})") from None
    if numbers.null_count and pa.types.is_integer(kind):
        raise Fault("the reply has an empty cell where a whole number belongs")
    values: Floats = numbers.to_numpy()
    return values


def _sorted(cells: pa.Table, first: Floats | Ints) -> pa.Table:
    keyed = cells.add_column(0, "order", pa.array(first))
    return cells.take(pc.sort_indices(keyed, [(name, "ascending") for name in keyed.column_names]))
