"""Finds MALT90 at VizieR. Its catalogue number is known, but not the name of its table."""

from functools import partial
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.layout import Layout, locate_columns
from viewrank.io.tap import adql
from viewrank.io.tap.faults import Retries
from viewrank.io.tap.reply import Reply
from viewrank.io.tap.service import Service
from viewrank.surveys.download.selections import WholeTable
from viewrank.surveys.records import VIZIER_DEFAULT_ROWS

_CATALOGUE = "J/other/PASA/33.30"
_REMEDY = "Name the right table with --malt90-table."


def find_malt90(vizier: Service, layout: Layout) -> WholeTable:
    """The one table of the catalogue that has every column that a run needs."""
    given = vizier.options.malt90_table
    found, reasons = [], []
    for table in map(adql.quoted_table, [given] if given else _listed_tables(vizier)):
        header = _ask(vizier, f"SELECT TOP 1 * FROM {table}").cells.column_names
        try:
            places = locate_columns(header, Layout(layout.columns, remedy=""), Path(table))
        except InputError as error:
            reasons.append(str(error))
        else:
            found.append(
                WholeTable(vizier, table, {name: adql.quoted(header[at]) for name, at in places.items()}, "GLON")
            )
    if not found:
        raise InputError("\n".join([f"malt90: {vizier.url} has no usable table of {_CATALOGUE}.", *reasons, _REMEDY]))
    if len(found) > 1:
        raise InputError(f"malt90: {' and '.join(each.table for each in found)} could each be MALT90. {_REMEDY}")
    _refuse_preview(found[0], vizier)
    return found[0]


def _listed_tables(vizier: Service) -> list[str]:
    listed = _ask(vizier, f"SELECT table_name FROM TAP_SCHEMA.tables WHERE table_name LIKE '%{_CATALOGUE}/%'")
    return sorted({name for column in listed.cells.columns[:1] for name in column.drop_null().to_pylist()})


def _refuse_preview(malt90: WholeTable, vizier: Service) -> None:
    rows = Retries("malt90", vizier.options).until_done(malt90.count)
    if rows <= VIZIER_DEFAULT_ROWS:
        raise InputError(
            f"malt90: {malt90.table} has only {rows} rows, no more than VizieR's default limit of "
            f"{VIZIER_DEFAULT_ROWS}, so it is not the whole catalogue. {_REMEDY}"
        )


def _ask(vizier: Service, query: str) -> Reply:
    return Retries("malt90", vizier.options).until_done(partial(vizier.ask, query))
