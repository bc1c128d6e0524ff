"""The first rows of a table, for when no spec says yet which columns to expect."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from viewrank.cohort.inputs import parts_of, require_data
from viewrank.errors import InputError
from viewrank.io.columns import Wanted, plain_batches, wanted_columns
from viewrank.io.layout import Column, Layout
from viewrank.io.numbers import COMMA_DECIMAL
from viewrank.io.opening import open_table
from viewrank.io.raw import Batch, RawTable
from viewrank.io.units import is_sexagesimal

PREVIEW_ROWS = 2000


def preview_table(path: Path) -> pa.Table:
    """Every column as stripped text, with nulls for empty cells and each stated unit as its field's `unit`.

    Decimal commas become points, and columns that are stated to be sexagesimal become degrees.
    """
    require_data(path)
    table = open_table(parts_of(path)[0], None)
    wanted = _readable_columns(table)
    schema = pa.schema(
        pa.field(own.record.name, pa.string(), metadata={"unit": unit} if unit else None)
        for own in wanted
        for unit in [own.record.converted_to or own.record.unit]
    )
    batches, rows = [], 0
    for batch in plain_batches(table, wanted):
        batches.append(pa.record_batch(_tidied(table, batch), schema=schema))
        if (rows := rows + len(batch.places)) >= PREVIEW_ROWS:
            break
    return pa.Table.from_batches(batches, schema).slice(0, PREVIEW_ROWS)


def _readable_columns(table: RawTable) -> list[Wanted]:
    """Not the unnamed ones, Astropy's masks, or Parquet's lists and records, none of which a spec can use."""
    masks = {f"{name}.mask" for name in table.names}
    named = [at for at, name in enumerate(table.names) if name.strip() and name not in masks]
    if table.format == "parquet" and (first := next(table.batches(named), None)):
        named = [at for at, cells in zip(named, first.columns, strict=True) if not pa.types.is_nested(cells.type)]
    if not named:
        raise InputError(f"{table.path}: has no named columns. Give the table a header.")
    columns = {str(at): Column(unit="deg") if is_sexagesimal(table.units[at]) else Column(kind="text") for at in named}
    return wanted_columns(table, Layout(columns, remedy=""), {str(at): at for at in named})


def _tidied(table: RawTable, batch: Batch) -> list[pa.Array]:
    columns = [pc.if_else(pc.equal(cells, ""), None, cells) for cells in batch.columns]
    if not table.decimal_comma:
        return columns
    return [
        pc.if_else(
            pc.match_substring_regex(cells, f"^{COMMA_DECIMAL.pattern}$"), pc.replace_substring(cells, ",", "."), cells
        )
        for cells in columns
    ]
