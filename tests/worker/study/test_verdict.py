from fractions import Fraction

import numpy as np
import pytest

from synthetic import FROZEN
from viewrank.study.intervals import TileBootstrap
from viewrank.study.reviews import Tally
from viewrank.study.verdict import Support, judge

ADEQUATE = {
    "positives": 20,
    "negatives": 200,
    "labelled_tiles": 4,
    "unscored_labelled": 0,
    "invalid_populated_folds": 0,
}


def judged(embedding, linear, nonlinear, per_tile=(5, 5, 5, 5), reviews=None, draws=None, **support):
    recovered = {"embedding": embedding, "linear": linear, "nonlinear": nonlinear}
    tally = Tally(
        np.arange(len(per_tile)),
        np.array(per_tile),
        {k: np.array(v) for k, v in recovered.items()},
        perfect=int(np.minimum(reviews or per_tile, per_tile).sum()),
    )
    resampling = draws or TileBootstrap(np.arange(len(per_tile)), FROZEN.seeds.comparison, FROZEN.bootstrap)
    return judge(tally, Support(**ADEQUATE | support), resampling, FROZEN)


CLEAR_GAIN = [3, 3, 3, 3], [1, 1, 1, 1], [2, 2, 2, 2]


def test_the_endpoint_is_the_lesser_gain():
    judgement = judged(*CLEAR_GAIN)
    assert judgement.differences == {"linear": Fraction(2, 5), "nonlinear": Fraction(1, 5)}
    assert (judgement.endpoint, judgement.interval) == (Fraction(1, 5), (Fraction(1, 5), Fraction(1, 5)))
    assert judgement.verdict == "supported"


@pytest.mark.parametrize(
    ("count", "fails", "passes"),
    [
        ("positives", 14, 15),
        ("negatives", 79, 80),
        ("labelled_tiles", 3, 4),
        ("unscored_labelled", 1, 0),
        ("invalid_populated_folds", 1, 0),
    ],
)
def test_both_sides_of_each_count_gate(count, fails, passes):
    assert judged(*CLEAR_GAIN, **{count: passes}).verdict == "supported"
    failed = judged(*CLEAR_GAIN, **{count: fails})
    assert failed.verdict == "insufficient_evidence"
    assert [check.check for check in failed.adequacy if not check.met] == [count]


@pytest.mark.parametrize(("retained", "verdict"), [(1899, "insufficient_evidence"), (1900, "supported")])
def test_both_sides_of_the_draw_gate(retained, verdict):
    """Three tiles of 22 hold the positives; the seed is the first that retains just so many draws."""
    positives = [5, 5, 5] + [0] * 19
    candidates = (TileBootstrap(np.arange(len(positives)), seed, FROZEN.bootstrap) for seed in range(5000))
    draws = next(d for d in candidates if (d.draws < 3).any(axis=1).sum() == retained)
    judgement = judged(positives, [0] * 22, [0] * 22, positives, draws=draws)
    assert (judgement.bootstrap.retained, judgement.bootstrap.discarded) == (retained, 2000 - retained)
    assert judgement.verdict == verdict


@pytest.mark.parametrize(("last_tile", "verdict"), [(10, "supported"), (11, "no_gain_demonstrated")])
def test_an_endpoint_of_exactly_a_tenth_meets_the_gate(last_tile, verdict):
    assert 6 / 40 - 2 / 40 < 0.10  # which is why floats will not do
    judgement = judged([2, 2, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0], (10, 10, 10, last_tile))
    assert judgement.gate.interval_met
    assert judgement.verdict == verdict


def test_a_large_gain_in_one_tile_fails_the_interval():
    judgement = judged([5, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1])
    assert (judgement.gate.gain_met, judgement.interval[0], judgement.verdict) == (True, 0, "no_gain_demonstrated")


def test_each_draw_takes_its_own_better_baseline():
    judgement = judged([2, 2, 2, 2], [4, 4, 0, 0], [0, 0, 4, 4])
    assert (judgement.endpoint, judgement.interval[1]) == (0, 0)
    assert judgement.interval[0] < 0


@pytest.mark.parametrize(("best", "endpoint", "reaches"), [([2, 2, 1, 1], 0.1, True), ([2, 2, 2, 1], 0.05, False)])
def test_the_attainable_endpoint(best, endpoint, reaches):
    attainable = judged([0] * 4, [0] * 4, best, reviews=[2] * 4).attainable
    assert (attainable.recovered, attainable.endpoint, attainable.reaches_gate) == (8, endpoint, reaches)


def test_without_positives_nothing_is_reported_as_zero():
    judgement = judged([0, 0], [0, 0], [0, 0], (0, 0), reviews=[1, 1])
    assert (judgement.endpoint, judgement.interval, judgement.attainable.endpoint) == (None, None, None)
    assert judgement.verdict == "insufficient_evidence"


@pytest.mark.parametrize("seed", range(5))
def test_the_exact_interval_is_numpys_percentile(seed):
    random = np.random.default_rng(seed)
    gains, positives = random.integers(-9, 9, 7), random.integers(0, 2, 7) * random.integers(1, 30, 7)
    bootstrap = TileBootstrap(np.arange(7), seed, FROZEN.bootstrap)
    interval = bootstrap.interval([gains], positives)
    gains, positives = gains[bootstrap.draws].sum(axis=1), positives[bootstrap.draws].sum(axis=1)
    expected = np.percentile(gains[positives > 0] / positives[positives > 0], [2.5, 97.5])
    assert [float(end) for end in interval] == pytest.approx(expected)
