"""The check of boosted trees (U13), against trees grown by trying every split, and trees that are wrong in one way."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from checker.fits import STUDY, confirm, references_of, with_rules
from viewrank_check.models.trees import BinnedColumn, Round, Tree, TreeRanker, thresholds_of

SMALL = with_rules(STUDY, "trees", rounds=4, depth=3, bins=8)
RULES = SMALL.own.trees
NAN, INFINITY = np.nan, np.inf


def simulate(seed, rows=260):
    """Columns that are smooth, gappy, of few values, telling by their gaps alone, constant and empty."""
    generator = np.random.default_rng(seed)
    design = generator.normal(size=(rows, 6))
    labels = (design[:, :4] @ [1, 1.2, 1, 1.5] > 1).astype(np.int8)
    design[generator.random(rows) < 0.3, 1] = NAN
    design[:, 2] = design[:, 2].round()
    design[:, 3] = np.where(design[:, 3] > 0.5, NAN, 1)
    design[:, 4:] = 7, NAN
    return design, labels


ROWS, ALL_LABELS = simulate(2)
DESIGN, OTHERS, LABELS = ROWS[:200], ROWS[200:], ALL_LABELS[:200]


def permitted_splits(design, rows, g, h, rules):
    """Each as the children's worth, the column, threshold and side for missing values, and the children's rows."""
    for column, missing_left in product(range(design.shape[1]), (False, True)):
        for threshold in thresholds_of(design[:, column], rules.bins):
            values = design[rows, column]
            left = np.where(np.isnan(values), missing_left, values <= threshold)
            children = rows[left], rows[~left]
            if all(len(c) >= rules.min_leaf_rows and h[c].sum() >= rules.min_leaf_curvature for c in children):
                worth = sum(g[c].sum() ** 2 / (h[c].sum() + rules.penalty) for c in children)
                yield worth, (column, threshold, missing_left), children


def grow(design=DESIGN, labels=LABELS, rules=RULES, balanced=True):
    """U13 as it is written: the saved arrays, and the references' scores."""
    shape = RULES.rounds, 2 ** (RULES.depth + 1) - 1
    feature, threshold = np.full(shape, -2, np.int32), np.zeros(shape)
    missing_left, value, scores = np.zeros(shape, bool), np.zeros(shape), np.zeros(len(design))
    weights = len(labels) / (2 * np.bincount(labels)[labels]) if balanced else 1
    for tree in range(RULES.rounds):
        p = 1 / (1 + np.exp(-scores))
        g, h = weights * (p - labels), weights * p * (1 - p)
        waiting = [(0, 0, np.arange(len(design)))]
        while waiting:
            node, depth, rows = waiting.pop()
            own = g[rows].sum() ** 2 / (h[rows].sum() + rules.penalty) if node else 0
            splits = permitted_splits(design, rows, g, h, rules) if depth < rules.depth and tree < rules.rounds else ()
            worth, split, children = max(splits, key=lambda split: split[0], default=(0, None, None))
            if worth > own:
                feature[tree, node], threshold[tree, node], missing_left[tree, node] = split
                waiting += [(2 * node + side, depth + 1, child) for side, child in enumerate(children, 1)]
            else:
                feature[tree, node] = -1
                value[tree, node] = -rules.rate * g[rows].sum() / (h[rows].sum() + rules.penalty) if node else 0
                scores[rows] += value[tree, node]
    return {"feature": feature, "threshold": threshold, "missing_left": missing_left, "value": value}, scores


@cache
def _honest():
    return grow()[0]


@pytest.fixture
def arrays():
    return {name: values.copy() for name, values in _honest().items()}


def messages(folder, arrays, design=DESIGN, labels=LABELS, study=SMALL):
    findings, _ = confirm(TreeRanker(references_of(design), 1, study), folder, labels, design[:0], arrays)
    assert {finding.code for finding in findings} <= {"trees"}
    return " | ".join(finding.message for finding in findings)


def rules_with(**changes):
    return with_rules(SMALL, "trees", **changes).own.trees


@pytest.mark.parametrize(
    ("values", "bins", "thresholds"),
    [
        ([3, NAN, 1, 1, 2], 3, [1.5, 2.5]),
        ([0, 1, 2, 3], 3, [1.5, 2.5]),  # one more distinct value than bins: the cuts are v(1) and v(2)
        (range(10), 4, [2.5, 5.5, 7.5]),
        ([0, 0, 0, 0, 0, 0, 2, 4, 6], 3, [1, 3]),
        ([0, 1, 2, 9, 9, 9, 9, 9, 9], 3, []),  # the greatest value is never a cut
        ([1e308, 1.5e308], 3, [1.25e308]),
        ([5, 5], 3, []),
        ([NAN], 3, []),
    ],
)
def test_thresholds(values, bins, thresholds):
    assert thresholds_of(np.array(values, float), bins).tolist() == [*thresholds, INFINITY]


def test_255_bins_and_the_missing_values_stay_apart():
    column = BinnedColumn(np.append(np.arange(255.0), NAN), 255)
    assert column.bin_of.tolist() == list(range(256))


def test_walking():
    tree = Tree(
        feature=np.array([0, 1, -1, -1, -1, -2, -2]),
        threshold=np.array([2, INFINITY, 0, 0, 0, 0, 0]),
        missing_left=np.arange(7) == 0,
        value=np.zeros(7),
    )
    design = np.array([[2, 9], [np.nextafter(2, 3), 9], [NAN, 1e308], [0, NAN]])
    assert tree.leaf_of(design).tolist() == [3, 2, 3, 4]


def stump(threshold, left, right):
    return {
        "feature": np.array([[0, -1, -1]], np.int32),
        "threshold": np.array([[threshold, 0.0, 0]]),
        "missing_left": np.zeros((1, 3), bool),
        "value": np.array([[0.0, left, right]]),
    }


def test_a_stump_worked_out_by_hand(tmp_path):
    # Each class weighs 20 in all, so at p = 1/2 it has G = +-10 and H = 5, and its leaf is -0.1 G / 15.
    design, labels = np.arange(40.0)[:, None], (np.arange(40) >= 30).astype(np.int8)
    study = with_rules(STUDY, "trees", rounds=1, depth=1)
    assert messages(tmp_path, stump(29.5, -1 / 15, 1 / 15), design, labels, study) == ""
    assert "thresholds" in messages(tmp_path, stump(29.6, -1 / 15, 1 / 15), design, labels, study)
    assert "enough references" in messages(tmp_path, stump(30.5, -1 / 15, 1 / 15), design, labels, study)


@pytest.mark.parametrize(
    ("excess", "permitted", "open_to_it"),
    [(-2e-5, False, False), (-5e-6, True, False), (5e-6, True, False), (2e-5, True, True)],
)
def test_a_curvature_near_the_least_counts_either_way(excess, permitted, open_to_it):
    design, tree = np.arange(20.0)[:, None], Tree(*(values[0] for values in stump(9.5, 0, 0).values()))
    h = np.full(20, RULES.min_leaf_curvature * (1 + excess) / 10)
    boosted = Round(tree, tree.leaf_of(design), np.sign(design[:, 0] - 9.5), h, RULES)
    assert boosted.is_permitted()[0] == permitted
    assert (boosted.best_worths([BinnedColumn(design[:, 0], 255)])[0] > 0) == open_to_it


@pytest.mark.parametrize(("excess", "passes"), [(0.99e-5, True), (1.01e-5, False)])
def test_both_sides_of_the_tolerance_on_a_gain(excess, passes):
    # Two columns each split 20 rows into tens, with G = +-1 for the saved split, and a little more for the other.
    design = np.column_stack([np.arange(20) // 10, np.arange(20) % 2]).astype(float)
    best = (2 / 11 + excess) / (1 - excess)
    g = (design[:, 0] - 0.5) / 5 + (design[:, 1] - 0.5) / 5 * np.sqrt(best * 11 / 2)
    tree = Tree(*(values[0] for values in stump(0.5, 0, 0).values()))
    boosted = Round(tree, tree.leaf_of(design), g, np.full(20, 0.1), RULES)
    shortfalls = boosted.shortfalls([BinnedColumn(values, 255) for values in design.T])
    assert shortfalls == pytest.approx([excess, 0, 0], rel=1e-6)
    assert (shortfalls[0] <= STUDY.tolerances.split_gain) == passes


@pytest.mark.parametrize("seed", range(4))
def test_trees_grown_by_trying_every_split_are_confirmed(tmp_path, seed):
    design, labels = simulate(seed, 150)
    arrays, expected = grow(design, labels)
    findings, scores = confirm(TreeRanker(references_of(design), 1, SMALL), tmp_path, labels, design[::-1], arrays)
    assert findings == []
    assert scores.replayed == pytest.approx(np.append(expected, expected[::-1]), abs=1e-15)


def test_the_honest_trees_use_every_kind_of_split(tmp_path, arrays):
    assert messages(tmp_path, arrays) == ""
    assert arrays["missing_left"].any()
    assert np.isinf(arrays["threshold"]).any()
    assert (arrays["feature"][:, 1:7] == -1).any()  # a leaf above the last level


def test_with_no_permitted_split_every_tree_is_a_leaf_of_zero(tmp_path):
    arrays, scores = grow(DESIGN[:19], LABELS[:19])
    assert not scores.any()
    assert messages(tmp_path, arrays, DESIGN[:19], LABELS[:19]) == ""
    arrays["value"][-1, 0] = 1e-5
    assert "leaf's value" in messages(tmp_path, arrays, DESIGN[:19], LABELS[:19])


WRONG = {
    "fewer rounds, then empty trees": ({"rules": rules_with(rounds=3)}, "in tree 3 of m, the gain passed over"),
    "a dropped column": ({"design": np.where(np.arange(6) == 2, NAN, DESIGN)}, "gain passed over"),
    "shuffled labels": ({"labels": np.random.default_rng(0).permutation(LABELS)}, "gain passed over"),
    "one wrong label": ({"labels": np.append(LABELS[:-1], 1 - LABELS[-1])}, "leaf's value"),
    "held-out rows in training": ({"design": ROWS, "labels": ALL_LABELS}, "leaf's value"),
    "one held-out row in training": ({"design": ROWS[:201], "labels": ALL_LABELS[:201]}, "leaf's value"),
    "gaps filled with zeros": ({"design": np.nan_to_num(DESIGN)}, "thresholds"),
    "no class weights": ({"balanced": False}, "leaf's value"),
    "less depth": ({"rules": rules_with(depth=2)}, "gain passed over"),
    "another rate": ({"rules": rules_with(rate=0.1001)}, "leaf's value"),
    "another penalty": ({"rules": rules_with(penalty=10.01)}, "leaf's value"),
    "other bins": ({"rules": rules_with(bins=7)}, "thresholds"),
    "smaller leaves": ({"rules": rules_with(min_leaf_rows=2)}, "enough references"),
    "larger leaves": ({"rules": rules_with(min_leaf_rows=25)}, "gain passed over"),
}


@pytest.mark.parametrize("fault", WRONG)
def test_trees_grown_in_another_way_are_a_finding(tmp_path, fault):
    changes, words = WRONG[fault]
    assert words in messages(tmp_path, grow(**changes)[0])


def test_fewer_rounds_are_a_finding(tmp_path, arrays):
    assert "wrong shape" in messages(tmp_path, {name: values[:-1] for name, values in arrays.items()})


@pytest.mark.parametrize(("nudge", "caught"), [(0.9e-6, False), (1.1e-6, True), (1e308, True)])
@pytest.mark.parametrize("tree", [0, -1])
def test_a_nudged_leaf(tmp_path, arrays, tree, nudge, caught):
    arrays["value"][tree, np.argmax(arrays["feature"][tree] == -1)] += nudge
    assert ("leaf's value" in messages(tmp_path, arrays)) == caught


def test_a_split_that_loses_is_a_finding_even_if_it_is_the_best(tmp_path):
    design, labels = np.arange(40.0)[:, None], (np.arange(40) >= 20).astype(np.int8)
    arrays = {  # the right child of the root is pure, and is split again
        "feature": np.array([[0, -1, 0, -2, -2, -1, -1]], np.int32),
        "threshold": np.array([[19.5, 0, 29.5, 0, 0, 0, 0]]),
        "missing_left": np.zeros((1, 7), bool),
        "value": np.array([[0, -1 / 15, 0, 0, 0, 0.04, 0.04]]),
    }
    found = messages(tmp_path, arrays, design, labels, with_rules(STUDY, "trees", rounds=1, depth=2))
    assert found == "in tree 0 of m, the gain passed over differs in 1 of 7 values, first at [2]"


def test_the_side_for_missing_values_is_free_only_where_there_are_none(tmp_path, arrays):
    arrays["missing_left"] ^= np.isin(arrays["feature"], [0, 2])
    assert messages(tmp_path, arrays) == ""
    arrays["missing_left"] ^= arrays["feature"] == 1
    assert "gain passed over" in messages(tmp_path, arrays)


@pytest.mark.parametrize(
    ("array", "kind", "entry", "words"),
    [
        ("feature", "split", 6, "whole trees"),
        ("feature", "split", -1, "whole trees"),
        ("feature", "leaf", -2, "whole trees"),
        ("feature", "last leaf", 0, "whole trees"),
        ("feature", "unreached", -1, "whole trees"),
        ("feature", "unreached", -3, "whole trees"),
        ("threshold", "split", -INFINITY, "thresholds"),
        ("threshold", "leaf", INFINITY, "unused entry"),
        ("missing_left", "unreached", True, "unused entry"),
        ("value", "split", 1e-300, "unused entry"),
    ],
)
def test_the_layout_of_the_arrays(tmp_path, arrays, array, kind, entry, words):
    feature, last = arrays["feature"], np.arange(15) >= 7
    nodes = {
        "split": feature >= 0,
        "leaf": feature == -1,
        "last leaf": (feature == -1) & last,
        "unreached": feature == -2,
    }
    arrays[array].flat[np.flatnonzero(nodes[kind])[0]] = entry
    assert words in messages(tmp_path, arrays)
