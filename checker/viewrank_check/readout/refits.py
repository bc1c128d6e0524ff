"""The ablation's refits of one fold on other labels: label curves (B6) and permutations (B7)."""

import hashlib
import math
from collections.abc import Iterator

import numpy as np

from ..audit import Audit
from ..custody.archives import SavedArrays, saved_arrays
from ..findings import Code
from ..models.comparison import has_enough_labels
from ..models.fold import Fit, check_ties
from ..models.rankers import KernelRanker
from ..reading.cells import Bools, Floats, Ints, Texts
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Labels, count
from ..spec.protocol import exact
from ..spec.study import Method
from .metrics import assessment, discrimination
from .reviews import Json, rows_by_tile


def label_subsets(groups: Texts, seed: int, fractions: list[float]) -> Iterator[tuple[int, Ints]]:
    """For each fraction, the number of groups kept and the references in them."""
    ordered = sorted(set(groups), key=lambda group: hashlib.sha256(f"{seed}:{group}".encode()).digest())
    place = {group: index for index, group in enumerate(ordered)}
    places = np.array([place[group] for group in groups])
    for fraction in fractions:
        kept = math.ceil(exact(fraction) * len(ordered))
        yield kept, np.flatnonzero(places < kept)


class Refits:
    def __init__(self, audit: Audit, cohort: Cohort, number: int) -> None:
        self.audit, self.protocol, self.number = audit, audit.study.protocol, number
        self.methods = [method for method in audit.study.comparison_methods if method.curves]
        self.references, held_out = cohort.references(number), cohort.held_out(number)
        self.is_tested: Bools = cohort.labels[held_out] != UNKNOWN
        self.labels, self.test_labels = cohort.labels[self.references], cohort.labels[held_out[self.is_tested]]
        self.test_rows = len(self.references) + np.flatnonzero(self.is_tested)  # within a `Fit`
        self.tiles = rows_by_tile(cohort.splits.tile[self.references])
        groups = cohort.designations[cohort.splits.group[self.references]]
        self.subsets = list(label_subsets(groups, self.protocol.seeds.ablation, self.protocol.ablation.curve_fractions))

    def assess(self, labels: Labels, train: Floats | None = None, test: Floats | None = None) -> Json:
        return assessment(discrimination(labels, train), discrimination(self.test_labels, test))

    def invalid_curves(self) -> list[Json]:
        return [self._point(method, index) for index in range(len(self.subsets)) for method in self.methods]

    def check_curves(self, fits: dict[str, Fit]) -> list[Json]:
        points = []
        with saved_arrays(self.audit, f"ablation/label_curves/fold_{self.number}.npz", self.number) as saved:
            for index, (_, subset) in enumerate(self.subsets):
                valid = has_enough_labels(self.labels[subset], self.protocol.gates)
                for method in self.methods:
                    scores = self._check_point(saved, method, index, fits[method.name]) if valid else ()
                    points.append(self._point(method, index, *scores))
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

    def _check_point(self, saved: SavedArrays, method: Method, index: int, fit: Fit) -> tuple[Floats, Floats]:
        code, name, limits = Code.LABEL_CURVE, f"{method.name}.{index}", self.audit.study.tolerances
        subset = self.subsets[index][1]
        saved.compare(code, f"{name}.rows", self.references[subset], dtype="int64")
        ranker = KernelRanker(fit.labelled_design[subset], self.protocol.kernel)
        saved.compare(code, f"{name}.width", ranker.width, limits.model)
        own = ranker.scores(fit.labelled_design, ranker.solve(self.labels[subset], method.ridge)[:, None])[:, 0]
        train = saved.compare(code, f"{name}.train_scores", own[subset], limits.kernel_score)
        test = saved.compare(code, f"{name}.test_scores", own[len(self.references) :], limits.kernel_score)
        rows = np.concatenate([subset, self.test_rows])
        check_ties(saved.at(code), name, np.concatenate([train, test]), fit.equals[rows], fit.names[rows])
        return train, test

    def check_permutations(self, fits: dict[str, Fit]) -> list[Json]:
        shuffled = self._shuffled_labels()
        with saved_arrays(self.audit, f"ablation/permutations/fold_{self.number}.npz", self.number) as saved:
            saved.compare(Code.PERMUTATION, "labels", shuffled, dtype="int8")
            scores = {
                method.name: self._check_shuffled(saved, method, fits[method.name], shuffled) for method in self.methods
            }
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

    def _check_shuffled(self, saved: SavedArrays, method: Method, fit: Fit, shuffled: Labels) -> Floats:
        references, tested = np.split(fit.labelled_design, [len(self.references)])
        ranker, name = KernelRanker(references, self.protocol.kernel), f"{method.name}.test_scores"
        own = ranker.scores(tested, np.column_stack([ranker.solve(labels, method.ridge) for labels in shuffled])).T
        found = saved.compare(Code.PERMUTATION, name, own, self.audit.study.tolerances.kernel_score)
        for scores in found:
            check_ties(saved.at(Code.TIE), name, scores, fit.equals[self.test_rows], fit.names[self.test_rows])
        return found

    def tile_diversity(self) -> Iterator[Json]:
        for tile, rows in self.tiles.items():
            positive, negative = count(self.labels[rows] == POSITIVE), count(self.labels[rows] == NEGATIVE)
            mixed = positive > 0 and negative > 0
            yield {"fold": self.number, "tile": tile, "positive": positive, "negative": negative, "mixed": mixed}
