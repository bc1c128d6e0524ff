"""Text tables whose header describes their columns: ECSV, IPAC, CDS and SExtractor (F15)."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..guard import MIB
from ..paths import is_file
from ..reading.cells import Floats, widened
from ..reading.source import Blocks, Field, Source, frame_lines, from_array, from_vectors, library_errors, yaml_columns
from ..spec.values import WHITE_SPACE
from .delimited import Body, Row, split_rows
from .numbers import ANGLE_TOLERANCE
from .original import Original, in_blocks, lines_of

ASTROPY_BYTES = 56 * MIB
BYTES_PER_TEXT_BYTE = 30  # Astropy holds every cell as a text, and then as a number
NUMBER_TYPE = r"u?int[0-9]*|float[0-9]*"
SEXAGESIMAL_COLUMNS = {"RAh", "RAm", "DE-", "DEd", "DEm"}


def open_ecsv(original: Original) -> Source:
    above = takewhile(lambda line: line.lstrip().startswith("#") or not line.strip(), original.lines())
    yaml = [line.strip()[2:] for line in above if line.strip().startswith("# ") and "%ECSV" not in line[:8]]
    document, described = yaml_columns(yaml)
    separator = "," if document.get("delimiter") == "," else " "

    def rows() -> Iterator[Row]:
        return split_rows(enumerate(original.lines(), 1), separator)

    header = next((row for row in rows() if not row.is_comment and any(row.cells)), Row(0, [], False))
    text = Body(original, rows, header, separator, bare=True).source()
    vectors = set()
    for place, (column, entry) in enumerate(zip(text.fields, described, strict=True)):
        column.unit = str(entry.get("unit", ""))
        if re.match(rf"({NUMBER_TYPE}|bool)\[", str(entry.get("subtype", ""))):
            vectors.add(place)

    def read(places: Sequence[int]) -> Blocks:
        for block in text.read(places):
            yield [_from_json(cells) if place in vectors else cells for place, cells in zip(places, block, strict=True)]

    return Source(text.fields, read, frame_lines(yaml), text.facts)


def _from_json(cells: pa.Array) -> pa.Array:
    with library_errors():
        return from_vectors([np.array(json.loads(cell or "[]"), dtype=float).ravel() for cell in cells.to_pylist()])


def open_ipac(original: Original) -> Source:
    def from_header() -> Iterator[tuple[int, str]]:
        return dropwhile(lambda item: not item[1].startswith("|"), enumerate(original.lines(), 1))

    header = list(takewhile(lambda item: item[1].startswith("|"), from_header()))
    if not header:
        raise ValueError("it has no header between bars")
    bars = [place for place, character in enumerate(header[0][1]) if character == "|"]
    spans = [slice(left + 1, right) for left, right in pairwise(bars)]
    names, *rest = ([cell.strip(WHITE_SPACE) for cell in line.split("|")[1:-1]] for _, line in header)
    types, units, nulls, *_ = [*rest, *[[""] * len(names)] * 3]
    fields = [
        Field(name, unit, null, bool(re.match("[ilfr]|d(?!a)", kind.lower())), kind.lower().startswith(("i", "l")))
        for name, kind, unit, null in zip(names, types, units, nulls, strict=True)
    ]

    def read(places: Sequence[int]) -> Blocks:
        below = (line for number, line in from_header() if number > header[-1][0])
        lines, wanted = (line for line in below if line.strip() and line[0] != "\\"), [spans[at] for at in places]
        return in_blocks(([line[span] for span in wanted] for line in lines), len(places))

    above = takewhile(lambda line: not line.startswith("|"), original.lines())
    keywords = (line for line in above if re.match(r"\\[^\s=]+\s*=", line))
    return Source(fields, read, frame_lines(keywords), {"header_line": header[0][0]})


def readme_of(path: Path) -> Path | None:
    """The `ReadMe` beside a CDS table that does not describe itself."""
    if any(line.lower().startswith("byte-by-byte description") for line in lines_of(path)):
        return None
    beside = (file for file in sorted(path.parent.iterdir()) if file.name.lower() == "readme" and is_file(file))
    return next(beside, None)


def open_cds(original: Original) -> Source:
    _afford_astropy(original)
    from astropy.io import ascii

    readme = readme_of(original.path)
    reader = ascii.Cds(readme=readme and str(readme))
    reader.data.table_name = re.sub(r"\.(gz|bz2|xz)$", "", original.path.name)
    fields, columns = _read_with(reader, original)
    named = dict(zip((column.name for column in fields), columns, strict=True))
    if named.keys() >= SEXAGESIMAL_COLUMNS and not named.keys() & {"RAdeg", "DEdeg"}:
        explanation = next(column.frame for column in fields if column.name == "RAh")
        sign = np.where([text == "-" for text in named["DE-"].to_pylist()], -1, 1)
        ra, dec = 15 * _joined(named, "RAh", "RAm", "RAs"), sign * _joined(named, "DEd", "DEm", "DEs")
        fields += [Field(name, "deg", frame=explanation, tolerance=ANGLE_TOLERANCE) for name in ("RAdeg", "DEdeg")]
        columns += [pa.array(ra), pa.array(dec)]
    return Source(fields, lambda places: iter([[columns[place] for place in places]]))


def _joined(columns: dict[str, pa.Array], whole: str, minutes: str, seconds: str) -> Floats:
    last = np.nan_to_num(widened(columns[seconds])) if seconds in columns else 0
    return widened(columns[whole]) + widened(columns[minutes]) / 60 + last / 3600


def open_sextractor(original: Original) -> Source:
    _afford_astropy(original)
    from astropy.io import ascii

    fields, columns = _read_with(ascii.SExtractor(), original)
    for column in fields:
        column.frame = ""  # only CDS explanations are statements (F20)
    return Source(fields, lambda places: iter([[columns[place] for place in places]]))


def _afford_astropy(original: Original) -> None:
    original.afford(ASTROPY_BYTES + BYTES_PER_TEXT_BYTE * original.unpacked_bytes())


def _read_with(reader: Any, original: Original) -> tuple[list[Field], list[pa.Array]]:
    lines = [line.rstrip("\r\n") for line in original.lines()]
    with library_errors():
        columns = list(reader.read(lines).itercols())
    fields = [Field(column.name, str(column.unit or ""), frame=column.description or "") for column in columns]
    return fields, [from_array(np.asarray(column), np.ma.getmaskarray(column)) for column in columns]
