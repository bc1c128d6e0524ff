"""Parquet, with the units that Astropy and the IVOA keep in its metadata."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as parquet

from viewrank.io.damage import explained
from viewrank.io.formats import open_bytes
from viewrank.io.raw import Batch, RawTable, batch_rows

# Astropy's YAML gives a column's name and then its unit. Whether a file is plain must be known without Astropy.
_SCALAR = r"""('(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|[^,}\n]+)"""
_NAME_AND_UNIT = re.compile(rf"^- \{{?name: {_SCALAR},?\s+unit: {_SCALAR}", re.MULTILINE)


def open_parquet(path: Path) -> RawTable:
    with _opened(path) as file:
        schema = file.schema_arrow
        stated = _stated_units(file.metadata.metadata or {})
        units = [stated.get(own.name) or (own.metadata or {}).get(b"unit", b"").decode() for own in schema]
    return RawTable(path, "parquet", schema.names, units, partial(_batches, path, schema.names))


@contextmanager
def _opened(path: Path) -> Iterator[parquet.ParquetFile]:
    with explained(path, pa.ArrowException, OSError, UnicodeError, ElementTree.ParseError), open_bytes(path) as file:
        yield parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)


def _stated_units(metadata: dict[bytes, bytes]) -> dict[str, str]:
    if votable := metadata.get(b"IVOA.VOTable-Parquet.content"):
        fields = ElementTree.fromstring(votable).iterfind(".//{*}FIELD")
        return {field.get("name", ""): field.get("unit", "") for field in fields}
    pairs = _NAME_AND_UNIT.findall(metadata.get(b"table_meta_yaml", b"").decode())
    return {_unquoted(name): _unquoted(unit) for name, unit in pairs}


def _unquoted(scalar: str) -> str:
    if scalar.startswith("'"):
        return scalar[1:-1].replace("''", "'")
    return scalar[1:-1].encode().decode("unicode_escape") if scalar.startswith('"') else scalar


def _batches(path: Path, names: list[str], positions: Sequence[int]) -> Iterator[Batch]:
    titles, done = [names[at] for at in positions], 0
    with _opened(path) as file:
        for batch in file.iter_batches(batch_rows(len(titles)), columns=titles, use_threads=False):
            yield Batch(range(done + 1, done + len(batch) + 1), [batch[title] for title in titles])
            done += len(batch)
