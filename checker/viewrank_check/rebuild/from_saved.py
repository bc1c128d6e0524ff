"""The files in which the worker saved its cohort, and a cohort from them alone, for `--without-inputs` (V1)."""

import numpy as np

from ..audit import Audit
from ..custody.records import SPLITS
from ..custody.tables import SavedTable
from ..errors import Halt
from ..findings import Code
from ..reading.cells import Floats, Texts
from ..spec.protocol import FULL_CIRCLE
from .clumps import COORDINATES
from .cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Splits
from .from_arrays import buffer_rule, positions_in
from .splits import is_increasing, make_splits, parse_split_file


class SavedCohort:
    def __init__(self, audit: Audit) -> None:
        study, folder = audit.study, audit.folder
        self.audit = audit
        self.positions = SavedTable(audit, "comparison/positions.parquet")
        self.features = SavedTable(audit, "comparison/features.parquet", {"<feature>": study.features})
        methods = [method.name for method in study.comparison_methods]
        self.sources = SavedTable(audit, "comparison/sources.parquet", {"<method>": methods})
        content = folder.read(SPLITS)
        with folder.decoding(SPLITS):
            self.split_rows, self.splits = parse_split_file(content, study.strips, folder.max_unpacked_bytes)

    def require_rows(self, designations: Texts) -> None:
        """Nothing else can be compared unless every file has the right rows."""
        tables = (self.positions, self.features, self.sources)
        if not all(table.has_rows(Code.POPULATION, designations) for table in tables):
            raise Halt
        if not self.audit.at(Code.POPULATION, SPLITS, clause="R3").same_rows(self.split_rows, designations):
            raise Halt


def from_saved(audit: Audit, saved: SavedCohort, source: str) -> Cohort:
    """What is saved is taken on trust, once it is seen to be consistent. Tiles, folds and buffers are rebuilt."""
    study, designations = audit.study, saved.positions["designation"]
    if not len(designations) or not is_increasing(designations):
        raise audit.at(Code.POPULATION, saved.positions.path).halt("the designations are not strictly increasing")
    saved.require_rows(designations)
    if source == "arrays":
        buffer_rule(designations, saved.splits, study)
        positions, splits = positions_in(designations, study), saved.splits
    else:
        positions = {name: saved.positions[name] for name in COORDINATES}
        splits = _splits(audit, saved, positions["glon"], designations)
    can_have_label, labels = saved.positions["can_have_label"], saved.sources["label"]
    possible = (labels == UNKNOWN) | (can_have_label & np.isin(labels, (POSITIVE, NEGATIVE)))
    if not possible.all():
        site, row = audit.at(Code.LABEL, saved.sources.path), np.argmin(possible)
        raise site.halt(f"{designations[row]} cannot have this label", labels[row])
    features = saved.features.stack(study.features)
    reasons = _reasons(audit, saved.features, features)
    return Cohort(designations, positions, can_have_label, splits, features, reasons, labels)


def _splits(audit: Audit, saved: SavedCohort, longitude: Floats, designations: Texts) -> Splits:
    if not np.all((longitude >= 0) & (longitude < FULL_CIRCLE)):
        raise audit.at(Code.POPULATION, saved.positions.path, clause="C1").halt("a longitude is not in [0, 360)")
    if np.any(saved.splits.group < 0):
        raise audit.at(Code.SPLIT, SPLITS).halt("a group is not named after a row")
    return make_splits(longitude, [(np.arange(len(designations)), saved.splits.group)], audit.study.strips)


def _reasons(audit: Audit, table: SavedTable, features: Floats) -> np.typing.NDArray[np.int8]:
    """The saved reasons, but for any that cannot be right. Comparing them afterwards reports those."""
    codes = audit.study.protocol.reasons
    saved = np.column_stack([table[f"reason_{name}"] for name in audit.study.features])
    explains = np.isin(saved, [code for name, code in codes.items() if name != "observed"])
    missing = np.where(explains, saved, codes["unrecorded"])
    return np.where(np.isnan(features), missing, codes["observed"]).astype(np.int8)
