"""One fold's work: what it learns from its training rows, and each method's design and ranker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from viewrank.arrays import Arrays, Codes, Flags, Floats, Ints, cells_of, columns_of, count, prefixed, under
from viewrank.progress import log
from viewrank.spec.protocol import Gates, Method, Protocol
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort
from viewrank.study.completion import Subspace, complete, parts_by_gaps
from viewrank.study.design import (
    Design,
    LatentKey,
    Moments,
    Prepared,
    Scaling,
    design_key,
    fit_scaling,
    latent_key,
    standardise,
    view_weights,
)
from viewrank.study.methods.base import Ranker


def has_enough_labels(labels: Codes, gates: Gates) -> bool:
    return bool(are_enough(count(labels == POSITIVE), count(labels == NEGATIVE), gates))


def are_enough(positives: Ints | int, negatives: Ints | int, gates: Gates) -> Flags:
    return np.asarray((positives >= gates.min_training_positives) & (negatives >= gates.min_training_negatives))


def sharing_designs(methods: Sequence[Method], protocol: Protocol) -> list[list[Method]]:
    groups: dict[object, list[Method]] = {}
    for method in methods:
        groups.setdefault(design_key(method, protocol), []).append(method)
    return list(groups.values())


@dataclass(frozen=True)
class Model:
    """All that one method needs to score rows that its fold has never seen."""

    method: Method
    protocol: Protocol
    scaling: Scaling
    subspaces: dict[LatentKey, Subspace]
    moments: Moments | None
    ranker: Ranker

    def score(self, features: Floats) -> Floats:
        rows = Prepared(features, np.arange(len(features)), self.scaling, self.subspaces, self.protocol)
        return rows.design(self.method, self.moments, np.empty(0, np.int64)).scored(self.ranker.score)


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
        self._hash_rank = cohort.population.hash_rank[self.references] if protocol.landmarks else self.references

        training = np.flatnonzero(cohort.population.splits.train[index])
        self._scaling = (
            Scaling(saved["median"], saved["scale"])
            if saved
            else fit_scaling(cohort.features, training, protocol.scaling)
        )
        self._subspaces = self._learn_subspaces(cohort.features, training)
        rows = np.concatenate([self.references, self.held_out])
        self._rows = Prepared(cohort.features, rows, self._scaling, self._subspaces, protocol)

    def tasks[T](self, work: Callable[[Fold, list[Method]], T]) -> Iterator[Callable[[], T]]:
        """The work for each group of methods that share a design. Once the last is done, nothing holds the fold."""
        return (partial(work, self, sharing) for sharing in sharing_designs(self.methods, self.protocol))

    def design(self, method: Method) -> Design:
        return self._rows.design(method, self._moments(method), self._hash_rank)

    def ranker(self, method: Method, design: Design) -> Ranker:
        learner, saved = design.learner(method), under(method.name, self._saved)
        return learner.load(saved) if saved else learner.fit(self.labels, method)

    def model(self, method: Method) -> Model:
        key = latent_key(method, self.protocol)
        subspaces, ranker = (
            {key: self._subspaces[key]} if method.latent else {},
            self.ranker(method, self.design(method)),
        )
        return Model(method, self.protocol, self._scaling, subspaces, self._moments(method), ranker)

    def coordinates(self, method: Method) -> Floats:
        return self._rows.coordinates(method)

    def save(self) -> Arrays:
        """What all of the fold's models share."""
        return vars(self._scaling) | {"references": self.references}

    def save_model(self, method: Method, ranker: Ranker) -> Arrays:
        """The ranker, and what made its latent columns."""
        arrays = ranker.save()
        if moments := self._moments(method):
            subspace = self._subspaces[latent_key(method, self.protocol)]
            arrays |= {"centre": subspace.centre, "basis": subspace.basis, "mean": moments[0], "deviation": moments[1]}
        return prefixed(method.name, arrays)

    def _learn_subspaces(self, features: Floats, training: Ints) -> dict[LatentKey, Subspace]:
        """One completion for each rank and set of features."""
        subspaces = {}
        for method in (method for method in self.methods if method.latent):
            rank, columns = key = latent_key(method, self.protocol)
            if saved := under(method.name, self._saved):
                subspaces[key] = Subspace(saved["centre"], saved["basis"])
            elif key not in subspaces:
                subspaces[key] = self._complete(features, training, list(columns), rank)
                if subspaces[key].tied and not self.protocol.embedding.tie_ratio:
                    log.warning(
                        f"In fold {self.index}, directions of the completion tie at rank {rank}. The protocol does not "
                        f"say which to keep, so another linear algebra library may give `{method.name}` other scores."
                    )
        return subspaces

    def _complete(self, features: Floats, training: Ints, columns: list[int], rank: int) -> Subspace:
        rule, weights = self.protocol.scaling, view_weights(self.protocol)[columns]
        scaling = Scaling(self._scaling.median[columns], self._scaling.scale[columns])
        seen = ~np.isnan(columns_of(features, columns))[training]

        def weighted(rows: Ints) -> Floats:
            return standardise(cells_of(features, training[rows], columns), scaling, rule) * weights

        parts = ((weighted(rows), seen[rows]) for rows in parts_by_gaps(seen))
        return complete(parts, rule.clip * weights, rank, self.protocol.embedding)

    def _moments(self, method: Method) -> Moments | None:
        if not method.latent:
            return None
        if saved := under(method.name, self._saved):
            return saved["mean"], saved["deviation"]
        references = self._rows.continuous(method, np.arange(len(self.references)))
        return mean_and_deviation(references, self.protocol.scaling.min_spread)


def mean_and_deviation(references: Floats, min_spread: float) -> Moments:
    deviation = references.std(axis=0)
    return references.mean(axis=0), np.where(deviation < min_spread, 1.0, deviation)
