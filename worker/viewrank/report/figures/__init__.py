"""The report's figures, each as SVG for the page and as PDF. One with nothing to show is left out."""

from viewrank.report.figures import ablation, comparison
from viewrank.report.figures.canvas import Drawing, finish, house_style
from viewrank.report.results import Results
from viewrank.report.standing import Standing


def draw_figures(results: Results, standing: Standing) -> dict[str, Drawing]:
    plots = (comparison.endpoint, comparison.recovery, comparison.bootstrap, comparison.coverage, comparison.sky)
    ablation_plots = (ablation.contrasts, ablation.generalisation, ablation.label_curves, ablation.permutations)
    with house_style():
        figures = {plot.__name__: plot(results) for plot in plots}
        if results.ablation and not all(fold.invalid for fold in results.comparison.folds):
            figures |= {plot.__name__: plot(results.ablation) for plot in ablation_plots}
        return {name: finish(figure, results.protocol.name, standing) for name, figure in figures.items() if figure}
