"""Tables as Parquet and arrays as NumPy archives, each with its format version and the same bytes every time (R1)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet

from viewrank.arrays import Arrays
from viewrank.records import Format


def write_table(path: Path, columns: Mapping[str, Any], form: Format, *, split_bytes: bool = False) -> None:
    """NaN is stored as null. `split_bytes` makes doubles smaller and quicker to write, but old readers lack it."""
    table = pa.table({name: _with_nulls(column) for name, column in columns.items()})
    small_integers = [field.name for field in table.schema if pa.types.is_integer(field.type)]
    doubles = [field.name for field in table.schema if field.type == pa.float64()]
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(
        table.replace_schema_metadata({"format_version": str(form)}),
        path,
        compression=dict.fromkeys(table.column_names, "zstd") | dict.fromkeys(doubles, "snappy"),
        use_byte_stream_split=doubles if split_bytes else False,
        use_dictionary=small_integers,
        write_statistics=False,
    )


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    with parquet.ParquetFile(path) as file:
        return file.read(columns, use_threads=False)


def write_arrays(path: Path, arrays: Mapping[str, Any], form: Format) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, allow_pickle=False, format_version=np.int64(form), **arrays)


def read_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def _with_nulls(column: Any) -> Any:
    has_gaps = isinstance(column, np.ndarray) and column.dtype.kind == "f" and np.isnan(column).any()
    return pa.array(column, from_pandas=True) if has_gaps else column  # from_pandas only means "NaN is null"
