"""The conventions for calling a method overfit or underfit, in exact fractions (B8)."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction

from ..spec.methods import Method
from ..spec.protocol import Protocol, exact
from .metrics import is_eligible, less, mean
from .reviews import Json

RESULTS = {
    (True, False): "consistent_with_overfit",
    (False, True): "consistent_with_underfit",
    (True, True): "mixed",
    (False, False): "inconclusive",
}


def diagnose(
    method: Method, methods: list[Method], contrasts: dict[str, Json], curves: list[Json], protocol: Protocol
) -> Json:
    rules, own = protocol.diagnosis, contrasts[method.name]
    quorum = math.ceil(exact(rules.fold_share) * protocol.splits.folds)
    eligible = list(filter(is_eligible, own["folds"]))

    def probes(role: str) -> list[str]:
        return [other.name for other in methods if other.role == role and method.role == "candidate"]

    def gain(probe: str, metric: str) -> Fraction | None:
        gained: Fraction | None = less(contrasts[probe]["macro"][metric], own["macro"][metric])
        return gained

    def capacity(probe: str) -> list[Json]:
        return [
            _clause("capacity_train_gain", gain(probe, "train_auc"), rules.capacity_gain, probe),
            _clause("capacity_held_out_gain", gain(probe, "test_auc"), rules.capacity_gain, probe),
            _clause("capacity_gap_increase", gain(probe, "auc_gap"), rules.capacity_gap_increase, probe, operator.le),
        ]

    large_gap = _clause("large_gap_folds", sum(fold["auc_gap"] >= exact(rules.large_gap) for fold in eligible), quorum)
    simpler = [
        _clause("held_out_gain", gain(name, "test_auc"), rules.held_out_gain, name) for name in probes("less_capacity")
    ]
    curve = _curve_clauses([point for point in curves if point["method"] == method.name], quorum, protocol)
    best_aucs = [max(fold["train"]["auc"], fold["test"]["auc"]) for fold in eligible]
    low_auc = _clause("low_auc_folds", sum(auc <= exact(rules.low_auc) for auc in best_aucs), quorum)
    richer = [capacity(name) for name in probes("more_capacity")]
    overfit = large_gap["met"] and (any(clause["met"] for clause in simpler) or _all_met(curve))
    underfit = low_auc["met"] and any(map(_all_met, richer))
    clauses = [large_gap, *simpler, *curve, low_auc, *(clause for three in richer for clause in three)]
    return {"method": method.name, "result": RESULTS[overfit, underfit], "clauses": clauses}


def _curve_clauses(points: list[Json], quorum: int, protocol: Protocol) -> list[Json]:
    per_fold, assessed = len(protocol.ablation.curve_fractions), [point["assessment"] for point in points]
    ends = zip(assessed[::per_fold], assessed[per_fold - 1 :: per_fold], strict=True)
    paired = [(first, last) for first, last in ends if is_eligible(first) and is_eligible(last)]
    reduction = mean(first["auc_gap"] - last["auc_gap"] for first, last in paired)
    gain = mean(last["test"]["auc"] - first["test"]["auc"] for first, last in paired)
    return [
        _clause("paired_curve_folds", len(paired), quorum),
        _clause("curve_gap_reduction", reduction, protocol.diagnosis.curve_gap_reduction),
        _clause("curve_held_out_gain", gain, protocol.diagnosis.held_out_gain),
    ]


def _clause(
    name: str,
    value: Fraction | int | None,
    limit: float,
    probe: str | None = None,
    holds: Callable[[Fraction, Fraction], bool] = operator.ge,
) -> Json:
    number = None if value is None else Fraction(value)
    met = number is not None and holds(number, exact(limit))
    return {"clause": name, "probe": probe, "value": number, "limit": exact(limit), "met": met}


def _all_met(clauses: list[Json]) -> bool:
    return all(clause["met"] for clause in clauses)
