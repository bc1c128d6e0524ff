"""Joins the published study's second Hi-GAL file to the first, by designation."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.columns import plain_batches
from viewrank.io.planning import KEY, Reading


class Lookup:
    """The second file, held in memory. A row that it lacks gets empty cells."""

    def __init__(self, reading: Reading) -> None:
        batches = list(plain_batches(reading.table, reading.wanted))
        columns = [
            pa.chunked_array([batch.columns[at] for batch in batches], pa.string()).combine_chunks()
            for at in range(len(reading.wanted))
        ]
        places = [place for batch in batches for place in batch.places]
        keys = columns.pop(reading.index_of(KEY))
        self._columns = [*columns, pa.array(places, pa.int64()).cast(pa.string())]
        self._table, self._row_of = reading.table, _rows_by_key(reading, keys.to_pylist(), places)
        self._matched: set[int] = set()
        self.titles = [own.record.name for own in reading.wanted if own.position != reading.positions[KEY]]

    def cells_for(self, keys: pa.Array) -> list[pa.Array]:
        """The columns of `titles`, and then each row's place in the second file."""
        rows = pa.array(map(self._row_of.get, keys.to_pylist()), pa.int64())
        self._matched.update(pc.drop_null(rows).to_pylist())
        return [column.take(rows) for column in self._columns]

    def counts(self) -> tuple[int, Counter[str]]:
        """The rows that were joined, and those set aside."""
        rows = len(self._columns[0])
        if rows and not self._matched:
            raise InputError(
                f"{self._table.path}: none of its {rows:,} designations is in the Hi-GAL catalogue beside it. "
                "Check that both files spell them alike."
            )
        return len(self._matched), self._table.set_aside + Counter(unmatched=rows - len(self._matched))


def _rows_by_key(reading: Reading, keys: list[str | None], places: list[int]) -> dict[str, int]:
    row_of: dict[str, int] = {}
    for row, key in enumerate(keys):
        if key and row_of.setdefault(key, row) != row:
            raise InputError(
                f"{reading.table.path}, column `{KEY}`: {key!r} is a duplicate, in {reading.table.counted_in}s "
                f"{places[row_of[key]]:,} and {places[row]:,}. Remove the repeated rows."
            )
    return row_of
