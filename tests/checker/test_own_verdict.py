"""The verdict of format 2 and its cautions (U14 to U19), against answers worked out by hand."""

import hashlib
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from checker.fits import STUDY
from viewrank_check.readout.cautions import is_near_chance, leak
from viewrank_check.readout.intervals import SignFlips, subsets_holding
from viewrank_check.readout.reviews import rows_by, select
from viewrank_check.readout.tallies import Tally, difference, positives
from viewrank_check.readout.verdict import adequacy, lead, reason

LEVEL, TENTH = Fraction(95, 100), Fraction(1, 10)


def block(number, positives, **recovered):
    return Tally(number, 100, positives, 5, recovered)


def test_ties_within_a_fold_go_by_precedence_and_not_by_row():
    scores, fold = np.array([[1.0], [1], [1], [0], [0], [5]]), np.array([0, 0, 0, 1, 1, 1])
    selected = select(scores, fold, np.array([4, 2, 3, 1, 0, 5]), np.ones(6, bool), Fraction(1, 2))
    assert np.flatnonzero(selected).tolist() == [1, 2, 4, 5]


def test_rows_by_number():
    assert [(n, rows.tolist()) for n, rows in rows_by(np.array([9, 2, 9])).items()] == [(2, [1]), (9, [0, 2])]
    assert rows_by(np.array([], int)) == {}


def test_a_blocks_bits_count_from_the_top_of_the_first_byte():
    digest = int.from_bytes(hashlib.shake_256(b"20261012:47").digest(250), "big")
    assert subsets_holding(47, 20261012, 1999).tolist() == [bit == "1" for bit in f"{digest:02000b}"[:1999]]


@pytest.mark.parametrize(("draws", "k"), [(1999, 50), (1998, 49), (1000, 25)])
@pytest.mark.parametrize("blocks", [5, 12])
def test_the_limits_are_the_kth_gains_from_each_end(blocks, draws, k):
    counts = np.random.default_rng(blocks).integers(0, 40, (blocks, 2)).tolist()
    tiles = [block(7 * at, 40 + at, new=new, old=old) for at, (new, old) in enumerate(counts)]
    tiles.append(block(1, 0, new=0, old=0))
    bits = {tile.number: subsets_holding(tile.number, 3, draws) for tile in tiles}
    subsets = [[tile for tile in tiles if bits[tile.number][draw]] for draw in range(draws)]
    gains = [difference(subset, "new", "old") if positives(subset) else None for subset in subsets]
    lower = sorted(-1 if gain is None else gain for gain in gains)[k - 1]
    upper = sorted((1 if gain is None else gain for gain in gains), reverse=True)[k - 1]
    flips, empty = SignFlips(tiles, draws, 3, LEVEL), gains.count(None)
    assert flips.interval("new", ["old"]) == [lower, upper]
    assert flips.record() == {"seed": 3, "draws": draws, "retained": draws - empty, "discarded": empty}


@pytest.mark.parametrize(("blocks", "interval"), [(4, [-1, 1]), (7, [Fraction(1, 2)] * 2)])
def test_a_lead_in_every_block_counts_only_if_there_are_enough_blocks(blocks, interval):
    flips = SignFlips([block(number, 4, new=3, old=1) for number in range(blocks)], 1999, 1, LEVEL)
    expected = {"baseline": "old", "gain": Fraction(1, 2), "interval": interval, "met": blocks == 7}
    assert lead(flips, "new", "old", Fraction(1, 2)) == expected
    assert not lead(flips, "new", "old", Fraction(501, 1000))["met"]


def test_each_limit_is_the_least_over_the_baselines():
    flips = SignFlips([block(n, 4, new=2, steady=2, wild=4 * (n % 2)) for n in range(12)], 1999, 1, LEVEL)
    lower, upper = flips.interval("new", ["wild"])
    assert lower < 0 < upper
    assert flips.interval("new", ["steady", "wild"]) == [lower, 0]


@pytest.mark.parametrize("tiles", [[], [block(3, 0, new=0, old=0)]])
def test_without_a_positive_there_is_no_gain_and_no_interval(tiles):
    flips = SignFlips(tiles, 1000, 1, LEVEL)
    assert lead(flips, "new", "old", TENTH) == {"baseline": "old", "gain": None, "interval": None, "met": False}
    assert flips.record()["discarded"] == 1000
    assert not is_near_chance(tiles, {"old": None}, STUDY.own.cautions)


@pytest.mark.parametrize("short", [0, 1])
def test_adequacy_counts_blocks_with_a_positive_and_shared_features_of_labelled_rows(short):
    study = STUDY.with_features({"optical": ["g", "r"], "radio": ["flux"], "embedding": ["own"]}, [])
    features = np.full((8, 4), np.nan)
    features[:, 3], features[7, 0], features[6, 2] = 1, 1, np.nan if short else 1
    labels = np.array([1 - short, 1, 1, 1, 1, 1, 0, -1])
    cohort = SimpleNamespace(labels=labels, features=features, splits=SimpleNamespace(tile=np.arange(8)))
    checks = adequacy(cohort, SimpleNamespace(scored=np.ones(8, bool), invalid={}), 0, study)
    assert checks[2:4] == [
        {"check": "positive_tiles", "value": 6 - short, "limit": 6, "met": not short},
        {"check": "observed_features", "value": 1 - short, "limit": 1, "met": not short},
    ]


@pytest.mark.parametrize(
    ("verdict", "gain", "reaches_gate", "expected"),
    [
        ("no_gain_demonstrated", -TENTH, False, "behind"),
        ("no_gain_demonstrated", 0, False, "out_of_reach"),
        ("no_gain_demonstrated", 0, True, "too_close"),
        ("insufficient_evidence", -TENTH, False, None),
        ("supported", TENTH, True, None),
    ],
)
def test_the_reason(verdict, gain, reaches_gate, expected):
    assert reason(verdict, gain, reaches_gate) == expected


@pytest.mark.parametrize(
    ("found", "auc", "near"),
    [(0, "9/10", True), (12, "9/10", True), (13, "9/10", False), (13, "3/5", False), (13, "599/1000", True)],
)
def test_near_chance(found, auc, near):
    # Chance recovers 8 with a variance of 4, so two deviations reach 12.
    folds = [Tally(0, 100, 50, 10, {"a": 0, "b": found // 2}), Tally(1, 60, 30, 6, {"a": 0, "b": found - found // 2})]
    assert is_near_chance(folds, {"a": None, "b": Fraction(auc)}, STUDY.own.cautions) == near


def leak_of(positive, negative):
    labels = np.repeat([1, 0], [len(positive), len(negative)])
    return leak(np.array(positive + negative, float), labels, STUDY.protocol.gates, Fraction(999, 1000))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_leak_by_value_on_both_sides_of_the_limit(sign):
    positive = [sign * value for value in [1, *[3] * 9]]
    one_wrong, one_and_a_tie = ([sign * value for value in [2, last, *[0] * 98]] for last in (0, 1))
    assert leak_of(positive, one_wrong) == {"by": "value", "auc": Fraction(500 + sign * 499, 1000)}
    assert leak_of(positive, one_and_a_tie) is None


def test_a_leak_needs_enough_labels_and_may_be_by_presence():
    assert leak_of([1] * 5, [0] * 20) == {"by": "value", "auc": 1}
    assert leak_of([1] * 4 + [np.nan], [0] * 20) is None
    assert leak_of([1] * 5, [np.nan] * 20) == {"by": "presence", "auc": 1}
    assert leak_of([np.nan] * 5, [1] * 20) == {"by": "presence", "auc": 0}
    assert leak_of([1] * 5, [np.nan] * 19) is None
