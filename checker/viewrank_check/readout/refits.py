"""The ablation's refits of one fold on other labels: label curves (B6) and permutations (B7), by any ranker (U20)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..audit import Audit
from ..custody.archives import SavedArrays, saved_arrays
from ..findings import Code
from ..models.comparison import has_enough_labels
from ..models.fold import Fit, Fold, ranker_for
from ..models.kernel import KernelRanker
from ..models.ranker import References, SavedFit, Scores
from ..reading.cells import Bools, Floats, Ints, Texts
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Labels, count
from ..rebuild.splits import hash_places
from ..site import Site
from ..spec.methods import Method
from ..spec.protocol import exact
from .metrics import assessment, discrimination
from .reviews import Json, rows_by


def label_subsets(groups: Texts, seed: int, fractions: list[float]) -> Iterator[tuple[int, Ints]]:
    """For each fraction, the number of groups kept and the references in them."""
    distinct = list(dict.fromkeys(groups))
    place = dict(zip(distinct, hash_places(f"{seed}:{group}" for group in distinct).tolist(), strict=True))
    places = np.array([place[group] for group in groups])
    for fraction in fractions:
        kept = math.ceil(exact(fraction) * len(distinct))
        yield kept, np.flatnonzero(places < kept)


@dataclass(frozen=True)
class Subject:
    """A method with curves, as the whole fold left it."""

    method: Method
    fit: Fit
    references: References
    tested: Floats  # the design of the labelled held-out rows


class Refits:
    def __init__(self, audit: Audit, cohort: Cohort, number: int) -> None:
        self.audit, self.study, self.protocol, self.number = audit, audit.study, audit.study.protocol, number
        self.methods = [method for method in audit.study.comparison_methods if method.curves]
        self.references, held_out = cohort.references(number), cohort.held_out(number)
        self.is_tested: Bools = cohort.labels[held_out] != UNKNOWN
        self.labels, self.test_labels = cohort.labels[self.references], cohort.labels[held_out[self.is_tested]]
        self.test_rows = len(self.references) + np.flatnonzero(self.is_tested)  # within a `Fit`
        self.tiles = rows_by(cohort.splits.tile[self.references])
        groups = cohort.designations[cohort.splits.group[self.references]]
        self.subsets = list(label_subsets(groups, self.protocol.seeds.ablation, self.protocol.ablation.curve_fractions))

    def assess(self, labels: Labels, train: Floats | None = None, test: Floats | None = None) -> Json:
        return assessment(discrimination(labels, train), discrimination(self.test_labels, test))

    def subject(self, fold: Fold, method: Method, fit: Fit) -> Subject:
        design, _ = fold.design(method, self.test_rows)
        return Subject(method, fit, fold.references_of(design), design[len(self.references) :])

    def invalid_curves(self) -> list[Json]:
        return [self._point(method, index) for index in range(len(self.subsets)) for method in self.methods]

    def check_curves(self, subjects: list[Subject]) -> list[Json]:
        points = []
        with saved_arrays(self.audit, f"ablation/label_curves/fold_{self.number}.npz", self.number) as saved:
            for index, (_, subset) in enumerate(self.subsets):
                valid = has_enough_labels(self.labels[subset], self.protocol.gates)
                for subject in subjects:
                    scores = self._check_point(saved, subject, index) if valid else ()
                    points.append(self._point(subject.method, index, *scores))
        return points

    def _point(self, method: Method, index: int, *scores: Floats) -> Json:
        groups, subset = self.subsets[index]
        return {
            "method": method.name,
            "fold": self.number,
            "fraction": self.protocol.ablation.curve_fractions[index],
            "groups": groups,
            "valid": bool(scores),
            "assessment": self.assess(self.labels[subset], *scores),
        }

    def _check_point(self, saved: SavedArrays, subject: Subject, index: int) -> tuple[Floats, Floats]:
        code, name, subset = Code.LABEL_CURVE, f"{subject.method.name}.{index}", self.subsets[index][1]
        saved.compare(code, f"{name}.rows", self.references[subset], dtype="int64")
        refit = SavedFit(saved, name, self.labels[subset], code)
        [scores] = self._confirm(subject, subject.references.subset(subset), [refit])
        train = refit.take(code, "train_scores", subset.shape)
        test = refit.take(code, "test_scores", self.test_rows.shape)
        rows = np.concatenate([subset, self.test_rows])
        self._check_scores(saved.at(code), name, np.concatenate([train, test]), scores, subject, rows)
        return train, test

    def check_permutations(self, subjects: list[Subject]) -> list[Json]:
        shuffled = self._shuffled_labels()
        with saved_arrays(self.audit, f"ablation/permutations/fold_{self.number}.npz", self.number) as saved:
            saved.compare(Code.PERMUTATION, "labels", shuffled, dtype="int8")
            scores = {subject.method.name: self._check_shuffled(saved, subject, shuffled) for subject in subjects}
        return [
            {"method": name, "fold": self.number, "draw": draw, "test": discrimination(self.test_labels, values[draw])}
            for draw in range(len(shuffled))
            for name, values in scores.items()
        ]

    def _shuffled_labels(self) -> Labels:
        generator = np.random.default_rng(self.protocol.seeds.ablation + self.number)
        shuffled = np.tile(self.labels, (self.protocol.ablation.permutations, 1))
        for labels in shuffled:
            for rows in self.tiles.values():
                labels[rows] = generator.permutation(labels[rows])
        return shuffled

    def _check_shuffled(self, saved: SavedArrays, subject: Subject, shuffled: Labels) -> Floats:
        code, name, tested = Code.PERMUTATION, subject.method.name, slice(len(self.references), None)
        refits = [SavedFit(saved, f"{name}.{draw}", labels, code) for draw, labels in enumerate(shuffled)]
        found = saved.take(code, f"{name}.test_scores", (len(shuffled), len(self.test_rows)))
        for refit, test, scores in zip(refits, found, self._confirm(subject, subject.references, refits), strict=True):
            self._check_scores(saved.at(code), refit.name, test, scores.of(tested), subject, self.test_rows)
        return found

    def _confirm(self, subject: Subject, references: References, refits: list[SavedFit]) -> list[Scores]:
        """The scores of these references and of the tested rows, under each refit."""
        if self.study.format > 1:
            return ranker_for(subject.method, references, self.study).confirm(refits, subject.tested)
        # Format 1 refits only the kernel ranker, and saves nothing of a refit but a curve point's width.
        ranker, limits = KernelRanker(references, subject.method.ridge, self.study), self.study.tolerances
        for refit in refits:
            if refit.code is Code.LABEL_CURVE:
                refit.compare(Code.KERNEL_WIDTH, "width", ranker.kernel.width, limits.model)
        own = ranker.refit([refit.labels for refit in refits], subject.tested)
        return [Scores(None, scores, limits.kernel_score) for scores in own]

    def _check_scores(self, site: Site, name: str, found: Floats, scores: Scores, subject: Subject, rows: Ints) -> None:
        fit, what = Fit(subject.fit.names[rows], subject.fit.equals[rows], scores), f"a score of {name}"
        fit.check_scores(site, what, found, self.study, site.code)
        fit.check_ties(site, what, found)

    def tile_diversity(self) -> Iterator[Json]:
        for tile, rows in self.tiles.items():
            positive, negative = count(self.labels[rows] == POSITIVE), count(self.labels[rows] == NEGATIVE)
            mixed = positive > 0 and negative > 0
            yield {"fold": self.number, "tile": tile, "positive": positive, "negative": negative, "mixed": mixed}
