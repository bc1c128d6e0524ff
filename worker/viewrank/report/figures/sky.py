"""The rows along the Galactic plane, and below them each fold's use of those rows, from the registered splits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from viewrank.arrays import Floats
from viewrank.cohort.inputs import SPLITS
from viewrank.cohort.split_file import read_split_file
from viewrank.report.figures.canvas import BLUE, INK, ORANGE, PALE, VERMILION, canvas, legend, whole_numbers
from viewrank.report.results import LABELS, Results, reading
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Splits

_USES = {"training": PALE, "held out": INK, "buffer": ORANGE}  # where rows share a bin, the later one shows
_MARKS = {UNKNOWN: (PALE, ".", 3), NEGATIVE: (BLUE, "o", 2.2), POSITIVE: (VERMILION, "^", 4)}
_BINS = 480
_MOST_VECTOR_POINTS = 500


def sky(results: Results) -> Figure:
    with reading(SPLITS):
        _, splits = read_split_file(results.folder / "registration" / SPLITS, results.spec)
    longitude = unbroken(results.positions["glon"])
    margin = 0.01 * np.ptp(longitude) + 0.1
    span = longitude.min() - margin, longitude.max() + margin
    figure = canvas(3.0, legend_rows=3)
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    _rows(above, longitude, results)
    _folds(below, longitude, splits, span)
    below.set(xlim=span[::-1], xlabel="Galactic longitude (deg)")
    below.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 3, 6, 10]))  # steps that divide the circle
    below.xaxis.set_major_formatter(FuncFormatter(lambda degrees, _: f"{degrees % 360:g}"))
    legend(figure, columns=2)
    return figure


def unbroken(longitude: Floats) -> Floats:
    """Longitudes cut at 180 degrees, as maps of the plane are, unless the survey lies across that cut.

    >>> unbroken(np.array([350.0, 10.0])).tolist(), unbroken(np.array([170.0, 190.0])).tolist()
    ([-10.0, 10.0], [170.0, 190.0])
    """
    centred = (longitude + 180) % 360 - 180
    return longitude if 2 * np.ptp(longitude) < np.ptp(centred) else centred


def _rows(axes: Axes, longitude: Floats, results: Results) -> None:
    latitude, labels = results.positions["glat"], results.sources["label"]
    if np.isfinite(latitude).any():
        axes.set_ylabel("Latitude (deg)")
    else:
        latitude = labels.astype(float)
        axes.set(yticks=[], ylim=(-1.5, 1.5), ylabel="No latitude given")
    for label, (colour, marker, size) in _MARKS.items():
        x, y = longitude[labels == label], latitude[labels == label]
        axes.plot(x, y, marker, color=colour, ms=size, mew=0, rasterized=len(x) > _MOST_VECTOR_POINTS)
        axes.plot([], [], marker, color=colour, label=f"{LABELS[label]} ({len(x):,})")
    axes.locator_params(axis="y", nbins=5)


def _folds(axes: Axes, longitude: Floats, splits: Splits, span: tuple[float, float]) -> None:
    bins = ((longitude - span[0]) / (span[1] - span[0]) * _BINS).astype(int)
    uses = np.full((len(splits.train), _BINS), np.nan)
    for fold, training in enumerate(splits.train):
        held_out = splits.fold == fold
        for use, rows in enumerate((training, held_out, ~training & ~held_out)):
            uses[fold, bins[rows]] = use
    colours, extent = ListedColormap(list(_USES.values())), (*span, len(uses) - 0.5, -0.5)
    axes.imshow(uses, colours, vmin=0, vmax=len(_USES) - 1, extent=extent, aspect="auto", interpolation="nearest")
    axes.hlines(np.arange(len(uses)) + 0.5, *span, "white", lw=12 / len(uses))
    for name, colour in _USES.items():
        axes.plot([], [], "s", color=colour, ms=8, label=name)
    axes.set_ylabel("Fold")
    axes.yaxis.set_major_locator(whole_numbers())
