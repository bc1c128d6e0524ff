"""The figures of the sample: where it lies, which views it has, and how well its catalogues matched."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from viewrank.arrays import Floats, Ints
from viewrank.report.evidence import JoinPairs
from viewrank.report.figures.canvas import (
    BLUE,
    DUST,
    GREY,
    PALE,
    SERIES,
    VERMILION,
    canvas,
    legend,
    named_rows,
    shortened,
    whole_numbers,
)
from viewrank.report.results import LABELS, Results
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN

_MARKS = {UNKNOWN: (DUST, ".", 3), NEGATIVE: (BLUE, "o", 2.2), POSITIVE: (VERMILION, "^", 4)}
_MOST_VECTORS = 300  # past this many marks, a layer is drawn as pixels
_EMPTY_STRETCH_DEG = 20
_BINS = 30


@dataclass(frozen=True)
class _Map:
    x: Floats
    y: Floats
    tiles: Ints
    block: Ints  # each row's place among the tiles
    outlines: Floats  # tiles x corners x 2
    x_label: str
    y_label: str


def sky(results: Results) -> Figure:
    chart, panels = _map_of(results), (_labels, _folds, _lead) if results.positives else (_labels, _folds)
    figure = canvas(1.95 * len(panels), gap=0.26)
    for axes, draw in zip(figure.subplots(len(panels), sharex=True, sharey=True), panels, strict=True):
        draw(axes, chart, results)
        axes.set_ylabel(chart.y_label)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=7, borderaxespad=0, fontsize=9, handlelength=0.9)
    (west, east), (south, north) = _padded(chart.x), _padded(chart.y)
    axes.set(xlim=(east, west), ylim=(max(south, -90), min(north, 90)), xlabel=chart.x_label)
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 3, 6, 10]))  # steps that divide the circle
    axes.xaxis.set_major_formatter(FuncFormatter(lambda degrees, _: f"{round(degrees, 9) % 360:g}"))
    axes.locator_params(axis="y", nbins=4, steps=[1, 2, 3, 6, 10])
    if "glat" not in results.sky and "dec" not in results.sky:
        axes.set_yticks([])
    return figure


def unbroken(longitude: Floats, usual_cut: float) -> Floats:
    """Longitudes cut where the survey has its widest gap, or at the usual place if it goes all the way round.

    >>> unbroken(np.array([350.0, 10.0]), 0).tolist(), unbroken(np.array([170.0, 190.0]), 180).tolist()
    ([350.0, 370.0], [170.0, 190.0])
    """
    ordered = np.sort(longitude % 360)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    cut = ordered[gaps.argmax()] if gaps.max() > _EMPTY_STRETCH_DEG else usual_cut
    return np.asarray(cut + (longitude - cut) % 360)


def _map_of(results: Results) -> _Map:
    blocks, sky = results.own.blocks if results.own else None, results.sky
    order = blocks.order if blocks else None
    if blocks and order is not None and blocks.frame == "icrs":
        x, y, labels = unbroken(sky["ra"], 0), sky["dec"], ("Right ascension (deg)", "Dec (deg)")
    else:
        x, y = unbroken(sky["glon"], 180), np.nan_to_num(sky.get("glat", np.zeros(len(results.ids))))
        labels = "Galactic longitude (deg)", "Latitude (deg)" if "glat" in sky else "No latitude given"
    tiles, first, block = np.unique(results.sources["tile"], return_index=True, return_inverse=True)
    if order is None:
        width = results.protocol.splits.tile_width_deg or 0
        lon, lat = width * (tiles[:, None] + np.array([0, 1, 1, 0])), np.tile([-90, -90, 90, 90], (len(tiles), 1))
    else:
        from astropy_healpix import boundaries_lonlat

        lon, lat = (angles.deg for angles in boundaries_lonlat(tiles, 4, 2**order, "nested"))
    lon = x[first, None] + (lon - x[first, None] + 180) % 360 - 180  # on the same turn of the circle as its rows
    return _Map(x, y, tiles, block, np.dstack([lon, lat]), *labels)


def _padded(values: Floats) -> tuple[float, float]:
    margin = 0.03 * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


def _labels(axes: Axes, chart: _Map, results: Results) -> None:
    for label, (colour, marker, size) in _MARKS.items():
        if not len(rows := np.flatnonzero(results.sources["label"] == label)):
            continue
        scale, many = np.clip((1000 / len(rows)) ** 0.25, 0.4, 1), len(rows) > _MOST_VECTORS
        axes.plot(chart.x[rows], chart.y[rows], marker, color=colour, ms=scale * size, mew=0, rasterized=many)
        axes.plot([], [], marker, color=colour, label=f"{LABELS[label]} ({len(rows):,})")


def _folds(axes: Axes, chart: _Map, results: Results) -> None:
    fold = np.zeros(len(chart.tiles), int)
    fold[chart.block] = results.sources["fold"]
    _blocks(axes, chart, [SERIES[own % len(SERIES)][0] for own in fold])
    named = range(min(len(results.comparison.folds), len(SERIES)))
    for own in named:
        axes.plot([], [], "s", color=SERIES[own][0], ms=7, label=f"fold {own}" if len(named) < 6 else str(own))


def _lead(axes: Axes, chart: _Map, results: Results) -> None:
    sources, positive = results.sources, results.sources["label"] == POSITIVE
    ours, theirs = (
        sources[f"review_{name}"] & positive for name in (results.protocol.candidate, results.best_baseline)
    )
    lead = np.bincount(chart.block, ours.astype(int) - theirs, len(chart.tiles))
    _blocks(axes, chart, [PALE] * len(chart.tiles))
    x, y = (np.bincount(chart.block, values) / np.bincount(chart.block) for values in (chart.x, chart.y))
    area = min(40, 260 / max(np.abs(lead).max(), 1))
    sides = (lead > 0, BLUE, "^", "embedding"), (lead < 0, VERMILION, "v", shortened(results.best_baseline))
    for ahead, colour, marker, name in sides:
        axes.scatter(x[ahead], y[ahead], area * np.abs(lead[ahead]), colour, marker=marker, lw=0, clip_on=False)
        axes.plot([], [], marker, color=colour, ms=7, label=f"{name} ahead, by {np.abs(lead[ahead]).sum():,.0f} in all")


def _blocks(axes: Axes, chart: _Map, colours: list[str]) -> None:
    """Gaps part the blocks, unless they are so small on the map that they need an edge to be seen at all."""
    large = np.ptp(chart.outlines[0, :, 0]) > 0.008 * np.ptp(chart.x)
    edges, many = "white" if large else colours, len(colours) > _MOST_VECTORS
    cells = PolyCollection(list(chart.outlines), facecolors=colours, edgecolors=edges, linewidths=0.4 if large else 1.5)
    cells.set_rasterized(many)
    axes.add_collection(cells)


def coverage(results: Results) -> Figure:
    summary = results.comparison
    views = [stratum for stratum in summary.strata if stratum.level == "present"]
    kinds = {"positive": VERMILION, "negative": BLUE, "unknown": DUST}
    figure, axes = named_rows([view.name for view in views], 0.62)
    for shift, (label, colour) in zip((-0.27, 0, 0.27), kinds.items(), strict=True):
        if total := getattr(summary.counts, label):
            counts = [getattr(view.counts, label) for view in views]
            shares = [100 * rows / total for rows in counts]
            bars = axes.barh(np.arange(len(views)) + shift, shares, 0.24, color=colour, label=label)
            axes.bar_label(bars, [f"{rows:,} of {total:,}" for rows in counts], padding=3, size=8.5)
    axes.set(xlim=(0, 138), xticks=range(0, 101, 25), xlabel="Objects with some feature of the view (%)")
    axes.spines["bottom"].set_bounds(0, 100)
    legend(figure)
    return figure


def separations(joins: Sequence[JoinPairs]) -> Figure | None:
    near = [(join, join.radius_arcsec) for join in joins if join.radius_arcsec and len(join.used)]
    if not near:
        return None
    figure = canvas(1.35 * len(near) - 0.3, legend_rows=1.8, gap=0.62)
    for axes, (join, radius) in zip(figure.subplots(len(near), squeeze=False)[:, 0], near, strict=True):
        edges = np.linspace(0, radius, _BINS + 1)
        used, others = (
            np.histogram(join.separation[rows].clip(0, radius), edges)[0] for rows in (join.used, ~join.used)
        )
        axes.stairs(used, edges, fill=True, color=BLUE, label="used")
        axes.stairs(used + others, edges, baseline=used, fill=True, color=GREY, label="in reach, but not used")
        axes.set(xlim=(0, radius), ylabel="Pairs")
        axes.set_title(shortened(join.name), loc="left", pad=3)
        axes.yaxis.set_major_locator(whole_numbers(3))
        axes.locator_params(axis="x", nbins=6)
    axes.set_xlabel("Separation (arcsec)")
    legend(figure)
    return figure
