"""Both studies on a simulated cohort of two views and three folds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from synthetic import STUDY, TWO_VIEWS, both_studies, cohort_of, random_rows
from viewrank.errors import ControlError
from viewrank.spec.table_study import Feature, View
from viewrank.study.ablation import SavedComparison, ablate
from viewrank.study.comparison import compare, fit_folds

seeds = st.integers(0, 10**6)


def test_two_views_and_three_folds():
    comparison, ablation = both_studies(cohort_of(*random_rows(0)))
    assert comparison.summary.verdict == "no_gain_demonstrated"
    assert comparison.fitted.coordinates["embedding"].shape == (300, 2)
    auc = {method.name: method.macro.test_auc for method in ablation.summary.methods}
    assert min(auc["embedding"], auc["linear"], auc["nonlinear"]) > 0.85 > 0.65 > auc["availability"]
    assert np.mean([shuffle.test.auc for shuffle in ablation.summary.permutations]) < 0.7
    assert len(ablation.summary.label_curves) == 3 * 3 * 2


def test_a_label_that_only_the_representation_can_see_is_supported():
    """The label is a ring in two hidden factors, and a few labels are not enough to find it among 60 noisy columns."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(1500, 2))
    features = factors @ random.normal(size=(2, 60)) + random.normal(size=(1500, 60))
    features[random.random(features.shape) < 0.6] = np.nan
    view = View("x", tuple(Feature(f"f{column}", "none", ()) for column in range(60)))
    methods = (replace(TWO_VIEWS.methods[0], masks=()), *TWO_VIEWS.methods[1:3])
    protocol = replace(
        TWO_VIEWS, views=(view,), bypass=(), stratify_by=(), comparison=replace(TWO_VIEWS.comparison, methods=methods)
    )
    labels = np.where(np.arange(1500) < 600, np.hypot(*factors.T) < 0.4, -1)
    assert (
        compare(cohort_of(random.uniform(0, 90, 1500), features, labels), protocol, STUDY).summary.verdict
        == "supported"
    )


@settings(max_examples=10)
@given(seeds, st.integers(0, 2))
def test_held_out_rows_and_labels_do_not_change_their_folds_model(seed, fold):
    longitude, features, labels = random_rows(seed)
    before = cohort_of(longitude, features, labels)
    outside = ~before.population.splits.train[fold]  # the buffer too
    _, other_features, other_labels = random_rows(seed + 1)
    after = cohort_of(
        longitude, np.where(outside[:, None], 50 * other_features, features), np.where(outside, other_labels, labels)
    )
    models = [fit_folds(cohort, TWO_VIEWS).models[fold] for cohort in (before, after)]
    np.testing.assert_equal(*models)


@settings(max_examples=10)
@given(seeds)
def test_equal_rows_tie_exactly_in_every_method(seed):
    longitude, features, labels = random_rows(seed, size=901)
    copy_of = np.random.default_rng(seed).integers(0, 40, len(labels))
    cohort = cohort_of(longitude, features[copy_of], labels)
    comparison, ablation = both_studies(cohort)
    key = cohort.population.splits.fold * 40 + copy_of
    first = np.unique(key, return_index=True)[1][np.unique(key, return_inverse=True)[1]]
    for scores in (comparison.reviews.scores, ablation.reviews.scores):
        assert np.array_equal(scores, scores[:, first])


def with_training_labels(positives, negatives):
    """Fold 0 trains on exactly these counts, all from tile 1."""
    labels = [1] * 30 + [0] * 90 + [1] * positives + [0] * negatives + [-1] * 9
    longitude = np.array([5.0] * 120 + [15.0] * (len(labels) - 120))
    return cohort_of(longitude, random_rows(0, len(labels))[1], labels)


@pytest.mark.parametrize(
    ("positives", "negatives", "invalid"), [(5, 20, None), (4, 20, "too_few_labels"), (5, 19, "too_few_labels")]
)
def test_both_sides_of_the_training_gates(positives, negatives, invalid):
    fold = compare(with_training_labels(positives, negatives), TWO_VIEWS, STUDY).summary.folds[0]
    assert (fold.invalid, fold.training_positive, fold.training_negative) == (invalid, positives, negatives)


def test_an_invalid_fold_is_unscored_never_selected_and_left_out_of_the_ablation():
    comparison, ablation = both_studies(with_training_labels(4, 20))
    assert comparison.summary.verdict == "insufficient_evidence"
    assert comparison.summary.counts.unscored == 120
    for reviews in (comparison.reviews, ablation.reviews):
        assert np.isnan(reviews.scores[:, :120]).all()
        assert not (reviews.of_all[:, :120].any() or reviews.of_cohort[:, :120].any())
    embedding = ablation.summary.methods[0]
    assert (embedding.folds[0].test.positive, embedding.folds[0].test.auc, embedding.macro.folds) == (30, None, 1)
    assert not any(point.valid for point in ablation.summary.label_curves if point.fold == 0)
    assert {entry.result for entry in ablation.summary.diagnosis} == {"inconclusive"}


@pytest.mark.parametrize(("extra_longitude", "unmet"), [(3.0, []), (25.0, ["invalid_populated_folds"])])
def test_an_invalid_fold_counts_only_if_it_holds_a_row_labelled_or_not(extra_longitude, unmet):
    """Every labelled row is in fold 2's buffer, so that fold is invalid."""
    _, features, labels = random_rows(0)
    longitude = np.resize([19.5, 30.5, 49.5, 60.5], 300)
    longitude[0], labels[0] = extra_longitude, -1
    summary = compare(cohort_of(longitude, features, labels), TWO_VIEWS, STUDY).summary
    assert summary.folds[2].invalid == "too_few_labels"
    assert [check.check for check in summary.adequacy if not check.met] == unmet


def test_a_failed_solver_makes_its_fold_invalid():
    protocol = replace(TWO_VIEWS, logistic=replace(TWO_VIEWS.logistic, max_iterations=1))
    comparison = compare(cohort_of(*random_rows(0)), protocol, STUDY)
    assert {fold.invalid for fold in comparison.summary.folds} == {"solver_failed"}
    assert np.isnan(comparison.fitted.scores).all()


@pytest.mark.parametrize("case", ["no labels", "no positives", "one tile"])
def test_degenerate_cohorts_finish_with_nulls(case):
    longitude, features, labels = random_rows(0, tiles=1 if case == "one tile" else 6)
    labels = {"no labels": np.full(300, -1), "no positives": np.minimum(labels, 0), "one tile": labels}[case]
    comparison, ablation = both_studies(cohort_of(longitude, features, labels))
    summary = comparison.summary
    assert (summary.verdict, summary.endpoint, summary.interval) == ("insufficient_evidence", None, None)
    assert (summary.counts.requested, summary.methods[0].recovery) == (300, None)
    assert all(method.macro.test_auc is None and method.interval is None for method in ablation.summary.methods)


def test_a_fold_without_held_out_labels_is_scored_but_not_eligible():
    longitude, features, labels = random_rows(0)
    labels[longitude // 10 % 3 == 0] = -1
    comparison, ablation = both_studies(cohort_of(longitude, features, labels))
    assert comparison.summary.counts.unscored == 0
    assert ablation.summary.methods[0].macro.folds == 2


def test_with_every_feature_missing_all_rows_tie():
    longitude, features, labels = random_rows(0)
    _, ablation = both_studies(cohort_of(longitude, features * np.nan, labels))
    assert {method.macro.test_auc for method in ablation.summary.methods} == {0.5}


def test_strata_split_at_the_median_and_keep_the_missing_apart():
    longitude, features, labels = random_rows(0)
    features[:, 0] = np.resize([1, 2, 2, 3, np.nan], 300)
    summary = compare(cohort_of(longitude, features, labels), TWO_VIEWS, STUDY).summary
    strata = [stratum for stratum in summary.strata if stratum.name == "a"]
    assert [(s.level, s.median, s.counts.requested) for s in strata] == [
        ("low", 2, 180),
        ("high", 2, 60),
        ("missing", 2, 60),
    ]
    assert sum(s.methods[0].recovered for s in strata) == summary.methods[0].recovered


@pytest.mark.parametrize(("shift", "passes"), [(0.9e-7, True), (1.1e-7, False), (np.nan, False)])
def test_both_sides_of_the_replay(shift, passes):
    cohort = cohort_of(*random_rows(0))
    fitted = fit_folds(cohort, TWO_VIEWS)
    fitted.scores[1, 7] += shift
    saved = SavedComparison(STUDY, cohort, fitted.models, fitted.scores)
    if passes:
        assert ablate(saved, TWO_VIEWS, 1e-7).summary.replay[1].max_difference == pytest.approx(shift)
    else:
        with pytest.raises(ControlError, match="`linear`"):
            ablate(saved, TWO_VIEWS, 1e-7)
