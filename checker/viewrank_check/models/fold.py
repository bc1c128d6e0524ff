"""One fold's designs, built again method by method, and its saved models held to them (C4 to C11, U9 to U13)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audit import Audit
from ..custody.archives import SavedArrays
from ..findings import Code
from ..reading.cells import Bools, Floats, Ints, Texts
from ..rebuild.cohort import Cohort
from ..rebuild.splits import hash_places
from ..site import Site
from ..spec.methods import Method
from ..spec.study import Study
from .completion import Completion, Decomposition, encode, first_equal_rows, standardise
from .given import GivenRanker, missing_last
from .kernel import KernelRanker
from .landmarks import LandmarkRanker
from .logistic import LogisticRanker
from .ranker import Ranker, References, SavedFit, Scores
from .trees import TreeRanker

Features = tuple[int, ...]
Part = Callable[[Ints], NDArray[Any]]  # a few neighbouring columns of a design, for any rows
RANKERS: dict[str, type[Ranker]] = {
    "kernel": KernelRanker,
    "logistic": LogisticRanker,
    "trees": TreeRanker,
    "given": GivenRanker,
}
PART_VALUES = 2**19  # a design is made and compared about this many values at a time
UNSCALED = ("trees", "given")  # the rankers that see the features themselves (U10, U11)


def ranker_for(method: Method, references: References, study: Study) -> Ranker:
    if method.ranker == "kernel" and study.format > 1 and len(references) > study.own.landmarks.past:
        return LandmarkRanker(references, method.ridge, study)
    return RANKERS[method.ranker](references, method.ridge, study)


@dataclass(frozen=True)
class Groundwork:
    """What a fold learns without labels. The ablation goes on from the comparison's."""

    median: Floats
    scale: Floats
    decompositions: dict[tuple[Features, int], Decomposition] = field(default_factory=dict)  # by features and rank
    bases: dict[str, Floats] = field(default_factory=dict)  # by method, each facing the same way as the saved one


@dataclass(frozen=True)
class Fit:
    """What the saved scores of some rows are held to. A fold's rows are its references, then its held-out rows."""

    names: Texts
    equals: Ints  # rows with the same number have equal inputs (C11)
    scores: Scores

    def of(self, rows: Ints | slice) -> Fit:
        return Fit(self.names[rows], self.equals[rows], self.scores.of(rows))

    def check_scores(self, site: Site, what: str, found: Floats, study: Study, code: Code | None = None) -> None:
        """Saved scores must be near the checker's own, and nearer still to what the saved model gives."""
        scores, names, replay = self.scores, self.names, study.tolerances.replay
        if scores.own is not None:
            site.under(code or Code.SCORE, scores.clause).agree(what, found, scores.own, scores.tolerance, names=names)
        if scores.replayed is not None:
            site.under(code or Code.SCORE_REPLAY).agree(what, found, scores.replayed, replay, names=names)

    def check_ties(self, site: Site, what: str, found: Floats) -> None:
        first = np.zeros(self.equals.max(initial=0) + 1)
        first[self.equals[::-1]] = found[::-1]
        site.under(Code.TIE).agree(f"{what} of equal rows", found, first[self.equals], names=self.names, nullable=True)


class Fold:
    """A valid fold under its verified scaling. Of its features it holds one design at a time, and no other copy."""

    def __init__(self, audit: Audit, cohort: Cohort, number: int, groundwork: Groundwork) -> None:
        self.study, self.protocol, self.cohort = audit.study, audit.study.protocol, cohort
        self.number, self.groundwork = number, groundwork
        self.references, self.held_out = cohort.references(number), cohort.held_out(number)
        self.rows = np.concatenate([self.references, self.held_out])
        self.names, self.labels = cohort.designations[self.rows], cohort.labels[self.references]
        self.weights = np.concatenate([np.full(len(view), len(view) ** -0.5) for view in self.study.views.values()])
        self._encodings: dict[tuple[Features, bytes], Floats] = {}
        self._equal_rows: dict[object, Ints] = {}

    def complete(self, methods: list[Method]) -> None:
        """Run the completions that these methods need and that have not been run."""
        done = self.groundwork.decompositions
        pending = {(method.latent, method.rank) for method in methods if method.latent} - done.keys()
        for latent in {latent for latent, _ in pending}:
            completion = self._training_rows(latent)
            for key in (key for key in pending if key[0] == latent):
                done[key] = completion.fit(key[1], self.protocol.embedding, self.protocol.scaling.clip)

    def _training_rows(self, latent: Features) -> Completion:
        rows = np.flatnonzero(self.cohort.splits.trains[:, self.number])
        return Completion(*self._z_and_masks(latent, rows), self.weights[list(latent)])

    def check_embedding(self, method: Method, saved: SavedArrays) -> None:
        """Check the saved centre and basis, and go on with the checker's own basis, turned to face the same way."""
        own, tolerance = self.groundwork.decompositions[method.latent, method.rank], self.study.tolerances.model
        saved.compare(Code.COMPLETION, f"{method.name}.centre", own.centre, tolerance)
        saved_basis = saved.take(Code.COMPLETION, f"{method.name}.basis", (method.rank, len(method.latent)))
        basis = self.groundwork.bases[method.name] = own.basis_nearest(np.clip(saved_basis, -1, 1))
        saved.at(Code.COMPLETION).agree(f"{method.name}.basis", saved_basis, basis, tolerance)

    def coordinates(self, method: Method) -> Floats:
        """The latent coordinates of the fold's rows, once the method's embedding has been checked."""
        basis = self.groundwork.bases[method.name]
        key = method.latent, basis.tobytes()
        if key not in self._encodings:
            centre = self.groundwork.decompositions[method.latent, method.rank].centre
            z, observed = self._z_and_masks(method.latent, self.rows)
            z *= self.weights[list(method.latent)]
            self._encodings[key] = encode(z, observed, centre, basis, self.protocol.embedding.encoder_ridge)
        return self._encodings[key]

    def check_method(self, method: Method, saved: SavedArrays) -> Fit:
        equals, split = self._equals(method), len(self.references)
        # A held-out row that equals an earlier row is not scored again.
        others = split + np.flatnonzero(equals[split:] == np.arange(split, len(equals)))
        design, standardising = self.design(method, others)
        for name, expected in standardising.items():
            saved.compare(Code.DESIGN, f"{method.name}.{name}", expected, self.study.tolerances.model)
        ranker = ranker_for(method, self.references_of(design), self.study)
        [scores] = ranker.confirm([SavedFit(saved, method.name, self.labels)], design[split:])
        places = np.arange(len(equals))
        places[others] = split + np.arange(len(others))
        return Fit(self.names, equals, scores.of(places[equals]))

    def references_of(self, design: Floats) -> References:
        split = len(self.references)
        return References(design[:split], self.names[:split], self._places)

    @cached_property
    def _places(self) -> Ints:
        return hash_places(self.names[: len(self.references)])

    def design(self, method: Method, others: Ints) -> tuple[Floats, dict[str, Floats]]:
        """The columns of C7 and U10, and the `mean` and `deviation` that standardised them, if any did.

        Its rows are the references, and then those at the places `others` among the fold's rows.
        """
        places = np.concatenate([np.arange(len(self.references)), others])
        rank = method.rank if method.latent else 0
        design = np.empty((len(places), design_width(method)), order="F")
        _fill(design[:, rank:], self._parts(method, method.values, method.masks), self.rows[places])
        if not method.latent:
            return design, {}
        design[:, :rank] = self.coordinates(method)[places]
        columns = design[:, : rank + len(method.values)]
        references = columns[: len(self.references)]
        mean, deviation = references.mean(axis=0), references.std(axis=0)
        deviation[deviation < self.protocol.scaling.min_spread] = 1
        columns -= mean
        columns /= deviation
        return design, {"mean": mean, "deviation": deviation}

    def _equals(self, method: Method) -> Ints:
        """For each of the fold's rows, the place of the first with equal inputs (C11, U10)."""
        values, masks = _union(method.latent, method.values), _union(method.latent, method.masks)
        key = values, masks, method.presence, method.ranker in UNSCALED
        if key not in self._equal_rows:
            self._equal_rows[key] = first_equal_rows(self.rows, self._parts(method, values, masks))
        return self._equal_rows[key]

    def _parts(self, method: Method, values: Features, masks: Features) -> Iterator[Part]:
        """The values as the method's ranker sees them, then the masks, then the method's `presence`."""
        yield from self._in_parts({"given": self._given, "trees": self._raw}.get(method.ranker, self._z), values)
        yield from self._in_parts(self._masks, masks)
        yield from (partial(self._presence, view) for view in method.presence)

    def _in_parts(self, columns: Callable[[Features, Ints], NDArray[Any]], features: Features) -> list[Part]:
        step = max(1, PART_VALUES // len(self.rows))
        return [partial(columns, batch) for batch in batched(features, step, strict=False)]

    def _z_and_masks(self, features: Features, rows: Ints) -> tuple[Floats, Bools]:
        z, masks = np.empty((len(rows), len(features))), np.empty((len(rows), len(features)), bool)
        _fill(z, self._in_parts(self._z, features), rows)
        _fill(masks, self._in_parts(self._masks, features), rows)
        return z, masks

    def _raw(self, features: Features, rows: Ints) -> Floats:
        return np.array([self.cohort.features[:, feature].take(rows) for feature in features]).T

    def _z(self, features: Features, rows: Ints) -> Floats:
        median, scale = self.groundwork.median.take(features), self.groundwork.scale.take(features)
        return standardise(self._raw(features, rows), median, scale, self.protocol.scaling)

    def _given(self, features: Features, rows: Ints) -> Floats:
        return missing_last(self.cohort.features[:, features[0]])[rows, None]

    def _masks(self, features: Features, rows: Ints) -> Bools:
        return ~np.isnan(self._raw(features, rows))

    def _presence(self, view: Features, rows: Ints) -> Bools:
        return self.cohort.has_any(view)[rows, None]


def design_width(method: Method) -> int:
    return (method.rank if method.latent else 0) + len(method.values) + len(method.masks) + len(method.presence)


def _fill(matrix: NDArray[Any], parts: Iterable[Part], rows: Ints) -> None:
    start = 0
    for part in parts:
        columns = part(rows)
        matrix[:, start : start + columns.shape[1]] = columns
        start += columns.shape[1]


def _union(one: Features, other: Features) -> Features:
    return tuple(sorted({*one, *other}))
