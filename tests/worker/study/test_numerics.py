"""Each fast route against the literal one, or against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from synthetic import FROZEN
from viewrank.arrays import first_copies
from viewrank.errors import InputError
from viewrank.spec.protocol import Method, ReviewRule
from viewrank.study.completion import complete, complete_plainly, encode, parts_by_gaps
from viewrank.study.design import fit_scaling, standardise
from viewrank.study.methods.base import SolverFailed, class_weights
from viewrank.study.methods.kernel import Kernel
from viewrank.study.methods.logistic import Logistic
from viewrank.study.metrics import measure
from viewrank.study.reviews import select

seeds = st.integers(0, 10**6)
METHOD = Method("any")


def literal_completion(values, seen, limits, rank):
    filled = values.copy()
    for _ in range(21):
        centre = filled.mean(axis=0)
        _, singular, directions = np.linalg.svd(filled - centre, full_matrices=False)
        basis = directions[:rank] * (singular[:rank, None] > 1e-4 * singular[0])
        filled = np.where(seen, values, ((filled - centre) @ basis.T @ basis + centre).clip(-limits, limits))
    return centre, basis


@given(seeds, st.integers(1, 9), st.sampled_from([0.3, 3.0]), st.sampled_from([complete, complete_plainly]))
def test_completion_is_the_literal_svd(seed, rank, limit, form):
    random = np.random.default_rng(seed)
    seen = random.random((3000, 7)) > 0.3
    seen[:, 6] = False
    limits = limit * random.uniform(0.5, 1, 7)
    values = (random.normal(size=(3000, 7)) @ random.normal(size=(7, 7)) / 3).clip(-limits, limits) * seen
    subspace, (centre, basis) = (
        form([(values[:999], seen[:999]), (values[999:], seen[999:])], limits, rank, FROZEN.embedding),
        literal_completion(values, seen, limits, rank),
    )
    np.testing.assert_allclose(subspace.centre, centre, atol=1e-10)
    np.testing.assert_allclose(subspace.basis.T @ subspace.basis, basis.T @ basis, atol=1e-9)
    assert not subspace.basis[6:].any()  # a feature never seen, and ranks past the features

    coordinates = encode(values, seen, subspace, FROZEN.embedding)
    for row in (0, 1, 2999):
        own = subspace.basis[:, seen[row]]
        expected = np.linalg.solve(own @ own.T + 0.01 * np.eye(rank), own @ (values[row] - subspace.centre)[seen[row]])
        np.testing.assert_allclose(coordinates[row], expected, atol=1e-10)


@given(seeds, st.integers(1, 4), st.sampled_from([0.01, 1.5, 3.0, 50.0]))
def test_rows_that_lack_the_same_views_are_completed_as_any_others(seed, rank, limit):
    """The limits run from clipping almost every guess to clipping none."""
    random = np.random.default_rng(seed)
    seen = np.repeat(random.random((1200, 3)) < [0.9, 0.5, 0.2], 2, axis=1)
    limits = limit * random.uniform(0.2, 1, 6)
    values = (random.standard_t(3, (1200, 2)) @ random.normal(size=(2, 6)) + random.normal(1, 0.3, (1200, 6))) / 2
    values = values.clip(-limits, limits) * seen
    parts = list(parts_by_gaps(seen))
    assert sorted(np.concatenate(parts)) == list(range(1200))
    assert len(parts[0]) > 300 and len(np.unique(seen[parts[0]], axis=0)) == 1

    subspace = complete([(values[rows], seen[rows]) for rows in parts], limits, rank, FROZEN.embedding)
    centre, basis = literal_completion(values, seen, limits, rank)
    np.testing.assert_allclose(subspace.centre, centre, atol=1e-10)
    np.testing.assert_allclose(subspace.basis.T @ subspace.basis, basis.T @ basis, atol=1e-9)


@given(seeds, st.sampled_from("CF"))
def test_copies_are_told_from_rows_that_only_have_the_same_sum(seed, order):
    random = np.random.default_rng(seed)
    values, flags = np.array(random.integers(0, 3, (200, 3)), float, order=order), random.random((200, 2)) < 0.5
    rows = np.hstack([values, flags]).tolist()
    assert first_copies(values, flags).tolist() == [rows.index(row) for row in rows]


@pytest.mark.parametrize(("ratio", "kept"), [(0.99e-4, False), (1.01e-4, True)])
def test_both_sides_of_the_noise_floor(ratio, kept):
    values = np.array([[1, 0], [-1, 0], [0, ratio], [0, -ratio]])
    assert complete([(values, np.ones((4, 2), bool))], np.ones(2), 2, FROZEN.embedding).basis[1].any() == kept


@given(seeds, st.integers(1, 40))
def test_scaling_is_numpys_quartiles(seed, size):
    features = np.random.default_rng(seed).normal(size=(size, 2))
    scaling, (low, median, high) = (
        fit_scaling(features, np.arange(size), FROZEN.scaling),
        np.percentile(features, [25, 50, 75], axis=0),
    )
    np.testing.assert_allclose(scaling.median, median, atol=1e-12)
    np.testing.assert_allclose(scaling.scale, high - low if size > 1 else 1, atol=1e-12)


def test_scaling_of_flat_empty_and_extreme_columns():
    training = np.array([[0, 0, np.nan], [1.8e-8, 2.2e-8, np.nan]])
    scaling = fit_scaling(training, np.arange(2), FROZEN.scaling)
    assert scaling.scale.tolist() == pytest.approx([1, 1.1e-8, 1], abs=0)
    assert standardise(np.array([[np.nan, 1e308, -7.0]]), scaling, FROZEN.scaling).tolist() == [[0, 5, -5]]


def labelled_points(seed, size=60, share=0.25):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(size) < share * size).astype(np.int8)
    return random.normal(size=(size, 4)) + labels[:, None], labels, random


@given(seeds, st.sampled_from([0.1, 1.0, 10.0]), st.integers(58, 61))
def test_the_kernel_ranker_is_scikit_learns(seed, ridge, size):
    points, labels, random = labelled_points(seed, size)
    points[1] = points[0]  # a zero distance takes no part in the width
    queries, distances = random.normal(size=(9, 4)), pdist(points, "sqeuclidean")
    theirs = KernelRidge(alpha=ridge, kernel="rbf", gamma=0.5 / np.median(distances[distances > 0]))
    expected = theirs.fit(points, 2.0 * labels - 1, class_weights(labels)).predict(queries)
    np.testing.assert_allclose(
        Kernel(points, FROZEN).fit(labels, Method("k", ridge=ridge)).score(queries), expected, atol=1e-10
    )


@given(seeds, st.sampled_from([0.2, 0.5, 0.8]))
def test_shuffles_fitted_together_equal_shuffles_fitted_apart(seed, share):
    points, labels, random = labelled_points(seed, share=share)
    shuffled, kernel = np.array([random.permutation(labels) for _ in range(3)]), Kernel(points, FROZEN)
    apart = np.column_stack([kernel.fit(draw, METHOD).alpha for draw in shuffled])
    np.testing.assert_allclose(
        np.column_stack([own.alpha for own in kernel.fit_shuffles(shuffled, METHOD)]), apart, atol=1e-11
    )


def test_identical_references_get_a_width_of_one_and_a_vanishing_ridge_is_refused():
    kernel, labels = Kernel(np.zeros((3, 2)), FROZEN), np.array([1, 0, 0], np.int8)
    assert kernel.fit(labels, METHOD).width == 1
    with pytest.raises(InputError, match="singular"):
        kernel.fit(labels, Method("k", ridge=1e-30))


@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # in scikit-learn 1.10, and older ones have nothing else
@given(seeds)
def test_the_logistic_ranker_is_scikit_learns(seed):
    points, labels, _ = labelled_points(seed)
    theirs = LogisticRegression(C=20 / len(labels), class_weight="balanced", solver="newton-cholesky", tol=1e-12)
    found = Logistic(points, FROZEN).fit(labels, METHOD).score(points)
    np.testing.assert_allclose(found, theirs.fit(points, labels).decision_function(points), atol=1e-4)


def test_a_solver_stopped_early_fails_its_certificate():
    points, labels, _ = labelled_points(0)
    with pytest.raises(SolverFailed):
        Logistic(points, replace(FROZEN, logistic=replace(FROZEN.logistic, max_iterations=1))).fit(labels, METHOD)


@given(seeds)
def test_metrics_with_ties_are_scikit_learns(seed):
    _, labels, random = labelled_points(seed)
    scores = random.integers(0, 6, len(labels)) + labels * 1.0
    metrics = measure(labels, scores)
    assert float(metrics.auc) == pytest.approx(roc_auc_score(labels, scores))
    assert float(metrics.ap) == pytest.approx(average_precision_score(labels, scores))


def test_one_class_has_no_metrics():
    metrics = measure(np.zeros(3, np.int8), np.arange(3.0))
    assert (metrics.negative, metrics.auc, metrics.ap) == (3, None, None)


@given(seeds)
def test_selection_is_a_stable_sort_within_each_tile(seed):
    random = np.random.default_rng(seed)
    scores, tile, among = random.integers(0, 4, (1, 200)) * 1.0, random.integers(0, 4, 200), random.random(200) < 0.8
    expected = []
    for number in range(4):
        rows = [row for row in range(200) if among[row] and tile[row] == number]
        expected += sorted(rows, key=lambda row: -scores[0, row])[: -(-7 * len(rows) // 100)]
    assert np.flatnonzero(select(scores, tile, among, ReviewRule(0.07))).tolist() == sorted(expected)
