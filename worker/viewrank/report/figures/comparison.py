"""The figures of the verdict: the gains, what other budgets would have given, and the resampled gain."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viewrank.arrays import Floats, Ints
from viewrank.report.figures.canvas import BLUE, GREY, INK, LINES, VERMILION, canvas, legend, named_rows, with_gaps
from viewrank.report.results import Results
from viewrank.study.cohort import POSITIVE, UNKNOWN

_BINS, _MOST_POINTS = 40, 250


def gains(results: Results) -> Figure | None:
    summary, leads = results.comparison, results.leads
    if summary.endpoint is None:
        return None
    figure, axes = named_rows([f"vs {lead.baseline}" for lead in leads], 0.4 if len(leads) < 4 else 0.32)
    places, perfect = range(len(leads)), summary.attainable.recovered
    lows, highs = with_gaps([lead.interval or (None, None) for lead in leads]).T
    colour = GREY if summary.verdict == "insufficient_evidence" else BLUE
    axes.plot(with_gaps([lead.gain for lead in leads]), places, "o", color=colour, ms=8, label="gain", zorder=3)
    axes.hlines(places, lows, highs, colour, lw=2.5, label=f"{results.protocol.bootstrap.level:.0%} interval")
    most = [(perfect - results.load_of(lead.baseline).recovered) / results.positives for lead in leads]
    axes.plot(most, places, "D", color=INK, mfc="none", ms=8, label="most possible", zorder=4)
    _zero_and_gate(axes, results, "The embedding's gain, as a share of the positives")
    axes.margins(x=0.08)
    legend(figure)
    return figure


def budgets(results: Results) -> Figure | None:
    if not results.positives:
        return None
    methods = [load.name for load in results.comparison.methods]
    figure = canvas(4.3, legend_rows=(len(methods) + 3) // 3, gap=0.34)
    above, below = figure.subplots(2)
    for place, (method, (colour, dashes)) in enumerate(zip(methods, cycle(LINES), strict=False)):
        reviews, found = found_by_budget(results, method)
        shown = np.unique(np.geomspace(1, len(reviews), _MOST_POINTS).round().astype(int) - 1)
        shown = np.union1d(shown, np.flatnonzero(reviews == results.load_of(method).reviews))
        style = {"color": colour, "ls": dashes, "lw": 1.2 if place else 2.2}
        above.plot(reviews[shown], found[shown], label=method, **style)
        below.plot(found[shown] / results.positives, found[shown] / reviews[shown], **style)
    above.axvline(results.loads[0].reviews, color=GREY, lw=0.8, label="this study's budget")
    above.set(xscale="log", xlabel="Reviews", ylabel="Positives found", ylim=(0, 1.05 * results.positives))
    steps = (1, 3) if reviews[-1] < 1000 * reviews[0] else (1,)
    ticks = [tick for power in range(9) for step in steps if reviews[0] <= (tick := step * 10**power) <= reviews[-1]]
    above.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    above.minorticks_off()
    above.locator_params(axis="y", nbins=5, integer=True)
    below.set(xlabel="Recall: share of the positives found", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.04))
    legend(figure, columns=3)
    return figure


def found_by_budget(results: Results, method: str) -> tuple[Ints, Ints]:
    """Reviews made and positives found, as the study's own rule is given every share from 0 to 1 in turn."""
    labels = results.sources["label"]
    cohort = results.scored & (labels != UNKNOWN)
    _, pool, sizes = np.unique(results.pool[cohort], return_inverse=True, return_counts=True)
    enters = (results.ranks(method, cohort)[cohort] - 1) / sizes[pool]  # a row is reviewed at any greater share
    _, step = np.unique(enters, return_inverse=True)
    return np.cumsum(np.bincount(step)), np.cumsum(np.bincount(step, labels[cohort] == POSITIVE)).astype(int)


def bootstrap(results: Results) -> Figure | None:
    summary = results.comparison
    if results.own or summary.interval is None or summary.endpoint is None:
        return None
    endpoints, figure = drawn_endpoints(results), canvas(1.7)
    axes = figure.add_subplot(ylabel="Resamplings")
    step = (np.ptp([*endpoints, 0, summary.gate.min_gain]) or 1) / _BINS
    # Bins are centred on multiples of the step, so that draws of exactly 0 do not look like gains.
    edges = step * (np.arange(round(endpoints.min() / step) - 1, round(endpoints.max() / step) + 3) - 0.5)
    axes.axvspan(*summary.interval, color=BLUE, alpha=0.18, lw=0, label="interval")
    axes.stairs(np.histogram(endpoints, edges)[0], edges, fill=True, color=GREY)
    axes.axvline(summary.endpoint, color=BLUE, lw=2, label="gain", zorder=3)
    _zero_and_gate(axes, results, "The embedding's gain over the best baseline")
    axes.locator_params(axis="y", nbins=4)
    legend(figure)
    return figure


def drawn_endpoints(results: Results) -> Floats:
    draws, positives, gains = results.resampled
    drawn, least = draws.totals(positives), np.min([draws.totals(gain) for gain in gains.values()], axis=0)
    return np.asarray(least[drawn > 0] / drawn[drawn > 0])


def _zero_and_gate(axes: Axes, results: Results, label: str) -> None:
    axes.axvline(0, color=GREY, lw=0.8)
    axes.axvline(results.comparison.gate.min_gain, color=VERMILION, ls="--", label="required")
    axes.set_xlabel(label, loc="right")  # centred, it would be cut off beside long names
    axes.locator_params(axis="x", nbins=6)
