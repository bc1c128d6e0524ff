"""One fold's work: from features to each method's design, model and scores (C7, C11)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Codes, Floats, Ints, count, distinct_rows
from viewrank.spec.protocol import Gates, Method, Protocol
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort
from viewrank.study.completion import Subspace, complete, encode
from viewrank.study.rankers import Kernel, Ranker, fit_logistic
from viewrank.study.scaling import Scaling, fit_scaling, standardise

LatentKey = tuple[int, tuple[int, ...]]  # a rank, and the features that are completed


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

    def __init__(
        self, cohort: Cohort, index: int, protocol: Protocol, methods: Sequence[Method], saved: FoldModels | None = None
    ) -> None:
        self.index, self.protocol, self.methods = index, protocol, methods
        self.references, self.held_out = cohort.references(index), cohort.held_out(index)
        self.labels = cohort.labels[self.references]
        self.test_rows = len(self.references) + np.flatnonzero(cohort.labels[self.held_out] != UNKNOWN)  # in a design
        self._saved = saved.models if saved else {}
        self._weights = np.concatenate([[len(view.features) ** -0.5] * len(view.features) for view in protocol.views])

        training = cohort.features[cohort.population.splits.train[index]]
        self.scaling = saved.scaling if saved else fit_scaling(training, protocol.scaling)
        self._subspaces = self._learn_subspaces(training)
        del training

        scored = cohort.features[np.concatenate([self.references, self.held_out])]
        self._seen = ~np.isnan(scored)
        self._z = standardise(scored, self.scaling, protocol.scaling)
        self._coordinates = {key: self._encode(key, subspace) for key, subspace in self._subspaces.items()}
        self._first_copies: dict[tuple[frozenset[int], frozenset[int]], Ints] = {}

    def by_design(self) -> Iterator[tuple[Design, list[Method]]]:
        """Each design, with the methods that differ only in their ranker or ridge and so can share it."""
        groups: dict[object, list[Method]] = {}
        for method in self.methods:
            key = self._latent_key(method), *map(tuple, map(self.protocol.columns, (method.values, method.masks)))
            groups.setdefault(key, []).append(method)
        return ((self.design(sharing[0]), sharing) for sharing in groups.values())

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
        return self._coordinates[self._latent_key(method)]

    def _latent_key(self, method: Method) -> LatentKey:
        return self.protocol.rank_of(method), tuple(self.protocol.columns(method.latent))

    def _learn_subspaces(self, training: Floats) -> dict[LatentKey, Subspace]:
        """One completion for each rank and set of features. Overwrites `training`."""
        seen, limits = ~np.isnan(training), self.protocol.scaling.clip * self._weights
        values = standardise(training, self.scaling, self.protocol.scaling)
        values *= self._weights
        subspaces = {}
        for method in self.methods:
            rank, columns = key = self._latent_key(method)
            if method.name in self._saved and (saved := self._saved[method.name].representation):
                subspaces[key] = saved.subspace
            elif columns and key not in subspaces:
                used = slice(None) if len(columns) == len(limits) else list(columns)  # a slice copies nothing
                subspaces[key] = complete(values[:, used], seen[:, used], limits[used], rank, self.protocol.embedding)
        return subspaces

    def _encode(self, key: LatentKey, subspace: Subspace) -> Floats:
        columns = list(key[1])
        weighted = self._z[:, columns] * self._weights[columns]
        return encode(weighted, self._seen[:, columns], subspace, self.protocol.embedding)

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
