"""One part of a copied catalogue: its table, its wanted columns, and what the copy must hold (F14 to F16)."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from ..errors import InputError
from ..guard import MIB
from ..reading.header import ColumnMissing
from ..reading.plain import npz_source, parquet_source
from ..reading.source import Source
from ..reading.units import Conversion, conversion_of, equinox_of, needed_unit, spelt_as
from ..spec.columns import CatalogueColumns, Column
from .binary import fits_tables, hdf5_tables, open_arrow
from .delimited import delimited_tables
from .described import open_cds, open_ecsv, open_ipac, open_sextractor
from .expected import CopyRule, Scalars, Vectors, precess
from .original import Original, Table
from .record import Format
from .votable import votable_tables
from .workbook import workbook_tables

UNITS_BYTES, FRAMES_BYTES = 32 * MIB, 64 * MIB  # what those parts of Astropy take
BLOCKS_BYTES = 32 * MIB  # for those in hand, of the original and of its copy
WIDENING = ("parquet", "arrow", "npz")

Expected = dict[str, Scalars | Vectors]


def _lone(open_table: Callable[[Original], Source]) -> Callable[[Original], list[Table]]:
    return lambda original: [Table("", partial(open_table, original))]


TABLES_OF: dict[Format, Callable[[Original], list[Table]]] = {
    "delimited": delimited_tables,
    "workbook": workbook_tables,
    "ecsv": _lone(open_ecsv),
    "ipac": _lone(open_ipac),
    "votable": votable_tables,
    "fits": fits_tables,
    "hdf5": hdf5_tables,
    "cds": _lone(open_cds),
    "sextractor": _lone(open_sextractor),
    "parquet": _lone(lambda original: parquet_source(original.open, original.rules)),
    "arrow": _lone(open_arrow),
    "npz": _lone(lambda original: npz_source(original.open, original.rules)),
}


def choose_table(tables: list[Table], original: Original, choice: int | str | None) -> tuple[int | None, Source]:
    """F16: the table's number, if it is one of several, and the table."""
    if len(tables) == 1:
        return None, tables[0].open()
    chosen = []
    for number, table in enumerate(tables, 1):
        if choice is None:
            with suppress(ColumnMissing):
                original.wanted(original.header((source := table.open()).names))
                chosen.append((number, source))
        elif choice == number or (isinstance(choice, str) and _plain_name(choice) == _plain_name(table.name)):
            chosen.append((number, table.open()))
    if len(chosen) != 1:
        raise InputError("F16", f"{len(chosen)} of the {len(tables)} tables in {original.path.name} could be meant")
    return chosen[0]


def _plain_name(name: str) -> str:
    return name.lower().rstrip(":/").lstrip("/")


class Part:
    def __init__(self, original: Original, form: Format, layout: CatalogueColumns) -> None:
        original.afford(BLOCKS_BYTES)
        self.original, self.layout = original, layout
        self.table, self.source = choose_table(TABLES_OF[form](original), original, layout.keys.table_name)
        self.header = original.header(self.source.names)
        self.wanted = original.wanted(self.header)
        self.widens = form in WIDENING

    @property
    def names(self) -> list[str]:
        return [self.header.names[place] for place in self.wanted]

    def has(self, name: str) -> bool:
        return bool(self.header.candidates(name, self.layout.columns[name]))

    def equinox(self) -> str | None:
        return equinox_of(self.source, self.wanted, self.layout.keys, self.original.rules)

    def facts(self) -> dict[str, Any]:
        """What the record of this part must say, but for its rows."""
        facts = {"header_line": None, "units_line": None, "row_names": False, "decimal_comma": False}
        columns = [
            [self.header.names[place], needed_unit(column) if self._unit(place, column).changes else None]
            for place, column in self.wanted.items()
        ]
        return facts | self.source.facts | {"table": self.table, "equinox": self.equinox(), "columns": columns}

    def _unit(self, place: int, column: Column) -> Conversion:
        is_frozen = self.original.kinds is None
        if not (column.axis or (is_frozen and column.kind == "number")):
            return Conversion()
        stated, rules = self.source.fields[place].unit, self.original.rules
        if not spelt_as(stated, rules, *rules.unit_spellings):
            self.original.afford(UNITS_BYTES)
        return conversion_of(stated, column, self.layout.keys, rules)

    def blocks(self) -> Iterator[dict[int, pa.Array]]:
        """The cells of the columns that are read, and of their masks, by place."""
        read = [place for place, column in self.wanted.items() if column.kind != "unread"]
        places = sorted({*read, *(mask for mask in map(self.header.mask_of, read) if mask is not None)})
        return (dict(zip(places, block, strict=True)) for block in self.source.read(places))

    def converter(self) -> Callable[[dict[int, pa.Array]], Expected]:
        """From a block of the original to what the copy must hold."""
        shared = self.original.rules, self.layout.missing_values, self.facts()["decimal_comma"], self.widens
        copy_rules = {
            place: CopyRule(self.source.fields[place], column, self._unit(place, column), *shared)
            for place, column in self.wanted.items()
        }
        if equinox := self.equinox():
            self.original.afford(FRAMES_BYTES)

        def convert(block: dict[int, pa.Array]) -> Expected:
            nulls, expected = pa.nulls(len(next(iter(block.values())))), {}
            for place, rule in copy_rules.items():
                mask = self.header.mask_of(place)
                expected[place] = rule.expected(block.get(place, nulls), None if mask is None else block.get(mask))
            axes = {column.axis: expected[place] for place, column in self.wanted.items()}
            if equinox and isinstance(ra := axes["ra"], Scalars) and isinstance(dec := axes["dec"], Scalars):
                precess(ra, dec, equinox)
            return {self.header.names[place]: cells for place, cells in expected.items()}

        return convert
