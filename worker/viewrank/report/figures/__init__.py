"""The report's figures, each as SVG for the page and as PDF. One with nothing to show is left out."""

from collections.abc import Sequence

from viewrank.report.evidence import JoinPairs
from viewrank.report.figures import ablation, comparison, sample
from viewrank.report.figures.canvas import Drawing, finish, house_style
from viewrank.report.results import Results


def draw_figures(results: Results, joins: Sequence[JoinPairs], stamp: str) -> dict[str, Drawing]:
    plots = (comparison.gains, comparison.budgets, comparison.bootstrap, sample.coverage, sample.sky)
    ablation_plots = (ablation.contrasts, ablation.generalisation, ablation.label_curves, ablation.permutations)
    with house_style():
        figures = {plot.__name__: plot(results) for plot in plots} | {"separations": sample.separations(joins)}
        if results.ablation and not all(fold.invalid for fold in results.comparison.folds):
            figures |= {plot.__name__: plot(results.ablation) for plot in ablation_plots}
        return {name: finish(figure, results.protocol.name, stamp) for name, figure in figures.items() if figure}
