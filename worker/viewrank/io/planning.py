"""Opens every file and finds its columns before any row is copied, so that one error names all that is wrong."""

import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from viewrank.cohort.selection import HIGAL, Selection
from viewrank.errors import InputError
from viewrank.io.columns import Wanted, wanted_columns
from viewrank.io.formats import SeveralTables
from viewrank.io.layout import Layout, locate_columns
from viewrank.io.opening import open_table
from viewrank.io.raw import RawTable
from viewrank.io.units import agrees

KEY = "designation"
_QUICK_TO_READ_BYTES = 2**24
_MOST_PROBLEMS = 8
_OLDER_WISE = re.compile(r"all-?sky|II[/_]311", re.IGNORECASE)
_WISE_TABLES = {"allwise": "AllWISE (allwise_p3as_psd, II/328)", "neowise": "NEOWISE-R (neowiser_p1bs_psd)"}


@dataclass(frozen=True)
class Reading:
    table: RawTable
    wanted: list[Wanted]
    positions: dict[str, int]  # by the layout's names
    joined: "Reading | None" = None

    def index_of(self, name: str) -> int:
        return [own.position for own in self.wanted].index(self.positions[name])


def plan_readings(selection: Selection) -> dict[str, list[Reading]]:
    readings: dict[str, list[Reading]] = {name: [] for name in selection.parts}
    problems = []
    for name, parts in selection.parts.items():
        for part in parts:
            try:
                readings[name].append(_plan(part, name, selection))
            except InputError as error:
                problems.append(str(error))
    if problems:
        more = [f"and {len(problems) - _MOST_PROBLEMS:,} more files"] * (len(problems) > _MOST_PROBLEMS)
        raise InputError("\n".join(problems[:_MOST_PROBLEMS] + more))
    for name, own in readings.items():
        _require_one_unit(own, selection.layouts[name])
    return readings


def _plan(path: Path, name: str, selection: Selection) -> Reading:
    layout = selection.layouts[name]
    table = open_table(path, layout)
    if name in _WISE_TABLES and _OLDER_WISE.search(table.catalogue):
        raise InputError(
            f"{path}: this is the older WISE All-Sky release ({table.catalogue}), whose columns have the same names "
            f"but other values. Download {_WISE_TABLES[name]}."
        )
    if name == HIGAL and selection.fluxes and (lacking := _lacking(table, layout)):
        second = open_table(selection.fluxes, layout)
        if moved := lacking - _lacking(second, layout):
            joined = _reading(second, _only(layout, moved | {KEY}))
            return _reading(table, _only(layout, layout.columns.keys() - moved), joined)
    return _reading(table, layout)


def _lacking(table: RawTable, layout: Layout) -> set[str]:
    optional = {name: replace(column, optional=True) for name, column in layout.columns.items()}
    return optional.keys() - locate_columns(table.names, replace(layout, columns=optional), table.path).keys()


def _only(layout: Layout, names: set[str]) -> Layout:
    return replace(layout, columns={name: column for name, column in layout.columns.items() if name in names})


def _reading(table: RawTable, layout: Layout, joined: Reading | None = None) -> Reading:
    try:
        positions = locate_columns(table.names, layout, table.path)
    except InputError as missing:
        raise _several_tables(table) or missing from None
    return Reading(table, wanted_columns(table, layout, positions), positions, joined)


def _several_tables(table: RawTable) -> SeveralTables | None:
    """Columns may be missing only because they belong to a later table, which is then the true cause."""
    if table.format != "parquet" and table.path.stat().st_size < _QUICK_TO_READ_BYTES:
        with suppress(InputError):
            try:
                deque(table.batches([]), maxlen=0)
            except SeveralTables as error:
                return error
    return None


def _require_one_unit(parts: list[Reading], layout: Layout) -> None:
    """A user's feature has no unit to be converted to, so its parts must agree."""
    for name in (name for name, column in layout.columns.items() if layout.by_user and not column.unit):
        stated = {part.table.units[part.positions[name]].strip(): part.table.path for part in parts}
        units = [unit for unit in stated if not agrees(unit, None)]
        if len(units) > 1:
            raise InputError(
                f"column `{name}` is in {units[0]} in {stated[units[0]]}, but in {units[1]} in {stated[units[1]]}. "
                "Give every part the same unit."
            )
