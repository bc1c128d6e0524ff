"""One fold's work: from features to each method's design, model and scores (C7, C11)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from viewrank.spec.protocol import Gates, Method, Protocol
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Codes, Cohort, Floats, Ints, count
from viewrank.study.completion import Subspace, complete, encode
from viewrank.study.rankers import Kernel, Ranker, fit_logistic
from viewrank.study.rows import distinct_rows
from viewrank.study.scaling import Scaling, fit_scaling, standardise


@dataclass(frozen=True)
class Representation:
    """A subspace, and the standardisation of the continuous columns that go with it."""

    subspace: Subspace
    mean: Floats
    deviation: Floats


@dataclass(frozen=True)
class Model:
    representation: Representation | None
    ranker: Ranker


@dataclass(frozen=True)
class FoldModels:
    scaling: Scaling
    references: Ints
    models: dict[str, Model]


@dataclass(frozen=True)
class Design:
    """A method's inputs for a fold's references, followed by its held-out rows."""

    matrix: Floats
    representation: Representation | None
    first_copy: Ints  # for each row, the first with the same inputs
    references: Floats
    kernel: Kernel

    def score(self, ranker: Ranker, rows: Ints | slice = slice(None), references: Floats | None = None) -> Floats:
        """Scores each distinct row once: a blocked product would give its copies different last bits."""
        distinct, copy_of = np.unique(self.first_copy[rows], return_inverse=True)
        return ranker.score(self.matrix[distinct], self.references if references is None else references)[copy_of]


def has_enough_labels(labels: Codes, gates: Gates) -> bool:
    return (
        count(labels == POSITIVE) >= gates.min_training_positives
        and count(labels == NEGATIVE) >= gates.min_training_negatives
    )


class Fold:
    """Fits on the training rows, and scores the references and the held-out rows.

    Given `saved` models, it uses their scaling and subspaces and fits only what they lack.
    """

    def __init__(self, cohort: Cohort, index: int, protocol: Protocol, saved: FoldModels | None = None) -> None:
        self.index, self.protocol = index, protocol
        self.references, self.held_out = cohort.references(index), cohort.held_out(index)
        self.labels = cohort.labels[self.references]
        held_labels = cohort.labels[self.held_out]
        self.test_labels = held_labels[held_labels != UNKNOWN]
        self.test_rows = len(self.references) + np.flatnonzero(held_labels != UNKNOWN)  # within a design

        training = cohort.features[cohort.population.splits.train[index]]
        scored = cohort.features[np.concatenate([self.references, self.held_out])]
        self.scaling = saved.scaling if saved else fit_scaling(training, protocol.scaling)
        self._z, self._seen = standardise(scored, self.scaling, protocol.scaling), ~np.isnan(scored)
        self._weights = np.concatenate([[len(view.features) ** -0.5] * len(view.features) for view in protocol.views])
        self._training_seen = ~np.isnan(training)
        self._training = standardise(training, self.scaling, protocol.scaling)
        self._training *= self._weights

        self._saved = saved.models if saved else {}
        self._subspaces = {
            self._latent_key(method): representation.subspace
            for method in protocol.methods
            if method.name in self._saved and (representation := self._saved[method.name].representation)
        }
        self._coordinates: dict[tuple[int, ...], Floats] = {}
        self._first_copies: dict[tuple[frozenset[int], frozenset[int]], Ints] = {}

    def by_design(self, methods: Sequence[Method]) -> list[list[Method]]:
        """Methods that differ only in their ranker or ridge, so that one design and kernel serve them."""
        groups: dict[object, list[Method]] = {}
        for method in methods:
            key = self._latent_key(method), *map(tuple, map(self.protocol.columns, (method.values, method.masks)))
            groups.setdefault(key, []).append(method)
        return list(groups.values())

    def design(self, method: Method) -> Design:
        latent, values, masks = map(self.protocol.columns, (method.latent, method.values, method.masks))
        continuous, representation = self._z[:, values], None
        if latent:
            continuous = np.column_stack([self.coordinates(method), continuous])
            representation = self._representation(method, continuous[: len(self.references)])
            continuous = (continuous - representation.mean) / representation.deviation
        matrix = np.ascontiguousarray(np.column_stack([continuous, self._seen[:, masks]]))
        references = matrix[: len(self.references)]
        first_copy = self._first_copy(frozenset(latent + values), frozenset(latent + masks))
        return Design(matrix, representation, first_copy, references, Kernel(references, self.protocol.kernel))

    def model(self, method: Method, design: Design) -> Model:
        if method.name in self._saved:
            return self._saved[method.name]
        if method.ranker == "logistic":
            return Model(design.representation, fit_logistic(design.references, self.labels, self.protocol.logistic))
        return Model(design.representation, design.kernel.fit(self.labels, self.protocol.ridge_of(method)))

    def coordinates(self, method: Method) -> Floats:
        key, columns, rule = self._latent_key(method), self.protocol.columns(method.latent), self.protocol.embedding
        if key not in self._subspaces:
            limits = self.protocol.scaling.clip * self._weights[columns]
            training, seen = self._training[:, columns], self._training_seen[:, columns]
            self._subspaces[key] = complete(training, seen, limits, self.protocol.rank_of(method), rule)
        if key not in self._coordinates:
            weighted = self._z[:, columns] * self._weights[columns]
            self._coordinates[key] = encode(weighted, self._seen[:, columns], self._subspaces[key], rule)
        return self._coordinates[key]

    def _latent_key(self, method: Method) -> tuple[int, ...]:
        return self.protocol.rank_of(method), *self.protocol.columns(method.latent)

    def _representation(self, method: Method, references: Floats) -> Representation:
        if method.name in self._saved and (saved := self._saved[method.name].representation):
            return saved
        deviation = references.std(axis=0)
        deviation[deviation < self.protocol.scaling.min_spread] = 1.0
        return Representation(self._subspaces[self._latent_key(method)], references.mean(axis=0), deviation)

    def _first_copy(self, values: frozenset[int], masks: frozenset[int]) -> Ints:
        if (values, masks) not in self._first_copies:
            numbers = np.ascontiguousarray(self._z[:, sorted(values)] + 0.0)  # adding zero makes -0.0 into 0.0
            inputs = np.column_stack([numbers.view(np.uint8), np.packbits(self._seen[:, sorted(masks)], axis=1)])
            first, copy_of = distinct_rows(inputs)
            self._first_copies[values, masks] = first[copy_of]
        return self._first_copies[values, masks]
