"""From some rows' features to the columns that a method sees (C7, U10), with exact ties between equal rows (C11)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from viewrank.arrays import Arrays, Flags, Floats, Ints, blocks, columns_of, first_copies, prefixed, rows_of
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.methods import KINDS, learner_for
from viewrank.study.methods.base import Learner, Ranker
from viewrank.study.representation import Scaling, Subspace, encode, standardise

LatentKey = tuple[int, tuple[int, ...]]  # a rank, and the features that are completed
Moments = tuple[Floats, Floats]  # the mean and deviation of a latent method's continuous columns
_NUMBERS_SCORED_AT_ONCE = 2**21


def latent_key(method: Method, protocol: Protocol) -> LatentKey:
    return protocol.rank_of(method), tuple(protocol.columns(method.latent))


def design_key(method: Method, protocol: Protocol) -> object:
    """Methods with equal keys differ only in their ranker or ridge, and can share a design."""
    values, masks = (tuple(protocol.columns(selectors)) for selectors in (method.values, method.masks))
    raw = KINDS[method.ranker].takes_gaps and method.ranker
    return latent_key(method, protocol), values, masks, method.presence, raw


def view_weights(protocol: Protocol) -> Floats:
    """In the completion each view counts the same, however many features it has (C5)."""
    return np.concatenate([[len(view.features) ** -0.5] * len(view.features) for view in protocol.views])


class Prepared:
    """Some rows as a fold sees them: scaled, and encoded in its subspaces."""

    def __init__(
        self,
        features: Floats,
        rows: Ints,
        scaling: Scaling,
        subspaces: Mapping[LatentKey, Subspace],
        protocol: Protocol,
    ) -> None:
        self._features, self._rows, self._protocol = features, rows, protocol
        values = rows_of(features, rows)
        self._seen = ~np.isnan(values)
        self._z = standardise(values, scaling, protocol.scaling)
        self._z += 0.0  # makes -0.0 into 0.0, so that equal values have equal bytes
        self._coordinates = {key: self._encode(list(key[1]), subspace) for key, subspace in subspaces.items()}
        self._first_copies: dict[object, Ints] = {}

    def coordinates(self, method: Method) -> Floats:
        return self._coordinates[latent_key(method, self._protocol)]

    def continuous(self, method: Method, rows: slice = slice(None)) -> Floats:
        kind, columns = KINDS[method.ranker], self._protocol.columns(method.values)
        if kind.takes_gaps:
            return kind.unscaled(self._features, self._rows[rows], columns)
        values = columns_of(self._z[rows], columns)
        return np.column_stack([self.coordinates(method)[rows], values]) if method.latent else values

    def matrix(self, method: Method, moments: Moments | None) -> Floats:
        continuous, flags = self.continuous(method), self._flags(method, self._protocol.columns(method.masks))
        if moments:
            continuous = (continuous - moments[0]) / moments[1]
        matrix = np.empty((len(flags), continuous.shape[1] + flags.shape[1]))
        return np.concatenate([continuous, flags], axis=1, out=matrix)

    def first_copy(self, method: Method) -> Ints:
        """For each row, the first with the same inputs. Latent coordinates are judged by what they were made from."""
        if KINDS[method.ranker].takes_gaps:  # no product of matrices, so equal rows tie by themselves
            return np.arange(len(self._rows))
        values, masks = (self._protocol.columns(method.latent + own) for own in (method.values, method.masks))
        key = tuple(values), tuple(masks), method.presence
        if key not in self._first_copies:
            flags = np.packbits(self._flags(method, masks), axis=1)
            self._first_copies[key] = first_copies(
                np.column_stack([np.ascontiguousarray(columns_of(self._z[rows], values)).view(np.uint8), flags[rows]])
                for rows in blocks(len(flags), len(values) // 4)
            )
        return self._first_copies[key]

    def _flags(self, method: Method, masks: list[int]) -> Flags:
        present = [self._seen[:, self._protocol.columns([view])].any(axis=1) for view in method.presence]
        return np.column_stack([self._seen[:, masks], *present])

    def _encode(self, columns: list[int], subspace: Subspace) -> Floats:
        weighted = self._z[:, columns] * view_weights(self._protocol)[columns]
        return encode(weighted, self._seen[:, columns], subspace, self._protocol.embedding)


@dataclass(frozen=True)
class Design:
    """The inputs that some methods share, for a fold's references and then its held-out rows."""

    matrix: Floats
    hash_rank: Ints  # of the references
    first_copy: Ints
    learnt: Arrays  # what made the latent columns, to be saved with each model
    protocol: Protocol
    _learners: dict[str, Learner] = field(default_factory=dict)

    @cached_property
    def held_out(self) -> slice:
        return slice(len(self.hash_rank), None)

    def learner(self, method: Method) -> Learner:
        if method.ranker not in self._learners:
            self._learners[method.ranker] = self.learner_on(slice(len(self.hash_rank)), method)
        return self._learners[method.ranker]

    def learner_on(self, rows: Ints | slice, method: Method) -> Learner:
        return learner_for(method, self.matrix[rows], self.hash_rank[rows], self.protocol)

    def scored(self, score: Callable[[Floats], Floats], rows: Ints | slice = slice(None)) -> Floats:
        """Scores each distinct row once: a blocked product would give its copies different last bits."""
        distinct, copy_of = np.unique(self.first_copy[rows], return_inverse=True)
        parts = np.array_split(distinct, 1 + len(distinct) * self.matrix.shape[1] // _NUMBERS_SCORED_AT_ONCE)
        return np.concatenate([score(self.matrix[part]) for part in parts])[copy_of]

    def save(self, method: Method, ranker: Ranker) -> Arrays:
        return prefixed(method.name, ranker.save() | self.learnt)
