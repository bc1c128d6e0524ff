"""Telling a damaged file from a fault in the checker, which must never pass for a finding (V4)."""

import csv
import tokenize
import zipfile
import zlib

import msgspec
import pyarrow as pa

# What the decoders of JSON, TOML, CSV, gzip, zip, NumPy and Parquet raise on bad bytes.
DAMAGE = (
    ValueError,
    OSError,
    EOFError,
    OverflowError,
    RecursionError,
    NotImplementedError,
    SyntaxError,
    csv.Error,
    msgspec.DecodeError,
    pa.ArrowCapacityError,
    pa.ArrowIndexError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)
