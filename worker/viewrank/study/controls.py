"""Synthetic cases with known answers, run before any real fitting (R4). They use the code that the studies use."""

from fractions import Fraction
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from viewrank.arrays import Codes, Floats
from viewrank.spec import Spec
from viewrank.spec.protocol import LandmarkRule, Method, ReviewRule, SplitRule
from viewrank.spec.table_study import Feature, View
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Population
from viewrank.study.completion import complete, complete_plainly, parts_by_gaps
from viewrank.study.design import fit_scaling, standardise
from viewrank.study.folds import Fold
from viewrank.study.intervals import SignFlips, as_floats
from viewrank.study.methods.base import class_weights
from viewrank.study.methods.kernel import Kernel
from viewrank.study.methods.landmarks import Landmarks
from viewrank.study.methods.logistic import Logistic
from viewrank.study.methods.trees import Trees
from viewrank.study.metrics import measure
from viewrank.study.reviews import Reviews, review_budget
from viewrank.study.sphere import healpix_cells, unit_vectors
from viewrank.study.splits import beyond_buffer, make_splits

_THREE_FOLDS = SplitRule(tile_width_deg=10, folds=3, buffer_deg=1)
_ONE_IN_TWENTY = ReviewRule(0.05)


def run_controls(spec: Spec) -> dict[str, bool]:
    """Whether each passed."""
    cases = _Cases(spec)
    return {name: bool(getattr(cases, name)()) for name in spec.artifacts.controls}


def _close(found: Floats | float, expected: Floats | float | list[float], tolerance: float = 1e-9) -> bool:
    return bool(np.abs(np.asarray(found) - expected).max() <= tolerance)


class _Cases:
    """One method for each control that the spec names."""

    def __init__(self, spec: Spec) -> None:
        self._stream = spec.artifacts.random_stream
        self._method = Method("control", latent=("all",), masks=("all",), rank=2)
        view = View("synthetic", tuple(Feature(name, "none", (name,)) for name in "abcd"))
        self._protocol = replace(spec.protocol, views=(view,), bypass=())
        self._in_strips = replace(self._protocol, splits=_THREE_FOLDS)

    def random_stream(self) -> bool:
        stream, generator = self._stream, np.random.default_rng(self._stream.seed)
        integers = generator.integers(0, stream.size, (2, stream.size)).ravel().tolist()
        return integers == stream.integers and generator.permutation(stream.size).tolist() == stream.permutation

    def missing_values(self) -> bool:
        """Gaps take no part in the quartiles, and become zero only after scaling."""
        features, rule = np.array([[1, 2, 3, 4, 5, np.nan], [np.nan] * 6]).T, self._protocol.scaling
        z = standardise(features, fit_scaling(features, np.arange(6), rule), rule)
        return _close(z[:, 0], [-1, -0.5, 0, 0.5, 1, 0]) and not z[:, 1].any()

    def withheld_labels(self) -> bool:
        """No label reaches the representation, and no held-out label reaches the scores."""
        labels, held_out = self._cohort.labels, self._cohort.population.splits.fold == 0
        flipped = np.where(labels == UNKNOWN, labels, 1 - labels)
        coordinates, scores = self._fitted
        return np.array_equal(coordinates, self._fit(flipped)[0]) and np.array_equal(
            scores, self._fit(np.where(held_out, flipped, labels))[1]
        )

    def exact_ties(self) -> bool:
        """The held-out rows are copies of two."""
        scores = self._fitted[1]
        return len(set(scores[::2])) == len(set(scores[1::2])) == 1 and scores[0] != scores[1]

    def wrapped_buffer(self) -> bool:
        splits = make_splits({"glon": np.array([358.9, 359.0, 0.5, 1.0, 1.1])}, [], self._in_strips)
        return bool(splits.train[[0, 2]].tolist() == [[1, 0, 0, 0, 0], [0, 0, 0, 0, 1]])

    def kernel_solver(self) -> bool:
        """Two references a distance sigma apart solve in closed form."""
        references = np.array([[0.0], [3.0]])
        ranker = Kernel(references, self._protocol).fit(np.array([POSITIVE, NEGATIVE], np.int8), Method("k", ridge=1.0))
        alpha = 1 / (2 - np.exp(-0.5))
        return _close(ranker.alpha, [alpha, -alpha]) and _close(ranker.score(references)[0], 1 - alpha)

    def logistic_solver(self) -> bool:
        """With +1 positive and -1 negative, the intercept is 0 and the slope w solves penalty w (1 + e^w) = 1."""
        rule, labels = self._protocol.logistic, np.array([POSITIVE, NEGATIVE, NEGATIVE, NEGATIVE], np.int8)
        ranker = Logistic(np.array([[1.0], [-1.0], [-1.0], [-1.0]]), self._protocol).fit(labels, self._method)
        slope = ranker.coefficients[0]
        return _close(ranker.intercept, 0.0, 1e-5) and _close(rule.penalty * slope * (1 + np.exp(slope)), 1.0, 1e-5)

    def class_balance(self) -> bool:
        return _close(class_weights(np.array([POSITIVE, *[NEGATIVE] * 4], np.int8)), [2.5, *[0.625] * 4])

    def completion(self) -> bool:
        """Points on a line give that line back through a gap, and no second direction without one."""
        direction, rule = np.array([1.0, 2.0, 2.0]) / 3, self._protocol.embedding
        values, seen, limits = np.outer(np.linspace(-1, 1, 21), direction), np.ones((21, 3), bool), np.ones(3)
        whole = complete([(values, seen)], limits, 2, rule).basis
        values[3, 0], seen[3, 0] = 0.0, False
        found = [np.abs(form([(values, seen)], limits, 1, rule).basis[0]) for form in (complete, complete_plainly)]
        return not whole[1].any() and _close(np.array(found), direction) and self._completes_a_missing_view()

    def tied_metrics(self) -> bool:
        metrics = measure(np.array([POSITIVE, NEGATIVE, POSITIVE, NEGATIVE], np.int8), np.array([3.0, 2.0, 2.0, 1.0]))
        return metrics.auc == Fraction(7, 8) and _close(float(metrics.ap or 0), (1 + 2 / 3) / 2)

    def review_budgets(self) -> bool:
        """Budgets round up, and equal scores go to the earlier rows."""
        budgets = [review_budget(rows, _ONE_IN_TWENTY) for rows in (1, 20, 21, 60)]
        reviews = self._reviews(np.zeros(21), np.full(21, NEGATIVE, np.int8))
        return budgets == [1, 1, 2, 3] and np.flatnonzero(reviews.of_cohort).tolist() == [0, 1]

    def unknowns_kept(self) -> bool:
        """An unknown with the best score takes a review among all rows, and is no part of the cohort."""
        load = self._reviews(np.array([3.0, 2.0, 1.0]), np.array([UNKNOWN, POSITIVE, NEGATIVE], np.int8)).loads()[0]
        return (load.recovered, load.negative, load.all_unknown, load.all_negative) == (1, 0, 1, 0)

    def healpix_cells(self) -> bool:
        """A point near each pole and one on the equator, whose nested indices are well known."""
        return bool(
            healpix_cells(np.array([10.0, 10.0, 100.0]), np.array([89.0, 0.0, -89.0]), 1).tolist() == [3, 17, 36]
        )

    def polar_buffer(self) -> bool:
        """Across the pole, rows half the circle apart in longitude are 0.9 and 1.1 degrees from the held-out one."""
        vectors = unit_vectors(np.array([0.0, 180.0, 180.0]), np.array([89.5, 89.6, 89.4]))
        train, least = beyond_buffer(vectors, np.array([0, 1, 1]), 1.0, 2)
        return train[0].tolist() == [False, False, True] and _close(least or 0.0, 1.1)

    def hashed_ties(self) -> bool:
        """Of the IDs 000 to 019, 010 has the lowest SHA-256."""
        rule = replace(_ONE_IN_TWENTY, ties="hash")
        return bool(self._reviews(np.zeros(20), np.full(20, NEGATIVE, np.int8), rule).of_cohort[0, 10])

    def sign_flips(self) -> bool:
        """A lead in each of n blocks is chance one time in 2^n, so four blocks cannot show a gain and eight can."""
        ones = [np.ones(size, np.int64) for size in (4, 8)]
        found = [SignFlips(np.arange(len(own)), 0, self._protocol.bootstrap).interval([own], own) for own in ones]
        return list(map(as_floats, found)) == [(-1, 1), (1, 1)]

    def landmark_solver(self) -> bool:
        """With every row a landmark, and no jitter, it is the exact kernel."""
        rows, labels = np.arange(9.0)[:, None] ** [1, 2] % 5, np.array([1, 0, 0] * 3, np.int8)
        rows, protocol = rows + np.arange(9)[:, None], replace(self._protocol, landmarks=LandmarkRule(0, 9, 0.0))
        exactly, by_landmarks = (
            kind(rows, protocol).fit(labels, self._method).score(rows) for kind in (Kernel, Landmarks)
        )
        return _close(by_landmarks, exactly, 1e-6)

    def boosted_trees(self) -> bool:
        """Twenty positives that lack the feature, beside twenty negatives, give first leaves of 0.1 x 10 / (5 + 10)."""
        rows, protocol = np.repeat([[np.nan], [1.0]], 20, axis=0), self._protocol
        learner = Trees(rows, replace(protocol, trees=replace(protocol.trees, rounds=1)))
        ranker = learner.fit(np.isnan(rows[:, 0]).astype(np.int8), self._method)
        return _close(ranker.score(rows[19:21]), [1 / 15, -1 / 15], 1e-7)

    def _completes_a_missing_view(self) -> bool:
        """Half the rows lack the last feature, and the guesses for the farthest of them are clipped."""
        values, limits = np.outer(np.linspace(-1, 2, 400), [1.0, 2.0, 2.0]), np.array([5.0, 5.0, 1.0])
        seen = np.resize([True] * 5 + [False], values.shape)
        parts = [(values[rows].clip(-limits, limits) * seen[rows], seen[rows]) for rows in parts_by_gaps(seen)]
        fast, plain = (form(parts, limits, 1, self._protocol.embedding) for form in (complete, complete_plainly))
        return _close(fast.centre, plain.centre) and _close(np.abs(fast.basis), np.abs(plain.basis))

    def _population(self, longitude: Floats) -> Population:
        sky, ids = {"glon": longitude}, [f"{row:03}" for row in range(len(longitude))]
        return Population(ids, sky, make_splits(sky, [], self._in_strips), np.ones(len(ids), bool))

    def _reviews(self, scores: Floats, labels: Codes, rule: ReviewRule = _ONE_IN_TWENTY) -> Reviews:
        return Reviews.of(["control"], scores[None], labels, self._population(np.zeros(len(labels))), rule)

    @cached_property
    def _cohort(self) -> Cohort:
        size, generator = 111, np.random.default_rng(0)
        longitude = np.repeat([5.0, 15.0, 25.0], size // 3)
        features = generator.normal(size=(size, len(self._protocol.features)))
        features[generator.random(features.shape) < 0.2] = np.nan
        features[: size // 3] = features[np.arange(size // 3) % 2]
        labels = np.resize(np.array([POSITIVE, NEGATIVE, NEGATIVE, UNKNOWN], np.int8), size)
        return Cohort(self._population(longitude), features, np.isnan(features).astype(np.int8), labels)

    @cached_property
    def _fitted(self) -> tuple[Floats, Floats]:
        return self._fit(self._cohort.labels)

    def _fit(self, labels: Codes) -> tuple[Floats, Floats]:
        """The first fold's coordinates, and its held-out scores."""
        cohort = self._cohort
        fold = Fold(
            Cohort(cohort.population, cohort.features, cohort.reasons, labels), 0, self._protocol, [self._method]
        )
        design = fold.design(self._method)
        ranker = fold.ranker(self._method, design)
        return fold.coordinates(self._method), design.scored(ranker.score, design.held_out)
