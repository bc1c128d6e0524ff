"""Arrays saved by the published program as a source, on their saved splits (P1 to P4)."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viewrank.arrays import Codes, Flags, Floats
from viewrank.cohort.inputs import FEATURES, PREDICTIONS, SPLITS, Inputs
from viewrank.cohort.source import Measurements
from viewrank.cohort.split_file import read_split_file
from viewrank.errors import InputError
from viewrank.io.formats import explained
from viewrank.records import FORMAT_VERSION
from viewrank.spec import Spec
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Population, Splits
from viewrank.study.splits import in_buffer, on_circle, tile_of
from viewrank.surveys.records import BufferRule, PredictionDifference, PublishedComparison


class SavedArrays:
    def __init__(self, inputs: Inputs, spec: Spec) -> None:
        self._spec, self._paths = spec, inputs.by_path()
        self._ids, splits = read_split_file(self._paths[SPLITS], spec)
        glon, glat, rounding = self._coordinates()
        possible = [on_circle(glon + step * rounding) for step in (-1, 0, 1)]
        self._check_tiles_and_folds(splits, possible)
        self._buffer_rule = self._find_buffer_rule(splits, possible)
        sky = {"glon": on_circle(glon), "glat": glat}
        self.views = spec.protocol.views
        self.population = Population(self._ids, sky, splits, np.ones(len(self._ids), bool))

    def measure(self) -> Measurements:
        codes, shape = self._spec.protocol.reasons, (len(self._ids), len(self._spec.protocol.features))
        features, mask = self._array(FEATURES, "features", shape).astype(float), self._array(FEATURES, "mask", shape)
        self._refuse(
            FEATURES, np.any(mask != np.isfinite(features), axis=1), "`mask` does not mark its finite features"
        )
        reasons = np.where(mask, codes.observed, codes.unrecorded).astype(np.int8)
        return Measurements(np.where(mask, features, np.nan), reasons)

    def labels(self) -> Codes:
        proxy = self._array(FEATURES, "proxy", (len(self._ids),))
        self._refuse(FEATURES, ~np.isin(proxy, [POSITIVE, NEGATIVE, UNKNOWN]), "`proxy` is not 1, 0 or -1")
        return proxy.astype(np.int8)

    def beside_published(self, scores: Floats, hashes: dict[str, str]) -> PublishedComparison:
        spec, differences = self._spec, []
        if PREDICTIONS in self._paths:
            theirs = self._array(PREDICTIONS, "scores", scores.T.shape).T
            for method, own, other in zip(spec.protocol.comparison.methods, scores, theirs, strict=True):
                apart = np.abs(own - other)[~np.isnan(own)]
                largest = float(apart.max()) if len(apart) and np.isfinite(apart).all() else None
                tolerance = (
                    spec.tolerances.linear_score if method.ranker == "logistic" else spec.tolerances.kernel_score
                )
                within = largest is not None and largest <= tolerance
                differences.append(PredictionDifference(method.name, largest, tolerance, within))
        is_published = spec.frozen and hashes.items() <= spec.published.sha256.items()
        return PublishedComparison(FORMAT_VERSION, self._buffer_rule, differences, is_published)

    def _coordinates(self) -> tuple[Floats, Floats, Floats]:
        """The files hold no positions but those in the names, which are rounded."""
        pattern = re.compile(self._spec.published.coordinates_pattern)
        matches = [pattern.search(name) for name in self._ids]
        self._refuse(SPLITS, np.array([not match for match in matches]), "the designation holds no Galactic position")
        found = [match.groups() for match in matches if match]
        glon, glat, decimals = np.array([(float(x), float(y), len(x.partition(".")[2])) for x, y in found]).T
        return glon, glat, 0.5 * 10.0**-decimals

    def _check_tiles_and_folds(self, splits: Splits, possible: list[Floats]) -> None:
        rule = self._spec.protocol.splits
        in_tile = np.any([tile_of(longitude, rule) == splits.tile for longitude in possible], axis=0)
        self._refuse(SPLITS, ~in_tile, "its tile is not that of its longitude")
        misnamed = (splits.group > np.arange(len(self._ids))) | (splits.group[splits.group] != splits.group)
        self._refuse(SPLITS, misnamed, "its group is not named after the group's first row")
        self._refuse(SPLITS, splits.fold != splits.tile[splits.group] % rule.folds, "its fold is not its group's")
        for name, saved in (("tiles", splits.tile), ("folds", splits.fold)):
            self._refuse(FEATURES, self._array(FEATURES, name, saved.shape) != saved, f"`{name}` differs from {SPLITS}")

    def _find_buffer_rule(self, splits: Splits, possible: list[Floats]) -> BufferRule:
        """Any other mask would let someone drop the training rows of their choice."""
        rule = self._spec.protocol.splits

        def misfits(period: int) -> Flags:
            fits = [
                np.any(
                    [train == ((splits.fold != k) & ~in_buffer(x % period, k, rule, period)) for x in possible], axis=0
                )
                for k, train in enumerate(splits.train)
            ]
            return np.asarray(~np.all(fits, axis=0))

        circle, published = misfits(360), misfits(int(self._spec.published.buffer_period_deg))
        if not circle.any():
            return "circle"
        nearer = min(circle, published, key=np.count_nonzero)
        self._refuse(SPLITS, nearer, "its training flags follow neither the protocol's buffer nor the published one")
        return "published"

    def _array(self, file: str, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
        array = _load(self._paths[file], name)
        if array.shape != shape or array.dtype.kind not in "biuf":
            raise InputError(
                f"{self._paths[file]}: `{name}` is {array.dtype} of shape {array.shape}, but numbers of shape {shape} "
                f"go with {SPLITS} and the spec. Use files that were saved together."
            )
        return array

    def _refuse(self, file: str, faulty: Flags, complaint: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise InputError(
                f"{self._paths[file]}, row {row + 1:,} ({self._ids[row]}): {complaint}. Use the files as saved."
            )


def _load(path: Path, name: str) -> NDArray[Any]:
    with explained(path, Exception), path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return np.asarray(archive[name])
