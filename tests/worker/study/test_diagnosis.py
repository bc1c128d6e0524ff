from fractions import Fraction

import pytest
from msgspec.structs import replace

from synthetic import FROZEN
from viewrank.spec.protocol import SplitRule
from viewrank.study.diagnosis import diagnose
from viewrank.study.metrics import Fit, Metrics

INVALID = Fit(Metrics(0, 0), Metrics(0, 0))


def fit(train, test):
    """AUCs in thousandths."""
    return Fit(*(Metrics(9, 30, Fraction(auc, 1000), Fraction(1, 2)) for auc in (train, test)))


def result(own, half=None, method="embedding", protocol=FROZEN, **others):
    fits = {method.name: own for method in protocol.methods} | {name: [fit(*aucs)] * 5 for name, aucs in others.items()}
    curves = list(zip(half or own, own, strict=True))
    return diagnose(method, fits, curves, protocol).result


OVERFIT, UNDERFIT, NEITHER = "consistent_with_overfit", "consistent_with_underfit", "inconclusive"


@pytest.mark.parametrize(
    ("own", "ridge10", "expected"),
    [
        ([fit(900, 800)] * 5, (900, 820), OVERFIT),
        ([fit(900, 800)] * 5, (900, 819), NEITHER),
        ([fit(899, 800)] * 5, (900, 850), NEITHER),
        ([fit(900, 800)] * 4 + [fit(800, 800)], (900, 850), OVERFIT),
        ([fit(900, 800)] * 3 + [fit(800, 800)] * 2, (900, 850), NEITHER),
        ([fit(900, 800)] * 3 + [INVALID] * 2, (900, 850), NEITHER),
    ],
)
def test_overfit_by_the_ridge(own, ridge10, expected):
    assert result(own, ridge10=ridge10) == expected


@pytest.mark.parametrize("method", ["embedding", "nonlinear"])
@pytest.mark.parametrize(
    ("half", "expected"),
    [
        ([fit(910, 780)] * 5, OVERFIT),
        ([fit(909, 780)] * 5, NEITHER),
        ([fit(950, 781)] * 5, NEITHER),
        ([fit(910, 780)] * 4 + [INVALID], OVERFIT),
        ([fit(910, 780)] * 3 + [INVALID] * 2, NEITHER),
    ],
)
def test_overfit_by_the_label_curve(half, expected, method):
    assert result([fit(900, 800)] * 5, half, method) == expected


@pytest.mark.parametrize("probe", ["rank12", "ridge01"])
@pytest.mark.parametrize(
    ("own", "richer", "expected"),
    [
        ((700, 700), (780, 750), UNDERFIT),
        ((701, 700), (780, 760), NEITHER),
        ((700, 701), (780, 760), NEITHER),
        ((700, 700), (781, 750), NEITHER),
        ((700, 700), (750, 749), NEITHER),
        ((700, 700), (749, 750), NEITHER),
    ],
)
def test_underfit(own, richer, expected, probe):
    assert result([fit(*own)] * 5, **{probe: richer}) == expected


def test_both_at_once_is_mixed():
    assert result([fit(700, 600)] * 5, ridge10=(700, 650), rank12=(760, 660)) == "mixed"


def test_the_ridge_and_rank_clauses_are_the_embeddings_alone():
    assert result([fit(700, 600)] * 5, method="nonlinear", ridge10=(700, 650), rank12=(760, 660)) == NEITHER


@pytest.mark.parametrize(
    ("folds", "wide", "expected"), [(3, 2, NEITHER), (3, 3, OVERFIT), (10, 7, NEITHER), (10, 8, OVERFIT)]
)
def test_the_quorum_is_four_fifths_rounded_up(folds, wide, expected):
    own = [fit(900, 800)] * wide + [fit(800, 800)] * (folds - wide)
    assert result(own, protocol=replace(FROZEN, splits=SplitRule(10, folds, 1)), ridge10=(900, 850)) == expected
