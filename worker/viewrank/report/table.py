"""One table type for the page, the terminal, JSON, CSV and LaTeX, so that they cannot disagree."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from textwrap import fill

from viewrank.errors import printable

Row = Mapping[str, object]
WIDTH = 100  # of a paragraph in the terminal
_CELL_WIDTH = 36
SIGNED, MEASURED = "+.3f", ".5g"
FORMULA_STARTS = ("=", "+", "-", "@")
_FORMATTED_NUMBER = re.compile(r'[+-]?[0-9][0-9,]*(\.[0-9]+)?(e[+-][0-9]+)?[%"]?')
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": "", "°": r"$^\circ$"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # or a row's first cell could be taken for an option of the line break
)


@dataclass(frozen=True)
class Table:
    """Rows map a column's heading to its value, unrounded. None stands for what could not be computed."""

    name: str
    title: str
    rows: Sequence[Row]
    note: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Table:
        """A table for the terminal alone."""
        return cls("", "", [dict(zip(headings, row, strict=True)) for row in rows])

    @property
    def headings(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    @property
    def text_columns(self) -> list[bool]:
        return [any(isinstance(row[heading], str) for row in self.rows) for heading in self.headings]

    def without_empty_columns(self) -> Table:
        kept = [heading for heading in self.headings if any(row[heading] not in (None, "") for row in self.rows)]
        return replace(self, rows=[{heading: row[heading] for heading in kept} for row in self.rows])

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

        rows = [[_wrapped(cell) for cell in self.shown(row)] for row in self.rows]
        columns = zip(self.text_columns, zip(*rows, strict=True), strict=True)
        sides = ["left" if is_text and not _mostly_numbers(cells) else "right" for is_text, cells in columns]
        return tabulate(rows, self.headings, "plain", colalign=sides, disable_numparse=True)

    def records(self) -> list[dict[str, object]]:
        return [{key_of(heading): value for heading, value in row.items()} for row in self.rows]

    def csv(self, stamp: str) -> bytes:
        return csv_bytes([*map(key_of, self.headings), "standing"], ([*row.values(), stamp] for row in self.rows))

    def latex(self, stamp: str) -> bytes:
        """Rounded as on the page. It needs no package."""
        sides = "".join("l" if is_text else "r" for is_text in self.text_columns)
        rows = ([latex_text(cell) for cell in self.shown(row)] for row in self.rows)
        body = [" & ".join(re.sub(r"^-(?=[\d.])", "$-$", cell) for cell in row) + r" \\" for row in rows]
        caption = " ".join(filter(None, [self.title + "." * (self.title[-1] != "?"), self.note, f"({stamp})"]))
        lines = [
            r"\begin{table}",
            rf"\caption{{{latex_text(caption)}}}",
            rf"\begin{{tabular}}{{{sides}}}",
            r"\hline",
            " & ".join(map(latex_text, self.headings)) + r" \\ \hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "".join(f"{line}\n" for line in lines).encode()


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(_FORMATTED_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def _wrapped(cell: str) -> str:
    return fill(cell, _CELL_WIDTH, break_on_hyphens=False, break_long_words=False) if len(cell) > _CELL_WIDTH else cell


def latex_text(text: str) -> str:
    r"""
    >>> print(latex_text(r"5% of w1_w2, \input{x}"))
    5\% of w1\_w2, \textbackslash{}input\{x\}
    """
    return printable(text).translate(_LATEX)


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


def paragraph(*sentences: str, indent: str = "") -> str:
    return fill(" ".join(sentences), WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def listed(words: Iterable[str], most: int = 6) -> str:
    """
    >>> listed("a"), listed("abc"), listed("abcde", most=3)
    ('a', 'a, b and c', 'a, b and 3 more')
    """
    own = list(words)
    if len(own) > most:
        own[most - 1 :] = [f"{len(own) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(own[:-1]), *own[-1:]]))


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "review"), counted(1200, "review")
    ('1 review', '1,200 reviews')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"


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
    return "'" + text if text.lstrip().startswith(FORMULA_STARTS) else text
