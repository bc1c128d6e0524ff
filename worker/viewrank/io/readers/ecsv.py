"""ECSV. Astropy reads the YAML header, and the rows are streamed as the text that they are."""

import csv
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.damage import explained
from viewrank.io.dialect import Dialect, read_head
from viewrank.io.formats import astropy
from viewrank.io.raw import RawTable
from viewrank.io.readers.delimited import table_of_text


def open_ecsv(path: Path) -> RawTable:
    meta, lines = astropy("table.meta", f"{path}: reading ECSV"), read_head(path)
    above = next((at for at, line in enumerate(lines) if line.strip() and not line.startswith("#")), None)
    if above is None:
        raise InputError(f"{path}: the file ends within its ECSV header. If it is cut off, fetch it again.")
    with explained(path, meta.YamlParseError, KeyError, TypeError, csv.Error):
        header = meta.get_header_from_yaml(line[1:].rstrip() for line in lines[:above] if not line.startswith("##"))
        units = {str(column["name"]): str(column.get("unit") or "") for column in header["datatype"]}
        separator = header.get("delimiter", " ")
        names = next(csv.reader([lines[above].strip()], delimiter=separator, skipinitialspace=True))
    if names != list(units):
        raise InputError(
            f"{path}, line {above + 1:,}: these are not the columns that the ECSV header declares. Make the two agree."
        )
    dialect = Dialect(separator, names, above + 1, above + 1, len(names), units=[], preamble=[])
    return table_of_text(path, "ecsv", dialect, list(units.values()))
