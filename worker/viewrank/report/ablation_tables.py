"""The ablation's summary as tables, in the protocol's order and never by merit."""

from viewrank.report.table import SIGNED, Row, Table
from viewrank.spec.protocol import DiagnosisRule
from viewrank.study.summaries import AblationSummary, Assessment, Contrast, Macro

_CLAUSES = {
    "large_gap_folds": "Overfit: folds where training AUC leads by {rule.large_gap:g} or more",
    "held_out_gain": "Overfit: held-out AUC gained by {probe}",
    "paired_curve_folds": "Overfit: folds with both ends of the label curve",
    "curve_gap_reduction": "Overfit: AUC gap closed along the label curve",
    "curve_held_out_gain": "Overfit: held-out AUC gained along the label curve",
    "low_auc_folds": "Underfit: folds with both AUCs at most {rule.low_auc:g}",
    "capacity_train_gain": "Underfit: training AUC gained by {probe}",
    "capacity_held_out_gain": "Underfit: held-out AUC gained by {probe}",
    "capacity_gap_increase": "Underfit: AUC gap added by {probe}",
}
_GAPS = {"AUC gap": SIGNED, "AP gap": SIGNED}


def ablation_tables(summary: AblationSummary, rule: DiagnosisRule) -> list[Table]:
    others = (_contrasts, _discrimination, _fold_metrics, _label_curves, _permutations, _tile_diversity)
    return [_diagnosis(summary, rule), *(build(summary) for build in others)]


def _contrasts(summary: AblationSummary) -> Table:
    note = "Difference is a method's share of the positives less the embedding's. All use the same resamplings."
    formats = dict.fromkeys(("Difference", "Interval from", "Interval to"), SIGNED)
    rows = list(map(_contrast, summary.methods))
    return Table("contrasts", "Each method against the embedding, in numbers", rows, note, formats)


def _contrast(contrast: Contrast) -> Row:
    low, high = contrast.interval or (None, None)
    return {
        "Method": contrast.name,
        "Recovered": contrast.load.recovered,
        "Recovery": contrast.load.recovery,
        "Difference": contrast.difference,
        "Interval from": low,
        "Interval to": high,
    }


def _discrimination(summary: AblationSummary) -> Table:
    rows = [{"Method": contrast.name, **_macro(contrast.macro)} for contrast in summary.methods]
    note = "Means over the folds that have both AUCs. Scores of different folds are never pooled."
    return Table("discrimination", "AUC and average precision (AP)", rows, note, _GAPS)


def _macro(macro: Macro) -> Row:
    return {
        "Eligible folds": macro.folds,
        "Training AUC": macro.train_auc,
        "Held-out AUC": macro.test_auc,
        "AUC gap": macro.auc_gap,
        "Training AP": macro.train_ap,
        "Held-out AP": macro.test_ap,
        "AP gap": macro.ap_gap,
    }


def _assessment(assessment: Assessment) -> Row:
    row: dict[str, object] = {}
    for side, own in (("Training", assessment.train), ("Held-out", assessment.test)):
        row |= {f"{side} positive": own.positive, f"{side} negative": own.negative}
        row |= {f"{side} prevalence": own.prevalence, f"{side} AUC": own.auc, f"{side} AP": own.ap}
    return row | {"AUC gap": assessment.auc_gap, "AP gap": assessment.ap_gap}


def _fold_metrics(summary: AblationSummary) -> Table:
    rows = [
        {"Method": contrast.name, "Fold": fold, **_assessment(assessment)}
        for contrast in summary.methods
        for fold, assessment in enumerate(contrast.folds)
    ]
    return Table("fold_metrics", "Every method in every fold", rows, formats=_GAPS)


def _diagnosis(summary: AblationSummary, rule: DiagnosisRule) -> Table:
    rows = [
        {
            "Method": diagnosis.method,
            "Clause": _CLAUSES[clause.clause].format(rule=rule, probe=clause.probe),
            "Value": _count_or_share(clause.clause, clause.value),
            "Must be": "at most" if clause.clause == "capacity_gap_increase" else "at least",
            "Limit": _count_or_share(clause.clause, clause.limit),
            "Met": clause.met,
        }
        for diagnosis in summary.diagnosis
        for clause in diagnosis.clauses
    ]
    note = (
        "Overfit needs its first clause, and either a gain from less capacity or all three label-curve clauses. "
        "Underfit needs its first clause, and all three clauses of one method with more capacity."
    )
    return Table("diagnosis", "The diagnosis, clause by clause", rows, note, {"Value": SIGNED, "Limit": SIGNED})


def _count_or_share(clause: str, value: float | None) -> float | None:
    return int(value) if value is not None and clause.endswith("_folds") else value


def _label_curves(summary: AblationSummary) -> Table:
    rows = [
        {"Method": point.method, "Fold": point.fold, "Fraction": point.fraction, "Groups": point.groups}
        | {"Valid": point.valid, **_assessment(point.assessment)}
        for point in summary.label_curves
    ]
    return Table("label_curves", "Label curves, point by point", rows, formats=_GAPS | {"Fraction": "g"})


def _permutations(summary: AblationSummary) -> Table:
    rows = [
        {"Method": own.method, "Fold": own.fold, "Draw": own.draw, "Held-out AUC": own.test.auc}
        | {"Held-out AP": own.test.ap}
        for own in summary.permutations
    ]
    return Table("permutations", "Permutation controls, draw by draw", rows)


def _tile_diversity(summary: AblationSummary) -> Table:
    rows = [
        {"Fold": own.fold, "Tile": own.tile, "Positive": own.positive, "Negative": own.negative, "Mixed": own.mixed}
        for own in summary.tile_diversity
    ]
    return Table("tile_diversity", "Training labels in each tile", rows, "Shuffling changes only the mixed tiles.")
