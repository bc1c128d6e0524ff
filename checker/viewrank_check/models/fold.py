"""One fold, fitted again method by method, against the saved model (C4 to C11)."""

from dataclasses import dataclass

import numpy as np

from ..audit import Audit
from ..custody.archives import SavedArrays
from ..findings import Code
from ..reading.cells import Floats, Ints, Texts
from ..rebuild.cohort import UNKNOWN, Cohort
from ..site import Site
from ..spec.study import Method
from .completion import Completion, Decomposition, distinct_rows, encode, standardise
from .rankers import KernelRanker, LogisticRanker

Features = tuple[int, ...]
Decompositions = dict[tuple[Features, int], Decomposition]  # by latent features and rank


@dataclass(frozen=True)
class Fit:
    """A method's results for the rows of a fold: its references first, and then its held-out rows."""

    names: Texts
    equals: Ints  # rows with the same number have equal inputs (C11)
    scores: Floats  # from the checker's own fit
    replayed: Floats  # from the saved model
    labelled_design: Floats  # of the references, and then of the labelled held-out rows


def check_ties(site: Site, what: str, scores: Floats, equals: Ints, names: Texts) -> None:
    first = np.zeros(equals.max(initial=0) + 1)
    first[equals[::-1]] = scores[::-1]
    site.under(Code.TIE).agree(f"{what} of equal rows", scores, first[equals], names=names, nullable=True)


class Fold:
    """A valid fold under its verified scaling. What methods have in common is computed once."""

    def __init__(
        self, audit: Audit, cohort: Cohort, number: int, median: Floats, scale: Floats, done: Decompositions
    ) -> None:
        self.study, self.protocol, self.cohort = audit.study, audit.study.protocol, cohort
        self.number, self.median, self.scale = number, median, scale
        self.references, self.held_out = cohort.references(number), cohort.held_out(number)
        self.rows = np.concatenate([self.references, self.held_out])
        self.names, self.labels = cohort.designations[self.rows], cohort.labels[self.references]
        self.labelled = np.flatnonzero(cohort.labels[self.rows] != UNKNOWN)
        self.weights = np.concatenate([np.full(len(view), len(view) ** -0.5) for view in self.study.views.values()])
        features = cohort.features[self.rows]
        self.z, self.observed = standardise(features, median, scale, self.protocol.scaling), ~np.isnan(features)
        self.decompositions = dict(done)
        self._coordinates: dict[str, Floats] = {}  # by method
        self._encodings: dict[tuple[Features, bytes], Floats] = {}
        self._equal_rows: dict[tuple[Features, Features], tuple[Ints, Ints]] = {}

    def complete(self, methods: list[Method]) -> None:
        """Run the completions that these methods need and that have not been run."""
        pending = {(method.latent, method.rank) for method in methods if method.latent} - self.decompositions.keys()
        for latent in {latent for latent, _ in pending}:
            completion = self._training_rows(list(latent))
            for key in (key for key in pending if key[0] == latent):
                self.decompositions[key] = completion.fit(key[1], self.protocol.embedding, self.protocol.scaling.clip)

    def _training_rows(self, columns: list[int]) -> Completion:
        training = self.cohort.features.T[columns].compress(self.cohort.splits.trains[:, self.number], axis=1).T
        z = standardise(training, self.median[columns], self.scale[columns], self.protocol.scaling)
        return Completion(z, ~np.isnan(training), self.weights[columns])

    def check_method(self, method: Method, saved: SavedArrays) -> Fit:
        design = self.raw_design(method)
        if method.latent:
            design = np.hstack([self.coordinates(method, saved), design])
            self._check_standardising(method, saved, design[:, : method.rank + len(method.values)])
        firsts, equals = self._equals(method)
        check_ranker = self._check_logistic if method.ranker == "logistic" else self._check_kernel
        scores, replayed = check_ranker(method, saved, design[: len(self.references)], design[firsts])[equals].T
        if method.ranker == "logistic":  # the certificate is weak, so the coefficients must also score as the optimum
            what, tolerance = f"the score from {method.name}.coefficients", self.study.tolerances.linear_score
            saved.at(Code.LOGISTIC_FIT).agree(what, replayed, scores, tolerance, names=self.names)
        return Fit(self.names, equals, scores, replayed, design[self.labelled])

    def raw_design(self, method: Method) -> Floats:
        return np.hstack([self.z[:, list(method.values)], self.observed[:, list(method.masks)]])

    def coordinates(self, method: Method, saved: SavedArrays) -> Floats:
        """The latent coordinates of the fold's rows. The first call checks the saved centre and basis."""
        if method.name not in self._coordinates:
            self._coordinates[method.name] = self._check_embedding(method, saved)
        return self._coordinates[method.name]

    def _check_embedding(self, method: Method, saved: SavedArrays) -> Floats:
        """Latent coordinates under the checker's own basis, turned to face the same way as the saved one."""
        own, latent = self.decompositions[method.latent, method.rank], list(method.latent)
        tolerance = self.study.tolerances.model
        saved.compare(Code.COMPLETION, f"{method.name}.centre", own.centre, tolerance)
        saved_basis = saved.take(Code.COMPLETION, f"{method.name}.basis", (method.rank, len(latent)))
        basis = own.basis_nearest(np.clip(saved_basis, -1, 1))
        saved.at(Code.COMPLETION).agree(f"{method.name}.basis", saved_basis, basis, tolerance)
        key = method.latent, basis.tobytes()
        if key not in self._encodings:
            weighted, ridge = self.z[:, latent] * self.weights[latent], self.protocol.embedding.encoder_ridge
            self._encodings[key] = encode(weighted, self.observed[:, latent], own.centre, basis, ridge)
        return self._encodings[key]

    def _check_standardising(self, method: Method, saved: SavedArrays, columns: Floats) -> None:
        """Standardise the columns in place, by the references alone (C7)."""
        references = columns[: len(self.references)]
        mean, deviation = references.mean(axis=0), references.std(axis=0)
        deviation[deviation < self.protocol.scaling.min_spread] = 1
        saved.compare(Code.DESIGN, f"{method.name}.mean", mean, self.study.tolerances.model)
        saved.compare(Code.DESIGN, f"{method.name}.deviation", deviation, self.study.tolerances.model)
        columns -= mean
        columns /= deviation

    def _equals(self, method: Method) -> tuple[Ints, Ints]:
        key = values, masks = (_union(method.latent, method.values), _union(method.latent, method.masks))
        if key not in self._equal_rows:
            z, observed = self.z.take(values, axis=1), self.observed.take(masks, axis=1)
            self._equal_rows[key] = distinct_rows(np.hstack([z.view(np.uint8), observed.view(np.uint8)]))
        return self._equal_rows[key]

    def _check_kernel(self, method: Method, saved: SavedArrays, references: Floats, design: Floats) -> Floats:
        ranker, tolerance = KernelRanker(references, self.protocol.kernel), self.study.tolerances.model
        saved.compare(Code.KERNEL_WIDTH, f"{method.name}.width", ranker.width, tolerance)
        alpha = saved.take(Code.KERNEL_FIT, f"{method.name}.alpha", self.labels.shape)
        residual = ranker.residual(alpha, self.labels, method.ridge)
        site, zero = saved.at(Code.KERNEL_FIT), np.zeros(len(alpha))
        site.agree(f"the residual of {method.name}.alpha", residual, zero, tolerance, names=self.names)
        return ranker.scores(design, np.column_stack([ranker.solve(self.labels, method.ridge), alpha]))

    def _check_logistic(self, method: Method, saved: SavedArrays, references: Floats, design: Floats) -> Floats:
        rules = self.protocol.logistic
        ranker = LogisticRanker(references, self.labels, rules)
        coefficients = saved.take(Code.LOGISTIC_FIT, f"{method.name}.coefficients", references.shape[1:])
        parameters = np.append(coefficients, saved.take(Code.LOGISTIC_FIT, f"{method.name}.intercept", ()))
        gradient, zero = ranker.gradient(parameters), np.zeros(len(parameters))
        saved.at(Code.LOGISTIC_FIT).agree(f"the gradient of {method.name}", gradient, zero, rules.certificate)
        both = np.column_stack([ranker.optimum(), parameters])
        return np.asarray(design @ both[:-1] + both[-1])


def _union(one: Features, other: Features) -> Features:
    return tuple(sorted({*one, *other}))
