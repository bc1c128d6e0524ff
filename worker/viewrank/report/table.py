"""One table type for the page, the terminal, JSON and CSV, so that they cannot disagree."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from viewrank.errors import printable

Row = Mapping[str, object]
WIDTH = 100  # of a paragraph in the terminal
SIGNED, MEASURED = "+.3f", ".5g"
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Table:
    """Rows map a column's heading to its value, unrounded. None stands for what could not be computed."""

    name: str
    title: str
    rows: Sequence[Row]
    note: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> "Table":
        """A table for the terminal alone."""
        return cls("", "", [dict(zip(headings, row, strict=True)) for row in rows])

    @property
    def headings(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    @property
    def text_columns(self) -> list[bool]:
        return [any(isinstance(row[heading], str) for row in self.rows) for heading in self.headings]

    def shown(self, row: Row) -> list[str]:
        return [show(value, self.formats.get(heading)) for heading, value in row.items()]

    def text(self) -> str:
        """
        >>> print(Table("found", "", [{"Method": "linear", "Found": 14}, {"Method": "trees", "Found": None}]).text())
        Method      Found
        linear         14
        trees         n/a
        """
        from tabulate import tabulate

        sides = ["left" if is_text else "right" for is_text in self.text_columns]
        return tabulate(map(self.shown, self.rows), self.headings, "plain", colalign=sides, disable_numparse=True)

    def records(self) -> list[dict[str, object]]:
        return [{key_of(heading): value for heading, value in row.items()} for row in self.rows]

    def csv(self, stamp: str) -> bytes:
        return csv_bytes([*map(key_of, self.headings), "standing"], ([*row.values(), stamp] for row in self.rows))


def show(value: object, number_format: str | None = None) -> str:
    """
    >>> [show(value) for value in (None, True, 19328, 0.95438)], show(0.1, SIGNED), show(2, SIGNED)
    (['n/a', 'yes', '19,328', '0.954'], '+0.100', '2')
    """
    if value is None:
        return "n/a"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return format(value, number_format or ".3f") if isinstance(value, float) else printable(str(value))


def key_of(heading: str) -> str:
    """
    >>> key_of("Held-out AUC"), key_of("Time (s)")
    ('held_out_auc', 'time_s')
    """
    return "_".join(re.findall(r"[a-z0-9]+", heading.lower()))


def in_words(name: str) -> str:
    return name.replace("_", " ")


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers are left alone.

    >>> csv_bytes(["id", "glat"], [["=1+1", -0.5], ["-x", None]]).decode().split()
    ['id,glat', "'=1+1,-0.5", "'-x,"]
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode()


def _inert(text: str) -> str:
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text
