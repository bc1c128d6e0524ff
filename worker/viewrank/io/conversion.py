"""Opens a table of any format, and gives its wanted columns as stripped text in the units that are needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.copies import ColumnRead
from viewrank.io.formats import Format, format_of
from viewrank.io.layout import Column, Layout
from viewrank.io.notation import (
    COMMA_DECIMAL,
    DECIMAL,
    NO_CONVERSION,
    Conversion,
    Notation,
    Unreadable,
    conversion,
    has_fixed_unit,
    is_sexagesimal,
    is_unstated,
)
from viewrank.io.parts import parts_of, require_data
from viewrank.io.raw import NULL, Batch, RawTable, text_array
from viewrank.io.readers.stored import open_fits, open_parquet
from viewrank.io.readers.text import open_delimited, open_ecsv, open_ipac
from viewrank.io.readers.votable import open_votable

_SELF_DESCRIBING: dict[Format, Callable[[Path], RawTable]] = {
    "ecsv": open_ecsv,
    "fits": open_fits,
    "ipac": open_ipac,
    "parquet": open_parquet,
    "votable": open_votable,
}


def open_table(path: Path, layout: Layout | None) -> RawTable:
    """A layout helps to find the header of delimited text."""
    kind = format_of(path)
    return open_delimited(path, layout) if kind == "delimited" else _SELF_DESCRIBING[kind](path)


@dataclass(frozen=True)
class Wanted:
    position: int
    notation: Notation | None  # None for text
    record: ColumnRead


def wanted_columns(table: RawTable, layout: Layout, positions: Mapping[str, int]) -> list[Wanted]:
    """In the file's order. Where a spec names a column twice, its use as a number decides."""
    by_kind = sorted(positions, key=lambda name: layout.columns[name].kind == "number")
    columns = {positions[name]: layout.columns[name] for name in by_kind}
    return [_wanted(table, at, columns[at], layout) for at in sorted(columns)]


def mask_position(names: Sequence[str], at: int) -> int | None:
    """Astropy can keep a column's mask in a second column, and leave values under it."""
    return names.index(mask) if (mask := f"{names[at]}.mask") in names else None


def plain_batches(table: RawTable, wanted: Sequence[Wanted]) -> Iterator[Batch]:
    masks = {own.position: mask_position(table.names, own.position) for own in wanted}
    positions = sorted({*masks, *(mask for mask in masks.values() if mask is not None)})
    for batch in table.batches(positions):
        stored, columns = dict(zip(positions, batch.columns, strict=True)), []
        for own in wanted:
            cells = _as_text(table, own, stored[own.position])
            if (mask := masks[own.position]) is not None:
                is_masked = pc.is_in(pc.ascii_lower(stored[mask].cast(pa.string())), pa.array(["true", "1"]))
                cells = pc.if_else(is_masked, NULL, cells)
            columns.append(_in_plain_notation(table, own, cells, batch.places))
        yield Batch(batch.places, columns)


def _wanted(table: RawTable, at: int, column: Column, layout: Layout) -> Wanted:
    title, stated = table.names[at].strip(), table.units[at].strip()
    text_array(table.path, [title + stated], [table.header_line or 1])  # which refuses what is not UTF-8
    unit = None if is_unstated(stated) else stated
    if column.kind != "number":
        return Wanted(at, None, ColumnRead(title, unit, None))
    change = NO_CONVERSION
    if has_fixed_unit(column, layout):
        change = _required_conversion(f"{table.path}, column `{title}`", stated, column)
    notation = Notation(change, table.decimal_comma, column.unit == "deg", layout.missing_values)
    return Wanted(at, notation, ColumnRead(title, unit, None if change == NO_CONVERSION else column.unit))


def _required_conversion(place: str, stated: str, column: Column) -> Conversion:
    change = conversion(stated, column.unit)
    if change is None:
        raise InputError(
            f"{place}: its unit {stated!r} cannot be converted to {column.unit or 'a pure number'}. "
            "Convert the column or, if only the stated unit is wrong, correct that."
        )
    return change


def _as_text(table: RawTable, wanted: Wanted, cells: pa.Array) -> pa.Array:
    if wanted.notation and pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())  # Parquet's floats, which must give what they give when read directly (I5)
    try:
        return pc.ascii_trim_whitespace(cells.cast(pa.string()))
    except pa.ArrowException:
        raise InputError(
            f"{table.path}, column `{wanted.record.name}`: it does not hold UTF-8 text or single values. "
            "Save the file as UTF-8, with one value in each cell."
        ) from None


def _in_plain_notation(table: RawTable, wanted: Wanted, cells: pa.Array, places: Sequence[int]) -> pa.Array:
    """Only the distinct cells that may need it pass through Python."""
    notation = wanted.notation
    if notation is None:
        return cells
    doubtful = cells
    if notation.conversion == NO_CONVERSION and not notation.decimal_comma:
        doubtful = cells.filter(pc.invert(pc.match_substring_regex(cells, f"^({DECIMAL.pattern})?$")))
    distinct, plain = doubtful.drop_null().unique(), []
    for cell in distinct.to_pylist():
        try:
            plain.append(notation.plain(cell))
        except Unreadable as complaint:
            place = f"{table.counted_in} {places[pc.index(cells, cell).as_py()]:,}"
            raise InputError(f"{table.path}, {place}, column `{wanted.record.name}`: {cell!r} {complaint}") from None
    return pc.coalesce(pa.array(plain, pa.string()).take(pc.index_in(cells, distinct)), cells) if plain else cells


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
