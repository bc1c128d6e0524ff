"""What all figures share: their size, colours and stamp. They are narrow, so that a phone shows them whole."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from viewrank.arrays import Floats
from viewrank.errors import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes differ too, for print.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, PALE, DUST = "#1c2430", "#6b7480", "#dde1e6", "#9aa3ad"
SERIES = ((BLUE, "o"), (VERMILION, "s"), (GREEN, "^"), (PURPLE, "D"), (ORANGE, "v"), (SKY, "P"), (INK, "*"))
LINES = ((BLUE, "-"), (VERMILION, "--"), (GREEN, "-."), (PURPLE, ":"), (ORANGE, "--"), (SKY, "-."), (INK, ":"))
_IN_THE_DARK = {INK: "#e3e7ec", GREY: "#a3acb8", PALE: "#333b46", BLUE: "#3d9be0", "#ffffff": "#14181d"}

WIDTH = 5.6  # lengths are in inches
_LEFT, _RIGHT, _BELOW, _STAMP, _LEGEND_ROW, _PER_CHARACTER = 0.78, 0.15, 0.5, 0.34, 0.22, 0.076
_LONGEST_NAME = 32
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "text.parse_math": False,  # a user's $ is a dollar sign
    "text.hinting": "no_hinting",
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "lines.markersize": 5,
    "legend.frameon": False,
    "legend.columnspacing": 1.1,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "svg.fonttype": "none",
    "svg.hashsalt": "viewrank",  # else the IDs within an SVG are random
    "pdf.fonttype": 42,  # journals refuse Type 3
    "savefig.dpi": 200,
}


@dataclass(frozen=True)
class Drawing:
    svg: bytes
    pdf: bytes

    @property
    def url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a study's name may be in any script
        yield


def canvas(height: float, *, names: Sequence[str] = (), legend_rows: float = 1, gap: float = 0.08) -> Figure:
    """A figure with `height` for its axes. Margins are set by rule, since a layout engine would double the time."""
    left = max([_LEFT, *(0.25 + _PER_CHARACTER * len(shortened(name)) for name in names)])
    above = _STAMP + _LEGEND_ROW * legend_rows + 0.1
    total = above + height + _BELOW
    figure = Figure((WIDTH, total))
    figure.subplots_adjust(left / WIDTH, _BELOW / total, 1 - _RIGHT / WIDTH, 1 - above / total, wspace=0.1, hspace=gap)
    return figure


def named_rows(names: Sequence[str], row_height: float, legend_rows: int = 1) -> tuple[Figure, Axes]:
    """Axes with one row for each name, the first at the top."""
    figure = canvas(row_height * len(names), names=names, legend_rows=legend_rows)
    axes = figure.add_subplot(ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), list(map(shortened, names)))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure, axes


def legend(figure: Figure, columns: int = 4) -> None:
    """One legend above all the axes, with each label once."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    top = 1 - _STAMP / figure.get_figheight()
    labels = list(map(shortened, entries))
    figure.legend(
        entries.values(), labels, loc="upper center", bbox_to_anchor=(0.5, top), ncols=columns, borderaxespad=0
    )


def whole_numbers(most: int = 8) -> MaxNLocator:
    return MaxNLocator(most, integer=True, min_n_ticks=1)


def with_gaps(values: Sequence[Any]) -> Floats:
    """None becomes NaN, which is not drawn."""
    return np.array(values, dtype=float)


def finish(figure: Figure, study: str, stamp: str) -> Drawing:
    """A figure may be passed on alone, so it says itself which study it shows, its verdict and how far to trust it."""
    title = fill(f"{shortened(printable(study))}: {stamp}", 90, break_on_hyphens=False)
    colour = GREY if stamp.startswith("verified") and stamp.count(";") == 1 else VERMILION
    figure.text(0.01, 1 - 0.05 / figure.get_figheight(), title, va="top", size=8, color=colour)
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Subject": stamp})
    return Drawing(svg.getvalue().replace(b"</style>", _dark_theme() + b"</style>", 1), pdf.getvalue())


def _dark_theme() -> bytes:
    """An image takes no style from its page, so each SVG carries the rules that recolour it."""
    rules = (
        f'[style*="{paint}: {light}"]{{{paint}:{dark}!important}}'
        for light, dark in _IN_THE_DARK.items()
        for paint in ("fill", "stroke")
    )
    return f"@media screen and (prefers-color-scheme: dark){{{''.join(rules)}}}".encode()


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}…{name[-8:]}"
