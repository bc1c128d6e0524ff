"""Opens a file with the reader for its format."""

from collections.abc import Callable
from pathlib import Path

from viewrank.io.formats import Format, format_of
from viewrank.io.layout import Layout
from viewrank.io.raw import RawTable
from viewrank.io.readers.delimited import open_delimited
from viewrank.io.readers.ecsv import open_ecsv
from viewrank.io.readers.fits import open_fits
from viewrank.io.readers.ipac import open_ipac
from viewrank.io.readers.parquet import open_parquet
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
