"""One fold's work: from features to each method's inputs, model and scores (C7, C11)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from viewrank.arrays import Arrays, Codes, Floats, Ints, count, distinct_rows, prefixed, under
from viewrank.spec.protocol import Gates, Method, Protocol
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort
from viewrank.study.methods import learner_for
from viewrank.study.methods.base import Learner, Ranker
from viewrank.study.representation import Scaling, Subspace, complete, encode, fit_scaling, standardise

LatentKey = tuple[int, tuple[int, ...]]  # a rank, and the features that are completed


def has_enough_labels(labels: Codes, gates: Gates) -> bool:
    return (
        count(labels == POSITIVE) >= gates.min_training_positives
        and count(labels == NEGATIVE) >= gates.min_training_negatives
    )


@dataclass(frozen=True)
class Design:
    """The inputs that some methods share, for a fold's references and then its held-out rows."""

    matrix: Floats
    references: int
    first_copy: Ints  # for each row, the first with the same inputs
    learnt: Arrays  # what made the latent columns, to be saved with each model
    protocol: Protocol
    _learners: dict[str, Learner] = field(default_factory=dict)

    def learner(self, method: Method) -> Learner:
        if method.ranker not in self._learners:
            self._learners[method.ranker] = self.learner_on(slice(self.references), method)
        return self._learners[method.ranker]

    def learner_on(self, rows: Ints | slice, method: Method) -> Learner:
        return learner_for(method, self.matrix[rows], self.protocol)

    def scored(self, score: Callable[[Floats], Floats], rows: Ints | slice = slice(None)) -> Floats:
        """Scores each distinct row once: a blocked product would give its copies different last bits."""
        distinct, copy_of = np.unique(self.first_copy[rows], return_inverse=True)
        return score(self.matrix[distinct])[copy_of]

    def save(self, method: Method, ranker: Ranker) -> Arrays:
        return prefixed(method.name, ranker.save() | self.learnt)


class Fold:
    """Learns from the training rows, and scores the references and the held-out rows.

    Given the arrays of `saved` models, it uses their scaling, subspaces and rankers, and fits only what they lack.
    """

    def __init__(
        self, cohort: Cohort, index: int, protocol: Protocol, methods: Sequence[Method], saved: Arrays | None = None
    ) -> None:
        self.index, self.protocol, self.methods, self._saved = index, protocol, methods, saved or {}
        self.references, self.held_out = cohort.references(index), cohort.held_out(index)
        self.labels = cohort.labels[self.references]
        self.test_rows = len(self.references) + np.flatnonzero(cohort.labels[self.held_out] != UNKNOWN)  # in a design
        self._weights = view_weights(protocol)

        training = cohort.features[cohort.population.splits.train[index]]
        self._scaling = Scaling(saved["median"], saved["scale"]) if saved else fit_scaling(training, protocol.scaling)
        self._subspaces = self._learn_subspaces(training)
        del training

        scored = cohort.features[np.concatenate([self.references, self.held_out])]
        self._seen = ~np.isnan(scored)
        self._z = standardise(scored, self._scaling, protocol.scaling)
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
        continuous, learnt = self._z[:, values], {}
        if latent:
            continuous = np.column_stack([self.coordinates(method), continuous])
            mean, deviation = self._moments(method, continuous[: len(self.references)])
            continuous = (continuous - mean) / deviation
            learnt = vars(self._subspaces[self._latent_key(method)]) | {"mean": mean, "deviation": deviation}
        matrix = np.ascontiguousarray(np.column_stack([continuous, self._seen[:, masks]]))
        first_copy = self._first_copy(frozenset(latent + values), frozenset(latent + masks))
        return Design(matrix, len(self.references), first_copy, learnt, self.protocol)

    def ranker(self, method: Method, design: Design) -> Ranker:
        learner, saved = design.learner(method), under(method.name, self._saved)
        return learner.load(saved) if saved else learner.fit(self.labels, method)

    def coordinates(self, method: Method) -> Floats:
        return self._coordinates[self._latent_key(method)]

    def save(self) -> Arrays:
        """What all of the fold's models share."""
        return vars(self._scaling) | {"references": self.references}

    def _latent_key(self, method: Method) -> LatentKey:
        return self.protocol.rank_of(method), tuple(self.protocol.columns(method.latent))

    def _learn_subspaces(self, training: Floats) -> dict[LatentKey, Subspace]:
        """One completion for each rank and set of features. Overwrites `training`."""
        seen, limits = ~np.isnan(training), self.protocol.scaling.clip * self._weights
        values = standardise(training, self._scaling, self.protocol.scaling)
        values *= self._weights
        subspaces = {}
        for method in (method for method in self.methods if method.latent):
            rank, columns = key = self._latent_key(method)
            if saved := under(method.name, self._saved):
                subspaces[key] = Subspace(saved["centre"], saved["basis"])
            elif key not in subspaces:
                used = slice(None) if len(columns) == len(limits) else list(columns)  # a slice copies nothing
                subspaces[key] = complete(values[:, used], seen[:, used], limits[used], rank, self.protocol.embedding)
        return subspaces

    def _encode(self, key: LatentKey, subspace: Subspace) -> Floats:
        columns = list(key[1])
        weighted = self._z[:, columns] * self._weights[columns]
        return encode(weighted, self._seen[:, columns], subspace, self.protocol.embedding)

    def _moments(self, method: Method, references: Floats) -> tuple[Floats, Floats]:
        if saved := under(method.name, self._saved):
            return saved["mean"], saved["deviation"]
        return mean_and_deviation(references, self.protocol.scaling.min_spread)

    def _first_copy(self, values: frozenset[int], masks: frozenset[int]) -> Ints:
        if (values, masks) not in self._first_copies:
            numbers = np.ascontiguousarray(self._z[:, sorted(values)] + 0.0)  # adding zero makes -0.0 into 0.0
            inputs = np.column_stack([numbers.view(np.uint8), np.packbits(self._seen[:, sorted(masks)], axis=1)])
            first, copy_of = distinct_rows(inputs)
            self._first_copies[values, masks] = first[copy_of]
        return self._first_copies[values, masks]


def view_weights(protocol: Protocol) -> Floats:
    """In the completion each view counts the same, however many features it has (C5)."""
    return np.concatenate([[len(view.features) ** -0.5] * len(view.features) for view in protocol.views])


def mean_and_deviation(references: Floats, min_spread: float) -> tuple[Floats, Floats]:
    deviation = references.std(axis=0)
    return references.mean(axis=0), np.where(deviation < min_spread, 1.0, deviation)
