"""The clauses that decide the verdict (C1 to C3, C12 to C17, B2), against answers worked out by hand."""

from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from viewrank_check.readout.intervals import Bootstrap, in_order
from viewrank_check.readout.metrics import discrimination
from viewrank_check.readout.reviews import Reviews, select
from viewrank_check.readout.tallies import Tally, endpoint
from viewrank_check.readout.verdict import adequacy, attainable, decide
from viewrank_check.rebuild.splits import clear_of_published_buffers, first_linked_row, make_splits, tiles_of
from viewrank_check.spec.protocol import Gates
from viewrank_check.spec.study import load_study

PROTOCOL = load_study(None).protocol
TILES = [
    Tally(number=0, rows=9, positives=3, reviews=2, recovered={"new": 2, "old": 0, "plain": 1}),
    Tally(number=4, rows=9, positives=2, reviews=3, recovered={"new": 1, "old": 2, "plain": 0}),
    Tally(number=7, rows=9, positives=0, reviews=1, recovered={"new": 0, "old": 0, "plain": 0}),
]


def test_a_tiles_bound_is_the_decimal_rounded_once():
    longitude = np.array([0, np.nextafter(0.3, 0), 0.3, np.nextafter(360, 0)])  # in doubles, 3 * 0.1 > 0.3
    assert tiles_of(longitude, 0.1).tolist() == [0, 2, 3, 3599]


def test_buffers_are_closed_and_wrap():
    splits = make_splits(np.array([11.0, 11.001, 1.0, 9.0, 8.999, 359.0]), [], PROTOCOL.splits)
    assert splits.tile.tolist() == [1, 1, 0, 0, 0, 35]
    assert splits.trains[:, 0].tolist() == [False, True, False, False, False, False]
    assert splits.trains[:, 1].tolist() == [False, False, True, False, True, True]
    quarters = type(PROTOCOL.splits)(tile_width_deg=90, folds=4, buffer_deg=1)
    assert make_splits(np.array([358.999, 359.0]), [], quarters).trains[:, 0].tolist() == [True, False]


def test_groups_join_through_different_links():
    links = [(np.array([3, 4]), np.array([7, 7])), (np.array([1, 2, 4]), np.array([0, 5, 0]))]
    assert first_linked_row(5, links).tolist() == [0, 1, 2, 1, 1]


def test_the_published_buffer_repeats_every_50_degrees_and_ignores_the_circle():
    clear = clear_of_published_buffers(np.array([48.999, 49, 61, 61.001, 0.5]), PROTOCOL.splits, 50)
    assert clear[:, 0].tolist() == [True, False, False, True, False]
    assert clear[:, 4].tolist() == [False, False, True, True, False]


def test_a_row_takes_its_groups_fold_but_keeps_its_tile():
    splits = make_splits(np.array([5.0, 25.0]), [(np.array([0, 1]), np.array([9, 9]))], PROTOCOL.splits)
    assert (splits.tile.tolist(), splits.fold.tolist()) == ([0, 2], [0, 0])
    assert splits.trains[1].tolist() == [False, True, False, True, True]


def test_each_tile_reviews_its_own_highest_eligible_scores():
    scores, tile = np.array([[9.0, 9], [1, 3], [2, 2], [-5, 0.0], [-4, -0.0]]), np.array([0, 0, 0, 1, 1])
    selected = select(scores, tile, np.arange(5), np.arange(5) > 0, Fraction(1, 2))
    assert [np.flatnonzero(column).tolist() for column in selected.T] == [[2, 4], [1, 3]]


def test_only_scored_and_labelled_rows_are_tallied():
    tile, labels, scored = np.array([5, 5, 5, 2, 3]), np.array([1, 1, 0, -1, 1]), np.arange(5) < 4
    chosen = np.array([[True], [False], [True], [False], [False]])
    reviews = Reviews([SimpleNamespace(name="new")], tile, tile, labels, scored, chosen, chosen)
    assert reviews.tallies(tile) == [Tally(number=5, rows=3, positives=2, reviews=2, recovered={"new": 1})]


@pytest.mark.parametrize(("rows", "chosen"), [(20, [0]), (21, [0, 1]), (60, [0, 1, 2])])
def test_reviews_round_up_exactly_and_ties_go_to_the_earlier_row(rows, chosen):
    selected = select(
        np.zeros((rows, 1)), np.zeros(rows, dtype=int), np.arange(rows), np.ones(rows, dtype=bool), Fraction(1, 20)
    )
    assert np.flatnonzero(selected).tolist() == chosen


def test_tied_metrics():
    metrics = discrimination(np.array([1, 1, 0, 0]), np.array([3.0, 2, 2, 1]))
    assert (metrics["auc"], metrics["ap"]) == (Fraction(7, 8), pytest.approx(5 / 6))
    assert discrimination(np.array([1, 1]), np.array([1.0, 2]))["auc"] is None


@pytest.mark.parametrize(
    ("endpoint", "lower", "adequate", "verdict"),
    [
        ("1/10", "1/100", True, "supported"),
        ("1/10", "0", True, "no_gain_demonstrated"),
        ("99/1000", "1/100", True, "no_gain_demonstrated"),
        ("1/2", "1/4", False, "insufficient_evidence"),
    ],
)
def test_the_gate(endpoint, lower, adequate, verdict):
    assert decide(Fraction(endpoint), [Fraction(lower), 1], [{"met": adequate}], Fraction(1, 10))["verdict"] == verdict


@pytest.mark.parametrize("seed", range(10))
def test_metrics_agree_with_a_table_of_every_pair(seed):
    generator = np.random.default_rng(seed)
    labels, scores = generator.permutation(30) % 3 // 2, generator.integers(-4, 4, 30).astype(float)
    positives, negatives = scores[labels == 1].tolist(), scores[labels == 0].tolist()
    halves = [2 * (one > other) + (one == other) for one in positives for other in negatives]
    precisions = [labels[scores >= score].mean() for score in positives]
    metrics = discrimination(labels, scores)
    assert metrics["auc"] == Fraction(sum(halves), 2 * len(halves))
    assert metrics["ap"] == pytest.approx(np.mean(precisions), abs=1e-12)


def test_metrics_of_160000_labels():
    metrics = discrimination(np.arange(160_000) % 2, np.arange(160_000.0))
    assert metrics["auc"] == Fraction(80_001, 160_000)  # the i-th positive is above i negatives


def test_the_endpoint_is_against_the_best_baseline_of_each_draw():
    gain = partial(endpoint, candidate="new", baselines=["old", "plain"])
    assert [gain(TILES), gain(TILES[:1]), gain(TILES[1:])] == [Fraction(1, 5), Fraction(1, 3), Fraction(-1, 2)]


def test_the_interval_discards_draws_without_a_positive_and_interpolates_in_fractions():
    resamples = Bootstrap(TILES, np.array([[0, 0, 1], [2, 2, 2], [1, 2, 2]]), 7, Fraction(95, 100))
    low, high = Fraction(-1, 2), Fraction(3, 8)
    interval = resamples.interval("new", ["old"])
    assert interval == [low + (high - low) / 40, high - (high - low) / 40]
    assert resamples.record() == {"seed": 7, "draws": 3, "retained": 2, "discarded": 1}


@pytest.mark.parametrize("least", [1, 10**20])  # no double tells the second's neighbours apart
def test_ratios_sort_as_their_fractions_do(least):
    sizes = range(least, least + 25)
    ratios = [(sign * top, bottom) for sign in (1, -1) for top in (0, *sizes) for bottom in sizes]
    assert in_order(ratios) == sorted(ratios, key=lambda ratio: Fraction(*ratio))


def test_a_draws_endpoint_is_against_its_own_best_baseline():
    for draw in ([0, 0, 0], [0, 1, 2], [1, 1, 2], [0, 1, 1]):
        expected = endpoint([TILES[index] for index in draw], "new", ["old", "plain"])
        resamples = Bootstrap(TILES, np.array([draw]), 7, Fraction(95, 100))
        assert resamples.interval("new", ["old", "plain"]) == [expected, expected]


def test_there_is_no_interval_without_a_retained_draw():
    resamples = Bootstrap([], np.empty((5, 0), dtype=int), 7, Fraction(95, 100))
    assert resamples.interval("new", ["old"]) is None


def test_the_attainable_endpoint():
    best = {"recovered": 4, "endpoint": Fraction(2, 5), "reaches_gate": True}
    assert attainable(TILES, ["old", "plain"], Fraction(2, 5)) == best
    assert not attainable(TILES, ["old", "plain"], Fraction(401, 1000))["reaches_gate"]
    assert attainable(TILES[2:], ["old"], Fraction(0)) == {"recovered": 0, "endpoint": None, "reaches_gate": None}


@pytest.mark.parametrize("short", [0, 1])
def test_adequacy_on_both_sides_of_each_limit(short):
    splits, held_out = SimpleNamespace(tile=np.array([0, 0, 1, 2])), {0: [], 1: [2]}
    cohort = SimpleNamespace(labels=np.array([1, 0, 0, -1]), splits=splits, held_out=held_out.get)
    fitted = SimpleNamespace(scored=np.array([True, True, not short, False]), invalid=range(1 + short))
    gates = Gates(0.1, 1 + short, 2 + short, 2 + short, 9 + short, 1, 1)
    checks = adequacy(cohort, fitted, 9, SimpleNamespace(format=1, protocol=SimpleNamespace(gates=gates)))
    assert [check["value"] for check in checks] == [1, 2, 2, 9, short, short]
    assert [check["met"] for check in checks] == [not short] * 6
