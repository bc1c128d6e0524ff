"""Opens a table of any format, and gives its wanted columns as plain text or vectors, in degrees and ICRS.

The importer takes every row this way, and `init` a preview of the first.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.errors import InputError
from viewrank.io.cells import (
    LOST_DIGITS,
    NOT_TEXT,
    NULL,
    as_text,
    booleans_as_digits,
    is_list,
    is_numeric,
    keys_of_floats,
)
from viewrank.io.copies import ColumnRead
from viewrank.io.formats import SeveralTables, format_of
from viewrank.io.layout import Column, Header, Layout, by_position
from viewrank.io.notation import (
    COMMA_DECIMAL,
    DECIMAL,
    NO_CONVERSION,
    Notation,
    Unreadable,
    conversion,
    is_unstated,
    spells,
    unit_to_convert,
)
from viewrank.io.parts import parts_of, require_data
from viewrank.io.raw import Batch, Choice, RawTable, elements_of, text_array
from viewrank.io.readers import libraries, stored, text, votable

PREVIEW_ROWS = 2000
_WIDENED = ("parquet", "arrow", "npz")  # whose floats must give what they give when read in place


@dataclass(frozen=True)
class Wanted:
    position: int
    column: Column
    notation: Notation | None  # None for text
    record: ColumnRead


def open_table(path: Path, layout: Layout | None, no_values: Collection[str] = ()) -> tuple[RawTable, int | None]:
    """The table that a layout means (F16), and its number if the file has several. With no layout, the widest."""
    choices = _tables_in(path, layout, no_values)
    if len(choices) == 1:
        return choices[0].open(), None
    if layout and layout.table_name is not None:
        numbers = [number for number, own in enumerate(choices, 1) if _is_named(layout.table_name, number, own.name)]
        problem = f"{len(numbers) or 'none'} of them {'are' if numbers else 'is'} {layout.table_name!r}"
    else:
        tables = {}
        for number, choice in enumerate(choices, 1):
            with suppress(InputError):
                tables[number] = choice.open()
        if layout is None:
            numbers, problem = sorted(tables, key=lambda own: -len(tables[own].names))[:1], "none can be read"
        else:
            lacking = {number: Header(table.names).lacks(layout) for number, table in tables.items()}
            numbers, fewest = [own for own in lacking if not lacking[own]], min(lacking.values(), key=len, default=[])
            problem = f"{len(numbers)} have all the columns" if numbers else "none has all the columns"
            problem += f"; the nearest lacks `{'`, `'.join(fewest[:8])}`" * bool(fewest)
    if len(numbers) == 1:
        return choices[numbers[0] - 1].open(), numbers[0]
    listed = ", ".join(f"{number} {own.name or 'unnamed'}" for number, own in enumerate(choices[:20], 1))
    if layout and layout.by_user:
        remedy = f"Choose one under {layout.section}, by its number or name, as in `table_name = 1`."
        raise SeveralTables(path, f"{listed}; {problem}", remedy)
    raise SeveralTables(path, f"{listed}; {problem}")


def _tables_in(path: Path, layout: Layout | None, no_values: Collection[str]) -> list[Choice]:
    kind = format_of(path)
    several = {
        "delimited": partial(text.delimited_tables, layout=layout, no_values=no_values),
        "workbook": partial(libraries.workbook_sheets, layout=layout, no_values=no_values),
        "fits": partial(libraries.fits_tables),
        "hdf5": partial(libraries.hdf5_tables),
        "votable": partial(votable.votables),
    }
    if kind in several:
        return several[kind](path)
    single = {
        "ecsv": text.open_ecsv,
        "ipac": text.open_ipac,
        "parquet": stored.open_parquet,
        "arrow": stored.open_arrow,
        "npz": stored.open_npz,
    }
    return [
        Choice("", partial(single[kind], path) if kind in single else partial(libraries.open_by_astropy, path, kind))
    ]


def _is_named(wanted: str | int, number: int, name: str) -> bool:
    if isinstance(wanted, int):
        return wanted == number
    return wanted.strip("/").rstrip(":").lower() == name.strip("/").rstrip(":").lower()


def wanted_columns(table: RawTable, layout: Layout, found: Mapping[str, Sequence[int]]) -> list[Wanted]:
    wanted = [_wanted(table, at, column, layout) for at, column in by_position(found, layout).items()]
    table.require_equal_lengths(own.position for own in wanted if own.column.kind != "unread")
    return wanted


def _wanted(table: RawTable, at: int, column: Column, layout: Layout) -> Wanted:
    title, stated = table.names[at].strip(), "" if column.kind == "unread" else table.units[at].strip()
    text_array(table.path, [title + stated], [table.header_line or 1])  # which refuses what is not UTF-8
    given = layout.unit_given(column.axis)
    unit = given or (None if is_unstated(stated) else stated)
    if column.kind != "number":
        return Wanted(at, column, None, ColumnRead(title, unit, None, column.kind))
    change = conversion(unit_to_convert(column, layout, stated) or "", column.unit)
    if change is None:
        raise InputError(
            f"{table.path}, column `{title}`: its unit {unit!r} cannot be converted to "
            f"{column.unit or 'a pure number'}. Convert the column or, if only the stated unit is wrong, correct that."
        )
    if at in table.vectors and (column.axis or not layout.by_user):
        raise InputError(f"{table.path}, column `{title}`: holds vectors, where single values are needed.")
    notation = Notation(change, table.decimal_comma, column.axis, layout.missing_values, said_degrees=given == "deg")
    return Wanted(
        at, column, notation, ColumnRead(title, unit, None if change == NO_CONVERSION else column.unit, "number")
    )


def plain_batches(table: RawTable, wanted: Sequence[Wanted], equinox: str | None = None) -> Iterator[Batch]:
    read = [own for own in wanted if own.column.kind != "unread"]
    masks = {own.position: table.mask_of(own.position) for own in read}
    positions = sorted({*masks, *(mask for mask in masks.values() if mask is not None)})
    axes = {own.column.axis: at for at, own in enumerate(wanted)}
    for batch in table.batches(positions):
        cells, columns = dict(zip(positions, batch.columns, strict=True)), []
        for own in wanted:
            if own.position not in masks:
                columns.append(pa.nulls(len(batch.places), pa.string()))
                continue
            mask = masks[own.position]
            convert = _as_vectors if own.position in table.vectors else _as_scalars
            try:
                columns.append(convert(table, own, cells[own.position], None if mask is None else cells[mask], batch))
            except pa.ArrowException:
                complaint = (
                    NOT_TEXT if convert is _as_scalars else "its lists do not hold numbers. Name another column."
                )
                raise InputError(f"{table.path}, column `{own.record.name}`: {complaint}") from None
        if equinox:
            columns[axes["ra"]], columns[axes["dec"]] = _in_icrs(columns[axes["ra"]], columns[axes["dec"]], equinox)
        yield Batch(batch.places, columns)


def _as_scalars(table: RawTable, wanted: Wanted, cells: pa.Array, mask: pa.Array | None, batch: Batch) -> pa.Array:
    def refusal(index: int, complaint: object) -> InputError:
        place = f"{table.path}, {table.counted_in} {batch.places[index]:,}, column `{wanted.record.name}`"
        return InputError(f"{place}: {as_text(cells)[index].as_py()!r} {complaint}")

    if mask is not None:
        cells = _unless_masked(cells, mask)
    if pa.types.is_floating(cells.type):
        if wanted.column.kind == "key":
            keys, lost = keys_of_floats(cells)
            if lost.any():
                raise refusal(int(lost.argmax()), LOST_DIGITS)
            return keys
        if pa.types.is_float16(cells.type) or (wanted.notation and table.format in _WIDENED):
            cells = cells.cast(pa.float64())
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    spelt, notation = as_text(cells), wanted.notation
    if notation is None:
        return spelt
    doubtful = spelt  # only the distinct cells that may need it pass through Python
    if notation.conversion == NO_CONVERSION and not notation.decimal_comma:
        doubtful = spelt.filter(pc.invert(pc.match_substring_regex(spelt, f"^({DECIMAL.pattern})?$")))
    distinct, plain = doubtful.drop_null().unique(), []
    for cell in distinct.to_pylist():
        try:
            plain.append(notation.plain(cell))
        except Unreadable as complaint:
            raise refusal(pc.index(spelt, cell).as_py(), complaint) from None
    return pc.coalesce(pa.array(plain, pa.string()).take(pc.index_in(spelt, distinct)), spelt) if plain else spelt


def _as_vectors(table: RawTable, wanted: Wanted, cells: pa.Array, mask: pa.Array | None, batch: Batch) -> pa.Array:
    """Lists of doubles, empty where a cell is null."""
    offsets, values = elements_of(cells)
    if not is_list(cells.type):
        values = booleans_as_digits(pc.replace_substring(values, "null", "nan"))  # ECSV's cells are JSON
    elif not is_numeric(values.type):
        raise pa.ArrowInvalid
    values = values.cast(pa.float64(), safe=False)
    return pa.ListArray.from_arrays(offsets, values if mask is None else _unless_masked(values, elements_of(mask)[1]))


def _unless_masked(cells: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(as_text(mask)), pa.array(["true", "1"])), None, cells)


def _in_icrs(ra: pa.Array, dec: pa.Array, equinox: str) -> tuple[pa.Array, pa.Array]:
    """A row that has no valid position is left for the plain reader to judge."""
    from astropy.coordinates import SkyCoord

    longitude, latitude = (
        pc.if_else(pc.match_substring_regex(cells, f"^{DECIMAL.pattern}$"), cells, NULL)
        .cast(pa.float64())
        .to_numpy(zero_copy_only=False)
        for cells in (ra, dec)
    )
    valid = (np.abs(longitude) <= 360) & (np.abs(latitude) <= 90)
    frame = "fk4" if equinox.startswith("B") else "fk5"
    sky = SkyCoord(longitude[valid], latitude[valid], unit="deg", frame=frame, equinox=equinox).icrs
    new_ra, new_dec = (pa.array(angles.degree).cast(pa.string()) for angles in (sky.ra, sky.dec))
    return pc.replace_with_mask(ra, valid, new_ra), pc.replace_with_mask(dec, valid, new_dec)


def preview_table(path: Path, rows: int = PREVIEW_ROWS) -> pa.Table:
    """The first rows, for when no spec says yet which columns to expect. Each stated unit is its field's `unit`.

    Vectors are lists, and all else is stripped text with nulls for empty cells. Decimal commas become points, and
    columns that are stated to be sexagesimal become degrees. A column that no spec could use is left out.
    """
    require_data(path)
    table, _ = open_table(parts_of(path)[0].path, None)
    masks = {table.mask_of(at) for at in range(len(table.names))}
    named = [at for at, name in enumerate(table.names) if name.strip() and at not in masks]
    if table.lengths:
        usual = max(sorted(set(table.lengths), reverse=True), key=list(table.lengths).count, default=0)
        named = [at for at in named if table.lengths[at] == usual]
    if not named:
        raise InputError(f"{table.path}: has no named columns. Give the table a header.")
    try:
        return _preview(table, named, rows)
    except InputError:
        usable = [at for at in named if _is_usable(table, at, rows)]
        if not usable:
            raise
        return _preview(table, usable, rows)


def _is_usable(table: RawTable, at: int, rows: int) -> bool:
    try:
        _preview(table, [at], rows)
    except InputError:
        return False
    return True


def _preview(table: RawTable, positions: list[int], rows: int) -> pa.Table:
    angle = Column(unit="deg", axis="dec")  # for its notation alone
    columns = {str(at): angle if spells(table.units[at], "hms", "dms") else Column(kind="text") for at in positions}
    wanted = wanted_columns(table, Layout(columns, remedy=""), {str(at): [at] for at in positions})
    schema = pa.schema(
        field.with_metadata({"unit": unit}) if (unit := own.record.converted_to or own.record.unit) else field
        for own, field in zip(wanted, plain_fields(table, wanted), strict=True)
    )
    batches, done = [], 0
    for batch in plain_batches(table, wanted):
        batches.append(pa.record_batch([_tidied(table, cells) for cells in batch.columns], schema=schema))
        if (done := done + len(batch.places)) >= rows:
            break
    return pa.Table.from_batches(batches, schema).slice(0, rows)


def plain_fields(table: RawTable, wanted: Sequence[Wanted]) -> list[pa.Field]:
    """The names and types of what `plain_batches` gives."""
    vectors = {own.position for own in wanted if own.position in table.vectors and own.column.kind != "unread"}
    return [
        pa.field(own.record.name, pa.list_(pa.float64()) if own.position in vectors else pa.string()) for own in wanted
    ]


def _tidied(table: RawTable, cells: pa.Array) -> pa.Array:
    if is_list(cells.type):
        return cells
    if table.decimal_comma:
        has_comma = pc.match_substring_regex(cells, f"^{COMMA_DECIMAL.pattern}$")
        cells = pc.if_else(has_comma, pc.replace_substring(cells, ",", "."), cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)
