"""WISE's `cc_flags`: one character for each band, `0` where the band is clean (I5)."""

import re

import numpy as np

from viewrank.arrays import Flags
from viewrank.errors import InputError
from viewrank.io.cells import Rows
from viewrank.io.reader import Catalogue
from viewrank.progress import log

COLUMN = "cc_flags"
_ZERO = re.compile(r"0+(\.0*)?")


class WiseFlags:
    """Reads the flags batch by batch, and afterwards says what was wrong with the column as a whole."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._clean = catalogue, catalogue.conventions.clean_flags
        self._seen: set[str | None] = set()

    def restored(self, flags: str | None) -> str | None:
        return self._clean if flags and _ZERO.fullmatch(flags) else flags

    def clean(self, rows: Rows, band: int) -> Flags:
        distinct, which = rows.categories(COLUMN)
        self._seen.update(distinct)
        restored = [self.restored(flags) or "" for flags in distinct]
        return np.array([len(flags) == len(self._clean) and flags[band] == "0" for flags in restored], bool)[which]

    def finish(self) -> None:
        if self._seen == {None}:
            raise InputError(
                f"{self._catalogue}, column `{COLUMN}`: empty in every matched row, so no band could pass. "
                "Export the table again, keeping that column as text."
            )
        if any(self.restored(flags) != flags for flags in self._seen):
            log.warning(
                f"{self._catalogue}: `{COLUMN}` has a plain 0, as spreadsheets write it; read as {self._clean} (clean)."
            )
