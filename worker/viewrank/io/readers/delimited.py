"""Text with commas, tabs, semicolons or bars, as VizieR and spreadsheets write it."""

import re
from collections import Counter
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.dialect import Dialect, find_dialect
from viewrank.io.formats import Format
from viewrank.io.layout import Layout
from viewrank.io.raw import RawTable, text_batches
from viewrank.io.text_rows import data_rows
from viewrank.io.units import agrees, is_sexagesimal, is_unstated


def open_delimited(path: Path, layout: Layout | None) -> RawTable:
    dialect = find_dialect(path, layout)
    return table_of_text(path, "delimited", dialect, _units(path, dialect))


def table_of_text(path: Path, kind: Format, dialect: Dialect, units: list[str]) -> RawTable:
    set_aside = Counter[str]()
    return RawTable(
        path,
        kind,
        dialect.names,
        units,
        lambda positions: text_batches(path, data_rows(path, dialect, set_aside), dialect.width, positions),
        counted_in="line",
        catalogue=" ".join(line[6:].strip() for line in dialect.preamble if line.startswith("#Name:")),
        separator=dialect.separator,
        header_line=dialect.header_line,
        decimal_comma=dialect.decimal_comma,
        set_aside=set_aside,
    )


def _units(path: Path, dialect: Dialect) -> list[str]:
    """People put brackets round every unit, as in `[deg]`, whereas CDS puts them round logarithms only."""
    padded = (dialect.units + [""] * len(dialect.names))[: len(dialect.names)]
    units = [re.sub(r"^\((.*)\)$", r"\1", unit) for unit in padded]
    bare = [re.sub(r"^\[(.*)\]$", r"\1", unit) for unit in units]
    bracketed = [inner for unit, inner in zip(units, bare, strict=True) if unit != inner and not is_unstated(inner)]
    if any(agrees(inner, "deg") or is_sexagesimal(inner) for inner in bracketed):
        return bare
    is_vizier = any(line.startswith("#Column\t") for line in dialect.preamble)
    if bracketed and not is_vizier and len(bracketed) == sum(not is_unstated(unit) for unit in bare):
        raise InputError(
            f"{path}: the unit [{bracketed[0]}] may mean {bracketed[0]} or its logarithm. "
            f"Write {bracketed[0]} or dex({bracketed[0]})."
        )
    return units
