"""Opens a file with the reader for its format."""

from collections.abc import Callable
from pathlib import Path

from viewrank.intake.formats import Format, format_of
from viewrank.intake.raw import RawTable
from viewrank.intake.readers.delimited import open_delimited
from viewrank.intake.readers.ecsv import open_ecsv
from viewrank.intake.readers.fits import open_fits
from viewrank.intake.readers.ipac import open_ipac
from viewrank.intake.readers.parquet import open_parquet
from viewrank.intake.readers.votable import open_votable
from viewrank.spec.settings import Layout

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
