"""The comparison's figures."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from viewrank.arrays import Floats, count
from viewrank.cohort.inputs import SPLITS
from viewrank.cohort.split_file import read_split_file
from viewrank.custody.artifacts import read_arrays
from viewrank.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    SERIES,
    VERMILION,
    canvas,
    legend,
    named_rows,
    whole_numbers,
)
from viewrank.report.results import LABELS, Results, reading
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Splits
from viewrank.study.summaries import ComparisonSummary

_ENDPOINT = "Candidate's recovery less the better baseline's"
_BINS = 40


def endpoint(results: Results) -> Figure | None:
    summary, attainable = results.comparison, results.comparison.attainable.endpoint
    if summary.endpoint is None or attainable is None:
        return None
    figure, axes = named_rows(["Observed", "Attainable"], 0.5)
    _zero_and_gate(axes, summary)
    if summary.interval:
        level = results.protocol.bootstrap.level
        axes.plot(summary.interval, [0, 0], color=BLUE, lw=2.5, solid_capstyle="butt", label=f"{level:.0%} interval")
    axes.plot(summary.endpoint, 0, "o", color=BLUE, ms=8, label="endpoint")
    axes.plot(attainable, 1, "D", color=INK, mfc="white", ms=7, label="perfect ranker")
    axes.margins(x=0.1)
    axes.locator_params(axis="x", nbins=6)
    legend(figure)
    return figure


def recovery(results: Results) -> Figure | None:
    tiles, methods = results.labelled_tiles, results.comparison.methods
    if results.comparison.endpoint is None:
        return None
    figure, places = canvas(1.9, legend_rows=2), np.arange(len(tiles))
    axes = figure.add_subplot(xlabel="Labelled tile", ylabel="Positives", xlim=(-0.6, len(tiles) - 0.4))
    positives = [tile.counts.positive for tile in tiles]
    axes.vlines(places, 0, positives, PALE, lw=min(40, 265 / len(tiles)))
    axes.plot([], [], "s", color=PALE, ms=9, label="positives in the tile")
    scored = np.array([tile.methods[0].reviews > 0 for tile in tiles])
    shifts = np.linspace(-0.26, 0.26, len(methods))
    for index, (load, shift, (colour, marker)) in enumerate(zip(methods, shifts, cycle(SERIES), strict=False)):
        found = np.array([tile.methods[index].recovered for tile in tiles])
        style = {"color": colour, "ms": np.clip(60 / len(tiles), 2.5, 5), "clip_on": False}
        axes.plot(places[scored] + shift, found[scored], marker, label=load.name, **style)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(whole_numbers(12))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: str(tiles[int(x)].tile) if 0 <= x < len(tiles) else ""))
    axes.yaxis.set_major_locator(whole_numbers(5))
    legend(figure, columns=3)
    return figure


def bootstrap(results: Results) -> Figure | None:
    summary = results.comparison
    if summary.interval is None or summary.endpoint is None:
        return None
    endpoints, figure = drawn_endpoints(results), canvas(1.7)
    axes = figure.add_subplot(ylabel="Draws")
    step = (np.ptp([*endpoints, 0, summary.gate.min_gain]) or 1) / _BINS
    # Bins are centred on multiples of the step, so that draws of exactly 0 do not look like gains.
    edges = step * (np.arange(round(endpoints.min() / step) - 1, round(endpoints.max() / step) + 3) - 0.5)
    counts, _ = np.histogram(endpoints, edges)
    axes.axvspan(*summary.interval, color=BLUE, alpha=0.14, lw=0, label="interval")
    axes.stairs(counts, edges, fill=True, color=GREY, label="draws")
    axes.axvline(summary.endpoint, color=BLUE, lw=2, label="endpoint", zorder=3)
    _zero_and_gate(axes, summary)
    axes.locator_params(nbins=6)
    legend(figure)
    return figure


def drawn_endpoints(results: Results) -> Floats:
    """The saved draws, summed again over the summary's tiles. Only the histogram uses this."""
    with reading("comparison/draws.npz"):
        saved = read_arrays(results.folder / "comparison" / "draws.npz")
        by_number = {tile.tile: tile for tile in results.comparison.tiles}
        tiles, draws = [by_number[number] for number in saved["tiles"].tolist()], saved["draws"]
    sources, candidate = results.sources, results.protocol.candidate
    tile_of_positive = sources["tile"][(sources["label"] == POSITIVE) & np.isfinite(sources[f"score_{candidate}"])]
    positives = np.array([count(tile_of_positive == tile.tile) for tile in tiles])[draws].sum(axis=1)
    found = {
        load.name: np.array([tile.methods[index].recovered for tile in tiles])[draws].sum(axis=1)
        for index, load in enumerate(results.comparison.methods)
    }
    best_baseline = np.max([found[name] for name in results.comparison.differences], axis=0)
    gains = found[candidate] - best_baseline
    return np.asarray(gains[positives > 0] / positives[positives > 0])


def coverage(results: Results) -> Figure:
    summary = results.comparison
    views = [stratum for stratum in summary.strata if stratum.level == "present"]
    figure, axes = named_rows([view.name for view in views], 0.62)
    for shift, label, colour in ((-0.27, "positive", VERMILION), (0, "negative", BLUE), (0.27, "unknown", PALE)):
        total, counts = getattr(summary.counts, label), [getattr(view.counts, label) for view in views]
        shares = [100 * rows / max(total, 1) for rows in counts]
        bars = axes.barh(np.arange(len(views)) + shift, shares, 0.24, color=colour, label=label)
        axes.bar_label(bars, [f"{rows:,} of {total:,}" for rows in counts], padding=3, size=8.5)
    axes.set(xlim=(0, 138), xticks=range(0, 101, 25), xlabel="Rows with some feature of the view observed (%)")
    axes.spines["bottom"].set_bounds(0, 100)
    legend(figure)
    return figure


def _zero_and_gate(axes: Axes, summary: ComparisonSummary) -> None:
    axes.axvline(0, color=GREY, lw=0.8)
    axes.axvline(summary.gate.min_gain, color=VERMILION, ls="--", label="gate")
    axes.set_xlabel(_ENDPOINT)


_USES = {"training": PALE, "held out": INK, "buffer": ORANGE}  # where rows share a bin, the later one shows
_MARKS = {UNKNOWN: (PALE, ".", 3), NEGATIVE: (BLUE, "o", 2.2), POSITIVE: (VERMILION, "^", 4)}
_SKY_BINS = 480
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
    bins = ((longitude - span[0]) / (span[1] - span[0]) * _SKY_BINS).astype(int)
    uses = np.full((len(splits.train), _SKY_BINS), np.nan)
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
