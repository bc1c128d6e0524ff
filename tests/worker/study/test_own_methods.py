"""The rankers, interval and verdict of a user's study (U9 to U19)."""

import hashlib
import threading
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.spatial.distance import cdist, pdist
from sklearn.ensemble import HistGradientBoostingClassifier

from own_cohorts import all_sky, compared, own_protocol, population_at
from synthetic import FROZEN
from viewrank.spec.loading import loosened_settings
from viewrank.spec.protocol import LandmarkRule, Method
from viewrank.study.completion import complete
from viewrank.study.intervals import SignFlips
from viewrank.study.jobs import run_tasks
from viewrank.study.methods import learner_for
from viewrank.study.methods.base import class_weights
from viewrank.study.methods.landmarks import Landmarks
from viewrank.study.methods.trees import Trees
from viewrank.study.reviews import Tally
from viewrank.study.verdict import Support, judge

seeds = st.integers(0, 10**6)
METHOD = Method("any")
OWN = own_protocol({"x": 2}, embedding=2, bypass=["x0"])


def quick(protocol):
    return replace(protocol, trees=replace(protocol.trees, rounds=5))


def simulated(seed, size=600):
    """A population, the hidden cause of its labels, and those labels."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=size)
    return population_at(*all_sky(size, random), OWN), hidden, hidden > 1.4, random


@given(seeds, st.sampled_from([0.1, 0.5, 0.9]), st.sampled_from([0.1, 1.0]))
def test_the_landmark_ranker_solves_its_equations(seed, share, ridge):
    random = np.random.default_rng(seed)
    rows, labels, rank = random.normal(size=(200, 3)).round(), np.arange(200) < 200 * share, random.permutation(200)
    labels, protocol = labels.astype(np.int8), replace(OWN, landmarks=LandmarkRule(199, 40, 1e-4))
    ranker = learner_for(METHOD, rows, rank, protocol).fit(labels, Method("k", ridge=ridge))

    centres = rows[rank < 40]
    width = np.median([d for d in pdist(centres, "sqeuclidean") if d > 0])
    n, m = (np.exp(-cdist(some, centres, "sqeuclidean") / (2 * width)) for some in (rows, centres))
    weighted = n.T * class_weights(labels)
    alpha = np.linalg.solve(weighted @ n + ridge * (m + 1e-4 * np.eye(40)), weighted @ (2 * labels - 1))
    np.testing.assert_allclose(ranker.score(rows), n @ alpha, atol=1e-7)


def test_a_landmark_fit_is_refined_where_rounding_could_show():
    random = np.random.default_rng(0)
    rows, ridge = random.standard_t(2, size=(20_000, 2)).clip(-5, 5), 1e-3
    labels = (random.random(20_000) < 0.01).astype(np.int8)
    learner = learner_for(METHOD, rows, np.arange(20_000), replace(OWN, landmarks=LandmarkRule(0, 150, 1e-4)))
    ranker = learner.fit(labels, Method("k", ridge=ridge))
    n, m = (np.exp(-cdist(some, rows[:150], "sqeuclidean") / (2 * ranker.width)) for some in (rows, rows[:150]))
    m += 1e-4 * np.eye(150)
    residual = (class_weights(labels) * (2 * labels - 1 - n @ ranker.alpha)) @ n - ridge * m @ ranker.alpha
    assert np.sqrt(residual @ np.linalg.solve(m, residual)) / ridge < 1e-4


@pytest.mark.parametrize(("protocol", "rows", "centres"), [(OWN, 2000, 2000), (OWN, 2001, 1000), (FROZEN, 2001, 2001)])
def test_both_sides_of_the_switch_to_landmarks(protocol, rows, centres):
    assert len(learner_for(METHOD, np.zeros((rows, 1)), np.arange(rows), protocol).centres) == centres


@settings(max_examples=5)
@given(seeds)
def test_saved_trees_score_as_scikit_learn_does(seed):
    """With few distinct values, the spec's thresholds are the library's own."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(900, 4)).round(1)
    labels = (rows[:, 0] * rows[:, 1] + random.normal(size=900) > 1).astype(np.int8)
    rows[random.random(900) < 0.2 + 0.5 * labels, 2] = np.nan
    rows[600:][random.random((300, 4)) < 0.1] = np.nan  # gaps where the training rows had none
    library = HistGradientBoostingClassifier(
        max_iter=5, max_depth=6, max_leaf_nodes=None, min_samples_leaf=10, l2_regularization=10, class_weight="balanced"
    ).fit(rows[:600], labels[:600])
    learner = Trees(rows[:600], quick(OWN))
    ranker = learner.load(learner.fit(labels[:600], METHOD).save())
    np.testing.assert_allclose(ranker.score(rows[:600]), library.decision_function(rows[:600]), atol=1e-12)
    assert np.isfinite(ranker.score(rows[600:])).all()
    assert ranker.score(rows[700:701])[0] == ranker.score(rows)[700]


def test_trees_take_constant_empty_and_huge_columns():
    rows = np.column_stack([np.ones(60), np.full(60, np.nan), np.repeat([-1e308, 1e308], 30)])
    scores = Trees(rows, quick(OWN)).fit(np.repeat(np.int8([0, 1]), 30), METHOD).score(rows)
    assert scores[0] < 0 < scores[-1]


@pytest.mark.parametrize(("third", "kept"), [(1.0, 1), (1 - 1e-6, 1), (1 - 1e-5, 2)])
def test_directions_that_tie_at_the_rank_are_dropped_for_users_and_flagged_for_the_frozen_study(third, kept):
    axes = np.diag([2, 1, third])
    parts = [(np.vstack([axes, -axes]), np.ones((6, 3), bool))]
    own, frozen = (complete(parts, np.full(3, 5.0), 2, protocol.embedding) for protocol in (OWN, FROZEN))
    assert (own.basis.any(axis=1).sum(), frozen.basis.any(axis=1).sum(), frozen.tied) == (kept, 2, kept == 1)


@given(seeds, st.integers(1, 12))
def test_the_interval_is_the_clause_as_written(seed, blocks):
    random = np.random.default_rng(seed)
    tiles, positives = (
        random.choice(999, blocks, replace=False),
        random.integers(0, 9, blocks) + (np.arange(blocks) == 0),
    )
    gain = random.integers(-positives, positives + 1)
    bits = [int.from_bytes(hashlib.shake_256(f"{seed}:{tile}".encode()).digest(250)) for tile in tiles]
    subsets = np.array([[own >> (1999 - draw) & 1 for own in bits] for draw in range(1999)])
    pairs = list(zip((subsets @ gain).tolist(), (subsets @ positives).tolist(), strict=True))
    lower, upper = (sorted(Fraction(g, p) if p else empty for g, p in pairs) for empty in (-1, 1))
    assert SignFlips(tiles, seed, OWN.bootstrap).interval([gain], positives) == (lower[49], upper[-50])


def judged(candidate, baseline, perfect=80, **support):
    recovered = dict.fromkeys(OWN.named("baseline"), np.zeros(8, int)) | {"trees": np.array(baseline)}
    tally = Tally(np.arange(8), np.full(8, 10), recovered | {"embedding": np.array(candidate)}, perfect)
    enough = {"positive_tiles": 6, "observed_features": 1} | support
    return judge(tally, Support(80, 80, 0, 0, 0, **enough), SignFlips(tally.tiles, 0, OWN.bootstrap), OWN)


@pytest.mark.parametrize(
    ("candidate", "perfect", "verdict", "reason"),
    [
        ([3] * 8, 80, "supported", None),
        ([3] * 7 + [2], 80, "no_gain_demonstrated", "too_close"),
        ([10] + [2] * 7, 80, "no_gain_demonstrated", "too_close"),
        ([2] * 8, 23, "no_gain_demonstrated", "out_of_reach"),
        ([2] * 8, 24, "no_gain_demonstrated", "too_close"),
        ([2] * 7 + [1], 23, "no_gain_demonstrated", "behind"),
    ],
)
def test_each_reason(candidate, perfect, verdict, reason):
    judgement = judged(candidate, [2] * 8, perfect)
    assert (judgement.verdict, judgement.reason) == (verdict, reason)


@pytest.mark.parametrize("lacking", [{"positive_tiles": 5}, {"observed_features": 0}])
def test_the_other_side_of_each_new_gate(lacking):
    assert [check.check for check in judged([3] * 8, [2] * 8, **lacking).adequacy if not check.met] == list(lacking)


@settings(max_examples=4)
@given(seeds, st.sampled_from(["kernel", "logistic", "trees"]))
def test_the_candidates_columns_change_no_baselines_score(seed, ranker):
    protocol = quick(own_protocol({"x": 2}, 2, ["x0"], f"ranker = '{ranker}'"))
    population, hidden, labels, random = simulated(seed, 300)
    one = hidden[:, None] + random.normal(size=(300, 4))
    other = np.column_stack([one[:, :2], np.where(labels[:, None], random.normal(size=(300, 2)), np.nan)])
    first, second = (compared(population, features, labels, protocol).fitted.scores for features in (one, other))
    assert np.array_equal(first[1:], second[1:])
    assert not np.array_equal(first[0], second[0])


def test_perfect_scores_are_supported_named_as_a_leak_and_set_against_baselines_near_chance():
    population, hidden, labels, random = simulated(0)
    features = np.column_stack([random.normal(size=(600, 2)), hidden])
    summary = compared(population, features, labels, quick(own_protocol({"x": 2}, candidate="scores = 's'"))).summary
    assert (summary.verdict, summary.near_chance) == ("supported", True)
    assert summary.methods[0].recovered == summary.attainable.recovered
    assert [(leak.feature, leak.by, leak.auc) for leak in summary.likely_leaks] == [("s", "value", 1)]
    assert (summary.baselines_given, all(lead.met for lead in summary.leads)) == ({"x": 2}, True)


def test_a_feature_that_only_positives_have_is_a_leak_and_good_baselines_are_not_near_chance():
    population, hidden, labels, random = simulated(0)
    features = np.column_stack([np.where(labels, 1.0, np.nan), hidden[:, None] + random.normal(size=(600, 3))])
    summary = compared(population, features, labels, quick(OWN)).summary
    assert ([(leak.feature, leak.by) for leak in summary.likely_leaks], summary.near_chance) == (
        [("x0", "presence")],
        False,
    )


def test_constant_scores_find_about_chance_when_ids_sort_by_class_and_missing_scores_come_last():
    population, _, _, random = simulated(0)
    labels, scores = np.arange(600) < 60, np.where(np.arange(600) % 2, np.nan, -1e30)
    protocol = quick(own_protocol({"x": 1}, candidate="scores = 's'"))
    reviews = compared(population, np.column_stack([random.normal(size=600), scores]), labels, protocol).reviews
    assert reviews.scored.all()
    assert not reviews.of_cohort[0, 1::2].any()
    assert reviews.loads()[0].recovered < 9  # of about 30 reviews, where order of ID would give them all


def test_two_jobs_sum_their_landmarks_at_the_same_time(monkeypatch):
    both_inside, sums = threading.Barrier(2, timeout=60), Landmarks._sums

    def when_both_are_inside(self, rows):
        both_inside.wait()
        return sums(self, rows)

    monkeypatch.setattr(Landmarks, "_sums", when_both_are_inside)
    rows, labels = np.arange(20.0)[:, None], np.int8([0, 0, 0, 1] * 5)
    protocol = replace(OWN, landmarks=LandmarkRule(0, 5, 1e-4))
    fits = [partial(Landmarks(rows, protocol).fit, labels, METHOD) for _ in range(2)]
    first, second = run_tasks("fits", fits, total=2, jobs=2)
    assert first.alpha.tolist() == second.alpha.tolist()


def test_several_jobs_give_the_same_bits():
    population, hidden, labels, random = simulated(0)
    features, protocol = hidden[:, None] + random.normal(size=(600, 4)), quick(OWN)
    alone, together = (compared(population, features, labels, protocol, jobs) for jobs in (1, 3))
    assert alone.summary == together.summary
    np.testing.assert_equal(alone.fitted.models, together.fitted.models)


@pytest.mark.parametrize(
    ("setting", "keys"),
    [
        ("gates.min_gain = 0.2\nreview.fraction = 0.5\nbootstrap.draws = 2000\ngates.min_retained_draws = 1", []),
        ("gates = { min_gain = 0, min_tiles = 5 }", ["gates.min_gain", "gates.min_tiles"]),
        ("bootstrap.draws = 1998\nseeds.comparison = 99999999", ["bootstrap.draws", "seeds.comparison"]),
    ],
)
def test_loosened_settings(setting, keys):
    assert [entry.key for entry in loosened_settings(own_protocol({"x": 1}, rest=setting))] == keys
