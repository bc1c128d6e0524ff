"""A cohort from arrays given as input, whose saved splits are tested and then used as they are (P1 to P3)."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..custody.archives import open_member, read_header, read_values
from ..custody.folder import DAMAGE
from ..custody.inputs import FEATURE_ARRAYS, SAVED_SPLITS
from ..errors import InputError
from ..guard import MIB
from ..reading.cells import Floats, Texts
from ..spec.study import Study
from .cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Splits
from .sky import reduce_longitude
from .splits import (
    clear_of_buffers,
    clear_of_published_buffers,
    is_increasing,
    other_folds,
    parse_split_file,
    tiles_of,
)


def from_arrays(parts: dict[str, list[Path]], study: Study) -> Cohort:
    [split_file], [archive] = parts[SAVED_SPLITS], parts[FEATURE_ARRAYS]
    with _reading(split_file):
        max_bytes = int(study.budgets.memory_mib * MIB)
        designations, splits = parse_split_file(split_file.read_bytes(), study.strips, max_bytes)
    if not len(designations) or not is_increasing(designations):
        raise InputError("P1", "the designations of the split file are not strictly increasing")
    buffer_rule(designations, splits, study)
    rows, shape = len(designations), (len(designations), len(study.features))
    features = load_array(archive, "features", shape).astype(np.float64, order="F")
    labels, observed = load_array(archive, "proxy", (rows,)), np.isfinite(features)
    for name, expected in {"mask": observed, "tiles": splits.tile, "folds": splits.fold}.items():
        if not np.array_equal(load_array(archive, name, expected.shape), expected):
            raise InputError("P1", f"{name} in {archive.name} does not fit the features and splits")
    if not np.isin(labels, (POSITIVE, NEGATIVE, UNKNOWN)).all():
        raise InputError("P1", "proxy holds something other than 1, 0 and -1")
    features[~observed] = np.nan
    codes = study.protocol.reasons
    reasons = np.where(observed, codes["observed"], codes["unrecorded"]).astype(np.int8)
    positions = positions_in(designations, study)
    return Cohort(designations, positions, np.ones(rows, dtype=bool), splits, features, reasons, labels.astype(np.int8))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise InputError("P1", f"{path.name} cannot be read: {error}") from error


def load_array(path: Path, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        if f"{name}.npy" not in archive.namelist():
            raise ValueError(f"it has no array {name}")
        with open_member(archive, f"{name}.npy") as file:
            saved_shape, is_fortran, saved_type = read_header(file)
            if saved_shape != shape or saved_type.kind not in "biuf":
                raise ValueError(f"{name} must be numbers of shape {shape}")
            return read_values(file, shape, is_fortran, saved_type)


def _coordinate_texts(designations: Texts, study: Study) -> list[tuple[str, ...]]:
    pattern = re.compile(study.published["coordinates_pattern"])
    texts = []
    for designation in designations:
        if (match := pattern.search(designation)) is None:
            raise InputError("P2", f"the designation {designation!r} holds no coordinates")
        texts.append(match.groups())
    return texts


def positions_in(designations: Texts, study: Study) -> dict[str, Floats]:
    glon, glat = np.array([tuple(map(float, pair)) for pair in _coordinate_texts(designations, study)]).T
    unknown = np.full(len(designations), np.nan)
    return {"glon": reduce_longitude(glon), "glat": glat, "ra": unknown, "dec": unknown}


def _possible_longitudes(designations: Texts, study: Study) -> list[Floats]:
    texts = [longitude for longitude, _ in _coordinate_texts(designations, study)]
    written = np.array(list(map(float, texts)))
    half_unit = 0.5 / 10.0 ** np.array([len(text.partition(".")[2]) for text in texts])
    return [reduce_longitude(written + step * half_unit) for step in (-1, 0, 1)]


def buffer_rule(designations: Texts, splits: Splits, study: Study) -> str:
    """The rule that saved splits follow. Splits that no rule explains are refused."""
    rules, longitudes = study.strips, _possible_longitudes(designations, study)
    if not np.any([tiles_of(longitude, rules.tile_width_deg) == splits.tile for longitude in longitudes], axis=0).all():
        raise InputError("P3", "a saved tile does not hold its row's longitude")
    first = splits.group
    if not np.all((first >= 0) & (first <= np.arange(len(first))) & (first[first] == first)):
        raise InputError("P3", "a saved group is not named after its first row")
    if not np.array_equal(splits.fold, splits.tile[first] % rules.folds):
        raise InputError("P3", "a saved fold is not that of its group's first row")
    period, eligible = study.published["buffer_period_deg"], other_folds(splits.fold, rules)
    clear = {
        "circle": [clear_of_buffers(longitude, rules) for longitude in longitudes],
        "published": [clear_of_published_buffers(longitude, rules, period) for longitude in longitudes],
    }
    for rule, possibilities in clear.items():
        if np.any((eligible & np.array(possibilities)) == splits.trains, axis=0).all():
            return rule
    raise InputError("P3", "the saved training masks follow neither buffer rule")
