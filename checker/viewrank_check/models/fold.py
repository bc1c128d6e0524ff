"""One fold's designs, built again method by method, and its saved models held to them (C4 to C11, U9 to U13)."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..audit import Audit
from ..custody.archives import SavedArrays
from ..findings import Code
from ..reading.cells import Bools, Floats, Ints, Texts
from ..rebuild.cohort import Cohort
from ..rebuild.splits import hash_places
from ..site import Site
from ..spec.methods import Method
from ..spec.study import Study
from .completion import Completion, Decomposition, distinct_rows, encode, standardise
from .given import GivenRanker, missing_last
from .kernel import KernelRanker
from .landmarks import LandmarkRanker
from .logistic import LogisticRanker
from .ranker import Ranker, References, SavedFit, Scores
from .trees import TreeRanker

Features = tuple[int, ...]
RANKERS: dict[str, type[Ranker]] = {
    "kernel": KernelRanker,
    "logistic": LogisticRanker,
    "trees": TreeRanker,
    "given": GivenRanker,
}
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

    def of(self, rows: Ints | slice) -> "Fit":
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
    """A valid fold under its verified scaling. What methods have in common is computed once."""

    def __init__(self, audit: Audit, cohort: Cohort, number: int, groundwork: Groundwork) -> None:
        self.study, self.protocol, self.cohort = audit.study, audit.study.protocol, cohort
        self.number, self.groundwork = number, groundwork
        self.references, self.held_out = cohort.references(number), cohort.held_out(number)
        self.rows = np.concatenate([self.references, self.held_out])
        self.names, self.labels = cohort.designations[self.rows], cohort.labels[self.references]
        self.weights = np.concatenate([np.full(len(view), len(view) ** -0.5) for view in self.study.views.values()])
        features = cohort.features[self.rows]
        self.z = standardise(features, groundwork.median, groundwork.scale, self.protocol.scaling)
        self.observed = ~np.isnan(features)
        self._encodings: dict[tuple[Features, bytes], Floats] = {}
        self._equal_rows: dict[object, tuple[Ints, Ints]] = {}

    def complete(self, methods: list[Method]) -> None:
        """Run the completions that these methods need and that have not been run."""
        done = self.groundwork.decompositions
        pending = {(method.latent, method.rank) for method in methods if method.latent} - done.keys()
        for latent in {latent for latent, _ in pending}:
            completion = self._training_rows(list(latent))
            for key in (key for key in pending if key[0] == latent):
                done[key] = completion.fit(key[1], self.protocol.embedding, self.protocol.scaling.clip)

    def _training_rows(self, columns: list[int]) -> Completion:
        training = self.cohort.features.T[columns].compress(self.cohort.splits.trains[:, self.number], axis=1).T
        median, scale = self.groundwork.median[columns], self.groundwork.scale[columns]
        z = standardise(training, median, scale, self.protocol.scaling)
        return Completion(z, ~np.isnan(training), self.weights[columns])

    def check_embedding(self, method: Method, saved: SavedArrays) -> None:
        """Check the saved centre and basis, and go on with the checker's own basis, turned to face the same way."""
        own, tolerance = self.groundwork.decompositions[method.latent, method.rank], self.study.tolerances.model
        saved.compare(Code.COMPLETION, f"{method.name}.centre", own.centre, tolerance)
        saved_basis = saved.take(Code.COMPLETION, f"{method.name}.basis", (method.rank, len(method.latent)))
        basis = self.groundwork.bases[method.name] = own.basis_nearest(np.clip(saved_basis, -1, 1))
        saved.at(Code.COMPLETION).agree(f"{method.name}.basis", saved_basis, basis, tolerance)

    def coordinates(self, method: Method) -> Floats:
        """The latent coordinates of the fold's rows, once the method's embedding has been checked."""
        latent, basis = list(method.latent), self.groundwork.bases[method.name]
        key = method.latent, basis.tobytes()
        if key not in self._encodings:
            centre = self.groundwork.decompositions[method.latent, method.rank].centre
            weighted, ridge = self.z[:, latent] * self.weights[latent], self.protocol.embedding.encoder_ridge
            self._encodings[key] = encode(weighted, self.observed[:, latent], centre, basis, ridge)
        return self._encodings[key]

    def check_method(self, method: Method, saved: SavedArrays) -> Fit:
        firsts, equals = self._equals(method)
        design, standardising = self.design(method)
        for name, expected in standardising.items():
            saved.compare(Code.DESIGN, f"{method.name}.{name}", expected, self.study.tolerances.model)
        split = len(self.references)
        others = np.sort(firsts[firsts >= split])  # a held-out row that equals an earlier row is not scored again
        ranker = ranker_for(method, self.references_of(design), self.study)
        [scores] = ranker.confirm([SavedFit(saved, method.name, self.labels)], design[others])
        places = np.where(firsts < split, firsts, split + np.searchsorted(others, firsts))
        return Fit(self.names, equals, scores.of(places[equals]))

    def references_of(self, design: Floats) -> References:
        split = len(self.references)
        return References(design[:split], self.names[:split], self._places)

    @cached_property
    def _places(self) -> Ints:
        return hash_places(self.names[: len(self.references)])

    def design(self, method: Method) -> tuple[Floats, dict[str, Floats]]:
        """The columns of C7 and U10, and the `mean` and `deviation` that standardised them, if any did."""
        latent = [self.coordinates(method)] if method.latent else []
        design = np.hstack([*latent, self._values(method, method.values), *self._flags(method.masks, method.presence)])
        if not method.latent:
            return design, {}
        columns = design[:, : method.rank + len(method.values)]
        references = columns[: len(self.references)]
        mean, deviation = references.mean(axis=0), references.std(axis=0)
        deviation[deviation < self.protocol.scaling.min_spread] = 1
        columns -= mean
        columns /= deviation
        return design, {"mean": mean, "deviation": deviation}

    def _values(self, method: Method, features: Features) -> Floats:
        if method.ranker == "given":
            return missing_last(self.cohort.features[:, features[0]])[self.rows, None]
        if method.ranker == "trees":
            return np.asarray(self.cohort.features[np.ix_(self.rows, np.array(features))])
        return self.z.take(features, axis=1)

    def _flags(self, masks: Features, presence: tuple[Features, ...]) -> list[Bools]:
        present = [self.observed.take(view, axis=1).any(axis=1, keepdims=True) for view in presence]
        return [self.observed.take(masks, axis=1), *map(np.asarray, present)]

    def _equals(self, method: Method) -> tuple[Ints, Ints]:
        """The first of each set of rows with equal inputs (C11, U10), and the set of each row."""
        values, masks = _union(method.latent, method.values), _union(method.latent, method.masks)
        key = values, masks, method.presence, method.ranker in UNSCALED
        if key not in self._equal_rows:
            numbers = self._values(method, values)
            if method.ranker in UNSCALED:  # equal values must have equal bytes, which -0.0 and NaN need not
                numbers = np.ascontiguousarray(np.where(np.isnan(numbers), np.inf, numbers + 0.0))
            parts = [numbers, *self._flags(masks, method.presence)]
            self._equal_rows[key] = distinct_rows(np.hstack([part.view(np.uint8) for part in parts]))
        return self._equal_rows[key]


def _union(one: Features, other: Features) -> Features:
    return tuple(sorted({*one, *other}))
