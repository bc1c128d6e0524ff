"""The protocol's conventions for calling a fit overfit or underfit, clause by clause (B8)."""

import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from math import ceil

from viewrank.spec.protocol import DiagnosisRule, Protocol, exact
from viewrank.study.metrics import Fit, average, difference, macro_average
from viewrank.study.reviews import as_float
from viewrank.study.summaries import Clause, Diagnosis, DiagnosisResult

_RESULTS: dict[tuple[bool, bool], DiagnosisResult] = {
    (True, False): "consistent_with_overfit",
    (False, True): "consistent_with_underfit",
    (True, True): "mixed",
    (False, False): "inconclusive",
}


def diagnose(
    method: str, fits: Mapping[str, Sequence[Fit]], curves: Sequence[Sequence[Fit]], protocol: Protocol
) -> Diagnosis:
    """`fits` has every method's folds; `curves` has this method's label curve in each fold."""
    rule, own = protocol.diagnosis, macro_average(fits[method])
    quorum = ceil(exact(rule.fold_share) * protocol.splits.folds)
    aucs = [(fit.train.auc, fit.test.auc) for fit in fits[method]]
    eligible = [(train, test) for train, test in aucs if train is not None and test is not None]
    simpler, richer = (
        {probe: macro_average(fits[probe]) for probe in protocol.named(role) if method == protocol.candidate}
        for role in ("less_capacity", "more_capacity")
    )

    large_gap = _clause("large_gap_folds", sum(a - b >= exact(rule.large_gap) for a, b in eligible), quorum)
    simpler_helps = [
        _clause("held_out_gain", difference(other.test.auc, own.test.auc), rule.held_out_gain, probe)
        for probe, other in simpler.items()
    ]
    labels_help = _curve_clauses(curves, quorum, rule)
    low_auc = _clause("low_auc_folds", sum(max(pair) <= exact(rule.low_auc) for pair in eligible), quorum)
    richer_helps = [_capacity_clauses(probe, other, own, rule) for probe, other in richer.items()]

    overfit = large_gap.met and (any(clause.met for clause in simpler_helps) or _all_met(labels_help))
    underfit = low_auc.met and any(map(_all_met, richer_helps))
    clauses = [
        large_gap,
        *simpler_helps,
        *labels_help,
        low_auc,
        *(clause for three in richer_helps for clause in three),
    ]
    return Diagnosis(method, _RESULTS[overfit, underfit], clauses)


def _curve_clauses(curves: Sequence[Sequence[Fit]], quorum: int, rule: DiagnosisRule) -> list[Clause]:
    paired = [(curve[0], curve[-1]) for curve in curves if curve[0].eligible and curve[-1].eligible]
    reduction = average(difference(fewest.auc_gap, full.auc_gap) for fewest, full in paired)
    gain = average(difference(full.test.auc, fewest.test.auc) for fewest, full in paired)
    return [
        _clause("paired_curve_folds", len(paired), quorum),
        _clause("curve_gap_reduction", reduction, rule.curve_gap_reduction),
        _clause("curve_held_out_gain", gain, rule.held_out_gain),
    ]


def _capacity_clauses(probe: str, other: Fit, own: Fit, rule: DiagnosisRule) -> list[Clause]:
    widening = difference(other.auc_gap, own.auc_gap)
    return [
        _clause("capacity_train_gain", difference(other.train.auc, own.train.auc), rule.capacity_gain, probe),
        _clause("capacity_held_out_gain", difference(other.test.auc, own.test.auc), rule.capacity_gain, probe),
        _clause("capacity_gap_increase", widening, rule.capacity_gap_increase, probe, operator.le),
    ]


def _clause(
    name: str,
    value: Fraction | int | None,
    limit: float,
    probe: str | None = None,
    holds: Callable[[Fraction | int, Fraction], bool] = operator.ge,
) -> Clause:
    return Clause(name, probe, as_float(value), float(limit), met=value is not None and holds(value, exact(limit)))


def _all_met(clauses: Sequence[Clause]) -> bool:
    return all(clause.met for clause in clauses)
