"""Rows as plain CSV."""

import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv


def csv_rows(cells: pa.Table | pa.RecordBatch) -> bytes:
    """No header, and no quotes unless some cell needs them: Arrow would quote all text, which is slower to read."""

    def written(quoting: str) -> bytes:
        sink = pa.BufferOutputStream()
        write_csv(cells, sink, WriteOptions(include_header=False, quoting_style=quoting))
        return bytes(sink.getvalue())

    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")
