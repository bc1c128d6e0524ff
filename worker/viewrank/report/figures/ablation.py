"""The ablation's figures. Methods keep the protocol's order and one colour, so that none looks like a winner."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viewrank.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    PALE,
    SERIES,
    VERMILION,
    canvas,
    legend,
    named_rows,
    whole_numbers,
    with_gaps,
)
from viewrank.study.summaries import AblationSummary, CurvePoint

_CHANCE = 0.5
_BELOW_THE_CURVES = 0.04  # of the axes' height


def contrasts(summary: AblationSummary) -> Figure | None:
    methods = summary.methods
    if methods[0].difference is None:
        return None
    figure, axes = named_rows([contrast.name for contrast in methods], 0.21)
    lows, highs = with_gaps([contrast.interval or (None, None) for contrast in methods]).T
    axes.axvline(0, color=GREY, lw=0.8)
    axes.hlines(range(len(methods)), lows, highs, BLUE, label="interval")
    differences = with_gaps([contrast.difference for contrast in methods])
    axes.plot(differences, range(len(methods)), "o", color=BLUE, label="gain")
    axes.set_xlabel("Gain over the embedding")
    axes.locator_params(axis="x", nbins=6)
    legend(figure)
    return figure


def generalisation(summary: AblationSummary) -> Figure:
    methods = summary.methods
    figure, axes = named_rows([contrast.name for contrast in methods], 0.34)
    aucs = with_gaps([[(fold.train.auc, fold.test.auc) for fold in contrast.folds] for contrast in methods])
    train, test = aucs.reshape(-1, 2).T
    places = np.add.outer(np.arange(len(methods)), np.linspace(-0.3, 0.3, aucs.shape[1])).ravel()
    axes.hlines(np.arange(len(methods) - 1) + 0.5, 0, 1, PALE, lw=0.5, transform=axes.get_yaxis_transform())
    axes.hlines(places, train, test, GREY, lw=0.6)
    axes.plot(train, places, "o", color=VERMILION, mfc="white", ms=3.6, label="on its training labels")
    axes.plot(test, places, "o", color=BLUE, ms=3.2, label="held out")
    axes.set_xlabel("ROC AUC")
    axes.locator_params(axis="x", nbins=6)
    legend(figure)
    return figure


def label_curves(summary: AblationSummary) -> Figure:
    folds = len(summary.methods[0].folds)
    figure = canvas(2.0, legend_rows=3)
    fractions = sorted({point.fraction for point in summary.label_curves})
    for method, axes in _panels(figure, summary, "Training groups kept", "ROC AUC"):
        for fold, (colour, marker) in zip(range(folds), cycle(SERIES), strict=False):
            points = [point for point in summary.label_curves if (point.method, point.fold) == (method, fold)]
            name = f"fold {fold}" if folds <= len(SERIES) else ""
            _curve(axes, points, 0.1 * (fold / (folds - 1) - 0.5), colour, marker, name)
        axes.set_xticks(fractions, [f"{fraction:.0%}" for fraction in fractions])
        axes.set_xlim(fractions[0] - 0.08, fractions[-1] + 0.08)
        axes.margins(y=0.14)
    for style, name in (("-", "held out"), (":", "training")):
        figure.axes[0].plot([], [], style, color=INK, label=name)
    if not all(point.valid for point in summary.label_curves):
        figure.axes[0].plot([], [], "x", color=INK, label="invalid point")
    legend(figure, columns=5)
    return figure


def permutations(summary: AblationSummary) -> Figure:
    figure = canvas(1.9, legend_rows=2)
    assessments = {contrast.name: contrast.folds for contrast in summary.methods}
    for method, axes in _panels(figure, summary, "Fold", "Held-out ROC AUC"):
        draws = [draw for draw in summary.permutations if draw.method == method]
        spread = 0.5 / (1 + max(draw.draw for draw in draws))
        places = [draw.fold - 0.25 + spread * draw.draw for draw in draws]
        axes.axhline(_CHANCE, color=GREY, lw=0.8, ls="--", label="chance")
        axes.plot(places, with_gaps([draw.test.auc for draw in draws]), ".", color=GREY, label="shuffled labels")
        axes.plot(with_gaps([fold.test.auc for fold in assessments[method]]), "D", color=BLUE, label="true labels")
        axes.set(xlim=(-0.6, len(assessments[method]) - 0.4), ylim=(-0.04, 1.04))
        axes.xaxis.set_major_locator(whole_numbers())
    legend(figure)
    return figure


def _panels(figure: Figure, summary: AblationSummary, x: str, y: str) -> Iterator[tuple[str, Axes]]:
    """One panel for each method with curves."""
    methods = [diagnosis.method for diagnosis in summary.diagnosis]
    panels = figure.subplots(1, len(methods), sharey=True, squeeze=False)[0]
    panels[0].set_ylabel(y)
    panels[0].locator_params(axis="y", nbins=5)
    for method, axes in zip(methods, panels, strict=True):
        axes.set(title=method, xlabel=x)
        yield method, axes


def _curve(axes: Axes, points: list[CurvePoint], shift: float, colour: str, marker: str, name: str) -> None:
    """An invalid point has no AUC, so it is marked along the bottom edge."""
    fractions = [point.fraction for point in points]
    training = with_gaps([point.assessment.train.auc for point in points])
    axes.plot(fractions, training, ":", color=colour, lw=1, marker=".", mfc="white")
    held_out = with_gaps([point.assessment.test.auc for point in points])
    axes.plot(fractions, held_out, color=colour, marker=marker, ms=4, lw=1.2, label=name)
    if invalid := [point.fraction + shift for point in points if not point.valid]:
        axes.plot(invalid, [_BELOW_THE_CURVES] * len(invalid), "x", color=colour, transform=axes.get_xaxis_transform())
