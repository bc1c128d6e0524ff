import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from synthetic import FROZEN
from viewrank.spec.protocol import SplitRule
from viewrank.study.splits import make_splits, on_circle


def in_strips(*rule):
    return replace(FROZEN, splits=SplitRule(*rule))


def trains(longitude, fold, folds):
    return bool(make_splits({"glon": np.array([longitude])}, [], in_strips(10, folds, 1)).train[fold, 0])


@pytest.mark.parametrize(
    ("folds", "fold", "inside", "outside"),
    [
        (5, 1, 9.0, 8.9999),
        (5, 1, 21.0, 21.0001),
        (3, 0, 359.0, 358.9999),
        (3, 2, 1.0, 1.0001),
        (10, 0, 359.0, 358.9999),
        (10, 5, 1.0, 1.0001),
    ],
)
def test_both_sides_of_the_buffer_and_across_zero(folds, fold, inside, outside):
    assert (trains(inside, fold, folds), trains(outside, fold, folds)) == (False, True)


def test_the_buffer_is_on_the_circle_not_on_a_50_degree_period():
    assert trains(359.5, 1, 5)
    assert trains(0.5, 4, 5)


def test_tile_edges_are_the_decimals_as_written():
    longitude = on_circle(np.array([0.3, 0.29999999, 360.0, -0.05, -1e-20]))
    assert make_splits({"glon": longitude}, [], in_strips(0.1, 5, 0)).tile.tolist() == [3, 2, 0, 3599, 0]


def test_a_group_takes_its_first_rows_fold_and_each_row_keeps_its_tile():
    splits = make_splits(
        {"glon": np.array([5.0, 25.0, 25.0])}, [(np.array([0, 1]), np.array([0, 0]))], in_strips(10, 5, 1)
    )
    assert (splits.tile.tolist(), splits.fold.tolist()) == ([0, 2, 2], [0, 0, 2])
    assert splits.train[:, 1].tolist() == [False, True, False, True, True]  # nor does it train its own tile's fold


@given(st.integers(2, 12), st.sampled_from([5, 10, 24]), st.integers(0, 9))
def test_no_training_row_is_near_a_held_out_row(folds, width, buffer):
    longitude = np.random.default_rng(folds).uniform(0, 360, 400)
    splits = make_splits({"glon": longitude}, [], in_strips(width, folds, buffer))
    apart = np.abs((longitude[:, None] - longitude + 180) % 360 - 180)
    for fold, train in enumerate(splits.train):
        assert (apart[np.ix_(train, splits.fold == fold)] > buffer).all()
