"""Downloads the four catalogues from their TAP services into a DATA folder. A run never imports this.

Here is what a download is asked to do, and `fetch.json`, which says what it did and lets it resume.
"""

from importlib import import_module
from pathlib import Path

from msgspec import Struct, field

from viewrank.errors import InputError
from viewrank.io.files import InputFile
from viewrank.records import Record, Version
from viewrank.spec import load_spec
from viewrank.spec.protocol import ParentRule


class Options(Struct, frozen=True):
    irsa_url: str
    vizier_url: str
    malt90_table: str | None
    timeout: float
    retries: int
    retry_wait: float
    maxrec: int
    allwise_batch: int
    neowise_batch: int


class Settings(Record, frozen=True):
    """What decides the rows, so must not change on resuming. Timeouts and batch sizes only decide how they arrive."""

    irsa_url: str
    vizier_url: str
    parents: ParentRule
    allwise_radius_arcsec: float
    neowise_radius_arcsec: float
    columns: dict[str, list[str]]


class Part(Record, frozen=True):
    """One accepted request. It covers the positions, or the degrees of longitude, from `start` up to `stop`."""

    start: int
    stop: int
    query: str
    maxrec: int
    date: str
    rows_received: int
    rows_kept: int
    file: InputFile


class Download(Struct, forbid_unknown_fields=True):
    """One catalogue. It has a `file` once its parts have been joined."""

    table: str
    units: dict[str, str] = field(default_factory=dict)
    rows: int = 0
    file: InputFile | None = None
    parts: list[Part] = field(default_factory=list)


class FetchRecord(Struct, forbid_unknown_fields=True):
    format_version: Version
    software: dict[str, str]
    started: str
    finished: str | None
    settings: Settings
    catalogues: dict[str, Download]


def fetch(folder: Path, options: Options) -> FetchRecord:
    """Fills a DATA folder, or carries on filling it. `run` refuses the folder until its last file is there."""
    try:
        import_module("pyvo")
    except ModuleNotFoundError as error:
        raise InputError(
            f"fetch needs {error.name}, which is not installed. In the checkout, run: pip install '.[fetch]'"
        ) from None

    from viewrank.surveys.download.survey import fetch_survey

    return fetch_survey(folder, options, load_spec())
