"""From some rows' features to the columns that a method sees (C4, C7, U10), with ties between equal rows (C11)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from viewrank.arrays import (
    Flags,
    Floats,
    Ints,
    cells_of,
    columns_of,
    first_copies,
    quartiles,
    rows_of,
)
from viewrank.spec.protocol import Method, Protocol, ScalingRule
from viewrank.study.completion import Subspace, encode
from viewrank.study.methods import KINDS, learner_for
from viewrank.study.methods.base import Learner, Ranker

LatentKey = tuple[int, tuple[int, ...]]  # a rank, and the features that are completed
Moments = tuple[Floats, Floats]  # the mean and deviation of a latent method's continuous columns
NUMBERS_SCORED_AT_ONCE = 2**20


@dataclass(frozen=True)
class Scaling:
    median: Floats
    scale: Floats


def fit_scaling(features: Floats, training: Ints, rule: ScalingRule) -> Scaling:
    low, median, high = np.array([quartiles(column.take(training)) for column in features.T]).T
    return Scaling(median, np.where(high - low < rule.min_spread, 1.0, high - low))


def standardise(features: Floats, scaling: Scaling, rule: ScalingRule) -> Floats:
    """Overwrites `features` with clipped standard scores, and 0 for what is missing."""
    with np.errstate(over="ignore"):  # an overflow is clipped like any other outlier
        z = np.subtract(features, scaling.median, out=features)
        z /= scaling.scale
    z.clip(-rule.clip, rule.clip, out=z)
    z[np.isnan(z)] = 0.0
    return z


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

    def continuous(self, method: Method, rows: Ints) -> Floats:
        kind, columns = KINDS[method.ranker], self._protocol.columns(method.values)
        if kind.takes_gaps:
            return kind.unscaled(self._features, self._rows[rows], columns)
        values = cells_of(self._z, rows, columns)
        return np.column_stack([self.coordinates(method)[rows], values]) if method.latent else values

    def design(self, method: Method, moments: Moments | None, hash_rank: Ints) -> Design:
        """The first rows are the references, and `hash_rank` is theirs."""
        flags = self._flags(method, self._protocol.columns(method.masks))

        def matrix(rows: Ints) -> Floats:
            continuous = self.continuous(method, rows)
            return np.column_stack([(continuous - moments[0]) / moments[1] if moments else continuous, flags[rows]])

        return Design(matrix, hash_rank, self._first_copy(method), self._protocol)

    def _first_copy(self, method: Method) -> Ints:
        """For each row, the first with the same inputs. Latent coordinates are judged by what they were made from."""
        if KINDS[method.ranker].takes_gaps:  # no product of matrices, so equal rows tie by themselves
            return np.arange(len(self._rows))
        values, masks = (self._protocol.columns(method.latent + own) for own in (method.values, method.masks))
        key = tuple(values), tuple(masks), method.presence
        if key not in self._first_copies:
            flags = np.packbits(self._flags(method, masks), axis=1)
            self._first_copies[key] = first_copies(columns_of(self._z, values), flags)
        return self._first_copies[key]

    def _flags(self, method: Method, masks: list[int]) -> Flags:
        present = [columns_of(self._seen, self._protocol.columns([view])).any(axis=1) for view in method.presence]
        return np.column_stack([self._seen[:, masks], *present])

    def _encode(self, columns: list[int], subspace: Subspace) -> Floats:
        weighted = self._z[:, columns] * view_weights(self._protocol)[columns]
        return encode(weighted, self._seen[:, columns], subspace, self._protocol.embedding)


@dataclass(frozen=True)
class Design:
    """The inputs that some methods share, for a fold's references and then its held-out rows."""

    matrix: Callable[[Ints], Floats]  # made for some rows at a time, so that a wide one is never held whole
    hash_rank: Ints  # of the references
    first_copy: Ints
    protocol: Protocol
    _learners: dict[str, Learner] = field(default_factory=dict)

    @property
    def held_out(self) -> slice:
        return slice(len(self.hash_rank), None)

    def learner(self, method: Method) -> Learner:
        if method.ranker not in self._learners:
            self._learners[method.ranker] = self.learner_on(np.arange(len(self.hash_rank)), method)
        return self._learners[method.ranker]

    def learner_on(self, rows: Ints, method: Method) -> Learner:
        return learner_for(method, self.matrix(rows), self.hash_rank[rows], self.protocol)

    def scored(self, score: Callable[[Floats], Floats], rows: Ints | slice = slice(None)) -> Floats:
        """Scores each distinct row once: a blocked product would give its copies different last bits."""
        distinct, copy_of = np.unique(self.first_copy[rows], return_inverse=True)
        parts = np.array_split(distinct, 1 + len(distinct) * len(self.protocol.features) // NUMBERS_SCORED_AT_ONCE)
        return np.concatenate([score(self.matrix(part)) for part in parts])[copy_of]

    def scored_by_each(self, method: Method, rankers: Sequence[Ranker], rows: Ints | slice = slice(None)) -> Floats:
        """Rankers x rows, in one pass. All are of the method's kind."""
        return np.ascontiguousarray(self.scored(partial(self.learner(method).score_each, rankers), rows).T)
